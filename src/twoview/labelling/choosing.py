"""Which items to label: the most central one of each cluster."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from twoview.aliases import Floats, Rows
from twoview.evaluation.probes import nearest, principal_axes, unit

CLUSTERED_DIMENSIONS = 128


class Clusters(NamedTuple):
    """Numbered by size, the largest first."""

    members: Rows  # Each item's cluster
    centres: Rows  # Each cluster's most central item


def clusters(vectors: Floats, count: int) -> Clusters:
    from sklearn.cluster import KMeans

    vectors = unit(vectors - vectors.mean(0))
    if vectors.shape[1] > CLUSTERED_DIMENSIONS:
        sample = vectors[:: len(vectors) // 3000 + 1]
        vectors = unit(vectors @ principal_axes(sample, CLUSTERED_DIMENSIONS))
    count = min(count, len(np.unique(vectors @ np.cos(np.arange(vectors.shape[1])))))
    means = KMeans(count, max_iter=30, random_state=0).fit(vectors).cluster_centers_
    members = nearest(vectors, unit(means), 1)[1][:, 0]
    order = np.lexsort((-(vectors * means[members]).sum(1), members))
    present, starts, sizes = np.unique(members[order], return_index=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")
    return Clusters(np.argsort(largest)[np.searchsorted(present, members)], order[starts][largest])


def telling_words(features: csr_array, members: Rows, words: list[str]) -> list[str]:
    """For each cluster, the words whose mean weight in it most exceeds their mean overall."""
    sizes, overall = np.bincount(members), features.mean(0)
    means = csr_array((1 / sizes[members], (members, np.arange(len(members))))) @ features
    rows = (means[[at]] for at in range(len(sizes)))
    tops = (row.indices[np.argsort(2 * overall[row.indices] - row.data)[:5]] for row in rows)
    return [" ".join(words[word] for word in top) for top in tops]
