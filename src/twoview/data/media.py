"""Items that their kind decodes itself, such as sounds. Reading only finds and cuts them.

A subclass of `Medium` is all that reading needs: it is then found in folders, in lists and columns
of paths, in cells that hold files, and among objects in memory.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from twoview.data import paths
from twoview.data.cell_types import is_gap
from twoview.data.items import Items
from twoview.errors import InputError


class Window(NamedTuple):
    item: "Medium"
    start: float  # In seconds
    end: float


class Medium(ABC):
    """One item. Its `str` names it in messages."""

    sort: ClassVar[str]  # What such files are called, in the plural
    kind: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        MEDIA[cls.sort] = cls
        paths.CONTENTS.update(dict.fromkeys(cls.suffixes, cls.sort))

    @classmethod
    @abstractmethod
    def of_file(cls, path: Path) -> Self: ...

    @classmethod
    @abstractmethod
    def of_object(cls, given: Any, name: str, rate: float | None = None) -> Self | None:
        """None unless it is plainly of this medium. With a sample rate, an array may be."""

    @property
    @abstractmethod
    def path(self) -> Path | None: ...

    @abstractmethod
    def content(self) -> bytes:
        """Equal only for equal items. It may be a digest."""

    @abstractmethod
    def windows(self, seconds: float, stride: float) -> tuple[list[Window], float]:
        """With the seconds at its end that fill none."""


MEDIA: dict[str, type[Medium]] = {}


def _one(medium: type[Medium], cell: Any, name: str, root: Path, rate: float | None) -> Medium:
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        name, cell = cell["path"] or name, cell["bytes"] or cell["path"]
    if isinstance(cell, str | os.PathLike):
        return medium.of_file(paths.located(root, os.fspath(cell)))
    if (found := cell if isinstance(cell, medium) else medium.of_object(cell, name, rate)) is None:
        raise InputError(f"{name} is empty, damaged or not one of the {medium.sort}: remove it.")
    return found


def medium_of(cell: Any, rate: float | None = None) -> type[Medium] | None:
    if isinstance(cell, Medium):
        return type(cell)
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        if named := MEDIA.get(paths.CONTENTS.get(paths.suffix_of(cell["path"] or ""), "")):
            return named
        cell = cell["bytes"]
    return next((one for one in MEDIA.values() if one.of_object(cell, "", rate)), None)


def media_in(
    cells: Sequence[Any], rate: float | None = None, root: Path = Path(), first_row: int = 0
) -> Items | None:
    """The cells as items, if the first is of some medium."""
    if not (medium := medium_of(next((cell for cell in cells if not is_gap(cell)), None), rate)):
        return None
    numbered = enumerate(cells, first_row + 1)
    found = [_one(medium, cell, f"Item {at:,}", root, rate) for at, cell in numbered]
    return Items("media", found, first_row=first_row)
