"""What to label next: the items that teach most, or a random sample that measures."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twoview.aliases import Mask, Rows
from twoview.data.items import Dataset, pick
from twoview.errors import InputError
from twoview.evaluation.identity import Identities, Matches, copies, identify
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


class _Candidates(NamedTuple):
    rows: Rows
    source: Source
    items: Identities
    labelled: Mask
    free: Mask  # Those that may be offered


def offerable(same: Matches, labelled: Mask) -> Mask:
    """Of a set of copies, only the first is offered, and none if one has a label."""
    free = ~labelled
    free[same.asked[(same.items < same.asked) | np.isin(same.found, same.codes[labelled])]] = False
    return free


def _candidates(
    kind: AnyKind, data: Dataset, count: int, size: int, seed: list[int] | int = 0
) -> _Candidates:
    """The labelled items and a sample of this size."""
    if not 1 <= count <= blending.MOST_POOLED:
        raise InputError(f"Ask for between 1 and {blending.MOST_POOLED:,} items, not {count:,}.")
    known = data.labels.sample(blending.MOST_POOLED) if data.labels else np.empty(0, np.int64)
    unlabelled = np.delete(np.arange(len(data)), data.labels.known if data.labels else [])
    rows = np.union1d(known, pick(len(data), size, seed))
    if np.isin(rows, unlabelled).sum() < 2 * count:
        rows = np.union1d(rows, pick(unlabelled, 2 * count, seed))
    source = Source.of(replace(data, pair=None).take(rows), [kind])
    items, labelled = identify(source, np.arange(len(rows))), ~np.isin(rows, unlabelled)
    free = offerable(copies(items.sketches[0], items.sketches[0]), labelled)
    if not free.any():
        raise InputError("Every item has a label, or is a copy of one that has: nothing is left.")
    return _Candidates(rows, source, items, labelled, free)


def to_label(kind: AnyKind, items: Dataset) -> Columns:
    columns: Columns = {"id": [*items.ids], "label": [""] * len(items)}
    return columns | recognisable(kind, items)


def suggest(embedding: Representation, data: Dataset, count: int) -> Columns:
    _, source, _, labelled, free = _candidates(
        embedding.kind, data, count, blending.pool_size(embedding)
    )
    # An item that was drawn for a check would bias it if it were labelled for being hard.
    if source.data.drawn is not None and (undrawn := free & ~source.data.drawn).any():
        free = undrawn
    every, places, labels = np.arange(len(free)), np.flatnonzero(labelled), source.data.labels
    values = labels.values[places] if labels and labels.classes is not None else None
    pool = Pooled.of(embedding, source, every, places).pool
    chosen, members = choosing.choose(pool, count, free, places, values)
    sizes = np.bincount(members[members >= 0]) * len(data) / len(free)
    columns = to_label(embedding.kind, source.data.take(chosen))
    columns["cluster_size"] = sizes.round().astype(int).tolist()
    if isinstance(kind := embedding.kind, HasWords):
        features = kind.simple(source.prepared[0], every)
        columns["words"] = [*telling_words(features, members, kind.words)]
    return columns


def draw_checks(
    kind: AnyKind, record: TrainingRecord, data: Dataset, count: int, seed: list[int]
) -> Rows:
    """A random sample of the unlabelled items that may be scored, in random order."""
    size = (40 if record.seen is not None or record.hashes is not None else 3) * count
    rows, _, items, labelled, free = _candidates(kind, data, count, size, seed)
    # Equal rows of a few categories are no copies, and must be drawn as often as they occur.
    free |= items.common[0] & ~labelled
    free &= scoring_rule(record, items, None).unseen_by(0)
    if not free.any():
        raise InputError(
            "The run trained on the pairs or labels of all these items, so they cannot check it: "
            "give new items."
        )
    return np.random.default_rng([*seed, 1]).permutation(rows[free])[:count]
