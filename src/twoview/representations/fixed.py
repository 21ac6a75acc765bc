"""Representations that training does not change: simple features, fixed encoders, projections."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from torch import Tensor, nn

from twoview.aliases import Floats, Json, Keys, Matrix, Rows
from twoview.encoders.base import Batch, Encoder
from twoview.kinds.abilities import Summarises
from twoview.kinds.base import Prepared
from twoview.representations.base import Neural, Representation, constant, product

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

MOST_CACHED_BYTES = 192 << 20
_STORING = threading.Lock()  # Not one for each cache, which could then not be pickled


@dataclass(eq=False)
class SimpleFeatures(Representation):
    """What someone would use without twoview: pixels, TF-IDF, columns or summary statistics."""

    columns: int

    @property
    def cost(self) -> int:
        return self.columns

    @property
    def width(self) -> int:
        return self.columns

    def vectors(self, given: Prepared, rows: Rows) -> Matrix:
        return self.kind.simple(given.values, rows)

    def of_batch(self, batch: Batch) -> Tensor:
        if isinstance(self.kind, Summarises) and isinstance(batch, Tensor):
            return self.kind.summary(batch)
        return super().of_batch(batch)

    def save(self, archive: "Writer") -> Json:
        return {"width": self.columns}

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        return cls(saved["name"], archive.kinds[0], saved["width"])


@dataclass(eq=False)
class FixedEncoder(Neural):
    """An encoder as it was before training: random, or pretrained and frozen."""

    encoder: Encoder

    @property
    def width(self) -> int:
        return self.encoder.feature_width

    def modules(self) -> list[nn.Module]:
        return [self.encoder]

    def of_batch(self, batch: Batch) -> Tensor:
        return self.encoder.features(batch)

    def save(self, archive: "Writer") -> Json:
        return {"weights": archive.weights(self.encoder)}

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        kind = archive.kinds[0]
        encoder = archive.module(lambda: kind.encoder(archive.modules[0], False), saved["weights"])
        return cls(saved["name"], kind, encoder)


@dataclass(eq=False)
class Derived(Representation):
    """Made from the vectors of another representation."""

    source: Representation

    @property
    def sources(self) -> list[Representation]:
        return [self.source]


@dataclass(eq=False)
class Projection(Derived):
    """A linear map: PCA, LSA or CCA."""

    axes: Floats
    centre: Floats | None = None

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        found = self.source.vectors(given, rows)
        found = found if self.centre is None else found - self.centre
        return product(found, self.axes) if isinstance(found, np.ndarray) else found @ self.axes

    def of_batch(self, batch: Batch) -> Tensor:
        found = self.source.of_batch(batch)
        centred = found if self.centre is None else found - constant(self.centre, found)
        return centred @ constant(self.axes, found)

    def save(self, archive: "Writer") -> Json:
        arrays = {"axes": archive.array(self.axes), "centre": archive.array(self.centre)}
        return {"of": archive.representation(self.source)} | arrays

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        source, centre = archive.representations[saved["of"]], archive.optional(saved["centre"])
        return cls(saved["name"], source.kind, source, archive.array(saved["axes"]), centre)


@dataclass(eq=False)
class Cached(Derived):
    """A costly representation, with the vectors of the items it has seen, by their content.

    When the store is full, it keeps the first half, which has the run's pool, and the latest.
    """

    def __post_init__(self) -> None:
        self.hashes: Keys = np.empty(0, np.uint64)
        self.stored: Floats = np.empty((0, self.width), np.float32)
        self.saved = self.known = self.hashes  # Those in the run's tensors, and in its whole folder

    @property
    def width(self) -> int:
        return self.source.width

    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        wanted = given.fingerprints[rows]
        hashes, stored = self.contents()
        found, known = np.empty((len(rows), self.width), np.float32), np.isin(wanted, hashes)
        order = np.argsort(hashes)
        found[known] = stored[order[np.searchsorted(hashes, wanted[known], sorter=order)]]
        if len(missing := np.flatnonzero(~known)):
            _, firsts, codes = np.unique(wanted[missing], return_index=True, return_inverse=True)
            places = missing[np.sort(firsts)]
            found[places] = self.source.dense(given, rows[places])
            found[missing] = found[missing[firsts[codes]]]
            self.add(wanted[places], found[places])
        return found

    def contents(self) -> tuple[Keys, Floats]:
        """The hashes and their vectors, which another thread may be adding to."""
        with _STORING:
            return self.hashes, self.stored

    def add(self, hashes: Keys, vectors: Floats) -> None:
        with _STORING:
            hashes, half = np.append(self.hashes, hashes), MOST_CACHED_BYTES // (8 * self.width)
            kept = np.r_[:half, -half:0] if len(hashes) > 2 * half else slice(None)
            self.hashes, self.stored = hashes[kept], np.vstack([self.stored, vectors])[kept]

    def of_batch(self, batch: Batch) -> Tensor:
        return self.source.of_batch(batch)

    def save(self, archive: "Writer") -> Json:
        arrays = dict(zip(("hashes", "vectors"), map(archive.array, self.contents()), strict=True))
        return {"of": archive.representation(self.source)} | arrays

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        source = archive.representations[saved["of"]]
        cache = cls(saved["name"], source.kind, source)
        cache.hashes, cache.stored = archive.array(saved["hashes"]), archive.array(saved["vectors"])
        cache.saved = cache.known = cache.hashes
        return cache
