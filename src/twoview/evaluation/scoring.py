"""The scoring rule: which items a score may use, and which must stay together.

Items are linked if they are copies, or share a group, a key or a recording. The windows of a
single recording are linked if they overlap, or lie in one stretch of time. Two things follow:

1. A probe never trains on an item that is linked to one which it is tested on.
2. A model never scores an item that is linked to one whose pair, key or label it trained on.

Items are recognised by content, so it does not matter which file they arrive in. A copy may have
been rounded or saved again: it lies far nearer to its original than other items do.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import issparse

from twoview.aliases import Floats, Keys, Mask, Matrix, Rows, Strings
from twoview.data.labels import Labels
from twoview.kinds.base import hashes
from twoview.pairs import Source
from twoview.training import splitting

SKETCH_WIDTH, NEIGHBOURS = 8, 10
COPY_DISTANCE = 0.05  # As a share of the distance to the tenth nearest item
CHANCE_REPEATS = 20  # Rows that chance repeats this often, as few categories do, are no copies
GROUP, KEY, RECORDING = range(3)


@dataclass(frozen=True)
class Identities:
    """What some items are recognised by."""

    sketches: list[Floats]  # For each view, a random projection of the simple features
    common: list[Mask]  # For each view, the items that are equal to others by chance
    names: Keys  # Hashes of the group, the key and the recording, or 0
    hashes: Keys  # Of the first view, and of the whole pair
    grouped: Mask  # Whether the item came with groups
    spans: Rows | None = None

    def __len__(self) -> int:
        return len(self.names)

    def then(self, other: "Identities") -> "Identities":
        return Identities(
            [*map(np.vstack, zip(self.sketches, other.sketches, strict=False))],
            [*map(np.hstack, zip(self.common, other.common, strict=False))],
            np.vstack([self.names, other.names]),
            np.vstack([self.hashes, other.hashes]),
            np.append(self.grouped, other.grouped),
            None
            if self.spans is None or other.spans is None
            else np.vstack([self.spans, other.spans]),
        )


@dataclass(frozen=True)
class TrainingRecord:
    """What a run remembers of the items that it was fitted on."""

    order: Keys | None = None  # Each one's hash, by which sorting is noticed
    sketches: list[Floats] = field(default_factory=list)  # Kept only if there is more to know
    names: Keys | None = None
    together: Rows | None = None
    seen: Rows | None = None  # Bit k is set if model k trained on the item, or on a linked one
    grouped: bool = False
    label_count: int = 0  # Of the labels that trained the embedding
    hashes: Keys | None = None  # Sorted, of the pairs or labelled items that were trained on
    pmi: Floats | None = None  # For each of those pairs, cross-fitted
    complete: bool = True  # False where only `hashes` tell what was trained on


@dataclass(frozen=True)
class Scope:
    """The rule's answer for some items."""

    groups: Rows  # Equal for linked items
    seen: Rows
    ungrouped: Mask  # The run was fitted with groups, and this item's is unknown
    spans: Rows | None = None

    def take(self, rows: Rows) -> "Scope":
        spans = None if self.spans is None else self.spans[rows]
        return Scope(self.groups[rows], self.seen[rows], self.ungrouped[rows], spans)

    def unseen_by(self, model: int) -> Mask:
        return np.asarray(self.seen & (1 << model) == 0)

    def linked_to(self, rows: Rows) -> Mask:
        return np.isin(self.groups, self.groups[rows]) | overlapping(self.spans, rows)


def overlapping(spans: Rows | None, rows: Rows) -> Mask | bool:
    """Which windows share a step with any of these."""
    if spans is None:
        return False
    starts, ends = np.sort(spans[rows], axis=0).T
    return np.searchsorted(starts, spans[:, 1]) > np.searchsorted(ends, spans[:, 0], "right")


def _equal_by_chance(features: Matrix, sketches: Floats) -> Mask:
    """Rows that would often recur if their columns were drawn independently."""
    count = len(sketches)
    if issparse(features) or len(np.unique(sketches[:, 0])) > count - CHANCE_REPEATS / 2:
        return np.zeros(count, bool)
    expected = np.full(count, float(count))
    for column in features.T:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[codes] / count
        if expected.max() < CHANCE_REPEATS:
            break
    return expected >= CHANCE_REPEATS


def _hashed(keys: Strings | None, rows: Rows) -> Keys:
    if keys is None:
        return np.zeros(len(rows), np.uint64)
    return np.asarray(
        hashes(key.encode(errors="replace") for key in keys[rows]) * (keys[rows] != "")
    )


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
    return Identities(
        sketches,
        common,
        np.stack([_hashed(keys, rows) for keys in (data.groups, data.same, data.recordings)], 1),
        np.stack([source.fingerprints[0][rows], source.pair_prints[rows].view(np.uint64)], 1),
        np.full(len(rows), data.groups is not None or data.spans is not None),
        None if data.spans is None else data.spans[rows],
    )


def _copies(queries: Floats, items: Floats) -> tuple[Rows, Rows, Rows]:
    """Each item's number among the distinct ones, and the pairs (query, number) that match."""
    from scipy.spatial import KDTree

    distinct, numbers = np.unique(items, axis=0, return_inverse=True)
    ranks = [*range(1, min(NEIGHBOURS + 1, len(distinct)) + 1)]
    distances, nearest = KDTree(distinct).query(queries, ranks, workers=-1)
    line = (
        np.linalg.matrix_rank(distinct[:: len(distinct) // 1000 + 1] - distinct[0], rtol=1e-4) < 2
    )
    share = COPY_DISTANCE**2 if line else COPY_DISTANCE  # On a line, strangers come far closer
    asked, rank = np.nonzero(distances <= share * distances[:, -1:])
    return numbers, asked, nearest[asked, rank]


def _equals(queries: Keys, items: Keys) -> tuple[Rows, Rows, Rows]:
    """As `_copies`, for hashes."""
    distinct, numbers = np.unique(items, return_inverse=True)
    asked = np.flatnonzero(np.isin(queries, distinct) & (queries != 0))
    return numbers, asked, np.searchsorted(distinct, queries[asked])


def _any_within(bits: Rows, sets: Rows) -> Rows:
    """For each set, the bits that any of its members has."""
    found = np.zeros(sets.max() + 1, np.int64)
    np.bitwise_or.at(found, sets, bits)
    return found


def scoring_rule(
    record: TrainingRecord, items: Identities, labels: Labels | None, places: Rows | None = None
) -> Scope:
    """`places` are the items' rows in the training data, if that is where they are from."""
    count = len(items)
    edges: list[tuple[Rows, Rows]] = [(np.arange(count), np.arange(count))]
    seen, grouped = np.zeros(count, np.int64), items.grouped.copy()

    def matches(sketches: list[Floats], names: Keys) -> list[tuple[Rows, Rows, Rows, Mask]]:
        """For each way of matching: numbers, matched pairs, and which of those pairs link."""
        found = []
        for side, (ours, theirs) in enumerate(zip(items.sketches, sketches, strict=False)):
            numbers, asked, number = _copies(ours, theirs)
            links = ~items.common[side][asked]
            # A common item cannot be told from a trained one, unless its place is known. A
            # common second view, such as a category, says nothing of the item.
            kept = links | (side == 0 and places is None)
            found.append((numbers, asked[kept], number[kept], links[kept]))
        for role in (GROUP, KEY, RECORDING):
            numbers, asked, number = _equals(items.names[:, role], names[:, role])
            found.append((numbers, asked, number, np.full(len(asked), role == KEY or not single)))
        return found

    single = items.spans is not None
    for numbers, asked, number, links in matches(items.sketches, items.names):
        edges.append((asked[links], np.unique(numbers, return_index=True)[1][number[links]]))
    if record.names is not None and record.seen is not None and record.together is not None:
        seen |= 0 if places is None else record.seen[places]
        for numbers, asked, number, links in matches(record.sketches, record.names):
            np.bitwise_or.at(seen, asked, _any_within(record.seen, numbers)[number])
            grouped[asked[links]] = True
            if not single:  # Through the set of training items that the match is in
                firsts = np.unique(numbers, return_index=True)[1]
                edges.append((asked[links], count + record.together[firsts[number[links]]]))
    elif record.hashes is not None:
        seen |= np.isin(items.hashes, record.hashes).any(1)
    if not record.complete and (record.hashes is None or len(items.sketches) < 2):
        seen |= 1

    starts, ends = map(np.concatenate, zip(*edges, strict=True))
    groups = splitting.components(max(ends.max() + 1, count), starts, ends)[:count]
    seen = _any_within(seen, groups)[groups]
    if items.spans is not None:
        groups = splitting.linked(count, groups, splitting.stretches(items.spans, labels))
    return Scope(groups, seen, record.grouped & ~grouped, items.spans)


def exposure(source: Source, together: Rows, trained: list[Rows]) -> Rows:
    """The `seen` bits of all items, from the rows that each model trained on."""
    scope = Scope(together, together, together < 0, source.data.spans)
    return np.asarray(
        np.sum([scope.linked_to(rows) << at for at, rows in enumerate(trained)], 0, np.int64)
    )


def remember(source: Source, together: Rows, trained: list[Rows]) -> TrainingRecord:
    """`trained` is empty where training saw nothing of an item but the item itself."""
    data, record = source.data, TrainingRecord(source.fingerprints[0])
    if not trained and data.groups is None and data.same is None:
        return record
    items = identify(source, np.arange(len(data)))
    if single := data.spans is not None:  # Its stretches differ in what was trained on
        items.names[:, [GROUP, RECORDING]] = 0
    return replace(
        record,
        sketches=items.sketches,
        names=items.names,
        together=together,
        seen=exposure(source, together, trained) if trained else np.zeros(len(data), np.int64),
        grouped=data.groups is not None and not single,
    )
