"""How unlike the pool an item is.

Three distances are compared with those of its class's own items, each measured while it was left
out: to its nearest items; that distance over theirs, as in the local outlier factor (Breunig et
al. 2000); and to its class's mean.
"""

from dataclasses import dataclass

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.evaluation.probes import scaled
from twoview.multiview.statistics import turns
from twoview.representations.neighbours import nearest

MOST_ITEMS = 6000
FOLDS, NEAREST, AROUND = 4, 3, 10
DISTANT, ISOLATED, ATYPICAL = range(3)  # The columns of the three distances
LEAST_SCALE = 0.03  # Of the distances' logarithms, so that a pool of like items is not too strict
LEAST_DISTANCE = 0.05


def _neighbours(queries: Floats, items: Floats) -> tuple[Floats, Rows]:
    found = nearest(queries, items, AROUND + 1)
    return found.distances.sqrt().numpy(), found.rows.numpy()


def _reach(lengths: Floats) -> Floats:
    """The mean of the smallest of each row's sorted distances. An item of the pool finds itself."""
    lengths = lengths[:, : NEAREST + 1]
    lengths = np.where(lengths[:, :1] < 0.01, lengths[:, 1:], lengths[:, :-1])
    return np.asarray(lengths.sum(1) / max(lengths.shape[1], 1) + LEAST_DISTANCE)


def _distances(reach: Floats, reaches_around: Floats, offsets: Floats) -> Floats:
    from_mean = np.linalg.norm(offsets, axis=1) + LEAST_DISTANCE
    return np.log(np.stack([reach, reach / reaches_around[:, :AROUND].mean(1), from_mean], 1))


def class_means(values: Floats, classes: Rows, count: int, pull: float = 5) -> Floats:
    """Those of small classes are drawn towards the overall mean, as by so many items."""
    members = (classes == np.arange(count)[:, None]).astype(np.float32)
    return np.asarray(((members @ values + pull * values.mean(0)).T / (members.sum(1) + pull)).T)


@dataclass(frozen=True)
class Strangeness:
    centre: Floats
    length: float | None  # What vectors are divided by, or None to make each row's 1
    items: Floats
    reaches: Floats  # Each item's distance to its own nearest
    means: Floats  # Of each class
    usual: Floats  # (classes, distances)
    scales: Floats

    def __call__(self, vectors: Floats, classes: Rows) -> tuple[Floats, Rows]:
        """The three distances, in standard deviations of the pool's own; and the nearest items."""
        queries = scaled(np.asarray(vectors - self.centre, np.float32), self.length)
        lengths, rows = _neighbours(queries, self.items)
        found = _distances(_reach(lengths), self.reaches[rows], queries - self.means[classes])
        return (found - self.usual[classes]) / self.scales, rows[:, : NEAREST + 1]


def fit_strangeness(
    vectors: Floats, classes: Rows, count: int, unit_rows: bool
) -> tuple[Strangeness, Floats]:
    """With the items' own strangeness while they were left out.

    A fold is a stretch of each class, since items next to each other often share a source that
    new items will not.
    """
    centre = vectors.mean(0)
    length = None if unit_rows else float(np.sqrt(vectors.var(0).sum())) + 1e-6
    items = scaled(np.asarray(vectors - centre, np.float32), length)
    fold = (FOLDS * turns(classes) // np.bincount(classes)[classes] + classes) % FOLDS
    folds = [np.flatnonzero(fold == at) for at in np.unique(fold)]
    within = [_neighbours(items, items[rows]) for rows in folds]

    def among(kept: list[int]) -> tuple[Floats, Rows, Floats]:
        """By these folds: each item's reach and neighbours, and the classes' means."""
        lengths = np.hstack([within[at][0] for at in kept])
        order, own = np.argsort(lengths, 1), np.hstack([folds[at] for at in kept])
        rows = np.take_along_axis(np.hstack([folds[at][within[at][1]] for at in kept]), order, 1)
        means = class_means(items[own], classes[own], count, 1e-3)
        return _reach(np.take_along_axis(lengths, order, 1)), rows, means

    every, found = [*range(len(folds))], np.zeros((len(items), 3))
    for at, out in enumerate(folds):
        reaches, rows, means = among([other for other in every if other != at] or every)
        found[out] = _distances(reaches[out], reaches[rows[out]], items[out] - means[classes[out]])
    usual = class_means(found, classes, count)
    found -= usual[classes]
    scales, (reaches, _, means) = np.maximum(found.std(0), LEAST_SCALE), among(every)
    return Strangeness(centre, length, items, reaches, means, usual, scales), found / scales
