"""Comparing representations on the same splits of the labelled items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from twoview.evaluation.probes import fit_probe
from twoview.multiview.statistics import Estimate, estimate, folds

Split = tuple[Any, Any]
Predict = Callable[[Any, Any, Any, bool], Any]
FOLDS = 5
NUMBERS_A_CLASS = 10  # A regression gets as many labels as this many classes would


def linear(train: Any, values: Any, test: Any, for_classes: bool) -> Any:
    return fit_probe(train, values, for_classes).predict(test)[0]


def guess(train: Any, values: Any, test: Any, for_classes: bool) -> Any:
    return np.full(
        test.shape[0], np.bincount(values.astype(int)).argmax() if for_classes else values.mean()
    )


@dataclass(frozen=True)
class Trial:
    """Labelled items. Only the `testable` ones, whose labels the model never saw, are scored."""

    values: Any
    for_classes: bool
    groups: Any
    testable: Any
    balanced: bool = True  # Every class counts the same
    training: int = 0  # If given, the split is fixed: this many items train, and the rest test
    splits: tuple[Split, ...] = ()

    @property
    def metric(self) -> str:
        return ("balanced accuracy" if self.balanced else "accuracy") if self.for_classes else "R²"

    @property
    def labels_used(self) -> int:
        return round(np.mean([len(train) for train, _ in self.splits]))

    def fewer(self, rows: Any, per_class: int | None, rng: np.random.Generator) -> Any:
        rows = rng.permutation(rows)
        if per_class is None or not self.for_classes:
            return rows[: per_class and per_class * NUMBERS_A_CLASS]
        rows = rows[np.argsort(self.values[rows], kind="stable")]
        place = np.arange(len(rows)) - np.searchsorted(self.values[rows], self.values[rows])
        return rows[place < per_class]

    def split(self, per_class: int | None, count: int, seed: int = 0) -> "Trial":
        """Up to `count` splits from repeated cross-validation, each with few training labels."""
        rng, splits = np.random.default_rng(seed), []
        if self.training:
            train, test = np.arange(self.training), np.flatnonzero(self.testable)
            draws = range(count if len(test) else 0)
            return replace(
                self, splits=tuple((self.fewer(train, per_class, rng), test) for _ in draws)
            )
        for _ in range(-(-count // FOLDS)):
            fold = folds(FOLDS, self.groups, rng, self.values if self.for_classes else None)
            for at in range(FOLDS):
                train, test = (
                    np.flatnonzero(fold != at),
                    np.flatnonzero((fold == at) & self.testable),
                )
                if len(train) and len(test):
                    splits.append((self.fewer(train, per_class, rng), test))
        return replace(self, splits=tuple(splits[:count]))

    def curve(self) -> list["Trial"]:
        """Splits with more and more labels."""
        found: list[Trial] = []
        for per_class in (1, 2, 5, 10, 30):
            part = self.split(per_class, 5)
            if part.splits and (not found or found[-1].labels_used < part.labels_used <= 400):
                found.append(part)
        return found

    def marks(self, features: Any, predict: Predict = linear) -> Any:
        """(splits, items): 1 if right, or 1 less the relative squared error. NaN if not tested."""
        marks = np.full((len(self.splits), len(self.values)), np.nan)
        small = self.labels_used * features.shape[1] < 2e6  # Threads only slow such fits down
        with threadpool_limits(1 if small else None):
            for row, (train, test) in zip(marks, self.splits, strict=True):
                found = predict(
                    features[train], self.values[train], features[test], self.for_classes
                )
                error = found - self.values[test]
                variance = max(self.values.var(), 1e-300)
                row[test] = error == 0 if self.for_classes else 1 - error**2 / variance
        return marks

    def score(self, marks: Any) -> Estimate:
        """Of marks, or of the difference of two. The interval covers items and label draws."""
        tested = np.flatnonzero(~np.isnan(marks).all(0))
        marks, weights = marks[:, tested], np.ones(len(tested))
        if self.for_classes and self.balanced:
            classes = self.values[tested].astype(int)
            weights = 1 / np.bincount(classes)[classes]
        by_split = np.nansum(marks * weights, 1) / (~np.isnan(marks) * weights).sum(1)
        return estimate(np.nanmean(marks, 0), self.groups[tested], weights, by_split)
