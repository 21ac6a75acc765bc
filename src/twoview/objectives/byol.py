"""BYOL (Grill et al. 2020): predict what a slowly moving copy makes of the other view."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from twoview import losses
from twoview.aliases import Json
from twoview.encoders.base import Batch, Encoder
from twoview.objectives.base import Known, Metrics, Objective, as_pairs, mlp, through
from twoview.plan import Plan


class BYOL(Objective):
    defaults: ClassVar[Json] = {"head": "normed"}
    settings = ()
    link = None

    def __init__(self, plan: Plan, encoders: Sequence[Encoder], sides: int) -> None:
        super().__init__(plan, encoders, sides)
        self.predictors = nn.ModuleList(self.predictor() for _ in self.heads)
        online = nn.ModuleList([nn.ModuleList(encoders), self.heads])
        self.target: Any = copy.deepcopy(online).requires_grad_(False)

    def predictor(self) -> nn.Module:
        return mlp(self.width, self.plan.head_hidden, self.width, normed=True)

    def outputs(self, encoders: Sequence[Encoder], views: list[Batch]) -> Tensor:
        online = through(self.predictors, through(self.heads, through(encoders, views)))
        with torch.no_grad():
            target = through(self.target[1], through(self.target[0], views))
        return torch.cat([as_pairs(online), as_pairs(target)], 2)

    def loss(self, outputs: Tensor, known: Known) -> Metrics:
        prediction, target = outputs.chunk(2, 2)
        both = losses.byol(
            prediction.flatten(0, 1), target.flip(1).flatten(0, 1), gather=known.gather
        )
        return {"loss": 2 * both}  # The sum of the two directions

    def chance(self, pairs: int) -> float:
        return 4.0  # Of unrelated vectors. A collapsed model reaches 0, so rank is what tells

    def after_step(self, encoders: Sequence[Encoder], progress: float) -> None:
        pace = (1 - self.plan.target_momentum) * (math.cos(math.pi * progress) + 1) / 2
        online = nn.ModuleList([nn.ModuleList(encoders), self.heads])
        torch._foreach_lerp_(list(self.target.parameters()), list(online.parameters()), pace)
