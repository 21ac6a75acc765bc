"""What to label next: the items that teach most, or a random sample that measures."""

from dataclasses import replace

import numpy as np

from twoview.aliases import Keys, Mask, Rows
from twoview.data.items import Dataset, pick
from twoview.errors import InputError
from twoview.evaluation.identity import Identities, copies, identify
from twoview.evaluation.scoring import TrainingRecord, scoring_rule
from twoview.kinds.abilities import HasWords
from twoview.kinds.base import AnyKind
from twoview.labelling import choosing
from twoview.labelling.topics import telling_words
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.run import blending
from twoview.run.browsing import Columns, recognisable
from twoview.run.pooling import Pooled


def _candidates(
    kind: AnyKind, data: Dataset, count: int, size: int, seed: list[int] | int = 0
) -> tuple[Source, Identities, Mask, Mask]:
    """The labelled items and a sample of this size; which have labels, and which may be offered."""
    if not 1 <= count <= blending.MOST_POOLED:
        raise InputError(f"Ask for between 1 and {blending.MOST_POOLED:,} items, not {count:,}.")
    known = data.labels.sample(blending.MOST_POOLED) if data.labels else np.empty(0, np.int64)
    unlabelled = np.delete(np.arange(len(data)), data.labels.known if data.labels else [])
    rows = np.union1d(known, pick(len(data), size, seed))
    if np.isin(rows, unlabelled).sum() < 2 * count:
        rows = np.union1d(rows, pick(unlabelled, 2 * count, seed))
    source = Source.of(replace(data, pair=None).take(rows), [kind])
    # Of a set of copies, only the first is offered, and none if one has a label.
    items, labelled = identify(source, np.arange(len(rows))), ~np.isin(rows, unlabelled)
    same, free = copies(items.sketches[0], items.sketches[0]), ~labelled
    free[same.asked[(same.items < same.asked) | np.isin(same.found, same.codes[labelled])]] = False
    if not free.any():
        raise InputError("Every item has a label, or is a copy of one that has: nothing is left.")
    return source, items, labelled, free


def _to_label(source: Source, rows: Rows) -> Columns:
    items = source.data.take(rows)
    columns: Columns = {"id": [*items.ids], "label": [""] * len(items)}
    return columns | recognisable(source.kinds[0], items)


def suggest(embedding: Representation, data: Dataset, count: int, checks: Keys) -> Columns:
    source, _, labelled, free = _candidates(
        embedding.kind, data, count, blending.pool_size(embedding)
    )
    # An item that was drawn for a check would bias it if it were labelled for being hard.
    if (undrawn := free & ~np.isin(source.fingerprints[0], checks)).any():
        free = undrawn
    every, places, labels = np.arange(len(free)), np.flatnonzero(labelled), source.data.labels
    values = labels.values[places] if labels and labels.classes is not None else None
    pool = Pooled.of(embedding, source, every, places).pool
    chosen, members = choosing.choose(pool, count, free, places, values)
    sizes = np.bincount(members[members >= 0]) * len(data) / len(free)
    columns = _to_label(source, chosen) | {"cluster_size": sizes.round().astype(int).tolist()}
    if isinstance(kind := embedding.kind, HasWords):
        features = kind.simple(source.prepared[0], every)
        columns["words"] = [*telling_words(features, members, kind.words)]
    return columns


def draw_checks(
    kind: AnyKind, record: TrainingRecord, data: Dataset, count: int, seed: list[int]
) -> tuple[Columns, Keys]:
    """A random sample of the unlabelled items that may be scored, and their hashes."""
    size = (40 if record.seen is not None or record.hashes is not None else 3) * count
    source, items, labelled, free = _candidates(kind, data, count, size, seed)
    # Equal rows of a few categories are no copies, and must be drawn as often as they occur.
    free |= items.common[0] & ~labelled
    free &= scoring_rule(record, items, None).unseen_by(0)
    if not free.any():
        raise InputError(
            "The run trained on the pairs or labels of all these items, so they cannot check it: "
            "give new items."
        )
    rows = np.random.default_rng([*seed, 1]).permutation(np.flatnonzero(free))[:count]
    return _to_label(source, rows), source.fingerprints[0][rows]


def checked_among(hashes: Keys, checks: Keys) -> Mask:
    """Of equal items, as many as were drawn."""
    order, drawn = np.argsort(hashes, kind="stable"), np.sort(checks)
    turn = np.empty(len(hashes), np.int64)
    turn[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return np.asarray(
        turn < np.searchsorted(drawn, hashes, "right") - np.searchsorted(drawn, hashes)
    )
