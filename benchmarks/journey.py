"""From a pool to predictions, beside the peers: python benchmarks/journey.py DATA [set ...]

The budget is 3 labels a class, and 30 at least. twoview chooses them in three rounds; the peers get
a frozen encoder and choose all at once. Each draw leaves out another tenth of the pool.
"""

import copy
import sys
import tempfile
from functools import cache, partial

import numpy as np
import pandas as pd
import soundfile
import soxr
import torch
from common import data, few_label, labelled, show, timed
from matplotlib.figure import Figure
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize
from torch.nn.functional import gelu

import twoview

MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
WHISPER = "openai/whisper-tiny"
SETS = "ag_news", "banking77", "cifar10", "eurosat", "spoken_digits", "activity"
DRAWS = {1: 3, 3: 1, 10: 1}  # At each multiple of the budget


def pools(name):
    if name in ("eurosat", "spoken_digits"):
        rows, cut = pd.read_csv(data(name, "labels.csv")), 2200 if name == "eurosat" else 2400
        items, labels = [str(data(name, "items", file)) for file in rows.id], rows.label
    elif name == "cifar10":
        items, labels, cut = *(part[:4000] for part in labelled(name)[:2]), 3000
    else:
        return labelled(name)
    labels = np.asarray(labels, str)
    return items[:cut], labels[:cut], items[cut:], labels[cut:]


def taken(items, rows):
    return items[list(rows)] if isinstance(items, np.ndarray) else [items[row] for row in rows]


def labelled_in_rounds(model, pool, labels, budget=None):
    y, budget = np.full(len(labels), None), budget or max(30, 3 * len({*labels}))
    for count in np.diff(np.linspace(0, budget, 4).astype(int)):
        chosen = np.array(model.suggest(pool, int(count), y=y)["id"], int)
        y[chosen] = labels[chosen]
    return y


def ours(model, pool, labels, test, budget):
    model = copy.deepcopy(model)
    y = labelled_in_rounds(model, pool, labels, budget)
    model.predict(pool, y, keep=True)
    return model.predict(test)


def journey_score(model, X, y, cut, draws):
    budget, test, scores = max(30, 3 * len({*y})), taken(X, range(cut, len(y))), []
    for rng in map(np.random.default_rng, range(draws)):
        rows = np.sort(rng.permutation(cut)[: cut * 9 // 10])
        scores.append(np.mean(ours(model, taken(X, rows), y[rows], test, budget) == y[cut:]))
    return 100 * np.mean(scores)


@cache
def whisper_parts():
    from transformers import WhisperFeatureExtractor, WhisperModel

    return WhisperFeatureExtractor.from_pretrained(WHISPER), WhisperModel.from_pretrained(
        WHISPER
    ).encoder


@torch.no_grad()
def whisper(items, padded=True):
    """By the library's usual path, which pads to 30 s; or with its positions cut to fit."""
    (prepare, encoder), found = whisper_parts(), []
    clips = [soundfile.read(x) if isinstance(x, str) else x for x in items]
    clips = [soxr.resample(samples, rate, 16_000) for samples, rate in clips]
    for at in range(0, len(clips), 8 if padded else 1):
        how = {"sampling_rate": 16_000, "return_tensors": "pt"}
        if padded:
            states = encoder(prepare(clips[at : at + 8], **how).input_features).last_hidden_state
        else:
            frames = prepare(clips[at], padding="longest", **how).input_features
            states = gelu(encoder.conv2(gelu(encoder.conv1(frames)))).mT
            states = states + encoder.embed_positions.weight[: states.shape[1]]
            for layer in encoder.layers:
                states = layer(states, None)
            states = encoder.layer_norm(states)
        found.append(states.mean(1).numpy())
    return np.vstack(found)


@torch.no_grad()
def frozen(items):
    """With each library's defaults, except that Whisper runs on each clip's own length."""
    if isinstance(items[0], str) and items[0].endswith(".wav"):
        return timed(partial(whisper, items, padded=False))
    if isinstance(items[0], str) and not items[0].endswith(".jpg"):
        from sentence_transformers import SentenceTransformer

        return timed(partial(SentenceTransformer(MINILM).encode, items))
    from transformers import AutoImageProcessor, AutoModel

    model, prepare = AutoModel.from_pretrained(DINO), AutoImageProcessor.from_pretrained(DINO)

    def embed(part):
        pictures = [Image.open(x) if isinstance(x, str) else Image.fromarray(x) for x in part]
        return model(**prepare(pictures, return_tensors="pt")).pooler_output.numpy()

    return timed(lambda: np.vstack([embed(items[at : at + 32]) for at in range(0, len(items), 32)]))


def centres(pool, budget):
    means = KMeans(budget, random_state=0).fit(pool).cluster_centers_
    return np.unique(pairwise_distances_argmin(means, pool))


def typiclust(pool, budget):
    from skactiveml.pool import TypiClust

    return TypiClust(random_state=0).query(pool, np.full(len(pool), np.nan), batch_size=budget)


def poisson(pool, labels, rows, test):
    """The test items are in its graph, which favours it. Its default solver fails on some sets."""
    import graphlearning

    both, (classes, codes) = np.vstack([pool, test]), np.unique(labels[rows], return_inverse=True)
    similar, near = (torch.from_numpy(both) @ torch.from_numpy(both).T).topk(21)
    found = near.numpy(), (2 - 2 * similar).clamp(min=1e-6).sqrt().numpy()
    graph = graphlearning.weightmatrix.knn(both, 20, knn_data=found)
    model = graphlearning.ssl.poisson(graph, solver="gradient_descent", max_iter=50)
    return classes[model.fit_predict(rows, codes)[len(pool) :]]


def setfit(texts, labels, test):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    classes, codes = np.unique(labels, return_inverse=True)
    # With many classes its default head is too stiff, and its default epoch takes too long.
    head, steps = ({"C": 100}, {"max_steps": 150}) if len(classes) > 10 else ({}, {})
    model = SetFitModel.from_pretrained(MINILM, head_params=head)
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, save_strategy="no", report_to="none", **steps)
        Trainer(model, settings, Dataset.from_dict({"text": texts, "label": codes})).train()
    return classes[np.asarray(model.predict(test))]


def peers(pool, labels, test, budget, rng):
    def probe(rows):
        return LogisticRegression(C=10, max_iter=300).fit(pool[rows], labels[rows]).predict(test)

    chosen = centres(pool, budget)
    return {
        "random labels": probe(rng.permutation(len(pool))[:budget]),
        "TypiClust": probe(typiclust(pool, budget)),
        "k-means labels": probe(chosen),
        "k-means, Poisson learning": poisson(pool, labels, chosen, test),
    }


def measure(name):
    pool, labels, test, test_labels = pools(name)
    budget, curves = max(30, 3 * len({*labels})), []
    model, fit_seconds = timed(lambda: twoview.Embedder(verbose=False).fit(pool))
    if name == "activity":  # No pretrained encoder takes it, so the peers get our contrastive part
        vectors, peer_seconds = (
            copy.deepcopy(model).set_params(embedding="fast").transform(np.vstack([pool, test])),
            0,
        )
    else:
        vectors, peer_seconds = frozen([*pool, *test])
    known, new = np.split(normalize(vectors - vectors[: len(pool)].mean(0)), [len(pool)])
    for times, draws in DRAWS.items():
        rng = np.random.default_rng(0)
        for draw in range(draws):
            rows, count = np.sort(rng.permutation(len(pool))[: len(pool) * 9 // 10]), times * budget
            found, seconds = timed(
                partial(ours, model, taken(pool, rows), labels[rows], test, count)
            )
            results = {"twoview": found} | peers(
                known[rows], labels[rows], new, count, np.random.default_rng(draw)
            )
            if times == 1 and draw == 0:
                show(
                    name,
                    journey_s=fit_seconds + seconds,
                    fit_s=fit_seconds,
                    peer_embeds_s=peer_seconds,
                )
                if name in SETS[:2]:
                    chosen = rows[centres(known[rows], count)]
                    results["SetFit"] = setfit(taken(pool, chosen), labels[chosen], test)
                model.transform(test)  # Later draws find these vectors stored
            curves += [
                (count, method, 100 * np.mean(got == test_labels))
                for method, got in results.items()
            ]
    table = pd.DataFrame(curves, columns=["labels", "method", "accuracy"]).groupby(
        ["method", "labels"], sort=False
    )
    print(table.accuracy.agg(["mean", "std"]).unstack().round(1).to_string())
    show(
        name, few_label=few_label(model.transform(pool), labels, model.transform(test), test_labels)
    )
    return table.accuracy.mean().unstack(0)


def plot(tables):
    figure = Figure((3 * len(tables), 3.4), layout="constrained")
    colours = {}
    for axes, (name, table) in zip(
        figure.subplots(1, len(tables), squeeze=False)[0], tables.items(), strict=True
    ):
        for method, curve in table.items():
            colour = colours.setdefault(method, f"C{len(colours)}")
            axes.plot(
                curve,
                "o-",
                color=colour,
                label=method,
                linewidth=2.5 if method == "twoview" else 1,
                markersize=4,
            )
        axes.set(title=name, xscale="log", xlabel="labels")
        axes.set_xticks(table.index, table.index)
        axes.set_xticks([], minor=True)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("test accuracy, %")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
    )
    figure.savefig("journey.png", dpi=110)


if __name__ == "__main__":
    plot({name: measure(name) for name in sys.argv[2:] or SETS})
