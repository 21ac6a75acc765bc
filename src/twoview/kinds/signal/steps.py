"""Recordings of any source, length, rate and padding, as one array of steps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twoview.aliases import Array, Floats, Rows
from twoview.data.columns import meanings, spread
from twoview.data.items import Items, find_columns
from twoview.data.recordings import channel_values, has_clock, resampled, stretching
from twoview.data.shaping import recordings
from twoview.errors import InputError, some

FEWEST_COLUMNS = 8  # Of a table that has a series in each row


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


def _stem(name: str) -> str:
    return name.lower().translate(dict.fromkeys(b"0123456789"))


def step_columns(items: Items) -> list[str]:
    """Of a table that has a series in each row."""
    if items.form != "table":
        return []
    found = meanings(spread(items))
    names = [name for name, why in found.items() if why in ("number", "empty")]
    if len(names) < FEWEST_COLUMNS:
        recordings(items)
    # A step whose values happen to look like ids is still a step.
    between = [*found][[*found].index(names[0]) : [*found].index(names[-1]) + 1]
    names = [name for name in between if found[name] in ("number", "empty", "id")]
    if has_clock(items) and len({*map(_stem, names)}) > 1:
        recordings(items)
    return names


def _series(items: Items, columns: list[str]) -> Items:
    """A later file may go on for more steps."""
    table = spread(items)
    names = find_columns(table.columns, columns or step_columns(items))
    after = table.columns[table.columns.index(names[-1]) + 1 :]
    names += [
        n for n in after if _stem(n) == _stem(names[-1]) and n not in (*names, *items.excluded)
    ]
    return Items("array", channel_values(table, names).T[:, None])


def _selected(items: Items, channels: list[str]) -> Items:
    """Named channels are matched by name."""
    if not channels or not items.channels or items.channels == channels:
        return items
    order = [*map(items.channels.index, find_columns(items.channels, channels))]
    return replace(items, values=[signal[order] for signal in items.values])


def joined(
    items: Items, columns: list[str], names: list[str], channels: int | None, period: float
) -> Signals:
    if items.form == "table" and len(names) > 1:
        raise InputError(f"Expected recordings of {some(names)}: put the file in a folder.")
    items = _series(items, columns) if items.form == "table" else _selected(items, names)
    if items.form == "array" and len(items.shape) == 2 and channels in (None, items.shape[0]):
        count, (width, length) = len(items), items.shape
        steps = np.array(items.values.transpose(0, 2, 1), np.float64, order="C")
        return Signals(steps.reshape(-1, width), np.arange(count + 1) * length)
    found: list[Array] = [*map(resampled, recordings(items), stretching(items, period))]
    channels = channels or len(found[0])
    for at, signal in enumerate(found):
        if len(signal) != channels:
            raise InputError(
                f"Signal {at} has shape {signal.shape}, but {channels} channels are expected: "
                "give each signal as (channels, steps)."
            )
    steps = np.concatenate([signal.T for signal in found], dtype=np.float64)
    return Signals(steps, np.cumsum([0, *(signal.shape[1] for signal in found)]))


def unpadded(signals: Signals, padding: str) -> Signals:
    """Less the steps at either end in which every channel is missing, or with `zeros` is zero."""

    def is_padding(steps: Floats) -> Array:
        return np.asarray((np.isnan(steps) | ((steps == 0) & (padding == "zeros"))).all(1))

    steps, starts = signals
    if padding == "none" or not is_padding(steps[np.r_[starts[:-1], starts[1:] - 1]]).any():
        return signals
    real = np.flatnonzero(~is_padding(steps))
    low, high = np.searchsorted(real, starts[:-1]), np.searchsorted(real, starts[1:])
    real = np.append(real, 0)
    first = np.where(low < high, real[low], starts[:-1])
    last = np.where(low < high, real[high - 1] + 1, starts[1:])
    first -= (first == starts[:-1] + 1) & ~np.isnan(steps[starts[:-1], 0])  # A wave may start at 0
    ends = np.cumsum(last - first)
    return Signals(
        steps[np.arange(ends[-1]) + np.repeat(last - ends, last - first)], np.append(0, ends)
    )


def padding_of(signals: Signals) -> str:
    """Zeros count as padding only where they hardly occur within a recording."""
    inside = unpadded(signals, "zeros").steps
    return "zeros" if (inside == 0).all(1).mean() < 0.01 else "gaps"


def fill_gaps(signals: Signals) -> None:
    """Straight lines across gaps. A channel with no values at all is left at its mean."""
    steps, starts = signals
    at, channels = np.nonzero(~np.isfinite(steps))
    owners = np.searchsorted(starts, at, side="right") - 1
    for owner, channel in np.unique(np.stack([owners, channels], 1), axis=0):
        line = steps[starts[owner] : starts[owner + 1], channel]
        known = np.flatnonzero(np.isfinite(line))
        line[:] = np.interp(np.arange(len(line)), known, line[known]) if len(known) else 0
