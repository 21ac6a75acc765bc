"""What a kind may offer besides its core. Each is optional, and is found with `isinstance`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from torch import Generator, Tensor

from twoview.aliases import Floats, Keys, Rows
from twoview.data.items import Items
from twoview.encoders.base import Batch

Example = tuple[dict[str, Tensor], list[int]]  # Inputs by name, and the axes whose size is free


class Sample(NamedTuple):
    """An item as a person sees it."""

    text: str = ""
    picture: NDArray[np.uint8] | None = None
    lines: Floats | None = None  # (channels, steps), standardised
    names: Sequence[str] = ()  # Of the lines
    cells: Sequence[tuple[str, str]] = ()  # A row's, each with its column's name
    sound: bytes = b""  # An MP3 file


@runtime_checkable
class Shows(Protocol):
    def sample(self, items: Items, prepared: Any, row: int, key: Keys | None = None) -> Sample:
        """The item, or with a key one of its views."""

    def item(self, items: Items, row: int) -> object:
        """What a user's `views` function is given."""


@runtime_checkable
class ShowsWhole(Protocol):
    """For a kind whose `sample` leaves out what a person needs to label the item."""

    def whole(self, item: Items, side: int) -> Sample:
        """One item as it was given, less the detail that `side` pixels cannot show."""


@runtime_checkable
class Plays(Protocol):
    def sound(self, item: Items, seconds: float) -> bytes:
        """One item's first seconds, as an MP3 file."""


@runtime_checkable
class Exports(Protocol):
    def to_export(self, prepared: Any, rows: Rows) -> dict[str, Tensor]:
        """The inputs of an ONNX model, by name."""

    def from_export(self, *inputs: Tensor) -> Batch:
        """Those inputs as a batch for the encoder."""

    def export_example(self, count: int, generator: Generator) -> Example:
        """Random inputs to trace and check the model with."""

    def outside_export(self) -> str:
        """What must be done to an item before the model can take it."""


@runtime_checkable
class HasTransforms(Protocol):
    def transforms(self) -> dict[str, Self]:
        """For each transform in the views, this kind with that one alone."""


@runtime_checkable
class HasVocabulary(Protocol):
    def unknown(self, prepared: Any) -> int:
        """How many items hold nothing from the vocabulary."""


@runtime_checkable
class HasWords(Protocol):
    @property
    def words(self) -> list[str]:
        """The word for each column of the simple features."""


@runtime_checkable
class HasColumns(Protocol):
    @property
    def column_count(self) -> int:
        """Of the table that the kind was fitted to."""

    @property
    def feature_names(self) -> list[str]:
        """A name for each of the encoder's outputs, or none."""


@runtime_checkable
class HasChannels(Protocol):
    """Recordings, which `window` cuts into items."""

    @property
    def channels(self) -> list[str]: ...

    @property
    def period(self) -> float:
        """The time between steps, or 0 if that is unknown."""


@runtime_checkable
class Stacks(Protocol):
    def is_one(self, shape: tuple[int, ...]) -> bool:
        """Whether an array of this shape is a single item, and not a stack of them."""


@runtime_checkable
class TakesTransforms(Protocol):
    def forms(self, item: Any) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
        """The item as a one-argument `views` may want it, and what makes an item of its result."""


@runtime_checkable
class Summarises(Protocol):
    """The simple features are good enough to be blended with the contrastive ones."""

    contrastive_weight: ClassVar[float]  # The contrastive member's usual weight, over the other's

    @property
    def simple_names(self) -> list[str]:
        """A name for each of the simple features."""

    def summary(self, batch: Tensor) -> Tensor:
        """The simple features of a batch."""


@runtime_checkable
class Resembles(Protocol):
    """For a kind whose near-duplicates are not simply near in the simple features."""

    # A copy is within this distance, and within this share of the distance to other neighbours.
    copy_limits: ClassVar[tuple[float, float]]

    def likeness(self, prepared: Any, rows: Rows) -> Floats:
        """A few numbers that hardly change when an item is retyped or saved again."""
