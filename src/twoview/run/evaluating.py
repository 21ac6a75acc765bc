"""Scores of a fitted run on data with labels, or with pairs."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from twoview.aliases import Json
from twoview.data.items import Dataset, pick
from twoview.data.label_account import note_new_classes
from twoview.data.labels import Labels
from twoview.errors import InputError
from twoview.evaluation import scores
from twoview.evaluation.comparison import Comparison
from twoview.labelling.classifier import Classifier
from twoview.pairs import Source
from twoview.representations.learning import SMALL_DATA
from twoview.run import two_views

if TYPE_CHECKING:
    from twoview.run.run import Run

MOST_EVALUATED = 10_000  # Labels


def score(classifier: Classifier, data: Dataset) -> float:
    from sklearn.metrics import r2_score

    if data.labels is None or not len(rows := data.labels.known):
        raise InputError("A score needs labels: give y.")
    own = Labels(np.empty(0), classifier.classes)
    note_new_classes(data.labels, classifier.classes, of_test=True)
    true, found = (
        data.labels.take(rows).numbered_as(own),
        classifier.values(data.items.take(rows)),
    )
    return float(np.mean(true.values == found) if own.classes else r2_score(true.values, found))


def evaluate(run: "Run", data: Dataset, test: Dataset | None) -> Json:
    result: Json = {}
    if data.labels is not None:
        if not run.record.complete and run.record.hashes is None:
            raise InputError("This run is too old to say what it trained on: fit it again.")
        run.require_fair_labels(data, True)
        found = run.compare(data, MOST_EVALUATED, SMALL_DATA, test)[1]
        if test and found.splits.scope.ungrouped[len(found.rows) :].any():
            warnings.warn("The test items have no groups, so all count as new.", stacklevel=2)
        if not test and len(run.models) == 1 and found.splits.testable.sum() < 200:
            found = _cross_fitted(run, data, found)
        result = scores.probes(found, run.method)
    if run.model.paired and (pairs := test or data).pair is not None:
        sample = pairs.take(pick(len(pairs), 10 * scores.MOST_PAIRS))
        result |= scores.retrieval(run.model, run.record, Source.of(sample, run.kinds))
    if not result:
        raise InputError(
            "There is nothing to evaluate: give labels (--label, --labels or class folders), "
            "or pairs that the run was not trained on."
        )
    return result


def _cross_fitted(run: "Run", data: Dataset, found: Comparison) -> Comparison:
    """The comparison again with new folds, if small training data is here to fit them to."""
    if found.splits.testable.all() or len(data) > SMALL_DATA or run.kinds[0].pretrained:
        return found
    models, record = two_views.refitted(run.model, run.record, data, run.setup.options["dim"])
    if not models:
        return found
    again = replace(run, models=[run.model, *models], record=record)
    again.dim = run.dim
    return again.compare(data, MOST_EVALUATED, SMALL_DATA)[1]
