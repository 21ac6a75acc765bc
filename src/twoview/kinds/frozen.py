"""What a kind says of the frozen pretrained encoder that joins its default."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from torch import Generator, Tensor

from twoview.aliases import Rows
from twoview.data.items import Items
from twoview.encoders.base import Weights
from twoview.encoders.frozen import FrozenNetwork


@dataclass(frozen=True)
class Frozen(ABC):
    """The encoder's own preprocessing, as JSON values."""

    model: ClassVar[str]  # Its name on Hugging Face
    input_name: ClassVar[str]  # In an exported model

    @classmethod
    @abstractmethod
    def fit(cls, kind: Any, items: Items, operations: float) -> tuple[Self, FrozenNetwork]:
        """Downloads it if need be. `operations` is about what embedding all the items may take."""

    @abstractmethod
    def network(self, weights: Weights) -> FrozenNetwork: ...

    @property
    @abstractmethod
    def operations(self) -> float:
        """Floating-point operations for a typical item."""

    @abstractmethod
    def describe(self) -> str: ...

    def empty(self, items: Items) -> int:
        """How many of the items hold nothing."""
        return 0

    @abstractmethod
    def batches(self, items: Items) -> Iterator[tuple[Rows, Tensor]]:
        """Positions of items, and those items as the network's input."""

    @abstractmethod
    def to_export(self, items: Items) -> Tensor: ...

    @abstractmethod
    def export_example(self, count: int, generator: Generator) -> tuple[Tensor, list[int]]: ...


@runtime_checkable
class HasFrozen(Protocol):
    contrastive_weight: ClassVar[float]  # The contrastive member's usual weight, over the other's

    @property
    def frozen(self) -> type[Frozen] | None:
        """None where the encoder cannot take this data."""
