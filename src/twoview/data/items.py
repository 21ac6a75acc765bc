"""Data as it was read, before any kind has interpreted it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from twoview.aliases import Floats, Mask, Rows, Strings
from twoview.data.cell_types import Column, plain
from twoview.data.cells import name_key
from twoview.data.labels import Labels
from twoview.errors import InputError, some
from twoview.options import Target

MAX_COLUMNS = 50_000
# Why a column is excluded
LABEL, RECODING, INDEX = "the label", "the label under other codes", "a stored index"


@dataclass(frozen=True)
class Items:
    """One view of every item.

    `values` is a pyarrow table (table), one string column of it (texts), a list of paths or
    Pillow images (pictures), a NumPy array (array), a list of them (arrays), a CSR matrix
    (sparse), or a list of `media.Medium`.
    """

    form: Literal["table", "texts", "pictures", "array", "arrays", "sparse", "media"]
    values: Any
    channels: list[str] = field(default_factory=list)  # Set for recordings read from tables
    root: Path = Path()  # What paths in a table are relative to
    decimal: str | None = "."  # The file's decimal mark, if it shows one
    chosen: bool = False  # The user named these columns, so none is left out as an id
    first_row: int = 0  # Where a part of a long file starts, for messages
    named: bool = True  # False where a table's column names were made up for an array
    excluded: dict[str, str] = field(default_factory=dict)  # Columns that are no input, and why
    periods: Floats | None = None  # The time between each recording's steps, or NaN
    clock: tuple[str, Floats] | None = None  # A whole table's time, if it is none of these columns

    def __len__(self) -> int:
        return int(self.values.shape[0]) if self.form == "sparse" else len(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        """One item's shape, where all have the same."""
        return tuple(getattr(self.values, "shape", ())[1:])

    @property
    def columns(self) -> list[str]:
        """The names of a table's columns or a recording's channels. An array's are x0, x1..."""
        if self.form == "table":
            return list(self.values.column_names)
        is_matrix = self.form in ("array", "sparse") and len(self.shape) == 1
        return [f"x{at}" for at in range(self.shape[0])] if is_matrix else self.channels

    def take(self, rows: Rows) -> "Items":
        if isinstance(self.values, list):
            periods = None if self.periods is None else self.periods[rows]
            return replace(self, values=[self.values[row] for row in rows], periods=periods)
        arrow = self.form in ("table", "texts")
        return replace(self, values=self.values.take(rows) if arrow else self.values[rows])

    def slice(self, start: int, count: int) -> "Items":
        part = slice(start, start + count)
        periods = None if self.periods is None else self.periods[part]
        return replace(
            self, values=self.values[part], periods=periods, first_row=self.first_row + start
        )

    def sample(self, most: int) -> "Items":
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))


@dataclass(frozen=True)
class LabelFile:
    """A file of labels that has been read, but not yet matched to the items."""

    path: Path
    table: pa.Table
    column: str
    target: Target


@dataclass(frozen=True)
class Dataset:
    """Items with their ids, and whatever else is known about them."""

    items: Items
    given_ids: list[str] | None = None
    labels: Labels | None = None
    groups: Strings | None = None  # Blank where an item has none
    same: Strings | None = None
    pair: Items | None = None
    roles: dict[str, str] = field(default_factory=dict)  # Which column gave the id, the label...
    numbered: bool = True  # The ids are positions, which change when the data is sorted
    joined_by_position: bool = False  # A file gave the labels, and nothing in it confirms them
    window_labels: tuple[LabelFile, ...] = ()  # They wait until the recordings are cut
    recordings: Strings | None = None  # For windows: a hash of the recording that each is from
    spans: Rows | None = None  # For the windows of a single recording: each one's start and end
    drawn: Mask | None = None  # The items that were drawn at random, for a check

    def __len__(self) -> int:
        return len(self.items)

    @property
    def ids(self) -> list[str]:
        if self.given_ids is not None:
            return self.given_ids
        start = self.items.first_row
        return [str(number) for number in range(start, start + len(self))]

    @property
    def sides(self) -> list[Items]:
        return [self.items] if self.pair is None else [self.items, self.pair]

    def take(self, rows: Rows) -> "Dataset":
        ids = self.ids
        known = {
            name: None if (values := getattr(self, name)) is None else values.take(rows, 0)
            for name in ("groups", "same", "recordings", "spans", "drawn")
        }
        return replace(
            self,
            items=self.items.take(rows),
            given_ids=[ids[row] for row in rows],
            labels=None if self.labels is None else self.labels.take(rows),
            pair=None if self.pair is None else self.pair.take(rows),
            **known,  # type: ignore[arg-type]
        )


@dataclass(frozen=True)
class Layout:
    """What a run, or the options of a new one, add to reading."""

    roles: dict[str, str] = field(default_factory=dict)  # Used where the data has these columns
    kind: str = "auto"
    window: float | None = None
    stride: float | None = None
    inputs: list[str] = field(default_factory=list)  # The columns or channels that the run reads
    period: float | None = None  # Of the run's recordings, by which a window is measured; or 0
    is_one: Callable[[tuple[int, ...]], bool] | None = None  # Whether an array is a single item
    target: Target = "auto"  # What labels are, unless the reading says
    partner: list[str] = field(default_factory=list)  # The columns of the run's second view
    sample_rate: float | None = None  # Likewise, of arrays that are sounds


def pick(rows: int | Rows, most: int, seed: int | list[int] = 0) -> Rows:
    """A sorted random sample of these rows, or of so many."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def find_columns(present: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """The wanted columns as they are spelled here, whatever their case and spacing."""
    exact = list(present)
    spelled = {name_key(name): name for name in exact}
    spelled |= {name: name for name in exact}
    found = {name: spelled.get(name, spelled.get(name_key(name))) for name in wanted}
    if missing := [name for name, spelling in found.items() if spelling is None]:
        hint = " (it has no header row: add one)" if exact[:1] == ["column_1"] else ""
        raise InputError(
            f"The data has no column {some(missing)}; its columns are {some(exact, 12)}{hint}."
        )
    return [spelling for spelling in found.values() if spelling is not None]


def named_table(columns: list[Column], names: Iterable[object]) -> pa.Table:
    """A table with tidy, distinct column names."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"The table has {len(columns):,} columns and the limit is {MAX_COLUMNS:,}: "
            "select some, or pass a sparse matrix."
        )
    tidy = [" ".join(str(name).split()) or f"unnamed_{at + 1}" for at, name in enumerate(names)]
    if len(set(tidy)) < len(tidy):
        twice = sorted({name for name in tidy if tidy.count(name) > 1})
        raise InputError(f"More than one column is named {some(twice)}: rename one of them.")
    return pa.table([*map(plain, columns)], names=tidy)
