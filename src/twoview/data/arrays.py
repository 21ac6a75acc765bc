"""Objects in memory, and NumPy files, to items."""

import os
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from twoview.aliases import Array
from twoview.data import paths
from twoview.data.cell_types import as_array, column_of, is_gap
from twoview.data.cells import strings
from twoview.data.items import Items, find_columns, named_table
from twoview.data.media import media_in
from twoview.errors import InputError, some

MAX_ARCHIVE_BYTES = 16 << 30


def load_array(path: Path) -> Array | dict[str, Array]:
    """A memory-mapped array, or an archive's arrays by name. Pickled objects are refused."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            size = sum(entry.file_size for entry in loaded.zip.infolist())
            arrays = dict(loaded) if size <= MAX_ARCHIVE_BYTES else None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        cause = "it holds Python objects" if "pickle" in str(error) else error
        raise InputError(
            f"{path} cannot be read as NumPy arrays ({cause}): save it again."
        ) from None
    if arrays is None:
        raise InputError(f"{path} unpacks to over {MAX_ARCHIVE_BYTES >> 30} GB: save it as .npy.")
    return arrays


def main_array(arrays: dict[str, Array], columns: list[str]) -> Array:
    """The archive's array of items."""
    names = find_columns(arrays, columns) or [name for name in arrays if name.lower() == "x"]
    names = names or [name for name, array in arrays.items() if array.ndim > 1]
    if len(names) != 1:
        raise InputError(f"Name one of the arrays {some(arrays)} as the data, with --columns.")
    found = arrays[names[0]]
    if not columns and (alike := [n for n, a in arrays.items() if a is not found and a.ndim > 1]):
        warnings.warn(f"Read the array {names[0]!r}, and left out {some(alike)}.", stacklevel=2)
    return found


def numeric(array: Array) -> Array:
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: pass the real and imaginary parts apart.")
    if array.dtype.kind not in "biuf":
        raise InputError(f"Expected an array of numbers, not of {array.dtype}.")
    return array


def _from_sequence(given: Any) -> Items | None:
    if found := media_in(given):
        return found
    present = [item for item in given if not is_gap(item)]
    first = present[0] if present else None
    if isinstance(first, os.PathLike) or hasattr(first, "getexif"):
        return Items("pictures", list(given))
    if isinstance(first, str):
        sample = [*map(str, present[:: len(present) // 300 + 1])]
        if paths.are_paths(sample, Path(), paths.PICTURES):
            return Items("pictures", list(given))
        return Items("texts", strings(column_of(given), "the texts"))
    if isinstance(first, bytes) or (isinstance(first, dict) and {*first} == {"bytes", "path"}):
        return Items("table", named_table([column_of(given)], ["picture"]))
    if isinstance(first, dict):
        names = list(dict.fromkeys(name for row in given for name in row))
        columns = [column_of([row.get(name) for row in given]) for name in names]
        return Items("table", named_table(columns, names))
    if hasattr(first, "detach") or np.ma.isMaskedArray(first):
        return items_from([*map(as_array, given)])
    if first is not None and np.ndim(first) and len({np.shape(item) for item in given}) > 1:
        return Items("arrays", [numeric(np.asarray(item)) for item in given])
    return None


def items_from(given: Any) -> Items:
    if hasattr(given, "iloc") and given.ndim == 2:
        columns = [column_of(given.iloc[:, at]) for at in range(given.shape[1])]
        return Items("table", named_table(columns, given.columns))
    if hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns"):
        table = pa.table(given)
        return Items("table", named_table(table.columns, table.column_names))
    if hasattr(given, "tocsr"):
        if given.ndim == 2:
            return Items("sparse", numeric(given.tocsr()))
        given = given.toarray()
    array = given if isinstance(given, list | tuple) else as_array(given)
    if not isinstance(array, np.ndarray) or (array.ndim == 1 and array.dtype.kind in "OUT"):
        if (items := _from_sequence(array)) is not None:
            return items
        array = np.asarray(list(array))
        if array.dtype.kind == "U":  # Rows that mix numbers and text
            array = np.asarray(given, dtype=object)
    if array.ndim < 2:
        raise InputError(
            f"Expected one row for each item, not {type(given).__name__} of shape {array.shape}. "
            "Reshape your data: (-1, 1) is one column, (1, -1) one row, and (1, 1, -1) a signal."
        )
    if not array.shape[1]:
        raise InputError(
            f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    if array.ndim == 2 and array.dtype.kind in "OUT":
        names = [f"x{at}" for at in range(array.shape[1])]
        table = named_table([column_of(column) for column in array.T], names)
        return Items("table", table, named=False)
    return Items("array", numeric(array))
