"""The page in a real Chromium, by keyboard unless a click is the point."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from made_up import KINDS, fit, table, texts
from playwright.sync_api import expect

import twoview

expect.set_options(30_000)
NAMES = "<img src=x onerror=alert(1)>", "=1+1", "__proto__"


def shown(page):
    return page.locator("#item[data-id]:not([data-id=''])").get_attribute("data-id")


def type_label(page, name):
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def label_next(page, label_of, count):
    """Gives the ids. A class is typed the first time, and then has a key."""
    ids = []
    for _ in range(count):
        ids.append(name := shown(page))
        key = page.locator("#classes li", has_text=label_of(name)).locator("kbd")
        page.keyboard.press(key.text_content()) if key.count() else type_label(page, label_of(name))
        expect(page.locator("#saved")).to_have_text("✓ Saved")
    return ids


def kept(folder):
    rows = pd.read_csv(folder / "kept-labels.csv", dtype=str).dropna(subset="label")
    return dict(zip(rows.id, rows.label.str.removeprefix("'"), strict=True))


@pytest.fixture
def command():
    """Starts `twoview label`, and gives the process and its address."""
    with ExitStack() as stack:

        def start(*arguments, **environment):
            line = [sys.executable, "-m", "twoview", "label", *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            server = subprocess.Popen(line, text=True, env=os.environ | environment, **pipes)
            stack.callback(stack.enter_context(server).kill)
            return server, server.stdout.readline().split()[-1]

        yield start


def test_the_whole_journey(tab, serve, tmp_path):
    X, y = texts()
    X = [f"<script>alert({at})</script> {text}" for at, text in enumerate(X)]
    fit(X, run_dir=tmp_path, steps=60, encoder="scratch")
    page, label_of = tab(serve(tmp_path, X)), lambda name: NAMES[y[int(name)]]
    expect(page.locator("#item")).to_contain_text("<script>")
    ids = label_next(page, label_of, 15)
    assert kept(tmp_path) == {name: label_of(name) for name in ids}
    expect(page.locator("#count")).to_have_text("15 labels in 3 classes, of 200 items")
    expect(page.locator("#change")).to_contain_text("of the predictions")

    skipped = shown(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#verdict")).to_contain_text(f"Guess: {label_of(guessed := shown(page))}")
    page.wait_for_timeout(500)  # To read the guess
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_contain_text("16 labels")
    assert guessed in kept(tmp_path)
    for name in (guessed, skipped):
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#item")).to_have_attribute("data-id", name)
    assert len(kept(tmp_path)) == 15

    page.keyboard.press("]")
    page.locator("#draw").press("Enter")
    expect(page.locator("#verdict")).to_contain_text("hidden")
    assert not page.locator(".chance").count() and page.locator("#accept").is_hidden()
    label_next(page, label_of, 30)
    expect(page.locator("#accuracy")).to_contain_text(
        re.compile(r"\d+% to \d+%, on 30 check labels$")
    )

    page.keyboard.press("]")
    page.locator(".topic").first.press("Enter")
    expect(page.locator(".card").nth(10)).to_be_visible()
    sought = next(at for at in range(200) if str(at) not in kept(tmp_path))
    page.fill("#query", f"alert({sought})")
    page.keyboard.press("Enter")
    expect(page.locator(".card").first).to_have_attribute("title", str(sought))
    type_label(page, wrong := NAMES[y[sought] - 1])
    expect(page.locator(".card").first).to_contain_text(f"✓ {wrong}")

    expect(page.locator("#saved")).to_have_text("✓ Saved")
    page.keyboard.press("]")
    page.select_option("#list", "suspects")
    page.click(f".card[title='{sought}']")
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("✓ Saved")
    assert kept(tmp_path)[str(sought)] == label_of(sought)

    page.keyboard.type("__p")
    page.keyboard.press("F2")
    page.keyboard.type("=1+1\n")
    expect(page.locator("#count")).to_contain_text("46 labels in 2 classes")
    for name in ("labels", "predictions"):
        with page.expect_download() as download:
            page.click(f"#get-{name}")
        download.value.save_as(tmp_path / f"{name}.csv")
    found = pd.read_csv(tmp_path / "predictions.csv")
    assert ((found.label == "'=1+1") == (y > 0)).mean() > 0.95 and found.labelled.sum() == 46
    for given in (None, tmp_path / "labels.csv"):
        assert ((twoview.load(tmp_path).predict(X, given) == "=1+1") == (y > 0)).mean() > 0.95


@pytest.mark.parametrize(("kind", "part"), [("image", "img"), ("signal", "svg"), ("table", "td")])
def test_each_kind_is_shown_and_enlarged_in_a_narrow_window(kind, part, tab, serve, tmp_path):
    X, _ = KINDS[kind]()
    fit(X, run_dir=tmp_path, encoder="scratch")
    page = tab(serve(tmp_path, X))
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator(f"#item {part}").first).to_be_in_viewport()
    expect(page.locator("#name")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    if kind == "image":
        expect(page.locator("#item img")).to_have_js_property("naturalWidth", 16)
    page.keyboard.press(" ")
    expect(page.locator(f"#large {part}").first).to_be_visible()


def test_a_sound_is_shown_and_played(tab, serve, tmp_path):
    X, _ = KINDS["audio"]()
    fit(X, run_dir=tmp_path, encoder="scratch")
    page = tab(serve(tmp_path, X))
    expect(page.locator("#item img")).to_be_visible()
    page.keyboard.press(" ")
    expect(page.locator("#item audio")).to_have_js_property("ended", True)


def test_numbers_and_many_classes_are_typed(tab, serve, tmp_path):
    X, _ = table(200)
    model = fit(X, [f"kind {at:03}" if at < 150 else None for at in range(200)], encoder="scratch")
    model.save(tmp_path / "classes")
    page = tab(serve(tmp_path / "classes", X))
    name = shown(page)
    page.keyboard.type("k 137\n")
    expect(page.locator("#saved")).to_have_text("✓ Saved")
    assert kept(tmp_path / "classes")[name] == "kind 137"

    fit(X, run_dir=tmp_path / "numbers", encoder="scratch")
    page = tab(serve(tmp_path / "numbers", X))
    for number in ("3", "2", "25", "3,5", "38"):
        shown(page)
        page.keyboard.type(f"{number}\n")
        expect(page.locator("#saved")).to_have_text("✓ Saved")
    assert [*kept(tmp_path / "numbers").values()] == ["3", "2", "25", "3.5", "38"]
    expect(page.locator("#verdict")).to_have_text(re.compile(r"^Guess: [\d.]+$"))


def test_two_tabs_a_reload_and_a_killed_server_lose_nothing(tab, command, tmp_path, cli):
    frame, y = table()
    frame.to_csv("data.csv", index=False)
    fit("data.csv", run_dir="run")
    (opener := tmp_path / "opener").write_text('#!/bin/sh\necho "$1" > opened\n')
    opener.chmod(0o700)
    server, address = command("run", "data.csv", BROWSER=str(opener))
    first, second = tab(address), tab(address)
    assert shown(first) == shown(second)
    ids = label_next(first, lambda name: f"class {y[int(name[1:])]}", 8)
    type_label(second, "too late")
    expect(second.locator("#message")).to_contain_text("elsewhere meanwhile")
    second.reload()
    expect(second.locator("#count")).to_contain_text("8 labels in 2 classes")
    ids += label_next(second, lambda name: f"class {y[int(name[1:])]}", 2)
    # The browser's arguments, which other users can see, do not hold the secret.
    assert (tmp_path / "opened").read_text().startswith("file:")
    server.kill()
    expect(first.locator("#gone")).to_contain_text("The server is gone")
    assert [*kept(tmp_path / "run")] == ids
    assert "from 10 labels" in cli("predict run data.csv -o out.csv")

    server, address = command("run", "data.csv", "--no-browser")
    label_next(tab(address), lambda name: f"class {y[int(name[1:])]}", 1)
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == 0 and "11 labels" in server.stderr.read()
    assert twoview.load("run")._run.classifier.label_count == 11
