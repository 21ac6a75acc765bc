"""The fused kernel that makes image views.

One image goes through crop, turn, colour and blur while it is in cache. The work is done on
one plane a channel, so that the inner loops vectorise. Indices are unsigned in the hot loops
because Numba checks signed ones for wrap-around, which prevents that.
"""

import math
from functools import partial
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from twoview import draws
from twoview.aliases import Keys
from twoview.kinds.image.presets import Recipe

Function = TypeVar("Function")
Floats = NDArray[np.float32]
f32, u64 = np.float32, np.uint64
ZERO, ONE = f32(0), f32(1)


def jit(function: Function) -> Function:
    # No `parallel`: it would load a second OpenMP runtime. Callers bring their own threads.
    compile_ = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
    try:
        compiled: Function = compile_(cache=True)(function)
    except RuntimeError:  # No folder for the cache can be written
        compiled = compile_()(function)
    return compiled


_draw = jit(draws.draw)


@jit
def _between(state: NDArray[np.uint64], low: float, high: float) -> float:
    state[1] += u64(1)
    return float(low + (high - low) * _draw(state[0], state[1]))


@jit
def _chance(state: NDArray[np.uint64], probability: float) -> bool:
    return _between(state, 0.0, 1.0) < probability


@jit
def _crop_shares(state: NDArray[np.uint64], recipe: Recipe) -> tuple[float, float]:
    """The crop's height and width, as shares of the image's."""
    for _ in range(10):
        area = _between(state, recipe.min_area, 1.0)
        aspect = recipe.stretch ** _between(state, -1.0, 1.0)
        tall, wide = math.sqrt(area / aspect), math.sqrt(area * aspect)
        if tall <= 1 and wide <= 1:
            return tall, wide
    return 1.0, 1.0


@jit
def _filter(
    start: float, share: float, source: int, first: NDArray[np.uint64], taps: Floats
) -> int:
    """A triangle filter for each output position, widened when shrinking. Gives its length."""
    step = share * source / len(first)
    radius = max(step, 1.0)
    length = min(math.ceil(2 * radius), source)
    for index in range(len(first)):
        centre = start * source + (index + 0.5) * step - 0.5
        low = min(max(math.floor(centre - radius) + 1, 0), source - length)
        first[index] = low
        total = ZERO
        for tap in range(length):
            taps[index, tap] = max(radius - abs(low + tap - centre), 0.0)
            total += taps[index, tap]
        total = ONE / total
        for tap in range(length):
            taps[index, tap] *= total
    return length


@jit
def _mix_rows(
    source: Any, first: Any, taps: Floats, length: int, unit: Any, target: Floats
) -> None:
    """Each target row is a weighted sum of neighbouring source rows."""
    for row in range(u64(len(first))):
        weight, at = taps[row, 0] * unit, first[row]
        for x in range(u64(source.shape[1])):
            target[row, x] = weight * f32(source[at, x])
        for tap in range(u64(1), u64(length)):
            weight, at = taps[row, tap] * unit, first[row] + tap
            for x in range(u64(source.shape[1])):
                target[row, x] += weight * f32(source[at, x])


@jit
def _mix_columns(rows: Floats, first: Any, taps: Floats, length: int, planes: Floats) -> None:
    """Resample interleaved rows sideways into planes."""
    channels, height, width = u64(planes.shape[0]), u64(planes.shape[1]), u64(planes.shape[2])
    for y in range(height):
        if channels == 3 and length == 2:  # The common case, unrolled
            for x in range(width):
                at, left, right = first[x] * u64(3), taps[x, 0], taps[x, 1]
                planes[0, y, x] = left * rows[y, at] + right * rows[y, at + u64(3)]
                planes[1, y, x] = left * rows[y, at + u64(1)] + right * rows[y, at + u64(4)]
                planes[2, y, x] = left * rows[y, at + u64(2)] + right * rows[y, at + u64(5)]
            continue
        for channel in range(channels):
            for x in range(width):
                at, weight = first[x] * channels + channel, taps[x, 0]
                planes[channel, y, x] = weight * rows[y, at]
            for tap in range(u64(1), u64(length)):
                for x in range(width):
                    at = (first[x] + tap) * channels + channel
                    planes[channel, y, x] += taps[x, tap] * rows[y, at]


@jit
def _mirrored(position: float, size: int) -> float:
    last = max(size - 1.0, 1e-6)
    return last - abs(abs(position) % (2 * last) - last)


@jit
def rotate(planes: Floats, angle: float) -> None:
    """Turn about the centre. Corners are filled by mirroring, so they do not betray the angle."""
    source = planes.copy()
    channels, height, width = planes.shape
    cos, sin = math.cos(angle), math.sin(angle)
    for y in range(height):
        for x in range(width):
            dy, dx = y - (height - 1) / 2, x - (width - 1) / 2
            at_y = _mirrored((height - 1) / 2 + cos * dy + sin * dx, height)
            at_x = _mirrored((width - 1) / 2 + cos * dx - sin * dy, width)
            top, left = int(at_y), int(at_x)
            bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
            down, across = at_y - top, at_x - left
            for c in range(channels):
                upper = source[c, top, left] * (1 - across) + source[c, top, right] * across
                lower = source[c, bottom, left] * (1 - across) + source[c, bottom, right] * across
                planes[c, y, x] = upper + down * (lower - upper)


@jit
def _clip(value: Any) -> Any:
    return min(max(value, ZERO), ONE)


@jit
def _luma(red: Any, green: Any, blue: Any) -> Any:
    return f32(0.299) * red + f32(0.587) * green + f32(0.114) * blue


@jit
def _scale_about(values: Floats, factor: Any, centre: Any) -> None:
    for i in range(len(values)):
        values[i] = _clip(centre + factor * (values[i] - centre))


@jit
def _mean(values: Floats) -> Any:
    total = ZERO
    for i in range(len(values)):
        total += values[i]
    return total / f32(len(values))


@jit
def saturate(red: Floats, green: Floats, blue: Floats, factor: Any) -> None:
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        grey = (ONE - factor) * _luma(r, g, b)
        red[i], green[i] = _clip(grey + factor * r), _clip(grey + factor * g)
        blue[i] = _clip(grey + factor * b)


@jit
def _fade(sixths: Any) -> Any:
    sixths -= f32(6) * np.floor(sixths * f32(1 / 6))
    return _clip(min(sixths, f32(4) - sixths))


@jit
def shift_hue(red: Floats, green: Floats, blue: Floats, turn: Any) -> None:
    """Rotate the HSV hue by a share of the full circle."""
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        top = max(r, max(g, b))
        chroma = top - min(r, min(g, b))
        lean = g - b if top == r else b - r if top == g else r - g
        sector = ZERO if top == r else f32(2) if top == g else f32(4)
        hue = sector + lean / max(chroma, f32(1e-12)) + f32(6) * turn
        red[i] = top - chroma * _fade(hue + f32(5))
        green[i] = top - chroma * _fade(hue + f32(3))
        blue[i] = top - chroma * _fade(hue + ONE)


@jit
def _factor(state: NDArray[np.uint64], strength: float) -> Any:
    return f32(_between(state, max(1 - strength, 0.0), 1 + strength))


@jit
def _jitter(flat: Floats, state: NDArray[np.uint64], recipe: Recipe, order: Any) -> None:
    """Brightness, contrast, saturation and hue in random order. The last two need RGB."""
    rgb, values = len(flat) == 3, flat.reshape(-1)
    for slot in range(4):
        other = int(_between(state, 0.0, slot + 1.0))
        order[slot] = order[other]
        order[other] = slot
    for step in order:
        if step == 0 and recipe.brightness:
            _scale_about(values, _factor(state, recipe.brightness), ZERO)
        elif step == 1 and recipe.contrast:
            grey = _luma(_mean(flat[0]), _mean(flat[1]), _mean(flat[2])) if rgb else _mean(values)
            _scale_about(values, _factor(state, recipe.contrast), grey)
        elif step == 2 and rgb and recipe.saturation:
            saturate(flat[0], flat[1], flat[2], _factor(state, recipe.saturation))
        elif step == 3 and rgb and recipe.hue:
            shift_hue(flat[0], flat[1], flat[2], f32(_between(state, -recipe.hue, recipe.hue)))


@jit
def _convolve(source: Floats, weights: Floats, stride: int, target: Floats) -> None:
    """A symmetric filter along a flat array, four taps a pass. `weights[0]` is the centre's."""
    margin = (len(weights) - 1) * stride
    count = len(source) - 2 * margin
    centre = source[margin:]
    for i in range(count):
        target[i] = weights[0] * centre[i]
    for tap in range(1, len(weights), 2):
        near, far = weights[tap], weights[tap + 1]
        a, b = source[margin - tap * stride :], source[margin + tap * stride :]
        c, d = source[margin - (tap + 1) * stride :], source[margin + (tap + 1) * stride :]
        for i in range(count):
            target[i] += near * (a[i] + b[i]) + far * (c[i] + d[i])


@jit
def blur(planes: Floats, sigma: float) -> None:
    """A Gaussian blur with mirrored edges."""
    _, height, width = planes.shape
    radius = min(2 * math.ceil(1.5 * sigma), (min(height, width) - 1) // 2 * 2)
    weights = np.empty(radius + 1, f32)
    for tap in range(radius + 1):
        exponent = 0.5 * (tap / sigma) ** 2
        weights[tap] = math.exp(-exponent) if exponent < 20 else 0  # Subnormal numbers are slow
    weights /= 2 * weights.sum() - ONE
    padded = np.empty((height + 2 * radius, width + 2 * radius), f32)
    flat, stride, edge = padded.reshape(-1), padded.shape[1], u64(radius)
    across = np.empty(height * stride, f32)
    for plane in planes:
        for y in range(len(padded)):
            row = u64(height - 1 - abs(height - 1 - abs(y - radius)))
            for x in range(u64(width)):
                padded[u64(y), x + edge] = plane[row, x]
            for at in range(radius):
                padded[y, at] = plane[row, radius - at]
                padded[y, width + radius + at] = plane[row, width - 2 - at]
        _convolve(flat, weights, stride, across)
        _convolve(across, weights, 1, flat)
        for line in range(u64(height)):
            for x in range(u64(width)):
                plane[line, x] = padded[line, x]


@jit
def _interleave(flat: Floats, target: Floats) -> None:
    channels, count = u64(flat.shape[0]), u64(flat.shape[1])
    if channels == 3:  # A constant stride vectorises
        for i in range(count):
            at = u64(3) * i
            target[at], target[at + u64(1)] = flat[0, i], flat[1, i]
            target[at + u64(2)] = flat[2, i]
    else:
        for channel in range(channels):
            for i in range(count):
                target[i * channels + channel] = flat[channel, i]


@jit
def render(pixels: Any, rows: Any, keys: Keys, recipes: Any, unit: Any, out: Floats) -> None:
    """Fill `out[i]` with a view of `pixels[rows[i]] * unit`, drawn from `keys[i]`.

    A key's lowest bit picks one of the two recipes.
    """
    _, source_height, source_width, channels = pixels.shape
    _, height, width, _ = out.shape
    planes = np.empty((channels, height, width), f32)
    flat, values = planes.reshape(channels, -1), planes.reshape(-1)
    band = np.empty((height, source_width * channels), f32)
    longest = 2 * max(source_height // height, source_width // width) + 3
    first_y, taps_y = np.empty(height, u64), np.empty((height, longest), f32)
    first_x, taps_x = np.empty(width, u64), np.empty((width, longest), f32)
    state, order = np.empty(2, u64), np.empty(4, np.int64)

    for slot in range(len(rows)):
        state[0], state[1] = keys[slot], 0
        recipe = recipes[1] if keys[slot] & u64(1) else recipes[0]
        tall, wide = _crop_shares(state, recipe)
        length = _filter(_between(state, 0.0, 1 - tall), tall, source_height, first_y, taps_y)
        _mix_rows(
            pixels[rows[slot]].reshape(source_height, -1), first_y, taps_y, length, unit, band
        )
        left = _between(state, 0.0, 1 - wide)
        if _chance(state, recipe.flip):
            length = _filter(left, wide, source_width, first_x[::-1], taps_x[::-1])
        else:
            length = _filter(left, wide, source_width, first_x[::1], taps_x[::1])
        _mix_columns(band, first_x, taps_x, length, planes)
        if recipe.degrees:
            rotate(planes, math.radians(_between(state, -recipe.degrees, recipe.degrees)))
        if _chance(state, recipe.jitter):
            _jitter(flat, state, recipe, order)
        if channels == 3 and _chance(state, recipe.grey):
            saturate(flat[0], flat[1], flat[2], ZERO)
        if _chance(state, recipe.blur):
            blur(planes, _between(state, 0.1, 2.0))
        if _chance(state, recipe.solarise):
            for i in range(len(values)):
                values[i] = min(values[i], ONE - values[i])
        _interleave(flat, out[slot].reshape(-1))
