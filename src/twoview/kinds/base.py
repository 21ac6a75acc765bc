"""The core of a kind of data: claim it, prepare it, make views, and name its encoders.

A kind is a dataclass of JSON values, the fitted preprocessing. `prepare` turns items into a form
of the kind's own, and only the kind looks inside that. `abilities.py` has the optional parts.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import xxhash
from torch import Tensor

from twoview.aliases import Json, Keys, Matrix, Rows
from twoview.data.items import Items
from twoview.encoders.base import Batch, Code, Encoder
from twoview.errors import choose

COSTLY_BYTES = 1_000_000  # From this `item_bytes` on, checks embed few items
P = TypeVar("P")  # A kind's prepared items


@dataclass(frozen=True)
class Request:
    """What the user and the objective ask of one view of the data."""

    kind: str = "auto"
    encoder: str = "auto"  # "custom" for a user's module
    views: str = "auto"  # "custom" for a user's function
    image_size: int | None = None
    dim: int | None = None
    ratio: bool = False  # The objective estimates a density ratio, which noise would bias
    linear: bool = False  # The objective is solved in closed form, on fixed features
    partner: Items | None = None  # The other view of paired data
    gpu: bool = False
    seconds: float | None = None
    pairs: float | None = None  # How many pairs training will see, where the budget says

    @property
    def paired(self) -> bool:
        return self.partner is not None

    def pick_views(self, presets: Iterable[str], default: str) -> str:
        if self.views == "auto":
            return "none" if self.paired and (self.ratio or self.linear) else default
        if self.views != "custom":
            choose("views", self.views, dict.fromkeys([*presets, "none"]))
        return self.views

    def pick_encoder(self, *built_in: str) -> str:
        if self.encoder not in ("auto", "custom"):
            choose("encoder for this data", self.encoder, dict.fromkeys(built_in))
        return built_in[0] if self.encoder == "auto" else self.encoder


@dataclass(frozen=True)
class Prepared:
    """One view of some items, and what its kind's `prepare` made of them."""

    kind: "AnyKind"
    items: Items
    values: Any

    @cached_property
    def fingerprints(self) -> Keys:
        return self.kind.fingerprints(self.values)


def hashes(contents: Iterable[Any]) -> Keys:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)


@dataclass(frozen=True, kw_only=True)
class Kind(ABC, Generic[P]):
    name: ClassVar[str]  # As the `kind` option spells it
    simple_name: ClassVar[str] = "raw"  # What `simple` gives
    part: ClassVar[int] = 1 << 14  # Items that are prepared at once for embedding
    pretrained: ClassVar[bool] = False

    network: str
    views: str

    @classmethod
    @abstractmethod
    def claims(cls, items: Items, request: Request) -> bool:
        """Whether this class serves these items. `request.kind` is its name, or auto."""

    @classmethod
    @abstractmethod
    def fit(cls, items: Items, request: Request) -> Self:
        """Learn the preprocessing, and choose the encoder and the views."""

    def twin(self, items: Items, request: Request) -> Self | None:
        """The kind for the second view, if that can go through this one's encoder."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """How the data was read, for the user."""

    @property
    def inputs(self) -> list[str]:
        """The columns that it reads."""
        return []

    @abstractmethod
    def defaults(self, request: Request, count: int) -> Json:
        """Fields of the plan that suit this data."""

    @property
    def item_bytes(self) -> int:
        """Roughly the memory that one view takes in training, which also stands for its cost."""
        return 20_000

    @abstractmethod
    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        """A new encoder. Unless it is `fresh`, saved weights are about to be loaded into it."""

    @abstractmethod
    def prepare(self, items: Items) -> P: ...

    def hold(self, items: Items) -> P:
        """`prepare` for a whole training set, which may be larger than memory."""
        return self.prepare(items)

    @abstractmethod
    def fingerprints(self, prepared: P) -> Keys:
        """Equal for exact duplicates."""

    def batches(self, prepared: P, rows: Rows) -> Iterator[Rows]:
        """Positions in `rows` that `plain` can take together."""
        size = int(np.clip((96 << 20) // self.item_bytes, 4, 4096))
        yield from np.split(np.arange(len(rows)), range(size, len(rows), size))

    @abstractmethod
    def plain(self, prepared: P, rows: Rows) -> Batch:
        """The items unchanged, as a batch for the encoder."""

    @abstractmethod
    def view(self, prepared: P, rows: Rows, keys: Keys) -> Batch:
        """One random view for each key. An item's two keys differ in their lowest bit."""

    @abstractmethod
    def simple(self, prepared: P, rows: Rows) -> Matrix:
        """The features that someone would use without twoview, dense or sparse."""


class DenseKind(Kind[P]):
    """A kind whose batch is one tensor, which an exported model takes as it is."""

    @abstractmethod
    def plain(self, prepared: P, rows: Rows) -> Tensor: ...

    def to_export(self, prepared: P, rows: Rows) -> dict[str, Tensor]:
        return {"input": self.plain(prepared, rows).contiguous()}

    def from_export(self, *inputs: Tensor) -> Tensor:
        return inputs[0]


AnyKind = Kind[Any]
