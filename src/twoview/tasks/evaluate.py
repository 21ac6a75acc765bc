"""How good the embedding is, beside its baselines."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from twoview.data.cells import category_key
from twoview.data.items import Dataset
from twoview.data.labels import Labels
from twoview.data.numerals import number
from twoview.errors import InputError
from twoview.evaluation import verdict
from twoview.evaluation.health import ranks
from twoview.evaluation.probes import knn, unit
from twoview.evaluation.trials import Trial
from twoview.evaluation.verdict import EMBEDDING
from twoview.fitting import baselines
from twoview.fitting.baselines import Contest, pick
from twoview.model.core import Model, look_up

MOST_LABELS, MOST_PAIRS = 10_000, 5000


def _in_terms_of(labels: Labels, other: Labels) -> Any:
    """The other labels' values under this one's numbering. New classes are numbered on."""
    if labels.classes is None and other.classes is None:
        return other.values
    if labels.classes is None:  # A few whole numbers pass for classes
        return np.array([number(other.shown(row)) for row in range(len(other.values))])
    position = {category_key(str(name)): at for at, name in enumerate(labels.classes)}
    keys = (category_key(other.shown(row)) for row in range(len(other.values)))
    return np.array(
        [position.setdefault(key, len(position)) if key else np.nan for key in keys], float
    )


def _with_test(model: Model, found: Contest, data: Dataset, test: Dataset) -> Contest:
    """The test items follow the training ones, and they alone are scored."""
    if test.labels is None or data.labels is None:
        raise InputError("The test data has no labels: give them as for the training data.")
    rows = baselines.labelled_rows(test.labels, MOST_LABELS)
    source, trial = model.source(replace(test.take(rows), pair=None)), found.trial
    wanted = {recipe.source for recipe in found.recipes.values()}
    made = {
        what: model.of_rows(
            what, source.prepared[0], np.arange(len(rows)), dim=model.options["dim"]
        )
        for what in wanted
    }

    def stacked(name: str) -> Any:
        recipe, before = found.recipes[name], found.features[name]
        return (sparse.vstack if sparse.issparse(before) else np.vstack)(
            [before, recipe(made[recipe.source])]
        )

    groups = rows if test.groups is None else test.groups[rows]
    unseen = ~look_up(model.seen.labelled, source.fingerprints[0])[0]
    trial = Trial(
        np.append(trial.values, _in_terms_of(data.labels, test.labels)[rows]),
        trial.for_classes,
        np.append(trial.groups, groups + trial.groups.max() + 1),
        np.append(np.zeros(len(found.rows), bool), unseen),
        training=len(found.rows),
    )
    return replace(found, trial=trial, features={name: stacked(name) for name in found.features})


def _probes(found: Contest) -> dict[str, Any]:
    trial = replace(found.trial, balanced=False)
    full = trial.split(None, 5 if len(found.rows) <= 2000 and not trial.training else 1)
    if not full.splits:
        raise InputError(
            "No labelled item can be scored: the run trained on these labels, or they are too few. "
            "Give other labelled items, with --test."
        )

    def scores(of: Trial, marks: dict[str, Any]) -> dict[str, Any]:
        return {name: of.score(found)._asdict() for name, found in marks.items()}

    few = found.few()
    status, headline, _ = verdict.with_labels(few, found.marks(few))
    return {
        "verdict": status,
        "headline": headline,
        "metric": full.metric,
        "labels": full.labels_used,
        "tested": len({row for _, rows in full.splits for row in rows}),
        "linear": scores(full, found.marks(full)),
        "knn": scores(full, {EMBEDDING: full.marks(found.features[EMBEDDING], knn)}),
        "label_curve": [
            {"labels": part.labels_used, "scores": scores(part, found.marks(part))}
            for part in trial.curve()
        ],
    }


def _retrieval(model: Model, data: Dataset) -> dict[str, Any]:
    """Among pairs that were not trained on. A copy of the true partner counts as found."""
    source = model.source(data.take(pick(len(data), 10 * MOST_PAIRS)))
    rows = np.flatnonzero(~look_up(model.seen.pairs, source.pair_prints)[0])[:MOST_PAIRS]
    if len(rows) < 2:
        return {}
    a, b = (unit(model.of_rows("auto", p, rows, side)) for side, p in enumerate(source.prepared))
    found: dict[str, Any] = {"pairs": len(rows)}
    for name, scores, side in (("first_to_second", a @ b.T, 1), ("second_to_first", b @ a.T, 0)):
        behind = ranks(scores, source.fingerprints[side][rows])
        found[name] = {f"recall_at_{k}": float((behind < k).mean()) for k in (1, 5, 10)}
    return {"retrieval": found}


def evaluate(model: Model, data: Dataset, test: Dataset | None) -> dict[str, Any]:
    model.refuse_seen_label(data.roles.get("label"))
    result: dict[str, Any] = {}
    if data.labels is not None and len(data.labels.known):
        rows = baselines.labelled_rows(data.labels, MOST_LABELS)
        found = baselines.contest_on_sample(model, data, rows, 5000)
        result = _probes(_with_test(model, found, data, test) if test else found)
    if model.paired and (test or data).pair is not None:
        result |= _retrieval(model, test or data)
    if not result:
        raise InputError(
            "There is nothing to evaluate: give labels (--label, --labels or class folders), "
            "or pairs that the run was not trained on."
        )
    return result
