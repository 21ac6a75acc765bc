"""Changes to what counts as an item: windows of recordings, and pictures with captions."""

import warnings
from dataclasses import replace

import numpy as np
from xxhash import xxh3_64_hexdigest

from twoview.aliases import Array, Floats, Rows
from twoview.data.columns import meaning_columns
from twoview.data.items import Dataset, Items, Layout
from twoview.data.labels import key_codes
from twoview.data.recordings import (
    channel_values,
    channels_of,
    clock_of,
    stretching,
    timed,
    usual_period,
)
from twoview.errors import InputError, some


def recordings(items: Items) -> list[Array]:
    """Each item as (channels, steps)."""
    if items.form not in ("array", "arrays"):
        raise InputError(
            "Signals must be arrays, a folder of numeric tables, or a table with a series in each "
            "row. To cut a table with a step in each row into signals, give window."
        )
    found = [np.atleast_2d(values) for values in items.values]
    if any(values.ndim != 2 or not values.size for values in found):
        raise InputError("Each signal must be (channels, steps), with at least one step.")
    return found


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _split_table(data: Dataset, channels: list[str]) -> tuple[Items, list[Rows]]:
    """A table with one row a step, as one recording for each group; and each step's row."""
    items = data.items
    names, clock = channels or channels_of(items), items.clock or clock_of(items)
    values = channel_values(items, names)
    groups = np.zeros(len(data), int) if data.groups is None else key_codes(data.groups)
    order = np.argsort(groups, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    found = [timed(values[:, run], clock and (clock[0], clock[1][run])) for run in runs]
    signals, periods = [one.values for one in found], np.array([one.period for one in found])
    rows = [run[one.rows] for run, one in zip(runs, found, strict=True)]
    return Items("arrays", signals, names, excluded=items.excluded, periods=periods), rows


def _spans(
    signals: list[Array], ratios: Floats, window: int, stride: int
) -> list[tuple[int, int, int]]:
    """Each window's recording, start and end. At another rate it lasts as long, in other steps."""
    spans, lost = [], 0
    for owner, (signal, ratio) in enumerate(zip(signals, ratios, strict=True)):
        length, size = signal.shape[1], max(round(window / ratio), 2)
        starts = (
            np.arange(0, max(length - size, 0) + 0.5, max(stride / ratio, 1)).astype(int).tolist()
        )
        spans += [(owner, start, min(start + size, length)) for start in starts]
        lost += length - spans[-1][2]
    if lost:
        warnings.warn(
            f"Left out {lost:,} steps at the ends of recordings, which fill no window.",
            stacklevel=2,
        )
    return spans


def _media_windows(data: Dataset, seconds: float, stride: float) -> Dataset:
    found, ends = zip(*(item.windows(seconds, stride) for item in data.items.values), strict=True)
    if (lost := sum(ends)) >= 0.01:
        message = f"Left out {lost:,.2f} s at the ends of recordings, which fill no window."
        warnings.warn(message, stacklevel=2)
    owners, ids = np.repeat(np.arange(len(data)), [*map(len, found)]), data.ids
    cut, result = [window for some in found for window in some], data.take(owners)
    if data.pair is not None and data.pair.form == "media":
        other = _media_windows(Dataset(data.pair), seconds, stride)
        if len(other) != len(cut):
            raise InputError(f"Paired recordings, such as {some(ids[:3])}, differ in length.")
        result = replace(result, pair=other.items)
    hashes = [xxh3_64_hexdigest(item.content()) for item in data.items.values]
    times = np.array([(window.start, window.end) for window in cut]).round(3)
    return replace(
        result,
        items=Items("media", [window.item for window in cut]),
        given_ids=[f"{ids[o]}:{a:.10g}-{b:.10g}" for o, (a, b) in zip(owners, times, strict=True)],
        recordings=np.array(hashes, object)[owners],
        spans=(1000 * times).round().astype(np.int64) if len(data) == 1 else None,
    )


def windows(data: Dataset, layout: Layout) -> Dataset:
    """Items named `recording:start-end`. A recording shorter than the window is one item."""
    length, stride = layout.window or 0, layout.stride or layout.window or 0
    if data.items.form == "media":
        return _media_windows(data, length, stride)
    if length < 2 or length % 1 or stride % 1:
        raise InputError("For signals, window and stride are whole steps, and window is 2 or more.")
    by_step, window = data.items.form == "table", int(length)
    items, rows = _split_table(data, layout.inputs) if by_step else (data.items, [])
    signals = recordings(items)
    if len(items.shape) == 1 and items.shape[0] < min(window, 16) <= len(items):
        raise InputError(
            f"The array would be {len(items):,} recordings of {items.shape[0]} steps: give one "
            "recording as (1, channels, steps)."
        )
    ratios = stretching(items, usual_period(items) if layout.period is None else layout.period)
    spans = _spans(signals, ratios, window, int(stride))
    owners = np.array([owner for owner, _, _ in spans])
    cut = [signals[owner][:, start:end] for owner, start, end in spans]
    if by_step:
        names = ["0"] if data.groups is None else [data.groups[run[0]] for run in rows]
        result = data.take(np.array([rows[owner][start] for owner, start, _ in spans]))
        result = replace(result, numbered=data.groups is None)
        if data.labels is not None:
            summary = np.mean if data.labels.classes is None else _commonest
            values = [summary(data.labels.values[rows[o][a:b]]) for o, a, b in spans]
            result = replace(result, labels=replace(data.labels, values=np.array(values)))
    else:
        names = data.ids
        # Only what is known about each recording is repeated, not its samples.
        result = replace(data, items=replace(items, form="arrays", values=signals)).take(owners)
    if data.pair is not None and (
        by_step or data.pair.form == "arrays" or len(data.pair.shape) > 1
    ):
        other = windows(
            replace(data, items=data.pair, pair=None), Layout(window=window, stride=layout.stride)
        )
        if len(other) != len(spans):
            raise InputError(f"Paired recordings, such as {some(names[:3])}, differ in length.")
        result = replace(result, pair=other.items)
    hashes = [xxh3_64_hexdigest(np.ascontiguousarray(s, np.float32).data) for s in signals]
    return replace(
        result,
        items=Items(
            "arrays",
            cut,
            items.channels,
            excluded=items.excluded,
            periods=None if items.periods is None else items.periods[owners],
        ),
        given_ids=[f"{names[owner]}:{start}-{end}" for owner, start, end in spans],
        recordings=np.array(hashes, object)[owners],
        spans=np.array(spans)[:, 1:] if len(signals) == 1 else None,
    )


def captioned(data: Dataset) -> Dataset:
    """A table of picture paths and free text is paired data, unless the user said otherwise."""
    items = data.items
    if items.form != "table" or data.pair is not None or data.same is not None:
        return data
    head = replace(items, values=items.values[:1000].select(items.columns[:100]), chosen=False)
    pictures, texts = (meaning_columns(head, meaning)[0] for meaning in ("picture", "text"))
    if len(pictures) != 1 or not texts:
        return data
    first, second = (replace(items, values=items.values.select(n)) for n in (pictures, texts))
    return replace(data, items=first, pair=second)
