"""A clip: a sound in a file, in a cell or in an array, or a stretch of one."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import xxhash

from twoview.aliases import Array, Floats
from twoview.data.cell_types import as_array
from twoview.data.media import Medium, Window
from twoview.errors import InputError

LONGEST_SECONDS, MOST_WINDOWS = 600, 5_000_000
LEAST_RATE, MOST_RATE = 1000, 768_000
# Beside an array, another number is more likely a label.
USUAL_RATES = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000}
_STARTS = b"fLaC", b"OggS", b"ID3", b"RF64", b"\xff\xfb", b"\xff\xf3", b"\xff\xe3", b"\xff\xf2"


@lru_cache(64)
def _digest(path: Path, *_: int) -> bytes:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()


def _require_whole(file: Any) -> None:
    """libsndfile only logs that a file was cut off. A stream's header claims the most it can."""
    claim = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
    lacking = claim and int(claim[2]) + 64 < int(claim[1]) < 0x7FFF0000
    if lacking or file.frames >= 1 << 62:
        raise ValueError("the file is cut off")


def _channels_last(given: Any, name: str) -> Array:
    samples = np.squeeze(as_array(given)) if np.size(given) > 1 else np.ravel(given)
    if samples.dtype.kind not in "iuf" or samples.ndim > 2:
        raise InputError(f"{name} must be numbers, as (samples,) or with an axis of channels.")
    return (
        samples[:, None] if samples.ndim == 1 else min(samples, samples.T, key=lambda s: s.shape[1])
    )


@dataclass(frozen=True, eq=False)
class Clip(Medium):
    sort: ClassVar[str] = "sounds"
    kind: ClassVar[str] = "audio"
    suffixes: ClassVar[tuple[str, ...]] = (
        *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"),
    )

    source: Path | bytes | Array  # An array is (samples, channels)
    name: str
    rate: float = 0  # Of an array
    span: tuple[int, int] | None = None  # In samples

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(path, str(path))

    @classmethod
    def of_object(cls, given: Any, name: str, rate: float | None = None) -> Self | None:
        if isinstance(given, bytes):
            known = given.startswith(_STARTS) or given[8:12] in (b"WAVE", b"AIFF", b"AIFC")
            return cls(given, name) if known else None
        if isinstance(given, dict) and {"array", "sampling_rate"} <= given.keys():
            given, rate = given["array"], given["sampling_rate"] or 0
        elif isinstance(given, tuple) and len(given) == 2:
            # soundfile and torchaudio give the rate last, and SciPy first.
            samples, number = given[::-1] if isinstance(given[0], Real) else given
            if getattr(samples, "ndim", 0) and isinstance(number, Real) and number in USUAL_RATES:
                given, rate = samples, float(number)
        if rate is None or not (getattr(given, "ndim", 0) or isinstance(given, list)):
            return None
        if not LEAST_RATE <= rate <= MOST_RATE:
            raise InputError(
                f"A sample rate is from {LEAST_RATE:,} to {MOST_RATE:,} Hz, not {rate}."
            )
        return cls(_channels_last(given, name or "A sound"), name, rate)

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    def content(self) -> bytes:
        if isinstance(source := self.source, np.ndarray):
            return np.ascontiguousarray(source[slice(*self.span or (None,))], np.float32).tobytes()
        if isinstance(source, bytes):
            return xxhash.xxh3_128_digest(source) + repr(self.span).encode()
        state = source.stat()
        return _digest(source, state.st_size, state.st_mtime_ns) + repr(self.span).encode()

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import soundfile

        source = self.source
        assert not isinstance(source, np.ndarray)
        if isinstance(source, Path) and not source.stat().st_size:
            raise ValueError("the file is empty")
        try:
            # By its open file, since libsndfile takes no name that is not valid text.
            raw = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
            with (
                raw,
                soundfile.SoundFile(raw.fileno() if self.path else raw, closefd=False) as file,
            ):
                _require_whole(file)
                yield file
        except soundfile.LibsndfileError as error:
            raise ValueError(f"damaged or no sound: {error.error_string.rstrip('.')}") from None

    def size(self) -> tuple[int, float]:
        """Its number of samples, and their rate."""
        if isinstance(self.source, np.ndarray):
            count, rate = len(self.source), self.rate
        else:
            with self._opened() as file:
                count, rate = file.frames, file.samplerate
        return self.span[1] - self.span[0] if self.span else count, rate

    def _blocks(self, most: float | None) -> Iterator[tuple[Array, float]]:
        start, end = self.span or (0, None)

        def count(total: int, rate: float) -> int:
            if most is None and (seconds := ((end or total) - start) / rate) > LONGEST_SECONDS:
                raise ValueError(
                    f"it lasts {seconds:,.0f} s, over the limit of {LONGEST_SECONDS}: give window"
                )
            return min((end or total) - start, round((most or LONGEST_SECONDS + 1) * rate))

        if isinstance(samples := self.source, np.ndarray):
            yield samples[start : start + count(len(samples), self.rate)], self.rate
            return
        with self._opened() as file:
            left = count(file.frames, file.samplerate)
            if start:
                file.seek(start)
            while left > 0 and len(block := file.read(min(left, 1 << 22), "float32", True)):
                left -= len(block)
                yield block, file.samplerate

    def samples(self, rate: int, most: float | None = None) -> Floats:
        """In mono at this rate; with `most`, only so many seconds. ValueError says why not."""
        import soxr

        blocks = [(block.mean(1, dtype=np.float32), own) for block, own in self._blocks(most)]
        if not blocks or not len(mono := np.concatenate([block for block, _ in blocks])):
            raise ValueError("it has no samples")
        if not np.isfinite(mono).all():
            raise ValueError("it holds NaN or infinity")
        if len(heard := np.flatnonzero(mono)):  # Zeros at either end may be padding
            mono = mono[heard[0] : heard[-1] + 1]
        mono -= mono.mean()  # Unsigned samples rest above 0
        return np.asarray(mono if blocks[0][1] == rate else soxr.resample(mono, blocks[0][1], rate))

    def windows(self, seconds: float, stride: float) -> list[Window]:
        try:
            count, rate = self.size()
        except (ValueError, OSError) as error:
            raise InputError(f"{self} cannot be used ({error}): mend or remove it.") from None
        if (
            not 0.05 <= seconds <= LONGEST_SECONDS
            or count / rate / stride > MOST_WINDOWS
            or stride < 0.01
        ):
            raise InputError(
                f"For sounds, window is from 0.05 to {LONGEST_SECONDS} seconds, and stride at "
                f"least 0.01; a recording gives {MOST_WINDOWS:,} windows at most."
            )
        starts = np.arange(int(max(count / rate - seconds, 0) / stride + 1e-6) + 1) * stride
        spans = ((start, min(start + seconds, count / rate)) for start in starts.tolist())
        return [
            Window(
                replace(self, name=f"{self} at {a:.6g} s", span=(round(a * rate), round(b * rate))),
                a,
                b,
            )
            for a, b in spans
        ]

    def encoded(self, most: float) -> bytes:
        """Its first seconds as an MP3 file, which every browser plays."""
        import soundfile

        samples = self.samples(32_000, most)
        samples = samples * min(0.9 / (np.abs(samples).max(initial=0) + 1e-9), 30)
        soundfile.write(file := io.BytesIO(), np.pad(samples, (0, 1600)), 32_000, format="MP3")
        return file.getvalue()
