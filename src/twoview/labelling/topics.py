"""Topics: clusters of the pool, with what sets each apart."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from twoview.aliases import Floats, Rows
from twoview.data.items import pick
from twoview.labelling.spreading import averaging

COUNTS = (*range(2, 11), 12, 15, 20, 25, 32, 40, 50, 64, 80, 100)
ITEMS_A_TOPIC = 15


def k_means(vectors: Floats, count: int, starts: int = 1) -> Rows:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # About copies
        means = KMeans(min(count, len(vectors)), n_init=starts, max_iter=25, random_state=0)
        return np.asarray(means.fit_predict(vectors), np.int64)


def proposed_count(vectors: Floats) -> int:
    """The fewest topics whose silhouette is near the best, among the cuts of Ward's tree."""
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.spatial.distance import pdist, squareform
    from sklearn.metrics import silhouette_score

    sample = vectors[pick(len(vectors), 1500)]
    if len(sample) < 6 or not (distances := pdist(sample)).any():
        return 1
    tree, table, scores = ward(distances), squareform(distances), {}
    for count in COUNTS[
        : max(int(np.searchsorted(COUNTS, len(sample) / ITEMS_A_TOPIC, "right")), 2)
    ]:
        if len(np.unique(cut := fcluster(tree, count, "maxclust"))) > 1:
            scores[count] = silhouette_score(table, cut, metric="precomputed")
    return min(
        (count for count in scores if scores[count] >= max(scores.values()) - 0.01), default=1
    )


def centres_of(vectors: Floats, count: int | None) -> Floats:
    """The largest topic first."""
    count = count or proposed_count(vectors)
    members = np.unique(k_means(vectors, count, 10 if count <= 20 else 3), return_inverse=True)[1]
    order = np.argsort(-np.bincount(members), kind="stable")
    return np.asarray(averaging(members) @ vectors, np.float32)[order]


def telling_words(features: csr_array, members: Rows, words: list[str]) -> list[str]:
    """For each cluster, the words whose mean weight in it most exceeds their mean overall."""
    means, overall = averaging(members) @ features, features.mean(0)
    rows = (means[[at]] for at in range(means.shape[0]))
    # Scraps such as "u" and "39" come last. In other scripts one sign may be a word.
    overall = overall + [word.isascii() and (len(word) < 3 or word.isdigit()) for word in words]
    tops = (row.indices[np.argsort(2 * overall[row.indices] - row.data)[:5]] for row in rows)
    return [" ".join(words[word] for word in top) for top in tops]


def telling_columns(features: Floats, members: Rows, names: list[str]) -> list[str]:
    """For each cluster, the features that are furthest from their mean overall."""
    shifts = (averaging(members) @ features - features.mean(0)) / (features.std(0) + 1e-9)

    def told(at: int, shift: float) -> str:
        if "=" in names[at]:
            return names[at] if shift > 0 else names[at].replace("=", "≠", 1)
        return f"{'high' if shift > 0 else 'low'} {names[at]}"

    def strongest(row: Floats) -> str:
        """One for each column, and for a category what it is before what it is not."""
        top = sorted(np.argsort(-np.abs(row))[:4], key=lambda at: "=" in names[at] and row[at] < 0)
        columns: dict[str, str] = {}
        for at in (at for at in top if abs(row[at]) > 0.3):
            columns.setdefault(names[at].partition("=")[0], told(at, row[at]))
        return ", ".join([*columns.values()][:3])

    return [*map(strongest, shifts)]
