"""Checks that need no labels. They detect failure; they do not prove usefulness."""

from dataclasses import dataclass

import numpy as np
import torch

from twoview.aliases import Array, Floats, Rows
from twoview.evaluation.probes import unit
from twoview.pairs import Draw
from twoview.representations.contrastive import Towers
from twoview.representations.learning import head_outputs
from twoview.training.job import Job
from twoview.training.network import Network

CHECKED_PAIRS = 256
LEAST_SPREAD = 0.01  # Below this, typical cosines exceed 0.9999


def singular_values(vectors: Floats) -> Floats:
    vectors = np.asarray(vectors, np.float64)
    small = vectors @ vectors.T if len(vectors) < vectors.shape[1] else vectors.T @ vectors
    return np.asarray(np.sqrt(np.linalg.eigvalsh(small).clip(0))[::-1])


def effective_rank(values: Floats) -> float:
    """The exponential of the entropy of singular values (Roy and Vetterli 2007)."""
    shares = values[values > 0] / max(values.sum(), 1e-300)
    return float(np.exp(-(shares * np.log(shares)).sum())) if len(shares) else 0.0


def spread(vectors: Floats) -> float:
    """The share of the vectors' size that varies: 0 for a constant, 1 if their mean is zero."""
    vectors = np.asarray(vectors, np.float64)
    return float(np.sqrt(vectors.var(0).sum() / max(np.square(vectors).sum(1).mean(), 1e-300)))


def ranks(scores: Floats, ids: Array | None = None) -> Rows:
    """How many false partners score at least as high as each true one. Copies do not count."""
    ahead = scores >= scores.diagonal()[:, None] - 1e-6
    ids = np.arange(len(scores)) if ids is None else ids
    return np.asarray((ahead & (ids[:, None] != ids)).sum(1))


@dataclass(frozen=True)
class Matching:
    """How well a network pairs up views."""

    loss: float
    matching: float  # The share of views that find their partner first
    order: float  # The share of false partners that score below the true one
    spread: float  # This and the rank are of the head's output
    rank: float

    @classmethod
    def of(cls, loss: float, scores: Floats, projected: Floats, ids: Rows | None) -> "Matching":
        behind, directions = ranks(scores, ids), unit(projected)
        rank = effective_rank(singular_values(directions - directions.mean(0)))
        order = 1 - behind.mean() / max(len(scores) - 1, 1)
        return cls(loss, float((behind == 0).mean()), float(order), spread(directions), rank)


@dataclass(frozen=True)
class Health:
    pairs: int
    held_out: bool
    has_negatives: bool
    chance: float
    trained: Matching
    untrained: Matching
    spread: float
    effective_rank: float
    dimensions: int

    @property
    def collapsed(self) -> bool:
        """Without negatives, collapse minimises the loss, and it reaches the head first."""
        head, before = self.trained, self.untrained
        shrank = head.spread < min(0.2, before.spread / 3) or head.rank < min(2, before.rank / 4)
        useless = not self.has_negatives or head.loss > self.chance - 0.002 > before.loss
        return self.spread < LEAST_SPREAD or (shrank and useless)

    @property
    def at_chance(self) -> bool:
        """Whether true partners rank no higher than luck would put them."""
        return (
            self.held_out and self.pairs >= 50 and self.trained.order < 0.5 + 0.5 / self.pairs**0.5
        )

    def lines(self, trained: bool) -> list[str]:
        """Only a trained network has an earlier self to be compared with."""
        now, before = self.trained, self.untrained
        where = "held-out" if self.held_out else "training (too few items to hold any out)"
        matching = f"untrained {before.matching:.1%}, " if trained else ""
        loss = f"; loss {now.loss:.3f} (untrained {before.loss:.3f}, chance {self.chance:.3f})"
        return [
            f"On {self.pairs:,} {where} pairs: views matched {now.matching:.1%} "
            f"({matching}chance {1 / self.pairs:.1%}){loss if trained else ''}.",
            f"Spread {self.spread:.2f}; "
            f"effective rank {self.effective_rank:.1f} of {self.dimensions:,}.",
        ]


def _draw(job: Job) -> Draw:
    count = job.affordable(CHECKED_PAIRS) if job.plan.steps else 64
    return job.rule(job.plan.reporting_rows or job.rows, count).draw(0)


@torch.no_grad()
def matching(network: Network, job: Job) -> Matching:
    draw, objective = _draw(job), network.objective
    outputs = torch.cat([network(views) for views in job.pieces(draw)])
    loss = objective.loss(outputs, job.known(draw))["loss"]
    first, second = outputs.unbind(1)
    if objective.link is None:  # Its outputs are predictions, not the heads' own
        first, second = head_outputs(network, job, draw, plain=False)
    scores = objective.factors(first, 0) @ objective.factors(second, 1).T
    ids = draw.ids if draw.labels is None else draw.labels
    return Matching.of(float(loss), scores.cpu().numpy(), first.nan_to_num().cpu().numpy(), ids)


def health(model: Towers, job: Job, untrained: Matching | None) -> Health:
    objective, pairs = model.network.objective, len(_draw(job).first)
    rows = job.sample(job.affordable(512) if job.plan.steps else 64)
    # Before the reduction, which centres the vectors and so would hide a collapse.
    embedding = Towers(model.kinds, model.network).embedding("auto")
    vectors = np.nan_to_num(embedding.dense(job.source.side(0), rows))
    varies, now = spread(vectors), matching(model.network, job)
    rank = effective_rank(singular_values(vectors - vectors.mean(0))) if varies > 1e-6 else 0.0
    return Health(
        pairs=pairs,
        held_out=bool(job.plan.held_out),
        has_negatives=objective.link is not None,
        chance=objective.chance(pairs),
        trained=now,
        untrained=untrained or now,
        spread=varies,
        effective_rank=rank,
        dimensions=vectors.shape[1],
    )
