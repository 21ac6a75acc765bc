"""The protocol of a kind of data.

A kind is a dataclass of plain values: the fitted preprocessing, which is saved as JSON.
`prepare` turns items into whatever the kind likes, and only the kind looks inside the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import xxhash
from numpy.typing import NDArray
from torch import Generator, Tensor

from twoview.data.items import Items, Rows
from twoview.draws import Keys
from twoview.encoders.base import Code, Encoder
from twoview.errors import choose


@dataclass(frozen=True)
class Wish:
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


class Sample(NamedTuple):
    """An item as a person sees it."""

    text: str = ""
    picture: NDArray[np.uint8] | None = None
    lines: NDArray[np.float32] | None = None


def hashes(contents: Iterable[Any]) -> Keys:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)


@dataclass(frozen=True, kw_only=True)
class Kind(ABC):
    name: ClassVar[str]
    simple_name: ClassVar[str] = "raw"  # What `simple` gives
    reduced_name: ClassVar[str] = "PCA"  # And its leading directions
    part: ClassVar[int] = 1 << 14  # Items that are prepared at once for embedding
    pretrained: ClassVar[bool] = False
    has_pretrained_rival: ClassVar[bool] = False

    network: str
    views: str

    @classmethod
    @abstractmethod
    def claims(cls, items: Items, wish: Wish) -> bool:
        """Whether this class serves these items. `wish.kind` is its name, or auto."""

    @classmethod
    @abstractmethod
    def fit(cls, items: Items, wish: Wish) -> Self: ...

    def twin(self, items: Items, wish: Wish) -> Self | None:
        """The kind for the second view, if that can go through this one's encoder."""
        return None

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def inputs(self) -> list[str]:
        """The columns that it reads."""
        return []

    @property
    def column_count(self) -> int | None:
        """Of the table that it was fitted to."""
        return None

    @property
    def feature_names(self) -> list[str]:
        """A name for each of the encoder's outputs, where they have names."""
        return []

    @abstractmethod
    def defaults(self, wish: Wish, count: int) -> dict[str, Any]:
        """Fields of the plan that suit this data."""

    @property
    def item_bytes(self) -> int:
        """Roughly the memory that one view takes while it is trained on."""
        return 20_000

    @property
    def longest_vector(self) -> int | None:
        """Longer features are reduced to this, unless `dim` is given."""
        return None

    @abstractmethod
    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        """A new encoder. Unless it is `fresh`, saved weights are about to be loaded into it."""

    @abstractmethod
    def prepare(self, items: Items) -> Any: ...

    def hold(self, items: Items) -> Any:
        """`prepare` for a whole training set."""
        return self.prepare(items)

    def unknown(self, prepared: Any) -> int:
        """How many items hold nothing that the model has seen."""
        return 0

    @abstractmethod
    def fingerprints(self, prepared: Any) -> Keys:
        """Equal for exact duplicates."""

    def batches(self, prepared: Any, rows: Rows) -> Iterator[Rows]:
        """Positions in `rows` that `plain` can take together."""
        size = int(np.clip((96 << 20) // self.item_bytes, 4, 4096))
        yield from np.split(np.arange(len(rows)), range(size, len(rows), size))

    @abstractmethod
    def plain(self, prepared: Any, rows: Rows) -> Any:
        """The items unchanged, as a batch for the encoder."""

    @abstractmethod
    def view(self, prepared: Any, rows: Rows, keys: Keys) -> Any:
        """One random view for each key. An item's two keys differ in their lowest bit."""

    def transforms(self) -> dict[str, Self]:
        """For each transform in the views, this kind with that one alone."""
        return {self.views: self}

    @abstractmethod
    def item(self, items: Items, row: int) -> Any:
        """What a user's `views` function is given."""

    @abstractmethod
    def simple(self, prepared: Any, rows: Rows) -> Any:
        """The features that someone would use without twoview, dense or sparse."""

    @abstractmethod
    def sample(self, items: Items, prepared: Any, row: int, key: Keys | None = None) -> Sample:
        """The item, or one of its views."""

    def terms(self) -> list[str]:
        """Words that name the columns of `simple`, if there are any."""
        return []

    def to_export(self, prepared: Any, rows: Rows) -> dict[str, Tensor]:
        """The inputs of an exported model, by name."""
        return {"input": self.plain(prepared, rows).contiguous()}

    def from_export(self, *inputs: Tensor) -> Any:
        """Those inputs as a batch for the encoder."""
        return inputs[0]

    @abstractmethod
    def export_example(
        self, count: int, generator: Generator
    ) -> tuple[dict[str, Tensor], list[int]]:
        """Random inputs, and the axes whose size is free."""

    @abstractmethod
    def outside_export(self) -> str:
        """What must be done to an item before an exported model can take it."""
