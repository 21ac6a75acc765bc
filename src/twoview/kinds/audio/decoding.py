"""Sound files to mono samples. A ValueError says what is wrong with a file."""

import io
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from twoview.aliases import Array, Floats
from twoview.data.writing import cache_folder

BLOCK = 1 << 22  # Samples
_UNPACKING = threading.Lock()
Source = Path | bytes


def _require_whole(file: Any) -> None:
    """libsndfile only logs that a file was cut off. A stream's header claims the most it can."""
    claim = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", log := file.extra_info)
    lacking = claim and int(claim[2]) + 64 < int(claim[1]) < 0x7FFF0000
    ends_in_a_page = "lacks an end-of-stream" in log and "Junk after" in log
    if lacking or ends_in_a_page or file.frames >= 1 << 62:
        raise ValueError("the file is cut off")


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    import soundfile

    if isinstance(source, Path) and not source.stat().st_size:
        raise ValueError("the file is empty")
    # By its open file, since libsndfile takes no name that is not valid text.
    raw = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
    handle = raw.fileno() if isinstance(source, Path) else raw
    try:
        with raw, soundfile.SoundFile(handle, closefd=False) as file:
            _require_whole(file)
            yield file
    except soundfile.LibsndfileError as error:
        raise ValueError(f"damaged or no sound: {error.error_string.rstrip('.')}") from None


def mono(samples: Array) -> Floats:
    """The mean of the channels; or the loudest, where they cancel."""
    mean = np.asarray(samples.mean(1, dtype=np.float32))
    if samples.shape[1] > 1 and len(samples):
        spreads = samples[:: len(samples) // 5000 + 1].std(0)
        if mean.std() < 0.25 * spreads.mean():
            return np.array(samples[:, spreads.argmax()], np.float32)
    return mean


def _blocks(file: Any, count: int) -> Iterator[Floats]:
    while count > 0 and len(block := file.read(min(count, BLOCK), "float32", True)):
        count -= len(block)
        yield mono(block)


def _states_its_length(source: Source) -> bool:
    """Without such a tag, the length of an MP3 file is a guess."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        return bool(re.search(rb"(Xing|Info)\0\0\0", file.read(1 << 20)))


@lru_cache(128)
def _unpacked(source: Source, _: int) -> Array:
    """On the disk, in 16 bits."""
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    with opened(source) as file, tempfile.TemporaryFile(dir=cache_folder()) as spill:
        for block in _blocks(file, file.frames):
            spill.write((32_767 * block.clip(-1, 1)).round().astype(np.int16).tobytes())
        spill.flush()
        return np.asarray(np.memmap(spill, np.int16, "r"))


def stretch(source: Source, file: Any, start: int, count: int, is_window: bool) -> Floats:
    """Of the `file` that is open on this source."""
    if is_window and file.format in ("MP3", "OGG"):  # Their seeks are slow, or inexact
        with _UNPACKING:
            whole = _unpacked(source, source.stat().st_mtime_ns if isinstance(source, Path) else 0)
        return np.asarray(whole[start : start + count], np.float32) / 32_767
    if start:
        file.seek(start)
    found = np.concatenate([np.empty(0, np.float32), *_blocks(file, count)])
    if len(found) < 0.9 * count - 3000 and (file.format != "MP3" or _states_its_length(source)):
        raise ValueError("the file is cut off")
    return found
