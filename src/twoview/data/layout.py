"""Where a table's header and data are, among titles, blank rows and totals."""

import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path

from twoview.data import dates, paths
from twoview.data.cells import category_key
from twoview.data.numerals import MISSING, marks, number
from twoview.errors import some

TOTALS = {"total", "totals", "grand total", "sum", "subtotal", "total:"}


def filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]


def usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def _is_value(cell: str) -> bool:
    is_path = cell.lower().endswith(paths.FILES)
    return bool(marks(cell)) or dates.looks_like_one(cell) or is_path


def _is_title(row: list[str], after: list[list[str]], width: int) -> bool:
    cells = filled(row)
    if not cells:
        return True
    if not any(filled(later) for later in after) or not row[0].strip():
        return False
    if width == 1:  # Only the gap under it, and a name below that, tell a title from a header
        below = [filled(later) for later in after[:4]]
        names = [now[0] for before, now in pairwise(below) if now and not before]
        return len(cells[0].split()) > 1 and any(name.isidentifier() for name in names[:1])
    if _is_value(cells[0]):
        return False
    set_apart = len(row) != width and (row[0].startswith("#") or not filled(after[0]))
    return len(cells) == 1 or set_apart or (len(cells) == 2 and width > 4)


def _is_header(row: list[str], body: list[list[str]]) -> bool:
    columns = [
        (head, [line[at] for line in body if category_key(line[at]) not in MISSING])
        for at, head in enumerate(row[:200])
    ]
    heads = [
        head
        for head, cells in columns
        if cells and sum(map(_is_value, cells[:20])) > len(cells[:20]) / 2 and head.strip()
    ]
    if any(not _is_value(head) and category_key(head) not in MISSING for head in heads):
        return True
    if heads:  # Years, wavelengths and 0, 1, 2 are names too; they rise evenly
        steps = [number(right) - number(left) for left, right in pairwise(heads)]
        even = len(steps) > 1 and all(abs(step / (steps[0] or 1e-30) - 1) < 0.2 for step in steps)
        return (
            even
            or heads == ["0", "1"][: len(row)]
            or (len(heads) < 3 and heads[0] == "0" and not row[0])
        )
    repeats = any(cells.count(head) > 1 for head, cells in columns)
    return not repeats and not (len(row) <= 2 and any(len(head.split()) > 4 for head in row))


def find_header(rows: list[list[str]], path: Path) -> tuple[list[str], int]:
    """The column names, and how many of these first rows come before the data."""
    width, _ = usual_width(rows)
    start = 0
    while start < len(rows) - 1 and _is_title(rows[start], rows[start + 1 : start + 20], width):
        start += 1
    body = [row for row in rows[start + 1 :] if len(row) == len(rows[start])]
    if _is_header(rows[start], body):
        if titles := [" ".join(filled(row)) for row in rows[:start] if filled(row)]:
            warnings.warn(
                f"Left out what is above the header of {path}: {some(titles)}.", stacklevel=2
            )
        return rows[start], start + 1
    # With no header below it, a supposed title may be a data row or the header: skip nothing.
    start = next(at for at, row in enumerate(rows) if filled(row))
    if len(rows[start]) != width:
        return rows[start], start + 1
    return [f"column_{at + 1}" for at in range(width)], start
