"""Finding the items that kept labels were given for, in data that may have changed since."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from twoview.aliases import Rows
from twoview.data.cells import name_key
from twoview.data.contents import content_hashes
from twoview.data.items import Dataset
from twoview.data.kept_labels import GIVEN, TYPED, Entry, Key
from twoview.data.labels import Class, Labels, labels_from
from twoview.options import Target

_BETWEEN = " | "


def _written(name: str) -> str:
    return name.replace("|", "¦")


@dataclass
class Places:
    """An entry belongs to the item that has its content and its id, or else only its content."""

    data: Dataset
    inputs: list[str]  # The columns that the run reads
    _rows: dict[Key, int] = field(default_factory=dict)  # -1 where the data lacks the item

    @cached_property
    def ids(self) -> list[str]:
        return self.data.ids

    @cached_property
    def by_id(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    @cached_property
    def _own_columns(self) -> list[str]:
        items = self.data.items
        if items.form != "table":
            return []
        present = {name_key(name): name for name in items.columns}
        # A column of vectors is read as name[0], name[1]...
        keys = (name_key(name) for name in self.inputs)
        named = (present.get(key) or present.get(key.rpartition("[")[0]) for key in keys)
        others = [name for name in items.columns if name not in items.excluded]
        return [*dict.fromkeys(filter(None, named))] or others

    def _hashes(self, columns: str, rows: Rows | None = None) -> list[int]:
        items = self.data.items if rows is None else self.data.items.take(rows)
        present = {name_key(_written(name)): name for name in items.columns}
        names = [present.get(name_key(name), "") for name in columns.split(_BETWEEN)]
        names = names if all(names) else self._own_columns
        return list(content_hashes(items, names).tolist()) if len(items) else []

    def _find(self, entries: list[Entry], columns: str) -> None:
        named = [entry for entry in entries if entry.id in self.by_id]
        rows = np.array([self.by_id[entry.id] for entry in named], np.int64)
        for entry, row, content in zip(named, rows, self._hashes(columns, rows), strict=True):
            if content == entry.content:
                self._rows[entry.key] = int(row)
        if not (moved := [entry for entry in entries if entry.key not in self._rows]):
            return
        wanted, taken = {entry.content for entry in moved}, {*self._rows.values()}
        free = defaultdict[int, list[int]](list)
        for at, content in reversed([*enumerate(self._hashes(columns))]):
            if content in wanted and at not in taken:
                free[content].append(at)
        for entry in moved:
            self._rows[entry.key] = free[entry.content].pop() if free[entry.content] else -1

    def of(self, entries: Iterable[Entry]) -> dict[int, Entry]:
        """By row, those of the entries whose items are here."""
        entries, new = [*entries], defaultdict[str, list[Entry]](list)
        for entry in (entry for entry in entries if entry.key not in self._rows):
            new[entry.columns].append(entry)
        for columns, some in new.items():
            self._find(some, columns)
        return {row: entry for entry in entries if (row := self._rows[entry.key]) >= 0}

    def entries_for(self, rows: Iterable[int], placed: Mapping[int, Entry]) -> list[Entry]:
        """The entry that each of these rows has among the `placed`, or else an empty one."""
        rows, columns = [*rows], _BETWEEN.join(map(_written, self._own_columns))
        new = [row for row in rows if row not in placed]
        contents = self._hashes(columns, np.array(new, np.int64))
        made = {r: Entry(self.ids[r], c, columns) for r, c in zip(new, contents, strict=True)}
        self._rows |= {entry.key: row for row, entry in made.items()}
        return [placed.get(row) or made[row] for row in rows]

    def giving(self, labels: Labels, placed: Mapping[int, Entry]) -> list[Entry]:
        """Entries with these labels, except for the items that a person has typed one for."""
        rows = labels.known.tolist()
        return [
            entry._replace(label=str(labels.of(row)), source=GIVEN)
            for row, entry in zip(rows, self.entries_for(rows, placed), strict=True)
            if entry.source != TYPED
        ]


def labels_at(given: Mapping[int, Class], count: int, target: Target) -> Labels | None:
    """The labels of so many items, of which only these rows have one."""
    found = labels_from([*given.values(), None], target, "The run's list of labels")
    if found is None:
        return None
    values = np.full(count, np.nan)
    values[[*given]] = found.values[:-1]
    return Labels(values, found.classes, found.gaps, found.guessed)
