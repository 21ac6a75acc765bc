"""A folder of pictures, texts, recordings or media, flat or by class; or the parts of one table."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from twoview.data import recordings, tables
from twoview.data.cell_types import is_numeric
from twoview.data.items import Dataset, Items
from twoview.data.labels import labels_from
from twoview.data.media import MEDIA
from twoview.data.numerals import marks
from twoview.data.opening import opened
from twoview.data.paths import CONTENTS, printable, suffix_of
from twoview.errors import InputError, some

MAX_TEXT_LENGTH = 1_000_000
_NOT_ITEMS = {
    *("__macosx", "@eadir", "thumbs.db", "desktop.ini", "readme.md", "readme.txt"),
    *("_success", "_metadata", "_common_metadata"),
}
_SPLIT = re.compile(
    r"(?:^|[\W_])(train|val|dev|test|eval|holdout|pred|unlabell?ed)"
    r"(?:ing|id|idation|uation)?(?:set|data)?(?:[\W_\d]|$)"
)
_WRAPPERS = {"images", "imgs", "img", "files", "data"}
_PART = re.compile(r"(^|/)part[-.]\d|\d-of-\d|=.*/|[0-9a-f]{32}-\d")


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


def _text(path: Path, encoding: str) -> str:
    with opened(path, encoding) as file:
        text = file.read(MAX_TEXT_LENGTH + 1)
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{path} is longer than {MAX_TEXT_LENGTH:,} characters: split it.")
    return text


def _holds_numbers(path: Path, encoding: str) -> bool:
    with opened(path, encoding) as file:
        words = file.read(4000).replace(",", " ").replace(";", " ").split()
    return sum(bool(marks(word)) for word in words) > 0.8 * len(words)


def items_in(paths: list[Path], content: str, encoding: str, channels: list[str]) -> Items:
    """Files of texts, of recordings or of some medium, one item each."""
    if content in MEDIA:
        return Items("media", [*map(MEDIA[content].of_file, paths)])
    if content == "recordings" or all(_holds_numbers(path, encoding) for path in paths[:20]):
        return recordings.from_files(paths, encoding, channels)
    return Items("texts", pa.array([_text(path, encoding) for path in paths], pa.large_string()))


class Folder:
    """Its items are the files of its commonest sort."""

    def __init__(self, root: Path) -> None:
        totals: Counter[str | None] = Counter()
        firsts, folders = (
            defaultdict[str | None, list[str]](list),
            defaultdict[str | None, set[str]](set),
        )
        for name in _walk(str(root)):
            totals[content := CONTENTS.get(suffix_of(name))] += 1
            folders[content].add(name.rpartition("/")[0])
            if totals[content] <= 5:
                firsts[content].append(name)
        if not (known := sorted(filter(None, totals))):
            found = f"only files such as {some(firsts[None])}" if totals else "no files"
            raise InputError(
                f"{root} has {found}: give a folder of pictures, texts, {', '.join(MEDIA)}, "
                "numeric tables or the parts of a Parquet table."
            )
        self.root, self.content = root, max(known, key=totals.__getitem__)
        self.first, self.folders = firsts.pop(self.content)[0], folders[self.content]
        self.left_out = totals.total() - totals[self.content]
        self.examples = [name for names in firsts.values() for name in names]

    def names(self) -> Iterator[str]:
        return (n for n in _walk(str(self.root)) if CONTENTS.get(suffix_of(n)) == self.content)

    def note_left_out(self) -> None:
        if self.left_out:
            warnings.warn(
                f"Left out {self.left_out:,} files of {self.root} that are no {self.content}: "
                f"{some(self.examples, 10)}{'…' * (self.left_out > len(self.examples))}.",
                stacklevel=2,
            )

    def is_one_table(self, kind: str) -> bool:
        """Parquet files are parts unless something says otherwise, and CSV files only Spark's."""
        if self.content != "recordings" or suffix_of(self.first) == ".npy":
            return False
        if kind == "table" or suffix_of(self.first) != ".parquet":
            return kind == "table" or bool(re.search(r"(^|/)part-\d{5}", self.first))
        if _PART.search(self.first) or kind == "signal":
            return bool(_PART.search(self.first))
        head = next(tables.table_parts(self.root / self.first, "utf-8"))
        by_class = len({*self.classes().values()}) > 1
        # Files with dates are more often months of one table than recordings.
        numeric = all(
            is_numeric(of) or pa.types.is_duration(of) or (by_class and pa.types.is_temporal(of))
            for of in head.values.schema.types
        )
        return not (numeric and (by_class or recordings.has_clock(head)))

    def classes(self) -> dict[str, str]:
        """Each folder's path, less splits and mere wrappers. A train beside a bus is a class."""
        inside = defaultdict[str, set[str]](set)
        for folder in self.folders:
            while folder:
                folder, _, name = folder.rpartition("/")
                inside[folder].add(name)

        splits = {
            above: [found[1] for name in names if (found := _SPLIT.search(name.lower()))]
            for above, names in inside.items()
        }

        def label(folder: str) -> list[str]:
            if not folder:
                return []
            above, _, name = folder.rpartition("/")
            alone = len(inside[above]) == 1 and (folder in inside or name.lower() in _WRAPPERS)
            words = splits[above]
            several = len({*words}) > 1 and 2 * len(words) >= len(inside[above])
            is_split = several and _SPLIT.search(name.lower())
            return label(above) if alone or is_split else [*label(above), name]

        return {folder: "/".join(label(folder)) for folder in self.folders}

    def parts(self, encoding: str, channels: list[str], size: int | None) -> Iterator[Dataset]:
        """Subfolders give the labels."""
        names, content, classes = self.names(), self.content, self.classes()
        while ids := list(islice(names, size)):
            if content == "pictures":
                items = Items("pictures", [f"{self.root}/{name}" for name in ids], root=self.root)
            else:
                items = items_in([self.root / name for name in ids], content, encoding, channels)
                content = "recordings" if items.form in ("array", "arrays") else content
                channels = items.channels
            labels = labels_from([printable(classes[n.rpartition("/")[0]]) for n in ids], "classes")
            yield Dataset(items, [*map(printable, ids)], labels, numbered=False)


def is_item(path: Path, root: Path) -> bool:
    """Whether reading the folder reads this file, by any name."""
    if (content := CONTENTS.get(suffix_of(path))) is None:
        return False
    folder = Folder(root)
    return content == folder.content and any(path.samefile(root / name) for name in folder.names())
