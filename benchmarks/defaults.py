"""Where the default could do harm: python benchmarks/defaults.py DATA [foreign no_harm ...]"""

import os
import socket
import string
import tempfile
import wave
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import command, data, fit, labelled, linear, mfeat, parts, show, timed
from journey import journey_score, pools
from PIL import Image
from scipy.signal import spectrogram
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import twoview


def picture_of(path):
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32)
    found = np.array(
        Image.fromarray(np.log1p(spectrogram(samples, nperseg=128)[2])).resize(
            (32, 32), Image.BILINEAR
        )
    )
    return found / found.max()


def foreign_sets():
    """Pictures and languages that the pretrained encoders do not know."""
    rng, letters = np.random.default_rng(0), string.ascii_lowercase
    cipher = str.maketrans(letters, "".join(rng.permutation(list(letters))))
    yield "digits of 8 pixels", load_digits().images, load_digits().target, 1300
    clips = pd.read_csv(data("spoken_digits", "labels.csv"))[:1600]
    pictures = np.array([picture_of(data("spoken_digits", "items", name)) for name in clips.id])
    yield "spectrograms", pictures, clips.label.to_numpy(), 1200
    texts, labels, *_ = labelled("banking77")
    rows = rng.permutation(np.flatnonzero(np.isin(labels, np.unique(labels)[:20])))
    yield (
        "banking77 in cipher",
        [texts[r].lower().translate(cipher) for r in rows],
        labels[rows],
        1900,
    )
    texts, labels, *_ = labelled("ag_news")
    short = [" ".join(text.lower().split()[:25]).translate(cipher) for text in texts[:3000]]
    yield "AG News in cipher", short, labels[:3000], 2400


def foreign():
    for name, X, y, cut in foreign_sets():
        scores = {}
        for encoder in ("auto", "scratch"):
            model = fit(X[:cut], encoder=encoder)
            model.transform(X)  # Each draw finds these vectors stored
            scores[encoder] = journey_score(model, X, y, cut, 10)
        show(name, **scores)


def unclustered_sets():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(2500, 10))
    yield "a half-space", X, (X @ rng.normal(size=10) > 0) * 1
    X = rng.normal(size=(2500, 12))
    X[:, 2:] = 0.4 * X[:, 2:] + 2 * rng.normal(size=(6, 10))[rng.integers(6, size=2500)]
    yield "clusters that are not the classes", X, (X[:, 0] + X[:, 1] > 0) * 1
    X, y = load_breast_cancer(return_X_y=True)
    order = rng.permutation(len(y))
    yield "breast cancer", X[order], y[order]
    frame, y, *_ = labelled("adult")
    yield "adult", pd.get_dummies(frame[:4000]).to_numpy(float), y[:4000]
    yield "mfeat pix", mfeat("pix").astype(float), mfeat("labels")


def every_label(X, y, cut):
    model = fit(X[:cut])
    model.predict(X[:cut], y[:cut], keep=True)
    return 100 * model.score(X[cut:], y[cut:]), linear(X[:cut], y[:cut], X[cut:], y[cut:])


def no_harm():
    for name, X, y in unclustered_sets():
        cut, Z = len(y) * 2 // 3, StandardScaler().fit_transform(X)
        model, draws = (
            fit(X[:cut]),
            (np.random.default_rng(at).permutation(cut)[:30] for at in range(30)),
        )
        plain = [LogisticRegression().fit(Z[r], y[r]).score(Z[cut:], y[cut:]) for r in draws]
        # A small set's test items are too few to judge by one split.
        rng, splits = np.random.default_rng(0), 1 if len(y) > 1000 else 10
        orders = [np.arange(len(y)), *(rng.permutation(len(y)) for _ in range(splits - 1))]
        every, probe = np.mean([every_label(X[rows], y[rows], cut) for rows in orders], 0)
        show(
            name,
            journey=journey_score(model, X, y, cut, 5),
            random_labels=100 * np.mean(plain),
            every_label=every,
            probe=probe,
        )


def budget():
    for name, with_labels in (
        ("ag_news", False),
        ("banking77", True),
        ("cifar10", True),
        ("eurosat", False),
    ):
        pool, labels, *_ = pools(name)
        model, y = twoview.Embedder(max_time=20, verbose=False), labels if with_labels else None
        show(f"{name}, max_time 20", seconds=timed(lambda m=model, X=pool, y=y: m.fit(X, y))[1])


def offline():
    """The hub is played by a local socket that never answers."""
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ),
    ):
        given = Path(folder, "texts.csv")
        pd.DataFrame({"text": labelled("banking77")[0][:500]}).to_csv(given, index=False)
        os.environ |= {
            "HF_HUB_CACHE": folder,
            "HF_ENDPOINT": "http://{}:{}".format(*silent.getsockname()),
        }
        seconds = {
            name: command("fit", given, "-o", Path(folder, name), "--encoder", name)[0]
            for name in ("scratch", "auto")
        }
        silent.close()
        refused = command("fit", given, "-o", Path(folder, "refused"))[0]
    show("seconds of fit", scratch=seconds["scratch"], no_answer=seconds["auto"], refused=refused)


parts(foreign=foreign, no_harm=no_harm, budget=budget, offline=offline)
