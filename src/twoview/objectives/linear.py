"""CCA as an objective: linear heads on fixed features, solved in closed form."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from twoview import losses
from twoview.aliases import Rows
from twoview.encoders.base import Encoder
from twoview.multiview import canonical
from twoview.objectives.base import Known, Metrics, Objective
from twoview.plan import Plan


class LinearCCA(Objective):
    settings = ()
    link = "logit"
    closed_form = True

    def __init__(self, plan: Plan, encoders: Sequence[Encoder], sides: int) -> None:
        super().__init__(plan, encoders, sides)
        widths = encoders[0].width, encoders[-1].width
        self.width = min(plan.head_width, *widths)
        self.heads = nn.ModuleList(nn.Linear(width, self.width) for width in widths)
        self.correlations = nn.Buffer(torch.zeros(self.width))  # Held out

    def solve(
        self, first: Tensor, second: Tensor, groups: Rows, names: list[list[str]]
    ) -> Callable[[], str]:
        x, z = first.double().numpy(), second.double().numpy()
        found = canonical.solve(x, z, self.width, None, groups, self.plan.seed)
        for head, centre, axes in zip(self.heads, found.centres, found.weights, strict=True):
            weights = pad(torch.from_numpy(axes), (0, self.width - axes.shape[1]))
            head.load_state_dict({"weight": weights.T, "bias": -torch.from_numpy(centre) @ weights})
        self.correlations[: len(found.held_out)] = torch.from_numpy(found.held_out).clamp(0, 0.99)
        return lambda: canonical.summary(
            found, names, canonical.p_value(found, x, z, groups, self.plan.seed)
        )

    def space(self, projected: Tensor, side: int) -> Tensor:
        return projected.mul(canonical.emphasis(self.correlations))

    def factors(self, projected: Tensor, side: int) -> Tensor:
        """The PMI of Gaussians with these correlations."""
        rho = self.correlations
        gain = rho / (1 - rho**2)
        offset = -((1 - rho**2).log() / 4 + gain * rho * projected**2 / 2).sum(1, keepdim=True)
        return torch.cat(
            [projected * gain.sqrt(), pad(offset, (1, 0) if side else (0, 1), value=1.0)], 1
        )

    def loss(self, outputs: Tensor, known: Known) -> Metrics:
        a, b = (self.factors(part, side) for side, part in enumerate(outputs.unbind(1)))
        return {"loss": losses.logistic(a, b, gather=known.gather)}

    def chance(self, pairs: int) -> float:
        return math.log(2)
