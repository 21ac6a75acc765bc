"""An encoder for sparse inputs: each item is a weighted sum of rows of one table.

A step reads and updates only the rows that its batch names. Words are summed from their
subwords once a batch, however often they occur.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twoview.aliases import Rows
from twoview.encoders.base import Encoder, Group

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse = tuple[Tensor, Tensor, Tensor]  # A CSR matrix's columns, row starts and values


def _tensors(matrix: "csr_array") -> Sparse:
    columns, starts = (torch.from_numpy(x).int() for x in (matrix.indices, matrix.indptr))
    return columns, starts, torch.from_numpy(matrix.data).float()


def used_columns(matrix: "csr_array") -> tuple[Rows, "csr_array"]:
    """The columns that hold something, and the CSR matrix of those alone."""
    present = np.zeros(matrix.shape[1], bool)
    present[matrix.indices] = True
    used, position = np.flatnonzero(present), np.cumsum(present, dtype=np.int32) - 1
    parts = (matrix.data, position[matrix.indices], matrix.indptr)
    return used, type(matrix)(parts, shape=(matrix.shape[0], len(used)))


class Bags(NamedTuple):
    """The table's rows that are needed, and the matrices that sum them, innermost first."""

    rows: Tensor
    levels: list[Sparse]

    @classmethod
    def of(cls, *matrices: "csr_array") -> "Bags":
        """The product of CSR matrices, whose last has one column for each row of the table."""
        levels, used = [], None
        for matrix in matrices:
            used, compact = used_columns(matrix if used is None else matrix[used])
            levels.append(_tensors(compact))
        return cls(torch.from_numpy(used), levels[::-1])

    def to(self, device: torch.device, *, non_blocking: bool = False) -> "Bags":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=non_blocking)

        return Bags(move(self.rows), [(move(a), move(b), move(c)) for a, b, c in self.levels])


class Padded(NamedTuple):
    """The same sums as two (items, entries) tensors, which ONNX can express."""

    rows: Tensor
    weights: Tensor

    @classmethod
    def of(cls, matrix: "csr_array") -> "Padded":
        lengths = torch.from_numpy(np.diff(matrix.indptr))
        filled = torch.arange(max(int(lengths.max()), 1)) < lengths[:, None]
        rows, weights = torch.zeros(filled.shape, dtype=torch.int64), torch.zeros(filled.shape)
        rows[filled], weights[filled] = (
            torch.from_numpy(matrix.indices).long(),
            torch.from_numpy(matrix.data).float(),
        )
        return cls(rows, weights)

    def to(self, device: torch.device, *, non_blocking: bool = False) -> "Padded":
        return Padded(self.rows.to(device), self.weights.to(device))

    @classmethod
    def example(cls, count: int, rows: int, generator: torch.Generator) -> "Padded":
        shape = count, count + 6
        return cls(
            torch.randint(rows, shape, generator=generator), torch.rand(shape, generator=generator)
        )


def _product(matrix: Sparse, dense: Tensor) -> Tensor:
    columns, starts, values = matrix
    return functional.embedding_bag(
        columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class _Sum(torch.autograd.Function):
    """The backward pass is one more product, which is several times faster than torch's own."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix, ctx.count = matrix, len(dense)
        return _product(matrix, dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        columns, starts, values = ctx.matrix
        ordered, order = columns.sort(stable=True)
        owners = torch.repeat_interleave(starts.diff(), output_size=len(columns))
        edges = torch.arange(ctx.count + 1, dtype=columns.dtype, device=columns.device)
        transposed = (
            owners[order],
            torch.searchsorted(ordered, edges, out_int32=True),
            values[order],
        )
        return _product(transposed, gradient.contiguous()), None


class BagNet(Encoder):
    rate = 0.05
    keeps_start = False  # Untrained, it is a noisy copy of the raw features

    def __init__(self, rows: int, width: int, parts: int) -> None:
        super().__init__()
        # A large random start keeps each word's identity, which a fine part needs and a broad
        # part would only suffer as noise.
        sizes = torch.tensor([0.1] if parts == 1 else [0.6, 0.02]).repeat_interleave(width // parts)
        self.table = nn.Parameter(torch.empty(rows, width).uniform_(-1, 1).mul_(sizes))
        self.width, self.parts = width, parts

    def forward(self, batch: Bags | Padded) -> Tensor:
        if isinstance(batch, Padded):
            return (self.table[batch.rows] * batch.weights[:, :, None]).sum(1)
        dense = functional.embedding(batch.rows, self.table, sparse=not self.table.is_mps)
        for matrix in batch.levels:
            dense = _Sum.apply(dense, matrix)
        return dense

    def features(self, batch: Bags) -> Tensor:
        parts = self(batch).unflatten(1, (self.parts, -1))
        return functional.normalize(parts, dim=2).flatten(1) / math.sqrt(self.parts)

    def groups(self) -> list[Group]:
        return [Group("rows", [self.table], self.rate)]
