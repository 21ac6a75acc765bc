"""Cells that are whole items: arrays, and paths of texts or recordings, and media.

Pictures stay in their table, since a caption may stand beside them.
"""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from twoview.data import cell_types, cells, paths
from twoview.data.arrays import items_from
from twoview.data.columns import meanings
from twoview.data.folders import items_in
from twoview.data.items import Items, Layout
from twoview.data.media import MEDIA, media_in, medium_of
from twoview.errors import InputError, some


def _files(texts: list[str], root: Path, where: str, encoding: str, channels: list[str]) -> Items:
    if blank := [at + 1 for at, text in enumerate(texts) if not text.strip()]:
        raise InputError(f"{where} has no path for item {blank[0]:,}: fill it in, or remove it.")
    contents = [paths.CONTENTS.get(paths.suffix_of(text.strip())) for text in texts]
    if odd := [t for t, c in zip(texts, contents, strict=True) if c is None or c != contents[0]]:
        raise InputError(
            f"{where} holds paths of files that twoview cannot read, such as {some(odd[:3])}: give "
            f"files of one sort among {' '.join(paths.CONTENTS)}, or name other --columns."
        )
    if missing := [text for text in texts if not paths.is_file(root, text)]:
        raise InputError(
            f"{where} has paths of files that are not in {root.resolve()}: {some(missing)}."
        )
    files = [paths.located(root, text) for text in texts]
    return items_in(files, str(contents[0]), encoding, channels)


def _are_files(column: cell_types.Column, root: Path) -> bool:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return False
    sample = [text.strip() for text in column[:50].to_pylist() if text and text.strip()]
    if not sample or paths.are_paths(sample, root, paths.PICTURES):
        return False
    return paths.are_paths(sample, root) or all("/" in t and paths.is_file(root, t) for t in sample)


def holds_media(column: cell_types.Column, root: Path) -> bool:
    """Paths of files count only if those exist, since names alone may be mere ids."""
    first = next(iter(column[:50].drop_null()), None)
    cell = None if first is None or cell_types.depth(column.type) else first.as_py()
    if isinstance(cell, str):
        return paths.CONTENTS.get(paths.suffix_of(cell.strip())) in MEDIA and paths.is_file(
            root, cell
        )
    return medium_of(cell) is not None


def _media(items: Items, names: list[str], encoding: str) -> Items:
    if len(names) > 1:
        raise InputError(
            f"The columns {some(names)} all hold items: choose with --columns, and "
            "--pair-columns for a second view."
        )
    found, where = items.values[names[0]].to_pylist(), f"Column {names[0]!r}"
    if others := [name for name in items.columns if name != names[0]]:
        warnings.warn(
            f"Read the items from {some(names)}, and left out {some(others)}.", stacklevel=2
        )
    read = media_in(found, root=items.root, first_row=items.first_row)
    read = read or _files([cell or "" for cell in found], items.root, where, encoding, [])
    return replace(read, first_row=items.first_row)


def _arrays(items: Items, names: list[str]) -> Items:
    """Several columns of lists are a signal's channels."""
    found = [cell_types.arrays_in(items.values[n], n, items.first_row) for n in names]
    if len(names) == 1:
        return replace(items_from(found[0]), first_row=items.first_row)
    for row, lines in enumerate(zip(*found, strict=True), items.first_row + 1):
        if len({line.shape for line in lines}) > 1 or lines[0].ndim > 1:
            raise InputError(
                f"The lists in {some(names)} differ in data row {row:,}: choose one with --columns."
            )
    return Items("arrays", [*map(np.stack, zip(*found, strict=True))], names)


def _from_table(items: Items, layout: Layout, encoding: str) -> Items:
    table, signals = items.values, layout.kind == "signal"
    names = [name for name in items.columns[:200] if holds_media(table[name], items.root)]
    if names and layout.kind not in ("text", "image"):
        return _media(items, names, encoding)
    lists = [field.name for field in table.schema if cell_types.depth(field.type)]
    if not (signals or layout.sample_rate) and all(
        cell_types.vector_length(table[name]) for name in lists
    ):
        lists = []
    names = lists or [n for n in items.columns[:200] if _are_files(table[n], items.root)]
    if not names or (len(names) > 1 and not lists):
        return items
    rest = meanings(replace(items, values=table.drop_columns(names)), 2000)
    others = [name for name, why in rest.items() if why in ("number", "date", "category", "vector")]
    # With a window, a table of numbers is itself a recording.
    crowded = len(others) > (0 if layout.window and not lists else 1)
    if {"text", "picture"} & {*rest.values()} and layout.kind in ("auto", "text", "image"):
        return items
    if crowded and (layout.kind == "auto" or layout.window or layout.inputs == others):
        return items
    if others:
        warnings.warn(
            f"Read the items from {some(names)}, and left out {some(others)}.", stacklevel=2
        )
    if lists:
        return _arrays(items, names)
    texts = cells.strings(table[names[0]]).to_pylist()
    return _files(texts, items.root, f"Column {names[0]!r}", encoding, layout.inputs)


def opened(items: Items, layout: Layout, encoding: str) -> Items:
    """The items that the cells stand for, if they are the main thing in the data."""
    if layout.kind == "table" or (layout.inputs and layout.kind != "signal"):
        return items
    if items.form == "table":
        return _from_table(items, layout, encoding)
    first = items.values[0] if items.form == "pictures" else None
    if isinstance(first, os.PathLike) and paths.suffix_of(first) not in ("", *paths.PICTURES):
        texts = ["" if cell_types.is_gap(path) else str(path) for path in items.values]
    elif items.form == "texts" and _are_files(items.values, items.root):
        texts = items.values.to_pylist()
    else:
        return items
    return _files(texts, items.root, "The list", encoding, layout.inputs)
