"""The manual's examples, on small made-up files and with shortened training."""

import re
import runpy
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import picture_folder, signals, sounds, table, texts

from twoview.objectives import OBJECTIVES
from twoview.training import planning
from twoview.training.job import Job

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text())
]


@pytest.fixture(autouse=True)
def short_runs(cli, monkeypatch):
    make_plan, objectives = planning.make_plan, dict(OBJECTIVES)
    monkeypatch.setattr(
        planning,
        "make_plan",
        lambda *given: replace(plan := make_plan(*given), steps=min(plan.steps, 3)),
    )
    monkeypatch.setattr(Job, "steps_in", lambda *_: 3)
    monkeypatch.setattr("twoview.report.page.render", lambda _: "")
    yield
    for name in OBJECTIVES.keys() - objectives.keys():
        del OBJECTIVES[name]


def write_files():
    picture_folder(Path("photos"))
    words, topics = texts(90)
    reviews = pd.DataFrame({"id": range(90), "text": words, "topic": topics})
    reviews.to_csv("reviews.csv", index=False)
    reviews[:9].rename(columns={"topic": "label"}).to_csv("labelled.csv", index=False)
    pd.DataFrame({"en": words, "de": texts(90, 1)[0], "topic": topics}).to_csv(
        "sentences.csv", index=False
    )
    table()[0].assign(churned=table()[1]).to_csv("customers.csv", index=False)
    Path("clips").mkdir()
    for at, clip in enumerate(sounds(20)[0]):
        soundfile.write(f"clips/{at}.wav", *clip)
    soundfile.write("night.flac", np.hstack([samples for samples, _ in sounds(40)[0]]), 8000)
    Path("recordings").mkdir()
    for at, signal in enumerate(signals(6)[0]):
        np.savetxt(f"recordings/{at}.csv", signal.T, delimiter=",")


@pytest.mark.filterwarnings("ignore:.*of the items are empty")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_on_a_page_run(page, cli):
    write_files()
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "twoview" and cli("", *arguments)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_script_saves_its_plot(script):
    runpy.run_path(script)
    assert Path(f"{script.stem}.png").stat().st_size


def test_the_demo_shows_the_embedding_beside_raw_pixels(cli):
    assert re.search(r"embedding +\d.*raw pixels +\d", cli("demo"), re.DOTALL)
