"""With labels: are the pairs the right ones for this task?"""

from typing import Any

import numpy as np
import torch

from twoview.data.items import Rows
from twoview.evaluation.probes import Scaling
from twoview.evaluation.trials import Trial
from twoview.fitting.baselines import Contest, compact, pick
from twoview.fitting.finishing import affordable
from twoview.model.core import START, Model
from twoview.multiview import redundancy
from twoview.pairs import Source

HARMFUL = 0.25  # The share of the lead over guessing that a transform may cost


def targets(values: Any, for_classes: bool) -> Any:
    return (values[:, None] == np.unique(values)).astype(float) if for_classes else values[:, None]


def pair_redundancy(source: Source, rows: Rows, trial: Trial) -> redundancy.Redundancy:
    sides = zip(source.kinds, source.prepared, strict=True)
    x, z = (compact(kind.simple(prepared, rows))[0] for kind, prepared in sides)
    return redundancy.measure(x, z, targets(trial.values, trial.for_classes), trial.groups)


def _part(trial: Trial, places: Rows) -> Trial:
    return Trial(
        trial.values[places], trial.for_classes, trial.groups[places], np.ones(len(places), bool)
    )


def _false_negatives(values: Any) -> str:
    counts = np.bincount(values.astype(int))
    share = (counts * (counts - 1)).sum() / (len(values) * (len(values) - 1))
    return (
        f"Among the labelled items, {share:.1%} of negatives share the anchor's class: "
        f"with objective debiased, use class_prior {min(share, 0.99):.2g}."
    )


@torch.no_grad()
def _transforms(model: Model, source: Source, rows: Rows, trial: Trial) -> str:
    """Does a transformed item still show its label? A trained encoder would hide the harm."""
    kind, prepared = source.kinds[0], source.prepared[0]
    keys = np.random.default_rng(0).integers(1 << 64, size=len(rows), dtype=np.uint64)
    trial = trial.split(None, 5)

    def marks(features: Any) -> Any:
        return trial.marks(Scaling.of(features, trial.for_classes)(features))

    def viewed(variant: Any) -> Any:
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // 128))
        batches = (variant.view(prepared, rows[part], keys[part]) for part in parts)
        return (
            torch.cat([model.of_batch(START, b.to(model.network.device)) for b in batches])
            .cpu()
            .numpy()
        )

    plain = marks(model.of_rows(START, prepared, rows))
    lead = trial.score(plain).value - (1 / len(np.unique(trial.values)) if trial.for_classes else 0)
    losses = {
        name: trial.score(plain - marks(viewed(one))) for name, one in kind.transforms().items()
    }
    worst = max(losses, key=lambda name: losses[name].value)
    cost = f"{worst} costs a probe {100 * losses[worst].value:.0f} points"
    if losses[worst].low > 0 and losses[worst].value > HARMFUL * lead:
        return f"The views may destroy the label: {cost}. Try views without it."
    return f"No transform in the views clearly destroys the label ({cost}, the most of any)."


def audit(model: Model, source: Source, found: Contest) -> list[str]:
    trial, lines = found.trial, []
    if trial.for_classes and len(found.rows) > 1 and model.plan.rule != "labelled":
        lines.append(_false_negatives(trial.values))
    places = pick(len(found.rows), 1000 if model.paired else affordable(model, 300))
    rows, trial = found.rows[places], _part(trial, places)
    if len(rows) < redundancy.LEAST_LABELS or len(np.unique(trial.groups)) < 5:
        return lines
    if model.paired:
        lines.append(f"Redundancy: {pair_redundancy(source, rows, trial)}")
    elif model.plan.steps and source.kinds[0].views not in ("none", "custom"):
        lines.append(_transforms(model, source, rows, trial))
    return lines
