"""Finding the label among the inputs, however it was given.

A column holds the label if it has the label's name, or if it agrees with the labels on more
items than chance explains: as they are spelled, under other codes, or as one indicator a class.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from twoview.aliases import Floats, Rows
from twoview.data import cells
from twoview.data.items import LABEL, Dataset, Items, pick
from twoview.data.labels import Labels, is_blank
from twoview.data.numerals import number

CHECKED = 1000  # Labelled items, and as many others
MOST_COLUMNS = 5000
# The largest chance of a coincidence. Other codes need more evidence, since a good feature with
# two values may well agree with a few labels.
SPELLED_ALIKE, RECODED = 1e-3, 1e-8
_COMMON_WORDS = {"yes", "no", "y", "n", "t", "f"}


def _columns(items: Items) -> Iterator[tuple[str, pa.Array]]:
    if items.form == "table":
        yield from zip(items.columns, items.values.columns, strict=True)
    elif items.channels:  # A channel that never changes is one value for its recording
        levels = [np.where(np.ptp(signal, axis=1), np.nan, signal[:, 0]) for signal in items.values]
        yield from zip(items.channels, map(pa.array, np.transpose(levels)), strict=True)
    else:
        values = items.values.toarray() if items.form == "sparse" else items.values
        yield from zip(items.columns, map(pa.array, values.T.astype(float)), strict=True)


def _spelling(text: str) -> str | float:
    key = cells.category_key(text)
    value = {"true": 1.0, "false": 0.0}.get(key, number(key))
    return key if np.isnan(value) else value


def _equals_numbers(texts: list[str], codes: Rows, values: Floats) -> bool:
    if not np.isclose(number(texts[codes[0]]), values[0], rtol=1e-6, atol=0):
        return False
    found = np.array([number(text) for text in texts])[codes]
    return len(np.unique(values)) >= 3 and np.allclose(found, values, rtol=1e-6, atol=0)


def _holding(items: Items, labels: Labels) -> set[str]:
    found, indicators, budget = set(), {}, np.log(len(items.columns))
    for name, column in _columns(items):
        texts, codes = cells.distinct(column)
        filled = np.array([not is_blank(text) for text in texts])[codes]
        rows = labels.known[filled[labels.known]]
        values = labels.values[rows]
        if len(classes := np.unique(values)) < 2:
            continue
        if labels.classes is None:
            found |= {name} if _equals_numbers(texts, codes[rows], values) else set()
            continue
        if len(texts) > 2 * len(labels.classes) + 10:
            continue
        spelled = [_spelling(text) for text in texts]
        codes = np.array([spelled.index(text) for text in spelled])[codes]
        pairs, firsts = np.unique(np.stack([codes[rows], values], 1), axis=0, return_index=True)
        if len(pairs) > len(classes):  # Some class has two values
            continue
        shares = np.log(np.bincount(codes[filled])[codes[rows]] / filled.sum())
        cell_codes, counts = np.unique(pairs[:, 0], return_counts=True)
        if len(cell_codes) == len(classes):
            names = [_spelling(str(labels.classes[int(value)])) for value in pairs[:, 1]]
            alike = names == [spelled[int(code)] for code in pairs[:, 0]]
            telling = any(isinstance(n, str) and n not in _COMMON_WORDS for n in names)
            as_blank = not filled.all() and (filled == ~np.isnan(labels.values)).all()
            if alike and (telling or as_blank or shares.sum() + budget < np.log(SPELLED_ALIKE)):
                found.add(name)
        if np.delete(shares, firsts).sum() + budget > np.log(RECODED) * 2 / len(classes):
            continue
        if len(cell_codes) == len(classes):
            found |= {name} if len(np.unique(codes[filled])) <= 2 * len(classes) else set()
        elif len(cell_codes) == 2 and counts.min() == 1:
            indicators[name] = pairs[pairs[:, 0] == cell_codes[counts.argmin()], 1][0]
    classes = np.unique(labels.values[labels.known])
    return found | (indicators.keys() if len({*indicators.values()}) >= len(classes) - 1 else set())


def _marked(items: Items, labels: Labels | None, names: list[str]) -> Items:
    keys = {cells.name_key(name) for name in names}
    # A name counts even where the column is gone, since a run may have had it as an input.
    found = {
        *names,
        *(name for name in items.columns[:MOST_COLUMNS] if cells.name_key(name) in keys),
    }
    if labels is not None and labels.varied and 0 < len(items.columns) <= MOST_COLUMNS:
        rows = np.union1d(labels.sample(CHECKED), pick(len(items), CHECKED))
        found |= _holding(items.take(rows), labels.take(rows))
    return replace(items, excluded=items.excluded | dict.fromkeys(sorted(found), LABEL))


def marked(data: Dataset, names: list[str]) -> Dataset:
    """The data with every column that holds the label excluded, in both views."""
    first, *second = (_marked(side, data.labels, names) for side in data.sides)
    return replace(data, items=first, pair=second[0] if second else None)
