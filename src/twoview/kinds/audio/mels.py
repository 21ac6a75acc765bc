"""Clips to log-mel frames: Whisper's, which both encoders take."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from torch import Tensor

from twoview.aliases import Array, Floats, Rows
from twoview.data.items import Items
from twoview.data.writing import cache_folder
from twoview.encoders.sound import PADDING
from twoview.errors import InputError, some
from twoview.hardware import ahead
from twoview.kinds.audio.clips import Clip

RATE, WINDOW, HOP, BANDS = 16_000, 400, 160, 80
# In Whisper's units of 40 dB. Each clip's peak is brought to one level, so gain does not count.
PEAK, DEPTH = 1.0, 1.75
FLOOR = PEAK - DEPTH
MOST_HELD_BYTES = 256 << 20  # More frames than this wait on the disk
T = TypeVar("T")


def band_edges() -> Floats:
    """In hertz, on Slaney's scale: linear up to 1 kHz, then 27 steps to a factor of 6.4."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)
    return np.asarray(np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15))))


@cache
def _filters() -> Floats:
    edges, hertz = band_edges(), np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = [np.interp(hertz, edges[at : at + 3], (0, 1, 0)) for at in range(BANDS)]
    return np.asarray(np.transpose(triangles) * 2 / (edges[2:] - edges[:-2]), np.float32)


def log_mel(samples: Floats) -> Floats:
    """(frames, bands), as Whisper computes them before it sets a floor."""
    samples = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
    frames = sliding_window_view(np.pad(samples, WINDOW // 2, "reflect"), WINDOW)[::HOP][:-1]
    spectrum = fft.rfft(frames * np.hanning(WINDOW + 1)[:-1].astype(np.float32))
    power = torch.from_numpy(spectrum.real**2 + spectrum.imag**2) @ torch.from_numpy(_filters())
    return np.asarray(np.log10(np.maximum(power.numpy(), 1e-10)) / 4 + 1)


def _frames(clip: Clip, bands: int) -> Floats:
    """Without the silence at its ends. A silent clip is all floor."""
    samples = clip.samples(RATE)
    if (peak := np.abs(samples).max(initial=0)) < 1e-7:
        return np.full((10, BANDS), FLOOR, np.float16)
    found = log_mel(samples / peak)
    found[:, bands:] = -np.inf
    found = np.maximum(found - found.max() + PEAK, FLOOR)
    heard = np.flatnonzero(found.max(1) > FLOOR + 0.25)
    return np.asarray(found[heard[0] : heard[-1] + 1], np.float16)


def clips_in(items: Items) -> list[Clip]:
    if items.form == "media" and isinstance(items.values[0], Clip):
        return list(items.values)
    if items.form in ("array", "arrays"):
        raise InputError(
            "Sounds in arrays need their sample rate: give --sample-rate, or in Python sample_rate."
        )
    raise InputError(f"Expected sounds, not {items.form}: give WAV, FLAC, OGG or MP3 files.")


def each(clips: list[Clip], work: Callable[[Clip], T]) -> Iterator[T]:
    """On all cores. Names every clip that fails."""
    failures: list[str] = []

    def part(start: int) -> list[T]:
        done = []
        for clip in clips[start : start + 16]:
            try:
                done.append(work(clip))
            except (ValueError, OSError) as error:
                failures.append(f"{clip} ({getattr(error, 'strerror', None) or error})")
        return done

    for done in ahead(part, range(0, len(clips), 16)):
        yield from () if failures else done
    if failures:
        names = "; ".join(sorted(failures)[:10])
        raise InputError(
            f"{len(failures):,} of the sounds cannot be used: {names}. Mend or remove them."
        )


class Mels(NamedTuple):
    """Clips laid end to end."""

    frames: Array  # (frames, bands)
    starts: Rows

    def of(self, row: int) -> Array:
        return self.frames[self.starts[row] : self.starts[row + 1]]

    def lengths(self, rows: Rows) -> Rows:
        return self.starts[rows + 1] - self.starts[rows]


def mels_of(items: Items, bands: int, note_silence: bool = True) -> Mels:
    clips, lengths, silent = clips_in(items), [0], []
    held: list[Array] = []
    size, spilled = 0, None
    for clip, found in zip(clips, each(clips, lambda clip: _frames(clip, bands)), strict=True):
        lengths.append(len(found))
        silent += [clip] * (len(found) == 10 and bool(found.max() == FLOOR))
        held.append(found)
        if (size := size + found.nbytes) > MOST_HELD_BYTES:
            cache_folder().mkdir(0o700, parents=True, exist_ok=True)
            spilled = spilled or tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
            spilled.writelines(part.tobytes() for part in held)
            held = []
    if silent and note_silence:
        warnings.warn(
            f"{len(silent):,} of the sounds are silent: {some(silent, 10)}.", stacklevel=2
        )
    if spilled is None:
        return Mels(np.vstack(held), np.cumsum(lengths))
    with spilled:
        spilled.flush()
        frames = np.memmap(spilled, np.float16, "r", shape=(sum(lengths), BANDS))
    return Mels(np.asarray(frames), np.cumsum(lengths))


def stacked(clips: list[Array]) -> Tensor:
    """(clips, bands, frames), with a mark after each clip's end that the encoders pass over."""
    batch = np.full((len(clips), max(map(len, clips)), BANDS), PADDING, np.float32)
    for place, frames in zip(batch, clips, strict=True):
        place[: len(frames)] = frames
    return torch.from_numpy(batch).transpose(1, 2)


def by_length(lengths: Rows, most: int, slack: float = 1.15) -> Iterator[Rows]:
    """Positions of clips of about one length, with at most so many frames together."""
    order = np.argsort(lengths, kind="stable")
    while len(order):
        alike = np.searchsorted(lengths[order], slack * lengths[order[0]], "right")
        count = int(np.clip(most // lengths[order[0]], 1, alike))
        yield order[:count]
        order = order[count:]
