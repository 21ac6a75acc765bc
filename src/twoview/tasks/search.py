"""The items nearest to a query."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from twoview.data import shaping
from twoview.data.arrays import items_from
from twoview.data.items import Dataset, Items
from twoview.data.reading import read
from twoview.data.tables import opened
from twoview.errors import InputError
from twoview.evaluation.probes import nearest, unit
from twoview.model.core import Model
from twoview.tasks.suggest import shown


def _query(model: Model, query: Any) -> tuple[Items, list[int]]:
    """The query as one item, and the sides that could take it."""
    texts = [side for side, kind in enumerate(model.kinds) if kind.terms()]
    others = [side for side in range(len(model.kinds)) if side not in texts]
    if isinstance(query, str | os.PathLike) and os.path.isfile(query):  # noqa: PTH113 - may be long text
        if texts and Path(query).suffix.lower() in (".txt", ".md"):
            with opened(Path(query), "utf-8") as file:
                return items_from([file.read()]), texts
        items = read(query).items
        if model.kinds[0].name == "signal" and items.form == "table":
            items = shaping.windows(Dataset(items), len(items), None, model.kinds[0].inputs).items
        elif (
            items.form == "array"
            and model.kinds[0].name != "table"
            and len(items.shape) < 3
            and len(items) > 1
        ):
            items = items_from(items.values[None])
        return items.slice(0, 1), others or texts
    if isinstance(query, str | os.PathLike):
        if not texts:
            raise InputError(f"{str(query)[:200]!r} is neither a file nor an id in the data.")
        return items_from([str(query)]), texts
    return items_from([query]), others


def _first_that_fits(work: Any, sides: list[int]) -> tuple[Any, int]:
    for side in sides[:-1]:
        try:
            return work(side), side
        except InputError:
            continue
    return work(sides[-1]), sides[-1]


def search(
    model: Model,
    data: Dataset,
    query: Any,
    count: int,
    query_view: int | None,
    data_view: int | None,
) -> dict[str, list[Any]]:
    """`query` is an id in the data, a file, a text or one item. Views are numbered 1 and 2."""
    if count < 1 or {query_view, data_view} - {None, *range(1, len(model.kinds) + 1)}:
        raise InputError(f"Ask for at least 1 result, and for views from 1 to {len(model.kinds)}.")

    def of_data(side: int, rows: Any = None) -> Any:
        items = data.sides[min(side, len(data.sides) - 1)]
        return model.vectors(items if rows is None else items.take(rows), "auto", side)

    vectors, side = _first_that_fits(
        of_data, [data_view - 1] if data_view else [*range(len(model.kinds))]
    )
    own = None
    if isinstance(query, str | int) and str(query) in data.ids:
        row, asked = data.ids.index(str(query)), (query_view or side + 1) - 1
        target, own = of_data(asked, np.array([row])), row if asked == side else None
    else:
        item, sides = _query(model, query)
        sides = [query_view - 1] if query_view else sides or [0]
        target, _ = _first_that_fits(lambda asked: model.vectors(item, "auto", asked), sides)
    centre = 0 if model.paired or len(data) < 20 else vectors.mean(0)
    [similar], [rows] = nearest(unit(target - centre), unit(vectors - centre), count + 1)
    similar, found = similar[rows != own][:count], data.take(rows[rows != own][:count])
    return {"id": found.ids, "similarity": similar.tolist()} | (
        shown(model, found, side) if len(found) else {}
    )
