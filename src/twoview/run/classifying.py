"""From the labels so far to a classifier that knows how sure it is, and how good."""

from dataclasses import replace

import numpy as np

from twoview.aliases import Floats, Mask, Rows
from twoview.data.items import pick
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.probes import Scaling
from twoview.kinds.abilities import HasColumns, Summarises
from twoview.labelling import calibrating
from twoview.labelling.accuracy import measured
from twoview.labelling.calibrating import Learner
from twoview.labelling.classifier import Classifier, better_probe
from twoview.labelling.doubt import Doubt, unreached
from twoview.labelling.spreading import Spread
from twoview.labelling.strangeness import MOST_ITEMS
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.contrastive import EMBEDDING
from twoview.run import blending
from twoview.run.pooling import Pooled

ONE_FOLD = 0.15  # A share of the labels that can be left out all at once
MANY_LABELS = 1000  # From which that share is enough to calibrate by
WIDEST_KNOWN = 1500  # Features in which strangeness is measured as they are


def _calibrated(model: Classifier, learner: Learner, checked: Mask) -> Classifier:
    """Check labels are left out apart from the others, so that their models lose little."""
    values, allowed = learner.values, learner.scope.unseen_by(0)

    def left_out(rows: Rows, folds: int) -> Floats:
        return learner.left_out(rows, folds if len(rows) > ONE_FOLD * len(values) else 1)

    checks = np.flatnonzero(checked & allowed)
    most = len(values) if len(values) < MANY_LABELS else int(ONE_FOLD * len(values))
    found = left_out(pick(np.flatnonzero(~checked & allowed), min(most, 2000)), 3)
    found[checks] = left_out(checks, 4)[checks]
    scored = ~np.isnan(found[:, 0])
    checks = checks[scored[checks]]
    accuracy = measured(found[checks], values[checks], learner.scope.groups[checks], model.classes)
    if model.classes is not None:
        prior = calibrating.PRIORS[type(model.probe)]
        power = calibrating.likeliest_power(found[scored], values[scored], prior)
        return replace(model, power=power, accuracy=accuracy)
    errors = (found[:, 0] - values)[checks if len(checks) >= 19 else scored]
    margin = calibrating.margin_of(errors if len(errors) > 1 else values - values.mean())
    return replace(model, margin=margin, accuracy=accuracy)


def _doubting(
    model: Classifier, source: Source, rows: Rows, pooled: Pooled, places: Rows
) -> Classifier:
    some, own = pick(len(rows), MOST_ITEMS), model.representation
    spreads = isinstance(model.probe, Spread)
    features = pooled.vectors[some] if spreads else own.vectors(source.side(0), rows[some])
    # Pixels, word counts and their few projections say too little of what is strange.
    suits = spreads or (
        (own.name == EMBEDDING or isinstance(own.kind, HasColumns))
        and isinstance(features, np.ndarray)
        and own.width <= WIDEST_KNOWN
    )
    doubt = Doubt.fit(
        features if suits else pooled.vectors[some],
        model.outputs(features)[1],
        unreached(pooled.pool, places)[some],
        unit_rows=not pooled.pool.length,
    )
    return replace(model, doubt=doubt, doubted_in=None if suits else pooled.blend)


def classifier(
    embedding: Representation, source: Source, found: Comparison, others: Rows
) -> Classifier:
    """Labels are spread over their items and these `others`, unless a plain probe is better."""
    labels, splits, kind = source.data.labels, found.splits, source.kinds[0]
    assert labels is not None
    # Until the labels show otherwise, a table's own columns are the best guess for a probe.
    is_table = isinstance(kind, HasColumns) and isinstance(kind, Summarises)
    usual, values = kind.simple_name if is_table else EMBEDDING, splits.values
    may_spread = labels.classes is not None and len(found.rows) <= blending.MOST_POOLED
    pooled_labels = np.arange(len(values)) if may_spread else pick(len(values), MOST_ITEMS // 2)
    rows = np.union1d(
        found.rows[pooled_labels], others if may_spread else pick(others, MOST_ITEMS // 2)
    )
    places = np.searchsorted(rows, found.rows[pooled_labels])
    pooled = Pooled.of(embedding, source, rows, places, splits.scope.take(pooled_labels))
    count = len(labels.classes or ())
    if (
        rival := better_probe(found, pooled.pool, places, usual)
        if may_spread
        else found.best(usual)
    ):
        best = found.candidates[rival]
        representation, scaling, features = best.representation, best.scaling, best.features
        learner = Learner.by_probe(features, values, count, splits.scope)
    else:
        representation = replace(pooled.blend, name=f"embedding, spread over {len(rows):,} items")
        scaling, features = Scaling(), pooled.vectors[places]
        learner = Learner.by_spreading(pooled.pool, places, features, values, count, splits.scope)
    probe = learner.fit(np.arange(len(values)))
    model = Classifier(representation, scaling, probe, labels.classes, len(values))
    drawn = source.data.drawn
    checked = np.zeros(len(values), bool) if drawn is None else drawn[found.rows]
    return _doubting(_calibrated(model, learner, checked), source, rows, pooled, places)
