"""A folder of pictures, texts or recordings, flat or by class."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from twoview.aliases import Floats
from twoview.data import cells, tables
from twoview.data.arrays import load_array
from twoview.data.columns import meanings
from twoview.data.items import Dataset, Items, find_columns
from twoview.data.labels import labels_from
from twoview.data.numerals import marks
from twoview.errors import InputError, some

MAX_TEXT_LENGTH = 1_000_000
_CONTENTS = (
    dict.fromkeys((".csv", ".tsv", ".npy", ".parquet"), "recordings")
    | dict.fromkeys((".txt", ".md"), "texts")
    | dict.fromkeys(cells.PICTURE_SUFFIXES, "pictures")
)
_NOT_ITEMS = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "readme.md", "readme.txt"}
_CLOCKS = {"t", "time", "timestamp", "times", "seconds", "sample", "step", "frame"}


def _walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[str]:
    """Relative paths in a fixed order. Links are followed, except back up the tree."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as entries:
        names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
    for name in names:
        if name.startswith(".") or name.lower().rstrip("/") in _NOT_ITEMS:
            continue
        if name.endswith("/"):
            yield from _walk(f"{folder}/{name}", prefix + name, (*above, real))
        else:
            yield prefix + name


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""


def _text(path: Path, encoding: str) -> str:
    with tables.opened(path, encoding) as file:
        text = file.read(MAX_TEXT_LENGTH + 1)
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{path} is longer than {MAX_TEXT_LENGTH:,} characters: split it.")
    return text


def _holds_numbers(path: Path, encoding: str) -> bool:
    with tables.opened(path, encoding) as file:
        words = file.read(4000).replace(",", " ").replace(";", " ").split()
    return sum(bool(marks(word)) for word in words) > 0.8 * len(words)


def channels_of(items: Items) -> list[str]:
    """A table's numeric columns, less its clock."""
    names = [
        name
        for name, meaning in meanings(items).items()
        if items.chosen
        or (
            meaning in ("number", "empty")
            and cells.name_key(name) not in _CLOCKS
            and not name.startswith("unnamed_")
        )
    ]
    if not names:
        raise InputError("A recording has no column of numbers: check the header and separator.")
    return names


def channel_values(items: Items, names: list[str]) -> Floats:
    """These columns as (channels, steps)."""
    found = find_columns(items.values.column_names, names)
    return np.stack([cells.numbers(items.values[name], name, items.decimal) for name in found])


def _recordings(paths: list[Path], encoding: str, names: list[str]) -> Items:
    values = []
    for path in paths:
        if path.suffix.lower() == ".npy":
            values.append(np.asarray(load_array(path)))
            continue
        table = tables.read_table(path, encoding)
        try:
            names = names or channels_of(table)
            values.append(channel_values(table, names))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return Items("arrays", values, channels=names)


def _survey(root: Path) -> tuple[str, Counter[str]]:
    """The folder's commonest sort of file, and how many files have each suffix."""
    suffixes = Counter(map(_suffix, _walk(str(root))))
    totals: Counter[str] = Counter()
    for suffix in suffixes.keys() & _CONTENTS.keys():
        totals[_CONTENTS[suffix]] += suffixes[suffix]
    if not totals:
        found = f"only {some(suffixes)} files" if suffixes else "no files"
        raise InputError(f"{root} has {found}: give a folder of images, texts or recordings.")
    return max(sorted(totals), key=totals.__getitem__), suffixes


def is_item(path: Path, root: Path) -> bool:
    """Whether reading the folder reads this file, by any name."""
    content = _CONTENTS.get(path.suffix.lower())
    if content is None or content != _survey(root)[0]:
        return False
    return any(
        path.samefile(root / name) for name in _walk(str(root)) if _suffix(name) in _CONTENTS
    )


def folder_parts(
    root: Path, encoding: str, columns: list[str], size: int | None
) -> Iterator[Dataset]:
    """The folder's commonest sort of file. Subfolders give the labels."""
    content, suffixes = _survey(root)
    others = sorted(suffix for suffix in suffixes if _CONTENTS.get(suffix) != content)
    left_out = sum(suffixes[suffix] for suffix in others)
    notes = [f"Left out {left_out:,} files of other types: {some(others)}."] if left_out else []

    names = (name for name in _walk(str(root)) if _CONTENTS.get(_suffix(name)) == content)
    numeric = content == "recordings"
    while ids := list(islice(names, size)):
        if content == "pictures":
            items = Items("pictures", [f"{root}/{name}" for name in ids], root=root)
        else:
            paths = [root / name for name in ids]
            numeric = numeric or all(_holds_numbers(path, encoding) for path in paths[:20])
            if numeric:
                items = _recordings(paths, encoding, columns)
                columns = items.channels
            else:
                texts = [_text(path, encoding) for path in paths]
                items = Items("texts", pa.array(texts, pa.large_string()))
        labels = labels_from([name.rpartition("/")[0] for name in ids], "classes")
        yield Dataset(items, ids, labels, notes=notes, numbered=False)
