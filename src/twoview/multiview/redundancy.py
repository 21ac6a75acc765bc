"""How much each view misses of what both views say about a label.

With B = E[Y | X, Z], ε_X = E(E[Y | X] - B)². Under squared loss that is the error of the best
predictor from X less that of the best from both, so cross-validated errors estimate it.
"""

from dataclasses import dataclass

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.errors import InputError
from twoview.multiview.statistics import Estimate, Mean, folds

LEAST_LABELS, MOST_LABELS = 20, 20_000
KERNEL_POINTS = 400


@dataclass(frozen=True)
class Redundancy:
    """What `twoview.redundancy` gives: each view's excess squared error over that of both."""

    eps_x: float
    eps_z: float
    eps_x_interval: tuple[float, float]
    eps_z_interval: tuple[float, float]
    explained: float  # The variance of the label that both views explain together

    @property
    def bound(self) -> float:
        """The error of predicting through the other view (Tosh et al., Lemma 1)."""
        return float(self.eps_x + 2 * (self.eps_x * self.eps_z) ** 0.5 + self.eps_z)

    @property
    def advice(self) -> str:
        if self.explained <= 0:
            return "Neither view predicts the label, so pairing them should not help."
        weak = max(self.eps_x, self.eps_z) > 0.2 * self.explained
        if weak and self.eps_z_interval[0] > 2 * self.eps_x_interval[1]:
            return (
                "The second view is a poor partner: it misses much that the first knows of the "
                "label, so pairing should hurt the first view's embedding."
            )
        if weak and self.eps_x_interval[0] > 2 * self.eps_z_interval[1]:
            return (
                "The first view is the weaker one: pairing may help its embedding, "
                "but should hurt the second view's."
            )
        if self.bound > self.explained:
            return "The views know different things about the label, so pairing may hurt both."
        return "The views are redundant about the label, so pairing them should help."

    def __str__(self) -> str:
        x, z = (
            Estimate(self.eps_x, *self.eps_x_interval),
            Estimate(self.eps_z, *self.eps_z_interval),
        )
        return (
            f"eps_x = {x:.3g}, eps_z = {z:.3g}; bound {self.bound:.3g}, of {self.explained:.3g} "
            f"explained. {self.advice} This is an estimate, and depends on the predictors used "
            "(linear and kernel ridge regression)."
        )


def _errors(features: Floats, targets: Floats, fold: Rows, seed: int) -> Floats:
    """Each item's squared error out of fold, by the better of a linear and a kernel model."""
    from sklearn.kernel_approximation import Nystroem

    kernel = Nystroem(gamma=0.5, n_components=min(KERNEL_POINTS, len(features)), random_state=seed)
    candidates: list[Floats] = []
    for inputs in (features, np.hstack([kernel.fit_transform(features), 0.3 * features])):
        inputs = inputs - inputs.mean(0)
        total = inputs.T @ inputs
        errors = np.empty((6, len(inputs)))
        for at in np.unique(fold):
            test, train = fold == at, fold != at
            values, vectors = np.linalg.eigh(total - inputs[test].T @ inputs[test])
            mean = targets[train].mean(0)
            slopes, rotated = (
                vectors.T @ (inputs[train].T @ (targets[train] - mean)),
                inputs[test] @ vectors,
            )
            for row, penalty in enumerate(10.0 ** np.arange(-3, 3)):
                predicted = mean + (rotated / (values + penalty)) @ slopes
                errors[row, test] = np.square(predicted - targets[test]).sum(1)
        candidates += list(errors)
    return min(candidates, key=np.mean)


def _unit_scale(view: Floats) -> Floats:
    centred = np.asarray(view, np.float64) - view.mean(0)
    return np.asarray(centred / max(np.sqrt(np.square(centred).sum(1).mean()), 1e-12))


def measure(x: Floats, z: Floats, targets: Floats, groups: Rows, seed: int = 0) -> Redundancy:
    """`targets` has a column for a number, or one indicator for each class."""
    if len(np.unique(groups)) < 5 or len(x) < LEAST_LABELS:
        raise InputError(f"Redundancy needs {LEAST_LABELS} labelled pairs in 5 groups or more.")
    fold = folds(5, groups, np.random.default_rng(seed))
    x, z = _unit_scale(x), _unit_scale(z)
    alone = [_errors(view, targets, fold, seed) for view in (x, z)]
    # The best predictor from both views is at least as good as that from either.
    joint = _errors(np.hstack([x, z]) / 2**0.5, targets, fold, seed)
    variance = np.square(targets - targets.mean(0)).sum(1)

    def gain(before: Floats, after: Floats) -> Estimate:
        return Mean.of(before - after, groups).interval(float(variance.mean()) / 10)

    both = min([joint, *alone], key=np.mean)
    first, second = (gain(errors, joint if errors is both else both).within(0) for errors in alone)
    explained = gain(variance, both)
    return Redundancy(
        first.value, second.value, first[1:], second[1:], explained.value * (explained.low > 0)
    )
