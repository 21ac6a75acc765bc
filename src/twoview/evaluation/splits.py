"""Splits of the labelled items that follow the scoring rule, and scores on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from twoview.aliases import Floats, Mask, Matrix, Rows
from twoview.evaluation.probes import fit_probe
from twoview.evaluation.scoring import Scope
from twoview.multiview.statistics import Estimate, Mean, folds, turns

Predict = Callable[[Matrix, Floats, Matrix, bool], Floats]
# The features of one representation by one or more models, each with the items it may score.
Versions = list[tuple[Matrix, Mask]]
FOLDS = 5
NUMBERS_A_CLASS = 10  # A regression gets as many labels as this many classes would


def linear(train: Matrix, values: Floats, test: Matrix, for_classes: bool) -> Floats:
    return fit_probe(train, values, for_classes).predict(test)[0]


def guess(train: Matrix, values: Floats, test: Matrix, for_classes: bool) -> Floats:
    best = np.bincount(values.astype(int)).argmax() if for_classes else values.mean()
    return np.full(test.shape[0], best, float)


@dataclass(frozen=True)
class Splits:
    values: Floats
    for_classes: bool
    scope: Scope
    testable: Mask
    balanced: bool = True  # Every class counts the same
    training: int = 0  # If given, the split is fixed: this many items train, and the rest test
    drawn: tuple[tuple[Rows, Rows], ...] = ()

    @property
    def metric(self) -> str:
        return ("balanced accuracy" if self.balanced else "accuracy") if self.for_classes else "R²"

    @property
    def classes(self) -> int:
        return len(np.unique(self.values)) if self.for_classes else NUMBERS_A_CLASS

    @property
    def folds(self) -> int:
        """Enough to test every testable item, a fifth of all items at a time."""
        return 1 if self.training else max(math.ceil(FOLDS * self.testable.mean() - 0.25), 1)

    @property
    def labels_used(self) -> int:
        return round(np.mean([len(train) for train, _ in self.drawn]))

    @property
    def tested(self) -> Rows:
        return np.unique(np.concatenate([np.empty(0, np.int64), *(test for _, test in self.drawn)]))

    def _fewer(self, rows: Rows, per_class: int | None, rng: np.random.Generator) -> Rows:
        rows = rng.permutation(rows)
        if per_class is None or not self.for_classes:
            return rows[: per_class and per_class * NUMBERS_A_CLASS]
        rows = rows[np.argsort(self.values[rows], kind="stable")]
        return rows[turns(self.values[rows]) < per_class]

    def draw(self, per_class: int | None, count: int) -> "Splits":
        """Up to `count` splits from repeated cross-validation, with `per_class` labels to train."""
        rng, drawn, testable = np.random.default_rng(0), [], np.flatnonzero(self.testable)
        strata = self.values[testable] if self.for_classes else None
        for _ in range(-(-count // self.folds) if len(testable) else 0):
            fold = folds(self.folds, self.scope.groups[testable], rng, strata)
            for test in (testable[fold == at] for at in range(fold.max() + 1)):
                train = np.flatnonzero(~self.scope.linked_to(test)[: self.training or None])
                if len(train):
                    drawn.append((self._fewer(train, per_class, rng), test))
        return replace(self, drawn=tuple(drawn[:count]))

    def curve(self) -> list["Splits"]:
        """Splits with more and more labels."""
        found: list[Splits] = []
        for per_class in (1, 2, 5, 10, 30):
            part = self.draw(per_class, 5)
            if part.drawn and (not found or found[-1].labels_used < part.labels_used <= 400):
                found.append(part)
        return found

    def item_scores(self, versions: Versions, predict: Predict = linear) -> Floats:
        """(splits, items): 1 if right, or 1 less the relative squared error. NaN if not tested."""
        scores, variance = np.full((len(self.drawn), len(self.values)), np.nan), self.values.var()
        small = self.labels_used * versions[0][0].shape[1] < 2e6  # Threads only slow such fits down
        with threadpool_limits(1 if small else None):
            for row, (train, test) in zip(scores, self.drawn, strict=True):
                for features, allowed in versions:
                    if len(rows := test[allowed[test] & np.isnan(row[test])]):
                        given = features[train], self.values[train], features[rows]
                        error = predict(*given, self.for_classes) - self.values[rows]
                        row[rows] = error == 0 if self.for_classes else 1 - error**2 / variance
        return scores

    def _mean(self, scores: Floats) -> Mean:
        tested = self.tested
        scores, weights = scores[:, tested], np.ones(len(tested))
        if self.for_classes and self.balanced:
            classes = self.values[tested].astype(int)
            weights = 1 / np.bincount(classes)[classes]
        by_split = np.nansum(scores * weights, 1) / (~np.isnan(scores) * weights).sum(1)
        return Mean.of(np.nanmean(scores, 0), self.scope.groups[tested], weights, by_split)

    def score(self, scores: Floats) -> Estimate:
        """The interval covers both the choice of items and the choice of labels."""
        mean = self._mean(scores)
        return mean.proportion() if self.for_classes else mean.interval(0.1).within(-math.inf, 1)

    def gain(self, scores: Floats, over: Floats) -> Estimate:
        mean = self._mean(scores - over)
        return mean.interval(1).within(-1, 1) if self.for_classes else mean.interval(0.1)
