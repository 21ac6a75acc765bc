"""Tables with a row for each step, as recordings in the order and at the pace of their clock."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twoview.aliases import Array, Floats, Rows
from twoview.data import cells, tables
from twoview.data.arrays import load_array
from twoview.data.columns import meanings
from twoview.data.items import Items, find_columns
from twoview.errors import InputError, some

_TIME = re.compile(
    r"(t|time|times|timestamp|seconds|date|datetime|elapsed)[(\[]?([mun]?s|sec|seconds|min|utc)?[)\]]?"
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
        if meaning == "date":
            found.append((name, cells.moments(column, name, None)[0]))
        elif named and meaning == "number":
            found.append((name, cells.numbers(column, name, items.decimal)))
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


def _from_file(
    path: Path, encoding: str, names: list[str]
) -> tuple[Recording, list[str], list[str]]:
    """With its channels, and its other columns."""
    table = tables.read_table(path, encoding)
    try:
        names = find_columns(table.columns, names or channels_of(table))
        rest = [name for name in table.columns if name not in names]
        return timed(channel_values(table, names), clock_of(table)), names, rest
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def from_files(paths: list[Path], encoding: str, names: list[str]) -> Items:
    """With the channels of the first table, unless `names` are given."""
    values, periods = [], np.full(len(paths), np.nan)
    known: set[str] = set()  # The first table's other columns
    with warnings.catch_warnings(record=True, action="always") as notes:
        for at, path in enumerate(paths):
            if path.suffix.lower() == ".npy":
                values.append(np.asarray(load_array(path)))
                continue
            found, spelled, rest = _from_file(path, encoding, names)
            values.append(found.values)
            periods[at], names, known = found.period, names or spelled, known or {*rest, ""}
            if extra := [name for name in rest if name not in known and not _is_clock(name)]:
                warnings.warn(f"Left out {some(extra)}, which {path} has besides.", stacklevel=2)
    if notes:  # One for the folder, not one for each file
        more = f" There are {len(notes) - 1:,} more such notes." * (len(notes) > 1)
        warnings.warn(f"{notes[0].message}{more}", stacklevel=2)
    return Items("arrays", values, channels=names, periods=periods)


def usual_period(items: Items) -> float:
    """0 if no recording has a clock."""
    known = [] if items.periods is None else items.periods[np.isfinite(items.periods)]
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
