"""The two-view features: python benchmarks/theory.py DATA [gaussian text views]"""

import numpy as np
import pandas as pd
from common import best_time, data, few_rows, fit, labelled, mfeat, parts, scored, show
from sklearn.metrics import roc_auc_score

import twoview


def gaussian():
    for rho in (0.7, 0.0):
        u, noise = np.random.default_rng(0).normal(size=(2, 25_000, 5))
        v = rho * u + (1 - rho**2) ** 0.5 * noise
        each = -np.log(1 - rho**2) / 2
        true = (each + (2 * rho * u * v - rho**2 * (u**2 + v**2)) / (2 * (1 - rho**2))).sum(1)
        model = fit(u[5000:], pair=v[5000:], objective="logistic")
        error = np.sqrt(np.mean((model.pmi(u[:5000], v[:5000]) - true[:5000]) ** 2))
        show(
            f"correlation {rho}",
            pmi_error=error,
            information=f"{model.mutual_information_}",
            true=5 * each,
        )


def text():
    sets = labelled("ag_news")
    show(
        "AG News landmarks",
        few_label=scored(fit(sets[0], objective="logistic", embedding="landmark").transform, sets),
    )
    pairs = pd.read_csv(data("parallel_text", "train.csv"))
    moved, german = (
        np.random.default_rng(0).permutation(len(pairs))[: len(pairs) // 20],
        pairs.de.to_numpy(copy=True),
    )
    german[moved] = german[np.roll(moved, 1)]
    scores = fit(pairs.en, pair=german, objective="logistic").pmi(pairs.en, german)
    show("mismatched pairs", auc=roc_auc_score(german != pairs.de, -scores))


def views():
    from cca_zoo.linear import CCA

    labels, x, z = mfeat("labels"), mfeat("fou"), mfeat("kar")
    sets, rng = (x[:1500], labels[:1500], x[1500:], labels[1500:]), np.random.default_rng(0)
    model, draws = (
        fit(x[:1500], pair=z[:1500], objective="logistic"),
        [few_rows(labels[:1500], rng) for _ in range(10)],
    )
    right = [
        np.mean(model.transfer(x[1500:], z[rows], labels[rows]) == labels[1500:]) for rows in draws
    ]
    show("labels on kar alone", transfer=100 * np.mean(right), probe=scored(model.transform, sets))
    show("pix with mor", advice=twoview.redundancy(mfeat("pix"), mfeat("mor"), labels).advice)
    x, z = x[:1500], z[:1500]
    ours, theirs = twoview.CCA(10, regularisation=0, weighted=False), CCA(10)
    times = best_time(lambda: ours.fit(x, pair=z)), best_time(lambda: theirs.fit([x, z]))
    agreement = np.abs(
        np.corrcoef(ours.transform(x).T, theirs.transform([x, z])[0].T).diagonal(10)
    ).min()
    show(
        "CCA",
        few_label=scored(twoview.CCA().fit(x, pair=z).transform, sets),
        agreement=f"{agreement:.6f}",
        ms=1e3 * times[0],
        cca_zoo_ms=1e3 * times[1],
        with_held_out_ms=1e3 * best_time(lambda: ours.fit(x, pair=z).correlations_),
    )


parts(gaussian=gaussian, text=text, views=views)
