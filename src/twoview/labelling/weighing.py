"""The blend's weights, corrected by the labels."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from twoview.aliases import Floats, Mask, Rows
from twoview.representations.blend import weights_of

MOST_LABELS = 600
STEPS = 1 / 8, 1 / 4, 1 / 2, 2, 4, 8
EVIDENCE = 2.5  # Standard errors by which other weights must win


def _agreement(distances: Floats, values: Floats, others: Mask) -> Floats:
    """For each labelled item, the share of its soft neighbours among them that has its class."""
    scores = np.where(others, -4 * distances / (distances[others].std() + 1e-9), -np.inf)
    return np.asarray((softmax(scores, 1) * (values[:, None] == values)).sum(1))


def weights_from_labels(
    parts: list[Floats], weights: list[float], values: Floats, groups: Rows
) -> list[float]:
    """`parts` are the members' vectors of the labelled items. None is judged by its own group."""
    if len(parts) < 2 or len(np.unique(groups)) < 10:
        return weights
    rows = np.random.default_rng(0).permutation(len(values))[:MOST_LABELS]
    others = groups[rows, None] != groups[rows]
    distances = [cdist(part[rows], part[rows], "sqeuclidean") for part in parts]

    def agreement(given: list[float]) -> Floats:
        return _agreement(np.tensordot(np.square(given), distances, 1), values[rows], others)

    def clear_gain(given: list[float]) -> float:
        gains = agreement(given) - before
        return float(gains.mean() - EVIDENCE * gains.std(ddof=1) / len(gains) ** 0.5)

    before = agreement(weights)
    best = max((weights_of(weights[0] / weights[1] * step) for step in STEPS), key=clear_gain)
    return best if clear_gain(best) > 0.01 else weights
