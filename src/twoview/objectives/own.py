"""A user's loss function as an objective."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from twoview.encoders.base import Code
from twoview.errors import InputError
from twoview.losses.gathering import gather_rows
from twoview.objectives.base import Known, Metrics, Objective


def parameters_of(function: Code) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(getattr(function, "forward", function)).parameters
    except ValueError:  # Built-in functions have no signature
        return {}


def temperature_of(function: object) -> float | None:
    """The default of a loss function that has one."""
    found = (
        parameters_of(function).get("temperature")
        if callable(function) and not isinstance(function, type)
        else None
    )
    return float(found.default) if found and isinstance(found.default, int | float) else None


class OwnLoss(Objective):
    """The function is needed for training alone, so the run opens without it."""

    link = None  # Nothing is known of what its scores mean
    function: Code | None  # A module's parameters are trained with the heads

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        if self.function is None:
            for name in [name for name in weights if name.startswith(f"{prefix}function.")]:
                del weights[name]
        super()._load_from_state_dict(weights, prefix, *rest)

    def chance(self, pairs: int) -> float:
        return math.nan if self.function is None else super().chance(pairs)

    def part_loss(self, a: Tensor, b: Tensor, temperature: float, known: Known) -> Metrics:
        assert self.function is not None
        takes, ids, labels = parameters_of(self.function), known.ids, known.labels
        if known.gather and "gather" not in takes:
            a, b = gather_rows(a), gather_rows(b)
            ids, labels = (None if keys is None else gather_rows(keys) for keys in (ids, labels))
        if self.uses_labels:
            labels = torch.arange(len(a), device=a.device) if labels is None else labels
            a, b, ids = torch.cat([a, b]), labels.repeat(2), None if ids is None else ids.repeat(2)
        offered = {"temperature": temperature, "ids": ids, "gather": known.gather}
        if "temperature" in takes and isinstance(takes["temperature"].default, Tensor):
            del offered["temperature"]
        try:
            loss = self.function(a, b, **{n: value for n, value in offered.items() if n in takes})
        except TypeError as error:
            raise InputError(
                f"A loss function is called as loss(a, b), which fails: {error}"
            ) from error
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            what = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            raise InputError(f"The loss function must give one number as a tensor, not {what}.")
        if a.requires_grad and not loss.requires_grad:
            raise InputError("The loss function's result has no gradient: do not detach it.")
        return {"loss": loss.reshape(())}


class OwnLabelledLoss(OwnLoss):
    """Called as loss(vectors, labels), on both views of each item."""

    uses_labels = True
