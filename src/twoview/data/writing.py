"""Results to files. A file appears whole or not at all, and text stays text in a spreadsheet."""

import os
import re
import shutil
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from twoview.aliases import Floats
from twoview.errors import InputError

# A plain signed number is no formula. A guard that is already there is doubled, so it survives.
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)'*(?:\s*[=+\-@]|[\t\r])")
RETRY_SECONDS = 0.02, 0.1, 0.3, 0.6, 1, 2
Part = tuple[list[str], Floats]


def guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text[1:]) else text


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("TWOVIEW_CACHE") or home / "twoview")


def _rename(source: Path, path: Path) -> None:
    """Windows refuses while another program has the file open, which is seldom for long."""
    for wait in RETRY_SECONDS:
        with suppress(PermissionError):
            source.replace(path)
            return
        time.sleep(wait)
    try:
        source.replace(path)
    except PermissionError:
        raise InputError(f"Cannot replace {path}: close the program that has it open.") from None


@contextmanager
def replacing(path: Path, partial: Path | None = None) -> Iterator[Path]:
    """A file to fill, which takes the path's place only if the block succeeds."""
    partial = partial or path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        _rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """It is on the disk when this returns. The caller is the file's only writer."""
    # A fixed name, so that what a killed writer left is written over.
    with (
        replacing(path, path.with_name(f".{path.name}.partial")) as partial,
        partial.open("wb") as file,
    ):
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _guard_table(table: pa.Table) -> pa.Table:
    columns = [
        pa.array([text and guarded(text) for text in column.to_pylist()], pa.string())
        if pa.types.is_string(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=[guarded(name) for name in table.column_names])


def _write_tables(path: Path, tables: Iterator[pa.Table]) -> None:
    from pyarrow import csv, parquet

    as_csv = path.suffix.lower() == ".csv"
    tables = map(_guard_table, tables) if as_csv else tables
    first = next(tables)
    with (
        csv.CSVWriter(path, first.schema)
        if as_csv
        else parquet.ParquetWriter(path, first.schema, use_dictionary=False, write_statistics=False)
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def write_columns(path: Path, columns: Mapping[str, object]) -> None:
    with replacing(path) as partial:
        _write_tables(partial, iter([pa.table(dict(columns))]))


def _write_archive(path: Path, parts: Iterable[Part]) -> None:
    """An array's header holds its length, so the parts wait on disk until all are known."""
    with (
        tempfile.TemporaryFile(dir=path.parent) as names,
        tempfile.TemporaryFile(dir=path.parent) as rows,
    ):
        count = width = longest = part_count = 0
        for ids, vectors in parts:
            np.save(names, np.array(ids, dtype=str))
            rows.write(np.ascontiguousarray(vectors, "<f4").data)
            count, width, part_count = count + len(ids), vectors.shape[1], part_count + 1
            longest = max(longest, 1, *map(len, ids))
        names.seek(0)
        rows.seek(0)

        with zipfile.ZipFile(path, "w") as archive:

            def entry(name: str, dtype: str, *shape: int) -> IO[bytes]:
                file = archive.open(f"{name}.npy", "w", force_zip64=True)
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                return file

            with entry("ids", f"<U{longest}", count) as file:
                for _ in range(part_count):
                    file.write(np.load(names).astype(f"<U{longest}").tobytes())
            with entry("vectors", "<f4", count, width) as file:
                shutil.copyfileobj(rows, file, 1 << 20)


def _vector_table(part: Part) -> pa.Table:
    ids, vectors = part
    columns = np.ascontiguousarray(vectors.T)
    return pa.table({"id": ids} | {f"v{at}": column for at, column in enumerate(columns)})


def write_vectors(path: Path, parts: Iterable[Part]) -> int:
    """Gives the number of rows written."""
    sizes: list[int] = []

    def counted() -> Iterator[Part]:
        for part in parts:
            sizes.append(len(part[0]))
            yield part

    with replacing(path) as partial:
        if path.suffix.lower() == ".npz":
            _write_archive(partial, counted())
        else:
            _write_tables(partial, map(_vector_table, counted()))
    return sum(sizes)
