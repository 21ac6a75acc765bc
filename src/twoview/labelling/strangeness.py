"""How unlike the pool an item is.

Directions in which a class hardly varies are stretched, and the distance to the nearest items is
taken there. It is compared with that of the class's own items, each measured while it was left out.
"""

from dataclasses import dataclass, replace

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.evaluation.probes import unit
from twoview.labelling.spreading import averaging
from twoview.representations.base import product
from twoview.representations.neighbours import nearest

MOST_ITEMS = 6000
FOLDS = 4
SHRINKAGE = 0.5
LEAST_SCALE = 0.03  # Of the distances' logarithms, so that a pool of like items is not too strict


@dataclass(frozen=True)
class Reference:
    centre: Floats
    axes: Floats
    items: Floats
    unit_rows: bool  # False where a vector's length says something, as in a table

    @classmethod
    def of(cls, vectors: Floats, classes: Rows, unit_rows: bool) -> "Reference":
        within = vectors - (averaging(classes) @ vectors)[classes].astype(np.float32)
        covariance = (within.T @ within).astype(float) / len(within)
        level = max(np.trace(covariance), 1e-3 * vectors.var(0).sum(), 1e-12) / len(covariance)
        shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * level * np.eye(len(covariance))
        axes = np.linalg.inv(np.linalg.cholesky(shrunk * len(shrunk))).T
        found = cls(vectors.mean(0), np.ascontiguousarray(axes, np.float32), vectors, unit_rows)
        return replace(found, items=found.stretched(vectors))

    def stretched(self, vectors: Floats) -> Floats:
        found = product(vectors - self.centre, self.axes)
        return unit(found) if self.unit_rows else found

    def distances(self, vectors: Floats) -> tuple[Floats, Rows]:
        """The logarithm of the mean distance to the neighbours, and the nearest ones."""
        found = nearest(self.stretched(vectors), self.items)
        lengths = found.distances.sqrt().numpy()
        # An item of the pool finds itself.
        lengths = np.where(lengths[:, :1] < 0.01, lengths[:, 1:], lengths[:, :-1])
        return np.log(lengths.sum(1) / max(lengths.shape[1], 1) + 0.05), found.rows.numpy()


def class_means(values: Floats, classes: Rows, count: int) -> Floats:
    """Those of small classes are drawn towards the overall mean."""
    sums, sizes = np.bincount(classes, values, count), np.bincount(classes, minlength=count)
    return np.asarray((sums + 5 * values.mean()) / (sizes + 5))


@dataclass(frozen=True)
class Strangeness:
    reference: Reference
    usual: Floats  # For each class
    scale: float

    def __call__(self, vectors: Floats, classes: Rows) -> tuple[Floats, Rows]:
        """In standard deviations of the pool's own; and the nearest items of the reference."""
        distances, rows = self.reference.distances(vectors)
        return (distances - self.usual[classes]) / self.scale, rows


def fit_strangeness(
    vectors: Floats, classes: Rows, count: int, unit_rows: bool
) -> tuple[Strangeness, Floats]:
    """With the items' own strangeness while they were left out.

    A fold is a stretch of each class, since items next to each other often share a source that
    new items will not.
    """
    order, fold, found = (
        np.argsort(classes, kind="stable"),
        np.empty(len(classes)),
        np.zeros(len(classes)),
    )
    turns = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    fold[order] = (FOLDS * turns // np.bincount(classes)[classes[order]] + classes[order]) % FOLDS
    for left_out in (fold == at for at in np.unique(fold)):
        rest = ~left_out if not left_out.all() else left_out
        reference = Reference.of(vectors[rest], classes[rest], unit_rows)
        found[left_out] = reference.distances(vectors[left_out])[0]
    usual = class_means(found, classes, count)
    found -= usual[classes]
    scale = max(float(found.std()), LEAST_SCALE)
    whole = Strangeness(Reference.of(vectors, classes, unit_rows), usual, scale)
    return whole, found / scale
