"""How good a predictor is, by labels that were drawn at random."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from twoview.aliases import Floats, Rows
from twoview.data.labels import Class
from twoview.multiview.statistics import Estimate, Mean

FEWEST_CHECKS = 5
HOW_TO_CHECK = (
    "draw a random sample with `twoview suggest RUN DATA --check -n 30 -o check.csv`, label it, "
    "and give it to `twoview predict` as further --labels."
)


class ClassFigures(NamedTuple):
    name: Class
    checked: int  # Items of the class among the check labels
    predicted: int  # Check items that were given this class
    right: int


class Confusion(NamedTuple):
    true: Class
    predicted: Class
    times: int


@dataclass(frozen=True)
class Accuracy:
    """The share of right predictions, or R² for numbers, on `count` check labels.

    `value` has the 95% interval from `low` to `high`. `classes` has figures for each class, and
    `confusions` the mistakes, the commonest first.
    """

    value: float
    low: float
    high: float
    count: int
    classes: list[ClassFigures] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)

    def __str__(self) -> str:
        found = Estimate(self.value, self.low, self.high)
        what = f"its accuracy is {found:.1%}" if self.classes else f"its R² is {found:.2f}"
        return f"On {self.count:,} check labels, {what}."


def _exact(mean: Mean) -> tuple[float, float]:
    """Clopper and Pearson's interval, which unlike Wilson's never covers less than it claims."""
    count = mean.items if mean.draws == mean.items else mean.independent
    right, wrong = mean.value * count, (1 - mean.value) * count
    low = betaincinv(right, wrong + 1, 0.025) if right > 1e-9 else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.975) if wrong > 1e-9 else 1)


def measured(
    left_out: Floats, values: Floats, groups: Rows, classes: list[Class] | None
) -> Accuracy | None:
    if len(values) < FEWEST_CHECKS:
        return None
    if classes is None:
        errors, spread = np.square(left_out[:, 0] - values), np.square(values - values.mean())
        if not spread.any():
            return None
        # On the logarithm of the ratio, since squared errors are skewed.
        ratio = max(float(errors.mean() / spread.mean()), 1e-12)
        relative = errors / max(errors.mean(), 1e-300) - spread / spread.mean()
        wide = math.exp(Mean.of(relative, groups).interval(1).high)
        return Accuracy(1 - ratio, 1 - ratio * wide, 1 - ratio / wide, len(values))
    true, found = values.astype(int), left_out.argmax(1)
    mean = Mean.of((true == found).astype(float), groups)
    counts = (
        np.bincount(codes, minlength=len(classes)) for codes in (true, found, true[true == found])
    )
    figures = [
        ClassFigures(*row) for row in zip(classes, *(c.tolist() for c in counts), strict=True)
    ]
    mistakes = Counter(zip(true[true != found], found[true != found], strict=True)).most_common()
    return Accuracy(
        mean.value,
        *_exact(mean),
        len(values),
        [one for one in figures if one.checked or one.predicted],
        [Confusion(classes[a], classes[b], times) for (a, b), times in mistakes],
    )
