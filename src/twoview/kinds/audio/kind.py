"""Sounds of any length, as log-mel frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from twoview.aliases import Array, Floats, Json, Keys, Rows
from twoview.data.items import Items
from twoview.encoders.base import Code, Custom, Encoder
from twoview.encoders.sound import SoundNet, cepstra, course, loudness, pooled
from twoview.errors import InputError
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.audio import frozen, mels
from twoview.kinds.audio.clips import Clip
from twoview.kinds.audio.mels import BANDS, DEPTH, FLOOR, RATE, Mels
from twoview.kinds.audio.views import PRESETS, views
from twoview.kinds.base import DenseKind, Request, hashes

VIEW_FRAMES = 24, 160
LIKENESS = 12, 24  # Stretches of time, and groups of bands


def _means(values: Array, count: int) -> Floats:
    """Of so many stretches of the rows, or of the rows themselves if they are fewer."""
    starts = np.linspace(0, len(values), min(count, len(values)), endpoint=False).astype(int)
    sums = np.add.reduceat(values.astype(np.float32), starts)
    return np.asarray(sums / np.diff(starts, append=len(values))[:, None], np.float32)


def _course_share(sample: Mels, bands: int) -> float:
    """Where a clip is one event, such as a word, a few slow cosines hold most of its changes."""

    def slowness(row: int) -> float:
        batch = mels.stacked([sample.of(row)])
        outline, weights = cepstra(batch, bands), loudness(batch)
        changes = pooled((outline - pooled(outline, weights)[:, :, None]).square(), weights)
        return float(2 * course(outline, weights)[:, 1:].square().sum() / (changes.sum() + 1e-9))

    usual = np.median([*map(slowness, range(len(sample.starts) - 1))])
    # It always leads, since the other branch may learn pitch alone and miss a rattle.
    return float(np.interp(usual, (0.2, 0.75), (0.85, 0.96)).round(2))


@dataclass(frozen=True, kw_only=True)
class Audio(DenseKind[Mels]):
    name: ClassVar[str] = "audio"
    contrastive_weight: ClassVar[float] = 0.7
    simple_name: ClassVar[str] = "log-mel statistics"
    part: ClassVar[int] = 512
    copy_limits: ClassVar[tuple[float, float]] = 0.04, 0.3

    bands: int  # Those that nearly all the clips' rates can hold
    length: int  # The median, in frames
    view_length: int
    widths: list[int]
    course_share: float
    strengths: dict[str, float]

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return request.kind == cls.name or (
            items.form == "media" and items.values[0].kind == cls.name
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        network = request.pick_encoder("convnet")
        chosen = request.pick_views(PRESETS, "faithful" if request.paired else "sound")
        try:
            return cls._fitted(items.sample(2000), network, chosen, request.dim or 0)
        except InputError:
            mels.mels_of(items, BANDS, False)  # Names all the bad files, not only the sampled ones
            raise

    @classmethod
    def _fitted(cls, items: Items, network: str, chosen: str, dim: int) -> Self:
        counts, rates = np.array([*mels.each(mels.clips_in(items), Clip.size)]).T
        # Or the clips of a higher rate would fall into a cluster of their own.
        highest = 0.46 * np.quantile(rates, 0.02, method="lower")
        bands = max(int((mels.band_edges()[2:] <= highest).sum()), 14)
        length = int(np.clip(np.median(counts / rates) * RATE / mels.HOP, 2, 1e6))
        return cls(
            network=network,
            views=chosen,
            bands=bands,
            length=length,
            view_length=int(np.clip(length, *VIEW_FRAMES)),
            widths=[96, 128, 128, max(192, dim)],
            course_share=_course_share(mels.mels_of(items.sample(100), bands, False), bands),
            strengths=PRESETS[chosen].strengths if chosen in PRESETS else {},
        )

    @property
    def frozen(self) -> type[frozen.FrozenAudio]:
        return frozen.FrozenAudio

    def describe(self) -> str:
        discards = (
            f", which discard {PRESETS[self.views].discards}" if self.views in PRESETS else ""
        )
        return (
            f"sounds of typically {self.length * mels.HOP / RATE:.3g} s, heard up to "
            f"{mels.band_edges()[self.bands + 1] / 1000:.2g} kHz; views {self.views!r}{discards}"
        )

    def defaults(self, request: Request, count: int) -> Json:
        plan = {
            "batch_size": 128,
            "steps": round(np.clip(20 * count / 128, 300, 5000 if request.gpu else 1200)),
        }
        if self.network == "custom" or request.paired or request.ratio:
            return plan
        return plan | {"head": "none", "temperatures": [0.35, 0.3]}  # Each branch has its own

    @property
    def item_bytes(self) -> int:
        return max(self.view_length * 5000, 200_000)  # Decoding makes even a short clip costly

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        if self.network == "custom":
            return Custom(module, (BANDS, self.view_length))
        return SoundNet(self.bands, self.widths, self.course_share)

    def prepare(self, items: Items) -> Mels:
        return mels.mels_of(items, self.bands)

    def fingerprints(self, prepared: Mels) -> Keys:
        return hashes(map(prepared.of, range(len(prepared.starts) - 1)))

    def batches(self, prepared: Mels, rows: Rows) -> Iterator[Rows]:
        """A user's module knows nothing of padding, so it gets equal lengths."""
        return mels.by_length(
            prepared.lengths(rows), 32_768, 1 if self.network == "custom" else 1.3
        )

    def plain(self, prepared: Mels, rows: Rows) -> Tensor:
        batch = mels.stacked([*map(prepared.of, rows)])
        return batch.clamp(min=FLOOR) if self.network == "custom" else batch

    def view(self, prepared: Mels, rows: Rows, keys: Keys) -> Tensor:
        batch = views(prepared, rows, keys, self.view_length, self.strengths)
        batch[:, self.bands :] = FLOOR
        return batch

    def transforms(self) -> dict[str, Self]:
        alone = {name: replace(self, strengths={name: s}) for name, s in self.strengths.items()}
        return {"cropping": replace(self, strengths={})} | alone

    def item(self, items: Items, row: int) -> Json:
        return {"array": items.values[row].samples(RATE), "sampling_rate": RATE}

    def simple(self, prepared: Mels, rows: Rows) -> Floats:
        clips = (prepared.of(row)[:, : self.bands].astype(np.float32) for row in rows)
        return np.stack([np.append(frames.mean(0), frames.std(0)) for frames in clips])

    def likeness(self, prepared: Mels, rows: Rows) -> Floats:
        """Of the loud parts, which a codec keeps."""
        stretches, groups = LIKENESS

        def one(frames: Array) -> Floats:
            loud = np.maximum(frames[:, : self.bands], 0).repeat(-(-stretches // len(frames)), 0)
            return _means(_means(loud, stretches).T, groups).ravel()

        found = np.stack([one(prepared.of(row)) for row in rows])
        return found / np.float32(found.shape[1] ** 0.5)

    def _spectrogram(self, frames: Array, side: int) -> Sample:
        from matplotlib import colormaps

        levels = (_means(frames, side).T[self.bands - 1 :: -1] - FLOOR) / DEPTH
        stretch = max(min(round(2 * self.bands / levels.shape[1]), side // levels.shape[1]), 1)
        return Sample(picture=colormaps["magma"](levels.repeat(stretch, 1), bytes=True)[..., :3])

    def sample(self, items: Items, prepared: Mels, row: int, key: Keys | None = None) -> Sample:
        if key is None:
            return self._spectrogram(prepared.of(row), 120)
        return self._spectrogram(self.view(prepared, np.array([row]), key)[0].T.numpy(), 120)

    def whole(self, item: Items, side: int) -> Sample:
        return self._spectrogram(
            mels.mels_of(item, self.bands, note_silence=False).frames, side // 3 + 1
        )

    def sound(self, item: Items, seconds: float) -> bytes:
        [found] = mels.each(mels.clips_in(item), lambda clip: clip.encoded(seconds))
        return found

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        batch, axes = frozen.example(count, generator)
        return {"input": batch}, axes

    def outside_export(self) -> str:
        return (
            f"Decode each clip to log-mel frames, and stack them as float32 (n, {BANDS}, frames): "
            "model.onnx_inputs does it."
        )
