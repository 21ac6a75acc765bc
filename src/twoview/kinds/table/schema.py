"""How each column of a table is read, and turning the cells into numbers accordingly."""

from collections import Counter
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from twoview.aliases import Array
from twoview.data import cells
from twoview.data.cell_types import refuse_column, vector_length
from twoview.data.columns import counts_rows, meanings, spread
from twoview.data.items import MAX_COLUMNS, Items, find_columns, named_table
from twoview.data.numerals import MISSING
from twoview.errors import InputError

MAX_CATEGORIES = 100  # Rarer values, like new ones, set no indicator
_PERIODS = 86400 * np.array([365.2425, 7, 1])  # A year, a week and a day
_LEFT_OUT = {"id": "an id", "text": "free text", "picture": "pictures", "path": "paths of files"}


class Column(TypedDict):
    name: str
    meaning: str  # number, date or category
    categories: NotRequired[list[str]]
    day_first: NotRequired[bool | None]


def _key(text: str) -> str:
    key = cells.category_key(text)
    # "none" and "na" are answers as often as gaps, and an indicator suits either.
    return "" if key in MISSING and key not in ("none", "na") else key.removesuffix(".0")


def _array(items: Items) -> Array:
    return np.asarray(items.values.toarray() if items.form == "sparse" else items.values)


def names_of(items: Items) -> list[str]:
    if items.form == "table":
        return items.columns
    if items.form not in ("array", "sparse") or len(items.shape) != 1:
        raise InputError(f"Expected table rows, not {items.form} {items.shape or ''}.")
    if items.shape[0] > MAX_COLUMNS:
        raise InputError(
            f"The array has {items.shape[0]:,} columns and the limit is {MAX_COLUMNS:,}: "
            "select some, or pass a sparse matrix."
        )
    return items.columns


def _array_columns(items: Items) -> tuple[list[Column], dict[str, str]]:
    names, head = names_of(items), _array(items.slice(0, 50)).astype(float)
    left_out = {name: items.excluded[name] for name in names if name in items.excluded}
    rises = (np.diff(np.sort(head, 0), axis=0) > 0).sum(0)
    if items.form == "array":
        suspects = np.flatnonzero((head == head.round()).all(0) & (2 * rises >= len(head)))
        counters = [names[at] for at in suspects if counts_rows(items.values[:, at].astype(float))]
        # Data that is nothing but such columns is a grid of values.
        left_out |= dict.fromkeys(counters if len(counters) < len(names) else (), _LEFT_OUT["id"])
    return [{"name": name, "meaning": "number"} for name in names if name not in left_out], left_out


def read_columns(items: Items) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and why each other one is left out."""
    if items.form != "table":
        return _array_columns(items)
    columns, left_out = [], {}
    for name, meaning in meanings(items).items():
        cells_in, column = items.values[name], Column(name=name, meaning=meaning)
        if meaning in ("array", "other"):
            raise refuse_column(name, cells_in.type)
        if meaning not in ("number", "date", "category"):
            left_out[name] = _LEFT_OUT.get(meaning, meaning)
            continue
        if meaning == "category":
            texts, codes = cells.distinct(cells_in)
            counts: Counter[str] = Counter()
            for text, count in zip(texts, np.bincount(codes), strict=True):
                counts[_key(text)] += count
            common = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]
            column["categories"], varies = sorted(common), len(counts) > 1
        else:
            if meaning == "date":
                values, column["day_first"] = cells.moments(cells_in, name, None)
            else:
                values = cells.numbers(cells_in, name, items.decimal)
            varies = not (values == values[0]).all()
        if varies:
            columns.append(column)
        else:
            left_out[name] = "constant"
    return columns, left_out


def slots(column: Column) -> int:
    """How many numbers the column becomes, before categories are spread out."""
    return 1 + 2 * len(_PERIODS) if column["meaning"] == "date" else 1


def _values(items: Items, name: str, column: Column) -> Array:
    found = items.values[name]
    if column["meaning"] == "number":
        return cells.numbers(found, name, items.decimal, items.first_row)
    if column["meaning"] == "category":
        texts, codes = cells.distinct(found, name)
        position = {key: at for at, key in enumerate(column["categories"])}
        return np.array([position.get(_key(text), -1) for text in texts])[codes]
    seconds, _ = cells.moments(found, name, column["day_first"], items.first_row)
    turns = 2 * np.pi * (seconds % _PERIODS[:, None]) / _PERIODS[:, None]
    return np.vstack([seconds, np.sin(turns), np.cos(turns)])


def _require_width(items: Items, source: list[str]) -> None:
    if (count := len(names_of(items))) != len(source):
        raise InputError(
            f"X has {count} features, but Embedder is expecting {len(source)} features as input."
        )


def as_table(items: Items, source: list[str], named: bool) -> pa.Table:
    """Columns go by name where both sides have names, and else are `source`'s, by position."""
    items = spread(items)
    if items.form == "table" and items.named and (named or {*source} & {*items.columns}):
        return items.values
    _require_width(items, source)
    values = items.values.columns if items.form == "table" else [*map(pa.array, _array(items).T)]
    return named_table(values, source)


def _vector_columns(items: Items, source: list[str]) -> set[str]:
    spread_out = {name.removesuffix("[0]") for name in source if name.endswith("[0]")}
    return spread_out & {*items.columns} if items.form == "table" else set()


def located(items: Items, columns: list[Column], source: list[str], named: bool) -> Items:
    """The wanted columns alone, in order."""
    wanted = [column["name"] for column in columns]
    if items.form != "table" and all(column["meaning"] == "number" for column in columns):
        _require_width(items, source)
        if wanted == source:
            return items
        return Items("array", _array(items)[:, np.isin(source, wanted)])
    table = as_table(items, source, named)
    for name in _vector_columns(items, source):
        if vector_length(items.values[name]) != sum(n.startswith(f"{name}[") for n in source):
            raise InputError(f"The lists in column {name!r} are not all as long as in fit.")
    table = table.select(find_columns(table.column_names, wanted))
    return Items("table", table, decimal=items.decimal, first_row=items.first_row)


def numbers_of(items: Items, columns: list[Column]) -> NDArray[np.float64]:
    """(rows, slots) of located items: NaN for a gap, and a category as its position or -1."""
    if items.form != "table":
        values = np.array(_array(items), np.float64)
        values[np.isinf(values)] = np.nan
        return values
    named = zip(items.values.column_names, columns, strict=True)
    return np.vstack([_values(items, name, column) for name, column in named], dtype=np.float64).T
