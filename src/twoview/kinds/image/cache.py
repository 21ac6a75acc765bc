"""Decoded pictures on disk, memory-mapped, so that a set may be larger than memory."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from twoview.data.writing import cache_folder, replacing
from twoview.errors import InputError

LEAST_BYTES = 64 << 20  # Smaller sets stay in memory
KEPT_DAYS = 14


def _state(paths: list[Any]) -> str:
    digest = xxhash.xxh3_64()
    for path in paths:
        found = os.stat(path)  # noqa: PTH116 - a Path for each of a million files is slow
        digest.update(
            os.fsencode(f"{path} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}")
        )
    return digest.hexdigest()


def cached(
    paths: list[Any], settings: object, shape: tuple[int, ...], dtype: Any, parts: Iterator[Any]
) -> Any:
    """The concatenated `parts`. They are consumed only if the files or settings have changed."""
    where = Path(os.path.commonpath([Path(path).resolve() for path in (paths[0], paths[-1])]))
    family = xxhash.xxh3_64_hexdigest(os.fsencode(f"{where} {settings}"))
    path = cache_folder() / f"{family}-{_state(paths)}.pixels"
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if not path.exists() or path.stat().st_size != size:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        for old in path.parent.glob("*.pixels"):
            stale = time.time() - old.stat().st_mtime > KEPT_DAYS * 86400
            if stale or (old.name.startswith(family) and old != path):
                with suppress(OSError):  # Windows keeps a file that another process has mapped
                    old.unlink()
        if shutil.disk_usage(path.parent).free < size:
            raise InputError(
                f"The decoded images need {size >> 20:,} MB in {path.parent}: free some space, "
                "lower image_size, or set TWOVIEW_CACHE to another folder."
            )
        with replacing(path) as partial, partial.open("wb") as file:
            for part in parts:
                file.write(part.data)
    path.touch()
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))
