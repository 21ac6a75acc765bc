"""Recognising items by their content, in whichever file they arrive.

A copy may have been rounded or saved again: in a random projection of the simple features it
lies far nearer to its original than other items do. An item that changed more is known by its id,
if it is still among the nearest. A window that was cut at another step is known by its anchor,
the steps around its sharpest change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from twoview.aliases import Array, Floats, Keys, Mask, Matrix, Rows, Strings
from twoview.kinds.base import hashes
from twoview.pairs import Source

SKETCH_WIDTH = 8
NEIGHBOURS = 11
# A copy is nearer than these shares of the distances to the fourth item, or to the last.
COPY_DISTANCES = 0.05, 1e-3
ANCHOR_STEPS = 16
GROUP, KEY, RECORDING, ANCHOR, ID = range(5)


@dataclass(frozen=True)
class Identities:
    sketches: list[Floats]  # For each view
    common: list[Mask]  # For each view, the items that are equal to others by chance
    names: Keys  # Hashes of the group, the key, the recording, the anchor and the id, or 0
    hashes: Keys  # Of the first view, and of the whole pair
    grouped: Mask  # Whether the item came with groups
    spans: Rows | None = None

    def __len__(self) -> int:
        return len(self.names)

    def then(self, other: "Identities") -> "Identities":
        timed = [spans for spans in (self.spans, other.spans) if spans is not None]
        return Identities(
            [*map(np.vstack, zip(self.sketches, other.sketches, strict=False))],
            [*map(np.hstack, zip(self.common, other.common, strict=False))],
            np.vstack([self.names, other.names]),
            np.vstack([self.hashes, other.hashes]),
            np.append(self.grouped, other.grouped),
            np.vstack(timed) if len(timed) == 2 else None,
        )


def _equal_by_chance(features: Matrix, sketches: Floats) -> Mask:
    """Rows that recur no more than independent columns would make them, as with few categories."""
    _, codes, counts = np.unique(sketches[:, 0], return_inverse=True, return_counts=True)
    if issparse(features) or len(counts) > 0.99 * len(codes):
        return np.zeros(len(codes), bool)
    repeats, expected = counts[codes], np.full(len(codes), float(len(codes)))
    for column in features.T:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        # The zeros among a category's indicators follow from its one.
        expected *= np.where(column == 0, 1, counts[codes] / len(codes))
        if expected.max() < 0.5:
            break
    return np.asarray((repeats > 1) & (expected >= np.minimum(repeats / 3, 20)))


def _hashed(keys: Strings | None, rows: Rows) -> Keys:
    if keys is None:
        return np.zeros(len(rows), np.uint64)
    return np.asarray(hashes(k.encode(errors="replace") for k in keys[rows]) * (keys[rows] != ""))


def _anchor(window: Array) -> bytes:
    """Empty for steps so plain that other recordings could have them too."""
    size = min(ANCHOR_STEPS, window.shape[1] // 2)
    level = np.nan_to_num(window).astype(np.float32).sum(0, dtype=float)
    start = np.abs(np.diff(level[: len(level) - size + 1], append=level[-size])).argmax()
    steps = level[start : start + size]
    return steps.tobytes() if len(np.unique(steps)) >= 6 else b""


def identify(source: Source, rows: Rows) -> Identities:
    data, sketches, common = source.data, [], []
    for kind, prepared in zip(source.kinds, source.prepared, strict=True):
        parts, flags, axes = [], [], None
        for part in np.array_split(rows, -(-len(rows) // 20_000)):
            features = kind.simple(prepared, part)
            if axes is None:  # This generator's numbers never change, so saved sketches stay valid
                axes = np.random.RandomState(0).randn(features.shape[1], SKETCH_WIDTH)
            parts.append(np.asarray(features @ axes, np.float32))
            flags.append(_equal_by_chance(features, parts[-1]))
        sketches.append(np.nan_to_num(np.vstack(parts)))
        common.append(np.hstack(flags))
    ids = np.array(data.ids, object) if data.recordings is None else None
    keys = data.groups, data.same, data.recordings, None, ids
    names = np.stack([_hashed(each, rows) for each in keys], 1)
    if data.recordings is not None and data.items.form == "arrays":
        anchors = [_anchor(data.items.values[row]) for row in rows]
        names[:, ANCHOR] = hashes(anchors) * np.array(anchors, object).astype(bool)
    return Identities(
        sketches,
        common,
        names,
        np.stack([source.fingerprints[0][rows], source.pair_prints[rows].view(np.uint64)], 1),
        np.full(len(rows), data.groups is not None or data.spans is not None),
        None if data.spans is None else data.spans[rows],
    )


class Matches(NamedTuple):
    """Query `asked[i]` matches every item whose code is `found[i]`."""

    codes: Rows
    asked: Rows
    found: Rows

    def where(self, kept: Mask) -> "Matches":
        return Matches(self.codes, self.asked[kept], self.found[kept])

    @property
    def items(self) -> Rows:
        """The first item of each match."""
        return np.asarray(np.unique(self.codes, return_index=True)[1][self.found])


def equals(queries: Keys, items: Keys) -> Matches:
    distinct, codes = np.unique(items, return_inverse=True)
    asked = np.flatnonzero(np.isin(queries, distinct) & (queries != 0))
    return Matches(codes, asked, np.searchsorted(distinct, queries[asked]))


def copies(queries: Floats, items: Floats, same_id: Matches | None = None) -> Matches:
    from scipy.spatial import KDTree

    distinct, codes = np.unique(items, axis=0, return_inverse=True)
    ranks = [*range(1, min(NEIGHBOURS, len(distinct)) + 1)]
    distances, nearest = KDTree(distinct).query(queries, ranks, workers=-1)
    sample = distinct[:: len(distinct) // 1000 + 1] - distinct[0]
    near, least = COPY_DISTANCES
    near = near if np.linalg.matrix_rank(sample, rtol=1e-4) > 1 else near**2  # A line is crowded
    reach = np.maximum(near * distances[:, :4].max(1), least * distances[:, -1])
    asked, rank = np.nonzero(distances <= reach[:, None])
    found = nearest[asked, rank]
    same_id = same_id and same_id.where(~np.isin(same_id.asked, asked))
    if same_id and len(same_id.asked) and len(distinct) > 3 * NEIGHBOURS:
        namesakes = codes[same_id.items]
        close = (nearest[same_id.asked, :3] == namesakes[:, None]).any(1)
        # Two files may number other items alike. Then hardly any namesake is close.
        if close.mean() > 0.25 and close.sum() > 5:
            asked, found = np.append(asked, same_id.asked), np.append(found, namesakes)
    return Matches(codes, asked, found)
