"""python benchmarks/workflow.py DATA [predict suggest verdicts commands]"""

import tempfile
from pathlib import Path

import numpy as np
from common import command, data, few_rows, fit, labelled, mfeat, parts, probe, show, timed

import twoview


def predict():
    texts, labels, *_ = labelled("ag_news")
    rng, right = np.random.default_rng(0), []
    model, seconds = timed(lambda: fit(texts, encoder="scratch"))
    for _ in range(10):
        few, rows = np.full(len(labels), None), few_rows(labels, rng)
        few[rows] = labels[rows]
        found, more = timed(lambda few=few: model.predict(texts, few))
        right.append(100 * np.mean(found == labels))
    show("AG News, 20 labels", right=np.mean(right), fit_and_predict_s=seconds + more)


def suggested_gain(model, X, vectors, count):
    """As the mean of ten draws, each from nine tenths of the items."""
    (train, labels, test, test_labels), items = vectors, twoview.read(X)
    place, found = {name: at for at, name in enumerate(items.ids)}, []
    for rng in map(np.random.default_rng, range(10)):
        rows = rng.permutation(len(train))[: min(len(train) * 9 // 10, 20_000)]
        chosen = [place[name] for name in model.suggest(items.take(np.sort(rows)), count)["id"]]
        found.append([probe(train, labels, at, test, test_labels) for at in (chosen, rows[:count])])
    return dict(zip(("suggested", "random"), np.mean(found, 0), strict=True))


def suggest():
    texts, labels, test, test_labels = labelled("banking77")
    model = fit(texts, encoder="scratch")
    vectors = model.transform(texts), labels, model.transform(test), test_labels
    show("banking77, 200 labels", **suggested_gain(model, texts, vectors, 200))


def verdicts():
    for name in ("ag_news", "activity"):
        model, seconds = timed(lambda name=name: fit(*labelled(name)[:2], encoder="scratch"))
        show(
            name,
            verdict=model.verdict_.status,
            training_s=model.history_["seconds"][-1],
            fit_s=seconds,
        )
    show("pix with mor", verdict=fit(mfeat("pix"), mfeat("labels"), mfeat("mor")).verdict_.status)
    noises = map(np.random.default_rng, range(20))
    found = [
        fit(r.normal(size=(500, 20)), r.integers(3, size=500), steps=50).verdict_.status
        for r in noises
    ]
    show("noise, 20 seeds", helped=found.count("helped"))


def commands(encoder):
    with tempfile.TemporaryDirectory() as name:
        run, out, source = Path(name) / "run", Path(name) / "out.csv", data("ag_news", "train.csv")
        for line in (
            ["--help"],
            ["fit", source, "-o", run, "--label", "topic", "--encoder", encoder],
            ["suggest", run, source, "-o", out],
            ["embed", run, source, "-o", out.with_suffix(".npz")],
            ["predict", run, source, "-o", out.with_stem("labels")],
            ["search", run, source, "--query", "oil prices"],
            ["evaluate", run, source, "--label", "topic"],
            ["export", run, "-o", out.with_suffix(".onnx")],
        ):
            show(f"{line[0]}, encoder {encoder}", seconds=command(*line)[0])


if __name__ == "__main__":
    parts(
        predict=predict,
        suggest=suggest,
        verdicts=verdicts,
        commands=lambda: [*map(commands, ("scratch", "auto"))],
    )
