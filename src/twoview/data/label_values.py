"""What the values of a label mean: a gap, a class or a number."""

import re
from collections import Counter
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from twoview.aliases import Rows
from twoview.data.numerals import MISSING, decimal_mark, number
from twoview.options import Target

_UNLABELLED = {
    "",
    "?",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "<na>",
    "nat",
    "unlabelled",
    "unlabeled",
    "unsup",
}
_SENTINELS = -1, -99, -100, -999, -9999  # As scikit-learn, PyTorch and surveys mark a gap
_REGION = re.compile(r"EU|AS|AF|SA|OC|US|ZA|EMEA|APAC|LATAM|DE|FR|GB|UK|CN|JP|BW|ZM")
FEW_CLASSES = 20


def is_blank(value: object) -> bool:
    return value is None or str(value).strip().lower() in _UNLABELLED


def as_numbers(given: list[object]) -> NDArray[np.float64]:
    """NaN for what is none."""
    mark = decimal_mark(value for value in given[:500] if isinstance(value, str)) or "."
    found = [float(v) if isinstance(v, Real) else number(str(v), mark) for v in given]
    return np.array(found, float)


def _minus_one_is_a_gap(
    others: NDArray[np.float64], share: float, commonest: bool, as_classes: bool
) -> bool:
    """As in scikit-learn, unless it is the other side of +1, or a measurement like the rest."""
    if (others < 0).any() or others.tolist() == [1]:
        return False
    if share > 0.75 or (len(others) and np.isnan(others).all()):
        return True
    if as_classes or {*others} <= {0, 1}:
        return False
    return commonest or not (others % 1).any()


def gaps_among(counts: Counter[object], target: Target) -> list[object]:
    """The values besides blanks that plainly mean "no label"."""
    present = [value for value in counts if not is_blank(value)]
    values, texts = as_numbers(present), [str(value).strip() for value in present]
    # "none" is an answer, while Python's None is a gap that was written out.
    marks = np.array([text.lower() in MISSING and text != "none" for text in texts], bool)
    sentinel = min((value for value in _SENTINELS if value in values), default=-1)
    rest = ~marks & (values != sentinel)
    if not (rest.any() and np.isfinite(values[rest]).all()):
        region = any(map(_REGION.fullmatch, texts))  # North America, or Namibia
        marks = np.array([text in ("NA", "na", "N.A.") and not region for text in texts], bool)
    found = [value for value, is_mark in zip(present, marks, strict=True) if is_mark]
    minus = [value for value, at in zip(present, values, strict=True) if at == sentinel]
    count, total = sum(counts[value] for value in minus), counts.total()
    # Where None marks the gaps, -1 is not there to do the same.
    has_marker = bool(found) or any(value is None or value != value for value in counts)
    others = np.unique(values[~marks & (values != sentinel)])
    if minus and sentinel < -1 and not (others < 0).any():
        found += minus
    elif minus and (not has_marker or count > 0.75 * total or np.isnan(others).all()):
        commonest = count > 1 and all(count >= counts[value] for value in present)
        found += minus * _minus_one_is_a_gap(others, count / total, commonest, target == "classes")
    return found


def _is_a_hill(values: NDArray[np.float64], counts: Rows) -> bool:
    """Whether the counts rise and fall smoothly with the value, as those of measurements do."""
    counts = counts[np.argsort(values)]
    low, middle, high = (part.mean() for part in np.array_split(counts, 3))
    uneven = counts.var() > 2 * counts.mean() or middle > 1.5 * max(low, high)
    smooth = np.square(np.diff(counts)).mean() < counts.var()
    return bool(uneven and smooth and len(counts) / 10 < counts.argmax() < 0.9 * len(counts))


def are_measurements(values: NDArray[np.float64], counts: Rows) -> bool:
    """Of distinct values. Fractions are; whole numbers are unless they look like codes."""
    if np.isnan(values).any() or len(values) < 3:
        return False
    if (values % 1).any():
        return True
    distinct, repeats, low, span = len(values), counts.mean(), values.min(), np.ptp(values) + 1
    numbered = low >= 100 and low % 100 <= 1  # From 101, or from 1000
    if distinct <= FEW_CLASSES:
        may_be_codes = span <= FEW_CLASSES or (0 <= low <= 3 * span / distinct and span < 200)
        return bool(distinct >= 5 and repeats < 1.3 and not may_be_codes)
    if _is_a_hill(values, counts):
        return True
    if -1 <= low <= 5 and values.max() < 2 * distinct:
        return False
    often = repeats >= 3 and (counts == 1).mean() < 0.1
    return not (often and (np.ptp(counts) <= 1 or numbered or span > 3 * distinct))
