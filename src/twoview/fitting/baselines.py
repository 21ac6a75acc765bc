"""The embedding and its simple rivals, made for the same labelled items."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from twoview.data.items import Dataset, Rows
from twoview.data.labels import Labels
from twoview.errors import InputError
from twoview.evaluation.probes import Scaling, fit_probe, principal_axes
from twoview.evaluation.trials import Trial, guess
from twoview.evaluation.verdict import EMBEDDING, GUESSING
from twoview.fitting.splitting import linked
from twoview.model.core import SIMPLE, START, Classifier, Model, Recipe, look_up
from twoview.multiview import canonical
from twoview.pairs import Source

REDUCED_SIZES = (16, 100)
FEW_A_CLASS = 5
MOST_CLASSES = 1000


def pick(rows: Any, most: int, seed: int = 0) -> Rows:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def labelled_rows(labels: Labels, most: int) -> Rows:
    """A sample of the labelled items in which no class is lost."""
    if len(labels.classes or ()) > MOST_CLASSES:
        raise InputError(
            f"The labels have more than {MOST_CLASSES:,} classes: check the column, "
            "or give --target numbers if they are measurements."
        )
    known = np.random.default_rng(0).permutation(labels.known)
    if labels.classes is None or len(known) <= most:
        return np.sort(known[:most])
    firsts = np.unique(labels.values[known], return_index=True)[1]
    return np.union1d(known[:most], known[firsts])


def compact(features: Any, most: int = 200) -> tuple[Any, Any]:
    """Dense features of modest width, and the axes that gave them."""
    if features.shape[1] <= most and not issparse(features):
        return features, None
    axes = principal_axes(features, most)
    return features @ axes, axes


def _linear_maps(model: Model, source: Source, pool: Rows) -> tuple[Any, dict[str, Any]]:
    """The simple features of the pool, and the projections of them that need no labels."""
    kind, simple = model.kinds[0], model.of_rows(SIMPLE, source.prepared[0], pool)
    maps: dict[str, Any] = {kind.simple_name: None}
    reduced, axes = simple, None
    if sizes := [size for size in REDUCED_SIZES if size < min(simple.shape)]:
        axes = principal_axes(simple, sizes[-1])
        maps |= {f"{kind.reduced_name} {size}": axes[:, :size].copy() for size in sizes}
        if issparse(simple) or simple.shape[1] > 300:
            reduced = simple @ axes
    if (
        len(source.kinds) == 2
        and not model.network.objective.closed_form
        and len(pool) > 20
        and not issparse(reduced)
    ):
        other = compact(model.of_rows(SIMPLE, source.prepared[1], pool, 1), 100)[0]
        found = canonical.solve(reduced.astype(float), other.astype(float), 64, None, None, 0)
        weights = found.weights[0] * canonical.emphasis(found.held_out.clip(0))
        maps["CCA"] = (weights if reduced is simple else axes @ weights).astype(np.float32)
    return simple, maps


@dataclass(frozen=True)
class Contest:
    """Representations of the labelled `rows`."""

    rows: Rows
    trial: Trial
    recipes: dict[str, Recipe]
    features: dict[str, Any]

    def marks(self, trial: Trial) -> dict[str, Any]:
        found = {name: trial.marks(features) for name, features in self.features.items()}
        return found | {GUESSING: trial.marks(self.features[EMBEDDING], guess)}

    def few(self) -> Trial:
        """The splits of the verdict, with as few labels as its users tend to have."""
        classes = len(np.unique(self.trial.values)) if self.trial.for_classes else 10
        return self.trial.split(max(FEW_A_CLASS, 20 // classes), 10 if classes <= 30 else 5)

    def best(self) -> str:
        """The embedding, unless a baseline is clearly better with all the labels."""
        count = len(self.rows)
        classes = len(np.unique(self.trial.values)) if self.trial.for_classes else 10
        trial = replace(self.trial, balanced=False)
        trial = trial.split(
            max(1000 // classes, FEW_A_CLASS), 10 if count < 200 else 5 if count < 600 else 1
        )
        if not trial.splits:
            return EMBEDDING
        ours = trial.marks(self.features[EMBEDDING])
        leads = {
            n: trial.score(trial.marks(f) - ours)
            for n, f in self.features.items()
            if n != EMBEDDING
        }
        # One standard error is a lower bar than the verdict's, since one of them must be used.
        clear = [
            name
            for name, lead in leads.items()
            if lead.value > (lead.value - lead.low) / 2 and lead.value > 0
        ]
        return max(clear, key=lambda name: leads[name].value, default=EMBEDDING)

    def classifier(self, name: str, labels: Labels) -> Classifier:
        probe = fit_probe(self.features[name], self.trial.values, self.trial.for_classes)
        return Classifier(self.recipes[name], probe, labels.classes, len(self.rows))


def contest(model: Model, source: Source, rows: Rows, unlabelled: int = 500) -> Contest:
    """Scalings and projections are fitted on other items too, as the embedding was."""
    data, labels, prepared = source.data, source.data.labels, source.prepared[0]
    assert labels is not None
    for_classes, recipes, features = labels.classes is not None, {}, {}
    sources = {EMBEDDING: model.embedding}
    if model.start is not None:
        sources["frozen encoder" if model.kinds[0].pretrained else "untrained encoder"] = START
    pool = np.union1d(rows, pick(len(data), max(unlabelled - len(rows), 0)))
    for name, what in sources.items():
        found = model.of_rows(what, prepared, pool, dim=model.options["dim"])
        recipes[name] = Recipe(name, what, Scaling.of(found, for_classes))
        features[name] = recipes[name](found[np.searchsorted(pool, rows)])

    wide = model.of_rows(SIMPLE, prepared, rows)
    many = 10_000 if issparse(wide) else int(np.clip(4e6 // wide.shape[1], 500, 10_000))
    simple, maps = _linear_maps(model, source, pick(len(data), many))
    for name, axes in maps.items():
        scaling = Scaling.of(simple if axes is None else simple @ axes, for_classes)
        recipes[name] = Recipe(name, SIMPLE, scaling, axes)
        features[name] = recipes[name](wide)

    prints = source.fingerprints[0][rows]
    keys = (None if key is None else key[rows] for key in (data.groups, data.same))
    # Where the inputs take few values, equal ones are no copies.
    groups = linked(len(rows), prints if len(np.unique(prints)) > len(rows) / 4 else None, *keys)
    trial = Trial(
        labels.values[rows], for_classes, groups, ~look_up(model.seen.labelled, prints)[0]
    )
    return Contest(rows, trial, recipes, features)


def contest_on_sample(model: Model, data: Dataset, rows: Rows, others: int) -> Contest:
    """Prepares only the labelled `rows` and a sample of the other items."""
    kept = np.union1d(rows, pick(len(data), others if model.kinds[0].item_bytes < 1e6 else 200))
    return contest(model, model.source(data.take(kept)), np.searchsorted(kept, rows), 2000)
