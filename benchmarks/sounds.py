"""Sounds: python benchmarks/sounds.py DATA [scratch others speed formats]"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import fit, of_model, parts, show, timed
from journey import centres, journey_score, poisson, pools, whisper
from made_sounds import made
from sklearn.preprocessing import StandardScaler, normalize


def by_poisson(vectors, y, cut):
    known, new = np.split(normalize(vectors - vectors[:cut].mean(0)).astype("f"), [cut])
    return 100 * np.mean(poisson(known, y[:cut], centres(known, 30), new) == y[cut:])


def scores(X, y, cut, encoders):
    found = {}
    for encoder in encoders:
        model = fit(X[:cut], encoder=encoder)
        model.transform(X)  # Each draw finds these vectors stored
        found[encoder] = journey_score(model, X, y, cut, 3)
    statistics = StandardScaler().fit_transform(of_model(model, "simple")(X))
    return found | {"log_mel_statistics": by_poisson(statistics, y, cut)}


def scratch():
    pool, labels, test, truth = pools("spoken_digits")
    show(
        "spoken digits", **scores([*pool, *test], np.append(labels, truth), len(pool), ["scratch"])
    )


def others():
    for name in ("machines", "calls", "hits"):
        X, y = made(name, 1200)
        peer = by_poisson(whisper(X, padded=False), y, 900)
        show(name, **scores(X, y, 900, ["auto", "scratch"]), whisper=peer)


def speed():
    """The whole default embedding of new clips, decoding included."""
    pool, _, test, _ = pools("spoken_digits")
    machines = made("machines", 600)[0]
    noise = [(np.tile(samples, 20)[:160_000], rate) for samples, rate in machines[:200]]
    for name, known, new in (
        ("spoken digits", pool[:200], test),
        ("1 to 2 s", machines[:200], machines[200:]),
        ("10 s", noise[:50], noise[50:]),
    ):
        model = fit(known, steps=20)
        whisper(new[:2])
        ours, theirs = (
            len(some) / timed(lambda f=work, x=some: f(x))[1]
            for work, some in ((model.transform, new), (whisper, new[:32]))
        )
        show(f"clips a second, {name}", ours=ours, transformers=theirs, times=ours / theirs)


def formats():
    pool, _, test, _ = pools("spoken_digits")
    model, clips = fit(pool), [*map(soundfile.read, test[:200])]
    wanted = normalize(model.transform(test[:200]))
    for suffix, rate in (("flac", 44_100), ("ogg", 48_000), ("mp3", 44_100), ("mp3", 8000)):
        with tempfile.TemporaryDirectory() as folder:
            for at, (samples, own) in enumerate(clips):
                soundfile.write(
                    Path(folder, f"{at:03}.{suffix}"), soxr.resample(samples, own, rate), rate
                )
            cosines = (normalize(model.transform(folder)) * wanted).sum(1)
        show(f"{suffix} at {rate:,} Hz", median_cosine=np.median(cosines), least=cosines.min())


parts(scratch=scratch, others=others, speed=speed, formats=formats)
