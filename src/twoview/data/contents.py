"""A hash of each item as it was given, which no fitted preprocessing changes.

Kept labels name their items by it, so how it is computed is part of the run format.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import xxhash

from twoview.aliases import Array, Keys
from twoview.data import cells, paths
from twoview.data.cell_types import Column, is_numeric, is_single
from twoview.data.items import Items, find_columns
from twoview.data.media import Medium
from twoview.data.numerals import MISSING, number

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T][\d:.]+Z?)?")
LONGEST_VALUE = 40  # Characters. A longer cell is prose, whose spelling counts
_BLANK = np.uint64(xxhash.xxh3_64_intdigest(b""))


def _hashed(contents: Any) -> Keys:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)


def _of_numbers(values: Array) -> Keys:
    """Rounded to float32, so that a file and the array read from it agree."""
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float32) + np.float32(0)
    return np.where(np.isnan(values), _BLANK, values.view(np.uint32))


def _of_text(text: str, items: Items) -> np.uint64:
    """In a spelling that survives a spreadsheet."""
    content = text.replace("\r", "")
    if text.lower().endswith(paths.PICTURES):  # Two tables may list the same names of other files
        with suppress(OSError):
            return np.uint64(xxhash.xxh3_64_intdigest(paths.located(items.root, text).read_bytes()))
    elif len(text) <= LONGEST_VALUE:
        if (content := cells.category_key(text)) in MISSING:
            return _BLANK
        if not np.isnan(value := number(text, items.decimal or ".")):
            return np.uint64(_of_numbers(np.array([value]))[0])
        if _DATE.fullmatch(text):  # Whichever comes first, the day or the month
            content = str(sorted(filter(None, map(int, re.findall(r"\d+", text)))))
    return np.uint64(xxhash.xxh3_64_intdigest(content.encode()))


def _of_cells(column: Column, items: Items) -> Keys:
    if is_numeric(column.type):
        return _of_numbers(cells.numbers(column, "", "."))
    if not is_single(column.type):
        return _hashed(repr(cell).encode() for cell in column.to_pylist())
    texts = pc.utf8_trim_whitespace(cells.strings(column))
    plain = pc.match_substring_regex(texts, r"^-?\d+$" if items.decimal == "," else _PLAIN_NUMBER)
    found, is_number = np.empty(len(texts), np.uint64), np.asarray(plain)
    found[is_number] = _of_numbers(cells.numbers(texts.filter(plain), "", "."))
    if not is_number.all():
        others, codes = cells.distinct(texts.filter(pc.invert(plain)))
        found[~is_number] = np.array([_of_text(text, items) for text in others])[codes]
    return found


def _content(item: Any) -> Any:
    if isinstance(item, Medium):
        return item.content()
    if hasattr(item, "getexif"):
        return item.tobytes()
    if hasattr(item, "indices"):
        item = item.sorted_indices()
        return np.append(item.indices.astype(np.uint64), _of_numbers(item.data))
    return _of_numbers(item) if isinstance(item, np.ndarray) else Path(item).read_bytes()


def content_hashes(items: Items, columns: list[str]) -> Keys:
    """Of a table, only these columns count."""
    if items.form == "table":
        chosen = [items.values[name] for name in find_columns(items.columns, columns)]
        return _hashed(np.stack([_of_cells(column, items) for column in chosen], 1))
    if items.form == "texts":
        return _hashed(_of_cells(items.values, items)[:, None])
    if items.form == "array":
        parts = (items.values[at : at + 256] for at in range(0, len(items), 256))
        return _hashed(row for part in parts for row in _of_numbers(part).reshape(len(part), -1))
    return _hashed(map(_content, items.values))
