"""Representations that training does not change: simple features, fixed encoders, projections."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from torch import Tensor, nn

from twoview.aliases import Floats, Json, Keys, Matrix, Rows
from twoview.encoders.base import Batch, Encoder
from twoview.kinds.base import Prepared
from twoview.representations.base import Neural, Representation, constant

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

MOST_CACHED_BYTES = 256 << 20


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
    def cost(self) -> int:
        return self.source.cost

    def modules(self) -> list[nn.Module]:
        return self.source.modules()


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
        return np.asarray((found if self.centre is None else found - self.centre) @ self.axes)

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

    When the store is full, the oldest vectors go.
    """

    hashes: Keys = field(default_factory=lambda: np.empty(0, np.uint64))
    stored: Floats | None = None

    @property
    def width(self) -> int:
        return self.source.width

    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        wanted = given.fingerprints[rows]
        hashes = self.hashes
        stored = np.empty((0, self.width), np.float32) if self.stored is None else self.stored
        new, firsts = np.unique(wanted, return_index=True)
        if (missing := ~np.isin(new, hashes)).any():
            stored = np.vstack([stored, self.source.dense(given, rows[firsts[missing]])])
            hashes, most = np.append(hashes, new[missing]), MOST_CACHED_BYTES // (4 * self.width)
            self.hashes, self.stored = hashes[-most:], stored[-most:]
        order = np.argsort(hashes)
        return stored[order[np.searchsorted(hashes, wanted, sorter=order)]]

    def of_batch(self, batch: Batch) -> Tensor:
        return self.source.of_batch(batch)

    def save(self, archive: "Writer") -> Json:
        arrays = {"hashes": archive.array(self.hashes), "vectors": archive.array(self.stored)}
        return {"of": archive.representation(self.source)} | arrays

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        source, stored = archive.representations[saved["of"]], archive.optional(saved["vectors"])
        return cls(saved["name"], source.kind, source, archive.array(saved["hashes"]), stored)
