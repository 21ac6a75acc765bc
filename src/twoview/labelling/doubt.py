"""Which predictions a person should look at.

An item's risk adds its strangeness to the entropy of its probabilities, each beside what is usual
for its class. It is unsure if its risk is among the pool's highest, if it lies in a part of the
pool that no label reaches, or if two classes nearly tie. Far from the pool, or from every label,
its probabilities also fall towards equal shares.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from twoview.aliases import Floats, Mask, Rows
from twoview.labelling.spreading import Pool
from twoview.labelling.strangeness import (
    ATYPICAL,
    DISTANT,
    ISOLATED,
    Strangeness,
    class_means,
    fit_strangeness,
)
from twoview.representations.neighbours import nearest

MARKED = 0.135  # Of the pool's items that are probably right
WEIGHTS = 0.65, 0.45, 0.4  # Of being isolated, of being atypical, and of the entropy
LEAST_ENTROPY_SCALE = 0.1
TIE = 0.1
FAR = 2.5, 5.0  # The strangeness at which probabilities begin to fall, and at which they are equal
WALK_STEPS, SELDOM = 40, 0.3
REMOTE = 0.7, 1.0  # Distances between smoothed vectors, at which unrelated ones have 1.4
SURE_MARK = 100.0  # A risk above any other


def unreached(pool: Pool, labelled: Rows) -> Mask:
    """Items that are further from every label than the labels are from each other.

    Less distance is enough where a walk on the neighbour graph seldom meets a label.
    """
    mass, degrees = np.zeros(len(pool.keys)), pool.links.sum(1)
    met = mass.copy()
    mass[labelled] = 1
    for _ in range(WALK_STEPS):
        met += mass
        mass = pool.links @ mass / degrees
    distances = nearest(pool.smoothed, pool.smoothed[labelled], 2).distances.sqrt().numpy()
    far = max(REMOTE[1], 1.1 * np.quantile(distances[labelled, -1], 0.8))
    return np.asarray(distances[:, 0] > np.where(met < SELDOM * met.mean(), REMOTE[0], far))


def highest(risk: Floats, share: float) -> Mask:
    return np.asarray(np.argsort(np.argsort(-risk, kind="stable")) < int(share * len(risk) + 1e-9))


class Assessment(NamedTuple):
    probabilities: Floats
    risk: Floats


@dataclass(frozen=True)
class Doubt:
    strangeness: Strangeness
    unreached: Mask  # For each of the strangeness's items
    entropies: Floats  # The usual one for each class
    entropy_scale: float
    threshold: float
    risks: Floats  # The pool's percentiles

    @classmethod
    def fit(cls, vectors: Floats, probabilities: Floats, lost: Mask, unit_rows: bool) -> "Doubt":
        """Of a sample of the pool. Numbers have a single column of probabilities."""
        classes, count = probabilities.argmax(1), probabilities.shape[1]
        strangeness, strange = fit_strangeness(vectors, classes, count, unit_rows)
        entropy = entr(probabilities).sum(1)
        usual = class_means(entropy, classes, count)
        scale = max(float((entropy - usual[classes]).std()), LEAST_ENTROPY_SCALE)
        doubt = cls(strangeness, lost, usual, scale, 0, np.zeros(0))
        risk = doubt._risk(strange, probabilities, lost)
        share = MARKED if count > 1 else MARKED / 3  # Numbers have no close calls
        right = probabilities.max(1)
        threshold = np.quantile(risk, 1 - share, weights=right, method="inverted_cdf")
        threshold = np.clip(threshold, 0.5, FAR[0])
        return cls(
            strangeness, lost, usual, scale, float(threshold), np.percentile(risk, range(101))
        )

    def _risk(self, strange: Floats, probabilities: Floats, lost: Mask) -> Floats:
        entropy = entr(probabilities).sum(1) - self.entropies[probabilities.argmax(1)]
        top = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), 1)
        marked = lost | (top[:, -1] - top[:, -2] < TIE) | (strange[:, DISTANT] > FAR[1])
        signs = strange[:, ISOLATED], strange[:, ATYPICAL], entropy / self.entropy_scale
        return np.asarray(np.dot(WEIGHTS, signs) + SURE_MARK * marked)

    def assess(self, vectors: Floats, probabilities: Floats) -> Assessment:
        strange, near = self.strangeness(vectors, probabilities.argmax(1))
        lost = self.unreached[near].mean(1)
        far = np.interp(strange[:, DISTANT], FAR, (0, 0.95))
        equal = np.maximum(far, 0.5 * np.clip(2 * lost - 1, 0, 1))[:, None]
        lowered = (1 - equal) * probabilities + equal / probabilities.shape[1]
        return Assessment(lowered, self._risk(strange, probabilities, lost > 0.5))

    def unsure(self, risk: Floats, review: float | None) -> Mask:
        """With `review`, that share of the items; or of the pool, if the items are too few."""
        if review is None:
            return risk > self.threshold
        if 0 < review * len(risk) < 1:
            return np.asarray(risk > np.interp(1 - review, np.linspace(0, 1, 101), self.risks))
        return highest(risk, review)
