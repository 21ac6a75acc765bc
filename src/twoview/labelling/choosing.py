"""Which items to label next.

At first, the most central item of each cluster of the pool. With some labels, the centres of the
clusters that hold most doubt and no label. With many, the doubtful items themselves, spread out;
then doubt counts for more where the likeliest class has few labels.
"""

from typing import NamedTuple

import numpy as np

from twoview.aliases import Floats, Mask, Rows
from twoview.evaluation.probes import unit
from twoview.labelling.spreading import Pool, averaging, first_probabilities
from twoview.labelling.topics import k_means
from twoview.multiview.statistics import turns

MANY_A_CLASS = 8  # Labels, from which the classes' borders matter more than their centres


class Choice(NamedTuple):
    rows: Rows  # The most useful first
    members: Rows  # For each item of the pool, the chosen one that stands for it, or -1


def _doubt(pool: Pool, rows: Rows, values: Floats, late: bool) -> Floats:
    found = first_probabilities(pool, rows, values)
    second, first = np.sort(found, 1)[:, -2:].T
    counts = np.unique(values, return_counts=True)[1]
    return np.asarray((1 - first + second) * counts[found.argmax(1)] ** (-0.5 * late))


def _clusters(pool: Pool, among: Rows, count: int) -> tuple[Rows, Floats]:
    """Each item's cluster, and its distance from that one's centre.

    Smoothing finds better clusters, but hides an odd item among typical neighbours. So the
    distance is that of the item's own vector.
    """
    clusters = k_means(pool.smoothed[among], count)
    own = pool.keys[among, : pool.smoothed.shape[1]]
    own = own if pool.length else unit(own)
    return clusters, np.square(own - (averaging(clusters) @ own)[clusters]).sum(1)


def choose(pool: Pool, count: int, free: Mask, rows: Rows, values: Floats | None) -> Choice:
    """Among the `free` items. `rows` have labels, and `values` are those if they are classes."""
    classes = 0 if values is None else len(np.unique(values))
    late = classes > 1 and len(rows) >= MANY_A_CLASS * max(classes, 4)
    among, doubt = np.arange(len(free)), np.ones(len(free))
    if values is not None and classes > 1:
        doubt[:] = _doubt(pool, rows, values, late)
    if late:
        among = np.flatnonzero(free)[np.argsort(-doubt[free], kind="stable")[: 20 * count]]
    wanted = count if late else (len(rows) + count) * (2 if classes > 1 else 1)
    clusters, distances = _clusters(pool, among, min(wanted, count + 1000))
    worth = np.bincount(clusters, doubt[among]).astype(float)
    worth[clusters[np.isin(among, rows)]] *= 0.05
    # A cluster's best free item, then its next best if more are asked for than there are clusters.
    order = np.lexsort((distances, ~free[among], clusters))
    turn = turns(clusters[order])
    best = order[np.lexsort((-worth[clusters[order]], turn, ~free[among][order]))]
    best = best[: min(count, free.sum())]
    place = np.full(len(worth), -1)
    place[clusters[best[::-1]]] = np.arange(len(best))[::-1]
    members = np.full(len(free), -1)
    members[among] = place[clusters]
    members[among[best]] = np.arange(len(best))
    return Choice(among[best], members)
