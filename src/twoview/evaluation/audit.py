"""With labels: are the pairs the right ones for this task?"""

import numpy as np
import torch

from twoview.aliases import Floats, Rows
from twoview.data.items import pick
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.probes import Scaling, compact
from twoview.evaluation.splits import Splits
from twoview.kinds.abilities import HasTransforms
from twoview.kinds.base import AnyKind
from twoview.multiview import redundancy
from twoview.pairs import Source
from twoview.representations.base import Representation, device_of
from twoview.training.job import Job

HARMFUL = 0.25  # The share of the lead over guessing that a transform may cost


def pair_redundancy(source: Source, rows: Rows, groups: Rows) -> redundancy.Redundancy:
    labels, sides = source.data.labels, zip(source.kinds, source.prepared, strict=True)
    assert labels is not None
    x, z = (compact(kind.simple(prepared, rows), 200) for kind, prepared in sides)
    values = labels.values[rows, None]
    targets = values if labels.classes is None else (values == np.unique(values)).astype(float)
    return redundancy.measure(x, z, targets, groups)


def _false_negatives(values: Floats) -> str:
    counts = np.bincount(values.astype(int))
    share = (counts * (counts - 1)).sum() / (len(values) * (len(values) - 1))
    return (
        f"Among the labelled items, {share:.1%} of negatives share the anchor's class: "
        f"with objective debiased, use class_prior {min(share, 0.99):.2g}."
    )


@torch.no_grad()
def _transforms(encoder: Representation, source: Source, rows: Rows, splits: Splits) -> str:
    """Whether a transformed item still shows its label to this encoder."""
    kind, prepared = source.kinds[0], source.prepared[0]
    keys = np.random.default_rng(0).integers(1 << 64, size=len(rows), dtype=np.uint64)

    def scores(features: Floats) -> Floats:
        scaled = Scaling.of(features, splits.for_classes)(features)
        return splits.item_scores([(scaled, splits.testable)])

    def viewed(variant: AnyKind) -> Floats:
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // 128))
        batches = (variant.view(prepared, rows[p], keys[p]).to(device_of(encoder)) for p in parts)
        return torch.cat([*map(encoder.of_batch, batches)]).cpu().numpy()

    plain = scores(encoder.dense(source.side(0), rows))
    lead = splits.score(plain).value - (1 / splits.classes if splits.for_classes else 0)
    variants = kind.transforms() if isinstance(kind, HasTransforms) else {kind.views: kind}
    losses = {name: splits.gain(plain, scores(viewed(one))) for name, one in variants.items()}
    worst = max(losses, key=lambda name: losses[name].value)
    cost = f"{worst} costs a probe {max(100 * losses[worst].value, 0):.0f} points"
    if losses[worst].low > 0 and losses[worst].value > HARMFUL * lead:
        return f"The views may destroy the label: {cost}. Try views without it."
    return f"No transform in the views clearly destroys the label ({cost}, the most of any)."


def audit(job: Job, found: Comparison, untrained: Representation) -> list[str]:
    """The transforms are judged by the `untrained` encoder, since training hides their harm."""
    source, plan, splits, lines = job.source, job.plan, found.splits, []
    softmax = job.objective.link == "softmax"
    if splits.for_classes and plan.steps and softmax and plan.rule != "labelled":
        lines.append(_false_negatives(splits.values))
    paired = len(source.kinds) == 2
    places = pick(len(found.rows), 1000 if paired else job.affordable(300))
    rows, scope = found.rows[places], splits.scope.take(places)
    if len(rows) < redundancy.LEAST_LABELS or len(np.unique(scope.groups)) < 5:
        return lines
    if paired:
        lines.append(f"Redundancy: {pair_redundancy(source, rows, scope.groups)}")
    elif plan.steps and source.kinds[0].views not in ("none", "custom"):
        part = Splits(splits.values[places], splits.for_classes, scope, places >= 0).draw(None, 5)
        lines.append(_transforms(untrained, source, rows, part))
    return lines
