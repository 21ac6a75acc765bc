"""The labels that a run keeps, and their file.

Every change is merged into the file under a lock, so writers that overlap lose nothing.
"""

import csv
import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast, get_args

import xxhash
from filelock import FileLock

from twoview.data.cells import name_key
from twoview.data.delimited import delimited
from twoview.data.writing import guarded, unguarded, write_durably
from twoview.errors import InputError
from twoview.options import Target

FILE = "kept-labels.csv"
TYPED, GIVEN, SKIPPED = "typed", "given", "skipped"
_HEADER = "id", "label", "source", "check", "target", "content", "columns"
# A longer list of columns would bury the labels, so it gets a row of its own and goes by its hash.
LONGEST_COLUMNS, _LIST = 200, "columns"
Key = tuple[int, str]


class Entry(NamedTuple):
    id: str
    content: int  # The item's hash
    columns: str  # Of a table, those that were hashed
    label: str = ""
    source: str = ""  # Typed or skipped by a person, or given in a file or an array
    check: bool = False  # The item was drawn at random

    @property
    def key(self) -> Key:
        return self.content, self.id

    @property
    def skipped(self) -> bool:
        return self.source == SKIPPED

    @property
    def empty(self) -> bool:
        return not (self.source or self.check)


def _entry(row: Mapping[str, str]) -> Entry:
    name, label, source, check, _, content, columns = (unguarded(row[key]) for key in _HEADER)
    if (label := label.strip()) and source != GIVEN:  # Someone may have filled the cell in
        source = TYPED
    return Entry(name, int(content[1:], 16), columns, label, source, check.lower() == "true")


def _read(path: Path) -> tuple[dict[Key, Entry], Target]:
    if not path.exists() or not path.stat().st_size:
        return {}, "auto"
    records = (row for part in delimited(path, "utf-8", False) for row in part.values.to_pylist())
    cells = (
        {name_key(name): (cell or "").strip() for name, cell in row.items()} for row in records
    )
    try:
        rows = [(row["target"], _entry(row)) for row in cells if any(row.values())]
    except InputError:
        raise
    except (KeyError, ValueError):
        raise InputError(
            f"{path} needs the columns {', '.join(_HEADER)}, and each row its content's hash: "
            "edit only the labels there, and give further ones with --labels."
        ) from None
    target = rows[0][0] if rows and rows[0][0] in get_args(Target) else "auto"
    lists = {f"h{entry.content:016x}": entry.columns for _, entry in rows if entry.source == _LIST}
    entries = (e._replace(columns=lists.get(e.columns, e.columns)) for _, e in rows)
    return {entry.key: entry for entry in entries if entry.source != _LIST}, cast(Target, target)


def _write(path: Path, entries: Collection[Entry], target: Target) -> None:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(_HEADER)
    long = {entry.columns for entry in entries if len(entry.columns) > LONGEST_COLUMNS}
    lists = {columns: xxhash.xxh3_64_intdigest(columns.encode()) for columns in sorted(long)}
    ends = (Entry("", content, columns, source=_LIST) for columns, content in lists.items())
    for name, content, columns, label, source, check in (*entries, *ends):
        columns = f"h{lists[columns]:016x}" if columns in lists and source != _LIST else columns
        # The letter keeps a spreadsheet from reading the hash as a number.
        row = name, label, source, str(check).lower(), target, f"h{content:016x}", columns
        writer.writerow(map(guarded, row))
    write_durably(path, text.getvalue().replace("\0", "").encode("utf-8-sig", "replace"))


def _stamp(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_mtime_ns, found.st_size, found.st_ino) if found else ()


class _Stored(NamedTuple):
    path: Path
    stamp: tuple[int, ...]
    entries: dict[Key, Entry]
    target: Target


@dataclass(frozen=True, eq=False)
class KeptLabels:
    """It never changes, so a thread can learn from it while labelling goes on."""

    entries: dict[Key, Entry] = field(default_factory=dict)  # In the order of their making
    target: Target = "auto"
    stored: _Stored | None = None  # The file as it was last seen

    @cached_property
    def labelled(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.label]

    @cached_property
    def digest(self) -> str:
        """Changes with whatever a predictor learns from."""
        rows = sorted((entry.content, entry.label, entry.check) for entry in self.labelled)
        return xxhash.xxh3_64_hexdigest(ascii((rows, self.target)).encode()) if rows else ""

    def changed(self, changes: Iterable[Entry]) -> "KeptLabels":
        entries = self.entries | {entry.key: entry for entry in changes}
        return replace(self, entries={key: one for key, one in entries.items() if not one.empty})

    def without_given(self) -> "KeptLabels":
        given = (entry for entry in self.labelled if entry.source == GIVEN)
        return self.changed(entry._replace(label="", source="") for entry in given)

    def merged(self, folder: Path) -> "KeptLabels":
        """Add the changes made here to the folder's file, and take over those made there."""
        path = folder.resolve() / FILE
        base = self.stored if self.stored and self.stored.path == path else None
        before, target = (base.entries, base.target) if base else ({}, "auto")
        if self.entries == before and self.target == target:
            if base and base.stamp == _stamp(path):
                return self
            stamp, found = _stamp(path), _read(path)
            return KeptLabels(*found, _Stored(path, stamp, *found))
        with FileLock(folder / ".kept-labels.lock"):
            unchanged = base and base.stamp == _stamp(path)
            theirs, their_target = (before, target) if unchanged else _read(path)
            entries = dict(theirs)
            for key in before | self.entries:
                was, ours, other = before.get(key), self.entries.get(key), theirs.get(key)
                typed_there = other and other != was and other.source == TYPED
                if ours == was or (typed_there and not (ours and ours.source == TYPED)):
                    continue
                if ours:
                    entries[key] = ours
                else:
                    entries.pop(key, None)
            target = their_target if self.target == target else self.target
            _write(path, entries.values(), target)
            return KeptLabels(entries, target, _Stored(path, _stamp(path), entries, target))
