"""How each column of a table is read, and turning the cells into numbers accordingly."""

from collections import Counter
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from twoview.data import cells
from twoview.data.items import MAX_COLUMNS, Items, find_columns, named_table
from twoview.data.numerals import MISSING
from twoview.errors import InputError
from twoview.kinds.columns import meanings

MAX_CATEGORIES = 100  # Rarer values, like new ones, set no indicator
_PERIODS = 86400 * np.array([365.2425, 7, 1])  # A year, a week and a day
_LEFT_OUT = {"id": "an id", "empty": "empty", "text": "free text", "picture": "paths of pictures"}


class Column(TypedDict):
    name: str
    meaning: str  # number, date or category
    categories: NotRequired[list[str]]
    day_first: NotRequired[bool | None]


def _key(text: str) -> str:
    key = cells.category_key(text)
    # "none" and "na" are answers as often as gaps, and an indicator suits either.
    return "" if key in MISSING and key not in ("none", "na") else key.removesuffix(".0")


def _array(items: Items) -> Any:
    return items.values.toarray() if items.form == "sparse" else items.values


def names_of(items: Items) -> list[str]:
    if items.form == "table":
        return list(items.values.column_names)
    if items.form not in ("array", "sparse") or len(items.shape) != 1:
        raise InputError(f"Expected table rows, not {items.form} {items.shape or ''}.")
    if items.shape[0] > MAX_COLUMNS:
        raise InputError(
            f"The array has {items.shape[0]:,} columns and the limit is {MAX_COLUMNS:,}: "
            "select some, or pass a sparse matrix."
        )
    return [f"x{at}" for at in range(items.shape[0])]


def read_columns(items: Items) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and why each other one is left out."""
    if items.form != "table":
        return [{"name": name, "meaning": "number"} for name in names_of(items)], {}
    columns, left_out = [], {}
    for name, meaning in meanings(items).items():
        cells_in, column = items.values[name], Column(name=name, meaning=meaning)
        if meaning in _LEFT_OUT:
            left_out[name] = _LEFT_OUT[meaning]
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


def _values(items: Items, name: str, column: Column) -> Any:
    found = items.values[name]
    if column["meaning"] == "number":
        return cells.numbers(found, name, items.decimal, items.first_row)
    if column["meaning"] == "category":
        texts, codes = cells.distinct(found)
        position = {key: at for at, key in enumerate(column["categories"])}
        return np.array([position.get(_key(text), -1) for text in texts])[codes]
    seconds, _ = cells.moments(found, name, column["day_first"], items.first_row)
    turns = 2 * np.pi * (seconds % _PERIODS[:, None]) / _PERIODS[:, None]
    return np.vstack([seconds, np.sin(turns), np.cos(turns)])


def located(items: Items, columns: list[Column], source: list[str]) -> Items:
    """The wanted columns alone, in order. An array's columns are those of `source`, by position."""
    wanted, present = [column["name"] for column in columns], names_of(items)
    unnamed = [f"x{at}" for at in range(len(source))]
    if items.form != "table" or (source == unnamed != present):
        if len(present) != len(source):
            raise InputError(
                f"X has {len(present)} features, but Embedder is expecting {len(source)} "
                "features as input."
            )
        if (
            items.form != "table"
            and wanted == source
            and all(c["meaning"] == "number" for c in columns)
        ):
            return items
        values = items.values.columns if items.form == "table" else list(_array(items).T)
        items = Items("table", named_table(values, source), decimal=items.decimal)
    table = items.values.select(find_columns(items.values.column_names, wanted))
    return Items("table", table, decimal=items.decimal, first_row=items.first_row)


def numbers_of(items: Items, columns: list[Column]) -> NDArray[np.float64]:
    """(rows, slots) of located items: NaN for a gap, and a category as its position or -1."""
    if items.form != "table":
        values = np.array(_array(items), np.float64)
        values[np.isinf(values)] = np.nan
        return values
    named = zip(items.values.column_names, columns, strict=True)
    return np.vstack([_values(items, name, column) for name, column in named], dtype=np.float64).T
