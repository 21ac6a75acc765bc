"""A run's predictor: when it is learned anew, and what follows when it is kept."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import Dataset, pick
from twoview.data.kept_labels import KeptLabels
from twoview.data.label_account import account, guess
from twoview.data.labels import Labels
from twoview.data.reading import label_among
from twoview.errors import InputError
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.verdict import Verdict, rescored
from twoview.labelling.classifier import Classifier
from twoview.pairs import Source
from twoview.report import evidence
from twoview.run import blending, classifying, exploring, keeping
from twoview.run.keeping import Basis, one_task
from twoview.run.label_checks import note_waiting_checks, usable_labels

if TYPE_CHECKING:
    from twoview.run.run import Run

MOST_REPORTED = 2000  # Items that the report explores
MOST_LEARNED = 50_000  # Labels
_NO_PREDICTOR = (
    "This run has no predictor: give labels of two classes or more (--labels FILE, or y in "
    "Python), and keep them (--save, or keep=True)."
)
_CATCH_UP = "run predict once on the data that was labelled."
_LABELS_ELSEWHERE = (
    f"The run has labels but no predictor yet, and they are for other items: {_CATCH_UP}"
)
_BEHIND = f"The run's predictor has not learned from all its kept labels: {_CATCH_UP}"


class Learned(NamedTuple):
    classifier: Classifier
    data: Dataset
    source: Source  # The labelled items, and a sample of the others
    found: Comparison


def learn(run: "Run", data: Dataset) -> Learned:
    """A predictor from the data's labels and its unlabelled items."""
    source, found = run.compare(data, MOST_LEARNED, blending.MOST_POOLED)
    every = np.arange(len(source.data))
    model = classifying.classifier(run.representation(), source, found, every)
    return Learned(model, data, source, found)


def adopt(run: "Run", learned: Learned, kept: KeptLabels) -> None:
    """Keep the predictor, and bring the verdict and the report up to date."""
    classifier, data, source, found = learned
    renews = _may_judge_by(run, data, found)
    verdict = rescored(run.verdict, found, run.method) if renews else run.verdict
    compared = found if renews and not found.obstacle() else None
    keep_predictor(run, classifier, data, kept)
    every = np.arange(len(source.data))
    conclude(run, verdict, data, source, every, compared, run.report is not None)


def _may_judge_by(run: "Run", data: Dataset, found: Comparison) -> bool:
    """Not by fewer labels than before, nor by one that is an input under other codes."""
    if run.verdict.scores and len(found.rows) < len(run.labels):
        return False
    leaks = any(label_among(kind.inputs, data, at) for at, kind in enumerate(run.kinds))
    return not leaks and (run.record.complete or run.record.hashes is not None)


def keep_predictor(run: "Run", classifier: Classifier, data: Dataset, kept: KeptLabels) -> None:
    """Make it the run's own. It learned from the data's labels, which may be the `kept`."""
    labels, ids = usable_labels(data), data.ids
    run.classifier = classifier
    run.basis = Basis(kept.digest, max(len(labels.known) - len(kept.labelled), 0))
    run.labels = [(ids[row], labels.of(row)) for row in labels.sample(MOST_LEARNED)]


def conclude(
    run: "Run",
    verdict: Verdict,
    data: Dataset,
    source: Source,
    rows: Rows,
    found: Comparison | None,
    report: bool,
) -> None:
    """Set the verdict, and bring the report up to date from these rows of the data's source."""
    labels, embedding = data.labels, run.representation()
    guessed = [
        text for text in [labels and guess(labels)] if text and text not in verdict.label_notes
    ]
    run.verdict = replace(verdict, label_notes=verdict.label_notes + guessed)
    if report:
        labelled = (
            np.intersect1d(rows, source.data.labels.known) if source.data.labels else rows[:0]
        )
        rows = np.union1d(pick(rows, MOST_REPORTED), pick(labelled, MOST_REPORTED // 4))
        contents = exploring.contents_of(embedding, source, rows)
        subject = evidence.Reported(run.model, embedding, run.verdict, run.history, run.classifier)
        told = account(labels) if labels and len(labels.known) else ""
        run.report = evidence.gather(subject, source, rows, contents, found, len(data), told)


def supersedes(run: "Run", labels: Labels) -> bool:
    """Whether a predictor from these kept labels should replace the run's.

    Not if the labels of most of that one, or most kept ones, are for other items.
    """
    own = run.classifier
    others = run.basis.others if own and one_task(own.classes, labels.classes) else 0
    return 2 * len(labels.known) >= len(run.kept.labelled) + others


def predictor(
    run: "Run", data: Dataset | None, labelled: bool, keep: bool, anew: bool
) -> Classifier:
    """The run's own, unless the data is `labelled` or it is to be learned `anew`.

    So the folders of new data are not taken for classes when the run has a predictor. It also
    catches up with the kept labels, if the data holds their items.
    """
    asked = labelled or anew or run.classifier is None
    behind = bool(run.kept.labelled) and run.kept.digest != run.basis.digest
    if data is not None and (asked or behind):
        places = run.places(data if asked else replace(data, labels=None))
        found = run.so_far(places, labelled)
        labels = found.data.labels
        catches_up = bool(labels and not found.own and labels.varied and supersedes(run, labels))
        if labelled or anew or (labels and (asked or catches_up)):
            if found.own:
                run.require_fair_labels(found.data, False)
            learned = learn(run, found.data)
            note_waiting_checks(found.data, learned.classifier.accuracy is not None)
            if keep or catches_up:
                run.kept = keeping.given_anew(run.kept, places, found)
                adopt(run, learned, run.kept)
            return learned.classifier
    if run.classifier is None:
        raise InputError(_LABELS_ELSEWHERE if behind else _NO_PREDICTOR)
    if behind:
        warnings.warn(_BEHIND, stacklevel=2)
    return run.classifier
