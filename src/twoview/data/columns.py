"""Which columns of a table may be learned from, and as what."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from twoview.aliases import Floats
from twoview.data import cell_types, cells
from twoview.data.items import Items, named_table
from twoview.errors import InputError


def counts_rows(values: Floats) -> bool:
    """Whether these numbers only number the rows, even after shuffling, filtering or stacking."""
    values = values[np.isfinite(values)]
    if len(values) < 4 or (values % 1).any() or not 0 < np.ptp(values) < 2**53:
        return False
    offsets = (values - values.min()).astype(np.int64)
    offsets //= np.gcd.reduce(offsets)
    count, span, steps = len(values), int(offsets.max()) + 1, np.diff(offsets)
    distinct = len(np.unique(offsets))
    if count < 20:  # So few measurements may well be consecutive, but seldom in order
        from_start = distinct == count == np.ptp(values) + 1 and values.min() in (0, 1)
        return bool((steps == 1).all() and count >= 8) or (
            from_start and bool(count >= 8 or (steps == 1).all())
        )
    # Measurements drawn from so narrow a range would repeat at least this often.
    expected_repeats = count + span * np.expm1(-count / span)
    return bool(
        count - distinct < (expected_repeats - 7) / 4
        or (span <= min(count / 10 + 2, 20) * count and ((steps > 0).all() or (steps < 0).all()))
        or (4 * distinct >= count and (steps == 1).mean() > 0.9)
    )


def _is_counter(items: Items, sample: Items, name: str) -> bool:
    """The sample only rules a column out. The whole column decides, so size changes nothing."""
    with suppress(InputError):
        seen = cells.numbers(sample.values[name][:200], name, items.decimal)
        if not (seen % 1 > 0).any() and 4 * len(np.unique(seen)) >= len(seen):
            return counts_rows(cells.numbers(items.values[name], name, items.decimal))
    return False


def meanings(items: Items, most: int = 20_000) -> dict[str, str]:
    """Each column's `cells.meaning`, or the reason for which it is excluded."""
    sample, found = items.sample(most), {}
    for name in items.columns:
        meaning = items.excluded.get(name) or cells.meaning(sample.values[name], name, items.chosen)
        counts = meaning == "number" and not items.chosen and _is_counter(items, sample, name)
        found[name] = "id" if counts else meaning
    return found


def spread(items: Items) -> Items:
    """With the columns `name[0]`, `name[1]`... in place of each that holds vectors."""
    if items.form != "table" or not any(map(cell_types.depth, items.values.schema.types)):
        return items
    found = {}
    for name, column in zip(items.columns, items.values.columns, strict=True):
        if name in items.excluded or not cell_types.vector_length(column):
            found[name] = column
            continue
        for at, values in enumerate(cell_types.vectors_in(column).T):
            found[f"{name}[{at}]"] = pa.array(values)
    return replace(items, values=named_table([*found.values()], found))


def meaning_columns(items: Items, meaning: str) -> tuple[list[str], list[str]]:
    """The columns with this meaning, and the other columns that could be learned from."""
    if items.form != "table":
        return [], []
    found = meanings(items, 2000)
    usable = {"number", "date", "category", "text", "picture", "vector"} - {meaning}
    return [n for n in found if found[n] == meaning], [n for n in found if found[n] in usable]
