"""Table files to pyarrow tables, a part at a time. Text cells stay text."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from twoview.aliases import Json
from twoview.data import layout
from twoview.data.cell_types import column_of, unspelled
from twoview.data.cells import category_key, strings
from twoview.data.delimited import PART_ROWS, delimited
from twoview.data.items import INDEX, Items, named_table
from twoview.data.numerals import marks
from twoview.data.opening import opened
from twoview.data.paths import WORKBOOKS, suffix_of
from twoview.errors import InputError, some

MAX_WORKBOOK_BYTES = 200 << 20
PART_BYTES = 128 << 20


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
        book = CalamineWorkbook.from_path(path)
        sheet = book.get_sheet_by_index(0).to_python()
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error}): save it again.") from None
    if others := book.sheet_names[1:]:
        warnings.warn(f"Left out the further sheets of {path}: {some(others)}.", stacklevel=2)
    rows = [[_cell_text(cell) for cell in row] for row in sheet]
    if rows:
        names, skipped = layout.find_header(rows[:200], path)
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
            columns, typed = [], list[Json]()
            for name in names:
                cells = [row.get(name) for row in records]
                if any(isinstance(cell, list | dict) for cell in cells):
                    typed = typed or [json.loads(line) for _, line in part]
                    columns.append(column_of([row.get(name) for row in typed]))
                else:
                    columns.append(pa.array(["" if cell is None else str(cell) for cell in cells]))
            yield Items("table", named_table(columns, names))


def _parquet(path: Path) -> Iterator[Items]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path, pre_buffer=False)
        stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        index = {name: INDEX for name in stored if isinstance(name, str)}
        row_bytes = path.stat().st_size // max(file.metadata.num_rows, 1) + 1  # Pictures are large
        for batch in file.iter_batches(min(PART_BYTES // row_bytes + 1, PART_ROWS)):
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
    suffix = suffix_of(path)
    typed = suffix in (".parquet", ".jsonl", ".ndjson")
    if typed:
        parts = _parquet(path) if suffix == ".parquet" else _json_lines(path, encoding)
    else:
        parts = _workbook(path) if suffix in WORKBOOKS else delimited(path, encoding, keep_blank)
    count, last = 0, None
    for part in parts:
        keep = typed or part.values.num_columns == 1
        table = part.values if keep else _without_blank_rows(part.values)
        if len(table):
            names, read = table.column_names, table
            if not typed:
                read = pa.table([*map(unspelled, table.columns, names)], names)
            yield replace(part, values=read, root=path.parent, first_row=count)
            count, last = count + len(table), table
    if last is None:
        raise InputError(f"{path} has no rows of data.")
    if not typed:
        _refuse_total(last, path)


def dataset_parts(root: Path, names: list[str], encoding: str) -> Iterator[Items]:
    """Files that are the parts of one table. Folders named `column=value` give a column."""

    def natural(name: str) -> list[str]:
        return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]

    count, columns = 0, None
    for name in sorted(names, key=natural):
        keys = dict(
            unquote(folder).split("=", 1) for folder in name.split("/")[:-1] if "=" in folder
        )
        # Spark writes a file without rows for an empty partition.
        read = (
            _parquet(root / name)
            if suffix_of(name) == ".parquet"
            else table_parts(root / name, encoding)
        )
        for part in read:
            table = part.values
            for key in sorted(keys.keys() - {*table.column_names}):
                value = "" if keys[key] == "__HIVE_DEFAULT_PARTITION__" else keys[key]
                table = table.append_column(key, pa.repeat(value, len(table)))
            columns = columns or table.column_names
            if odd := {*columns} ^ {*table.column_names}:
                raise InputError(
                    f"{root / name} differs from the other parts in the columns "
                    f"{some(sorted(odd))}: keep one table in a folder."
                )
            yield replace(part, values=table.select(columns), root=root, first_row=count)
            count += len(table)
    if not count:
        raise InputError(f"{root} has no rows of data.")


def joined(parts: Iterator[Items], path: Path) -> Items:
    first, *others = parts
    tables = [part.values for part in (first, *others)]
    try:
        return replace(first, values=pa.concat_tables(tables, promote_options="permissive"))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"A column of {path} changes its type ({error}): mend it.") from None


def read_table(path: Path, encoding: str, keep_blank: bool = False) -> Items:
    return joined(table_parts(path, encoding, keep_blank), path)
