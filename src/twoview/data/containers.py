"""Other libraries' collections, and single items, as what `arrays.items_from` takes."""

import os
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from twoview.data.cell_types import column_of
from twoview.data.items import named_table
from twoview.data.media import medium_of
from twoview.errors import InputError, some

MAX_LOADED_BYTES = 8 << 30


def _is_whole(item: object) -> bool:
    """Whether this is more than a cell of a row."""
    return hasattr(item, "getexif") or bool(getattr(item, "ndim", 0) or medium_of(item))


def _bytes(item: Any) -> int:
    if isinstance(item, tuple | list | dict):
        return sum(map(_bytes, item.values() if isinstance(item, dict) else item))
    if hasattr(item, "getexif"):
        return int(item.width * item.height * len(item.getbands()))
    return int(getattr(item, "nbytes", 0))


def _loaded(given: Any) -> list[Any]:
    """A dataset need not raise IndexError at its end, so one with a length is read by index."""
    count = len(given) if isinstance(given, Sized) else 0
    by_index = count and not isinstance(given, Iterable)
    found, size = [], 0
    for item in map(given.__getitem__, range(count)) if by_index else given:
        found.append(item)
        size += _bytes(item)
        if size * (max(count / len(found), 1) if len(found) >= 20 else 1) > MAX_LOADED_BYTES:
            raise InputError(
                f"The {type(given).__name__} takes over {MAX_LOADED_BYTES >> 30} GB of memory: "
                "give a folder or a list of its files, or make its items smaller."
            )
    return found


def _from_mapping(given: Mapping[Any, Any]) -> object:
    values = given.values()
    if any(hasattr(value, "features") for value in values):
        raise InputError(f"The data has the splits {some(given)}: pass one of them.")
    if not all(isinstance(v, Sized) and not isinstance(v, str | bytes | dict) for v in values):
        return [dict(given)]
    if len({*map(len, values)}) != 1:
        raise InputError(f"The columns {some(given)} differ in length: give one value an item.")
    return named_table([*map(column_of, values)], given)


def unpacked(given: Any) -> tuple[object, list[object] | None]:
    """The items, and their labels if the collection holds (item, label)."""
    if hasattr(given, "getexif") or isinstance(given, bytes) or medium_of(given):
        return [given], None
    if isinstance(given, Mapping) and not hasattr(given, "tocsr"):
        return _from_mapping(given), None
    if type(given).__name__ == "LazyFrame":
        return given.collect(), None
    if getattr(given, "is_nested", False) is True:
        return [*given.unbind()], None
    if hasattr(given, "batch_sampler"):
        raise InputError("A DataLoader may shuffle or drop items: pass its .dataset instead.")
    if hasattr(given, "with_format") and isinstance(given, Sized):  # Of Hugging Face
        how = given.format  # type: ignore[attr-defined]
        if how["type"] != "custom":
            return given.with_format("arrow", columns=how["columns"])[:], None  # type: ignore[attr-defined]
    is_array = any(hasattr(given, name) for name in ("__array__", "__arrow_c_stream__", "tocsr"))
    if is_array or not (isinstance(given, Iterable) or hasattr(given, "__getitem__")):
        return given, None
    items = given if isinstance(given, list | tuple) else _loaded(given)
    first = items[0] if items else None
    if not isinstance(first, tuple | list) or not first or medium_of(first):
        return items, None
    # In a list, a pair of cells is a table's row, and a pair of arrays is a signal's channels.
    if items is given and (not _is_whole(first[0]) or _is_whole(first[-1])):
        return items, None
    if not _is_whole(first[0]) and not isinstance(first[0], str | os.PathLike | list):
        return items, None
    if len(first) > 2 or (len(first) == 2 and np.prod(np.shape(first[1])) > 1):
        raise InputError(
            f"Each entry of the {type(given).__name__} holds more than an item and one label: "
            "give (item, label), and any second view as pair."
        )
    return [entry[0] for entry in items], [entry[1] for entry in items] if first[1:] else None
