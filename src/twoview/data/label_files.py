"""Matching a file of labels to the items that they were written for.

Real ids decide. Without them, whatever else the file shows of an item decides, so the data may
have been sorted since. Position counts only when the file holds nothing better.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from twoview.aliases import Rows
from twoview.data import cells, tables
from twoview.data.cell_types import Column, is_single, refuse_column
from twoview.data.columns import meanings
from twoview.data.items import Dataset, Items, LabelFile
from twoview.data.joining import id_key, positions
from twoview.data.label_values import is_blank
from twoview.data.labels import labels_from
from twoview.data.numerals import number
from twoview.data.paths import printable
from twoview.data.writing import unguarded
from twoview.errors import InputError, some
from twoview.options import Reading

LONGEST_TEXT = 2000  # Characters of a text that such a file needs to show
_WINDOW_ID = re.compile(r":[\d.]+-[\d.]+$")
_POSITION = re.compile(r"row|index|unnamed.*", re.IGNORECASE)
_ADDED = ("id", "label", "clustersize", "words")  # Columns that suggest's file has of its own


def _fingerprint(item: object) -> str:
    dense = item.toarray() if hasattr(item, "toarray") else item
    content = dense if isinstance(dense, bytes) else np.ascontiguousarray(dense, np.float32).data
    # The letter keeps a spreadsheet from reading it as a number.
    return "h" + xxhash.xxh3_64_hexdigest(content)


def identifying_columns(items: Items) -> dict[str, Column]:
    """Columns by which an item is found again, wherever it has moved."""
    if items.form == "table":
        found = {n: items.values[n] for n in items.columns if cells.name_key(n) not in _ADDED}
        whole = [found.pop(n) for n in [*found] if not is_single(found[n].type)]
        contents = (repr(row).encode() for row in zip(*(c.to_pylist() for c in whole), strict=True))
        return found | ({"fingerprint": pa.array(map(_fingerprint, contents))} if whole else {})
    if items.form == "texts":
        return {"text": items.values}
    if items.form == "pictures" and not hasattr(items.values[0], "getexif"):
        return {"path": pa.array(map(printable, items.values))}
    if items.form == "media":
        return {"fingerprint": pa.array(_fingerprint(item.content()) for item in items.values)}
    return {"fingerprint": pa.array(map(_fingerprint, items.values))}


def _named(table: pa.Table, *choices: str | None) -> str | None:
    names = {cells.name_key(name): str(name) for name in table.column_names}
    keys = (cells.name_key(choice) for choice in choices if choice)
    return next((names[key] for key in keys if key in names), None)


def _texts(column: Column) -> list[str]:
    return [unguarded(text) for text in cells.strings(column).to_pylist()]


def open_labels(path: Path, data: Dataset, how: Reading) -> LabelFile:
    table = tables.read_table(path, how.encoding).values
    if table.num_columns == 1 and len(table) < len(data):  # Its blank lines are unlabelled items
        table = tables.read_table(path, how.encoding, keep_blank=True).values
    key = _named(table, data.roles.get("id"), "id", "path", "file", "filename")
    rest = [name for name in table.column_names if name != key]
    column = _named(table, how.label, "label", "labels", "class")
    if column is None and len(rest) in (1, 1 if key else 2):
        column = rest[-1]
    if column is None:
        raise InputError(
            f"{path} needs the columns id and label, but has {some(table.column_names)}."
        )
    if not is_single(table[column].type):
        raise refuse_column(column, table[column].type)
    # Lists and pictures beside the labels show nothing that could be compared.
    table = table.select([field.name for field in table.schema if is_single(field.type)])
    return LabelFile(path, table, column, how.target)


def names_windows(file: LabelFile, data: Dataset) -> bool:
    """Whether the file's ids are those of windows, which the data does not have yet."""
    ids = _texts(file.table[key]) if (key := _named(file.table, "id")) else []
    return any(map(_WINDOW_ID.search, ids)) and not any(map(_WINDOW_ID.search, data.ids))


def _decimals(column: Column) -> int:
    """The most that a cell shows, since a spreadsheet saves numbers as it shows them."""
    texts = cells.distinct(column)[0]
    return max(99 if "e" in text.lower() else len(re.sub(r"^[^.,]*.?", "", text)) for text in texts)


def _comparable(column: Column, decimals: int) -> list[str]:
    """Cells in a spelling that survives a spreadsheet."""
    texts, codes = cells.distinct(column)
    keys = [cells.category_key(unguarded(text)[:LONGEST_TEXT]) for text in texts]
    for at, key in enumerate(keys):
        if not np.isnan(value := round(number(key), decimals) + 0.0):
            keys[at] = f"{value:.6g}" if value % 1 else f"{value:.15g}"
    return [keys[code] for code in codes]


def _by_content(file: LabelFile, data: Dataset, guess: Rows | None) -> tuple[Rows | None, bool]:
    """Each row's item, by the columns shared with the data; and whether those tell items apart."""

    def shared(items: Items) -> dict[str, Column]:
        found = {_named(file.table, n): c for n, c in identifying_columns(items).items()}
        return {name: column for name, column in found.items() if name and name != file.column}

    def comparable(columns: Mapping[str, Column]) -> dict[str, list[str]]:
        return {name: _comparable(columns[name], count) for name, count in decimals.items()}

    if not (decimals := {n: _decimals(file.table[n]) for n in shared(data.items.slice(0, 1))}):
        return None, False
    theirs = comparable(file.table)
    if (
        guess is not None
        and guess.min() >= 0
        and comparable(shared(data.items.take(guess))) == theirs
    ):
        return guess, len({*zip(*theirs.values(), strict=True)}) == len(guess)
    ours = comparable(shared(data.items))
    # A spreadsheet may have respelled a whole column, such as one of dates.
    names = [n for n, cs in theirs.items() if np.mean([*map({*ours[n]}.__contains__, cs)]) > 0.5]
    places: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*(ours[name] for name in names), strict=True)):
        places.setdefault(key, []).append(row)
    rows, certain = [], True
    for at in range(len(file.table)):
        found = places.get(tuple(theirs[name][at] for name in names), [])
        if len(found) == 1 or (found and _are_copies(data.items.take(np.array(found[:50])))):
            rows.append(guess[at] if guess is not None and guess[at] in found else found[0])
        elif guess is not None and guess[at] in found:
            rows.append(guess[at])
            certain = False
        else:
            shown = some(theirs[name][at] for name in names or theirs)
            raise InputError(
                f"{file.path} has a label for {shown}, and the data has {len(found) or 'no'} such "
                "items. Give both files a column of ids, and name it with --id."
            )
    return np.array(rows), certain


def _are_copies(items: Items) -> bool:
    return all(len(cells.distinct(c)[0]) == 1 for c in identifying_columns(items).values())


def _refuse_other_ids(file: LabelFile, ids: list[str], data: Dataset) -> None:
    """Numbers that could be positions could also be the values of an id column."""
    kinds = meanings(data.items) if data.items.form == "table" else {}
    for name in (name for name, meaning in kinds.items() if meaning == "id"):
        values = [*map(id_key, _texts(data.items.values[name]))]
        if {*ids} <= {*values} and values != data.ids and not _POSITION.fullmatch(name):
            raise InputError(
                f"The ids in {file.path} may be those of column {name!r}, or record numbers: "
                f"give --id {name}, or call the file's column row if they are record numbers."
            )


def _key_column(file: LabelFile, data: Dataset) -> str | None:
    others = [name for name in file.table.column_names if name != file.column]
    if data.numbered:
        return _named(file.table, "id") or next(filter(_POSITION.fullmatch, others), None)
    known = {*map(id_key, data.ids)}
    fitting = (n for n in others if known.issuperset(map(id_key, _texts(file.table[n]))))
    key = _named(file.table, data.roles.get("id"), "id", "path", "file", "filename")
    return key or next(fitting, None)


def _placed(data: Dataset, file: LabelFile) -> tuple[list[tuple[int, str]], bool]:
    """Each label with its item's row, and whether more than position says so."""
    whole, path = file.table, file.path
    filled = np.flatnonzero([not is_blank(text) for text in _texts(whole[file.column])])
    if not len(filled):
        return [], True
    file = replace(file, table=whole.take(filled))
    key, guess, ids = _key_column(file, data), None, []
    if key:
        at, ids = positions(data.ids, "the data"), [*map(id_key, _texts(file.table[key]))]
        guess = np.array([at.get(name, -1) for name in ids])
    elif len(whole) == len(data):
        guess = filled
    rows, certain = (guess, True) if key and not data.numbered else _by_content(file, data, guess)
    if rows is None and key and not _POSITION.fullmatch(key):
        _refuse_other_ids(file, ids, data)
    elif rows is None and not key:
        others = (n for n in whole.column_names if n != file.column)
        unique = [n for n in others if len(cells.distinct(whole[n])[0]) == len(whole)]
        if unique:
            raise InputError(
                f"The data has no column or ids like {unique[0]!r} of {path}, so its labels "
                "cannot be placed: call that column id in both files."
            )
    rows = guess if rows is None else rows
    if rows is None:
        raise InputError(
            f"{path} has {len(whole):,} labels for {len(data):,} items: add an id column."
        )
    if unknown := [name for name, row in zip(ids, rows, strict=False) if row < 0]:
        raise InputError(
            f"{path} has ids that the data lacks: {some(unknown)}. "
            f"The data's ids look like {some(data.ids[:3])}."
        )
    return [*zip(rows, _texts(file.table[file.column]), strict=True)], certain


def joined(data: Dataset, files: Sequence[LabelFile]) -> Dataset:
    """The data with the files' labels, and none where they give none."""
    found, by_position = [""] * len(data), False
    for file in files:
        placed, certain = _placed(data, file)
        by_position |= not certain
        for row, text in placed:
            if found[row] and cells.category_key(found[row]) != cells.category_key(text):
                raise InputError(
                    f"{file.path} gives id {data.ids[row]!r} two labels, {found[row]!r} and "
                    f"{text!r}, alone or with an earlier file: keep one."
                )
            found[row] = text
    labels = labels_from(found, files[0].target, str(files[0].path))
    return replace(data, labels=labels, joined_by_position=by_position, window_labels=())
