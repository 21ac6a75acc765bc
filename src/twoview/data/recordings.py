"""Tables with a row for each step, as recordings in the order and at the pace of their clock."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from twoview.aliases import Array, Floats, Rows
from twoview.data import cells, tables
from twoview.data.arrays import load_array
from twoview.data.cell_types import column_of
from twoview.data.columns import meanings
from twoview.data.items import Items, find_columns, named_table
from twoview.errors import InputError, some

_TIME = re.compile(
    r"(unix|epoch|elapsed|rel|relative)?(t|time|times|timestamp|seconds|date|datetime|elapsed)"
    r"(elapsed)?[(\[]?([mun]?s|sec|seconds|min|utc)?[)\]]?"
)
_COUNTS = {"sample", "step", "frame"}
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
LONGEST_GAP = 50  # Steps. A longer break is closed up, not filled


class Recording(NamedTuple):
    values: Floats  # (channels, steps), with NaN where a step is missing
    rows: Rows  # The table's row for each step, or the one before a missing step
    period: float  # NaN without a clock


def _is_clock(name: str) -> bool:
    return bool(_TIME.fullmatch(key := cells.name_key(name))) or key in _COUNTS


def has_clock(items: Items) -> bool:
    return any(map(_is_clock, items.columns))


def channels_of(items: Items) -> list[str]:
    """A table's numeric columns, less its clock."""
    if items.chosen:
        return items.columns
    found = {n: why for n, why in meanings(items).items() if not _is_clock(n)}
    names = [n for n, why in found.items() if why in ("number", "empty") and n[:8] != "unnamed_"]
    if not names:
        raise InputError("A recording has no column of numbers: check the header and separator.")
    if others := [name for name, why in found.items() if why in ("category", "text")]:
        warnings.warn(f"Left out the columns without numbers: {some(others)}.", stacklevel=2)
    return names


def _seconds_of_day(texts: list[str]) -> Floats | None:
    found = [_TIME_OF_DAY.fullmatch(text.strip()) for text in texts]
    if not all(found):
        return None
    seconds = np.array([match.groups() for match in found if match], float) @ [3600, 60, 1]
    past_midnight = np.unwrap(seconds, period=86400)
    return np.asarray(past_midnight if (np.diff(past_midnight) >= 0).all() else seconds)


def clock_of(items: Items) -> tuple[str, Floats] | None:
    """The column that tells the time most finely, and its values. Dates give seconds."""
    found: list[tuple[str, Floats]] = []
    for name in items.columns[:100]:
        column, named = items.values[name], _is_clock(name)
        meaning = cells.meaning(column[:200], name, chosen=True)
        if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
            ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
            found.append((name, cells.numbers(column.cast(pa.int64()), name, ".") / ticks))
        elif meaning == "date":
            found.append((name, cells.moments(column, name, None)[0]))
        elif named and meaning == "number":
            times = cells.numbers(column, name, items.decimal)
            # A chosen channel may be called T for temperature.
            if not items.chosen or (np.diff(times) >= 0).all():
                found.append((name, times))
        elif (
            named
            and (seconds := _seconds_of_day(cells.strings(column, name).to_pylist())) is not None
        ):
            found.append((name, seconds))
    found = [(name, times) for name, times in found if np.isfinite(times).all()]
    return max(
        found,
        key=lambda one: (len(np.unique(one[1])), cells.name_key(one[0]) not in _COUNTS),
        default=None,
    )


def _in_order(name: str, times: Floats) -> Rows | None:
    """None if the column turns out to be no clock, as a temperature called T is not."""
    steps, order = np.diff(times), np.argsort(times, kind="stable")
    if (steps >= 0).all() or (steps <= 0).all():
        return order if (steps >= 0).all() else np.arange(len(times))[::-1]
    sorted_steps = np.diff(times[order])
    usual = np.median(sorted_steps)
    even = usual > 0 and (np.abs(sorted_steps - usual) < usual / 2).mean() > 0.6
    if not even and cells.name_key(name) in (*_COUNTS, "t", "ts"):
        warnings.warn(f"Left out {name!r}, which is named like a clock but is none.", stacklevel=2)
        return None
    if (sorted_steps == 0).mean() > 0.1:
        raise InputError(
            f"The time in column {name!r} goes back at data row {np.argmax(steps < 0) + 2:,}, and "
            "repeats: sort the rows, or name the column that tells recordings apart with --groups."
        )
    return order


def timed(values: Floats, clock: tuple[str, Floats] | None) -> Recording:
    rows = np.arange(values.shape[1])
    if clock is None or len(rows) < 3 or (order := _in_order(*clock)) is None:
        return Recording(values, rows, np.nan)
    name, values, steps = clock[0], values[:, order], np.diff(clock[1][order])
    if (steps == 0).mean() > 0.1:  # A clock that is coarser than the steps
        return Recording(values, order, np.nan)
    usual = np.quantile(steps, 0.5, method="lower")
    counts = np.where(steps > 1.6 * usual, (steps / usual).round(), 1).astype(np.int64)
    period = float(steps[counts == 1].mean())
    if (breaks := counts > LONGEST_GAP).any():
        warnings.warn(f"Closed up {breaks.sum():,} long breaks in {name!r}.", stacklevel=2)
    places = np.append(0, np.cumsum(np.where(breaks, 1, counts)))
    filled = np.full((len(values), places[-1] + 1), np.nan)
    filled[:, places] = values
    before = np.searchsorted(places, np.arange(filled.shape[1]), "right") - 1
    counter = cells.name_key(name) in _COUNTS
    return Recording(filled, order[before], np.nan if counter else period)


def channel_values(items: Items, names: list[str]) -> Floats:
    """These columns as (channels, steps)."""
    found = find_columns(items.columns, names)
    return np.stack([cells.numbers(items.values[name], name, items.decimal) for name in found])


def from_tables(given: Iterable[tuple[object, Items | Array]], names: list[str]) -> Items:
    """Each has its name for messages. The channels are those of the first, unless given."""
    values, periods, others = [], [], None
    with warnings.catch_warnings(record=True, action="always") as notes:
        for where, table in given:
            if not isinstance(table, Items):
                values.append(table)
                periods.append(np.nan)
                continue
            try:
                own = find_columns(table.columns, names := names or channels_of(table))
                found = timed(channel_values(table, own), table.clock or clock_of(table))
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            rest = {name for name in table.columns if name not in own and not _is_clock(name)}
            others = rest if others is None else others
            if extra := sorted(rest - others):
                warnings.warn(f"Left out {some(extra)}, which {where} has besides.", stacklevel=2)
            values.append(found.values)
            periods.append(found.period)
    if notes:  # One for all, not one for each
        more = f" There are {len(notes) - 1:,} more such notes." * (len(notes) > 1)
        warnings.warn(f"{notes[0].message}{more}", stacklevel=2)
    return Items("arrays", values, channels=names, periods=np.array(periods))


def from_files(paths: list[Path], encoding: str, names: list[str]) -> Items:
    def read(path: Path) -> Items | Array:
        is_array = path.suffix.lower() == ".npy"
        return np.asarray(load_array(path)) if is_array else tables.read_table(path, encoding)

    return from_tables(((path, read(path)) for path in paths), names)


def with_index_clock(items: Items, frame: Any) -> Items:
    """pandas keeps the time in the index."""
    if not hasattr(frame, "iloc") or items.form != "table" or frame.index.nlevels > 1:
        return items
    name = str(frame.index.name or "")
    if frame.index.dtype.kind not in "mM" and not _is_clock(name):
        return items
    index = Items("table", named_table([column_of(frame.index)], [name or "time"]))
    return replace(items, clock=clock_of(index))


def usual_period(items: Items) -> float:
    """0 if no recording has a clock."""
    periods = np.zeros(0) if items.periods is None else items.periods
    known = periods[np.isfinite(periods)]
    return float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0


def stretching(items: Items, period: float) -> Floats:
    """How many steps of this period each step of each recording stands for."""
    if not period or items.periods is None:
        return np.ones(len(items))
    ratios = np.nan_to_num(items.periods / period, nan=1)
    if (far := np.abs(np.log10(ratios)) > 1.5).any():
        raise InputError(
            f"Recording {items.first_row + far.argmax() + 1:,} has a step every "
            f"{items.periods[far.argmax()]:g} units of time, and the usual sampling rate is one "
            f"every {period:g}: give all the times in one unit."
        )
    return np.where(np.abs(ratios - 1) < 0.03, 1, ratios)


def resampled(signal: Array, ratio: float) -> Array:
    if ratio == 1:
        return signal
    steps = np.arange(signal.shape[1])
    wanted = np.arange(max(round(len(steps) * ratio), 1)) / ratio
    return np.stack([np.interp(wanted, steps, line) for line in signal])
