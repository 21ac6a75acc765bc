"""The encoders and the objective's heads, as one module."""

from typing import Any

import torch
from torch import Tensor, nn

from twoview.encoders.base import Code, Encoder, Group, trainable
from twoview.kinds.base import Kind
from twoview.objectives import OBJECTIVES
from twoview.plan import Plan


def make_encoders(
    kinds: list[Kind], shared: bool, modules: list[Any], fresh: bool
) -> list[Encoder]:
    towers: list[tuple[Kind, Code | None]] = list(zip(kinds, modules, strict=False))
    return [kind.encoder(module, fresh) for kind, module in towers[: 1 if shared else 2]]


class Network(nn.Module):
    def __init__(self, encoders: list[Encoder], plan: Plan, sides: int) -> None:
        super().__init__()
        self.plan, self.towers = plan, encoders
        self.encoders = nn.ModuleList(encoders)
        self.objective = OBJECTIVES[plan.objective](plan, encoders, sides)

    def forward(self, views: list[Any]) -> Tensor:
        return self.objective.outputs(self.towers, views)

    def tower(self, side: int) -> Encoder:
        return self.towers[min(side, len(self.towers) - 1)]

    def project(self, batch: Any, side: int) -> Tensor:
        heads = self.objective.heads
        projected: Tensor = heads[min(side, len(heads) - 1)](self.tower(side)(batch))
        return projected

    def after_step(self, progress: float) -> None:
        self.objective.after_step(self.towers, progress)

    def groups(self) -> list[Group]:
        plan, first = self.plan, self.towers[0]
        if plan.optimiser != "auto":
            return [Group(plan.optimiser, trainable(self.parameters()), plan.learning_rate)]
        groups = [group for encoder in self.towers for group in encoder.groups()]
        if plan.rule == "augment":
            groups = [g._replace(rate=min(g.rate, g.reach / max(plan.steps, 1))) for g in groups]
        groups.append(Group("adam", trainable(self.objective.parameters()), first.head_rate))
        return [
            group._replace(rate=group.rate * plan.learning_rate / first.rate) for group in groups
        ]

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device
