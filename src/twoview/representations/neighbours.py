"""The neighbours pair rule: an item goes with the nearest ones of an unlabelled pool.

Three times over, z ← 0.3 f + 0.7 × the mean z of the neighbours. The pool is fixed and bounded, so
an item's vector does not depend on its batch, and time is linear in the number of items.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from twoview.aliases import Floats, Json, Rows
from twoview.encoders.base import Batch
from twoview.kinds.base import Prepared
from twoview.representations.base import Representation, constant, product
from twoview.representations.fixed import Derived

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

OWN_SHARE, ROUNDS = 0.3, 3
MOST_KEY_DIMENSIONS = 256


class Nearest(NamedTuple):
    rows: Tensor
    weights: Tensor  # They sum to 1
    distances: Tensor  # Squared

    def matrix(self, count: int, weights: Tensor | None = None) -> csr_array:
        """(queries, pool): its product with the pool's values is the neighbours' mean."""
        values, starts = self.weights if weights is None else weights, np.arange(len(self.rows) + 1)
        parts = values.numpy().ravel(), self.rows.numpy().ravel(), starts * self.rows.shape[1]
        return csr_array(parts, (len(self.rows), count))


def _nearest(queries: Tensor, keys: Tensor, count: int | None = None) -> Nearest:
    # In a small pool, ten would span classes.
    count = min(count or min(len(keys) // 25 + 2, 11), len(keys))
    lengths = keys.square().sum(1)
    found, rows = torch.addmm(-lengths, queries, keys.T, alpha=2).topk(count)
    distances = (queries.square().sum(1, keepdim=True) - found).clamp(min=0)
    # A weight fades out as its neighbour nears the last place, so rounding cannot cause a jump.
    reach = distances[:, -1:]
    weights = ((reach - distances) / (0.05 * reach + 1e-4)).clamp(max=1) + 1e-6
    return Nearest(rows, weights / weights.sum(1, keepdim=True), distances)


def nearest(queries: Floats, keys: Floats, count: int | None = None) -> Nearest:
    parts = torch.from_numpy(queries).split(max((1 << 22) // len(keys), 1))
    found = (_nearest(part, torch.from_numpy(keys), count) for part in parts)
    return Nearest(*map(torch.cat, zip(*found, strict=True)))


def leading_axes(vectors: Floats, most: int, share: float = 1.0) -> Floats:
    """Principal axes of centred vectors: `most`, or fewer that hold this share of variance."""
    sample = vectors[:: len(vectors) // 6000 + 1]
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(float))
    needed = np.searchsorted(np.cumsum(variances[::-1].clip(0)), share * variances.sum()) + 1
    axes = axes[:, ::-1][:, : most if share == 1 else min(most, needed)]
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(0)[None], 0))
    return np.ascontiguousarray(axes * signs, np.float32)


def smoothed(own: Floats, means: csr_array, values: Floats) -> Floats:
    return np.asarray(OWN_SHARE * own + (1 - OWN_SHARE) * (means @ values))


def all_but_last_round(vectors: Floats, means: csr_array) -> Floats:
    values = vectors
    for _ in range(ROUNDS - 1):
        values = smoothed(vectors, means, values)
    return values


@dataclass(eq=False)
class Neighbours(Derived):
    axes: Floats  # To the few dimensions in which neighbours are sought
    keys: Floats  # The pool in those
    values: Floats

    @classmethod
    def fit(cls, name: str, source: Representation, pool: Floats) -> Self:
        axes = leading_axes(pool, MOST_KEY_DIMENSIONS, 0.97)
        keys = pool @ axes
        values = all_but_last_round(pool, nearest(keys, keys).matrix(len(keys)))
        return cls(name, source.kind, source, axes, keys, values)

    @property
    def width(self) -> int:
        return self.source.width

    def of_vectors(self, own: Floats) -> Floats:
        means = nearest(product(own, self.axes), self.keys).matrix(len(self.keys))
        return smoothed(own, means, self.values)

    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        return self.of_vectors(self.source.dense(given, rows))

    def of_batch(self, batch: Batch) -> Tensor:
        own = self.source.of_batch(batch)
        found = _nearest(own @ constant(self.axes, own), constant(self.keys, own))
        mean = (constant(self.values, own)[found.rows] * found.weights[:, :, None]).sum(1)
        return OWN_SHARE * own + (1 - OWN_SHARE) * mean

    def save(self, archive: "Writer") -> Json:
        arrays = {name: archive.array(getattr(self, name)) for name in ("axes", "keys", "values")}
        return {"of": archive.representation(self.source)} | arrays

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        source = archive.representations[saved["of"]]
        axes, keys, values = (archive.array(saved[name]) for name in ("axes", "keys", "values"))
        return cls(saved["name"], source.kind, source, axes, keys, values)
