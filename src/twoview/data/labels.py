"""Labels, of which most may be missing."""

from collections import Counter
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoview.data.cells import category_key
from twoview.data.numerals import decimal_mark, number
from twoview.errors import InputError
from twoview.options import Target

_UNLABELLED = {"", "?", "n/a", "#n/a", "nan", "null", "<na>", "nat"}


@dataclass(frozen=True)
class Labels:
    """`values` holds numbers, or positions in `classes`. It is NaN where there is no label."""

    values: NDArray[np.float64]
    classes: list[Any] | None

    @property
    def known(self) -> NDArray[np.int64]:
        return np.flatnonzero(~np.isnan(self.values))

    def take(self, rows: NDArray[np.int64]) -> "Labels":
        return replace(self, values=self.values[rows])

    def shown(self, row: int) -> str:
        value = self.values[row]
        if np.isnan(value):
            return ""
        return f"{value:g}" if self.classes is None else str(self.classes[int(value)])


def one_each(given: Any, count: int, name: str) -> list[Any]:
    values = np.asarray(given, dtype=object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (count,):
        raise InputError(
            f"{name} has shape {values.shape} but there are {count:,} items: give one value each."
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def is_blank(value: Any) -> bool:
    return value is None or str(value).strip().lower() in _UNLABELLED


def _are_measurements(values: NDArray[np.float64]) -> bool:
    """Fractions are. So are many whole numbers, unless they look like codes counted from 0 or 1."""
    if np.isnan(values).any() or len(values) < 3:
        return False
    codes = 0 <= values.min() <= 5 and values.max() < 2 * len(values)
    return bool((values % 1).any()) or (len(values) > 20 and not codes)


def labels_from(given: list[Any], target: Target = "auto") -> Labels | None:
    """Spellings that differ in case or spacing are one class, under the commonest of them."""
    counts = Counter(given)
    present = [value for value, _ in counts.most_common() if not is_blank(value)]
    if not present:
        return None
    mark = decimal_mark(value for value in present[:500] if isinstance(value, str)) or "."
    values = np.array(
        [float(value) if isinstance(value, Real) else number(str(value), mark) for value in present]
    )
    classes = None
    if target == "numbers" and np.isnan(values).any():
        odd = present[int(np.isnan(values).argmax())]
        raise InputError(f"The label {odd!r} is not a number: correct it, or ask for classes.")
    if target == "classes" or (target == "auto" and not _are_measurements(values)):
        numeric = not np.isnan(values).any()
        keys: list[Any] = values.tolist() if numeric else [category_key(str(v)) for v in present]
        spelling = dict(zip(reversed(keys), reversed(present), strict=True))
        position = {key: at for at, key in enumerate(sorted(spelling))}
        classes = [spelling[key] for key in position]
        classes = [name if isinstance(name, int | float) else str(name).strip() for name in classes]
        values = np.array([position[key] for key in keys], dtype=float)
    lookup = dict(zip(present, values, strict=True))
    return Labels(np.array([lookup.get(value, np.nan) for value in given]), classes)


def keys_from(given: list[Any]) -> NDArray[np.int64]:
    """Equal keys get equal numbers. A blank key is shared with nothing."""
    codes: dict[Any, int] = {}
    return np.array(
        [
            codes.setdefault((row,) if is_blank(key) else str(key).strip(), len(codes))
            for row, key in enumerate(given)
        ],
        dtype=np.int64,
    )
