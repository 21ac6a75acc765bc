"""Matching a second file, of labels or of the other view, to the items."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from twoview.data import cells, tables
from twoview.data.items import Dataset, Items
from twoview.data.labels import is_blank
from twoview.data.writing import unguarded
from twoview.errors import InputError, some


def _id_key(name: str) -> str:
    return name.strip().replace("\\", "/").removeprefix("./")


def positions(ids: list[str], where: object) -> dict[str, int]:
    found = {_id_key(name): at for at, name in enumerate(ids)}
    if len(found) < len(ids):
        twice = [name for name, count in Counter(map(_id_key, ids)).items() if count > 1]
        raise InputError(f"Ids occur more than once in {where}: {some(twice)}. Make them unique.")
    return found


def _picture_ids(data: Dataset, other: Dataset) -> Dataset:
    """Beside a folder, a table's column of picture paths is its id."""
    if data.given_ids is None and data.items.form == "table" and other.items.form == "pictures":
        table = data.items.values
        for name in table.column_names:
            if cells.meaning(table[name], name) == "picture":
                items = replace(data.items, values=table.drop_columns(name))
                return replace(data, items=items, given_ids=table[name].to_pylist())
    return data


def aligned(data: Dataset, pair: Dataset) -> Items:
    """The second view in the order of the first: by id if both have ids, else by position."""
    pair = _picture_ids(pair, data)
    if data.given_ids is None or pair.given_ids is None:
        if len(data) != len(pair):
            raise InputError(
                f"The first view has {len(data):,} items and the second has {len(pair):,}: "
                "give one partner each, or an id column to join on."
            )
        return pair.items
    first, second = positions(data.ids, "the first view"), positions(pair.ids, "the second view")
    if first.keys() != second.keys() and not data.roles.get("id") and not pair.roles.get("id"):
        # Two folders: a.jpg goes with a.txt.
        first, second = (
            positions([name.rpartition(".")[0] for name in side.ids], "a folder, less extensions")
            for side in (data, pair)
        )
    if unmatched := sorted(first.keys() ^ second.keys()):
        raise InputError(f"These ids are in one view only: {some(unmatched)}. Add or remove them.")
    return pair.items.take(np.array([second[name] for name in first]))


def labels_in_file(path: Path, data: Dataset, label: str | None, encoding: str) -> list[Any]:
    """One label for each item, blank where the file gives none."""
    table = tables.read_table(path, encoding).values
    if table.num_columns == 1 and len(table) < len(data):  # Its blank lines are unlabelled items
        table = tables.read_table(path, encoding, keep_blank=True).values
    names = {cells.name_key(name): name for name in table.column_names}

    def named(*choices: str | None) -> str | None:
        keys = (cells.name_key(choice) for choice in choices if choice)
        return next((names[key] for key in keys if key in names), None)

    key = named(data.roles.get("id"), "id", "path", "file", "filename")
    column = named(label, "label", "labels", "class")
    rest = [name for name in table.column_names if name not in (key, column)]
    if column is None and len(rest) in (1, 2 if key is None else 1):
        column = rest.pop()
    if column is None:
        raise InputError(f"{path} needs the columns id and label, but has {some(names.values())}.")
    key = key or (rest[0] if table.num_columns == 2 else None)
    given = [unguarded(text) for text in cells.strings(table[column]).to_pylist()]
    if key is None:
        if len(given) != len(data):
            raise InputError(
                f"{path} has {len(given):,} labels for {len(data):,} items: add an id column."
            )
        return given

    at, found = positions(data.ids, "the data"), [""] * len(data)
    unknown = []
    for name, text in zip(cells.strings(table[key]).to_pylist(), given, strict=True):
        if is_blank(text):
            continue
        row = at.get(_id_key(unguarded(name)))
        if row is None:
            unknown.append(name)
        elif found[row] and cells.category_key(found[row]) != cells.category_key(text):
            raise InputError(f"{path} gives id {name!r} two labels: keep one.")
        else:
            found[row] = text
    if unknown:
        raise InputError(
            f"{path} has ids that the data lacks: {some(unknown)}. "
            f"The data's ids look like {some(data.ids[:3])}."
        )
    return found
