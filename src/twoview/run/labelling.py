"""Labelling one dataset with a run: everything that the page does, for Python callers too."""

import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import Dataset, pick
from twoview.data.labels import Class, class_key
from twoview.errors import InputError
from twoview.kinds.abilities import Plays, Sample
from twoview.labelling.accuracy import Accuracy
from twoview.labelling.classifier import named
from twoview.report.evidence import Topic
from twoview.run import blending, browsing, exploring, keeping, predicting, saving
from twoview.run.editing import LabelEditor, State
from twoview.run.guessing import Guesser, Guesses
from twoview.run.predicting import Learned
from twoview.run.run import Run

RECENT = 10  # Labels, over which the predictions' change is measured
MOST_GUESSES = 5


class Change(NamedTuple):
    share: float
    labels: int  # Over so many of the latest


class _Assessed(NamedTuple):
    state: State
    learned: Learned


class Labelling(LabelEditor):
    """What `Embedder.labelling` gives. Items are named by their ids.

    `suggested` chooses items, and `label`, `skip`, `rename` and `undo` change the labels. `relearn`
    renews the guesses at once; `accuracy` and `predictions` use the full classifier. Guesses,
    topics and search cover the pool, which for large data is a sample.
    """

    def __init__(self, run: Run, data: Dataset, labelled: bool, folder: Path | None = None) -> None:
        super().__init__(run, data, labelled, folder)
        embedding = run.representation()
        self._sample = pick(len(data), blending.pool_size(embedding))
        self._guesser = Guesser.of(embedding, data, self._pool_rows(self.state))
        self._history: list[Guesses] = []
        self._assessed: _Assessed | None = None
        self._unsure: tuple[Learned, Rows] | None = None
        self._saved = run.basis.digest
        self._assessing = threading.RLock()
        keeping.note_missing(self.state.kept.labelled, self.state.placed)

    def _pool_rows(self, state: State) -> Rows:
        labels = state.data.labels
        return np.union1d(self._sample, labels.known) if labels else self._sample

    def _named(self, rows: Rows) -> list[str]:
        return [self._places.ids[row] for row in rows]

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of items in the pool's sample, and in the data."""
        return len(self._sample), len(self.state.data)

    def is_open(self, name: str) -> bool:
        """Whether the item may be suggested: it is not labelled, skipped or drawn for a check."""
        entry = self.state.placed.get(self.row(name))
        return entry is None or not (entry.label or entry.check or entry.skipped)

    def suggested(self, count: int = 10) -> list[str]:
        """The items most worth labelling next, the most useful first."""
        state = self.refresh()
        closed = np.zeros(len(state.data), bool)
        closed[[row for row, entry in state.placed.items() if entry.check or entry.skipped]] = True
        return self._named(self._guesser.chosen(state.data.labels, closed, count))

    def item(self, name: str, side: int = 1024) -> Sample:
        """The item as a person sees it, with the detail that `side` pixels can show."""
        items = self.state.data.items.take(np.array([self.row(name)]))
        return browsing.whole(self._run.kinds[0], items, side)

    @property
    def plays(self) -> bool:
        return isinstance(self._run.kinds[0], Plays)

    def sound(self, name: str, seconds: float = 60) -> bytes:
        """The item's first seconds as an MP3 file, if its kind `plays`."""
        if not isinstance(kind := self._run.kinds[0], Plays):
            raise InputError("These items have no sound.")
        return kind.sound(self.state.data.items.take(np.array([self.row(name)])), seconds)

    def relearn(self) -> None:
        """Renew the guesses for the pool from the labels as they are now."""
        found, history = self._guesser.guesses(self.refresh().data.labels), self._history
        if found is None or (history and not _extends(found, history[-1])):
            history = []
        older = [one._replace(probabilities=None) for one in history]
        if found:
            older = [one for one in older if one.learned < found.learned]
            start = sum(one.learned <= found.learned - RECENT for one in older)
            older = [*older[max(start - 1, 0) :], found]
        self._history = older

    @property
    def _guesses(self) -> Guesses | None:
        history = self._history
        return history[-1] if history else None

    @property
    def change(self) -> Change | None:
        """How much the latest labels changed the guesses. Near 0, more of them add little."""
        if len(history := self._history) < 2:
            return None
        first, last = history[0], history[-1]
        return Change(last.change_since(first), last.learned - first.learned)

    def guess(self, name: str) -> list[tuple[Class, float | None]]:
        """The likeliest classes with their probabilities, or a number. A check item has none."""
        state, found, row = self.state, self._guesses, self.row(name)
        if not found or not state.data.labels or state.hidden(row):
            return []
        if (at := found.place(row)) is None:
            return []
        if found.probabilities is None or found.labels.classes is None:
            return [(float(f"{found.labels.values[at]:.4g}"), None)]
        chances, classes = found.probabilities[at], found.labels.classes
        likeliest = ((classes[k], float(chances[k])) for k in np.argsort(-chances)[:MOST_GUESSES])
        return [one for one in likeliest if one[0] in (state.data.labels.classes or ())]

    def _unlabelled(self, rows: Rows) -> list[str]:
        state = self.state
        return self._named(rows[~np.isin(rows, [r for r in state.placed if state.decided(r)])])

    def predicted_as(self, label: Class) -> list[str]:
        """The unlabelled items that are guessed to have this class, the least sure first."""
        if not (found := self._guesses) or found.probabilities is None:
            return []
        keys = [class_key(str(name)) for name in found.labels.classes or ()]
        if (key := class_key(str(label))) not in keys:
            return []
        places = np.flatnonzero(found.labels.values == keys.index(key))
        order = np.argsort(found.probabilities[places].max(1), kind="stable")
        return self._unlabelled(found.rows[places[order]])

    def assess(self) -> Learned | None:
        """Choose, fit and calibrate the full classifier, unless the labels are as they were."""
        with self._assessing:
            state, before = self.refresh(), self._assessed
            if not state.data.labels or not state.data.labels.varied:
                self._assessed = None
                return None
            if before and before.state.kept.digest == state.kept.digest:
                return before.learned
            learned, guesser = predicting.learn(self._run, state.data), self._guesser
            if len(np.setdiff1d(rows := self._pool_rows(state), guesser.rows)):
                guesser = Guesser.of(guesser.embedding, state.data, rows)
            self._guesser, self._assessed = (
                guesser.like(learned.classifier),
                _Assessed(state, learned),
            )
            if predicting.supersedes(self._run, state.data.labels):
                predicting.keep_predictor(self._run, learned.classifier, state.data, state.kept)
            return learned

    def _classifier(self) -> Learned:
        if learned := self.assess():
            return learned
        raise InputError("There is no classifier yet: give two different labels.")

    def accuracy(self) -> Accuracy | None:
        """Of the full classifier, once five check items have labels."""
        return learned.classifier.accuracy if (learned := self.assess()) else None

    def unsure(self) -> list[str]:
        """The unlabelled items of the pool that a person should look at, the least sure first."""
        learned = self._classifier()
        if not self._unsure or self._unsure[0] is not learned:
            found = learned.classifier.predict(learned.data.items.take(self._sample))
            order = np.argsort(found.confidence, kind="stable")
            self._unsure = learned, self._sample[order[found.unsure[order]]]
        return self._unlabelled(self._unsure[1])

    def suspects(self) -> dict[str, Class]:
        """For each label that looks wrong, the likelier one. Check labels are not questioned."""
        state, guesser = self.refresh(), self._guesser
        if not state.data.labels or not (labels := state.data.labels.take(guesser.rows)).varied:
            return {}
        source = replace(guesser.source, data=replace(guesser.source.data, labels=labels))
        found = exploring.likelier_labels(source, guesser.pooled)
        places = (at for at in found.known.tolist() if not state.hidden(guesser.rows[at]))
        return {self._places.ids[guesser.rows[at]]: found.of(at) for at in places}

    @cached_property
    def topics(self) -> list[Topic]:
        """As `explore` finds them, but not too few. `examples` has all items, the typical first."""
        guesser = self._guesser
        found = exploring.topics_of(guesser.source, guesser.pooled)
        return [topic._replace(rows=guesser.rows[topic.rows].tolist()) for topic in found]

    def alike(self, name: str) -> list[str]:
        """This item, and then the pool's, the most like it first."""
        guesser, row = self._guesser, np.array([self.row(name)])
        rows = guesser.rows[browsing.by_likeness(guesser.pooled, self.state.data.items.take(row))]
        return self._named(np.append(row, rows[rows != row]))

    def search(self, query: str) -> list[str]:
        """The item with this id, those that hold this text, and then those that are like it."""
        guesser, kind = self._guesser, self._run.kinds[0]
        rows = browsing.holding(kind, self.state.data, query)
        if (text := browsing.as_text(kind, query)) is not None:
            alike = guesser.rows[browsing.by_likeness(guesser.pooled, text)]
            holds = np.isin(alike, rows)
            rows = np.hstack([alike[holds], np.setdiff1d(rows, alike), alike[~holds]])
        named = [query] if query in self._places.by_id else []
        return named + [name for name in self._named(rows) if name != query]

    def predictions(self) -> dict[str, object]:
        """As `twoview predict` writes them, except that an item with a label has that one."""
        classifier, data, *_ = self._classifier()
        assert data.labels is not None
        found, known = classifier.predict(data.items), ~np.isnan(data.labels.values)
        given = named(np.nan_to_num(data.labels.values), data.labels.classes)
        found = replace(
            found,
            labels=np.where(known, given, found.labels),
            confidence=np.where(known & (found.classes is not None), 1, found.confidence),
            unsure=found.unsure & ~known,
        )
        return {"id": self._places.ids} | found.columns() | {"labelled": known}

    def save(self) -> bool:
        """Make the classifier the run's own, with its verdict and report. False if it is not."""
        with self._assessing:
            if not (learned := self.assess()) or not self._assessed or not learned.data.labels:
                return False
            if not predicting.supersedes(self._run, learned.data.labels):
                return False
            if (kept := self._assessed.state.kept).digest != self._saved:
                predicting.adopt(self._run, learned, kept)
                if self._folder:
                    saving.save(self._run, self._folder, update=True)
                self._saved = kept.digest
            return True


def _extends(now: Guesses, before: Guesses) -> bool:
    """After a class was renamed or merged, a change of guesses would mean nothing."""
    if now.labels.classes is None or before.labels.classes is None:
        return now.labels.classes is before.labels.classes
    return {*before.labels.classes} <= {*now.labels.classes}
