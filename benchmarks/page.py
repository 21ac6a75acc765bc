"""The labelling page in Chromium: python benchmarks/page.py DATA [texts rows]

A label is given twice a second, which keeps the background learning busy.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, labelled, parts, show
from playwright.sync_api import sync_playwright

LABELS, BETWEEN = 60, 0.5
# From the key's own time stamp until the frame after the one that has the next item.
WATCH = """
window.waits = [];
addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  const before = item.dataset.id;
  const look = () => item.dataset.id && item.dataset.id !== before
    ? setTimeout(() => waits.push(performance.now() - event.timeStamp))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
}, true);
"""


def state(page, address):
    return page.request.post(f"{address}state", data="{}").json()


def seconds_until(page, address, flag):
    start = time.perf_counter()
    while state(page, address)[flag]:
        time.sleep(0.03)
    return time.perf_counter() - start


def label_one(page, labels):
    name = page.locator("#item[data-id]:not([data-id=''])").get_attribute("data-id")
    page.fill("#name", str(labels[int(name)]))
    with page.expect_response("**/label"):
        page.keyboard.press("Enter")


def measure(name, frame, labels, *options):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        data, run = Path(folder, "data.csv"), Path(folder, "run")
        frame.to_csv(data, index=False)
        command("fit", data, "-o", run, *options)
        line, start = [sys.executable, "-m", "twoview", "label", run, data], time.perf_counter()
        server = subprocess.Popen([*line, "--no-browser"], stdout=subprocess.PIPE, text=True)
        address = server.stdout.readline().split()[-1]
        ready = time.perf_counter() - start
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(WATCH)
        page.goto(address)
        for _ in range(LABELS):
            label_one(page, labels)
            time.sleep(BETWEEN)
        relearning = []
        for at in range(20):  # After pauses too, in which the full classifier starts
            start = time.perf_counter()
            label_one(page, labels)
            seconds_until(page, address, "relearning")
            relearning.append(time.perf_counter() - start)
            time.sleep(2 if at % 2 else BETWEEN)
        label_one(page, labels)
        assessing, waits = seconds_until(page, address, "assessing"), page.evaluate("waits")
        show(
            f"{len(frame):,} {name}",
            classes=len(state(page, address)["counts"]),
            start_s=ready,
            next_item_ms=np.median(waits),
            slowest_ms=float(max(waits)),
            relearn_s=np.median(relearning),
            slowest_s=max(relearning),
            accuracy_s=assessing,
        )
        server.send_signal(signal.SIGINT)
        server.communicate()


def texts():
    """The larger set joins two messages of one class."""
    messages, labels = (np.array(part)[:10_000] for part in labelled("banking77")[:2])
    measure("texts", pd.DataFrame({"text": messages}), labels)
    rng = np.random.default_rng(0)
    rows, members = rng.integers(10_000, size=100_000), pd.Series(labels).groupby(labels).indices
    joined = [f"{messages[row]} {messages[rng.choice(members[labels[row]])]}" for row in rows]
    measure("texts", pd.DataFrame({"text": joined}), labels[rows])


def rows():
    for count in (10_000, 100_000):
        rng = np.random.default_rng(0)
        labels = rng.integers(10, size=count)
        cells = rng.normal(size=(10, 30))[labels] + rng.normal(size=(count, 30))
        measure(
            "rows",
            pd.DataFrame(cells.round(3)).add_prefix("x"),
            np.char.add("c", labels.astype(str)),
        )


parts(texts=texts, rows=rows)
