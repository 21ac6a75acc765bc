"""The first steps of reading: a source to typed cells, and its columns to roles."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from twoview.aliases import Array
from twoview.data import cells, paths, recordings, tables, whole_cells
from twoview.data.arrays import items_from, load_array, main_array
from twoview.data.containers import unpacked
from twoview.data.folders import Folder
from twoview.data.items import Dataset, Items, Layout, find_columns
from twoview.data.joining import aligned
from twoview.data.labels import keys_from, labels_from, one_each
from twoview.data.media import MEDIA, media_in
from twoview.errors import InputError, some
from twoview.options import Names, Reading

PART_ITEMS = 4096
Roles = dict[str, str]  # The column that gives the id, the label, the groups or the key


def _names(given: Names, present: Sequence[str] = ()) -> list[str]:
    if isinstance(given, str):
        return [given] if given in present else [name.strip() for name in given.split(",")]
    return [str(name) for name in given or ()]


def _roles(names: Sequence[str], reading: Reading, usual: Roles, inputs: list[str]) -> Roles:
    """The column that plays each part: the one asked for, or else the usual one if it is here."""
    asked = {"id": reading.id, "groups": reading.groups, "same": reading.same}
    asked["label"] = None if reading.labels else reading.label
    roles = {role: find_columns(names, [name])[0] for role, name in asked.items() if name}
    free = {cells.name_key(name): name for name in names if name not in inputs}
    for role, name in (*usual.items(), ("id", "id")):
        if role not in roles and cells.name_key(name) in free:
            roles[role] = free[cells.name_key(name)]
    return roles


def _annotated(
    items: Items, roles: Roles, cells_of: Callable[[str], object], reading: Reading
) -> Dataset:
    def values(role: str) -> list[object]:
        return one_each(cells_of(roles[role]), len(items), f"Column {roles[role]!r}")

    return Dataset(
        items,
        given_ids=[str(name) for name in values("id")] if "id" in roles else None,
        labels=labels_from(values("label"), reading.target, f"Column {roles['label']!r}")
        if "label" in roles
        else None,
        groups=keys_from(values("groups")) if "groups" in roles else None,
        same=keys_from(values("same")) if "same" in roles else None,
        roles=roles,
        numbered="id" not in roles,
    )


def _from_table(items: Items, reading: Reading, layout: Layout) -> Dataset:
    table, names = items.values, items.columns
    first = find_columns(names, _names(reading.columns, names))
    second = [] if reading.pair is not None else _names(reading.pair_columns, names)
    second = find_columns(names, second)
    if not second and reading.pair is None and layout.partner:
        wanted = {*map(cells.name_key, layout.partner)}
        second = [name for name in names if cells.name_key(name) in wanted and name not in first]
        second = second if len(second) == len(wanted) else []
    roles = _roles(names, reading, layout.roles, first + second)
    if roles.get("label") in first + second:
        raise InputError(f"{roles['label']!r} is the label, so it cannot be an input as well.")
    if both := set(first) & set(second):
        raise InputError(f"{some(both)} cannot be in both views: a model would only copy it.")
    taken = {*second, *roles.values()}
    if "id" in roles and (
        cells.meaning(ids := table[roles["id"]][:100], "") == "picture"
        or whole_cells.holds_media(ids, items.root)
    ):
        taken.remove(roles["id"])  # A path is both the id and the item
    rest = [name for name in names if name not in taken]

    def chosen(columns: list[str]) -> Items:
        return replace(items, values=table.select(columns), chosen=True, excluded={})

    view = chosen(first) if first else replace(items, values=table.select(rest))
    view = whole_cells.opened(view, layout, reading.encoding)
    if layout.window and first and view.form == "table" and not view.clock:
        others = replace(items, values=table.select([name for name in rest if name not in first]))
        view = replace(view, clock=recordings.clock_of(others))
    data = _annotated(view, roles, lambda name: table[name].to_pylist(), reading)
    pair = whole_cells.opened(chosen(second), Layout(), reading.encoding) if second else None
    return replace(data, pair=pair)


def _from_object(source: object, reading: Reading, layout: Layout, first_row: int = 0) -> Dataset:
    source, labels = unpacked(source)
    if isinstance(source, list | tuple) and source and hasattr(source[0], "columns"):
        frames = (recordings.with_index_clock(items_from(frame), frame) for frame in source)
        named = ((f"Table {at}", frame) for at, frame in enumerate(frames, 1))
        return Dataset(recordings.from_tables(named, _names(reading.columns) or layout.inputs))
    items = recordings.with_index_clock(replace(items_from(source), first_row=first_row), source)
    if not len(items):
        raise InputError("The data has no items.")
    if items.form == "table":
        data = _from_table(items, reading, layout)
    else:
        _refuse_columns(reading)
        data = Dataset(whole_cells.opened(items, layout, reading.encoding))
    if labels is None:
        return data
    found = one_each(labels, len(items), "The dataset's label")
    return replace(data, labels=labels_from(found, reading.target, "The dataset's label"))


def _stacked(source: Any, layout: Layout) -> Any:
    """An array that is a single item, as a stack of one."""
    is_tensor = not getattr(source, "is_nested", True)
    is_array = is_tensor or (isinstance(source, np.ndarray) and source.dtype.kind in "biuf")
    is_one = is_array and layout.is_one and layout.is_one(tuple(source.shape))
    is_one = is_one or bool(is_array and layout.sample_rate and source.ndim == 1)
    return source[None] if is_one else source


def _refuse_columns(reading: Reading, *allowed: str) -> None:
    if reading.pair is not None:
        allowed += ("pair_columns", "id")
    if reading.labels:
        allowed += ("label",)
    for role in ("columns", "pair_columns", "id", "label", "groups", "same"):
        if role not in allowed and getattr(reading, role):
            raise InputError(f"{role} names a column, but the data is not a table: leave it out.")


def _from_archive(arrays: dict[str, Array], reading: Reading, usual: Roles) -> Dataset:
    items = items_from(main_array(arrays, _names(reading.columns)))
    roles = _roles(list(arrays), reading, {"id": "ids"} | usual, [])
    data = _annotated(items, roles, arrays.get, reading)
    if reading.pair_columns and reading.pair is None:
        second = items_from(main_array(arrays, _names(reading.pair_columns)))
        return replace(data, pair=aligned(data, Dataset(second)))
    return data


def existing(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if not os.path.exists(found):  # noqa: PTH110 - Path.exists raises on a text too long for a name
        raise InputError(
            f"{str(path)[:200]} does not exist: check the path, or pass texts as a list."
        )
    return found


def _from_tables(
    parts: Iterator[Items], path: Path, reading: Reading, layout: Layout, whole: bool
) -> Iterator[Dataset]:
    for part in [tables.joined(parts, path)] if whole else parts:
        yield _from_table(part, reading, layout)


def _from_folder(path: Path, reading: Reading, layout: Layout, whole: bool) -> Iterator[Dataset]:
    folder = Folder(path)
    folder.note_left_out()
    if folder.is_one_table(layout.kind):
        parts = tables.dataset_parts(path, [*folder.names()], reading.encoding)
        return _from_tables(parts, path, reading, layout, whole)
    _refuse_columns(reading, "columns")
    channels = _names(reading.columns) or layout.inputs
    return folder.parts(reading.encoding, channels, None if whole else PART_ITEMS)


def _from_numpy(path: Path, reading: Reading, layout: Layout, whole: bool) -> Iterator[Dataset]:
    loaded = load_array(path)
    if isinstance(loaded, dict):
        yield _from_archive(loaded, reading, layout.roles)
        return
    stack = loaded[None, None] if loaded.ndim == 1 else _stacked(loaded, layout)
    if whole or stack is not loaded or not loaded.ndim:
        yield _from_object(stack, reading, layout)
        return
    for start in range(0, len(loaded), PART_ITEMS):  # A new map, so that pages are let go
        part = np.load(path, mmap_mode="r")[start : start + PART_ITEMS]
        yield _from_object(part, reading, layout, start)


def parts_of(source: object, reading: Reading, layout: Layout, whole: bool) -> Iterator[Dataset]:
    """The source in one piece if `whole`, or else in parts of bounded size."""
    rate = layout.sample_rate if reading.sample_rate is None else reading.sample_rate
    for part in _parts(source, reading, replace(layout, sample_rate=rate), whole):
        items = part.items
        if rate is not None and items.form in ("array", "arrays"):
            items = media_in(items.values, rate, first_row=items.first_row) or items
        yield replace(part, items=items)


def _parts(source: object, reading: Reading, layout: Layout, whole: bool) -> Iterator[Dataset]:
    if not isinstance(source, str | os.PathLike):
        yield _from_object(_stacked(source, layout), reading, layout)
        return
    path = existing(source)
    suffix = paths.suffix_of(path)
    if path.is_dir():
        yield from _from_folder(path, reading, layout, whole)
    elif suffix in paths.PICTURES:
        yield Dataset(Items("pictures", [path]), [paths.printable(path.name)], numbered=False)
    elif (content := paths.CONTENTS.get(suffix)) in MEDIA:
        yield Dataset(
            Items("media", [MEDIA[content].of_file(path)]),
            [paths.printable(path.name)],
            numbered=False,
        )
    elif suffix in (".npy", ".npz"):
        yield from _from_numpy(path, reading, layout, whole)
    elif suffix in paths.TABLES:
        yield from _from_tables(
            tables.table_parts(path, reading.encoding), path, reading, layout, whole
        )
    else:
        known = ", ".join((*paths.TABLES, ".npy", ".npz"))
        raise InputError(
            f"{path} is of a type that twoview cannot read: use a folder or {known}. "
            "A compressed table needs both suffixes, as in data.csv.gz."
        )
