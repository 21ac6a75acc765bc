"""Regularised canonical correlation analysis, with cross-validated correlations."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.errors import InputError
from twoview.multiview.statistics import folds

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T", Floats, "Tensor")
FOLDS, PERMUTATIONS = 5, 199


class Fold(NamedTuple):
    size: int
    sums: Floats
    products: Floats


@dataclass(frozen=True)
class Solution:
    centres: list[Floats]
    weights: list[Floats]  # Each gives coordinates of variance 1
    loadings: list[Floats]  # Each column's correlation with each coordinate
    correlations: Floats  # In sample, and so too high
    shrinkage: list[float]
    split: int  # Where the second view starts in the folds' moments
    folds: list[Fold]

    @cached_property
    def held_out(self) -> Floats:
        """Each fold's correlations under the others' solution. Textbook CCA never needs them."""
        first, second = slice(self.split), slice(self.split, None)
        count, _, total = (sum(values) for values in zip(*self.folds, strict=True))
        found = np.zeros((3, len(self.correlations)))
        for size, sums, products in self.folds:
            if (rest := count - size) > 1:
                mean = -sums / rest  # Of the other folds, since the whole has mean zero
                covariance = (total - products) / rest - np.outer(mean, mean)
                a, b = _directions(covariance, self.split, self.shrinkage, found.shape[1])
                centred = products + (size + 2 * rest) * np.outer(mean, mean)
                found[0] += (a * (centred[first, second] @ b)).sum(0)
                found[1] += (a * (centred[first, first] @ a)).sum(0)
                found[2] += (b * (centred[second, second] @ b)).sum(0)
        return np.asarray((found[0] / np.sqrt(np.maximum(found[1] * found[2], 1e-24))).clip(-1, 1))


def emphasis(correlations: T) -> T:
    """The scale of each coordinate in an embedding: weak ones matter less to a linear probe."""
    return correlations**2 + 1e-3


def _standardised(view: Floats) -> tuple[Floats, Floats, Floats]:
    centre = view.mean(0)
    centred = view - centre
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(view))
    scale = np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)
    centred /= scale
    return centred, centre, scale


def _in_row_span(view: Floats) -> tuple[Floats, Floats | None]:
    """With more columns than rows, the solution lies in the span of the rows."""
    if view.shape[1] <= len(view):
        return view, None
    basis, triangle = np.linalg.qr(view.T)
    return triangle.T, basis


def _whitener(covariance: Floats, shrinkage: float) -> Floats:
    identity = np.eye(len(covariance))
    shrunk = (1 - shrinkage) * covariance + max(shrinkage, 1e-10) * identity
    return np.linalg.inv(np.linalg.cholesky(shrunk))


def _directions(covariance: Floats, split: int, shrinkage: list[float], dim: int) -> list[Floats]:
    blocks = covariance[:split, :split], covariance[split:, split:]
    first, second = map(_whitener, blocks, shrinkage)
    left, _, right = np.linalg.svd(first @ covariance[:split, split:] @ second.T, False)
    found = first.T @ left[:, :dim], second.T @ right[:dim].T
    return [
        weights / np.sqrt(np.maximum((weights * (block @ weights)).sum(0), 1e-12))
        for weights, block in zip(found, blocks, strict=True)
    ]


def solve(
    x: Floats, z: Floats, dim: int | None, shrinkage: float | None, groups: Rows | None, seed: int
) -> Solution:
    """`shrinkage` pulls each view's correlation matrix towards the identity.

    By default it is columns / (columns + rows).
    """
    count = len(x)
    if count < FOLDS:
        raise InputError(
            f"CCA needs at least {FOLDS} pairs, and there are {count} (n_samples={count})."
        )
    views, centres, scales = zip(_standardised(x), _standardised(z), strict=True)
    amounts = [v.shape[1] / (v.shape[1] + count) if shrinkage is None else shrinkage for v in views]
    reduced, bases = zip(*map(_in_row_span, views), strict=True)
    both, split = np.hstack(reduced), reduced[0].shape[1]
    dim = min(dim or count, split, both.shape[1] - split, count - 1)

    fold = folds(FOLDS, np.arange(count) if groups is None else groups, np.random.default_rng(seed))
    parts = (both[fold == at] for at in range(fold.max() + 1))
    moments = [Fold(len(part), part.sum(0), part.T @ part) for part in parts]
    covariance = np.sum([part.products for part in moments], 0) / count
    a, b = _directions(covariance, split, amounts, dim)
    flip = np.where(a[np.abs(a).argmax(0), np.arange(dim)] < 0, -1, 1)
    a, b = a * flip, b * flip

    def widened(side: int, matrix: Floats) -> Floats:
        return matrix if bases[side] is None else bases[side] @ matrix

    return Solution(
        list(centres),
        [widened(side, found) / scales[side][:, None] for side, found in enumerate((a, b))],
        [widened(0, covariance[:split, :split] @ a), widened(1, covariance[split:, split:] @ b)],
        (a * (covariance[:split, split:] @ b)).sum(0),
        amounts,
        split,
        moments,
    )


def p_value(found: Solution, x: Floats, z: Floats, groups: Rows | None, seed: int) -> float:
    """How often shuffled pairs are as strongly related. A group gives one row."""
    rng = np.random.default_rng(seed)
    rows = np.arange(len(x)) if groups is None else np.unique(groups, return_index=True)[1]
    rows = rng.permutation(rows)[:1000]
    white = []
    for view, amount in zip((x, z), found.shrinkage, strict=True):
        reduced, _ = _in_row_span(_standardised(view[rows])[0])
        white.append(_whitener(reduced.T @ reduced / len(rows), max(amount, 0.01)) @ reduced.T)
    first, second = (view.T @ view for view in white)  # Σ ρ² is the product of these two

    def strength(order: Rows) -> float:
        return float(np.vdot(first, second[order][:, order]))

    observed = strength(np.arange(len(rows))) * (1 - 1e-9)
    beaten = sum(strength(rng.permutation(len(rows))) >= observed for _ in range(PERMUTATIONS))
    return (1 + beaten) / (1 + PERMUTATIONS)


def drivers(
    found: Solution, names: list[list[str]], component: int, count: int
) -> list[dict[str, float]]:
    """For each view, the columns that correlate most with a component."""
    return [
        {
            named[at]: float(loadings[at, component])
            for at in np.argsort(-np.abs(loadings[:, component]))[:count]
        }
        for named, loadings in zip(names, found.loadings, strict=True)
    ]


def summary(found: Solution, names: list[list[str]], chance: float | None = None) -> str:
    lines = [] if chance is None else [f"CCA: permutation p-value {chance:.3f}."]
    for component, correlation in enumerate(found.held_out[:3]):
        lines.append(f"Component {component + 1}: held-out correlation {correlation:.2f}")
        if all(names):
            sides = (", ".join(side) for side in drivers(found, names, component, 3))
            lines[-1] += f", driven by {' with '.join(sides)}"
    return "\n".join(lines)
