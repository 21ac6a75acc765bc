"""Bringing pictures of any size, depth and channel count to one format."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from twoview.data import cells, paths
from twoview.data.cell_types import holds_files
from twoview.data.columns import meaning_columns
from twoview.data.items import Items, find_columns
from twoview.errors import InputError, some
from twoview.hardware import ahead
from twoview.kinds.image import cache
from twoview.kinds.image.decoding import MAX_CHANNELS, Decoded, Embedded, Pixels, decode

T = TypeVar("T")
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def as_bytes(levels: Pixels) -> Pixels:
    return levels.round().clip(0, 255).astype(np.uint8)


def _in_column(items: Items, name: str) -> list[Any]:
    column = items.values[name]
    found = (column if holds_files(column.type) else cells.strings(column, name)).to_pylist()

    def source(row: int, cell: Any) -> Any:
        cell = cell["bytes"] or cell.get("path") if isinstance(cell, dict) else cell
        if isinstance(cell, str) and cell.strip():
            return paths.located(items.root, cell)
        return Embedded(cell or None, f"data row {row:,} of column {name!r}")

    return [source(*both) for both in enumerate(found, items.first_row + 1)]


def sources(items: Items, column: str | None) -> Any:
    """Paths, cells, Pillow images or arrays, one for each item."""
    if items.form == "table":
        named = column and cells.name_key(column) in map(cells.name_key, items.columns)
        others = [] if named else meaning_columns(items, "picture")[0]
        if len(others) == 1 or column:
            return _in_column(items, *find_columns(items.columns, others[:1] or [str(column)]))
    if items.form == "texts" and str(items.values[0]).lower().endswith(paths.PICTURES):
        return items.values.to_pylist()
    if items.form == "pictures" or (
        items.form in ("array", "arrays") and np.ndim(items.values[0]) in (2, 3)
    ):
        return items.values
    raise InputError(
        f"Expected images, not {items.form} {items.shape or ''}: give a folder of pictures, "
        "or an array of shape (n, height, width[, channels])."
    )


def channels_first(shape: tuple[int, ...], channels: int | None = None) -> bool:
    """Of one picture. The channels are the odd one among its sides, or else are few."""
    if len(shape) != 3:
        return False
    first, middle, last = shape
    if (first == channels) != (last == channels):
        return first == channels
    if first == middle or last <= 4:
        return False
    return middle == last or (first <= 16 and first < min(middle, last))


def upright(array: Pixels, channels: int | None) -> Pixels:
    """As (height, width, channels)."""
    return (
        np.moveaxis(array, 0, 2) if channels_first(array.shape, channels) else np.atleast_3d(array)
    )


def each(
    given: Any,
    side: int | None,
    work: Callable[[Pixels, bool], T],
    channels: int | None = None,
    animated: list[str] | None = None,
) -> Iterator[list[T]]:
    """`work(pixels, from_file)` on all cores, in parts. Names every picture that fails."""
    failures: list[tuple[int, str]] = []

    def part(start: int) -> list[T]:
        done = []
        for at, source in enumerate(given[start : start + 32], start):
            is_array = isinstance(source, np.ndarray)
            name = source if isinstance(source, str | os.PathLike | Embedded) else f"image {at}"
            try:
                found = Decoded(upright(source, channels)) if is_array else decode(source, side)
                done.append(work(found.pixels, not is_array))
                if found.animated and animated is not None:
                    animated.append(str(name))
            except Exception as error:  # Each decoder has errors of its own
                cause = str(getattr(error, "strerror", None) or error).partition(" <")[0]
                failures.append((at, f"{name} ({cause})"))
        return done

    for done in ahead(part, range(0, len(given), 32)):
        if not failures:
            yield done
    if failures:
        names = "; ".join(name for _, name in sorted(failures)[:10])
        raise InputError(
            f"{len(failures):,} of the images cannot be used: {names}. Mend or remove them."
        )


def _facts(pixels: Pixels, _: bool) -> tuple[float, ...]:
    if pixels.dtype == np.uint8:
        return *pixels.shape, 0, 0, 0
    if not np.isfinite(pixels).all():
        raise ValueError("it holds NaN or infinity")
    return *pixels.shape, 1, pixels.min(), pixels.max()


def survey(given: Any) -> tuple[float, float, int, float, float]:
    """The set's median height and width, its channel count, and its black and white."""

    def facts(chosen: Any, side: int | None) -> Any:
        return np.array([row for part in each(chosen, side, _facts) for row in part], float)

    if isinstance(given, np.ndarray):
        extremes = (0, 0, 0) if given.dtype == np.uint8 else (1, given.min(), given.max())
        found = sizes = np.array([[*upright(given[0], None).shape, *extremes]], float)
        if not np.isfinite(found).all():
            raise InputError("The images hold NaN or infinity: fill those pixels in.")
    else:
        try:
            found = sizes = facts(given[:: max(len(given) // 64, 1)], 256)
        except InputError:
            facts(given, 1)  # Names all the bad files, not only the sampled ones
            raise
        if found[:, 3].any() or found[:, 2].max() == 1:  # The rest may be brighter, or in colour
            found = facts(given, 1)
    height, width = np.median(sizes[:, :2], axis=0)
    channels, deep, low, high = int(found[:, 2].max()), found[:, 3].any(), *_range(found)
    if channels > MAX_CHANNELS or (
        isinstance(given, np.ndarray) and given.ndim == 3 and width <= 4 < height
    ):
        raise InputError(
            f"The images would be {int(width)}×{int(height)} with {channels} channels: give "
            f"(n, height, width[, channels]), with {MAX_CHANNELS} channels at most."
        )
    return float(height), float(width), channels, low, _white(low, high) if deep else 255.0


def _range(found: Any) -> tuple[float, float]:
    return min(float(found[:, 4].min()), 0.0), float(found[:, 5].max())


def _white(low: float, high: float) -> float:
    """The top of the sensor's range where one fits, so that a 12-bit set keeps its contrast."""
    tops = [1.0, *(2.0**bits - 1 for bits in range(8, 17))]
    fitting = [top for top in tops if top / 4 <= high <= top and low == 0]
    return min(fitting, default=high if high > low else low + 1)


@dataclass(frozen=True)
class Format:
    """Stored pixels run from 0 to `white - black`. 8-bit sets stay bytes."""

    height: int
    width: int
    channels: int
    black: float
    white: float
    crop: float | None = None  # Keep this share of the shorter side, rather than stretching
    filter: str = "bilinear"
    floor: bool = False  # Round the crop's corner down, as transformers does and timm does not

    @property
    def dtype(self) -> Any:
        return np.uint8 if (self.black, self.white) == (0, 255) else np.float32

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def levels(self, pixels: Pixels, from_file: bool) -> Pixels:
        """A picture of another depth than the set's is brought to the set's."""
        span = self.white - self.black
        if pixels.dtype == np.uint8 and (from_file or self.white in (1, 255)):
            return pixels if self.dtype == np.uint8 else pixels * np.float32(span / 255)
        values = pixels.astype(np.float32)
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinity")
        if self.black or self.white not in (1, 255):
            return values - np.float32(self.black)
        low, high = values.min(), values.max()
        if pixels.dtype == np.uint16 and high > 255:
            return values * np.float32(span / 65535)
        fractions = self.white == 255 and pixels.dtype.kind in "fb" and high <= 1
        # Noise may go a little past the range. Normalised pictures go far past it.
        top = 1 if fractions or (low < 0 and high < 10) else self.white
        if low < -0.75 * top or high > 4 * top:
            raise ValueError(
                f"its values run from {low:.3g} to {high:.3g}, and the model takes 0 to "
                f"{self.white:g}, not normalised"
            )
        return values * 255 if fractions else values

    def _resized(self, pixels: Pixels) -> Pixels:
        height, width = self.height, self.width
        if self.crop:
            short, long = sorted(pixels.shape[:2])
            sides = int(self.height / self.crop), int(int(self.height / self.crop) * long / short)
            height, width = sides if pixels.shape[0] == short else sides[::-1]
        if pixels.shape[:2] != (height, width):
            batch = torch.from_numpy(pixels.copy())[None].permute(0, 3, 1, 2)
            batch = torch.nn.functional.interpolate(
                batch, (height, width), mode=self.filter, antialias=True
            )
            pixels = batch[0].permute(1, 2, 0).numpy()
        spare = height - self.height, width - self.width
        top, left = (length // 2 if self.floor else round(length / 2) for length in spare)
        return pixels[top : top + self.height, left : left + self.width]

    def conform(self, pixels: Pixels, from_file: bool) -> Pixels:
        if pixels.shape == self.shape and pixels.dtype == self.dtype == np.uint8:
            return pixels
        if pixels.shape[2] != self.channels and {pixels.shape[2], self.channels} != {1, 3}:
            raise ValueError(
                f"it has {pixels.shape[2]} channels or pages, and the model takes {self.channels}"
            )
        pixels = self._resized(self.levels(pixels, from_file))
        pixels = pixels @ _LUMA if pixels.shape[2] > self.channels else pixels
        if pixels.dtype != self.dtype:
            pixels = as_bytes(pixels)
        return np.broadcast_to(pixels, self.shape)

    def load(self, given: Any, may_cache: bool) -> Pixels:
        """Names the pictures that have further frames."""
        animated: list[str] = []
        found = self.decoded(given, may_cache, animated)
        if animated:
            warnings.warn(
                f"Read only the first frame of {len(animated):,} pictures: "
                f"{some(sorted(animated))}.",
                stacklevel=2,
            )
        return found

    def decoded(
        self, given: Any, may_cache: bool = False, animated: list[str] | None = None
    ) -> Pixels:
        shape = (len(given), *self.shape)
        if isinstance(given, np.ndarray) and given.dtype == self.dtype == np.uint8:
            whole = given[..., None] if given.ndim == 3 else given
            whole = (
                np.moveaxis(whole, 1, 3)
                if channels_first(given.shape[1:], self.channels)
                else whole
            )
            if whole.shape == shape:
                return np.ascontiguousarray(whole)
        side = max(self.height, self.width) * (2 if self.crop else 1)
        parts = map(np.stack, each(given, side, self.conform, self.channels, animated))
        large = may_cache and np.prod(shape) >= cache.LEAST_BYTES
        if large and all(isinstance(source, str | os.PathLike) for source in given):
            return np.asarray(cache.cached(given, self, shape, self.dtype, parts))
        pixels, filled = np.empty(shape, self.dtype), 0
        for part in parts:
            pixels[filled : filled + len(part)] = part
            filled += len(part)
        return pixels
