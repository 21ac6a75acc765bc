"""Signals: recordings of one or more channels, of any length, gaps allowed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from twoview import draws
from twoview.aliases import Array, Floats, Json, Keys, Rows
from twoview.data.items import Items
from twoview.data.recordings import usual_period
from twoview.encoders.base import Code, Custom, Encoder
from twoview.encoders.convnet import SignalNet
from twoview.errors import InputError
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import DenseKind, Request, hashes
from twoview.kinds.signal.steps import (
    Signals,
    fill_gaps,
    joined,
    padding_of,
    step_columns,
    unpadded,
)

LONGEST_VIEW = 1024
MOST_SHOWN = 32  # Channels
PRESETS = {
    "sensor": {"mixing": 0.3, "scaling": 0.2, "offset": 0.2, "noise": 0.05},
    "faithful": {"scaling": 0.05, "noise": 0.05},
}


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
    columns: list[str] = field(default_factory=list)  # The steps, if a table's rows are the series
    period: float = 0.0  # The time between steps, if a clock told it
    padding: str = "none"  # What is cut from the ends: none, gaps, or zeros too

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        if items.form not in ("array", "arrays"):
            return items.form == "table" and request.kind == cls.name
        if request.kind == cls.name or items.form == "arrays":
            return True
        return len(items.shape) == 2 and (
            items.shape[0] < 8 or 4 * items.shape[0] <= items.shape[1]
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        names = [name for name in items.channels if name not in items.excluded]
        columns, period = step_columns(items), usual_period(items)
        found = joined(items.sample(5000), columns, names, None, period)
        network = request.pick_encoder("convnet")
        padding = "none" if network == "custom" else padding_of(found)
        steps, starts = unpadded(found, padding)
        length = int(np.median(np.diff(starts)))
        told, channels = request.kind == cls.name, steps.shape[1]
        if (length < 16 and channels > 4 * length) or (channels > length and not told):
            otherwise = "" if told else ", or set kind to signal if that is right"
            raise InputError(
                f"The signals would have {channels} channels of {length} steps: "
                f"transpose them to (channels, steps){otherwise}."
            )
        known = np.ma.masked_invalid(steps) if not np.isfinite(steps).all() else steps
        centres, spread = np.ma.filled(known.mean(0), 0), np.ma.filled(known.std(0), 0)
        views = request.pick_views(PRESETS, "faithful" if request.paired else "sensor")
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
            columns=columns,
            period=period,
            padding=padding,
        )

    def describe(self) -> str:
        names = f" ({', '.join(self.channels[:20])})" if self.channels else ""
        pace = f", one every {self.period:.4g} of their clock" if self.period else ""
        return (
            f"signals of {len(self.scales)} channels{names}, "
            f"typically {self.length:,} steps{pace}; views {self.views!r}"
        )

    @property
    def inputs(self) -> list[str]:
        return self.columns or self.channels

    def is_one(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == 1 or (len(shape) == 2 and shape[0] == len(self.scales))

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
        found = joined(items, self.columns, self.channels, len(self.scales), self.period)
        steps, starts = found = unpadded(found, self.padding)
        steps -= self.centres
        steps /= self.scales
        if not np.isfinite(steps).all():
            fill_gaps(found)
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
        if items.form == "table":
            return joined(items.slice(row, 1), self.columns, [], 1, 0).steps.T
        return np.array(items.values[row])

    def simple(self, prepared: Signals, rows: Rows) -> Floats:
        out = torch.empty(len(rows), 5 * len(self.scales))
        for part in self.batches(prepared, rows):
            out[part] = self.summary(self.plain(prepared, rows[part]))
        return out.numpy()

    @property
    def simple_names(self) -> list[str]:
        channels = self.channels or [f"channel {at + 1}" for at in range(len(self.scales))]
        statistics = "mean", "spread", "minimum", "maximum", "change"
        return [f"{statistic} of {name}" for statistic in statistics for name in channels]

    def summary(self, batch: Tensor) -> Tensor:
        change = (batch[:, :, 1:] - batch[:, :, :-1]).abs().sum(2) / batch.shape[2]
        spread = batch.std(2, correction=0)
        return torch.cat([batch.mean(2), spread, batch.amin(2), batch.amax(2), change], 1)

    def sample(self, items: Items, prepared: Signals, row: int, key: Keys | None = None) -> Sample:
        rows = np.array([row])
        [lines] = self.plain(prepared, rows) if key is None else self.view(prepared, rows, key)
        return Sample(lines=lines[:6, :: -(-lines.shape[1] // 100)].numpy().copy())

    def whole(self, item: Items, side: int) -> Sample:
        lines = self.prepare(item).steps.T[:MOST_SHOWN]
        if lines.shape[1] > 2 * side:  # Each stretch's extremes, so that no spike is lost
            starts = np.linspace(0, lines.shape[1], side, endpoint=False).astype(int)
            ends = (f.reduceat(lines, starts, 1) for f in (np.minimum, np.maximum))
            lines = np.stack([*ends], 2).reshape(len(lines), -1)
        return Sample(lines=lines, names=self.channels[:MOST_SHOWN])

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        example = torch.randn(count, len(self.scales), self.length, generator=generator)
        return {"input": example}, [0] if self.network == "custom" else [0, 2]

    def outside_export(self) -> str:
        return (
            "Cut off padding, fill gaps, standardise each channel by the centres and scales in "
            f"run.json, and stack signals of one length as float32 (n, {len(self.scales)}, steps)."
        )
