"""A predictor: labels spread over the pool, or a plain probe where that is better."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from twoview.aliases import Array, Floats, Mask, Matrix, Rows
from twoview.data.items import Items
from twoview.data.labels import Class
from twoview.evaluation.comparison import FEWEST_TESTED, Comparison
from twoview.evaluation.probes import Probe, Scaling
from twoview.kinds.abilities import HasWords
from twoview.kinds.base import Prepared
from twoview.labelling.accuracy import Accuracy
from twoview.labelling.calibrating import sharpened
from twoview.labelling.doubt import SURE_MARK, Doubt, highest
from twoview.labelling.spreading import Pool, Spread, first_probabilities
from twoview.representations.base import Representation, pieces
from twoview.representations.contrastive import EMBEDDING


@dataclass(frozen=True)
class Predictions:
    """One entry an item in `labels`, `confidence` (NaN for numbers) and `unsure`.

    Classes also have `probabilities`, with a column for each of `classes`. Numbers have a 95%
    interval from `low` to `high`. `accuracy` is the predictor's on its check labels, if it has any.
    """

    labels: Array
    confidence: Floats
    basis: str  # What they were made from
    unsure: Mask
    probabilities: Floats | None = None
    classes: Array | None = None
    low: Floats | None = None
    high: Floats | None = None
    accuracy: Accuracy | None = None

    @classmethod
    def of(
        cls,
        probabilities: Floats,
        names: Array,
        basis: str,
        unsure: Mask | None = None,
        review: float | None = None,
    ) -> "Predictions":
        """With the classes sorted. Where no more is known, the least confident are unsure."""
        confidence, order = probabilities.max(1), sorting(names)
        if unsure is None:
            unsure = confidence < 0.5 if review is None else highest(-confidence, review)
        return cls(
            names[probabilities.argmax(1)],
            confidence,
            basis,
            unsure,
            probabilities[:, order],
            names[order],
        )

    def columns(self, probabilities: bool = False) -> dict[str, object]:
        """As `twoview predict` writes them, less the ids."""
        found: dict[str, object] = {"label": self.labels, "confidence": self.confidence}
        found["unsure"] = self.unsure
        if self.low is not None:
            found |= {"low": self.low, "high": self.high}
        if probabilities and self.classes is not None and self.probabilities is not None:
            found |= dict(
                zip((f"p_{name}" for name in self.classes), self.probabilities.T, strict=True)
            )
        return found


def sorting(names: Array) -> Rows:
    """As scikit-learn's metrics expect the columns."""
    return np.argsort(names.astype(str) if names.dtype == object else names, kind="stable")


def named(values: Array, classes: list[Class] | None) -> Array:
    if classes is None:
        return values
    mixed = len({isinstance(name, str) for name in classes}) > 1
    return np.asarray(np.array(classes, object if mixed else None)[values.astype(int)])


@dataclass(frozen=True)
class Classifier:
    representation: Representation
    scaling: Scaling
    probe: Probe | Spread
    classes: list[Class] | None
    label_count: int
    power: float = 1.0  # That calibrates the probabilities
    margin: float = math.nan  # Half the interval of a number
    accuracy: Accuracy | None = None
    doubt: Doubt | None = None
    doubted_in: Representation | None = None  # If not in its own

    @property
    def basis(self) -> str:
        return f"{self.label_count:,} labels, on: {self.representation.name}"

    @property
    def names(self) -> Array:
        """Of the probabilities' columns."""
        return (
            np.zeros(1) if self.probe.classes is None else named(self.probe.classes, self.classes)
        )

    def outputs(self, features: Matrix) -> tuple[Floats, Floats]:
        """The labels' values, and their probabilities: for numbers, a column of ones."""
        scaled = self.scaling(features)
        if self.probe.classes is None:
            return self.probe.predict(scaled)[0], np.ones((scaled.shape[0], 1))
        found = sharpened(self.probe.probabilities(scaled), self.power)
        return self.probe.classes[found.argmax(1)], found

    def values(self, items: Items) -> Floats:
        """The labels, with classes as their positions. Nothing is doubted, which saves time."""
        parts = pieces(self.representation, [items], len(items))
        found = [self.outputs(self.representation.vectors(*part))[0] for part in parts]
        return np.concatenate(found)

    def _assessed(self, given: Prepared, rows: Rows) -> tuple[Floats, Floats, Floats]:
        features = self.representation.vectors(given, rows)
        values, probabilities = self.outputs(features)
        if self.doubt is None:
            return values, probabilities, 0 * values
        vectors = self.doubted_in.dense(given, rows) if self.doubted_in else features
        probabilities, risk = self.doubt.assess(vectors, probabilities)
        if isinstance(given.kind, HasWords):  # Without a known word it lies near the pool's middle
            risk = risk + SURE_MARK * (given.kind.simple(given.values, rows).sum(1) == 0)
        return values, probabilities, risk

    def predict(self, items: Items, review: float | None = None) -> Predictions:
        parts = (self._assessed(*part) for part in pieces(self.representation, [items], len(items)))
        values, probabilities, risk = map(np.concatenate, zip(*parts, strict=True))
        unsure = self.doubt.unsure(risk, review) if self.doubt else None
        found = Predictions.of(probabilities, self.names, self.basis, unsure, review)
        if self.classes is None:
            low, high = values - self.margin, values + self.margin
            found = Predictions(
                values, values * np.nan, self.basis, found.unsure, None, None, low, high
            )
        return replace(found, accuracy=self.accuracy)


def better_probe(found: Comparison, pool: Pool, places: Rows, usual: str) -> str | None:
    """The candidate on which a plain probe should be preferred to spreading, if any.

    A few chosen labels say little, so where the `usual` candidate is the embedding, a probe must
    win clearly. In a table, classes are often no clusters. With many labels, spreading adds little.
    """
    splits, many = found.choosing_splits(), len(places) > len(pool.keys) / 4
    if splits is None:
        return usual if many else None
    name, scores = found.leader(splits, usual)
    # The graph is made of the full model's vectors, so only items that it may score count.
    allowed = splits.scope.unseen_by(0)
    kept = [bool(allowed[test].any()) for _, test in splits.drawn]
    if allowed[splits.tested].sum() < FEWEST_TESTED:
        return name if many or name != usual else None
    drawn = tuple((train, test[allowed[test]]) for train, test in compress(splits.drawn, kept))
    splits, scores = replace(splits, drawn=drawn), np.where(allowed, scores, np.nan)[kept]

    def by_spreading(train: Matrix, values: Floats, test: Matrix, _: bool) -> Floats:
        chances = first_probabilities(pool, train[:, 0].astype(int), values)[test[:, 0].astype(int)]
        return np.asarray(np.unique(values)[chances.argmax(1)])

    positions = places[:, None].astype(float)
    lead = splits.gain(scores, splits.item_scores([(positions, allowed)], by_spreading))
    errors_needed = -1 if many else 1.5 if usual == EMBEDDING else -0.5
    return name if lead.value > errors_needed * (lead.value - lead.low) / 2 else None
