"""Giving, changing and taking back a run's kept labels, one action at a time."""

import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twoview.data.items import Dataset
from twoview.data.joining import positions
from twoview.data.kept_labels import GIVEN, SKIPPED, TYPED, Entry, KeptLabels
from twoview.data.labels import Class, class_key
from twoview.data.numerals import marks, number
from twoview.data.placing import labels_at
from twoview.errors import InputError
from twoview.run import keeping
from twoview.run.browsing import Columns
from twoview.run.label_checks import MOST_CLASSES
from twoview.run.suggesting import to_label

if TYPE_CHECKING:
    from twoview.run.run import Run

LONGEST_LABEL, MOST_UNDONE = 200, 1000


class ConflictError(InputError):
    """Someone else has changed the label meanwhile."""


class State(NamedTuple):
    """The labels at one moment. Each change makes a new one."""

    kept: KeptLabels
    placed: dict[int, Entry]
    data: Dataset

    def label(self, row: int) -> str:
        return self.placed[row].label if row in self.placed else ""

    def hidden(self, row: int) -> bool:
        """A guess could sway the label of a check item, and so bias the accuracy."""
        return row in self.placed and self.placed[row].check

    def decided(self, row: int) -> bool:
        """Whether the item is no longer one to review a guess for."""
        return self.hidden(row) or bool(self.label(row))


class LabelEditor:
    """With a `folder`, every change is on the disk before its method returns."""

    def __init__(self, run: "Run", data: Dataset, labelled: bool, folder: Path | None) -> None:
        self._run, self._folder, self._lock = run, folder, threading.RLock()
        self._places = places = keeping.without_folders(run.places(data), labelled)
        self._undone: list[list[Entry]] = []
        positions(places.ids, "the data")
        run.require_fair_labels(places.data, False)
        run.kinds[0].prepare(data.items.slice(0, 100))  # Refuses data that is not the run's kind
        kept, own = run.kept, places.data.labels
        if own and len(own.known) > keeping.MOST_KEPT:
            raise InputError(f"A run keeps {keeping.MOST_KEPT:,} labels at most: give fewer.")
        kept = keeping.giving(kept, places, own) if own else kept
        self._commit(kept if run.target == "auto" else replace(kept, target=run.target))

    def _state_of(self, kept: KeptLabels) -> State:
        placed, data = self._places.of(kept.entries.values()), self._places.data
        classes = self._run.classifier.classes if self._run.classifier else None
        labels = labels_at(keeping.spelled(placed, classes), len(data), kept.target)
        drawn = np.zeros(len(data), bool)
        drawn[[row for row, entry in placed.items() if entry.check]] = True
        return State(kept, placed, replace(data, labels=labels, drawn=drawn))

    def _commit(self, kept: KeptLabels) -> None:
        try:
            self._run.kept = kept.merged(self._folder) if self._folder else kept
        except OSError as error:
            raise InputError(
                f"The labels cannot be saved in {self._folder} ({error.strerror})."
            ) from None
        self.state = self._state_of(self._run.kept)

    def refresh(self) -> State:
        """Take in the labels that another program has kept in the run."""
        with self._lock:
            kept = self._run.kept.merged(self._folder) if self._folder else self._run.kept
            if kept is not self.state.kept:
                self._commit(kept)
            return self.state

    def _change(self, before: list[Entry], after: list[Entry]) -> None:
        kept = self.state.kept.changed(after)
        labels, texts = self._state_of(kept).data.labels, {e.label for e in after} - {""}
        if texts and labels_at(dict(enumerate(texts)), len(texts), "classes") is None:
            gaps = texts
        else:
            gaps = texts & {*map(str, labels.gaps if labels else ())}
        if gaps:
            raise InputError(f"{min(gaps)!r} means unlabelled: choose another name, or skip.")
        if labels and len(labels.classes or ()) > MOST_CLASSES:
            raise InputError(f"There can be {MOST_CLASSES:,} classes at most.")
        self._commit(kept)
        self._undone = [*self._undone[-MOST_UNDONE:], before]

    def row(self, name: str | int) -> int:
        if (row := self._places.by_id.get(str(name))) is None:
            raise InputError(f"The data has no item with the id {str(name)[:200]!r}.")
        return row

    def _spelled(self, label: Class | None, classes: Mapping[str, str]) -> str:
        text = (
            "" if label is None else " ".join(str(label).encode(errors="replace").decode().split())
        )
        if len(text) > LONGEST_LABEL:
            raise InputError(f"A label has {LONGEST_LABEL} characters at most.")
        return classes.get(class_key(text)) or self._as_number(text)

    def _as_number(self, text: str) -> str:
        """With a decimal point, since the labels of one run must share a mark."""
        labels, target, found = self.state.data.labels, self.state.kept.target, marks(text)
        if text and not found and (labels.classes is None if labels else target == "numbers"):
            raise InputError(f"The labels are numbers, and {text!r} is not a number.")
        if target == "classes" or "," not in text or not found:
            return text
        if len(found) > 1:
            raise InputError(
                f"The comma of {text} may mark decimals or thousands: use a point, or neither."
            )
        return f"{number(text, found[0]):.15g}"

    def _classes(self) -> dict[str, str]:
        return {class_key(name): name for name in self.counts()}

    def label(
        self, labels: Mapping[str, Class | None], expected: Mapping[str, str] | None = None
    ) -> None:
        """Give or change the labels of these ids. None takes a label back.

        It refuses if an item's label is no longer the `expected` one, which is blank for none.
        """
        with self._lock:
            state, classes = self.refresh(), self._classes()
            before = self._places.entries_for(map(self.row, labels), state.placed)
            after = []
            for (name, label), entry in zip(labels.items(), before, strict=True):
                text = self._spelled(label, classes)
                if expected and entry.label not in (expected.get(name, entry.label), text):
                    now = f"labelled {entry.label!r}" if entry.label else "unlabelled"
                    raise ConflictError(f"Item {name} was {now} elsewhere meanwhile, and stays so.")
                after.append(entry._replace(label=text, source=TYPED))
            self._change(before, after)

    def skip(self, name: str) -> None:
        """This item will not be suggested again."""
        with self._lock:
            [entry] = self._places.entries_for([self.row(name)], self.refresh().placed)
            if not entry.label:
                self._change([entry], [entry._replace(source=SKIPPED)])

    def rename(self, old: Class, new: Class) -> None:
        """If `new` is a class already, the two merge."""
        with self._lock:
            key, kept = class_key(str(old)), self.refresh().kept
            others = {other: name for other, name in self._classes().items() if other != key}
            before = [entry for entry in kept.labelled if class_key(entry.label) == key]
            if not before:
                raise InputError(f"There is no class {old!r} to rename.")
            if not (text := self._spelled(new, others)):
                raise InputError("A class needs a name that is not blank.")
            self._change(before, [entry._replace(label=text, source=TYPED) for entry in before])

    def undo(self) -> list[str]:
        """Take back the last of `label`, `skip` and `rename`. Gives the ids that it concerned."""
        with self._lock:
            if not self._undone:
                return []
            entries = self.refresh().kept.entries
            drawn = {entry.key for entry in entries.values() if entry.check}
            before = [entry._replace(check=entry.key in drawn) for entry in self._undone[-1]]
            self._commit(self.state.kept.changed(before))
            self._undone.pop()
            return [self._places.ids[row] for row in self._places.of(before)]

    def draw_checks(self, count: int = 30) -> list[str]:
        """Add a random sample to the check items, whose labels give the accuracy."""
        rows = self._run.drawn(self.refresh().data, count, self._run.plan.seed).tolist()
        with self._lock:
            entries = self._places.entries_for(rows, self.refresh().placed)
            self._commit(self.state.kept.changed(e._replace(check=True) for e in entries))
        return [self._places.ids[row] for row in rows]

    def checks(self) -> dict[str, str]:
        """The label of each check item by id, which is blank while it waits for one."""
        placed = self.state.placed.items()
        return {self._places.ids[row]: entry.label for row, entry in placed if entry.check}

    def counts(self) -> dict[str, int]:
        """The number of labels of each class, in the order of the classes' first labels."""
        counts = Counter(entry.label for entry in self.state.placed.values() if entry.label)
        merged, names = Counter[str](), dict[str, str]()
        for name, count in counts.items():
            merged[names.setdefault(class_key(name), name)] += count
        return dict(merged)

    def labelled(self) -> list[str]:
        """The ids of the items that have a label, the latest first."""
        placed = self.state.placed
        rows = sorted(placed, key=lambda row: placed[row].source != GIVEN)[::-1]
        return [self._places.ids[row] for row in rows if placed[row].label]

    def labels(self) -> Columns:
        """As the columns of a file for `--labels`."""
        state = self.state
        if not (rows := sorted(filter(state.label, state.placed))):
            raise InputError("There are no labels yet.")
        columns = to_label(self._run.kinds[0], state.data.take(np.array(rows)))
        return columns | {"label": [*map(state.label, rows)]}
