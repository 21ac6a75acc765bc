"""Table rows. A view takes some whole columns from other rows, or adds noise."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from twoview import draws
from twoview.aliases import Floats, Json, Keys, Mask, Rows
from twoview.data import cells
from twoview.data.columns import spread
from twoview.data.items import Items, find_columns
from twoview.encoders.base import Code, Custom, Encoder, Identity
from twoview.encoders.mlp import RowNet
from twoview.errors import InputError, some
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import DenseKind, Request, hashes
from twoview.kinds.table import schema

CORRUPTED = 0.4
MOST_SHOWN = 500  # Columns
MOST_DEVIATIONS = 50.0  # An outlier is cut off here, so that it cannot overflow
_SCORES = np.linspace(-3.0, 3.0, 13)  # The normal scores at which quantiles are kept


class Layout(NamedTuple):
    owners: Rows  # Each slot's column
    numeric: Rows  # The slots that hold numbers
    coded: Rows  # Those that hold a category's position
    starts: Rows  # Where each of those starts in the encoder's input
    width: int


@dataclass(frozen=True, kw_only=True)
class Table(DenseKind[Floats]):
    name: ClassVar[str] = "table"
    contrastive_weight: ClassVar[float] = 1.0

    source: list[str]
    named: bool  # False for an array, whose columns a later table matches by position
    columns: list[schema.Column]
    left_out: dict[str, str]
    centres: list[float]
    scales: list[float]
    gaps: list[int]  # Slots that had missing values, and so get an indicator
    quantiles: dict[str, list[float]]  # By slot, for those that are mapped to normal scores
    width: int
    skip: bool

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return items.form in ("table", "sparse") or (
            items.form == "array" and len(items.shape) == 1
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        items = spread(items)
        columns, left_out = schema.read_columns(items)
        if not columns:
            reasons = some((f"{name}: {why}" for name, why in left_out.items()), 8)
            raise InputError(f"No column can be learned from ({reasons}): name some with columns.")
        source = schema.names_of(items)
        values = schema.numbers_of(
            schema.located(items.sample(200_000), columns, source, True), columns
        )
        is_number = np.repeat(
            [column["meaning"] != "category" for column in columns], [*map(schema.slots, columns)]
        )
        missing = np.isnan(values).any(0)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An empty slot
            centres = np.nan_to_num(np.nanmean(values, 0)) * is_number
            deviations = np.nanstd(values, 0)
        scales = np.where(is_number & (deviations > 1e-12 * np.abs(centres)), deviations, 1.0)
        networks = ("identity", "mlp") if request.linear else ("mlp", "identity")
        return cls(
            network=request.pick_encoder(*networks),
            views=request.pick_views(
                ("corrupt", "noise"), "noise" if request.paired else "corrupt"
            ),
            source=source,
            named=items.form == "table" and items.named,
            columns=columns,
            left_out=left_out,
            centres=centres.tolist(),
            scales=scales.tolist(),
            gaps=np.flatnonzero(missing).tolist(),
            quantiles=_quantiles((values - centres) / scales, is_number) if request.ratio else {},
            width=max(64 if request.ratio and len(scales) < 16 else 256, request.dim or 0),
            skip=request.ratio,
        )

    @cached_property
    def _layout(self) -> Layout:
        owners = np.repeat(np.arange(len(self.columns)), [*map(schema.slots, self.columns)])
        sizes = np.array([len(self.columns[owner].get("categories", ())) for owner in owners])
        numeric, coded = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
        edges = len(numeric) + len(self.gaps) + np.cumsum([0, *sizes[coded]])
        return Layout(owners, numeric, coded, edges[:-1], int(edges[-1]))

    @property
    def feature_names(self) -> list[str]:
        return self.simple_names if self.network == "identity" else []

    @property
    def simple_names(self) -> list[str]:
        owners, numeric, *_ = self._layout
        names = [self.columns[owners[slot]]["name"] for slot in numeric]
        names += [f"{self.columns[owners[slot]]['name']} missing" for slot in self.gaps]
        return names + [
            f"{c['name']}={key}" for c in self.columns for key in c.get("categories", ())
        ]

    def describe(self) -> str:
        parts = [
            f"{plural} {some(names, 30)}"
            for meaning, plural in (
                ("number", "numbers"),
                ("category", "categories"),
                ("date", "dates"),
            )
            if (
                names := [column["name"] for column in self.columns if column["meaning"] == meaning]
            )
        ]
        if not self.named and len(parts) == 1:
            parts = [f"{len(self.columns):,} columns"]
        if self.left_out:
            reasons = (f"{name!r} ({why})" for name, why in self.left_out.items())
            parts.append(f"left out {', '.join(reasons)}")
        return f"table rows: {'; '.join(parts)}; views {self.views!r}"

    @property
    def column_count(self) -> int:
        return len(self.source)

    @property
    def inputs(self) -> list[str]:
        return [column["name"] for column in self.columns]

    def defaults(self, request: Request, count: int) -> Json:
        common = {"head": "linear", "head_width": 64, "precision": "float32"}
        if request.ratio:
            return common | {
                "critic": "unbounded",
                "head_width": 32,
                "batch_size": 512,
                "steps": 3000,
            }
        steps = round(np.clip(30 * count / 256, 300, 1500))
        if request.paired:
            steps = round(np.clip(count, 300, 1500))
            return common | {"temperatures": [0.4], "steps": steps, "learning_rate": 1e-3}
        return common | {"temperatures": [1.0], "steps": steps}

    @property
    def item_bytes(self) -> int:
        return 12 * self._layout.width + 24 * self.width

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        inputs = self._layout.width
        if self.network == "custom":
            return Custom(module, (inputs,))
        return (
            Identity(inputs)
            if self.network == "identity"
            else RowNet(inputs, self.width, self.skip)
        )

    def prepare(self, items: Items) -> Floats:
        values = schema.numbers_of(
            schema.located(items, self.columns, self.source, self.named), self.columns
        )
        values -= self.centres
        values /= self.scales
        limits = np.full(len(self.scales), MOST_DEVIATIONS)
        limits[self._layout.coded] = np.inf
        values.clip(-limits, limits, out=values)
        for slot, knots in self.quantiles.items():
            values[:, int(slot)] = _normal_scores(values[:, int(slot)], knots)
        return np.ascontiguousarray(values, np.float32)

    def fingerprints(self, prepared: Floats) -> Keys:
        return hashes(prepared)

    def _spread(self, values: Floats) -> Floats:
        """Numbers with gaps at their mean, then indicators of gaps and of categories."""
        _, numeric, coded, starts, width = self._layout
        if not len(coded) and not self.gaps:
            return np.where(np.isnan(values), np.float32(0), values)
        out = np.zeros((len(values), width), np.float32)
        out[:, : len(numeric)] = np.nan_to_num(values[:, numeric])
        out[:, len(numeric) : len(numeric) + len(self.gaps)] = np.isnan(values[:, self.gaps])
        codes = values[:, coded].astype(np.int64)
        np.put_along_axis(out, starts + codes.clip(0), codes >= 0, axis=1)
        return out

    def plain(self, prepared: Floats, rows: Rows) -> Tensor:
        return torch.from_numpy(self._spread(prepared[rows]))

    def _donors(self, count: int, rows: Rows, keys: Keys) -> Rows:
        """For each row and column, the row that the cell is taken from."""
        chance = draws.uniform(keys, len(self.columns))
        others = (chance.astype(np.float64) * (count / CORRUPTED)).astype(np.int64)
        return np.where(others < count, others, rows[:, None])

    def view(self, prepared: Floats, rows: Rows, keys: Keys) -> Tensor:
        owners, numeric, *_ = self._layout
        if self.views == "corrupt":
            donors = self._donors(len(prepared), rows, keys)[:, owners]
            return torch.from_numpy(self._spread(np.take_along_axis(prepared, donors, axis=0)))
        out = self._spread(prepared[rows])
        noise = draws.normal(keys, out.shape[1])
        noise[:, len(numeric) :] *= 0.25  # Indicators vary less than standardised numbers
        # Many columns repeat each other, and so can bear more noise than a few.
        return torch.from_numpy(out + min(len(self.columns) ** 0.5 / 8, 1.0) * noise)

    def transforms(self) -> dict[str, Self]:
        return {"corrupting columns" if self.views == "corrupt" else "noise": self}

    def item(self, items: Items, row: int) -> object:
        if items.form == "table":
            return items.values.slice(row, 1).to_pylist()[0]
        return (
            items.values[[row]].toarray()[0] if items.form == "sparse" else items.values[row].copy()
        )

    def simple(self, prepared: Floats, rows: Rows) -> Floats:
        return self._spread(prepared[rows])

    def summary(self, batch: Tensor) -> Tensor:
        return batch

    def sample(self, items: Items, prepared: Floats, row: int, key: Keys | None = None) -> Sample:
        shown = self.columns[:14]
        donors = np.full(len(shown), row)
        if key is not None and self.views == "corrupt":
            donors = self._donors(len(prepared), np.array([row]), key)[0, : len(shown)]
        table = schema.as_table(items.take(donors), self.source, self.named)
        names = find_columns(table.column_names, [column["name"] for column in shown])
        found = [table[name][at].as_py() for at, name in enumerate(names)]
        texts = (f"{cell:.4g}" if isinstance(cell, float) else cell for cell in found)
        return Sample(
            " · ".join(f"{c['name']}: {text}" for c, text in zip(shown, texts, strict=True))
        )

    def whole(self, item: Items, side: int) -> Sample:
        table = schema.as_table(item, self.source, self.named)
        names = find_columns(table.column_names, self.inputs[:MOST_SHOWN])
        return Sample(cells=[(name, cells.strings(table[name])[0].as_py()) for name in names])

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        return {"input": torch.randn(count, self._layout.width, generator=generator)}, [0]

    def outside_export(self) -> str:
        return (
            f"Standardise numbers and spread gaps and categories into {self._layout.width:,} "
            "float32 columns, by the values in run.json: model.onnx_inputs does it."
        )


def _quantiles(values: Floats, is_number: Mask) -> dict[str, list[float]]:
    """Knots for the continuous slots. A critic is far easier to fit on normal marginals."""
    if len(values) < 1000:
        return {}
    levels = torch.special.ndtr(torch.from_numpy(_SCORES)).numpy()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        knots = np.nanquantile(values[:50_000], levels, axis=0).T
    usable = is_number & (np.diff(knots) > 0).all(1)
    return {str(slot): knots[slot].tolist() for slot in np.flatnonzero(usable)}


def _normal_scores(values: Floats, knots: list[float]) -> Floats:
    """Linear between the knots. Beyond them the last slope goes on, for three more units."""
    wider = [7 * knots[0] - 6 * knots[1], *knots, 7 * knots[-1] - 6 * knots[-2]]
    return np.asarray(np.interp(values, wider, [-6.0, *_SCORES, 6.0]))
