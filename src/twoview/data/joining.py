"""Matching the second view of paired data to the first."""

from collections import Counter
from dataclasses import replace

import numpy as np

from twoview.data import cells
from twoview.data.cell_types import is_single
from twoview.data.columns import meanings
from twoview.data.items import Dataset, Items
from twoview.errors import InputError, some


def id_key(name: str) -> str:
    return name.strip().replace("\\", "/").removeprefix("./")


def positions(ids: list[str], where: object) -> dict[str, int]:
    found = {id_key(name): at for at, name in enumerate(ids)}
    if len(found) < len(ids):
        twice = [name for name, count in Counter(map(id_key, ids)).items() if count > 1]
        raise InputError(f"Ids occur more than once in {where}: {some(twice)}. Make them unique.")
    return found


def _picture_ids(data: Dataset, other: Dataset) -> Dataset:
    """Beside a folder, a table's column of picture paths is its id."""
    if data.given_ids is None and data.items.form == "table" and other.items.form == "pictures":
        table = data.items.values
        for name in table.column_names:
            if is_single(table[name].type) and cells.meaning(table[name], name) == "picture":
                items = replace(data.items, values=table.drop_columns(name))
                return replace(data, items=items, given_ids=table[name].to_pylist())
    return data


def _shared_key(first: Items, second: Items) -> list[list[str]] | None:
    """The cells of a column of ids that two tables have under one name."""
    if first.form != "table" or second.form != "table":
        return None
    theirs = {cells.name_key(name): name for name in second.columns}
    for name in first.columns:
        if other := theirs.get(cells.name_key(name)):
            column = replace(first, values=first.values.select([name]), chosen=False)
            if meanings(column)[name] == "id" and not name.lower().startswith("unnamed"):
                ids = [
                    cells.strings(c).to_pylist() for c in (column.values[0], second.values[other])
                ]
                if len({*ids[0]}) == len(first) and not {*ids[0]}.isdisjoint(ids[1]):
                    return ids
    return None


def aligned(data: Dataset, pair: Dataset) -> Items:
    """The second view in the order of the first: by id if both have ids, else by position."""
    pair = _picture_ids(pair, data)
    has_ids = data.given_ids is not None and pair.given_ids is not None
    ids = [data.ids, pair.ids] if has_ids else _shared_key(data.items, pair.items)
    if ids is None:
        if len(data) != len(pair):
            raise InputError(
                f"The first view has {len(data):,} items and the second has {len(pair):,}: "
                "give one partner each, or an id column to join on."
            )
        return pair.items
    first, second = positions(ids[0], "the first view"), positions(ids[1], "the second view")
    if has_ids and first.keys() != second.keys() and "id" not in data.roles | pair.roles:
        # Two folders: a.jpg goes with a.txt.
        first, second = (
            positions([name.rpartition(".")[0] for name in side], "a folder, less extensions")
            for side in ids
        )
    if unmatched := sorted(first.keys() ^ second.keys()):
        raise InputError(f"These ids are in one view only: {some(unmatched)}. Add or remove them.")
    return pair.items.take(np.array([second[name] for name in first]))
