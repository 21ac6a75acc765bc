"""What a column holds: numbers, dates, categories, text, ids, arrays or files."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from twoview.data import cell_types, dates, paths
from twoview.data.cell_types import Column, is_numeric
from twoview.data.numerals import MISSING, decimal_mark, marks, number
from twoview.errors import InputError

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|row|unnamed.*|level_\d|__index_level_\d+__)$)|[a-z]I[dD]$"
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def category_key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", category_key(name))


def strings(column: Column, name: str = "") -> Column:
    """The column as text, with blanks for missing cells."""
    if not cell_types.is_single(column.type):
        raise cell_types.refuse_column(name, column.type)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return pc.cast(column, pa.large_string()).fill_null("")


def distinct(column: Column, name: str = "") -> tuple[list[str], NDArray[np.int32]]:
    """The distinct texts, and each row's position among them."""
    texts = strings(column, name)
    encoded = (texts.combine_chunks() if hasattr(texts, "chunks") else texts).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def refuse_cell(name: str, text: str, row: int, wanted: str) -> InputError:
    return InputError(
        f"Column {name!r} holds {wanted}, but data row {row + 1:,} has {text[:60]!r}: "
        "correct or clear that cell, or leave the column out."
    )


def numbers(
    column: Column, name: str, decimal: str | None, first_row: int = 0
) -> NDArray[np.float64]:
    """The column's values, with NaN where missing. A cell that is neither is an error."""
    if is_numeric(column.type) or decimal != ",":
        try:
            values = pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return np.where(np.isfinite(values), values, np.nan)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # Some cell is not a plain number
    texts, codes = distinct(column, name)
    mark = decimal_mark(texts[:2000]) or decimal
    if mark is None and (grouped := next((text for text in texts if "," in text), None)):
        raise InputError(
            f"In column {name!r}, the comma of {grouped!r} may mark decimals or thousands: "
            "save the file with decimal points and no thousands separators."
        )
    values = np.array([number(text, mark or ".") for text in texts])
    for at in np.flatnonzero(np.isnan(values)):
        if category_key(texts[at]) not in MISSING:
            raise refuse_cell(name, texts[at], first_row + int(np.argmax(codes == at)), "numbers")
    return np.where(np.isfinite(values), values, np.nan)[codes]


def moments(column: Column, name: str, day_first: bool | None, first_row: int = 0) -> dates.Moments:
    """The column's dates. A cell that is neither a date nor missing is an error."""
    texts, codes = distinct(column, name)
    seconds, day_first = dates.parse(texts, name, day_first)
    for at in np.flatnonzero(np.isnan(seconds)):
        if category_key(texts[at]) not in MISSING:
            raise refuse_cell(name, texts[at], first_row + int(np.argmax(codes == at)), "dates")
    return seconds[codes], day_first


def _words(text: str) -> float:
    return len(text.split()) + len(_UNSPACED.findall(text[:200])) / 2


def meaning(column: Column, name: str, chosen: bool = False) -> str:
    """One of number, date, category, text, picture, path, vector, array, id, empty and other."""
    if cell_types.holds_files(column.type):
        is_bytes = not pa.types.is_struct(column.type)
        if is_bytes and (pc.max(pc.binary_length(column)).as_py() or 0) <= 32:  # Such as UUIDs
            return "id" if _ID_NAME.search(name) else "other"
        return "picture"
    if cell_types.depth(column.type):
        return "vector" if cell_types.vector_length(column) else "array"
    if not cell_types.is_single(column.type):
        return "other"
    is_id = not chosen and bool(_ID_NAME.search(name))
    if is_numeric(column.type):
        values = numbers(column, name, ".")
        if np.isnan(values).all():
            return "empty"
        return "id" if is_id else "number"
    texts, codes = distinct(column, name)
    sample = [texts[code].strip() for code in codes[:: max(len(codes) // 300, 1)]]
    sample = [text for text in sample if text.lower() not in MISSING]
    sample = sample or [text for text in texts[:300] if text.strip().lower() not in MISSING]
    if not sample:
        return "empty"

    if paths.mostly(sum(text.lower().endswith(paths.PICTURES) for text in sample), len(sample)):
        return "picture"
    if is_id:
        return "id"
    if paths.mostly(sum(map(dates.looks_like_one, sample)), len(sample)):
        return "date"
    if paths.mostly(sum(bool(marks(text)) for text in sample), len(sample)):
        return "number"
    variety = len(texts) / max(int((codes != (texts.index("") if "" in texts else -1)).sum()), 1)
    if variety > 0.5 and paths.are_paths(sample, Path()):
        return "path"
    words = float(np.mean([_words(text) for text in sample]))
    if (words >= 3 and (variety > 0.3 or len(texts) > 200)) or words >= 8:
        return "text"
    return "id" if variety > 0.95 and len(codes) >= 20 and not chosen else "category"
