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
from twoview.data.cell_types import is_single
from twoview.data.columns import spread
from twoview.data.items import LABEL, RECODING, Dataset, Items, pick
from twoview.data.label_values import is_blank
from twoview.data.labels import Labels
from twoview.data.numerals import number

CHECKED = 1000  # Labelled items, and as many others
MOST_COLUMNS = 5000
# The largest chance of a coincidence. Other codes need more evidence, since a good feature with
# two values may well agree with a few labels.
SPELLED_ALIKE, RECODED = 1e-3, 1e-8
_COMMON_WORDS = {"yes", "no", "y", "n", "t", "f"}


def _columns(items: Items) -> Iterator[tuple[str, pa.Array]]:
    if items.form == "table":
        table = spread(items).values
        yield from ((f.name, table[f.name]) for f in table.schema if is_single(f.type))
    elif items.channels:  # A channel that never changes is one value for its recording
        levels = [
            np.where(np.fmax.reduce(s, 1) > np.fmin.reduce(s, 1), np.nan, s[:, 0])
            for s in items.values
        ]
        yield from zip(items.channels, map(pa.array, np.transpose(levels)), strict=True)
    else:
        values = items.values.toarray() if items.form == "sparse" else items.values
        yield from zip(items.columns, map(pa.array, values.T.astype(float)), strict=True)


def _spelling(text: str) -> str | float:
    key = cells.category_key(text)
    value = {"true": 1.0, "false": 0.0}.get(key, number(key))
    return key if np.isnan(value) else value


def _rises_with(texts: list[str], values: Floats) -> bool:
    """Whether the cells are these numbers, perhaps rounded, rescaled or on a log scale."""

    def ranks(numbers: Floats) -> Rows:
        return np.searchsorted(np.sort(numbers), numbers)

    found = np.array([*map(number, texts)])
    if min(len(np.unique(found)), len(np.unique(values))) < 3 or np.isnan(found).any():
        return False
    alike = abs(np.corrcoef(ranks(found), ranks(values))[0, 1]) > 0.9999 and len(values) >= 12
    return bool(alike or np.allclose(found, values, rtol=1e-6, atol=0))


def _holding(items: Items, labels: Labels) -> dict[str, str]:
    found, indicators, budget = {}, {}, np.log(len(items.columns))
    names = np.array([_spelling(str(name)) for name in labels.classes or ()], object)
    telling = any(isinstance(name, str) and name not in _COMMON_WORDS for name in names)
    for name, column in _columns(items):
        texts, codes = cells.distinct(column)
        if labels.classes is not None and len(texts) > 2 * len(names) + 10:
            continue
        gaps = {_spelling(str(gap)) for gap in labels.gaps}
        filled = np.array([not is_blank(t) and not (gaps and _spelling(t) in gaps) for t in texts])[
            codes
        ]
        rows = labels.known[filled[labels.known]]
        values = labels.values[rows]
        if len(classes := np.unique(values)) < 2:
            continue
        if labels.classes is None:
            shown = [texts[code] for code in codes[rows]]
            if np.isfinite(number(shown[0])) and _rises_with(shown[:300], values[:300]):
                found[name] = RECODING
            continue
        spelled = [_spelling(text) for text in texts]
        agreement = np.mean(np.array(spelled, object)[codes[rows]] == names[values.astype(int)])
        codes = np.array([spelled.index(text) for text in spelled])[codes]
        chances = np.log(np.bincount(codes[filled])[codes[rows]] / filled.sum())
        as_blank = not filled.all() and (filled == ~np.isnan(labels.values)).all()
        unlikely = as_blank or chances.sum() + budget < np.log(SPELLED_ALIKE)
        # A few labels may have been corrected since the column was filled in.
        if agreement >= 0.8 if telling else agreement >= 0.98 and unlikely:
            found[name] = LABEL
            continue
        pairs, firsts = np.unique(np.stack([codes[rows], values], 1), axis=0, return_index=True)
        chance = np.delete(chances, firsts).sum() + budget
        if len(pairs) > len(classes) or chance > np.log(RECODED) * 2 / len(classes):
            continue
        cell_codes, counts = np.unique(pairs[:, 0], return_counts=True)
        if len(cell_codes) == len(classes) >= len(np.unique(codes[filled])) / 2:
            found[name] = RECODING
        elif len(cell_codes) == 2 and counts.min() == 1:
            indicators[name] = pairs[pairs[:, 0] == cell_codes[counts.argmin()], 1][0]
    every = len({*indicators.values()}) >= len(np.unique(labels.values[labels.known])) - 1
    return found | dict.fromkeys(indicators if every else (), RECODING)


def _marked(items: Items, labels: Labels | None, names: list[str]) -> Items:
    keys = {cells.name_key(name) for name in names}
    # A name counts even where the column is gone, since a run may have had it as an input.
    present = (name for name in items.columns[:MOST_COLUMNS] if cells.name_key(name) in keys)
    found = dict.fromkeys([*names, *present], LABEL)
    if labels is not None and labels.varied and 0 < len(items.columns) <= MOST_COLUMNS:
        rows = np.union1d(labels.sample(CHECKED), pick(len(items), CHECKED))
        found = _holding(items.take(rows), labels.take(rows)) | found
    return replace(items, excluded=found | items.excluded)


def marked(data: Dataset, names: list[str]) -> Dataset:
    """The data with every column that holds the label excluded, in both views."""
    first, *second = (_marked(side, data.labels, names) for side in data.sides)
    return replace(data, items=first, pair=second[0] if second else None)
