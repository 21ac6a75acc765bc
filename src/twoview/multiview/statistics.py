"""Folds and intervals that respect groups."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def folds(count: int, groups: Any, rng: np.random.Generator, strata: Any = None) -> Any:
    """A fold for each item. Groups are dealt out in turn, one stratum after another."""
    _, first, member = np.unique(groups, return_index=True, return_inverse=True)
    order = rng.permutation(len(first))
    if strata is not None:
        order = order[np.argsort(strata[first[order]], kind="stable")]
    return (np.argsort(order) % count)[member]


def estimate(
    values: NDArray[Any], groups: Any = None, weights: Any = None, repeats: Any = ()
) -> Estimate:
    """A weighted mean. Items of a group count as one draw; the spread of `repeats` is added."""
    from scipy.special import stdtrit

    weights = np.ones(len(values)) if weights is None else weights
    mean = float(np.average(values, weights=weights))
    errors = (values - mean) * weights / weights.sum()
    if groups is not None:
        errors = np.bincount(np.unique(groups, return_inverse=True)[1], errors)
    draws = len(errors)
    variance = np.square(errors).sum() * draws / max(draws - 1, 1)
    if len(repeats) > 1:
        variance, draws = (
            variance + np.var(repeats, ddof=1) / len(repeats),
            min(draws, len(repeats)),
        )
    margin = float(stdtrit(max(draws - 1, 1), 0.975) * variance**0.5)
    return Estimate(mean, mean - margin, mean + margin)
