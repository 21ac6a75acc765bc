"""Predictions for labels that were left out, and what they say of a predictor's confidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax, stdtrit

from twoview.aliases import Floats, Matrix, Rows
from twoview.evaluation.probes import Probe, fit_probe
from twoview.evaluation.scoring import Scope
from twoview.labelling.spreading import Pool, Spread, spread
from twoview.multiview.statistics import folds

# The usual power of the probabilities, and the spread of its logarithm. Spreading is nearly
# calibrated as it is, while a penalised probe is too timid by an amount that varies much.
PRIORS = {Spread: (1.0, 0.35), Probe: (1.5, 0.8)}


@dataclass(frozen=True)
class Learner:
    """A way to learn from labelled items."""

    fit: Callable[[Rows], Probe | Spread]  # From those at these positions
    features: Matrix
    values: Floats
    classes: int  # How many there are, or 0 for numbers
    scope: Scope

    @classmethod
    def by_probe(cls, features: Matrix, values: Floats, classes: int, scope: Scope) -> Self:
        def fit(rows: Rows) -> Probe:
            return fit_probe(features[rows], values[rows], bool(classes))

        return cls(fit, features, values, classes, scope)

    @classmethod
    def by_spreading(
        cls, pool: Pool, places: Rows, features: Floats, values: Floats, classes: int, scope: Scope
    ) -> Self:
        """The labelled items are at these `places` of the pool."""
        return cls(
            lambda at: spread(pool, places[at], values[at]), features, values, classes, scope
        )

    def left_out(self, tested: Rows, count: int) -> Floats:
        """Each item's probabilities, or its number, by a model that saw no label linked to it.

        It is NaN for items that are not `tested`, or that leave nothing to learn from.
        """
        found = np.full((len(self.values), self.classes or 1), np.nan)
        strata = self.values[tested] if self.classes else None
        fold = folds(count, self.scope.groups[tested], np.random.default_rng(0), strata)
        for test in (tested[fold == at] for at in np.unique(fold)):
            train = np.flatnonzero(~self.scope.linked_to(test))
            if len(np.unique(self.values[train])) > 1:
                found[test] = outputs(self.fit(train), self.features[test], self.classes)
        return found


def outputs(model: Probe | Spread, features: Matrix, classes: int) -> Floats:
    """A column for each of so many classes, known to the model or not; or one of numbers."""
    if model.classes is None:
        return model.predict(features)[0][:, None]
    found = np.zeros((features.shape[0], classes))
    found[:, model.classes.astype(int)] = model.probabilities(features)
    return found


def sharpened(probabilities: Floats, power: float) -> Floats:
    return np.asarray(softmax(power * np.log(probabilities + 1e-30), 1))


def likeliest_power(left_out: Floats, values: Floats, prior: tuple[float, float]) -> float:
    """Temperature scaling. A few labels cannot move it far from the prior."""
    own = left_out[np.arange(len(values)), values.astype(int)]
    left_out, codes = left_out[own > 0], values[own > 0].astype(int)
    shifts = np.linspace(-2, 2, 41)

    def cost(shift: float) -> float:
        found = sharpened(left_out, prior[0] * np.exp(shift))[np.arange(len(codes)), codes]
        # The floor keeps a wrong label from deciding.
        return float((shift / prior[1]) ** 2 / 2 - np.log(found + 0.01 / left_out.shape[1]).sum())

    return prior[0] * float(np.exp(min(shifts, key=cost)))


def margin_of(errors: Floats) -> float:
    """Half a 95% interval: by conformal prediction, or by Student's t for under 19 errors."""
    count, sizes = len(errors), np.sort(np.abs(errors))
    if count >= 19:
        return float(sizes[int(np.ceil(0.95 * (count + 1) - 1e-9)) - 1])
    return float(stdtrit(count, 0.975) * np.sqrt(np.square(errors).mean()))
