"""Table files to pyarrow tables, a part at a time. Text cells stay text."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from twoview.data import layout
from twoview.data.cells import category_key, strings
from twoview.data.items import INDEX, Items, named_table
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
    layout_of_file = path, separator, lines[skipped], len(names), keep_blank
    done, finished = 0, False
    if encoding == "utf-8":
        with suppress(pa.ArrowInvalid):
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


def _strict_rows(
    path: Path, separator: str, skipped: int, width: int, keep_blank: bool, encoding: str
) -> Iterator[list[str]]:
    """The same rows by Python's reader, which names the line at fault."""
    with opened(path, encoding) as file:
        taken: list[str] = []
        lines = (taken.append(line) or line for line in islice(file, skipped, None))  # type: ignore[func-returns-value]
        line = skipped + 1
        try:
            for row in csv.reader(lines, delimiter=separator):
                text = "".join(taken)
                if len(taken) > 1:  # Only a well-formed quote may span lines
                    next(csv.reader(taken, delimiter=separator, strict=True))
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


def _cell_text(cell: object) -> str:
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
        file = parquet.ParquetFile(path, pre_buffer=False)
        stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        index = {name: INDEX for name in stored if isinstance(name, str)}
        for batch in file.iter_batches(PART_ROWS):
            yield Items("table", named_table(batch.columns, batch.schema.names), excluded=index)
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
            yield replace(part, values=table, root=path.parent, first_row=count)
            count, last = count + len(table), table
    if last is None:
        raise InputError(f"{path} has no rows of data.")
    if not typed:
        _refuse_total(last, path)


def read_table(path: Path, encoding: str, keep_blank: bool = False) -> Items:
    first, *others = table_parts(path, encoding, keep_blank)
    whole = pa.concat_tables([part.values for part in (first, *others)], promote_options="default")
    return replace(first, values=whole)
