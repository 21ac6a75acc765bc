"""The two quadratic operations behind every loss, with their gradients.

Each is a registered operator, so `torch.compile` keeps it whole rather than unrolling its tiles.
The pair (i, j) is left out where i ≡ j modulo `period`, or where the ids are equal and the
labels, if given, are not. With period 0 every pair counts, and the sides may differ in length.
A process takes its share of the tiles, and the shares are joined here.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from twoview.losses import tiles
from twoview.losses.gathering import gather_rows, place, refuse_second_derivatives
from twoview.losses.inputs import Number

# With |logit| ≤ 40, sums of exponentials fit float32 without a running maximum.
LOWEST_BOUNDED_TEMPERATURE = 0.025

_PAIRS = "Tensor a, Tensor? b, int period, Tensor? ids, Tensor? labels, int rank, int world"


def _register(name: str, arguments: str, shapes: Callable[..., list[Tensor]]) -> None:
    def run(a: Tensor, *rest: Any) -> Any:
        fused = os.environ.get("TWOVIEW_TRITON") == "1" and a.dtype == torch.float32 and rest[1]
        backend = import_module("twoview.losses.fused") if fused else tiles
        with torch.autocast(a.device.type, enabled=False):
            return getattr(backend, name)(tiles.Pairs(a, *rest[:6]), *rest[6:])

    torch.library.define(f"twoview::{name}", f"({_PAIRS}, {arguments}) -> Tensor[]")
    torch.library.impl(f"twoview::{name}", "default", run)
    torch.library.impl(f"twoview::{name}", "meta", shapes)


def _like(*tensors: Tensor) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in tensors]


_register(
    "log_sums",
    "bool bounded, bool keep",
    lambda a, b, *rest: [
        a.new_empty(2, max(len(a), 0 if b is None else len(b))),
        a.new_empty(len(a) * rest[-1], len(a)),
    ],
)
_register(
    "log_sums_backward",
    "bool bounded, Tensor sums, Tensor weights, Tensor kept",
    lambda a, b, *_: _like(a) if b is None else _like(a, b),
)
_register(
    "total",
    "str function, Tensor bias, bool gradients",
    lambda a, b, *rest: _like(rest[-2], rest[-2], a, b) if rest[-1] else _like(rest[-2]),
)


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor | None, rule: Any, bounded: bool) -> Any:
        # A batch that is one tile keeps it for the backward pass.
        keep = bounded and len(a) <= tiles.tile_size(a) and rule[-1] == 1 and rule[0] > 0
        sums, kept = torch.ops.twoview.log_sums(a, b, *rule, bounded, keep)
        ctx.save_for_backward(a, b, sums, kept)
        ctx.rule, ctx.bounded = rule, bounded
        return sums

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> Any:
        refuse_second_derivatives()
        a, b, sums, kept = ctx.saved_tensors
        found = torch.ops.twoview.log_sums_backward(
            a, b, *ctx.rule, ctx.bounded, sums, weights.contiguous(), kept
        )
        return found[0], None if b is None else found[1], None, None


class _PairSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bias: Tensor, rule: Any, *how: Any) -> Any:
        function, gradients = how
        total, *found = torch.ops.twoview.total(a, b, *rule, function, bias, gradients)
        ctx.save_for_backward(*found)
        return total

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> Any:
        refuse_second_derivatives()
        of_bias, of_a, of_b = ctx.saved_tensors
        return weight * of_a, weight * of_b, weight * of_bias, None, None, None


def log_sum_exp(
    a: Tensor,
    b: Tensor | None,
    temperature: Number,
    period: int,
    ids: Tensor | None,
    labels: Tensor | None,
    gather: bool,
) -> tuple[Tensor, Tensor]:
    """log Σ exp(a_i·b_j) along each row and each column, for products within ±1/temperature.

    `b=None` pairs `a` with itself at half the cost. An empty sum gives a huge negative number.
    """
    if isinstance(temperature, Tensor):  # Reading it would stall a GPU or break a compiled graph
        readable = temperature.is_cpu and not torch.compiler.is_compiling()
        temperature = temperature.item() if readable else 0.0
    rank, world = place(gather)
    rule = (period, ids, None if ids is None else labels, rank, world)
    sums = _LogSumExp.apply(a, b, rule, temperature >= LOWEST_BOUNDED_TEMPERATURE)
    if world > 1:
        sums = gather_rows(sums[None], [1] * world).logsumexp(0)
    rows, columns = sums.unbind()
    return rows, columns


def pair_sum(
    function: str, a: Tensor, b: Tensor, bias: Number, ids: Tensor | None, gather: bool
) -> Tensor:
    """Σ function(a_i·b_j + bias) over false pairs. The gradients are taken in the same pass."""
    offset = bias.to(a).reshape(()) if isinstance(bias, Tensor) else a.new_full((), bias)
    gradients = torch.is_grad_enabled() and any(x.requires_grad for x in (a, b, offset))
    rank, world = place(gather)
    rule = (len(a), ids, None, rank, world)
    total: Tensor = _PairSum.apply(a, b, offset, rule, function, gradients)
    return gather_rows(total[None], [1] * world).sum() if world > 1 else total
