"""Collectives with exact adjoints.

Every process ends with the same loss, and the backward pass differentiates the sum of those
losses. The mean of the processes' parameter gradients is therefore the true gradient.
"""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def place(gather: bool = True) -> tuple[int, int]:
    """This process's rank, and how many processes share the work."""
    if gather and dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    return 0, 1


def refuse_second_derivatives() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("twoview's losses have no second derivatives: drop create_graph=True.")


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, counts: list[int]) -> Tensor:
        padded = rows.new_zeros(max(counts), *rows.shape[1:])
        padded[: len(rows)] = rows
        parts = [torch.empty_like(padded) for _ in counts]
        dist.all_gather(parts, padded)
        ctx.counts = counts
        return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        refuse_second_derivatives()
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.split(ctx.counts)[dist.get_rank()], None


def gather_rows(rows: Tensor, counts: list[int] | None = None) -> Tensor:
    """The rows of all processes, in rank order. Their numbers may differ, and may be zero."""
    rank, world = place()
    if world == 1:
        return rows
    if counts is None:
        sizes = torch.zeros(world, dtype=torch.int64, device=rows.device)
        sizes[rank] = len(rows)
        dist.all_reduce(sizes)
        counts = sizes.tolist()
    gathered: Tensor = _Gather.apply(rows, counts)
    return gathered
