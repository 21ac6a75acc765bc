"""The labels so far: those that a run keeps, together with any that are given now."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twoview.data.items import Dataset
from twoview.data.kept_labels import GIVEN, TYPED, Entry, KeptLabels
from twoview.data.labels import Class, Labels, class_key
from twoview.data.placing import Places, labels_at
from twoview.options import Target

MOST_KEPT = 50_000


class Basis(NamedTuple):
    """What a run's predictor learned from."""

    digest: str = ""  # Of the kept labels at that time
    others: int = 0  # Labels besides those


class SoFar(NamedTuple):
    data: Dataset
    own: Labels | None  # The data's own labels, if they count
    apart: bool = False  # Those are for another task than the kept ones


def _keys(classes: Iterable[Class]) -> set[str]:
    return {class_key(str(name)) for name in classes}


def one_task(first: list[Class] | None, second: list[Class] | None) -> bool:
    """Whether labels with these classes belong together: both are numbers, or a class is shared."""
    if first is None or second is None:
        return first is second
    return bool(_keys(first) & _keys(second))


def spelled(placed: Mapping[int, Entry], classes: list[Class] | None) -> dict[int, Class]:
    """A file holds text, but the class 1 of a Python caller must not come back as "1"."""
    names: dict[str, Class] = {str(name): name for name in classes or ()}
    texts = {entry.label for entry in placed.values() if entry.label}
    whole = all(text.isascii() and text.isdigit() and str(int(text)) == text for text in texts)
    if whole and not any(isinstance(name, str) and name in texts for name in names.values()):
        names |= {text: int(text) for text in texts}
    return {row: names.get(e.label, e.label) for row, e in placed.items() if e.label}


def _joined(own: Labels, typed: dict[int, Class]) -> Labels | None:
    given = {row: own.of(row) for row in own.known.tolist()}
    target: Target = "numbers" if own.classes is None else "classes"
    found = labels_at(given | typed, len(own.values), target)
    if found and (rows := [row for row in typed if row in given]):
        before = own.take(np.array(rows)).numbered_as(found)
        if count := int((before.values != found.values[rows]).sum()):
            message = f"{count:,} of the labels were corrected in the run, whose corrections count."
            warnings.warn(message, stacklevel=2)
    return found and replace(found, guessed=own.guessed, gaps=own.gaps)


def _are_folders(data: Dataset, labelled: bool) -> bool:
    """Folders that cover every item may be no classes at all."""
    return not labelled and data.labels is not None and len(data.labels.known) == len(data)


def without_folders(places: Places, labelled: bool) -> Places:
    data = places.data
    return (
        replace(places, data=replace(data, labels=None)) if _are_folders(data, labelled) else places
    )


def note_missing(wanted: Iterable[Entry], placed: Mapping[int, Entry]) -> None:
    if missing := sum(bool(e.label) for e in wanted) - sum(bool(e.label) for e in placed.values()):
        message = (
            f"{missing:,} of the run's labels are for items that are edited or not in this data."
        )
        warnings.warn(f"{message} They stay in the run, unused.", stacklevel=2)


def so_far(
    kept: KeptLabels, places: Places, labelled: bool, classes: list[Class] | None, target: Target
) -> SoFar:
    """Labels that the user has `labelled` the data with replace those given earlier.

    What a person typed is added to either. Folders that cover every item yield to kept labels of
    other classes. `classes` are the predictor's.
    """
    data, own = places.data, places.data.labels
    replaced = labelled or (own is not None and not _are_folders(data, labelled))
    wanted = [e for e in kept.entries.values() if e.check or e.source != GIVEN or not replaced]
    note_missing(wanted, placed := places.of(wanted))
    if not placed:
        return SoFar(data, own)
    drawn = np.zeros(len(data), bool)
    drawn[[row for row, entry in placed.items() if entry.check]] = True
    data, target = replace(data, drawn=drawn), kept.target if target == "auto" else target
    typed = {row: entry for row, entry in placed.items() if entry.source == TYPED and entry.label}
    used = typed if replaced else placed
    if not any(entry.label for entry in used.values()):
        return SoFar(data, own)
    if own is not None:
        every = labels_at(
            dict(enumerate(e.label for e in kept.labelled)), len(kept.labelled), target
        )
        if every and one_task(own.classes, every.classes):
            return SoFar(replace(data, labels=_joined(own, spelled(typed, own.classes))), own)
        if replaced:
            message = (
                f"The {len(typed):,} labels typed into the run are of other classes, and unused."
            )
            warnings.warn(message, stacklevel=2)
            return SoFar(data, own, apart=True)
    labels = labels_at(spelled(used, classes), len(data), target)
    return SoFar(replace(data, labels=labels, joined_by_position=False), None)


def giving(kept: KeptLabels, places: Places, labels: Labels | None) -> KeptLabels:
    """With these labels of the data in place of those that were given before."""
    kept = kept.without_given()
    if labels is None:
        return kept
    kept = kept.changed(places.giving(labels, places.of(kept.entries.values())))
    return replace(kept, target="numbers" if labels.classes is None else "classes")


def given_anew(kept: KeptLabels, places: Places, found: SoFar) -> KeptLabels:
    """Labels of every item leave nothing to suggest, and are not kept."""
    if (own := found.own) is None:
        return kept
    wanted = not found.apart and len(own.known) < min(len(own.values), MOST_KEPT)
    return giving(kept, places, own if wanted else None)
