"""A clip: a sound in a file, in a cell or in an array, or a stretch of one."""

import io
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
from twoview.kinds.audio import decoding

LONGEST_SECONDS, MOST_WINDOWS = 600, 5_000_000
MOST_CHANNELS = 16  # Of an array, where more are likelier to be a batch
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


def _channels_last(given: Any, name: str) -> Array:
    samples = np.atleast_1d(np.squeeze(as_array(given)))
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.dtype.kind not in "iuf" or samples.ndim > 2 or min(samples.shape) > MOST_CHANNELS:
        raise InputError(
            f"{name} must be numbers for one clip, in at most {MOST_CHANNELS} channels, but has "
            f"the shape {samples.shape}. For an array of many clips, set sample_rate."
        )
    return samples.T if 0 < len(samples) < samples.shape[1] else samples


@dataclass(frozen=True, eq=False)
class Clip(Medium):
    sort: ClassVar[str] = "sounds"
    kind: ClassVar[str] = "audio"
    suffixes: ClassVar[tuple[str, ...]] = (
        *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"),
    )

    source: Path | bytes | Array  # An array is (samples, channels)
    name: str
    rate: float = 0  # Of an array or a window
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

    def size(self) -> tuple[int, float]:
        """Its number of samples, and their rate."""
        if self.span:
            return self.span[1] - self.span[0], self.rate
        if isinstance(self.source, np.ndarray):
            return len(self.source), self.rate
        with decoding.opened(self.source) as file:
            return file.frames, file.samplerate

    def _mono(self, most: float | None) -> tuple[Floats, float]:
        source, (start, end) = self.source, self.span or (0, None)

        def count(total: int, rate: float) -> int:
            if most is None and (seconds := ((end or total) - start) / rate) > LONGEST_SECONDS:
                raise ValueError(
                    f"it lasts {seconds:,.0f} s, over the limit of {LONGEST_SECONDS}: give window"
                )
            return min((end or total) - start, round((most or LONGEST_SECONDS + 1) * rate))

        if isinstance(source, np.ndarray):
            return decoding.mono(source[start : start + count(len(source), self.rate)]), self.rate
        with decoding.opened(source) as file:
            wanted = count(file.frames, file.samplerate)
            return decoding.stretch(source, file, start, wanted, bool(self.span)), file.samplerate

    def samples(self, rate: int, most: float | None = None) -> Floats:
        """In mono at this rate; with `most`, only so many seconds. ValueError says why not."""
        import soxr

        mono, own = self._mono(most)
        if not len(mono):
            raise ValueError("it has no samples")
        if not np.isfinite(mono).all():
            raise ValueError("it holds NaN or infinity")
        if len(moving := np.flatnonzero(np.diff(mono))) > 1:  # A level end may be padding
            mono = mono[moving[0] + 1 : moving[-1] + 1]
        mono = mono - mono.mean(dtype=float).astype(np.float32)  # Unsigned samples rest above 0
        return np.asarray(mono if own == rate else soxr.resample(mono, own, rate))

    def windows(self, seconds: float, stride: float) -> tuple[list[Window], float]:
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
        spans = [(start, min(start + seconds, count / rate)) for start in starts.tolist()]

        def part(start: float, end: float) -> Window:
            span, name = (round(start * rate), round(end * rate)), f"{self} at {start:.6g} s"
            return Window(replace(self, name=name, rate=rate, span=span), start, end)

        return [part(*span) for span in spans], count / rate - spans[-1][1]

    def encoded(self, most: float) -> bytes:
        """Its first seconds as an MP3 file, which every browser plays."""
        import soundfile

        samples = self.samples(32_000, most)
        samples = samples * min(0.9 / (np.abs(samples).max(initial=0) + 1e-9), 30)
        soundfile.write(file := io.BytesIO(), np.pad(samples, (0, 1600)), 32_000, format="MP3")
        return file.getvalue()
