"""whisper-tiny's encoder, frozen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import safetensors
import torch
from torch import Tensor

from twoview.aliases import Array, Rows
from twoview.data.items import Items
from twoview.encoders.base import Weights
from twoview.encoders.hub import fetch
from twoview.encoders.sound import PADDING, Whisper
from twoview.kinds.audio.mels import BANDS, by_length, mels_of, stacked
from twoview.kinds.frozen import Frozen

if TYPE_CHECKING:
    from twoview.kinds.audio.kind import Audio

LONGEST = 3000, 1000, 500  # Frames. The first is all that Whisper takes
EXCERPTS, BATCH_FRAMES, ENOUGH_ITEMS = 5, 3000, 1500
_ENCODER = "model.encoder."


def _operations(frames: int) -> float:
    return frames * (8e6 + 1.6e3 * frames)


def example(count: int, generator: torch.Generator) -> tuple[Tensor, list[int]]:
    batch = torch.rand(count, BANDS, 30 + 7 * count, generator=generator)
    batch[1:, :, -9:] = PADDING
    return batch, [0, 2]


@dataclass(frozen=True)
class FrozenAudio(Frozen):
    model: ClassVar[str] = "openai/whisper-tiny"
    input_name: ClassVar[str] = "frames"

    bands: int
    longest: int
    typical: int

    @classmethod
    def fit(cls, kind: "Audio", items: Items, operations: float) -> tuple[Self, Whisper]:
        [path] = fetch(cls.model, "model.safetensors")
        with safetensors.safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(_ENCODER)]  # noqa: SIM118
            weights = {name.removeprefix(_ENCODER): file.get_tensor(name) for name in names}
        for name in [name for name in weights if name.endswith("k_proj.weight")]:
            weights[name.replace("weight", "bias")] = torch.zeros(len(weights[name]))
        each = operations / min(len(items), ENOUGH_ITEMS)
        fitting = (n for n in LONGEST if _operations(min(n, kind.length)) <= each)
        longest = next(fitting, LONGEST[-1])
        return cls(kind.bands, longest, min(kind.length, longest)), Whisper(weights)

    def network(self, weights: Weights) -> Whisper:
        return Whisper(weights)

    @property
    def operations(self) -> float:
        return _operations(self.typical) + 2e8  # With the decoding

    def describe(self) -> str:
        return f"{self.model} on up to {self.longest // 100} s of each clip"

    def _heard(self, items: Items) -> list[Array]:
        """Of a longer clip, evenly spaced excerpts."""
        mels, size = mels_of(items, self.bands, note_silence=False), self.longest // EXCERPTS

        def excerpts(frames: Array) -> Array:
            starts = np.linspace(0, len(frames) - size, EXCERPTS).astype(int)
            return np.vstack([frames[start : start + size] for start in starts])

        clips = map(mels.of, range(len(items)))
        return [frames if len(frames) <= self.longest else excerpts(frames) for frames in clips]

    def batches(self, items: Items) -> Iterator[tuple[Rows, Tensor]]:
        for start in range(0, len(items), 512):
            clips = self._heard(items.slice(start, 512))
            for part in by_length(np.array([*map(len, clips)]), BATCH_FRAMES):
                yield start + part, stacked([clips[at] for at in part])

    def to_export(self, items: Items) -> Tensor:
        return stacked(self._heard(items)).contiguous()

    def export_example(self, count: int, generator: torch.Generator) -> tuple[Tensor, list[int]]:
        return example(count, generator)
