"""Everything that a run holds, and turning items into vectors with it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from twoview.data import shaping
from twoview.data.cells import name_key
from twoview.data.items import Dataset, Items, Rows
from twoview.encoders.base import Encoder
from twoview.errors import InputError
from twoview.evaluation.probes import Probe, Scaling
from twoview.evaluation.verdict import Verdict
from twoview.hardware import ahead
from twoview.kinds.base import Kind
from twoview.model.network import Network
from twoview.multiview.critic import Critic
from twoview.pairs import Source
from twoview.plan import Plan

SIMPLE, START, FACTORS = "simple", "start", "factors"  # What is given besides the embeddings


@dataclass(frozen=True)
class Reduction:
    """PCA down to `dim`."""

    centre: Any
    axes: Any


@dataclass(frozen=True)
class Recipe:
    """How a representation is made: something the model gives, perhaps projected, then scaled."""

    name: str
    source: str
    scaling: Scaling
    axes: Any = None

    def __call__(self, features: Any) -> Any:
        return self.scaling(features if self.axes is None else features @ self.axes)


@dataclass(frozen=True)
class Classifier:
    recipe: Recipe
    probe: Probe
    classes: list[Any] | None
    label_count: int

    @property
    def basis(self) -> str:
        return f"{self.label_count:,} labels, on: {self.recipe.name}"


@dataclass(frozen=True)
class Seen:
    """Sorted fingerprints of the training items that later scores must treat with care."""

    labelled: Any = None  # Their labels were trained on
    pairs: Any = None
    cross_fitted: Any = None  # The PMI of each of `pairs`, by a model that never saw it


def look_up(known: Any, prints: Any) -> tuple[Any, Any]:
    """Which fingerprints are among the sorted `known`, and where."""
    if known is None or not len(known):
        return np.zeros(len(prints), bool), np.zeros(len(prints), np.int64)
    places = np.searchsorted(known, prints.view(np.int64)).clip(max=len(known) - 1)
    return known[places] == prints.view(np.int64), places


@dataclass
class Model:
    options: dict[str, Any]
    digests: dict[str, str]  # Of the training data, so that a resume can tell if it changed
    roles: dict[str, str]
    plan: Plan
    kinds: list[Kind]
    network: Network
    embedding: str = "auto"
    history: dict[str, list[float]] = field(default_factory=dict)
    start: Encoder | None = None  # The first encoder before training
    reduction: Reduction | None = None
    critic: Critic | None = None
    seen: Seen = field(default_factory=Seen)
    verdict: Verdict | None = None
    classifier: Classifier | None = None

    @property
    def paired(self) -> bool:
        return len(self.kinds) == 2

    def to(self, device: torch.device) -> None:
        self.network.to(device)
        if self.start:
            self.start.to(device)

    def kind(self, side: int) -> Kind:
        return self.kinds[min(side, len(self.kinds) - 1)]

    def shaped(self, data: Dataset, side: int = 0) -> Dataset:
        """Data as it was read, cut and paired up as the training data was."""
        if self.options["window"] and self.kind(side).name == "signal":
            return shaping.windows(
                data, self.options["window"], self.options["stride"], self.kind(side).inputs
            )
        return data

    def with_pair(self, data: Dataset) -> Dataset:
        """Where both views came from one table, they do so again."""
        if data.pair is None and self.paired and data.items.form == "table":
            wanted = {name.casefold() for name in self.kinds[1].inputs}
            present = {name.casefold() for name in data.items.values.column_names}
            if (
                wanted
                and wanted <= present
                and wanted.isdisjoint(map(str.casefold, self.kinds[0].inputs))
            ):
                return replace(data, pair=data.items)
        return data

    def source(self, data: Dataset) -> Source:
        kinds = self.kinds[: len(data.sides)]
        return Source(data, kinds, [k.prepare(s) for k, s in zip(kinds, data.sides, strict=False)])

    def refuse_seen_label(self, column: Any) -> None:
        inputs = {name_key(name) for kind in self.kinds for name in kind.inputs}
        if isinstance(column, str) and name_key(column) in inputs:
            raise InputError(
                f"The model saw column {column!r} as an input, so it cannot be the label: "
                f"fit again with --label {column}, or choose another label."
            )

    def needs_critic(self) -> Critic:
        if self.critic is None:
            raise InputError(
                f"{self.plan.objective} never compares true pairs with false ones, so it estimates "
                "no density ratio: fit with another objective, such as logistic."
            )
        return self.critic

    def of_batch(self, what: str, batch: Any, side: int = 0, dim: int | None = None) -> Tensor:
        network, objective = self.network, self.network.objective
        if what == START:
            return (self.start or network.tower(0)).features(batch)
        if what == "auto" and not self.paired:
            return self._reduced(network.tower(0).features(batch))
        projected = network.project(batch, side)
        if what in ("auto", "direct"):
            return self._reduced(objective.space(projected, side), what == "auto")
        factors = objective.factors(projected, side)
        if what == FACTORS:
            return factors
        critic = self.needs_critic()
        features = critic.landmark_features if what == "landmark" else critic.eigen_features
        return features(factors.cpu(), side, dim)

    @torch.no_grad()
    def width(self, what: str, dim: int | None) -> int:
        kind = self.kinds[0]
        inputs, _ = kind.export_example(1, torch.Generator())
        batch = kind.from_export(*(values.to(self.network.device) for values in inputs.values()))
        return self.of_batch(what, batch, 0, dim).shape[1]

    def _reduced(self, vectors: Tensor, applies: bool = True) -> Tensor:
        if self.reduction is None or not applies:
            return vectors
        centre, axes = (
            torch.from_numpy(x).to(vectors.device) for x in vars(self.reduction).values()
        )
        return (vectors - centre) @ axes

    @torch.no_grad()
    def of_rows(
        self, what: str, prepared: Any, rows: Rows, side: int = 0, dim: int | None = None
    ) -> Any:
        kind, out = self.kind(side), None
        if what == SIMPLE:
            return kind.simple(prepared, rows)
        for part in kind.batches(prepared, rows):
            batch = kind.plain(prepared, rows[part]).to(self.network.device)
            found = self.of_batch(what, batch, side, dim).cpu().numpy()
            out = np.empty((len(rows), found.shape[1]), np.float32) if out is None else out
            out[part] = found
        return out

    def stream(
        self, parts: Iterable[Items], side: int, work: Callable[[Any, Rows], Any]
    ) -> Iterator[Any]:
        """`work(prepared, rows)` for each piece of each part, in bounded memory."""
        kind, unknown = self.kind(side), 0
        pieces = (
            items.slice(at, kind.part) for items in parts for at in range(0, len(items), kind.part)
        )
        threads = 2 if self.network.device.type == "cuda" else 1
        for prepared, count in ahead(
            lambda items: (kind.prepare(items), len(items)), pieces, threads
        ):
            unknown += kind.unknown(prepared)
            yield work(prepared, np.arange(count))
        if unknown:
            warnings.warn(
                f"{unknown:,} of the items are empty or hold nothing that the model has seen, "
                "so their vectors say nothing.",
                stacklevel=2,
            )

    def vectors(
        self, items: Items, what: str | None = None, side: int = 0, dim: int | None = None
    ) -> Any:
        chosen, out, filled = what or self.embedding, None, 0
        for part in self.stream(
            [items], side, lambda ready, rows: self.of_rows(chosen, ready, rows, side, dim)
        ):
            if len(part) == len(items):
                out = part
                continue
            out = np.empty((len(items), part.shape[1]), np.float32) if out is None else out
            out[filled : filled + len(part)] = part
            filled += len(part)
        return out
