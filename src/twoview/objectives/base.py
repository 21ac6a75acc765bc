"""The protocol of an objective, and the heads that most of them share."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from twoview.aliases import Json, Rows
from twoview.encoders.base import Batch, Encoder
from twoview.errors import InputError
from twoview.plan import Plan

Metrics = dict[str, Tensor]  # The loss, and whatever else is worth watching


class Known(NamedTuple):
    """What a loss knows of its batch besides the vectors."""

    ids: Tensor | None = None
    labels: Tensor | None = None
    gather: bool = False


def mlp(inputs: int, hidden: int, outputs: int, normed: bool) -> nn.Module:
    middle = [nn.BatchNorm1d(hidden)] if normed else []
    return nn.Sequential(nn.Linear(inputs, hidden), *middle, nn.ReLU(), nn.Linear(hidden, outputs))


def through(towers: Sequence[nn.Module] | nn.ModuleList, inputs: Sequence[Batch]) -> list[Tensor]:
    """Each input through its own tower, or through the only one."""
    return [towers[min(side, len(towers) - 1)](given) for side, given in enumerate(inputs)]


def as_pairs(outputs: list[Tensor]) -> Tensor:
    """(pairs, 2, width), from two towers' outputs or from one tower's two halves."""
    return torch.stack(outputs if len(outputs) == 2 else outputs[0].chunk(2), 1)


class Objective(nn.Module):
    """Heads and a loss. Subclass it, and give the class to `Embedder` as `objective`.

    `part_loss` gets both views' outputs as (pairs, dimensions), and gives a "loss" and any other
    metrics. Override `head`, `outputs` or `after_step` for more, as BYOL does.

    >>> class Sharper(Objective):
    ...     def part_loss(self, a, b, temperature, known):
    ...         return {"loss": twoview.losses.nt_xent(a, b, temperature / 2, gather=known.gather)}
    >>> twoview.Embedder(objective=Sharper, steps=2, verbose=False).fit(X).plan_.objective
    'Sharper'
    """

    defaults: ClassVar[Json] = {}
    settings: ClassVar[tuple[str, ...]] = ("temperature",)  # The options that only some take
    # How the product of `factors` relates to the density ratio: it is the ratio, its `logit`
    # (the logarithm), or that up to an offset for each item (`softmax`).
    link: ClassVar[str | None] = "softmax"
    estimates_ratio: ClassVar[bool] = False  # So neither noise nor masking may be added
    uses_labels: ClassVar[bool] = False
    closed_form: ClassVar[bool] = False

    def __init__(self, plan: Plan, encoders: Sequence[Encoder], sides: int) -> None:
        super().__init__()
        self.plan = plan
        widths = [encoders[0].width, encoders[-1].width][:sides]
        self.heads = nn.ModuleList(map(self.head, widths))
        self.width = widths[0] if plan.head == "none" else plan.head_width

    def head(self, inputs: int, extra: int = 0) -> nn.Module:
        plan = self.plan
        if plan.head == "none":
            return nn.Identity()
        if plan.head == "linear":
            return nn.Linear(inputs, plan.head_width + extra)
        return mlp(inputs, plan.head_hidden, plan.head_width + extra, plan.head == "normed")

    @property
    def calibrated(self) -> bool:
        """Whether training alone makes the critic the density ratio."""
        return False

    def outputs(self, encoders: Sequence[Encoder], views: list[Batch]) -> Tensor:
        """All that the loss needs of each pair. Nothing in here may mix one pair with another."""
        return as_pairs(through(self.heads, through(encoders, views)))

    def parts(self, outputs: Tensor) -> Iterator[tuple[Tensor, Tensor, float]]:
        """Both sides of each part of the head's output, with the part's temperature."""
        temperatures = self.plan.temperatures
        for part, temperature in zip(
            outputs.chunk(len(temperatures), 2), temperatures, strict=False
        ):
            first, second = part.unbind(1)
            yield first, second, temperature

    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        raise InputError(f"The objective {type(self).__name__} needs a method part_loss, or loss.")

    def loss(self, outputs: Tensor, known: Known) -> Metrics:
        given = (self.part_loss(*part, known) for part in self.parts(outputs))
        found = [one if isinstance(one, dict) else {"loss": one} for one in given]
        return {name: torch.stack([part[name] for part in found]).mean() for name in found[0]}

    def chance(self, pairs: int) -> float:
        """The loss of the best model that ignores its input."""
        device = next(self.parameters(), torch.empty(0)).device
        constant = torch.ones(pairs, 2, self.width, device=device)
        labels = torch.arange(pairs, device=device) if self.uses_labels else None
        with torch.no_grad():
            return float(self.loss(constant, Known(labels=labels))["loss"].nan_to_num())

    def space(self, projected: Tensor, side: int) -> Tensor:
        """A head's output as vectors that can be compared, across the two sides too."""
        parts = projected.chunk(len(self.plan.temperatures), 1)
        return torch.cat([normalize(part) for part in parts], 1) / math.sqrt(len(parts))

    def factors(self, projected: Tensor, side: int) -> Tensor:
        """Vectors whose product across the sides is the critic's score."""
        parts = self.space(projected, side).chunk(len(self.plan.temperatures), 1)
        scaled = zip(parts, self.plan.temperatures, strict=False)
        return torch.cat([part / temperature**0.5 for part, temperature in scaled], 1)

    def after_step(self, encoders: Sequence[Encoder], progress: float) -> None:
        pass

    def solve(
        self, first: Tensor, second: Tensor, groups: Rows, names: list[list[str]]
    ) -> Callable[[], str]:
        """For `closed_form`: set the heads from both sides' features. The result sums up."""
        raise NotImplementedError
