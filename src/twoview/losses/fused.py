"""The primitives as Triton kernels, in which a tile never leaves the chip.

A program owns a block of rows and walks along the columns. What the columns need comes from a
second launch with the sides swapped, so there are no atomics and results are repeatable.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from twoview.losses import tiles
from twoview.losses.tiles import Pairs

BLOCK, STAGES = 64, 2  # A third stage would not fit in shared memory
MODES = {"log_sums": 0, "softmax": 1, "softplus": 2, "log1p": 3, "square": 4}


def _walk(
    left: tl.tensor,
    right: tl.tensor,
    ids: tl.tensor,
    labels: tl.tensor,
    row_terms: tl.tensor,
    column_terms: tl.tensor,
    out_rows: tl.tensor,
    out_gradient: tl.tensor,
    count: tl.tensor,
    period: tl.tensor,
    rank: tl.tensor,
    world: tl.tensor,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
    MODE: tl.constexpr,
    HAS_IDS: tl.constexpr,
    HAS_LABELS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    wanted = tl.program_id(1) * DEPTH + tl.arange(0, DEPTH)  # The gradient's dimensions
    in_rows = rows < count
    top = tl.full((BLOCK,), -1e30, tl.float32)
    value, slopes = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    gradient = tl.zeros((BLOCK, DEPTH), tl.float32)
    # Tile (i, j) belongs to process (i + j) mod world, whichever side is walked.
    first = (rank + (world - 1) * tl.program_id(0)) % world
    for block in range(first, tl.cdiv(count, BLOCK), world):
        columns = block * BLOCK + tl.arange(0, BLOCK)
        in_columns = columns < count
        tile = tl.zeros((BLOCK, BLOCK), tl.float32)
        for start in range(0, WIDTH, DEPTH):
            dims = (start + tl.arange(0, DEPTH))[None, :]
            x = tl.load(left + rows[:, None] * WIDTH + dims, in_rows[:, None] & (dims < WIDTH), 0.0)
            at = right + columns[:, None] * WIDTH + dims
            y = tl.load(at, in_columns[:, None] & (dims < WIDTH), 0.0)
            tile = tl.dot(x, tl.trans(y), tile, input_precision=PRECISION)
        counts = in_columns[None, :] & ((rows % period)[:, None] != (columns % period)[None, :])
        if HAS_IDS:
            apart = tl.load(ids + rows, in_rows)[:, None] != tl.load(ids + columns, in_columns)
            if HAS_LABELS:
                label = tl.load(labels + rows, in_rows)[:, None]
                apart |= label == tl.load(labels + columns, in_columns)
            counts &= apart

        if MODE == 0:
            higher = tl.maximum(top, tl.max(tl.where(counts, tile, -1e30), 1))
            terms = tl.exp(tl.where(counts, tile - higher[:, None], -1e30))
            value = value * tl.exp(top - higher) + tl.sum(terms, 1)
            top = higher
        else:
            if MODE == 1:  # The terms are each side's log-sums, followed by their weights
                by_row = tl.minimum(tile - tl.load(row_terms + rows, in_rows, 0.0)[:, None], 1.0)
                by_column = tl.minimum(tile - tl.load(column_terms + columns, in_columns, 0.0), 1.0)
                slope = tl.exp(by_row) * tl.load(row_terms + count + rows, in_rows, 0.0)[:, None]
                slope += tl.exp(by_column) * tl.load(
                    column_terms + count + columns, in_columns, 0.0
                )
            else:  # The only term is the bias
                tile = tl.where(counts, tile + tl.load(row_terms), 0.0)
                top = tl.maximum(top, tl.max(-tile, 1))
                if MODE == 4:
                    terms, slope = tile * tile, 2 * tile
                else:
                    small = tl.exp(-tl.abs(tile)) if MODE == 2 else tl.abs(tile)
                    series = small * (1 - small * (0.5 - small / 3))
                    terms, slope = (
                        tl.where(small < 0.01, series, tl.log(1 + small)),
                        1 / (1 + small),
                    )
                    if MODE == 2:
                        terms += tl.maximum(tile, 0.0)
                        slope *= tl.where(tile < 0, small, 1.0)
                value += tl.sum(tl.where(counts, terms, 0.0), 1)
            slope = tl.where(counts, slope, 0.0)
            slopes += tl.sum(slope, 1)
            at = right + columns[:, None] * WIDTH + wanted[None, :]
            y = tl.load(at, in_columns[:, None] & (wanted[None, :] < WIDTH), 0.0)
            gradient = tl.dot(slope, y, gradient, input_precision=PRECISION)

    if MODE == 0:
        value = top + tl.log(tl.maximum(value, 1e-30))
    else:
        at = out_gradient + rows[:, None] * WIDTH + wanted[None, :]
        tl.store(at, gradient, in_rows[:, None] & (wanted[None, :] < WIDTH))
    if tl.program_id(1) == 0:
        tl.store(out_rows + rows, value, in_rows)
        tl.store(out_rows + count + rows, slopes, in_rows)
        tl.store(out_rows + 2 * count + rows, -top, in_rows)


walk = triton.jit(_walk)


def constants(mode: str, width: int, has_ids: bool, has_labels: bool) -> dict[str, Any]:
    return {
        "WIDTH": width,
        "DEPTH": min(max(triton.next_power_of_2(width), 16), 128),
        "BLOCK": BLOCK,
        "MODE": MODES[mode],
        "HAS_IDS": has_ids,
        "HAS_LABELS": has_labels,
        # Three TF32 products give float32's accuracy on tensor cores.
        "PRECISION": "tf32x3" if torch.get_float32_matmul_precision() == "highest" else "tf32",
    }


def _launch(pairs: Pairs, mode: str, swap: bool, *terms: Tensor) -> tuple[Tensor, Tensor]:
    """For each row its value, slope sum and lowest entry; and the rows' gradient."""
    left, right = (pairs.right, pairs.a) if swap else (pairs.a, pairs.right)
    count, width = left.shape
    of_rows, gradient = left.new_empty(3, count), left.new_empty(count, width)
    fixed = constants(mode, width, pairs.ids is not None, pairs.labels is not None)
    slices = 1 if mode == "log_sums" else triton.cdiv(width, fixed["DEPTH"])
    keys = [of_rows if given is None else given for given in (pairs.ids, pairs.labels)]
    with torch.cuda.device_of(left):
        walk[triton.cdiv(count, BLOCK), slices](
            left.contiguous(),
            right.contiguous(),
            *keys,
            *(terms or (of_rows, of_rows)),
            of_rows,
            gradient,
            count,
            pairs.period,
            pairs.rank,
            pairs.world,
            num_stages=STAGES,
            **fixed,
        )
    return of_rows, gradient


def _swaps(pairs: Pairs) -> list[bool]:
    return [False] if pairs.b is None else [False, True]


def log_sums(pairs: Pairs, bounded: bool, keep: bool) -> list[Tensor]:
    sums = [_launch(pairs, "log_sums", swap)[0][0] for swap in _swaps(pairs)]
    count = len(pairs.a)
    return [torch.stack([sums[0], sums[-1]]), pairs.a.new_empty(count * keep, count)]


def log_sums_backward(
    pairs: Pairs, bounded: bool, sums: Tensor, weights: Tensor, kept: Tensor
) -> list[Tensor]:
    terms = [torch.cat([sums[side], weights[side]]) for side in range(len(_swaps(pairs)))]
    return [
        _launch(pairs, "softmax", swap, terms[swap], terms[swap - 1])[1] for swap in _swaps(pairs)
    ]


def total(pairs: Pairs, function: str, bias: Tensor, gradients: bool) -> list[Tensor]:
    (values, slopes, lowest), of_a = _launch(pairs, function, False, bias, bias)
    if function == "log1p":
        tiles.require_positive(pairs, lowest.min())
    if not gradients:
        return [values.sum()]
    return [values.sum(), slopes.sum(), of_a, _launch(pairs, function, True, bias, bias)[1]]
