"""The one way in: anything a user has, to a `Dataset`."""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from twoview.data import cells, tables
from twoview.data.arrays import items_from, load_array, main_array
from twoview.data.folders import folder_parts
from twoview.data.items import Dataset, Items, find_columns
from twoview.data.joining import aligned, labels_in_file
from twoview.data.labels import keys_from, labels_from, one_each
from twoview.errors import InputError, some
from twoview.options import Names, Reading

PART_ITEMS = 4096


def _names(given: Names, present: Sequence[str] = ()) -> list[str]:
    if isinstance(given, str):
        return [given] if given in present else [name.strip() for name in given.split(",")]
    return [str(name) for name in given or ()]


def _roles(names: Sequence[str], reading: Reading) -> dict[str, str]:
    wanted = {"id": reading.id, "groups": reading.groups, "same": reading.same}
    wanted["label"] = None if reading.labels else reading.label
    roles = {role: find_columns(names, [name])[0] for role, name in wanted.items() if name}
    if reading.labels and reading.label:  # The file overrides the column, which is still no input
        same_name = [n for n in names if cells.name_key(n) == cells.name_key(reading.label)]
        roles |= {"label": same_name[0]} if same_name else {}
    return roles


def _annotated(items: Items, roles: dict[str, str], cells_of: Any, reading: Reading) -> Dataset:
    def values(role: str) -> list[Any]:
        return one_each(cells_of(roles[role]), len(items), roles[role])

    return Dataset(
        items,
        given_ids=[str(name) for name in values("id")] if "id" in roles else None,
        labels=labels_from(values("label"), reading.target) if "label" in roles else None,
        groups=keys_from(values("groups")) if "groups" in roles else None,
        same=keys_from(values("same")) if "same" in roles else None,
        roles=roles,
    )


def _from_table(items: Items, reading: Reading) -> Dataset:
    table, names = items.values, items.values.column_names
    roles = _roles(names, reading)
    first = find_columns(names, _names(reading.columns, names))
    second = [] if reading.pair is not None else _names(reading.pair_columns, names)
    second = find_columns(names, second)
    for wanted, name in product((reading.usual_id or "id", "id"), names):
        if (
            "id" not in roles
            and cells.name_key(name) == cells.name_key(wanted)
            and name not in first + second
        ):
            roles["id"] = name
    if roles.get("label") in first + second:
        raise InputError(f"{roles['label']!r} is the label, so it cannot be an input as well.")
    if both := set(first) & set(second):
        raise InputError(f"{some(both)} cannot be in both views: a model would only copy it.")
    taken = {*second, *roles.values()}
    if "id" in roles and cells.meaning(table[roles["id"]][:100], "") == "picture":
        taken.remove(roles["id"])  # A path is both the id and the item
    rest = [name for name in names if name not in taken]
    view = replace(items, values=table.select(first or rest), chosen=items.chosen or bool(first))
    data = _annotated(view, roles, lambda name: table[name].to_pylist(), reading)
    pair = replace(items, values=table.select(second), chosen=True) if second else None
    return replace(data, pair=pair)


def _from_items(items: Items, reading: Reading) -> Dataset:
    if not len(items):
        raise InputError("The data has no items.")
    if items.form == "table":
        return _from_table(items, reading)
    _refuse_columns(reading)
    return Dataset(items)


def _refuse_columns(reading: Reading, *allowed: str) -> None:
    if reading.pair is not None:
        allowed += ("pair_columns", "id")
    if reading.labels:
        allowed += ("label",)
    for role in ("columns", "pair_columns", "id", "label", "groups", "same"):
        if role not in allowed and getattr(reading, role):
            raise InputError(f"{role} names a column, but the data is not a table: leave it out.")


def _from_archive(arrays: dict[str, Any], reading: Reading) -> Dataset:
    items = items_from(main_array(arrays, _names(reading.columns)))
    roles = ({"id": "ids"} if "ids" in arrays else {}) | _roles(list(arrays), reading)
    data = _annotated(items, roles, arrays.get, reading)
    if reading.pair_columns and reading.pair is None:
        second = items_from(main_array(arrays, _names(reading.pair_columns)))
        return replace(data, pair=aligned(data, Dataset(second)))
    return data


def existing(path: Any) -> Path:
    found = Path(path).expanduser()
    if not os.path.exists(found):  # noqa: PTH110 - Path.exists raises on a text too long for a name
        raise InputError(
            f"{str(path)[:200]} does not exist: check the path, or pass texts as a list."
        )
    return found


def _parts(source: Any, reading: Reading, whole: bool) -> Iterator[Dataset]:
    if not isinstance(source, str | os.PathLike):
        yield _from_items(items_from(source), reading)
        return
    path = existing(source)
    suffix = path.suffix.lower()
    if path.is_dir():
        _refuse_columns(reading, "columns")
        size = None if whole else PART_ITEMS
        yield from folder_parts(path, reading.encoding, _names(reading.columns), size)
    elif suffix in cells.PICTURE_SUFFIXES:
        yield Dataset(Items("pictures", [path]), [path.name])
    elif suffix in (".npy", ".npz"):
        loaded = load_array(path)
        if isinstance(loaded, dict):
            yield _from_archive(loaded, reading)
        elif whole or loaded.ndim < 2:
            yield _from_items(
                items_from(loaded[None, None] if loaded.ndim == 1 else loaded), reading
            )
        else:
            for start in range(0, len(loaded), PART_ITEMS):  # A new map, so that pages are let go
                items = items_from(load_array(path)[start : start + PART_ITEMS])
                yield _from_items(replace(items, first_row=start), reading)
    elif suffix not in tables.SUFFIXES:
        known = ", ".join((*tables.SUFFIXES, ".npy", ".npz"))
        raise InputError(f"{path} is of a type that twoview cannot read: use a folder or {known}.")
    elif whole:
        yield _from_table(tables.read_table(path, reading.encoding), reading)
    else:
        yield from (
            _from_table(part, reading) for part in tables.table_parts(path, reading.encoding)
        )


def _checked(reading: Reading) -> Reading:
    try:
        return replace(reading, encoding=codecs.lookup(reading.encoding).name)
    except LookupError:
        raise InputError(f"Unknown encoding {reading.encoding!r}: try cp1252 or utf-16.") from None


def read_parts(source: Any, reading: Reading) -> Iterator[Dataset]:
    """The items a part at a time, in bounded memory. Second files are not joined."""
    return _parts(source, _checked(reading), whole=False)


def read_with(source: Any, reading: Reading) -> Dataset:
    reading = _checked(reading)
    [data] = [source] if isinstance(source, Dataset) else _parts(source, reading, whole=True)
    if reading.pair is not None:
        how = Reading(columns=reading.pair_columns, encoding=reading.encoding)
        other = read_with(reading.pair, how)
        if other.items.form == "table":
            other = _without_roles(other, reading)
        data = replace(data, pair=aligned(data, other))
    if reading.labels:
        given = labels_in_file(existing(reading.labels), data, reading.label, reading.encoding)
        data = replace(data, labels=labels_from(given, reading.target))
    return data


def _without_roles(other: Dataset, reading: Reading) -> Dataset:
    """The second view's table, with its id found and without a copy of the label."""
    if reading.pair_columns and reading.id and "id" not in other.roles:
        how = Reading(columns=reading.pair_columns, id=reading.id, encoding=reading.encoding)
        return read_with(reading.pair, how)
    table = other.items.values
    if reading.id and cells.name_key(reading.id) != cells.name_key(other.roles.get("id", "")):
        [name] = find_columns(table.column_names, [reading.id])
        other = replace(other, given_ids=cells.strings(table[name]).to_pylist(), roles={"id": name})
    asked = (reading.id, reading.label, reading.groups, reading.same)
    special = {cells.name_key(name) for name in asked if name}
    kept = [name for name in table.column_names if cells.name_key(name) not in special]
    return replace(other, items=replace(other.items, values=table.select(kept)))


def read(source: Any, **how: Any) -> Dataset:
    """Read a file, a folder or a data frame, saying which columns play which part.

    The keywords are the fields of `Reading`. The result is accepted wherever data is.
    """
    return read_with(source, Reading(**how))


def dataset(
    X: Any,
    y: Any = None,
    pair: Any = None,
    same: Any = None,
    groups: Any = None,
    id: str | None = None,
) -> Dataset:
    """What the estimator's methods were given. A string for y, same or groups names a column."""
    given = {"label": y, "same": same, "groups": groups}
    named = {role: name for role, name in given.items() if isinstance(name, str)}
    if isinstance(y, os.PathLike) or named.get("label", "").lower().endswith(tables.SUFFIXES):
        named = {role: name for role, name in named.items() if role != "label"} | {"labels": y}
    elif y is not None and "label" not in named and hasattr(X, "columns"):
        # A frame that still holds its labels must not learn from them.
        copies = [name for name in X.columns if name == getattr(y, "name", None) and name != 0]
        if copies and np.array_equal(X[copies[0]], y):
            named["label"] = str(copies[0])
    if named.keys() - {"labels"} and isinstance(X, Dataset):
        raise InputError(f"Name the {some(named)} column in twoview.read, which has the table.")
    data = read(X, pair=pair, usual_id=id, **named)
    if y is not None and not isinstance(y, str | os.PathLike):
        data = replace(data, labels=labels_from(one_each(y, len(data), "y")))
    for role in ("same", "groups"):
        if given[role] is not None and role not in named:
            keys: Any = {role: keys_from(one_each(given[role], len(data), role))}
            data = replace(data, **keys)
    return data
