"""From a critic's scores to PMI, landmark features, eigenfunctions and transfer.

The density ratio is g(x, z) = p(x, z) / (p(x) p(z)), and the PMI is log g. An item enters as its
factor: a vector whose product with a factor of the other side is the critic's score.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from twoview.aliases import Floats, Rows
from twoview.errors import InputError
from twoview.multiview.statistics import Estimate, Mean

LANDMARKS, LANDMARK_FEATURES, EIGENFUNCTIONS = 2048, 1024, 32
MOST_EIGENFUNCTIONS = 128
_LEAST_RATIO, _MOST_LOG_RATIO = 1e-3, 20.0


@dataclass(frozen=True)
class Critic:
    link: str
    first: Floats  # The landmarks' factors on each side
    second: Floats
    # For a critic that training did not calibrate: the power that makes its scores a ratio.
    power: float | None = None
    information: Estimate | None = None  # Held-out mutual information

    def _log(self, scores: Tensor) -> Tensor:
        return scores.clamp(min=_LEAST_RATIO).log() if self.link == "ratio" else scores

    def _against_landmarks(self, factors: Tensor, side: int) -> Tensor:
        return factors @ torch.from_numpy(self.first if side else self.second).T

    def pmi(self, a: Tensor, b: Tensor) -> Tensor:
        scores = self._log((a * b).sum(1))
        if self.power is None:
            return scores
        # g(x, Z) has mean 1 over Z. Counting the pair itself bounds the result, as in InfoNCE.
        totals = [
            self._log(self._against_landmarks(part, 0)).mul_(self.power).logsumexp(1)
            for part in a.split(1024)
        ]
        scores = scores * self.power
        return scores - torch.logaddexp(torch.cat(totals), scores) + math.log(len(self.second) + 1)

    def calibrated_on(self, a: Tensor, b: Tensor) -> "Critic":
        """With the power under which held-out true pairs are likeliest."""
        from scipy.optimize import minimize_scalar

        true = self._log((a * b).sum(1, keepdim=True))
        leads = torch.cat([self._log(self._against_landmarks(a, 0)), true], 1) - true
        best = minimize_scalar(
            lambda power: float((leads * math.exp(power)).logsumexp(1).mean()),
            bounds=(-5, 4),
            options={"xatol": 0.02},
        )
        return replace(self, power=math.exp(best.x))

    def information_terms(self, a: Tensor, pmi: Tensor) -> Floats:
        """PMI less log E[g] over false pairs. For unseen pairs their mean is a lower bound.

        The correction removes most of the bias of a critic that is nearly right.
        """
        terms = pmi.clone()
        if self.power is None:
            terms -= (
                torch.cat([self.ratios(part, 0).mean(1) for part in a.split(1024)])
                .clamp(min=_LEAST_RATIO)
                .log()
            )
        return terms.numpy()

    def measured(self, terms: Floats, groups: Rows) -> "Critic":
        """With the information that these terms show. A lower bound below 0 shows none."""
        return replace(self, information=Mean.of(terms, groups).interval(0.1).within(0))

    def ratios(self, factors: Tensor, side: int) -> Tensor:
        """g(x, z_j) for each landmark z_j of the other side."""
        scores = self._against_landmarks(factors, side)
        if self.link == "softmax":
            return scores.softmax(1) * scores.shape[1]
        return scores if self.link == "ratio" else scores.clamp(-60, _MOST_LOG_RATIO).exp()

    def landmark_features(self, factors: Tensor, side: int, count: int | None) -> Tensor:
        if (count or 0) > len(self.first):
            raise InputError(f"The run holds {len(self.first):,} landmarks: lower dim.")
        return self.ratios(factors, side)[:, : count or LANDMARK_FEATURES]

    def _likelihoods(self, factors: Tensor, side: int) -> Tensor:
        """The ratios up to a factor for each item, which keeps them within range."""
        scores = self._against_landmarks(factors, side)
        return scores if self.link == "ratio" else scores.mul(self.power or 1.0).softmax(1)

    @cached_property
    def _decomposition(self) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """The kernel's singular values, and each side's landmark weights and singular vectors."""
        from scipy.sparse.linalg import svds

        kernel = self._likelihoods(torch.from_numpy(self.first), 0).double()
        count = len(kernel)
        # A landmark's own partner is no independent draw.
        kernel.fill_diagonal_(0).diagonal().copy_(kernel.sum(1) / max(count - 1, 1))
        # Sinkhorn scaling rights both marginals, so the constant is an exact eigenfunction.
        rows = torch.ones(count, dtype=torch.float64)
        for _ in range(20):
            columns = 1 / (rows @ kernel).clamp(min=1e-12)
            rows = 1 / (kernel @ columns).clamp(min=1e-12)
        centred = (rows[:, None] * kernel * columns - 1 / count).numpy()
        if count > 4 * MOST_EIGENFUNCTIONS:
            found = svds(centred, MOST_EIGENFUNCTIONS, solver="arpack", v0=np.cos(np.arange(count)))
        else:
            found = np.linalg.svd(centred)
        order = np.argsort(-found[1], kind="stable")[: min(MOST_EIGENFUNCTIONS, count - 1)]
        left, right = found[0][:, order], found[2][order].T
        flip = np.sign(left[np.abs(left).argmax(0), np.arange(len(order))]) * count**0.5
        vectors = [torch.from_numpy(side * flip).float() for side in (right, left)]
        if self.link != "ratio":  # The other side sees raw scores, without each row's softmax
            scores = self._against_landmarks(torch.from_numpy(self.first), 0) * (self.power or 1.0)
            rows = (rows.log() - scores.logsumexp(1)).softmax(0)
        return torch.from_numpy(found[1][order]).float(), [columns.float(), rows.float()], vectors

    @property
    def spectrum(self) -> Floats:
        """The singular values after the first, which is 1 and belongs to the constant."""
        return self._decomposition[0].numpy()

    def eigen_features(self, factors: Tensor, side: int, count: int | None) -> Tensor:
        """Nyström's extension: f_i(x) = E[v_i(Z) | x] / λ_i."""
        spectrum, weights, vectors = self._decomposition
        if (count or 0) > len(spectrum):
            raise InputError(f"The run gives at most {len(spectrum)} eigenfunctions: lower dim.")
        shares = self._likelihoods(factors, side) * weights[side]
        means = shares @ vectors[side] / shares.sum(1, keepdim=True).clamp(min=1e-12)
        return (means / spectrum.clamp(min=1e-4))[:, : count or EIGENFUNCTIONS]

    def transfer(self, a: Tensor, b: Tensor, targets: Tensor) -> Tensor:
        """μ(x) = E[y(Z) g(x, Z)] over the labelled `b`, with the weights scaled to sum to 1."""
        parts = a.split(max((1 << 22) // len(b), 1))
        return torch.cat(
            [(self._log(part @ b.T) * (self.power or 1.0)).softmax(1) @ targets for part in parts]
        )
