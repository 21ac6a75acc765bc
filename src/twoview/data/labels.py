"""Labels, of which most may be missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoview.aliases import Rows, Strings
from twoview.data.cells import category_key
from twoview.data.numerals import decimal_mark, number
from twoview.errors import InputError
from twoview.options import Target

Class = str | int | float
_UNLABELLED = {"", "?", "n/a", "#n/a", "nan", "null", "<na>", "nat"}


def _class_key(name: str) -> str:
    return category_key(name).removesuffix(".0")


@dataclass(frozen=True)
class Labels:
    """`values` holds numbers, or positions in `classes`. It is NaN where there is no label."""

    values: NDArray[np.float64]
    classes: list[Class] | None

    @property
    def known(self) -> Rows:
        return np.flatnonzero(~np.isnan(self.values))

    @property
    def varied(self) -> bool:
        """Whether there are two different labels, the least that anything can be learned from."""
        return len(np.unique(self.values[self.known])) > 1

    def sample(self, most: int) -> Rows:
        """Some of the labelled items, with no class lost."""
        known = np.random.default_rng(0).permutation(self.known)
        if self.classes is None or len(known) <= most:
            return np.sort(known[:most])
        firsts = np.unique(self.values[known], return_index=True)[1]
        return np.union1d(known[:most], known[firsts])

    def take(self, rows: Rows) -> "Labels":
        return replace(self, values=self.values[rows])

    def numbered_as(self, other: "Labels") -> "Labels":
        """With the other's classes at the other's positions, and new ones after them."""
        if other.classes is None and self.classes is None:
            return self
        shown = [self.shown(row) for row in range(len(self.values))]
        if other.classes is None:  # A few whole numbers pass for classes
            return Labels(np.array([*map(number, shown)]), None)
        place = {_class_key(str(name)): at for at, name in enumerate(other.classes)}
        values = [place.setdefault(_class_key(n), len(place)) if n else np.nan for n in shown]
        return Labels(np.array(values, float), [*other.classes, *[*place][len(other.classes) :]])

    def of(self, row: int) -> Class:
        value = float(self.values[row])
        return value if self.classes is None else self.classes[int(value)]

    def shown(self, row: int) -> str:
        value = self.values[row]
        if np.isnan(value):
            return ""
        return f"{value:g}" if self.classes is None else str(self.classes[int(value)])


def one_each(given: object, count: int, name: str) -> list[object]:
    values = np.asarray(given, dtype=object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (count,):
        raise InputError(
            f"{name} has shape {values.shape} but there are {count:,} items: give one value each."
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def is_blank(value: object) -> bool:
    return value is None or str(value).strip().lower() in _UNLABELLED


def _are_measurements(values: NDArray[np.float64]) -> bool:
    """Fractions are. So are many whole numbers, unless they look like codes counted from 0 or 1."""
    if np.isnan(values).any() or len(values) < 3:
        return False
    codes = 0 <= values.min() <= 5 and values.max() < 2 * len(values)
    return bool((values % 1).any()) or (len(values) > 20 and not codes)


def labels_from(given: Sequence[object], target: Target = "auto") -> Labels | None:
    """Spellings that differ in case or spacing are one class, under the commonest of them."""
    counts = Counter(given)
    present = [value for value, _ in counts.most_common() if not is_blank(value)]
    if not present:
        return None
    mark = decimal_mark(value for value in present[:500] if isinstance(value, str)) or "."
    values = np.array(
        [float(value) if isinstance(value, Real) else number(str(value), mark) for value in present]
    )
    classes: list[Class] | None = None
    if target == "numbers" and np.isnan(values).any():
        odd = present[int(np.isnan(values).argmax())]
        raise InputError(f"The label {odd!r} is not a number: correct it, or ask for classes.")
    if target == "classes" or (target == "auto" and not _are_measurements(values)):
        numeric = not np.isnan(values).any()
        keys: list[Any] = values.tolist() if numeric else [category_key(str(v)) for v in present]
        spelling = dict(zip(reversed(keys), reversed(present), strict=True))
        position = {key: at for at, key in enumerate(sorted(spelling))}
        names = (spelling[key] for key in position)
        classes = [name if isinstance(name, int | float) else str(name).strip() for name in names]
        values = np.array([position[key] for key in keys], dtype=float)
    lookup = dict(zip(present, values, strict=True))
    return Labels(np.array([lookup.get(value, np.nan) for value in given]), classes)


def keys_from(given: list[object]) -> Strings:
    """Groups or keys by name, so that 7, 7.0 and " 7" are one, in any file."""
    names = {key: "" if is_blank(key) else str(key).strip().removesuffix(".0") for key in {*given}}
    return np.array([names[key] for key in given], object)


def key_codes(keys: Strings) -> Rows:
    """Equal keys get equal numbers, in order of appearance. A blank is shared with nothing."""
    codes: dict[str | int, int] = {}
    return np.array([codes.setdefault(key or row, len(codes)) for row, key in enumerate(keys)])
