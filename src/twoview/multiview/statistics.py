"""Folds and intervals that respect groups."""

import math
from typing import NamedTuple

import numpy as np

from twoview.aliases import Array, Floats, Rows


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        """Ends that would print alike are rounded outwards."""
        spec = spec or ".3f"
        low, high = self.low, self.high
        if spec[-1] in "f%" and format(low, spec) == format(high, spec):
            scale = 10 ** (int(spec[-2]) + 2 * (spec[-1] == "%"))
            low, high = (
                math.floor(low * scale + 1e-9) / scale,
                math.ceil(high * scale - 1e-9) / scale,
            )
        return f"{self.value:{spec}} ({low:{spec}} to {high:{spec}})"

    def within(self, least: float, most: float = math.inf) -> "Estimate":
        """For a quantity that has bounds. The interval keeps its width on the side that is open."""
        value = min(max(self.value, least), most)
        low, high = (end + value - self.value for end in self[1:])
        return Estimate(value, max(low, least), min(high, most))


def turns(groups: Rows | Floats) -> Rows:
    """For each item, how many of its group come before it."""
    order, found = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    found[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return found


def folds(
    count: int, groups: Array, rng: np.random.Generator, strata: Floats | None = None
) -> Rows:
    """A fold for each item. Groups are dealt out in turn, one stratum after another."""
    _, first, member = np.unique(groups, return_index=True, return_inverse=True)
    order = rng.permutation(len(first))
    if strata is not None:
        order = order[np.argsort(strata[first[order]], kind="stable")]
    return (np.argsort(order) % count)[member]


class Mean(NamedTuple):
    """A weighted mean, in which the items of a group count as one draw."""

    value: float
    variance: float
    quantile: float  # Student's, for 95%
    items: int
    draws: int

    @classmethod
    def of(
        cls,
        values: Floats,
        groups: Rows,
        weights: Floats | None = None,
        repeats: Floats | None = None,
    ) -> "Mean":
        """The spread of `repeats`, the same mean in other splits, is added to the variance."""
        from scipy.special import stdtrit

        weights = np.ones(len(values)) if weights is None else weights
        mean = float(np.average(values, weights=weights))
        codes = np.unique(groups, return_inverse=True)[1]
        errors = np.bincount(codes, (values - mean) * weights / weights.sum())
        freedom = draws = len(errors)
        variance = float(np.square(errors).sum()) * draws / max(draws - 1, 1)
        if repeats is not None and len(repeats) > 1:
            variance += float(np.var(repeats, ddof=1)) / len(repeats)
            freedom = min(draws, len(repeats))
        return cls(mean, variance, float(stdtrit(max(freedom - 1, 1), 0.975)), len(values), draws)

    def interval(self, unit: float = 0.0) -> Estimate:
        """If n items all agree, 3 in n may still differ by `unit`, so that is the least margin."""
        margin = max(self.quantile * self.variance**0.5, 3 * unit / self.items)
        return Estimate(self.value, self.value - margin, self.value + margin)

    @property
    def independent(self) -> float:
        """For a proportion: the number of independent items that would give this variance."""
        bernoulli = self.value * (1 - self.value)
        if bernoulli <= 1e-12:
            return self.draws
        return min(bernoulli / max(self.variance, 1e-300), self.items)

    def proportion(self) -> Estimate:
        """Wilson's interval."""
        share, z, count = min(max(self.value, 0.0), 1.0), self.quantile, self.independent
        bernoulli = share * (1 - share)
        centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
        margin = z * (bernoulli / count + (z / (2 * count)) ** 2) ** 0.5 / (1 + z**2 / count)
        return Estimate(
            share, min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)
        )
