"""The type of a column's cells, from whichever library they come. Nothing is turned into text."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, time
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twoview.aliases import Array
from twoview.errors import InputError

Column: TypeAlias = pa.Array | pa.ChunkedArray
_SCALARS = str, Number, np.generic, date, time, os.PathLike
_NOT_CONVERTIBLE = pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError
_PLAIN = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}
_SPELLED_LIST = (
    r"^\s*\[(\s*(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN|\.\.\.)[\s,]*)*\]\s*$"
)


def is_numeric(of: pa.DataType) -> bool:
    return bool(pa.types.is_integer(of) or pa.types.is_floating(of) or pa.types.is_decimal(of))


def _is_list(of: pa.DataType) -> bool:
    return isinstance(of, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def depth(of: pa.DataType) -> int:
    """How many axes a cell has if it is an array of numbers, and else 0."""
    axes = 0
    while _is_list(of):
        of, axes = of.value_type, axes + 1
    return axes if is_numeric(of) or pa.types.is_boolean(of) else 0


def holds_files(of: pa.DataType) -> bool:
    """Bytes, or {bytes, path} as Hugging Face saves a file."""
    if pa.types.is_struct(of):
        return "bytes" in of.names and {*of.names} <= {"bytes", "path"}
    return bool(pa.types.is_binary(of) or pa.types.is_large_binary(of))


def is_single(of: pa.DataType) -> bool:
    """Whether a cell is one number, text, date or truth value."""
    return not (pa.types.is_nested(of) or holds_files(of) or pa.types.is_fixed_size_binary(of))


def refuse_column(name: str, of: pa.DataType) -> InputError:
    what = "lists" if _is_list(of) else "bytes" if holds_files(of) else "records or other objects"
    return InputError(
        f"Column {name!r} holds {what} ({str(of)[:80]}), which cannot be used here: give one value "
        "a cell, or name the columns to learn from with --columns."
    )


def plain(column: Column) -> Column:
    """In the one of Arrow's layouts for its type that every function takes."""
    if pa.types.is_dictionary(column.type):
        parts = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        return pa.chunked_array([plain(part.dictionary).take(part.indices) for part in parts])
    if isinstance(column.type, pa.BaseExtensionType):
        whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if isinstance(column.type, pa.FixedShapeTensorType):
            return _nested([*whole.to_numpy_ndarray()])
        if isinstance(column.type, pa.UuidType):
            return pa.array([cell and str(cell) for cell in whole.to_pylist()])
        return plain(whole.storage)
    return column.cast(_PLAIN[column.type]) if column.type in _PLAIN else column


def as_array(given: Any) -> Array:
    """Of a tensor on any device, or of anything that NumPy takes. Masked values become NaN."""
    if hasattr(given, "detach"):
        given = given.detach().cpu().to_dense()
        given = given.float() if given.is_floating_point() and given.element_size() < 4 else given
    return (
        np.ma.filled(given.astype(float), np.nan) if np.ma.is_masked(given) else np.asarray(given)
    )


def _nested(arrays: list[Array]) -> pa.Array:
    starts = np.cumsum([0, *map(len, arrays)])
    if arrays[0].ndim == 1:
        return pa.LargeListArray.from_arrays(starts, np.concatenate(arrays))
    return pa.LargeListArray.from_arrays(starts, _nested([row for one in arrays for row in one]))


def _saved(picture: Any) -> bytes:
    file, lossless = io.BytesIO(), "TIFF" if picture.mode in ("CMYK", "F", "I") else "PNG"
    picture.save(file, lossless, exif=picture.getexif(), compress_level=0)
    return file.getvalue()


def is_gap(cell: object) -> bool:
    return (
        cell is None
        or (isinstance(cell, float) and cell != cell)
        or type(cell).__name__ == "NAType"
    )


def column_of(values: Iterable[Any]) -> Column:
    """From a pandas column, an array, or Python objects."""
    with suppress(*_NOT_CONVERTIBLE):
        if isinstance(next(iter(values), None), set):  # Arrow would give it an order
            raise pa.ArrowInvalid
        column = pa.array(values, from_pandas=True)
        inner = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if not getattr(inner, "extension_name", "").startswith("pandas."):
            return plain(column)
        values = [
            None if gap else str(cell)
            for cell, gap in zip(values, column.is_null().tolist(), strict=True)
        ]
    cells = [None if is_gap(cell) else cell for cell in values]
    present = [cell for cell in cells if cell is not None]
    if all(hasattr(cell, "getexif") for cell in present):
        return pa.array([cell and _saved(cell) for cell in cells], pa.large_binary())
    if all(isinstance(cell, _SCALARS) for cell in present):  # Such as numbers among texts
        return pa.array([None if cell is None else str(cell) for cell in cells])
    with suppress(ValueError, TypeError, *_NOT_CONVERTIBLE):
        arrays = [*map(as_array, cells)]
        if all(one.dtype.kind in "biuf" for one in arrays):
            return _nested(arrays) if arrays[0].ndim else pa.array(np.array(arrays))
    odd = next(cell for cell in present if not isinstance(cell, _SCALARS))
    return pa.array([{type(odd).__name__: None}] * len(cells))  # Refused if it is used


def unspelled(column: Column, name: str) -> Column:
    """Lists of numbers, where a text file has them as "[1, 2]", or as NumPy prints them."""
    if not pa.types.is_string(column.type) or not any(
        "[" in cell or (cell[:1] == "(" and ", " in cell) for cell in column[:5].to_pylist()
    ):
        return column
    texts = pc.if_else(pc.equal(column, ""), None, column)
    texts = pc.replace_substring_regex(texts, r"np\.\w+\(([^)]*)\)", r"\1")
    texts = pc.replace_substring_regex(texts, r"^\((.*)\)$", r"[\1]")
    if not pc.all(pc.match_substring_regex(texts, _SPELLED_LIST)).as_py():
        return column
    if pc.any(pc.match_substring(texts, "...")).as_py():
        raise InputError(
            f"The lists in column {name!r} were cut short with '...': save as Parquet."
        )
    words = pc.split_pattern_regex(pc.utf8_trim(texts, "[], \t\r\n"), r"[\s,]+")
    with suppress(pa.ArrowInvalid):
        return words.cast(pa.list_(pa.float64()))
    return words


def arrays_in(column: Column, name: str, first_row: int = 0) -> list[Array]:
    found = []
    for row, cell in enumerate(column, first_row + 1):
        values, shape = cell.values, list[int]()
        while values is not None and len(values) and _is_list(values.type):
            shape.append(len(values) // max(int(np.prod(shape)), 1))
            lengths = pc.unique(pc.list_value_length(values))
            values = values.flatten() if len(lengths) == 1 else None
        if values is None or not len(values):
            raise InputError(f"In column {name!r}, data row {row:,} is empty or uneven: mend it.")
        found.append(values.to_numpy(zero_copy_only=False).reshape(*shape, -1))
    return found


def vector_length(column: Column) -> int:
    """Of flat lists of numbers that are all as long, and else 0."""
    if depth(column.type) != 1:
        return 0
    lengths = [length for length in pc.unique(pc.list_value_length(column)).to_pylist() if length]
    return int(lengths[0]) if len(lengths) == 1 else 0


def vectors_in(column: Column) -> Array:
    """(rows, length), with NaN for a missing or empty list."""
    values = pc.list_flatten(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
    found = np.full((len(column), vector_length(column)), np.nan, order="F")
    found[np.asarray(pc.list_value_length(column).fill_null(0)) > 0] = values.reshape(
        -1, found.shape[1]
    )
    return found
