"""Which columns of a table may be learned from, and as what."""

from contextlib import suppress

import numpy as np

from twoview.aliases import Floats
from twoview.data import cells
from twoview.data.items import Items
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


def meaning_columns(items: Items, meaning: str) -> tuple[list[str], list[str]]:
    """The columns with this meaning, and the other columns that could be learned from."""
    if items.form != "table":
        return [], []
    found = meanings(items, 2000)
    usable = {"number", "date", "category", "text", "picture"} - {meaning}
    return [n for n in found if found[n] == meaning], [n for n in found if found[n] in usable]
