"""Which items to label: the most central one of each cluster."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from twoview.data.items import Dataset
from twoview.errors import InputError
from twoview.evaluation.probes import nearest, principal_axes, unit
from twoview.fitting.baselines import pick
from twoview.model.core import SIMPLE, Model

MOST_CLUSTERED = 20_000
CLUSTERED_DIMENSIONS = 128


def _telling_words(features: Any, clusters: Any, terms: list[str]) -> list[str]:
    """The words whose mean weight in a cluster most exceeds their mean overall."""
    sizes = np.bincount(clusters)
    means = csr_array((1 / sizes[clusters], (clusters, np.arange(len(clusters))))) @ features
    overall = features.mean(0)
    rows = (means[[at]] for at in np.flatnonzero(sizes))
    tops = (row.indices[np.argsort(2 * overall[row.indices] - row.data)[:5]] for row in rows)
    return [" ".join(terms[word] for word in top) for top in tops]


def suggest(model: Model, data: Dataset, count: int, seed: int = 0) -> dict[str, list[Any]]:
    """Columns of a table, with the largest cluster first and the labels left blank."""
    from sklearn.cluster import KMeans

    if not 1 <= count <= min(len(data), MOST_CLUSTERED):
        most = min(len(data), MOST_CLUSTERED)
        raise InputError(f"Ask for between 1 and {most:,} items, not {count:,}.")
    rows = pick(len(data), MOST_CLUSTERED, seed)
    sample, kind = data.take(rows), model.kinds[0]
    vectors = model.vectors(sample.items, "auto")
    vectors = unit(vectors - vectors.mean(0))
    if vectors.shape[1] > CLUSTERED_DIMENSIONS:
        vectors = unit(
            vectors @ principal_axes(vectors[:: len(vectors) // 3000 + 1], CLUSTERED_DIMENSIONS)
        )
    count = min(count, len(np.unique(vectors @ np.cos(np.arange(vectors.shape[1])))))
    found = KMeans(count, max_iter=30, random_state=seed).fit(vectors)
    clusters = nearest(vectors, unit(found.cluster_centers_), 1)[1][:, 0]
    closeness = (vectors * found.cluster_centers_[clusters]).sum(1)
    order = np.lexsort((-closeness, clusters))
    present, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    chosen = sample.take(order[starts])

    columns: dict[str, Any] = {"id": chosen.ids, "label": [""] * len(present)}
    columns |= shown(model, chosen)
    columns["cluster_size"] = np.round(sizes * len(data) / len(rows)).astype(int).tolist()
    if kind.terms():
        features = model.of_rows(SIMPLE, kind.prepare(sample.items), np.arange(len(rows)))
        columns["words"] = _telling_words(features, clusters, kind.terms())
    largest = np.argsort(-sizes, kind="stable")
    return {name: [values[at] for at in largest] for name, values in columns.items()}


def shown(model: Model, data: Dataset, side: int = 0) -> dict[str, list[str]]:
    """A column that lets a person recognise each item, where there is one."""
    kind, items = model.kind(side), data.sides[min(side, len(data.sides) - 1)]
    if items.form == "pictures":
        return {"path": [str(path) for path in items.values]}
    prepared = kind.prepare(items)
    texts = [kind.sample(items, prepared, row).text[:2000] for row in range(len(items))]
    return {"text": texts} if any(texts) else {}
