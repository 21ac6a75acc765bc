"""Checks that need no labels. They detect failure; they do not prove usefulness."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from twoview.evaluation.probes import unit


def singular_values(vectors: Any) -> Any:
    vectors = np.asarray(vectors, np.float64)
    small = vectors @ vectors.T if len(vectors) < vectors.shape[1] else vectors.T @ vectors
    return np.sqrt(np.linalg.eigvalsh(small).clip(0))[::-1]


def effective_rank(values: Any) -> float:
    """The exponential of the entropy of singular values (Roy and Vetterli 2007)."""
    shares = values[values > 0] / max(values.sum(), 1e-300)
    return float(np.exp(-(shares * np.log(shares)).sum())) if len(shares) else 0.0


def spread(vectors: Any) -> float:
    """The share of the vectors' size that varies: 0 for a constant, 1 if their mean is zero."""
    vectors = np.asarray(vectors, np.float64)
    return float(np.sqrt(vectors.var(0).sum() / max(np.square(vectors).sum(1).mean(), 1e-300)))


def ranks(scores: Any, ids: Any = None) -> Any:
    """How many false partners score at least as high as each true one. Copies do not count."""
    ahead = scores >= scores.diagonal()[:, None] - 1e-6
    ids = np.arange(len(scores)) if ids is None else ids
    return (ahead & (ids[:, None] != ids)).sum(1)


@dataclass(frozen=True)
class Fit:
    """How well a network pairs up views."""

    loss: float
    matching: float  # The share of views that find their partner first
    order: float  # The share of false partners that score below the true one
    spread: float  # This and the rank are of the head's output
    rank: float

    @classmethod
    def of(cls, loss: float, scores: Any, projected: Any, ids: Any) -> "Fit":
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
    trained: Fit
    untrained: Fit
    spread: float
    effective_rank: float
    dimensions: int

    @property
    def collapsed(self) -> bool:
        """Without negatives, collapse minimises the loss, and it reaches the head first."""
        head, before = self.trained, self.untrained
        shrank = head.spread < min(0.2, before.spread / 3) or head.rank < min(2, before.rank / 4)
        return self.spread < 1e-4 or (shrank and not self.has_negatives)

    @property
    def at_chance(self) -> bool:
        """Whether true partners rank no higher than luck would put them."""
        return (
            self.held_out and self.pairs >= 50 and self.trained.order < 0.5 + 0.5 / self.pairs**0.5
        )

    def lines(self) -> list[str]:
        now, before = self.trained, self.untrained
        where = "held-out" if self.held_out else "training (too few items to hold any out)"
        return [
            f"On {self.pairs:,} {where} pairs: views matched {now.matching:.1%} (untrained "
            f"{before.matching:.1%}, chance {1 / self.pairs:.1%}); loss {now.loss:.3f} "
            f"(untrained {before.loss:.3f}, chance {self.chance:.3f}).",
            f"Spread {self.spread:.2f}; "
            f"effective rank {self.effective_rank:.1f} of {self.dimensions:,}.",
        ]
