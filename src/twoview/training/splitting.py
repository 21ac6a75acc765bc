"""Which items belong together, and which are held out."""

import numpy as np

from twoview.aliases import Array, Rows, Strings
from twoview.data.labels import Labels, key_codes
from twoview.pairs import Source

MOST_HELD_OUT, LEAST_HELD_OUT = 2000, 10
STRETCHES = 20  # Of time, into which a single recording is cut


def _codes(keys: Array) -> Rows:
    return key_codes(keys) if keys.dtype == object else np.unique(keys, return_inverse=True)[1]


def components(count: int, starts: Rows, ends: Rows) -> Rows:
    """One number for each set of nodes that these edges connect."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def linked(count: int, *keys: Array | Strings | None) -> Rows:
    """One number for each set of items that share any of these keys, directly or in a chain."""
    codes = [found for key in keys if key is not None and (found := _codes(key)).max() + 1 < count]
    if len(codes) < 2:
        return codes[0] if codes else np.arange(count)
    firsts = [np.unique(code, return_index=True)[1][code] for code in codes]
    return components(count, np.tile(np.arange(count), len(codes)), np.concatenate(firsts))


def stretches(spans: Rows, labels: Labels | None) -> Rows:
    """Each window's stretch of a recording. With classes, one lasts as long as its class does."""
    starts = spans[:, 0] - spans[:, 0].min()
    found: Rows = starts * STRETCHES // (starts.max() + 1)
    if labels is not None and labels.classes is not None:
        known = labels.known[np.argsort(starts[labels.known])]
        found[known] = STRETCHES + np.cumsum(np.diff(labels.values[known], prepend=0) != 0)
    return found


def is_discrete(source: Source) -> bool:
    """Whether equal pairs are independent draws from a small set, rather than copies."""
    if len(source.kinds) == 1:
        return False
    count, pairs = len(source.data), len(np.unique(source.pair_prints))
    values = max(len(np.unique(prints)) for prints in source.fingerprints)
    return values < count / 2 and (pairs > 1.5 * values or pairs < count / 20)


def copies(source: Source) -> Rows:
    """Equal for items that are not each other's negatives."""
    count = len(source.data)
    if is_discrete(source):
        return linked(count, source.data.same)
    # A view with few values, such as a category, repeats without its items being copies.
    sides = [prints for prints in source.fingerprints if len(np.unique(prints)) > count / 2]
    return linked(count, source.pair_prints, *sides, source.data.same)


def together(source: Source, copies: Rows, uses_labels: bool) -> Rows:
    """Equal for items that stay on one side of a split in training."""
    data = source.data
    if data.spans is not None:
        return linked(
            len(data), copies, stretches(data.spans, data.labels if uses_labels else None)
        )
    return linked(len(data), copies, data.groups, data.recordings)


def held_out(together: Rows, seed: int, share: int = 10) -> list[int]:
    """Up to one item in `share`, in whole groups. None for tiny data."""
    room = min(len(together) // share, MOST_HELD_OUT)
    sizes = np.bincount(together)
    order = np.random.default_rng([seed, 3]).permutation(len(sizes))
    order = order[sizes[order] <= room]
    chosen = order[np.cumsum(sizes[order]) <= room]
    turn = np.full(len(sizes), -1)
    turn[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(turn[together] >= 0)
    rows = rows[np.argsort(turn[together[rows]], kind="stable")]
    return rows.tolist() if len(rows) >= LEAST_HELD_OUT else []
