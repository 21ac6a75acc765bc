"""A file, compressed or not, as text."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from twoview.errors import InputError, some


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names):,} files ({some(names)}): unpack it.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(path, "zstd")),
    ".zip": _only_member,
}


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """UTF-8 stands for any Unicode, as the first bytes say. What does not fit becomes a message."""
    unpack = _OPENERS.get(path.suffix.lower())
    try:
        with unpack(path) if unpack else path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)) if encoding == "utf-8" else encoding
            yield io.TextIOWrapper(file, encoding, newline="")
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text: save it as UTF-8, "
            "or name its encoding (--encoding cp1252 for files from Windows). "
            "A compressed file needs its suffix, as in data.csv.gz."
        ) from None
    except csv.Error as error:
        raise InputError(f"{path} has a stray or unclosed quote ({error}): remove it.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or not {path.suffix}: {error}"
        raise InputError(f"{path} cannot be read ({cause}).") from None
