"""Tables of items for a person to look at: what shows an item, and those near a query."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twoview.aliases import Floats, Rows
from twoview.data import shaping
from twoview.data.arrays import items_from
from twoview.data.cell_types import is_single
from twoview.data.cells import name_key, strings
from twoview.data.items import Dataset, Items, Layout
from twoview.data.label_files import LONGEST_TEXT, identifying_columns
from twoview.data.opening import opened
from twoview.data.paths import printable
from twoview.data.reading import read
from twoview.errors import InputError
from twoview.evaluation.probes import nearest, unit
from twoview.kinds.abilities import HasChannels, HasColumns, HasWords, Sample, Shows, ShowsWhole
from twoview.kinds.base import AnyKind
from twoview.representations.base import Representation, embed
from twoview.run.pooling import Pooled

Columns = dict[str, list[object]]
MOST_COLUMNS = 50


def _shown(kind: AnyKind, items: Items) -> Columns:
    """A column by which a person recognises each item, where there is one."""
    if items.form == "pictures" or (items.form == "media" and len(items) and items.values[0].path):
        return {"path": [*map(printable, items.values)]}
    if not isinstance(kind, Shows) or not len(items):
        return {}
    prepared = kind.prepare(items)
    texts = [kind.sample(items, prepared, row).text[:LONGEST_TEXT] for row in range(len(items))]
    return {"text": [*texts]} if any(texts) else {}


def whole(kind: AnyKind, item: Items, side: int) -> Sample:
    if isinstance(kind, ShowsWhole):
        return kind.whole(item, side)
    return kind.sample(item, kind.prepare(item), 0) if isinstance(kind, Shows) else Sample()


def described(kind: AnyKind, data: Dataset, rows: list[int]) -> dict[str, str]:
    """By id, a line that shows each of these items: its text, or else that id."""
    some = data.take(np.array(rows, np.int64))
    # The start of a table's row says less than its id.
    texts = ({} if isinstance(kind, HasColumns) else _shown(kind, some.items)).get("text", some.ids)
    return dict(zip(some.ids, map(str, texts), strict=True))


def recognisable(kind: AnyKind, data: Dataset) -> Columns:
    """What a person needs to label the items, and what lets `--labels` find them again."""
    found = identifying_columns(data.items)
    if data.items.form == "table":
        inputs = {"fingerprint", *map(name_key, kind.inputs[:MOST_COLUMNS])}
        found = {name: cells for name, cells in found.items() if name_key(name) in inputs} or found
    elif not data.numbered:
        found = {}
    columns: Columns = {}
    if data.items.form == "array" and isinstance(kind, HasColumns):
        columns = dict(
            zip(data.items.columns[:MOST_COLUMNS], data.items.values.T.tolist(), strict=False)
        )
    elif data.items.form != "table":
        columns = _shown(kind, data.items)
    return columns | {
        name: [cell[:LONGEST_TEXT] if isinstance(cell, str) else cell for cell in cells.to_pylist()]
        for name, cells in found.items()
    }


def holding(kind: AnyKind, data: Dataset, text: str) -> Rows:
    """The items that have this text in their id, or in a cell that the kind reads."""
    items, columns = data.items, [] if data.numbered else [pa.array(data.ids)]
    if items.form == "table":
        inputs = {*map(name_key, kind.inputs)}
        columns += [items.values[name] for name in items.columns if name_key(name) in inputs]
    columns += [items.values] if items.form == "texts" else []
    texts = (strings(column) for column in columns if is_single(column.type))
    found = [np.asarray(pc.match_substring(cells, text, ignore_case=True)) for cells in texts]
    return np.flatnonzero(np.any(found, 0))


def as_text(kind: AnyKind, text: str) -> Items | None:
    return items_from([text]) if isinstance(kind, HasWords) else None


def by_likeness(pooled: Pooled, item: Items) -> Rows:
    """The pool's items, the most like this one first."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About unknown words
        [vector] = embed(pooled.blend, item)
    return np.argsort(np.square(pooled.vectors - vector).sum(1), kind="stable")


def _query_file(kind: AnyKind, path: Path) -> Items:
    items = read(path).items
    if isinstance(kind, HasChannels) and items.form == "table":
        if not kind.channels:
            return items.slice(0, 1)
        whole = Layout(window=60 * len(items), inputs=kind.channels, period=0)
        return shaping.windows(Dataset(items), whole).items
    if items.form == "array" and not isinstance(kind, HasColumns) and len(items.shape) < 3:
        return items_from(items.values[None]) if len(items) > 1 else items
    return items.slice(0, 1)


def _query(kinds: list[AnyKind], query: object) -> tuple[Items, list[int]]:
    """The query as one item, and the views that could take it."""
    texts = [side for side, kind in enumerate(kinds) if isinstance(kind, HasWords)]
    others = [side for side in range(len(kinds)) if side not in texts]
    if not isinstance(query, str | os.PathLike):
        return items_from([query]), others
    if not os.path.isfile(query):  # noqa: PTH113 - Path.is_file raises on a long text
        if not texts:
            raise InputError(f"{str(query)[:200]!r} is neither a file nor an id in the data.")
        return items_from([str(query)]), texts
    if texts and Path(query).suffix.lower() in (".txt", ".md"):
        with opened(Path(query), "utf-8") as file:
            return items_from([file.read()]), texts
    return _query_file(kinds[0], Path(query)), others or texts


def _first_that_fits(work: Callable[[int], Floats], sides: list[int]) -> tuple[Floats, int]:
    for side in sides[:-1]:
        try:
            return work(side), side
        except InputError:
            continue
    return work(sides[-1]), sides[-1]


def search(
    views: list[Representation],
    data: Dataset,
    query: object,
    count: int,
    query_view: int | None,
    data_view: int | None,
) -> Columns:
    """`query` is an id in the data, a file, a text or one item. Views are numbered 1 and 2."""
    if count < 1 or {query_view, data_view} - {None, *range(1, len(views) + 1)}:
        raise InputError(f"Ask for at least 1 result, and for views from 1 to {len(views)}.")

    def of_data(side: int, rows: Rows | None = None) -> Floats:
        items = data.sides[-side]
        return embed(views[side], items if rows is None else items.take(rows))

    sides = [data_view - 1] if data_view else [*range(len(views))]
    (vectors, side), own = _first_that_fits(of_data, sides), None
    if isinstance(query, str | int) and str(query) in data.ids:
        row, asked = data.ids.index(str(query)), (query_view or side + 1) - 1
        target, own = of_data(asked, np.array([row])), row if asked == side else None
    else:
        item, sides = _query([view.kind for view in views], query)
        sides = [query_view - 1] if query_view else sides or [0]
        target, _ = _first_that_fits(lambda at: embed(views[at], item), sides)
    centre = 0 if len(views) == 2 or len(data) < 20 else vectors.mean(0)
    [similar], [rows] = nearest(unit(target - centre), unit(vectors - centre), count + 1)
    similar, found = similar[rows != own][:count], data.take(rows[rows != own][:count])
    columns: Columns = {"id": [*found.ids], "similarity": similar.tolist()}
    return columns | _shown(views[side].kind, found.sides[-side])
