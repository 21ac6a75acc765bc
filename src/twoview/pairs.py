"""The pair rules: which items make up a step, and the views that are made of them.

A step depends on the seed and its number alone, so any process can make any step at any time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from twoview.aliases import Keys, Rows
from twoview.data.arrays import items_from
from twoview.data.items import Dataset
from twoview.data.labels import key_codes
from twoview.encoders.base import Batch, Code
from twoview.errors import InputError
from twoview.kinds.abilities import Shows
from twoview.kinds.base import AnyKind, Prepared
from twoview.kinds.own_views import OwnViews

RUN = 4  # Items of one class that enter a batch together


class Draw(NamedTuple):
    first: Rows
    second: Rows
    keys: Keys
    ids: Rows | None  # Pairs with equal ids are not each other's negatives
    labels: Rows | None

    def part(self, where: slice) -> "Draw":
        return Draw(*(None if values is None else values[where] for values in self))  # type: ignore[arg-type]


def pair_prints(fingerprints: list[Keys]) -> Rows:
    """One number for each item, equal where every side is."""
    first, *others = fingerprints
    return (first * np.uint64(0x9E3779B97F4A7C15) + sum(others, np.uint64(0))).view(np.int64)


@dataclass
class Source:
    """A dataset, prepared by the kind of each of its sides."""

    data: Dataset
    kinds: list[AnyKind]
    prepared: list[Any]
    custom_views: Code | None = None

    @classmethod
    def of(cls, data: Dataset, kinds: list[AnyKind]) -> "Source":
        kinds = kinds[: len(data.sides)]
        return cls(
            data, kinds, [k.prepare(side) for k, side in zip(kinds, data.sides, strict=False)]
        )

    @cached_property
    def _sides(self) -> list[Prepared]:
        return [*map(Prepared, self.kinds, self.data.sides, self.prepared)]

    def side(self, side: int) -> Prepared:
        return self._sides[side]

    @property
    def fingerprints(self) -> list[Keys]:
        return [side.fingerprints for side in self._sides]

    @cached_property
    def pair_prints(self) -> Rows:
        return pair_prints(self.fingerprints)

    def view(self, side: int, rows: Rows, keys: Keys) -> Batch:
        kind, prepared = self.kinds[side], self.prepared[side]
        if kind.views == "custom" and self.custom_views:
            items = self.data.sides[side]
            given = [
                kind.item(items, r) if isinstance(kind, Shows) else items.values[r] for r in rows
            ]
            views = OwnViews(self.custom_views, kind)(given, keys)
            return kind.plain(kind.prepare(items_from(views)), np.arange(len(rows)))
        if kind.views in ("none", "custom"):
            return kind.plain(prepared, rows)
        return kind.view(prepared, rows, keys)

    def views(self, draw: Draw) -> list[Batch]:
        """A batch for each tower. With one tower, the second views follow the first."""
        first, second = draw.keys & ~np.uint64(1), draw.keys | np.uint64(1)
        if len(self.kinds) == 1:
            return [self.view(0, np.append(draw.first, draw.second), np.append(first, second))]
        return [self.view(0, draw.first, first), self.view(1, draw.second, ~first)]


class _Epochs:
    """Batches without replacement, reshuffled each epoch. A short last batch is left out."""

    def __init__(self, rows: Rows, size: int, seed: int, classes: Rows | None = None) -> None:
        self.rows, self.size, self.seed, self.classes = rows, size, seed, classes
        self.order = lru_cache(2)(self._order)

    def _order(self, epoch: int) -> Rows:
        rng = np.random.default_rng([self.seed, 1, epoch])
        rows = rng.permutation(self.rows)
        if self.classes is None:
            return rows
        rows = rows[np.argsort(self.classes[rows], kind="stable")]
        runs = (np.arange(len(rows)) + rng.integers(RUN)) // RUN
        return rows[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]

    def __call__(self, step: int) -> Rows:
        if not self.size:
            return self.rows[:0]
        epoch, at = divmod(step, len(self.rows) // self.size)
        return self.order(epoch)[at * self.size : (at + 1) * self.size]


class Rule:
    """`augment` and `paired`: an item goes with itself."""

    def __init__(self, data: Dataset, rows: Rows, size: int, seed: int, ids: Rows | None) -> None:
        self.data, self.rows, self.seed, self.ids = data, rows, seed, ids
        self.size = min(size, len(rows))
        self.items: Callable[[int], Rows] = _Epochs(rows, self.size, seed)

    @classmethod
    def check(cls, data: Dataset) -> None:
        """Refuse data in which the rule would never find a positive."""

    def partners(self, rows: Rows, rng: np.random.Generator) -> Rows:
        return rows

    def labels(self, rows: Rows) -> Rows | None:
        return None

    def draw(self, step: int) -> Draw:
        rows, rng = self.items(step), np.random.default_rng([self.seed, 2, step])
        keys = rng.integers(1 << 64, size=len(rows), dtype=np.uint64)
        ids = None if self.ids is None else self.ids[rows]
        if ids is not None and len(np.unique(ids)) == len(ids):
            ids = None  # The losses are faster without
        return Draw(rows, self.partners(rows, rng), keys, ids, self.labels(rows))


class Same(Rule):
    """An item goes with another that has its key, or with itself if there is none."""

    @classmethod
    def check(cls, data: Dataset) -> None:
        if data.same is None or key_codes(data.same).max() + 1 == len(data):
            raise InputError("No two items share a value of `same`, so there is no positive pair.")

    @cached_property
    def _by_key(self) -> tuple[Rows, Rows, Rows]:
        assert self.data.same is not None
        keys = key_codes(self.data.same)
        ordered = self.rows[np.argsort(keys[self.rows], kind="stable")]
        place = np.zeros(len(self.data), np.int64)
        place[ordered] = np.arange(len(ordered))
        return ordered, keys[ordered], place

    def partners(self, rows: Rows, rng: np.random.Generator) -> Rows:
        ordered, keys, place = self._by_key
        start = np.searchsorted(keys, keys[place[rows]])
        count = np.searchsorted(keys, keys[place[rows]], side="right") - start
        turns: Rows = start + (place[rows] - start + rng.integers(1, np.maximum(count, 2))) % count
        return ordered[turns]


class Labelled(Rule):
    """Items of a class are positives. An item without a label is a class of its own."""

    def __init__(self, data: Dataset, rows: Rows, size: int, seed: int, ids: Rows | None) -> None:
        super().__init__(data, rows, size, seed, ids)
        assert data.labels is not None
        values = data.labels.values
        self.classes = np.where(np.isnan(values), -1 - np.arange(len(data)), values).astype(
            np.int64
        )
        known, others = rows[self.classes[rows] >= 0], rows[self.classes[rows] < 0]
        # A few labels among many items would hardly ever meet, so they get a quarter at least.
        share = min(len(known), max(-(-self.size * len(known) // len(rows)), self.size // 4))
        streams = (
            _Epochs(known, share, seed, self.classes),
            _Epochs(others, self.size - share, seed),
        )
        self.items = lambda step: np.concatenate([stream(step) for stream in streams])

    @classmethod
    def check(cls, data: Dataset) -> None:
        labels = data.labels
        if labels is None or labels.classes is None:
            raise InputError("This objective learns from classes: give labels that are classes.")
        if len(np.unique(labels.values[labels.known])) == len(labels.known):
            raise InputError("No two items share a label, so there is no positive pair.")

    def labels(self, rows: Rows) -> Rows:
        return self.classes[rows]


RULES: dict[str, type[Rule]] = {"augment": Rule, "paired": Rule, "same": Same, "labelled": Labelled}
