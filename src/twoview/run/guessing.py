"""Learning from new labels within a second, on a pool whose neighbour graph is ready.

It refits the model that `classifying` last chose. Choosing and calibrating anew takes longer.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from twoview.aliases import Floats, Mask, Matrix, Rows
from twoview.data.items import Dataset
from twoview.data.labels import Labels
from twoview.evaluation.identity import Matches, copies, identify
from twoview.evaluation.probes import Probe, fit_probe
from twoview.labelling import choosing
from twoview.labelling.calibrating import sharpened
from twoview.labelling.classifier import Classifier
from twoview.labelling.spreading import spread
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.run.pooling import Pooled
from twoview.run.suggesting import offerable


class Guesses(NamedTuple):
    rows: Rows  # Sorted
    labels: Labels  # One for each of the rows
    probabilities: Floats | None  # With a column for each of the labels' classes
    learned: int  # From so many labels
    spread: float = 1.0  # Of those, if they are numbers

    def place(self, row: int) -> int | None:
        at = int(np.searchsorted(self.rows, row))
        return at if at < len(self.rows) and self.rows[at] == row else None

    def change_since(self, before: "Guesses") -> float:
        """The share of items whose class differs; for numbers, their mean move over the spread."""
        _, ours, theirs = np.intersect1d(self.rows, before.rows, return_indices=True)
        now, then = self.labels.values[ours], before.labels.values[theirs]
        if self.labels.classes is None or before.labels.classes is None:
            return float(min(np.abs(now - then).mean() / self.spread, 1))
        place = {name: at for at, name in enumerate(self.labels.classes)}
        codes = np.array([place.get(name, -1) for name in before.labels.classes])
        return float(np.mean(now != codes[then.astype(int)]))


@dataclass(frozen=True)
class Guesser:
    embedding: Representation
    rows: Rows  # Of the data, sorted
    source: Source
    same: Matches
    pooled: Pooled
    features: "Matrix | None" = None  # For a plain probe, if that was chosen over spreading
    power: float = 1.0

    @classmethod
    def of(cls, embedding: Representation, data: Dataset, rows: Rows) -> Self:
        source = Source.of(replace(data, pair=None).take(rows), [embedding.kind])
        [sketches] = identify(source, every := np.arange(len(rows))).sketches
        pooled = Pooled.of(embedding, source, every)
        return cls(embedding, rows, source, copies(sketches, sketches), pooled)

    def like(self, classifier: Classifier) -> Self:
        every, own = np.arange(len(self.rows)), classifier.representation
        if isinstance(classifier.probe, Probe):
            features = classifier.scaling(own.vectors(self.source.side(0), every))
            return replace(self, features=features, power=classifier.power)
        pooled = Pooled.of(own, self.source, every)
        return replace(self, pooled=pooled, features=None, power=classifier.power)

    def guesses(self, labels: Labels | None) -> Guesses | None:
        """None until the pool has two different labels."""
        if labels is None or not (labels := labels.take(self.rows)).varied:
            return None
        places, pool = labels.known, self.pooled.pool
        values, classes = labels.values[places], labels.classes
        if classes is not None and self.features is None:
            model = spread(pool, places, values)
            found = model.of_placed(pool.keys, pool.means, pool.smoothed)
        else:
            features = self.pooled.vectors if self.features is None else self.features
            probe = fit_probe(features[places], values, classes is not None)
            if classes is None:
                numbers = replace(labels, values=probe.predict(features)[0].astype(float))
                return Guesses(self.rows, numbers, None, len(places), float(values.std()))
            found = probe.probabilities(features)
        chances = np.zeros((len(self.rows), len(classes)), np.float32)
        chances[:, np.unique(values).astype(int)] = sharpened(found, self.power)
        best = replace(labels, values=chances.argmax(1).astype(float))
        return Guesses(self.rows, best, chances, len(places))

    def chosen(self, labels: Labels | None, closed: Mask, count: int) -> Rows:
        """The rows most worth labelling, among those that are not `closed`."""
        values = labels.values[self.rows] if labels else np.full(len(self.rows), np.nan)
        labelled = ~np.isnan(values)
        if not (free := offerable(self.same, labelled) & ~closed[self.rows]).any():
            return self.rows[:0]
        classes = values[labelled] if labels and labels.classes is not None else None
        places = np.flatnonzero(labelled)
        return self.rows[choosing.choose(self.pooled.pool, count, free, places, classes).rows]
