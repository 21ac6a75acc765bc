"""A classifier that learns from the unlabelled pool too.

1. A linear probe on neighbour-smoothed vectors, and Poisson learning on the neighbour graph
   (Calder et al. 2020), give every item of the pool a first label.
2. Linear discriminants are fitted to those labels, and the neighbours of each item vote on them.
3. A new item gets the mean of the linear models' probabilities and its neighbours' votes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

from twoview.aliases import Floats, Rows
from twoview.evaluation.probes import Probe, class_weights, fit_probe, scaled
from twoview.representations import neighbours
from twoview.representations.neighbours import leading_axes, nearest

SMOOTHED_DIMENSIONS = 96
POISSON_STEPS = 50
# Of the probe and the two discriminants, where classes are large and where they are small.
SHARES = (0.125, 0.07, 0.38), (0.3, 0.05, 0.25)
MOST_ROUNDS, ITEMS_A_ROUND = 5, 80  # Small classes drift, so each round needs so many items a class
# The discriminants are fitted to labels that came from the same vectors, and so are too sure.
TEMPERING = 0.3


@dataclass(frozen=True)
class Neighbourhood:
    """Items in few dimensions, among which others can be placed."""

    axes: Floats
    keys: Floats
    values: Floats  # What the last round of smoothing takes the mean of
    length: float | None  # What smoothed vectors are divided by, or None to make each row's 1

    def place(self, features: Floats) -> tuple[Floats, csr_array, Floats]:
        """Their keys, the matrix that takes their neighbours' mean, and their smoothed vectors."""
        keys = features @ self.axes
        means = nearest(keys, self.keys).matrix(len(self.keys))
        own = keys[:, : self.values.shape[1]]
        return keys, means, scaled(neighbours.smoothed(own, means, self.values), self.length)


@dataclass(frozen=True)
class Pool(Neighbourhood):
    """With the items' own neighbour graph."""

    smoothed: Floats
    means: csr_array
    links: csr_array

    @classmethod
    def of(cls, vectors: Floats, unit_rows: bool) -> "Pool":
        axes = leading_axes(vectors, neighbours.MOST_KEY_DIMENSIONS, 0.99)
        keys = vectors @ axes
        found, own = nearest(keys, keys), keys[:, :SMOOTHED_DIMENSIONS]
        means = found.matrix(len(keys))
        values = neighbours.all_but_last_round(own, means)
        smoothed = neighbours.smoothed(own, means, values)
        length = None if unit_rows else float(np.sqrt(smoothed.var(0).sum())) + 1e-12
        closeness = torch.exp(-4 * found.distances / (found.distances[:, -1:] + 1e-9))
        closeness *= (found.rows != torch.arange(len(keys))[:, None]) + 1e-6
        links = found.matrix(len(keys), closeness)
        return cls(axes, keys, values, length, scaled(smoothed, length), means, links + links.T)

    @cached_property
    def products(self) -> list[Floats]:
        return [(each.T @ each).astype(float) for each in (self.keys, self.smoothed)]


@dataclass(frozen=True)
class Spread(Neighbourhood):
    votes: Floats
    probes: list[Probe]  # On the smoothed vectors, twice, and on the keys
    shares: Floats  # Of the probes. The votes have the rest
    classes: Floats

    def probabilities(self, features: Floats) -> Floats:
        return self.of_placed(*self.place(features))

    def of_placed(self, keys: Floats, means: csr_array, smoothed: Floats) -> Floats:
        parts = [
            *map(Probe.probabilities, self.probes, (smoothed, smoothed, keys)),
            means @ self.votes,
        ]
        return np.tensordot([*self.shares, 1 - self.shares.sum()], parts, 1)

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        found = self.probabilities(features)
        return self.classes[found.argmax(1)], found.max(1)


def _poisson(links: csr_array, rows: Rows, indicators: Floats) -> Floats:
    """Each class's scores are standardised, so that a class with few labels is not outvoted."""
    sources = np.zeros((links.shape[0], indicators.shape[1]), np.float32)
    sources[rows], degrees = indicators - indicators.mean(0), links.sum(1)[:, None]
    scores = np.zeros_like(sources)
    for _ in range(POISSON_STEPS):
        scores = (sources + links @ scores) / degrees
    return np.asarray(softmax(2 * (scores - scores.mean(0)) / (scores.std(0) + 1e-12), 1))


def _linear_share(pool: Pool, classes: int) -> float:
    """In few dimensions no planes may part the classes, and the graph must decide."""
    return float(np.clip((pool.keys.shape[1] - 2) / min(8 * classes, 30), 0, 1) ** 2)


def _first_labels(pool: Pool, rows: Rows, values: Floats) -> tuple[Probe, Floats, Floats]:
    """The probe, the graph's probabilities for the pool, and the mean of the two."""
    probe = fit_probe(pool.smoothed[rows], values, True, strength=100)
    by_graph = _poisson(pool.links, rows, (values[:, None] == np.unique(values)).astype(np.float32))
    share = _linear_share(pool, by_graph.shape[1]) / 2
    return probe, by_graph, share * probe.probabilities(pool.smoothed) + (1 - share) * by_graph


def first_probabilities(pool: Pool, rows: Rows, values: Floats) -> Floats:
    """For every item of the pool, from the labels `values` of its `rows`."""
    return _first_labels(pool, rows, values)[2]


def averaging(members: Rows) -> csr_array:
    """Its product with the items' values is each cluster's mean. An item at -1 is in none."""
    inside = np.flatnonzero(members >= 0)
    sizes = np.bincount(members[inside])
    entries = 1 / sizes[members[inside]], (members[inside], inside)
    return csr_array(entries, (len(sizes), len(members)))


def _discriminant(
    vectors: Floats, products: Floats, assigned: Rows, shrinkage: float, priors: Floats
) -> Probe:
    count, sizes = len(assigned), np.bincount(assigned)
    means = averaging(assigned) @ vectors
    within = (products - (means.T * sizes) @ means) / count
    level = max(np.trace(within), 1e-3 * np.trace(products) / count, 1e-12) / len(within)
    weights = np.linalg.solve(
        (1 - shrinkage) * within + shrinkage * level * np.eye(len(within)), means.T
    )
    offsets = np.log(priors) - TEMPERING * (means * weights.T).sum(1) / 2
    return Probe(np.asarray(TEMPERING * weights, np.float32), offsets)


def spread(pool: Pool, rows: Rows, values: Floats) -> Spread:
    classes, known = np.unique(values, return_inverse=True)
    probe, by_graph, first = _first_labels(pool, rows, values)
    current, priors = first, np.bincount(known, class_weights(known)).astype(float)
    rounds = int(np.clip(len(first) // len(classes) // ITEMS_A_ROUND, 1, MOST_ROUNDS))
    for _ in range(rounds):
        assigned = current.argmax(1)
        assigned[rows] = known
        on_keys = _discriminant(pool.keys, pool.products[0], assigned, 0.25, priors)
        on_smoothed = _discriminant(pool.smoothed, pool.products[1], assigned, 0.8, priors)
        linear = 0.85 * on_keys.probabilities(pool.keys) + 0.15 * on_smoothed.probabilities(
            pool.smoothed
        )
        current = 0.5 * linear + 0.35 * (pool.means @ linear) + 0.15 * first
    share = _linear_share(pool, len(classes))
    voted = share * (0.35 if rounds == 1 else 0.7)
    votes = (voted * linear + (1 - voted) * by_graph).astype(np.float32)
    votes[rows] = np.eye(len(classes))[known]
    probes, shares = [probe, on_smoothed, on_keys], share * np.array(SHARES[rounds == 1])
    return Spread(pool.axes, pool.keys, pool.values, pool.length, votes, probes, shares, classes)
