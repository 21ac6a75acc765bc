"""Checking, widening and normalising what the losses are given."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from twoview.losses.gathering import gather_rows, refuse_second_derivatives

Number = float | Tensor
Ids = Tensor | Sequence[int] | None


def matrices(*given: Tensor, gather: bool) -> list[Tensor]:
    """The inputs in one float type of at least 32 bits, from all processes if asked."""
    if any(x.ndim != 2 or x.shape != given[0].shape for x in given):
        shapes = " and ".join(str(tuple(x.shape)) for x in given)
        raise ValueError(f"Expected matrices of one shape (rows, dimensions), not {shapes}.")
    dtype = torch.float64 if any(x.dtype == torch.float64 for x in given) else torch.float32
    widened = [gather_rows(x.to(dtype)) if gather else x.to(dtype) for x in given]
    if not len(widened[0]):
        raise ValueError("The batch is empty: a loss needs at least one row.")
    return widened


def extra_negatives(anchors: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
    count, width = anchors.shape
    if (
        negatives.shape[-1:] != (width,)
        or negatives.shape[:-2] not in ((), (count,))
        or negatives.ndim < 2
    ):
        raise ValueError(
            f"The negatives must be (M, {width}) or ({count}, k, {width}), "
            f"not {tuple(negatives.shape)}."
        )
    dtype = torch.promote_types(anchors.dtype, torch.float32)
    return anchors.to(dtype), negatives.to(dtype)


def row_keys(keys: Ids, rows: Tensor, gather: bool) -> Tensor | None:
    """Ids or labels as one int64 a row."""
    if keys is None:
        return None
    keys = torch.as_tensor(keys, device=rows.device)
    if keys.shape != rows.shape[:1] or (keys.is_floating_point() and len(keys)):
        raise ValueError(
            f"Ids and labels must be {len(rows)} integers, one a row, "
            f"not {keys.dtype} of shape {tuple(keys.shape)}."
        )
    keys = keys.long().contiguous()
    return gather_rows(keys) if gather else keys


def strangers(keys: Tensor | None, rows: Tensor) -> Tensor:
    """For each row, how many rows have another key."""
    if keys is None:
        return rows.new_full((len(rows),), len(rows) - 1)
    ordered = keys.sort().values
    equal = torch.searchsorted(ordered, keys, right=True) - torch.searchsorted(ordered, keys)
    return (len(rows) - equal).to(rows.dtype)


class _Scaled(torch.autograd.Function):
    """Rows of a given length. By hand, since autograd's many small steps dominate a small batch."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, length: float) -> Tensor:
        norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        # Dividing a zero row by 1, not by a tiny number, keeps its gradient within half precision.
        scales = length / torch.threshold(norms, 1e-12, 1.0)
        scaled: Tensor = rows * scales
        ctx.save_for_backward(scaled, scales)
        ctx.length = length
        return scaled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        refuse_second_derivatives()
        scaled, scales = ctx.saved_tensors
        along = (gradient * scaled).sum(1, keepdim=True)
        return torch.addcmul(gradient, scaled, along, value=-(ctx.length**-2)).mul_(scales), None


def unit(rows: Tensor, temperature: Number = 1.0) -> Tensor:
    """Rows of length 1/√t, so that their products are logits. A zero row stays zero."""
    if isinstance(temperature, Tensor):
        return unit(rows) * temperature.to(rows.dtype).reshape(()).rsqrt()
    if not temperature > 0:
        raise ValueError(f"The temperature must be positive, not {temperature}.")
    scaled: Tensor = _Scaled.apply(rows, temperature**-0.5)
    return scaled
