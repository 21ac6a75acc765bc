"""Scale: python benchmarks/scale.py DATA [batch kills growth explore]"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, data, labelled, parts, show

import twoview

FOLDER = tempfile.TemporaryDirectory()
RUN, RNG = Path(FOLDER.name) / "run", np.random.default_rng(0)


def batch():
    line = [
        "--batch-size",
        "32768",
        "--steps",
        "1",
        "--encoder",
        "scratch",
        "--no-report",
        "--overwrite",
    ]
    seconds, peak = command("fit", data("cifar10", "train.npz"), "-o", RUN, *line)
    show("a batch of 32,768 images", seconds=seconds, megabytes=peak)


def kills():
    """One run is killed 10 times, each at a random moment after a checkpoint at a later step."""
    source = data("mfeat", "mor.csv")
    line = ["fit", source, "--steps", "12000", "--resume", "--no-report", "--quiet", "-o"]
    checkpoint, steps = RUN.with_name("killed") / "checkpoint.json", [0]

    def saved_step():
        with suppress(FileNotFoundError):
            return len(json.loads(checkpoint.read_text())["history"]["loss"])
        return 0

    for _ in range(10):
        process = subprocess.Popen([sys.executable, "-m", "twoview", *line, checkpoint.parent])
        while process.poll() is None and saved_step() <= steps[-1]:
            time.sleep(0.05)
        time.sleep(RNG.uniform(0, 0.3))
        if process.poll() is not None:
            break
        process.kill()
        process.wait()
        steps.append(saved_step())
    runs = checkpoint.parent, RUN.with_name("whole")
    for run in runs:
        command(*line, run)
    show(
        "kill -9",
        resumed_at=steps[1:],
        same_vectors=np.array_equal(*(twoview.load(run).transform(source) for run in runs)),
    )


def growth():
    """A fixed number of steps, so that the time is what the size of the data costs."""
    words = np.array(" ".join(labelled("banking77")[0]).split(), object)
    for kind in ("table", "text", "image"):
        for count in (100_000, 1_000_000):
            source = RUN.with_name("data.npy" if kind == "image" else "data.parquet")
            if kind == "image":
                np.save(source, RNG.integers(256, size=(count, 16, 16, 3), dtype=np.uint8))
            elif kind == "text":
                pd.DataFrame({"text": [*map(" ".join, RNG.choice(words, (count, 12)))]}).to_parquet(
                    source
                )
            else:
                pd.DataFrame(RNG.normal(size=(count, 12)), columns=list("abcdefghijkl")).to_parquet(
                    source
                )
            for encoder in ("scratch", "auto") if kind == "table" else ("scratch",):
                line = ["--steps", "10", "--dim", "16", "--encoder", encoder, "--no-report"]
                fitting, _ = command("fit", source, "-o", RUN, *line, "--overwrite")
                seconds, peak = command("embed", RUN, source, "-o", RUN.with_name("out.npz"))
                choosing, _ = command(
                    "suggest", RUN, source, "-o", RUN.with_name("todo.csv"), "--overwrite"
                )
                figures = {"fit_s": fitting, "embed_s": seconds, "embed_megabytes": peak}
                show(f"{count:,} of {kind}, encoder {encoder}", **figures, suggest_s=choosing)


def explore():
    """A first command stores the vectors."""
    endings = [" ".join(text.split()[-3:]) for text in labelled("banking77")[0]]
    texts = pd.DataFrame({"text": [*map(" ".join, RNG.choice(endings, (100_000, 2)))]})
    rows = pd.DataFrame(RNG.normal(size=(100_000, 30)).round(3)).add_prefix("x")
    for name, frame in (("rows", rows), ("texts", texts)):
        with tempfile.TemporaryDirectory() as folder:
            given, run, out = (Path(folder, each) for each in ("data.csv", "run", "out.csv"))
            frame.to_csv(given, index=False)
            command("fit", given, "-o", run, "--steps", 100)
            first = command("explore", run, given, "-o", out)[0]
            seconds, megabytes = command("explore", run, given, "-o", out)
            drawing = command("suggest", run, given, "--check", "-o", Path(folder, "check.csv"))[0]
            show(
                f"explore, 100,000 {name}",
                seconds=seconds,
                megabytes=megabytes,
                first_s=first,
                check_s=drawing,
            )


parts(batch=batch, kills=kills, growth=growth, explore=explore)
