"""How unlike the pool an item is.

Its distance to its nearest items is compared with that of its class's own items, each measured
while it was left out.
"""

from dataclasses import dataclass

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.evaluation.probes import scaled
from twoview.multiview.statistics import turns
from twoview.representations.neighbours import nearest

MOST_ITEMS = 6000
FOLDS, NEIGHBOURS = 4, 3
LEAST_SCALE = 0.03  # Of the distances' logarithms, so that a pool of like items is not too strict


def _distances(queries: Floats, items: Floats) -> tuple[Floats, Rows]:
    """The logarithm of the mean distance to the neighbours, and which those are."""
    found = nearest(queries, items, NEIGHBOURS + 1)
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
    centre: Floats
    length: float | None  # What vectors are divided by, or None to make each row's 1
    items: Floats
    usual: Floats  # For each class
    scale: float

    def __call__(self, vectors: Floats, classes: Rows) -> tuple[Floats, Rows]:
        """In standard deviations of the pool's own; and the nearest items."""
        queries = scaled(np.asarray(vectors - self.centre, np.float32), self.length)
        distances, rows = _distances(queries, self.items)
        return (distances - self.usual[classes]) / self.scale, rows


def fit_strangeness(
    vectors: Floats, classes: Rows, count: int, unit_rows: bool
) -> tuple[Strangeness, Floats]:
    """With the items' own strangeness while they were left out.

    A fold is a stretch of each class, since items next to each other often share a source that
    new items will not.
    """
    centre = vectors.mean(0)
    length = None if unit_rows else float(np.sqrt(vectors.var(0).sum())) + 1e-6
    items, found = scaled(np.asarray(vectors - centre, np.float32), length), np.zeros(len(classes))
    fold = (FOLDS * turns(classes) // np.bincount(classes)[classes] + classes) % FOLDS
    for left_out in (fold == at for at in np.unique(fold)):
        rest = left_out if left_out.all() else ~left_out
        found[left_out] = _distances(items[left_out], items[rest])[0]
    usual = class_means(found, classes, count)
    found -= usual[classes]
    scale = max(float(found.std()), LEAST_SCALE)
    return Strangeness(centre, length, items, usual, scale), found / scale
