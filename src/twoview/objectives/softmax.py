"""Objectives that compare a pair's cosine with those of the other pairs in the batch."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from twoview import losses
from twoview.aliases import Json
from twoview.encoders.base import Encoder
from twoview.objectives.base import Known, Metrics, Objective
from twoview.plan import Plan


class SimCLR(Objective):
    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        return {"loss": losses.nt_xent(a, b, temperature, ids=known.ids, gather=known.gather)}

    def chance(self, pairs: int) -> float:
        return math.log(2 * pairs - 1)


class SupCon(SimCLR):
    defaults: ClassVar[Json] = {"temperatures": [0.1]}
    uses_labels = True

    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        assert known.labels is not None
        ids = None if known.ids is None else known.ids.repeat(2)
        both, labels = torch.cat([a, b]), known.labels.repeat(2)
        return {"loss": losses.supcon(both, labels, temperature, ids=ids, gather=known.gather)}


class Debiased(SimCLR):
    # At low temperatures most anchors sit on the floor, where negatives get no gradient.
    defaults: ClassVar[Json] = {"temperatures": [0.5]}
    settings = ("temperature", "class_prior")

    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        each, floored = losses.debiased_terms(
            a, b, temperature, self.plan.class_prior, ids=known.ids, gather=known.gather
        )
        return {"loss": each.mean(), "floored": floored.float().mean()}


class CLIP(Objective):
    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        return {"loss": losses.info_nce(a, b, temperature, ids=known.ids, gather=known.gather)}

    def chance(self, pairs: int) -> float:
        return math.log(pairs)


class SigLIP(Objective):
    def __init__(self, plan: Plan, encoders: Sequence[Encoder], sides: int) -> None:
        super().__init__(plan, encoders, sides)
        self.shift = nn.Parameter(torch.zeros(()))

    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        # The bias starts near the odds of a true pair, since a short run could not learn them.
        bias = 5 * self.shift - math.log(self.plan.batch_size) - 0.3 / temperature
        return {"loss": losses.sigmoid(a, b, temperature, bias, ids=known.ids, gather=known.gather)}

    def chance(self, pairs: int) -> float:
        return math.log(pairs) - (pairs - 1) * math.log1p(-1 / max(pairs, 2))
