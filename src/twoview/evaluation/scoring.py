"""The scoring rule: which items a score may use, and which must stay together.

Items are linked if they are copies, or share a group, a key or a recording. The windows of a
single recording are linked if they overlap, or lie in one stretch of time. Two things follow:

1. A probe never trains on an item that is linked to one which it is tested on.
2. A model never scores an item that is linked to one whose pair, key or label it trained on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from twoview.aliases import Floats, Keys, Mask, Rows
from twoview.data.labels import Labels
from twoview.evaluation.identity import (
    ANCHOR,
    GROUP,
    ID,
    KEY,
    RECORDING,
    Identities,
    Matches,
    copies,
    equals,
    identify,
)
from twoview.pairs import Source
from twoview.training import splitting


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


def _any_within(bits: Rows, sets: Rows) -> Rows:
    """For each set, the bits that any of its members has."""
    found = np.zeros(sets.max() + 1, np.int64)
    np.bitwise_or.at(found, sets, bits)
    return found


def _links(items: Identities) -> Iterator[Matches]:
    for sketches, common in zip(items.sketches, items.common, strict=True):
        found = copies(sketches, sketches)
        shared = _any_within(common.astype(int), found.codes)
        yield found.where(shared[found.codes[found.asked]] | shared[found.found] == 0)
    for role in (GROUP, KEY, RECORDING, ANCHOR) if items.spans is None else (KEY,):
        yield equals(items.names[:, role], items.names[:, role])


def _recalled(
    record: TrainingRecord, items: Identities, own: bool
) -> Iterator[tuple[Matches, Mask]]:
    """The training items that these match, and which of the matches are links."""
    assert record.names is not None
    names = [
        equals(ours, theirs) for ours, theirs in zip(items.names.T, record.names.T, strict=True)
    ]
    first = copies(items.sketches[0], record.sketches[0], names[ID])
    # A common item cannot be told from a trained one, unless its own place is known.
    first = first.where(~(items.common[0][first.asked] & own))
    yield first, ~items.common[0][first.asked]
    for ours, theirs, common in zip(
        items.sketches[1:], record.sketches[1:], items.common[1:], strict=False
    ):
        found = copies(ours, theirs)
        names.insert(0, found.where(~common[found.asked]))
    *others, anchors, _ = names
    # Where windows were cut at other steps, each of that recording's may overlap a trained one.
    uncopied = ~np.isin(np.arange(len(items)), first.asked)
    anchors = anchors.where(uncopied[anchors.asked])
    if items.spans is not None and len(anchors.asked):
        asked = np.flatnonzero(uncopied)
        anchors = Matches(np.zeros_like(anchors.codes), asked, np.zeros_like(asked))
    for found in (*others, anchors):
        yield found, np.ones(len(found.asked), bool)


def scoring_rule(
    record: TrainingRecord, items: Identities, labels: Labels | None, places: Rows | None = None
) -> Scope:
    """`places` are the items' rows in the training data, if that is where they are from."""
    count, grouped = len(items), items.grouped.copy()
    edges, seen = [(found.asked, found.items) for found in _links(items)], np.zeros(count, np.int64)
    if record.seen is not None and record.together is not None:
        seen |= 0 if places is None else record.seen[places]
        for found, links in _recalled(record, items, places is not None):
            np.bitwise_or.at(seen, found.asked, _any_within(record.seen, found.codes)[found.found])
            grouped[found.asked[links]] = True
            if items.spans is None:  # Through the set of training items that the match is in
                edges.append((found.asked[links], count + record.together[found.items[links]]))
    elif record.hashes is not None:
        seen |= np.isin(items.hashes, record.hashes).any(1)
    if not record.complete and (record.hashes is None or len(items.sketches) < 2):
        seen |= 1

    starts, ends = map(np.concatenate, zip(*edges, strict=True))
    groups = splitting.components(ends.max(initial=count) + 1, starts, ends)[:count]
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
