"""python benchmarks/kinds.py DATA [part ...]

The parts: scratch pairs weak_partner pretrained_text pretrained_images tuning
"""

import numpy as np
import pandas as pd
import torch
from common import (
    data,
    few_label,
    fit,
    flowers,
    labelled,
    mfeat,
    of_model,
    parts,
    scored,
    show,
    timed,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def scratch():
    for name in ("ag_news", "banking77", "activity", "adult"):
        sets = labelled(name)
        model, seconds = timed(lambda s=sets: fit(s[0], encoder="scratch"))
        show(
            name,
            few_label=scored(model.transform, sets),
            simple=scored(of_model(model, "simple"), sets),
            fit_s=seconds,
        )
    show("adult, the default", few_label=scored(fit(sets[0]).transform, sets))
    width = model.encoder_.width
    show(
        "adult, learned part alone", few_label=scored(lambda X: model.transform(X)[:, :width], sets)
    )


def pairs():
    labels = mfeat("labels")
    for first, second in (("fou", "kar"), ("kar", "fou")):
        x, z = mfeat(first), mfeat(second)
        sets = x[:1500], labels[:1500], x[1500:], labels[1500:]
        model, seconds = timed(lambda x=x, z=z: fit(x[:1500], pair=z[:1500]))
        show(
            f"{first} with {second}",
            few_label=scored(model.transform, sets),
            simple=scored(of_model(model, "simple"), sets),
            fit_s=seconds,
        )
    train, test = (
        pd.read_csv(data("parallel_text", f"{split}.csv")) for split in ("train", "test")
    )
    model, seconds = timed(lambda: fit(train.en, pair=train.de))
    found = (model.transform(test.en) @ model.transform_pair(test.de).T).argmax(1)
    show(
        "parallel_text",
        found_first=100 * np.mean(test.de.to_numpy()[found] == test.de),
        fit_s=seconds,
    )


def weak_partner():
    x, z, labels = mfeat("pix"), mfeat("fou"), np.asarray(mfeat("labels"))
    model = fit(x[:1500], pair=z[:1500])
    for count in (3, 20, 1500):
        ours, raw = [], []
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(1500)
            rows = np.concatenate([order[labels[order] == c][:count] for c in np.unique(labels)])
            given = np.where(np.isin(np.arange(1500), rows), labels[:1500], None)
            model.predict(x[:1500], given, keep=True)
            ours.append(np.mean(model.predict(x[1500:]) == labels[1500:]))
            probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
            probe.fit(np.asarray(x)[rows], labels[rows])
            raw.append(probe.score(np.asarray(x)[1500:], labels[1500:]))
        show(f"pix with fou, {len(rows)} labels", ours=100 * np.mean(ours), raw=100 * np.mean(raw))


def frozen_and_tuned(name, sets):
    frozen = scored(fit(sets[0], encoder="pretrained", steps=0).transform, sets)
    model, seconds = timed(lambda: fit(sets[0], encoder="pretrained"))
    train, test = model.transform(sets[0]), model.transform(sets[2])
    found = {"tuned": few_label(train, sets[1], test, sets[3])}
    if model.encoder_.broad:
        half = train.shape[1] // 2
        for part, columns in (("backbone", slice(half)), ("broad_part", slice(half, None))):
            found[part] = few_label(train[:, columns], sets[1], test[:, columns], sets[3])
    show(name, frozen=frozen, **found, fit_s=seconds)


def tuning(steps=4):
    """All layers, batch 64, the same pairs of texts."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    frame = pd.read_csv(data("ag_news", "train.csv"))[: 64 * steps]
    intents = labelled("banking77")[0]
    drawn = [
        intents[at] for at in np.random.default_rng(0).permutation(len(intents))[: 128 * steps]
    ]
    for name, first, second in (
        ("ag_news", [*frame.title], [*frame.description]),
        ("banking77", drawn[::2], drawn[1::2]),
    ):
        seconds = fit(first, pair=second, encoder=MINILM, batch_size=64, steps=steps).history_[
            "seconds"
        ]
        peer = SentenceTransformer(MINILM, device="cpu").train()
        loss, optimiser = (
            MultipleNegativesRankingLoss(peer),
            torch.optim.AdamW(peer.parameters(), 2e-5, fused=True),
        )
        times = []
        for at in range(0, 64 * steps, 64):

            def step(
                sides=(first[at : at + 64], second[at : at + 64]),
                peer=peer,
                loss=loss,
                optimiser=optimiser,
            ):
                loss([peer.preprocess(side) for side in sides], None).backward()
                optimiser.step()
                optimiser.zero_grad()

            times.append(timed(step)[1])
        ours, theirs = 64 / np.diff(seconds).mean(), 64 / np.mean(times[1:])
        show(
            f"pairs a second, {name}", ours=ours, sentence_transformers=theirs, times=ours / theirs
        )
        model = fit(first, encoder=MINILM, steps=0)
        with torch.no_grad():
            show(
                f"seconds to embed, {name}",
                ours=timed(lambda m=model, t=second: m.transform(t))[1],
                encode=timed(lambda p=peer, t=second: p.encode(t))[1],
            )


parts(
    scratch=scratch,
    pairs=pairs,
    weak_partner=weak_partner,
    pretrained_text=lambda: [
        frozen_and_tuned(name, labelled(name)) for name in ("ag_news", "banking77")
    ],
    pretrained_images=lambda: frozen_and_tuned("flowers", flowers()),
    tuning=tuning,
)
