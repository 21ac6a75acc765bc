"""Labels, of which most may be missing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoview.aliases import Rows, Strings
from twoview.data.cell_types import as_array, is_gap
from twoview.data.cells import category_key
from twoview.data.label_values import are_measurements, as_numbers, gaps_among, is_blank
from twoview.data.numerals import number
from twoview.errors import InputError, some
from twoview.options import Target

Class = str | int | float
_SPELLED_LIST = re.compile(r"""[\[({]\s*['"].*['"],?\s*[\])}]""")


def class_key(name: str) -> str:
    return re.sub(r"(?<=\d)[.,]00?$", "", category_key(name))


@dataclass(frozen=True)
class Labels:
    """`values` holds numbers, or positions in `classes`. It is NaN where there is no label."""

    values: NDArray[np.float64]
    classes: list[Class] | None
    gaps: tuple[object, ...] = ()  # The values besides blanks that were read as no label
    guessed: bool = False  # They are numbers, and nobody said whether those are classes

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
        shown = [
            str(self.of(row)) if known else "" for row, known in enumerate(~np.isnan(self.values))
        ]
        if other.classes is None:  # A few whole numbers pass for classes
            return Labels(np.array([*map(number, shown)]), None)
        place = {class_key(str(name)): at for at, name in enumerate(other.classes)}
        values = [place.setdefault(class_key(n), len(place)) if n else np.nan for n in shown]
        return Labels(np.array(values, float), [*other.classes, *[*place][len(other.classes) :]])

    def of(self, row: int) -> Class:
        value = float(self.values[row])
        return value if self.classes is None else self.classes[int(value)]

    def shown(self, row: int) -> str:
        value = self.values[row]
        if np.isnan(value):
            return ""
        return f"{value:g}" if self.classes is None else str(self.classes[int(value)])


def _refuse_several(name: str, example: object) -> InputError:
    return InputError(
        f"{name} holds lists or other objects, such as {str(example)[:60]}, but an item can have "
        "only one value there. For several labels an item, use one at a time."
    )


def one_each(given: object, count: int, name: str) -> list[object]:
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    values = np.asarray(as_array(given) if hasattr(given, "detach") else given, dtype=object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim > 1 and len(values) == count:
        raise _refuse_several(name, values[0].tolist())
    if values.shape != (count,):
        raise InputError(
            f"{name} has shape {values.shape} but there are {count:,} items: give one value each."
        )
    found = [value.item() if getattr(value, "shape", None) == () else value for value in values]
    for odd in {*map(type, found)} & {list, tuple, set, dict, np.ndarray}:
        raise _refuse_several(name, next(value for value in found if type(value) is odd))
    found = [
        value.decode(errors="replace") if isinstance(value, bytes) else value for value in found
    ]
    return [None if is_gap(value) else value for value in found]


def _require_numbers(
    present: list[object], values: NDArray[np.float64], counts: Rows, target: Target, name: str
) -> None:
    """One stray text must not turn measurements into classes."""
    odd = np.isnan(values)
    stray = 0 < odd.sum() <= len(odd) / 5 and are_measurements(values[~odd], counts[~odd])
    if (target == "numbers" and odd.any()) or (target == "auto" and stray):
        raise InputError(
            f"{name} holds numbers, but also {some(present[at] for at in np.flatnonzero(odd))}, "
            "which is not a number: correct or clear that, or set target to classes."
        )


def labels_from(given: Sequence[object], target: Target = "auto", name: str = "y") -> Labels | None:
    """Spellings that differ in case or spacing are one class, under the commonest of them."""
    counts = Counter(given)
    gaps = gaps_among(counts, target)
    present = [
        value for value, _ in counts.most_common() if not is_blank(value) and value not in gaps
    ]
    if not present:
        return None
    if several := [value for value in present[:50] if _SPELLED_LIST.fullmatch(str(value))]:
        raise _refuse_several(name, several[0])
    values, sizes = as_numbers(present), np.array([counts[value] for value in present])
    _require_numbers(present, values, sizes, target, name)
    numeric = not np.isnan(values).any()
    classes: list[Class] | None = None
    if target == "classes" or (target == "auto" and not are_measurements(values, sizes)):
        # By their spelling, since the codes 1.1 and 1.10 are not one.
        keys: list[Any] = [class_key(str(value)) for value in present]
        keys = [*zip(values, keys, strict=True)] if numeric else keys
        spelling = dict(zip(reversed(keys), reversed(present), strict=True))
        position = {key: at for at, key in enumerate(sorted(spelling))}
        names = (spelling[key] for key in position)
        classes = [name if isinstance(name, int | float) else str(name).strip() for name in names]
        values = np.array([position[key] for key in keys], dtype=float)
    lookup = dict(zip(present, values, strict=True))
    found = np.array([lookup.get(value, np.nan) for value in given])
    return Labels(found, classes, tuple(gaps), numeric and target == "auto")


def keys_from(given: list[object]) -> Strings:
    """Groups or keys by name, so that 7, 7.0 and " 7" are one, in any file."""
    names = {key: "" if is_blank(key) else str(key).strip().removesuffix(".0") for key in {*given}}
    return np.array([names[key] for key in given], object)


def key_codes(keys: Strings) -> Rows:
    """Equal keys get equal numbers, in order of appearance. A blank is shared with nothing."""
    codes: dict[str | int, int] = {}
    return np.array([codes.setdefault(key or row, len(codes)) for row, key in enumerate(keys)])
