"""Text files with a row a line, to tables of text cells, a part at a time."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from twoview.data import layout
from twoview.data.items import Items, named_table
from twoview.data.numerals import decimal_mark, marks
from twoview.data.opening import opened
from twoview.data.paths import suffix_of
from twoview.errors import InputError

MAX_ROW_BYTES = 4 << 20
PART_ROWS = 1 << 15
_BREAKS = "\n", "\r\n"


def _split(head: str, separator: str, whole: bool) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    found = [(row, reader.line_num) for row in islice(reader, 200)]
    found = found if whole or len(found) < 2 else found[:-1]
    return [row for row, _ in found], [0, *(line for _, line in found)]


def _separator(head: str, whole: bool, suffix: str) -> str | None:
    """Commas come last, since they also occur in prose and in numbers."""
    fits = {mark: layout.usual_width(_split(head, mark, whole)[0]) for mark in "\t;|,"}
    # In a .txt file of sentences, only a perfect fit shows a table.
    needed = 0.95 if suffix == ".txt" else 0.6
    good = [mark for mark, (width, share) in fits.items() if width > 1 and share >= needed]
    if good:
        # A mark that is only in the cells, as in "red|blue", does not fit the header.
        return max(good, key=lambda mark: (round(fits[mark][1], 1), fits[mark][1] == 1))
    return {".txt": None, ".tsv": "\t"}.get(suffix, ",")


def _lines(path: Path, encoding: str) -> Iterator[Items]:
    """One item a line: a text, or numbers with spaces between them."""
    with opened(path, encoding) as file:
        lines = (line.strip() for line in file if line.strip())
        while part := list(islice(lines, PART_ROWS)):
            if all(marks(word) for line in part[:20] for word in line.split()[:50]):
                try:
                    values = np.loadtxt(part, ndmin=2, comments=None)
                except ValueError as error:
                    cause = str(error).partition(";")[0]
                    raise InputError(f"{path} holds numbers, but {cause}: mend it.") from None
                names = [f"column_{at + 1}" for at in range(values.shape[1])]
                yield Items("table", named_table([*map(pa.array, values.T)], names))
            else:
                yield Items("table", pa.table({"text": part}), chosen=True)


def delimited(path: Path, encoding: str, keep_blank: bool) -> Iterator[Items]:
    csv.field_size_limit(max(MAX_ROW_BYTES, csv.field_size_limit()))
    with opened(path, encoding) as file:
        head, is_utf8 = file.read(1 << 16), file.encoding.startswith("utf-8")
        if head.count("\n") < 30:
            head += file.read(MAX_ROW_BYTES - len(head))
        whole = not file.read(1)
    if "\0" in head:
        raise InputError(f"{path} is not a text file: save it as CSV, or give its true suffix.")
    if not head.strip():
        return
    separator = _separator(head, whole, suffix_of(path))
    if separator is None:
        yield from _lines(path, encoding)
        return
    rows, lines = _split(head, separator, whole)
    if not any(map(layout.filled, rows)):
        return
    names, skipped = layout.find_header(rows, path)
    named_table([pa.nulls(0)] * len(names), names)  # Refuses a bad header before the long read
    decimal = decimal_mark(cell for row in rows[skipped:] for cell in row[:40])
    decimal = decimal or ("." if separator == "," else None)
    if whole and skipped == len(rows):
        return
    layout_of_file = path, separator, lines[skipped], len(names), keep_blank
    done, finished = 0, False
    if is_utf8 and path.suffix in (suffix_of(path), ".gz", ".bz2", ".zst"):
        with suppress(pa.ArrowInvalid, OSError):
            for columns in _plain_rows(*layout_of_file):
                if any(map(_has_line_break, columns)):
                    break
                done += len(columns[0])
                yield Items("table", named_table(columns, names), decimal=decimal)
            else:
                finished = True
    if not finished:
        rest = islice(_strict_rows(*layout_of_file, encoding), done, None)
        while part := list(islice(rest, PART_ROWS)):
            columns = [pa.array(cells, pa.string()) for cells in zip(*part, strict=True)]
            yield Items("table", named_table(columns, names), decimal=decimal)


def _plain_rows(
    path: Path, separator: str, skipped: int, width: int, keep_blank: bool
) -> Iterator[list[pa.Array]]:
    """Columns by Arrow, which is fast but lets a stray quote swallow the rows after it.

    It gets no callback or codec: its threads would release them while Python exits, and abort.
    """
    slots = [str(at) for at in range(width)]
    for batch in arrow_csv.open_csv(
        path,
        arrow_csv.ReadOptions(
            use_threads=False, block_size=MAX_ROW_BYTES, skip_rows=skipped, column_names=slots
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=not keep_blank
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
    ):
        yield batch.columns


def _has_line_break(cells: pa.Array) -> bool:
    content = cells.buffers()[2]
    return content is not None and b"\n" in content.to_pybytes()


def _is_whole_row(line: str, width: int) -> bool:
    with suppress(csv.Error):
        return len(next(csv.reader([line], delimiter="\t", strict=True))) == width
    return False


def _unquoted(line: str, after: str, width: int) -> str:
    """Most programs write tab-separated files without quoting, so a quote may be mere text."""
    fits = line.count("\t") == width - 1 and (not after or after.count("\t") == width - 1)
    if '"' not in line or not fits or _is_whole_row(line, width):
        return line
    cells = line.rstrip("\r\n").replace('"', '""').split("\t")
    return "\t".join(f'"{cell}"' for cell in cells)


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines within one quote are rows, with a column of ids, numbers or classes."""
    rows = [line.rstrip("\r\n").split(separator) for line in lines]
    if width < 2 or len(rows) < 3 or any(len(row) < width for row in rows):
        return False
    return any(all(row[at] and " " not in row[at] for row in rows) for at in (0, -1))


def _strict_rows(
    path: Path, separator: str, skipped: int, width: int, keep_blank: bool, encoding: str
) -> Iterator[list[str]]:
    """The same rows by Python's reader, which names the line at fault."""
    taken: list[str] = []
    spanning, line = [], skipped + 1

    def lines(file: Iterator[str]) -> Iterator[str]:
        for text, after in pairwise(chain(islice(file, skipped, None), [""])):
            starts = separator == "\t" and not taken and (width > 1 or not after)
            # After a blank line, a quoted text may well go on.
            taken.append(_unquoted(text, after, width) if starts and after not in _BREAKS else text)
            yield taken[-1]

    with opened(path, encoding) as file:
        try:
            for row in csv.reader(lines(file), delimiter=separator):
                text = "".join(taken)
                if len(taken) > 1:  # Only a well-formed quote may span lines
                    next(csv.reader(taken, delimiter=separator, strict=True))
                    if _are_rows(taken, separator, width):
                        raise csv.Error("it joins rows")
                    spanning.append(line)
                if len(text) > MAX_ROW_BYTES:
                    raise csv.Error("field larger than the limit")
                if len(row) == width or (keep_blank and not row):
                    yield row or [""] * width
                elif text.strip(f"{separator} \t\x1a\r\n"):
                    raise InputError(
                        f"Row {line} of {path} has {len(row)} cells where the header has {width} "
                        f"({text.strip()[:60]!r}): mend it, or put quotes around a cell that "
                        f"holds {separator!r}."
                    )
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            if "larger" in str(error) and len(taken) == 1:
                raise InputError(
                    f"Row {line} of {path} is over the limit of {MAX_ROW_BYTES >> 20} MB: split it."
                ) from None
            raise csv.Error(f"on line {line}") from None
    if spanning and width == 1:  # Nothing shows whether these are rows
        warnings.warn(
            f"In {path}, {len(spanning):,} quoted texts span several lines and are one item each, "
            f"the first on line {spanning[0]}.",
            stacklevel=2,
        )
