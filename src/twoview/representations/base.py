"""The type of a representation, and passing any number of items through one."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor, nn

from twoview.aliases import Array, Floats, Json, Matrix, Rows
from twoview.data.items import Items
from twoview.encoders.base import Batch
from twoview.errors import InputError
from twoview.hardware import ahead
from twoview.kinds.abilities import HasVocabulary
from twoview.kinds.base import AnyKind, Prepared
from twoview.messages import working

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer


@dataclass(eq=False)
class Representation(ABC):
    """Turns items of one kind into vectors. An item's vector does not depend on the others."""

    name: str
    kind: AnyKind

    @property
    def sources(self) -> list["Representation"]:
        """Those that it is made from."""
        return []

    def walk(self) -> Iterator["Representation"]:
        yield self
        for source in self.sources:
            yield from source.walk()

    @property
    def cost(self) -> int:
        """The work for one item, on the scale of `Kind.item_bytes`."""
        return sum(source.cost for source in self.sources) or self.kind.item_bytes

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def vectors(self, given: Prepared, rows: Rows) -> Matrix: ...

    def dense(self, given: Prepared, rows: Rows) -> Floats:
        found = self.vectors(given, rows)
        return found if isinstance(found, np.ndarray) else np.asarray(found.toarray())

    def unknown(self, given: Prepared) -> int:
        """How many of the items hold nothing that it has seen."""
        if self.sources:
            return min(source.unknown(given) for source in self.sources)
        return self.kind.unknown(given.values) if isinstance(self.kind, HasVocabulary) else 0

    def modules(self) -> list[nn.Module]:
        """The networks that it runs."""
        return [module for source in self.sources for module in source.modules()]

    def of_batch(self, batch: Batch) -> Tensor:
        """The same vectors from the kind's batch, in operations that ONNX can trace."""
        raise InputError(f"The representation {self.name!r} cannot be exported.")

    @abstractmethod
    def save(self, archive: "Writer") -> Json:
        """Its entry in a run, less its type and name."""

    @classmethod
    @abstractmethod
    def load(cls, saved: Json, archive: "Reader") -> Self: ...


class Neural(Representation):
    """A representation that runs a network, a batch at a time."""

    @torch.no_grad()
    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        out, device = np.empty((len(rows), self.width), np.float32), device_of(self)
        for part in self.kind.batches(given.values, rows):
            batch = self.kind.plain(given.values, rows[part]).to(device)
            out[part] = self.of_batch(batch).cpu().numpy()
        return out


def device_of(representation: Representation) -> torch.device:
    weights = (weight for module in representation.modules() for weight in module.parameters())
    return next(weights, torch.empty(0)).device


def product(rows: Floats, axes: Floats) -> Floats:
    """By torch, whose result for a row does not depend on its place, as NumPy's does."""
    return (torch.from_numpy(rows).float() @ torch.from_numpy(axes)).numpy()


def constant(values: Array, like: Tensor) -> Tensor:
    return torch.from_numpy(values).to(like.device)


def pieces(
    of: Representation, parts: Iterable[Items], total: int | None = None
) -> Iterator[tuple[Prepared, Rows]]:
    """The items prepared a few at a time, so that memory stays bounded."""
    kind, unknown, done = of.kind, 0, 0
    small = (
        items.slice(at, kind.part) for items in parts for at in range(0, len(items), kind.part)
    )
    threads = 2 if device_of(of).type == "cuda" else 1
    with working("Embedding", total) as progress:
        for given in ahead(
            lambda items: Prepared(kind, items, kind.prepare(items)), small, threads
        ):
            unknown += of.unknown(given)
            yield given, np.arange(len(given.items))
            progress.reach(done := done + len(given.items))
    if unknown:
        warnings.warn(
            f"{unknown:,} of the items are empty or hold nothing that the model has seen, "
            "so their vectors say nothing.",
            stacklevel=2,
        )


def embed(representation: Representation, items: Items) -> Floats:
    out, filled = np.empty((len(items), representation.width), np.float32), 0
    for given, rows in pieces(representation, [items], len(items)):
        out[filled : filled + len(rows)] = representation.dense(given, rows)
        filled += len(rows)
    return out
