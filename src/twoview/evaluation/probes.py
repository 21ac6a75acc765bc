"""The linear model that is fitted to a few labels, kept as plain arrays."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse
from threadpoolctl import threadpool_limits

from twoview.aliases import Floats, Matrix, Rows

MOST_ODDS, FEW_LABELS = 2.5, 20  # A class with more labels than this speaks for itself
FEW_DIMENSIONS = 16  # Below this a vector's length says too much to be normalised away


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def scaled(centred: Floats, length: float | None) -> Floats:
    """All rows divided by `length`, or without one each scaled to length 1."""
    return centred / length if length else unit(centred)


@dataclass(frozen=True)
class Scaling:
    """Centre, then scale each row to length 1, or all rows by one number. Sparse rows stay."""

    centre: Floats | None = None
    length: float | None = None

    @classmethod
    def of(cls, features: Matrix, for_classes: bool) -> "Scaling":
        if issparse(features):
            return cls()
        centre = features.mean(0)
        if for_classes and features.shape[1] >= FEW_DIMENSIONS:
            return cls(centre)
        return cls(centre, max(float(np.sqrt(features.var(0).sum())), 1e-12))

    def __call__(self, features: Matrix) -> Matrix:
        return features if self.centre is None else scaled(features - self.centre, self.length)


@dataclass(frozen=True)
class Probe:
    weights: Floats
    offsets: Floats
    classes: Floats | None = None  # The label of each column, or None for a regression

    def probabilities(self, features: Matrix) -> Floats:
        scores = features @ self.weights + self.offsets
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def predict(self, features: Matrix) -> tuple[Floats, Floats]:
        """The labels, and for classes the probability of each."""
        if self.classes is None:
            return (features @ self.weights + self.offsets)[:, 0], np.full(
                features.shape[0], np.nan
            )
        found = self.probabilities(features)
        return self.classes[found.argmax(1)], found.max(1)


def class_weights(values: Floats | Rows) -> Floats:
    """For each label. A class with few is weighted up, until it is only a little rarer."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    raised = np.clip(
        counts.max() / MOST_ODDS, counts, counts * np.maximum(FEW_LABELS / counts, 1) ** 2
    )
    return np.asarray(raised / counts)[codes]


def fit_probe(features: Matrix, values: Floats, for_classes: bool, strength: float = 10) -> Probe:
    """`strength` is the inverse of the penalty for classes. For numbers it is cross-validated."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, RidgeCV

    count, width = features.shape
    classes = np.unique(values) if for_classes else None
    if len(np.unique(values)) == 1:
        return Probe(np.zeros((width, 1), np.float32), values[:1], classes)
    inputs, back = features, None
    if count < min(width / 2, 600):  # The solution lies in the rows' span, which is far smaller
        sizes, axes = np.linalg.eigh(dense(features @ features.T).astype(np.float64))
        sizes = np.sqrt(sizes.clip(1e-6))
        inputs, back = axes * sizes, axes / sizes
    if classes is None:
        model = RidgeCV(10.0 ** np.arange(-4, 4)).fit(inputs, values[:, None])
    else:
        # SciPy's and NumPy's threads wait for each other, which slows a middling fit severalfold.
        middling = count > 600 and count * width < 2e7
        threads = threadpool_limits(1) if middling else nullcontext()
        with threads, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=strength, max_iter=100, tol=1e-4 if count > 600 else 1e-3)
            model.fit(inputs, values, class_weights(values))
    weights, offsets = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)
    weights = weights if back is None else features.T @ (back @ weights)
    if classes is not None and len(classes) == 2:
        weights, offsets = np.hstack([0 * weights, weights]), np.append(0, offsets)
    return Probe(np.ascontiguousarray(weights, np.float32), offsets, classes)


def nearest(queries: Floats, items: Floats, count: int) -> tuple[Floats, Rows]:
    """For each query, the largest products with the items, and those items' positions."""
    import torch

    rows = max((1 << 23) // items.shape[0], 1)
    found = [
        torch.from_numpy(queries[at : at + rows] @ items.T).topk(min(count, items.shape[0]))
        for at in range(0, queries.shape[0], rows)
    ]
    return torch.cat([f.values for f in found]).numpy(), torch.cat(
        [f.indices for f in found]
    ).numpy()


def knn(train: Matrix, values: Floats, test: Matrix, for_classes: bool, count: int = 20) -> Floats:
    """Votes of the nearest neighbours by cosine, weighted at temperature 0.1."""
    similar, rows = nearest(unit(test), unit(train), count)
    weights = np.exp(similar / 0.1)
    if not for_classes:
        return np.asarray(np.average(values[rows], 1, weights))
    votes = np.zeros((len(test), int(values.max()) + 1))
    np.add.at(votes, (np.arange(len(test))[:, None], values[rows].astype(int)), weights)
    return np.asarray(votes.argmax(1), float)


def principal_axes(features: Matrix, count: int) -> Floats:
    """PCA's directions as columns, or LSA's for sparse rows."""
    from sklearn.utils.extmath import randomized_svd

    centred = features if issparse(features) else features - features.mean(0)
    axes = randomized_svd(centred, min(count, *features.shape), n_iter=3, random_state=0)[2]
    return np.ascontiguousarray(axes.T, np.float32)


def compact(features: Matrix, most: int) -> Floats:
    """Dense features of at most this width."""
    if isinstance(features, np.ndarray) and features.shape[1] <= most:
        return features
    return np.asarray(features @ principal_axes(features, most))
