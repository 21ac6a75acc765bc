"""Which items belong together, and which are held out."""

from typing import Any

import numpy as np

from twoview.data.items import Rows
from twoview.pairs import Source

MOST_HELD_OUT, LEAST_HELD_OUT = 2000, 10


def _codes(keys: Any) -> Rows:
    return np.unique(keys, return_inverse=True)[1]


def linked(count: int, *keys: Any) -> Rows:
    """One number for each set of items that share any of these keys, directly or in a chain."""
    codes = [found for key in keys if key is not None and (found := _codes(key)).max() + 1 < count]
    if len(codes) < 2:
        return codes[0] if codes else np.arange(count)
    from scipy.sparse import coo_array, csgraph

    firsts = [np.unique(code, return_index=True)[1][code] for code in codes]
    edges = np.tile(np.arange(count), len(codes)), np.concatenate(firsts)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), (count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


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


def held_out(together: Rows, seed: int) -> list[int]:
    """Up to a tenth of the items, in whole groups. None for tiny data."""
    room = min(len(together) // 10, MOST_HELD_OUT)
    sizes = np.bincount(together)
    order = np.random.default_rng([seed, 3]).permutation(len(sizes))
    order = order[sizes[order] <= room]
    chosen = order[np.cumsum(sizes[order]) <= room]
    turn = np.full(len(sizes), -1)
    turn[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(turn[together] >= 0)
    rows = rows[np.argsort(turn[together[rows]], kind="stable")]
    return rows.tolist() if len(rows) >= LEAST_HELD_OUT else []
