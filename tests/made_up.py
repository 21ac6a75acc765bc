"""Small seeded datasets with a known structure, and a quick way to fit them."""

import numpy as np
import pandas as pd
from PIL import Image

import twoview


def fit(X, y=None, pair=None, same=None, groups=None, **options):
    budget = {} if options.keys() & {"epochs", "max_time"} else {"steps": 4}
    model = twoview.Embedder(**{"verbose": False, "report": False} | budget | options)
    return model.fit(X, y, pair=pair, same=same, groups=groups)


def texts(count=200, seed=0):
    """Three topics, each with 150 words of its own."""
    rng, letters = np.random.default_rng(seed), np.random.default_rng(99)
    words = np.array(["".join(letters.choice(list("abcdefghijklmnop"), 7)) for _ in range(450)])
    labels = np.arange(count) % 3
    return [" ".join(words[150 * label + rng.integers(150, size=8)]) for label in labels], labels


def pictures(count=60, seed=0, side=16):
    """Horizontal or vertical stripes."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    waves = np.sin(np.arange(side) + rng.uniform(0, 6, (count, 1)))[:, :, None] * np.ones(side)
    waves = np.where(labels[:, None, None], waves, waves.transpose(0, 2, 1))[..., None]
    return (128 + 70 * waves + rng.uniform(-40, 40, (count, side, side, 3))).astype(
        np.uint8
    ), labels


def picture_folder(folder, count=24):
    for at, (picture, label) in enumerate(zip(*pictures(count), strict=True)):
        (folder / "ab"[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / "ab"[label] / f"{at:02}.png")
    return folder


def signals(count=60, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    turns = np.arange(64) * (0.2 + 0.6 * labels[:, None, None]) + rng.uniform(0, 6, (count, 2, 1))
    return np.sin(turns) + 0.1 * rng.normal(size=turns.shape), labels


def sounds(count=60, seed=0):
    """Rising or falling notes of several lengths."""
    rng, labels, clips = np.random.default_rng(seed), np.arange(count) % 2, []
    for label in labels:
        along = np.linspace(0, 1, rng.integers(2000, 3200))
        hertz = rng.uniform(300, 400) * 4 ** (along if label else 1 - along)
        note = np.sin(np.cumsum(hertz) * np.pi / 4000) * np.sin(np.pi * along)
        clips.append((0.5 * note + 0.003 * rng.normal(size=len(along)), 8000))
    return clips, labels


def table(count=120, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    days = np.datetime64("2024-01-01") + rng.integers(365, size=count)
    columns = {
        "id": [f"r{at}" for at in range(count)],
        "height": (labels + rng.normal(size=count) / 4).round(2),
        "price": (1000 * labels + rng.uniform(500, 900, count)).round(1),
        "town": np.where(labels, rng.choice(["Köln", "New York"], count), "Oslo"),
        "day": days.astype(str),
    }
    return pd.DataFrame(columns), labels


def gaussians(count, width, correlation, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, count, width))
    return x, correlation * x + (1 - correlation**2) ** 0.5 * noise


KINDS = {"text": texts, "image": pictures, "audio": sounds, "signal": signals, "table": table}
