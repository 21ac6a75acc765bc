"""Table files to pyarrow tables, a part at a time. Text cells stay text."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from twoview.data import layout
from twoview.data.cells import category_key, strings
from twoview.data.items import Items, named_table
from twoview.data.numerals import decimal_mark, marks
from twoview.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", *WORKBOOKS)
MAX_ROW_BYTES = 4 << 20
MAX_WORKBOOK_BYTES = 200 << 20
PART_ROWS = 1 << 15


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """A text file. Bytes that do not fit the encoding become a message."""
    try:
        with path.open(
            encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=""
        ) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text: save it as UTF-8, "
            "or name its encoding (--encoding cp1252 or utf-16 for files from Windows)."
        ) from None
    except csv.Error as error:
        raise InputError(f"{path} has a stray or unclosed quote ({error}): remove it.") from None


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
        return max(good, key=lambda mark: round(fits[mark][1], 1))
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
                yield Items("table", named_table(list(values.T), names))
            else:
                yield Items("table", pa.table({"text": part}), chosen=True)


def _delimited(path: Path, encoding: str, keep_blank: bool) -> Iterator[Items]:
    csv.field_size_limit(max(MAX_ROW_BYTES, csv.field_size_limit()))
    with opened(path, encoding) as file:
        head, whole = file.read(1 << 16), False
        if head.count("\n") < 30:
            head += file.read(MAX_ROW_BYTES - len(head))
        whole = not file.read(1)
    if "\0" in head:
        raise InputError(f"{path} is binary or UTF-16: save it as UTF-8, or give --encoding.")
    if not head.strip():
        return
    separator = _separator(head, whole, path.suffix.lower())
    if separator is None:
        yield from _lines(path, encoding)
        return
    rows, lines = _split(head, separator, whole)
    if not any(map(layout.filled, rows)):
        return
    names, skipped = layout.find_header(rows)
    named_table([[]] * len(names), names)  # Refuses a bad header before the long read
    decimal = decimal_mark(cell for row in rows[skipped:] for cell in row[:40])
    decimal = decimal or ("." if separator == "," else None)
    if whole and skipped == len(rows):
        return
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f"{separator} \t\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    slots = [str(at) for at in range(len(names))]
    quotes_checked = False
    try:
        for batch in arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=MAX_ROW_BYTES,
                skip_rows=lines[skipped],
                column_names=slots,
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not keep_blank,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
        ):
            if not quotes_checked and any(_has_line_break(cells) for cells in batch.columns):
                quotes_checked = _check_quotes(path, encoding, separator)
            yield Items("table", named_table(batch.columns, names), decimal=decimal)
    except (pa.ArrowInvalid, UnicodeError) as error:
        _check_quotes(path, encoding, separator, strict=not ragged)
        if not ragged:
            raise InputError(
                f"{path} cannot be read ({error}); a row may hold {MAX_ROW_BYTES >> 20} MB at most."
            ) from None
        row = ragged[0]
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} cells where the header has "
            f"{row.expected_columns} ({row.text[:60]!r}): mend it, or put quotes around a cell "
            f"that holds {separator!r}."
        ) from None


def _has_line_break(cells: Any) -> bool:
    content = cells.buffers()[2]
    return content is not None and b"\n" in content.to_pybytes()


def _check_quotes(path: Path, encoding: str, separator: str, strict: bool = True) -> bool:
    """Arrow lets a stray quote swallow the rows after it. Python's strict reader does not."""
    with opened(path, encoding) as file:
        reader, line = csv.reader(file, delimiter=separator, strict=strict), 0
        try:
            for _ in reader:
                line = reader.line_num
        except csv.Error:
            raise csv.Error(f"on line {line + 1}") from None
    return True


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _workbook(path: Path) -> Iterator[Items]:
    """The first sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} is over {MAX_WORKBOOK_BYTES >> 20} MB: save it as CSV.")
    try:
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error}): save it again.") from None
    rows = [[_cell_text(cell) for cell in row] for row in sheet]
    if rows:
        names, skipped = layout.find_header(rows[:200])
        columns = [[row[at] for row in rows[skipped:]] for at in range(len(names))]
        yield Items("table", named_table([pa.array(c, pa.string()) for c in columns], names))


def _json_lines(path: Path, encoding: str) -> Iterator[Items]:
    """Numbers are kept as typed, so the ids 1.10 and 1.1 stay apart."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    names: dict[str, None] = {}
    with opened(path, encoding) as file:
        lines = ((at, line) for at, line in enumerate(file, 1) if line.strip())
        while part := list(islice(lines, PART_ROWS)):
            records = []
            for at, line in part:
                try:
                    records.append(record := decoder.decode(line))
                    names |= dict.fromkeys(record.keys())
                except (ValueError, AttributeError, RecursionError):
                    raise InputError(f"Line {at} of {path} is not one JSON object.") from None
            cells = [[row.get(name) for row in records] for name in names]
            columns = [pa.array(["" if c is None else str(c) for c in column]) for column in cells]
            yield Items("table", named_table(columns, names))


def _parquet(path: Path) -> Iterator[Items]:
    from pyarrow import parquet

    try:
        for batch in parquet.ParquetFile(path, pre_buffer=False).iter_batches(PART_ROWS):
            yield Items("table", named_table(batch.columns, batch.schema.names))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}).") from None


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """A row of nothing but dashes is blank too."""
    blank = None
    for column in table.columns:
        empty = pc.equal(pc.utf8_trim(strings(column), " \t\xa0-"), "")
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _refuse_total(table: pa.Table, path: Path) -> None:
    """A row of sums would pass for an item."""
    cells = [str(column[-1].as_py() or "") for column in table.columns[:200]]
    first, *others = layout.filled(cells) or [""]
    if category_key(first) in layout.TOTALS and others and all(map(marks, others)):
        above = strings(table.column(cells.index(first)))[:-1]
        if not pc.any(pc.equal(above, first)).as_py():
            raise InputError(f"The last row of {path} is a total ({first!r}): delete that row.")


def table_parts(path: Path, encoding: str, keep_blank: bool = False) -> Iterator[Items]:
    """The file's rows, in parts of bounded size."""
    suffix = path.suffix.lower()
    typed = suffix in (".parquet", ".jsonl", ".ndjson")
    if typed:
        parts = _parquet(path) if suffix == ".parquet" else _json_lines(path, encoding)
    else:
        parts = _workbook(path) if suffix in WORKBOOKS else _delimited(path, encoding, keep_blank)
    count, last = 0, None
    for part in parts:
        keep = typed or part.values.num_columns == 1
        table = part.values if keep else _without_blank_rows(part.values)
        if len(table):
            yield Items("table", table, [], path.parent, part.decimal, part.chosen, count)
            count, last = count + len(table), table
    if last is None:
        raise InputError(f"{path} has no rows of data.")
    if not typed:
        _refuse_total(last, path)


def read_table(path: Path, encoding: str, keep_blank: bool = False) -> Items:
    first, *others = table_parts(path, encoding, keep_blank)
    whole = pa.concat_tables([part.values for part in (first, *others)], promote_options="default")
    return Items("table", whole, [], first.root, first.decimal, first.chosen)
