"""Labels that a run must refuse: too few, among its inputs, or meant for other items."""

import warnings

import numpy as np

from twoview.data.items import Dataset
from twoview.data.label_account import account, note_near_matches
from twoview.data.labels import Labels
from twoview.data.reading import label_among
from twoview.errors import InputError
from twoview.evaluation.scoring import TrainingRecord
from twoview.kinds.base import AnyKind
from twoview.messages import VERBOSE, say
from twoview.pairs import Source

MOST_CLASSES = 1000


def tell_labels(data: Dataset) -> None:
    if data.labels and len(data.labels.known):
        if VERBOSE.get():
            say(account(data.labels))
        note_near_matches(data.labels)


def note_waiting_checks(data: Dataset, scored: bool) -> None:
    if scored and data.labels and data.drawn is not None:
        count = int(np.isnan(data.labels.values[data.drawn]).sum())
        message = f"{count:,} of the check items have no label. If they are the hard ones"
        if count:
            warnings.warn(f"{message}, the accuracy is too high: label them too.", stacklevel=2)


def usable_labels(data: Dataset) -> Labels:
    labels = data.labels
    if labels is None or not len(labels.known):
        raise InputError("There are no labels: give some (--label, --labels, class folders or y).")
    if not labels.varied:
        raise InputError(
            f"Only one class, {labels.shown(labels.known[0])!r}, is labelled so far, and a "
            "predictor needs two different labels: label items of a second class."
        )
    if len(labels.classes or ()) > MOST_CLASSES:
        raise InputError(
            f"The labels have more than {MOST_CLASSES:,} classes: check the column, "
            "or give --target numbers if they are measurements."
        )
    return labels


def require_unseen(kinds: list[AnyKind], data: Dataset, scored: bool) -> None:
    """Unless a score is asked for, a feature that only settles the label is welcome."""
    for side, kind in enumerate(kinds):
        if column := label_among(kind.inputs, data, side, recoded=scored):
            raise InputError(
                f"The model saw column {column!r} as an input, so it cannot be the label: "
                "fit again with the labels, or choose another label."
            )


def require_same_order(kind: AnyKind, record: TrainingRecord, data: Dataset) -> None:
    """Record numbers in a file may date from before the training data was sorted."""
    if not data.joined_by_position or data.labels is None or (order := record.order) is None:
        return
    rows = data.labels.sample(200)
    found = Source.of(data.take(rows), [kind]).fingerprints[0]
    hashes, counts = np.unique(order, return_counts=True)
    single = np.isin(found, hashes[counts == 1])
    moved = single & (found != order[rows.clip(max=len(order) - 1)])
    is_training_data = np.isin(found, hashes).mean() > 0.8 and 2 * len(data) > len(order)
    if moved.any() and is_training_data and single.mean() > 0.5:
        raise InputError(
            "The labels go by position, but the data is in another order than when the run was "
            "fitted: restore that order, or give both files a column of ids."
        )
