"""Signals: recordings of one or more channels, of any length, gaps allowed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from twoview import draws
from twoview.aliases import Array, Floats, Json, Keys, Rows
from twoview.data.items import Items, find_columns
from twoview.data.shaping import recordings
from twoview.encoders.base import Code, Custom, Encoder
from twoview.encoders.convnet import SignalNet
from twoview.errors import InputError
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import DenseKind, Request, hashes

LONGEST_VIEW = 1024
PRESETS = {
    "sensor": {"mixing": 0.3, "scaling": 0.2, "offset": 0.2, "noise": 0.05},
    "faithful": {"scaling": 0.05, "noise": 0.05},
}


class Signals(NamedTuple):
    steps: Floats  # (all steps, channels): one recording after another
    starts: Rows

    def lengths(self, rows: Rows) -> Rows:
        return self.starts[rows + 1] - self.starts[rows]

    def cut(self, rows: Rows, offsets: Rows) -> Floats:
        """(rows, steps, channels). Past its end, a recording is mirrored."""
        lengths = self.lengths(rows)[:, None]
        if (offsets >= lengths).any():
            offsets = offsets % (2 * lengths)
            offsets = np.minimum(offsets, 2 * lengths - 1 - offsets)
        return self.steps.take(self.starts[rows, None] + offsets, axis=0)


def _joined(items: Items, channels: int | None) -> tuple[Floats, Rows]:
    if items.form == "array" and len(items.shape) == 2 and channels in (None, items.shape[0]):
        count, (width, length) = len(items), items.shape
        steps = np.array(items.values.transpose(0, 2, 1), np.float64, order="C")
        return steps.reshape(-1, width), np.arange(count + 1) * length
    found = recordings(items)
    channels = channels or len(found[0])
    for at, signal in enumerate(found):
        if len(signal) != channels:
            raise InputError(
                f"Signal {at} has shape {signal.shape}, but {channels} channels are expected: "
                "give each signal as (channels, steps)."
            )
    steps = np.concatenate([signal.T for signal in found], dtype=np.float64)
    return steps, np.cumsum([0, *(signal.shape[1] for signal in found)])


def _selected(items: Items, channels: list[str]) -> Items:
    """Named channels are matched by name."""
    if not channels or not items.channels or items.channels == channels:
        return items
    order = [*map(items.channels.index, find_columns(items.channels, channels))]
    return replace(items, values=[signal[order] for signal in items.values])


def _fill_gaps(steps: Floats, starts: Rows) -> None:
    """Straight lines across gaps. A channel with no values at all is left at its mean."""
    at, channels = np.nonzero(~np.isfinite(steps))
    owners = np.searchsorted(starts, at, side="right") - 1
    for owner, channel in np.unique(np.stack([owners, channels], 1), axis=0):
        line = steps[starts[owner] : starts[owner + 1], channel]
        known = np.flatnonzero(np.isfinite(line))
        line[:] = np.interp(np.arange(len(line)), known, line[known]) if len(known) else 0


@dataclass(frozen=True, kw_only=True)
class Signal(DenseKind[Signals]):
    name: ClassVar[str] = "signal"
    contrastive_weight: ClassVar[float] = 2.0
    simple_name: ClassVar[str] = "summary statistics"
    part: ClassVar[int] = 2048

    channels: list[str]  # Their names, for recordings read from tables
    centres: list[float]
    scales: list[float]
    length: int  # The median
    view_length: int
    widths: list[int]
    strengths: dict[str, float]

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        if items.form not in ("array", "arrays"):
            return False
        if request.kind == cls.name or items.form == "arrays":
            return True
        return len(items.shape) == 2 and (
            items.shape[0] < 8 or 4 * items.shape[0] <= items.shape[1]
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        names = [name for name in items.channels if name not in items.excluded]
        steps, starts = _joined(_selected(items.sample(5000), names), None)
        length = int(np.median(np.diff(starts)))
        if request.kind != cls.name and steps.shape[1] > length:
            raise InputError(
                f"The signals would have {steps.shape[1]} channels of {length} steps: transpose "
                "them to (channels, steps), or set kind to signal if that is right."
            )
        known = np.ma.masked_invalid(steps) if not np.isfinite(steps).all() else steps
        centres, spread = np.ma.filled(known.mean(0), 0), np.ma.filled(known.std(0), 0)
        views = request.pick_views(PRESETS, "faithful" if request.paired else "sensor")
        network = request.pick_encoder("convnet")
        whole = network == "custom" or views == "none"  # A module may be built for one length
        view_length = length if whole else min(max(round(0.75 * length), 2), LONGEST_VIEW)
        early = [32] * int(np.clip(np.log2(view_length / 128), 0, 3))
        return cls(
            network=network,
            views=views,
            channels=names,
            centres=centres.tolist(),
            scales=np.where(spread > 1e-12 * np.abs(centres), spread, 1.0).tolist(),
            length=length,
            view_length=view_length,
            widths=[*early, 32, 64, max(128, request.dim or 0)],
            strengths=PRESETS.get(views, {}),
        )

    def describe(self) -> str:
        names = f" ({', '.join(self.channels[:20])})" if self.channels else ""
        return (
            f"signals of {len(self.scales)} channels{names}, "
            f"typically {self.length:,} steps; views {self.views!r}"
        )

    @property
    def inputs(self) -> list[str]:
        return self.channels

    def defaults(self, request: Request, count: int) -> Json:
        steps = np.clip(30 * count / 128, 100, 1000 * min(1, (128 / self.view_length) ** 0.5))
        return {"batch_size": 128, "steps": round(steps), "head_hidden": 256}

    @property
    def item_bytes(self) -> int:
        return self.length * (1000 + 12 * len(self.scales))

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        if self.network == "custom":
            return Custom(module, (len(self.scales), self.length))
        return SignalNet(len(self.scales), self.widths)

    def prepare(self, items: Items) -> Signals:
        steps, starts = _joined(_selected(items, self.channels), len(self.scales))
        steps -= self.centres
        steps /= self.scales
        if not np.isfinite(steps).all():
            _fill_gaps(steps, starts)
        return Signals(steps.clip(-1e4, 1e4, out=steps).astype(np.float32, "C"), starts)

    def fingerprints(self, prepared: Signals) -> Keys:
        return hashes(prepared.steps[start:end] for start, end in pairwise(prepared.starts))

    def batches(self, prepared: Signals, rows: Rows) -> Iterator[Rows]:
        """Equal lengths go together, so there is no padding to change a vector."""
        lengths = prepared.lengths(rows)
        for length in np.unique(lengths):
            alike, size = np.flatnonzero(lengths == length), max(32_768 // length, 1)
            yield from np.split(alike, range(size, len(alike), size))

    def plain(self, prepared: Signals, rows: Rows) -> Tensor:
        offsets = np.arange(prepared.lengths(rows).max())
        return torch.from_numpy(prepared.cut(rows, offsets[None])).transpose(1, 2)

    def view(self, prepared: Signals, rows: Rows, keys: Keys) -> Tensor:
        room = (prepared.lengths(rows) - self.view_length).clip(0)
        first = (draws.uniform(keys, 1)[:, 0] * (room + 1.0)).astype(np.int64)
        out = torch.from_numpy(prepared.cut(rows, first[:, None] + np.arange(self.view_length)))
        channels = out.shape[2]

        def random(name: str, stream: int, *shape: int) -> Tensor:
            values = draws.normal(keys, int(np.prod(shape)), stream) * self.strengths.get(name, 0)
            return torch.from_numpy(values).view(-1, *shape)

        if "mixing" in self.strengths and channels <= 64:
            out = out + out @ random("mixing", 1, channels, channels) * min(
                1, (6 / channels) ** 0.5
            )
        out = out * random("scaling", 2, 1, 1).exp() + random("offset", 3, 1, channels)
        if "noise" in self.strengths:
            out += random("noise", 4, *out.shape[1:])
        return out.transpose(1, 2)

    def transforms(self) -> dict[str, Self]:
        alone = {
            name: replace(self, strengths={name: strength}, view_length=self.length)
            for name, strength in self.strengths.items()
        }
        return {"cropping": replace(self, strengths={})} | alone

    def item(self, items: Items, row: int) -> Array:
        return np.array(items.values[row])

    def simple(self, prepared: Signals, rows: Rows) -> Floats:
        out = torch.empty(len(rows), 5 * len(self.scales))
        for part in self.batches(prepared, rows):
            out[part] = self.summary(self.plain(prepared, rows[part]))
        return out.numpy()

    def summary(self, batch: Tensor) -> Tensor:
        change = (batch[:, :, 1:] - batch[:, :, :-1]).abs().sum(2) / batch.shape[2]
        spread = batch.std(2, correction=0)
        return torch.cat([batch.mean(2), spread, batch.amin(2), batch.amax(2), change], 1)

    def sample(self, items: Items, prepared: Signals, row: int, key: Keys | None = None) -> Sample:
        rows = np.array([row])
        [lines] = self.plain(prepared, rows) if key is None else self.view(prepared, rows, key)
        return Sample(lines=lines[:6, :: -(-lines.shape[1] // 100)].numpy().copy())

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        example = torch.randn(count, len(self.scales), self.length, generator=generator)
        return {"input": example}, [0] if self.network == "custom" else [0, 2]

    def outside_export(self) -> str:
        return (
            "Fill gaps, standardise each channel by the centres and scales in run.json, "
            f"and stack signals of one length as float32 (n, {len(self.scales)}, steps)."
        )
