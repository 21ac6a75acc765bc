"""DINOv2-small, frozen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from twoview.aliases import Json, Rows
from twoview.data.items import Items
from twoview.encoders.base import Weights
from twoview.encoders.frozen import Dino
from twoview.encoders.hub import fetch
from twoview.kinds.frozen import Frozen
from twoview.kinds.image import pixels

if TYPE_CHECKING:
    from twoview.kinds.image.kind import Image

PATCH, BATCH_TOKENS = 14, 1200
ENOUGH_ITEMS = 1500  # For which a higher resolution must be affordable


def _operations(side: int) -> float:
    tokens = (side // PATCH) ** 2 + 1
    return tokens * (40e6 + 17e3 * tokens)


@dataclass(frozen=True)
class FrozenImage(Frozen):
    model: ClassVar[str] = "facebook/dinov2-small"
    input_name: ClassVar[str] = "pixels"

    column: str | None
    format: Json

    @classmethod
    def fit(cls, kind: "Image", items: Items, operations: float) -> tuple[Self, Dino]:
        [weights] = fetch(cls.model, "model.safetensors")
        height, width, *_ = pixels.survey(pixels.sources(items.sample(64), kind.column))
        # Small pictures gain nothing from 224 pixels, and pictures of 16 or fewer nothing from 168.
        sides = [side for side, least in ((224, 113), (168, 17)) if min(height, width) >= least]
        count = min(len(items), ENOUGH_ITEMS)
        side = next((side for side in sides if count * _operations(side) <= operations), 112)
        # A photograph keeps its proportions and loses its ends. A strip is stretched instead.
        crop = 1.0 if max(height, width) < 1.6 * min(height, width) else None
        found = replace(
            pixels.Format(**kind.format),
            height=side,
            width=side,
            channels=3,
            crop=crop,
            filter="bicubic",
        )
        return cls(kind.column, vars(found)), Dino.fitted_to(load_file(weights), side)

    def network(self, weights: Weights) -> Dino:
        return Dino(weights)

    @property
    def operations(self) -> float:
        return _operations(self.format["height"])

    def describe(self) -> str:
        return f"{self.model} at {self.format['height']} pixels"

    def batches(self, items: Items) -> Iterator[tuple[Rows, Tensor]]:
        size = BATCH_TOKENS // (self.format["height"] // PATCH) ** 2
        for start in range(0, len(items), 64):
            found = self.to_export(items.slice(start, 64))
            for at in range(0, len(found), size):
                yield start + np.arange(at, min(at + size, len(found))), found[at : at + size]

    def to_export(self, items: Items) -> Tensor:
        shape = pixels.Format(**self.format)
        found = shape.decoded(pixels.sources(items, self.column))
        scaled = (found * np.float32(1 / (shape.white - shape.black))).clip(0, 1)
        return torch.from_numpy(scaled).permute(0, 3, 1, 2).contiguous()

    def export_example(self, count: int, generator: torch.Generator) -> tuple[Tensor, list[int]]:
        side = self.format["height"]
        return torch.rand(count, 3, side, side, generator=generator), [0]
