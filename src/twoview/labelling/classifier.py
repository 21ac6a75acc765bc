"""A predictor: labels spread over the pool, or a plain probe where that is better."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from twoview.aliases import Array, Floats, Matrix, Rows
from twoview.data.items import Items
from twoview.data.labels import Class
from twoview.evaluation.comparison import FEWEST_TESTED, Comparison
from twoview.evaluation.probes import Probe, Scaling, fit_probe
from twoview.labelling.spreading import Pool, Spread, first_probabilities
from twoview.representations.base import Representation, pieces
from twoview.representations.contrastive import EMBEDDING


@dataclass(frozen=True)
class Predictions:
    """One entry an item in `labels`, and its probability in `confidence` (NaN for numbers)."""

    labels: Array
    confidence: Floats
    basis: str  # What they were made from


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

    @classmethod
    def of(cls, found: Comparison, name: str, classes: list[Class] | None) -> "Classifier":
        """A plain probe on one of the candidates."""
        best, splits = found.candidates[name], found.splits
        probe = fit_probe(best.features, splits.values, splits.for_classes)
        return cls(best.representation, best.scaling, probe, classes, len(found.rows))

    @property
    def basis(self) -> str:
        return f"{self.label_count:,} labels, on: {self.representation.name}"

    def predict(self, items: Items) -> Predictions:
        parts = (
            self.representation.vectors(*p)
            for p in pieces(self.representation, [items], len(items))
        )
        found = (self.probe.predict(self.scaling(features)) for features in parts)
        values, confidence = map(np.concatenate, zip(*found, strict=True))
        return Predictions(named(values, self.classes), confidence, self.basis)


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
