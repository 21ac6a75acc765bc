"""The one reading order, for every command and for Python.

source → typed cells → roles → items and their second view → labels → windows → the labels of
windows. After each source of labels, the columns that hold them are excluded from the inputs.
"""

import codecs
import os
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from twoview.data import cells, label_columns, label_files, paths, shaping
from twoview.data.items import LABEL, RECODING, Dataset, Layout, find_columns
from twoview.data.joining import aligned
from twoview.data.labels import keys_from, labels_from, one_each
from twoview.data.sources import Roles, existing, parts_of
from twoview.errors import InputError, some
from twoview.options import Reading, Target, with_parameters


@dataclass(frozen=True)
class Given:
    """The data as a user gave it. `values` has labels, groups or keys that came as arrays."""

    source: object
    how: Reading = field(default_factory=Reading)
    values: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        X: object,
        y: object = None,
        pair: object = None,
        same: object = None,
        groups: object = None,
    ) -> "Given":
        """From the estimator's arguments. A string for y, same or groups names a column."""
        given = {"label": y, "same": same, "groups": groups}
        if isinstance(y, str | os.PathLike) and (
            not isinstance(y, str) or paths.suffix_of(y) in paths.TABLES
        ):
            given["labels"] = str(given.pop("label"))
        named: dict[str, Any] = {r: name for r, name in given.items() if isinstance(name, str)}
        if named.keys() - {"labels"} and isinstance(X, Dataset):
            raise InputError(f"Name the {some(named)} column in twoview.read, which has the table.")
        values = {r: v for r, v in given.items() if v is not None and r not in named}
        for role, other in (*values.items(), ("pair", pair)):
            _require_same_order(X, other, "y" if role == "label" else role)
        return cls(X, Reading(pair=pair, **named), values)

    @property
    def labelled(self) -> bool:
        """Whether the user named labels, as opposed to those that folders imply."""
        return bool(self.how.label or self.how.labels) or "label" in self.values

    @property
    def paths(self) -> list[Path]:
        """The files and folders that reading it opens."""
        given = self.source, self.how.pair, *self.how.label_files
        return [Path(path).expanduser() for path in given if isinstance(path, str | os.PathLike)]


def _require_same_order(X: Any, other: Any, name: str) -> None:
    """Pandas users expect rows to meet by index and scikit-learn's by position, so both must."""
    if hasattr(X, "iloc") and hasattr(other, "iloc") and len(X) == len(other):
        ours, theirs = X.index, other.index
        if ours.is_unique and not ours.equals(theirs) and ours.isin(theirs).all():
            raise InputError(
                f"{name} has the index of X in another order: pass {name}.loc[X.index] to match "
                f"rows by index, or {name}.reset_index(drop=True) and X likewise for position."
            )


def _checked(how: Reading) -> Reading:
    try:
        return replace(how, encoding=codecs.lookup(how.encoding).name)
    except LookupError:
        raise InputError(f"Unknown encoding {how.encoding!r}: try cp1252 or utf-16.") from None


def _second_view(data: Dataset, how: Reading) -> Dataset:
    """The other file, with its id found, and without the columns that have a role in the first."""
    own = Reading(columns=how.pair_columns, encoding=how.encoding)
    usual = {role: name for role, name in data.roles.items() if role != "label"}
    usual |= {"id": how.id} if how.id else {}
    other = (
        how.pair
        if isinstance(how.pair, Dataset)
        else next(parts_of(how.pair, own, Layout(usual), True))
    )
    if how.id and other.items.form == "table" and "id" not in other.roles:
        find_columns(other.items.columns, [how.id])
    return other


def _series_names(values: dict[str, object]) -> Roles:
    names = {
        role: next(iter(getattr(given, "columns", [getattr(given, "name", None)])), None)
        for role, given in values.items()
    }
    return {role: name for role, name in names.items() if isinstance(name, str)}


def _with_values(data: Dataset, values: dict[str, object], target: Target) -> Dataset:
    for role, given in values.items():
        cells = one_each(given, len(data), "y" if role == "label" else role)
        if role == "label":
            data = replace(data, labels=labels_from(cells, target), joined_by_position=False)
        else:
            data = replace(data, **{role: keys_from(cells)})  # type: ignore[arg-type]
    return data


def load(given: Given, layout: Layout | None = None) -> Dataset:
    """All the items. Without a layout, the labels of windows wait in the result."""
    how, names, cut = _checked(given.how), _series_names(given.values), layout or Layout()
    how = replace(how, target=cut.target) if how.target == "auto" else how
    label_names = [name for name in (how.label, names.pop("label", None)) if name]
    data = given.source
    if not isinstance(data, Dataset):
        data = next(parts_of(data, how, replace(cut, roles=cut.roles | names), whole=True))
    if how.pair is not None:
        data = replace(data, pair=aligned(data, _second_view(data, how)))
    if how.labels:
        files = tuple(label_files.open_labels(existing(p), data, how) for p in how.label_files)
        label_names += [file.column for file in files]
        waits = any(label_files.names_windows(f, data) for f in files) and (
            cut.window or not layout
        )
        data = replace(data, window_labels=files) if waits else label_files.joined(data, files)
    of_windows: dict[str, object] = {
        role: values
        for role, values in given.values.items()
        if cut.window and isinstance(values, Sized) and len(values) != len(data)
    }
    data = _with_values(
        data, {r: v for r, v in given.values.items() if r not in of_windows}, how.target
    )
    if label_names or given.values or not isinstance(given.source, Dataset):
        data = label_columns.marked(data, label_names)
    if cut.window:
        data = _with_values(shaping.windows(data, cut), of_windows, how.target)
    if layout and (data.window_labels or of_windows):
        data = label_files.joined(data, data.window_labels) if data.window_labels else data
        data = label_columns.marked(data, [])
    return data


def load_parts(given: Given, layout: Layout) -> Iterator[Dataset]:
    """The items a part at a time, in bounded memory where the source allows it."""
    # A window may span two parts of a file, and a second file is joined as a whole.
    if layout.window or given.how.pair is not None:
        return iter([load(given, layout)])
    return parts_of(given.source, _checked(given.how), layout, whole=False)


def label_among(columns: list[str], data: Dataset, side: int, recoded: bool = True) -> str | None:
    """The first of these columns that holds the data's label."""
    excluded = data.sides[min(side, len(data.sides) - 1)].excluded
    keys = {
        cells.name_key(name)
        for name, why in excluded.items()
        if why == LABEL or (recoded and why == RECODING)
    }
    return next((name for name in columns if cells.name_key(name) in keys), None) if keys else None


def read(source: object, **how: Any) -> Dataset:
    """Read a file, a folder or a data frame, saying which columns play which part.

    The result is accepted wherever data is.

    >>> import twoview
    >>> rows = [{"id": "a", "size": 1.5, "grade": "low"}, {"id": "b", "size": 9, "grade": None}]
    >>> data = twoview.read(rows, label="grade")
    >>> data.ids, data.labels.classes
    (['a', 'b'], ['low'])

    Parameters
    ----------
    source
        A path, an array, a data frame, or a list of texts, pictures, arrays or records.
    """
    return load(Given(source, Reading(**how)))


read.__doc__ = with_parameters(read.__doc__, Reading)
