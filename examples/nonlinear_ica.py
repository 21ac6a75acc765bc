"""Unmixing sources whose variances depend on the time segment (Hyvärinen et al. 2019)."""

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import FastICA

import twoview

SOURCES, SEGMENTS, POINTS = 5, 40, 1000
rng = np.random.default_rng(0)
segment = np.arange(SEGMENTS).repeat(POINTS)
X = sources = (
    rng.laplace(size=(len(segment), SOURCES)) * rng.uniform(0.1, 3, (SEGMENTS, SOURCES))[segment]
)
for layer in range(3):
    X = np.maximum(X, 0.2 * X) if layer else X
    X = X @ np.linalg.qr(rng.normal(size=(SOURCES, SOURCES)))[0]

model = twoview.Embedder(objective="logistic", verbose=False).fit(X, pair=np.eye(SEGMENTS)[segment])
unmix = FastICA(SOURCES, random_state=0, max_iter=1000).fit_transform
figure = Figure((9, 3.5), layout="constrained")
found = {"twoview": unmix(model.transform(X)), "linear FastICA": np.abs(unmix(X))}
for axes, (name, components) in zip(figure.subplots(1, 2), found.items(), strict=True):
    table = np.abs(np.corrcoef(np.abs(sources).T, components.T)[:SOURCES, SOURCES:])
    rows, columns = linear_sum_assignment(-table)
    print(f"{name}: matched correlation {table[rows, columns].mean():.3f}")
    axes.plot(np.abs(sources[::20, 0]), components[::20, columns[0]], ".", markersize=2)
    axes.set(title=name, xlabel="|source|", ylabel="component")
figure.savefig("nonlinear_ica.png")
