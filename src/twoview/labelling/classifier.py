"""A predictor: a linear model on the representation that the labels support."""

from dataclasses import dataclass

import numpy as np

from twoview.aliases import Array, Floats
from twoview.data.items import Items
from twoview.data.labels import Class
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.probes import Probe, Scaling, fit_probe
from twoview.representations.base import Representation, pieces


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
    probe: Probe
    classes: list[Class] | None
    label_count: int

    @classmethod
    def of(cls, found: Comparison, classes: list[Class] | None) -> "Classifier":
        best, splits = found.candidates[found.best()], found.splits
        probe = fit_probe(best.features, splits.values, splits.for_classes)
        return cls(best.representation, best.scaling, probe, classes, len(found.rows))

    @property
    def basis(self) -> str:
        return f"{self.label_count:,} labels, on: {self.representation.name}"

    def predict(self, items: Items) -> Predictions:
        parts = (self.representation.vectors(*p) for p in pieces(self.representation, [items]))
        found = (self.probe.predict(self.scaling(features)) for features in parts)
        values, confidence = map(np.concatenate, zip(*found, strict=True))
        return Predictions(named(values, self.classes), confidence, self.basis)
