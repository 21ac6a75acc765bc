"""The encoders and the objective's heads, as one module."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from twoview.encoders.base import Batch, Code, Encoder, Group, trainable
from twoview.kinds.base import AnyKind
from twoview.objectives import saved_as
from twoview.objectives.own import OwnLoss
from twoview.plan import Plan


class Modules(NamedTuple):
    """The user's own code: an encoder for each view, and an objective or a loss."""

    first: Code | None = None
    second: Code | None = None
    objective: Code | None = None


def make_encoders(
    kinds: list[AnyKind], shared: bool, modules: Modules, fresh: bool
) -> list[Encoder]:
    towers = list(zip(kinds, modules, strict=False))
    return [kind.encoder(module, fresh) for kind, module in towers[: 1 if shared else 2]]


def user_modules(encoder: Any, pair_encoder: Any, objective: Any) -> Modules:
    """The second view takes the first one's module, unless it has its own."""
    given = encoder, pair_encoder, objective
    first, second, objective = (one if callable(one) else None for one in given)
    return Modules(first, first if second is None else second, objective)


class Network(nn.Module):
    def __init__(self, encoders: list[Encoder], plan: Plan, sides: int, own: Code | None) -> None:
        super().__init__()
        self.towers = encoders
        self.encoders = nn.ModuleList(encoders)
        objective = saved_as(plan.objective, own)
        assert objective is not None
        self.objective = objective(plan, encoders, sides)
        if isinstance(self.objective, OwnLoss):
            self.objective.function = copy.deepcopy(own) if isinstance(own, nn.Module) else own

    def forward(self, views: list[Batch]) -> Tensor:
        return self.objective.outputs(self.towers, views)

    def tower(self, side: int) -> Encoder:
        return self.towers[min(side, len(self.towers) - 1)]

    def head(self, side: int) -> nn.Module:
        return self.objective.heads[min(side, len(self.objective.heads) - 1)]

    def project(self, batch: Batch, side: int) -> Tensor:
        projected: Tensor = self.head(side)(self.tower(side)(batch))
        return projected

    def after_step(self, progress: float) -> None:
        self.objective.after_step(self.towers, progress)

    def usual_groups(self) -> list[Group]:
        """At the encoders' own rates. The first group's is what the plan calls the rate."""
        groups = [group for encoder in self.towers for group in encoder.groups()]
        if self.plan.capped:
            steps = max(self.plan.steps, 1)
            groups = [g._replace(rate=min(g.rate, g.reach / steps)) for g in groups]
        heads = Group("adam", trainable(self.objective.parameters()), self.towers[0].head_rate)
        return [*groups, heads]

    def groups(self) -> list[Group]:
        plan, usual = self.plan, self.usual_groups()
        if plan.optimiser != "auto":
            return [Group(plan.optimiser, trainable(self.parameters()), plan.learning_rate)]
        scale = (plan.learning_rate or usual[0].rate) / usual[0].rate
        return [group._replace(rate=group.rate * scale) for group in usual]

    @property
    def plan(self) -> Plan:
        return self.objective.plan

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device
