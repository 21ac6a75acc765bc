"""What the benchmarks share: data, timing, and two scores that do not use twoview's probes."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import twoview
from twoview.representations.base import embed as embed_items

warnings.filterwarnings("ignore", "lbfgs failed")  # The scores fix the number of iterations


def parts(**available):
    """Run the parts named after the data folder on the command line, or all of them."""
    for name in sys.argv[2:] or available:
        available[name]()


def data(*names):
    return Path(sys.argv[1]).joinpath(*names)


def fit(X, y=None, pair=None, groups=None, **options):
    return twoview.Embedder(verbose=False, report=False, **options).fit(
        X, y, pair=pair, groups=groups
    )


def show(name, **figures):
    cells = (
        f"{key} {value:.4g}" if isinstance(value, float | np.floating) else f"{key} {value}"
        for key, value in figures.items()
    )
    print(f"{name}: {', '.join(cells)}", flush=True)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def best_time(work, budget=1.0):
    """The fastest call within the budget. A slow one is timed once."""
    times = [timed(work)[1]]
    while sum(times) < budget:
        times.append(timed(work)[1])
    return min(times)


def command(*arguments):
    """The seconds and peak megabytes of a twoview command."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "twoview", *map(str, arguments)]
    # Started by a small helper, because a child's peak memory begins at its parent's size.
    helper = (
        "import resource as r, subprocess as s, sys;"
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", helper, *line], capture_output=True, text=True, env=os.environ
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, int(done.stdout) // 1024


def few_rows(labels, rng, per_class=5):
    return np.concatenate(
        [rng.permutation(np.flatnonzero(labels == c))[:per_class] for c in np.unique(labels)]
    )


def probe(train, labels, rows, test, test_labels):
    mean = train.mean(0)
    model = LogisticRegression(C=10, max_iter=300).fit(normalize(train[rows] - mean), labels[rows])
    return 100 * model.score(normalize(test - mean), test_labels)


def few_label(train, labels, test, test_labels):
    """Accuracy with 5 labels a class, as the mean of 10 draws."""
    rng = np.random.default_rng(0)
    return np.mean(
        [probe(train, labels, few_rows(labels, rng), test, test_labels) for _ in range(10)]
    )


def linear(train, labels, test, test_labels):
    """Accuracy with all the labels."""
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=200))
    return 100 * model.fit(train, labels).score(test, test_labels)


def mfeat(view):
    return pd.read_csv(data("mfeat", f"{view}.csv")).to_numpy().squeeze()


def labelled(name):
    """Training items and labels, then test items and labels."""
    found = []
    for split in ("train", "test"):
        if name in ("activity", "cifar10"):
            arrays = np.load(data(name, f"{split}.npz"))
            found += [arrays["x"], arrays["label" if name == "cifar10" else name]]
            continue
        frame = pd.read_csv(data(name, f"{split}.csv"))
        labels = frame.pop({"ag_news": "topic", "banking77": "category", "adult": "income"}[name])
        found += [
            frame if name == "adult" else list(frame.agg(" ".join, axis=1)),
            labels.to_numpy(str),
        ]
    return found


def flowers():
    """Every other photograph of each class trains."""
    paths = sorted(data("flowers").glob("*/*.jpg"))
    labels = np.array([path.parent.name for path in paths])
    return paths[::2], labels[::2], paths[1::2], labels[1::2]


def scored(embed, sets, score=few_label):
    train, labels, test, test_labels = sets
    return score(embed(train), labels, embed(test), test_labels)


def of_model(model, what):
    """Embed with one of the model's baselines: `start` or `simple`."""

    def embed(X):
        items, run = twoview.read(X).items, model._run
        if what == "start":
            return embed_items(run.baselines[0], items)
        found = run.kinds[0].simple(run.kinds[0].prepare(items), np.arange(len(items)))
        return found.toarray() if hasattr(found, "toarray") else found

    return embed
