"""Which files a command may write: never an input, and unasked only its own earlier results.

Vectors and scores are known by their header. Predictions hold labels that a person may have
corrected since, so they are known by a hash that is noted in the cache when they are written.
"""

import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import xxhash

from twoview.data.folders import is_item
from twoview.data.writing import cache_folder
from twoview.errors import InputError


def _receipt(path: Path) -> Path:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return cache_folder() / "written" / digest.hexdigest()


def note_written(path: Path) -> None:
    """Let a later command replace this file, as long as nobody edits it."""
    with suppress(OSError):  # Without a cache, that command asks for --overwrite
        receipt = _receipt(path)
        receipt.parent.mkdir(0o700, parents=True, exist_ok=True)
        receipt.touch()


def _header(path: Path) -> list[str]:
    from pyarrow import parquet

    suffix = path.suffix.lower()
    with suppress(pa.ArrowException, zipfile.BadZipFile):
        if suffix == ".parquet":
            return list(parquet.read_schema(path).names)
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                return archive.namelist()
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.readline(1 << 20).strip().replace('"', "").split(",")
    return []


def _holds_no_labels(path: Path) -> bool:
    if path.suffix.lower() == ".onnx" or not path.stat().st_size:
        return True
    names = _header(path)
    vectors = ["id", *(f"v{at}" for at in range(max(len(names) - 1, 1)))]
    return names in (vectors, ["id", "pmi"], ["ids.npy", "vectors.npy"]) or _receipt(path).exists()


def destination(
    path: Path | str,
    suffixes: tuple[str, ...],
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
) -> Path:
    """Check a file to write, before the work that fills it."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}: give a file that ends in {' or '.join(suffixes)}.")
    if path.exists():
        for source in filter(Path.exists, inputs):
            if is_item(path, source) if source.is_dir() else path.samefile(source):
                raise InputError(f"{path} is also an input: choose another file to write.")
        if not overwrite and not _holds_no_labels(path):
            raise InputError(
                f"{path} exists and may hold your labels: choose another file, or --overwrite."
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
