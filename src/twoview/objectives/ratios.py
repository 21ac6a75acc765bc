"""Objectives whose best critic is the density ratio between the views.

With the `cosine` critic the scores are bounded, which embeds better; PMI is then calibrated
afterwards. The `unbounded` critic is calibrated by training itself.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from twoview import losses
from twoview.encoders.base import Encoder
from twoview.objectives.base import Known, Metrics, Objective
from twoview.plan import Plan


class _Ratio(Objective):
    estimates_ratio = True
    link = "ratio"

    @property
    def calibrated(self) -> bool:
        return self.plan.critic == "unbounded"

    def score(self, a: Tensor, b: Tensor, gather: bool) -> Tensor:
        raise NotImplementedError

    def loss(self, outputs: Tensor, known: Known) -> Metrics:
        a, b = (self.factors(part, side) for side, part in enumerate(outputs.unbind(1)))
        return {"loss": self.score(a, b, known.gather)}

    def chance(self, pairs: int) -> float:
        return math.log(2)


class Logistic(_Ratio):
    """The score is cos(u, v)/t + bias, or -½‖u - v‖² plus an offset from each side."""

    link = "logit"

    def __init__(self, plan: Plan, encoders: Sequence[Encoder], sides: int) -> None:
        super().__init__(plan, encoders, sides)
        self.shift = nn.Parameter(torch.zeros(1, 1))

    def head(self, inputs: int, extra: int = 0) -> nn.Module:
        return super().head(inputs, extra=self.calibrated)

    def space(self, projected: Tensor, side: int) -> Tensor:
        return projected[:, :-1] if self.calibrated else super().space(projected, side)

    def factors(self, projected: Tensor, side: int) -> Tensor:
        if self.calibrated:
            vectors = projected[:, :-1]
            offset = projected[:, -1:] - vectors.square().sum(1, keepdim=True) / 2
        else:
            vectors = super().factors(projected, side)
            offset = (self.shift - 0.15 / self.plan.temperatures[0]).expand(len(vectors), 1)
        return torch.cat([vectors, pad(offset, (1, 0) if side else (0, 1), value=1.0)], 1)

    def score(self, a: Tensor, b: Tensor, gather: bool) -> Tensor:
        return losses.logistic(a, b, gather=gather)


class Direct(_Ratio):
    settings = ()

    def space(self, projected: Tensor, side: int) -> Tensor:
        # Scaled so that an untrained head scores about 1.
        return (softplus(4 * projected) + 1e-4) / (math.log(2) * math.sqrt(projected.shape[1]))

    def factors(self, projected: Tensor, side: int) -> Tensor:
        return self.space(projected, side)

    def score(self, a: Tensor, b: Tensor, gather: bool) -> Tensor:
        return losses.direct(a, b, gather=gather)


class Spectral(_Ratio):
    def space(self, projected: Tensor, side: int) -> Tensor:
        return projected if self.calibrated else super().space(projected, side)

    def factors(self, projected: Tensor, side: int) -> Tensor:
        """The kernel's first eigenfunction is known to be 1, so it is not learned."""
        learned = projected if self.calibrated else super().factors(projected, side)
        return pad(learned, (0, 1), value=1.0)

    def score(self, a: Tensor, b: Tensor, gather: bool) -> Tensor:
        return losses.spectral(a, b, gather=gather)

    def chance(self, pairs: int) -> float:
        return -1.0
