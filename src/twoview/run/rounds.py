"""A round of the journey: from the labels so far, what to label next, and a classifier."""

from dataclasses import replace

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import Dataset, pick
from twoview.errors import InputError
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.identity import copies, identify
from twoview.evaluation.probes import Scaling
from twoview.evaluation.scoring import Scope
from twoview.kinds.abilities import HasColumns, HasWords, Summarises
from twoview.labelling import choosing
from twoview.labelling.classifier import Classifier, better_probe
from twoview.labelling.spreading import Pool, spread
from twoview.labelling.weighing import weights_from_labels
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.blend import Blend, joined
from twoview.representations.contrastive import EMBEDDING
from twoview.run import blending
from twoview.run.browsing import Columns, recognisable


def _pool(
    embedding: Representation, source: Source, rows: Rows, known: Rows, scope: Scope | None = None
) -> tuple[Blend, Pool]:
    """With the weights that the labels at the `known` places support, within their `scope`."""
    given, labels = source.side(0), source.data.labels
    blend = blending.blend_in(embedding) or blending.blend_of(
        blending.members_of(embedding, given, rows), given, rows
    )
    parts = blend.parts(given, rows)
    if labels and labels.classes is not None:
        groups = known
        if scope:
            known, groups = known[scope.unseen_by(0)], scope.groups[scope.unseen_by(0)]
        vectors = [part[known] for part in parts]
        weights = weights_from_labels(vectors, blend.weights, labels.values[rows[known]], groups)
        blend = replace(blend, weights=weights)
    return blend, Pool.of(joined(parts, blend.weights), unit_rows=not any(blend.lengths))


def suggest(embedding: Representation, data: Dataset, count: int) -> Columns:
    if not 1 <= count <= blending.MOST_POOLED:
        raise InputError(f"Ask for between 1 and {blending.MOST_POOLED:,} items, not {count:,}.")
    known = data.labels.sample(blending.MOST_POOLED) if data.labels else np.empty(0, np.int64)
    unlabelled = np.delete(np.arange(len(data)), data.labels.known if data.labels else [])
    rows = np.union1d(known, pick(len(data), blending.pool_size(embedding)))
    if np.isin(rows, unlabelled).sum() < 2 * count:
        rows = np.union1d(rows, pick(unlabelled, 2 * count))
    sample, kind = data.take(rows), embedding.kind
    source, every = Source.of(replace(sample, pair=None), [kind]), np.arange(len(rows))

    # Of a set of copies, only the first is offered, and none if one has a label.
    [sketches], labelled = identify(source, every).sketches, ~np.isin(rows, unlabelled)
    same, free = copies(sketches, sketches), ~labelled
    free[same.asked[(same.items < same.asked) | np.isin(same.found, same.codes[labelled])]] = False
    if not free.any():
        raise InputError("Every item has a label, or is a copy of one that has: nothing is left.")
    places, labels = np.flatnonzero(labelled), sample.labels
    values = labels.values[places] if labels and labels.classes is not None else None
    chosen, members = choosing.choose(
        _pool(embedding, source, every, places)[1], count, free, places, values
    )

    items, sizes = sample.take(chosen), np.bincount(members[members >= 0]) * len(data) / len(rows)
    columns: Columns = {"id": [*items.ids], "label": [""] * len(items)}
    columns |= recognisable(kind, items) | {"cluster_size": sizes.round().astype(int).tolist()}
    if isinstance(kind, HasWords):
        features = kind.simple(source.prepared[0], every)
        columns["words"] = [*choosing.telling_words(features, members, kind.words)]
    return columns


def classifier(
    embedding: Representation, source: Source, found: Comparison, others: Rows
) -> Classifier:
    """Labels are spread over their items and these `others`, unless a plain probe is better."""
    labels, splits = source.data.labels, found.splits
    assert labels is not None
    rows, kind = np.union1d(found.rows, others), source.kinds[0]
    # Until the labels show otherwise, a table's own columns are the best guess for a probe.
    is_table = isinstance(kind, HasColumns) and isinstance(kind, Summarises)
    usual = kind.simple_name if is_table else EMBEDDING
    if labels.classes is None or len(found.rows) > blending.MOST_POOLED:
        return Classifier.of(found, found.best(usual), labels.classes)
    places = np.searchsorted(rows, found.rows)
    blend, pool = _pool(embedding, source, rows, places, splits.scope)
    rival = better_probe(found, pool, places, usual)
    if rival:
        return Classifier.of(found, rival, labels.classes)
    named = replace(blend, name=f"embedding, spread over {len(rows):,} items")
    return Classifier(
        named, Scaling(), spread(pool, places, splits.values), labels.classes, len(places)
    )
