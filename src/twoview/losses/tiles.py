"""The primitives in plain PyTorch, one cache-sized tile of the similarity matrix at a time.

No more than a few tiles are alive at once, so memory is linear in the batch.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

LOG2_E = math.log2(math.e)  # Logits are kept in bits, because exp2 is several times faster
EMPTY = -1e30  # Stands for log 0, and unlike -inf gives no NaN when subtracted from itself
_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def tile_size(like: Tensor) -> int:
    return 1024 if like.is_cpu else 4096


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T. With AVX-512, oneDNN is up to twice as fast as the default BLAS."""
    if _ONEDNN and left.is_cpu and left.dtype == torch.float32 and left.numel() >= 1 << 14:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
        return result
    return left @ right.T


class Pairs(NamedTuple):
    """The pairs (a_i, b_j) that count, and this process's share of them."""

    a: Tensor
    b: Tensor | None
    period: int
    ids: Tensor | None
    labels: Tensor | None
    rank: int
    world: int

    @property
    def right(self) -> Tensor:
        return self.a if self.b is None else self.b

    @property
    def longest(self) -> int:
        return max(len(self.a), len(self.right))

    def tiles(self) -> Iterator[tuple[slice, slice]]:
        """This process's tiles. Of a symmetric matrix, only the upper triangle is visited."""
        size = min(tile_size(self.a), math.ceil(self.longest / self.world))

        def spans(start: int, count: int) -> Iterator[slice]:
            return (slice(at, min(at + size, count)) for at in range(start, count, size))

        every = (
            (rows, columns)
            for rows in spans(0, len(self.a))
            for columns in spans(rows.start if self.b is None else 0, len(self.right))
        )
        return islice(every, self.rank, None, self.world)

    def mask(self, tile: Tensor, rows: slice, columns: slice, value: float) -> Tensor:
        """Overwrite the entries of the pairs that are left out."""
        for shift in (-self.period, 0, self.period) if self.period else ():
            offset = rows.start - columns.start + shift
            if -tile.shape[0] < offset < tile.shape[1]:
                tile.diagonal(offset).fill_(value)
        if self.ids is not None and self._share_an_id(self.ids[rows], self.ids[columns]):
            equal = self.ids[rows, None] == self.ids[columns]
            if self.labels is not None:
                equal &= self.labels[rows, None] != self.labels[columns]
            tile.masked_fill_(equal, value)
        return tile

    @staticmethod
    def _share_an_id(left: Tensor, right: Tensor) -> bool:
        return not left.is_cpu or bool(torch.isin(left, right).any())

    def mirrored(self, rows: slice, columns: slice) -> bool:
        """Whether the tile's columns are the same items as its rows."""
        return self.b is None and rows == columns


def _log2_sum(bits: Tensor, dim: int) -> Tensor:
    top = bits.amax(dim, keepdim=True)
    return _exp2(bits - top).sum(dim).log2_().add_(top.squeeze(dim))


def _exp2(bits: Tensor) -> Tensor:
    # The lower limit avoids slow subnormal numbers; the upper one only meets masked entries.
    return bits.clamp_(-60 if bits.dtype == torch.float32 else -500, 60).exp2_()


def log_sums(pairs: Pairs, bounded: bool, keep: bool) -> list[Tensor]:
    """The log-sum-exp of each row and column, and the only tile if it is to be kept."""
    left = pairs.a * LOG2_E
    sums = left.new_full((2, pairs.longest), 0.0 if bounded else EMPTY)
    of_rows, of_columns = sums[0], sums[0 if pairs.b is None else 1]
    tile = left
    for rows, columns in pairs.tiles():
        tile = product(left[rows], pairs.right[columns])
        tile = pairs.mask(tile.exp2_() if bounded else tile, rows, columns, 0 if bounded else EMPTY)
        sides = [(of_rows[rows], 1), (of_columns[columns], 0)]
        for target, dim in sides[: 1 if pairs.mirrored(rows, columns) else 2]:
            if bounded:
                target += tile.sum(dim)
            else:
                torch.logaddexp2(target, _log2_sum(tile, dim), out=target)
    sums = sums.log_().clamp_(min=EMPTY) if bounded else sums.div_(LOG2_E)
    return [sums, tile if keep else left.new_empty(0, len(left))]


def log_sums_backward(
    pairs: Pairs, bounded: bool, sums: Tensor, weights: Tensor, kept: Tensor
) -> list[Tensor]:
    """Each entry's gradient is its softmax share of its row and of its column, weighted."""
    a, b, side = pairs.a, pairs.right, 0 if pairs.b is None else 1
    left, of_a = a * LOG2_E, a.new_zeros(a.shape)
    of_b = of_a if pairs.b is None else b.new_zeros(b.shape)
    if bounded:
        weights = weights * sums.neg().clamp_(max=60).exp_()
    else:
        sums = sums * LOG2_E
    for rows, columns in pairs.tiles():
        by_row, by_column = weights[0, rows, None], weights[side, columns]
        if len(kept):
            tile = (by_row + by_column).mul_(kept)
        else:
            tile = product(left[rows], b[columns])
            if bounded:
                tile.exp2_().mul_(by_row + by_column)
            else:
                shares = _exp2(tile - sums[0, rows, None]).mul_(by_row)
                tile = shares.addcmul_(_exp2(tile.sub_(sums[side, columns])), by_column)
            pairs.mask(tile, rows, columns, 0)
        of_a[rows] += product(tile, b[columns].T)
        if not pairs.mirrored(rows, columns):
            of_b[columns] += product(a[rows].T, tile.T).T
    return [of_a] if pairs.b is None else [of_a, of_b]


def _sum_log1p(values: Tensor, folds: int) -> Tensor:
    """Σ log(1 + v). Each fold halves the logarithms, by (1+u)(1+v) = 1 + (u + v + uv)."""
    for _ in range(folds):
        if values.shape[1] % 2 == 0:
            first, second = values.chunk(2, dim=1)
            values = first.addcmul_(first, second).add_(second)
    return values.log1p_().sum()


def _softplus(tile: Tensor) -> tuple[Tensor, Tensor]:
    scratch = tile.clamp(min=0)
    rise, slope = scratch.sum(), torch.sigmoid(tile, out=scratch)
    return rise + _sum_log1p(tile.abs_().mul_(-LOG2_E).exp2_(), folds=3), slope


def _log1p(tile: Tensor) -> tuple[Tensor, Tensor]:
    slope = tile.add(1).reciprocal_()
    return tile.log1p_().sum(), slope


def _square(tile: Tensor) -> tuple[Tensor, Tensor]:
    return tile.square().sum(), tile.mul_(2)


# Each gives a tile's sum and slopes. Beside it stands an input at which its value is zero.
FUNCTIONS = {"softplus": (_softplus, EMPTY), "log1p": (_log1p, 0.0), "square": (_square, 0.0)}


def require_positive(pairs: Pairs, lowest: Tensor) -> None:
    if ((lowest < 0) | ((pairs.a * pairs.right).sum(1).min() <= 0)).item():
        raise ValueError("The direct loss needs positive scores: end both heads in softplus.")


def total(pairs: Pairs, function: str, bias: Tensor, gradients: bool) -> list[Tensor]:
    """The sum of a function over the pairs, then its gradients for the bias, `a` and `b`."""
    a, b, (evaluate, neutral) = pairs.a, pairs.right, FUNCTIONS[function]
    exact = torch.float64 if a.is_cpu else a.dtype
    value, of_bias = a.new_zeros((), dtype=exact), a.new_zeros((), dtype=exact)
    of_a, of_b, lowest = a.new_zeros(a.shape), b.new_zeros(b.shape), a.new_zeros(())
    for rows, columns in pairs.tiles():
        tile = pairs.mask(product(a[rows], b[columns]).add_(bias), rows, columns, neutral)
        if function == "log1p":
            lowest = torch.minimum(lowest, tile.amin())
        part, slope = evaluate(tile)
        value += part
        if gradients:
            of_bias += pairs.mask(slope, rows, columns, 0).sum()
            of_a[rows] += product(slope, b[columns].T)
            of_b[columns] += product(a[rows].T, slope.T).T
    if function == "log1p":
        require_positive(pairs, lowest)
    return [value.to(a), of_bias.to(a), of_a, of_b] if gradients else [value.to(a)]
