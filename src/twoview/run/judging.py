"""The last step of `fit`: the run's classifier, its verdict, and what its report shows."""

from dataclasses import replace

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import pick
from twoview.errors import InputError
from twoview.evaluation.audit import audit
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.health import Matching, health
from twoview.evaluation.verdict import verdict
from twoview.kinds.frozen import HasFrozen
from twoview.representations.pretrained import pretrained_in
from twoview.run import blending
from twoview.run.classifying import classifier
from twoview.run.label_checks import usable_labels
from twoview.run.predicting import conclude, keep_predictor
from twoview.run.run import Run
from twoview.training.job import Job

FEW_LABELS, SPREAD_OVER = 200, 4000
MOST_LABELS = 4000  # That the verdict and the kept predictor use


def _comparison(run: Run, job: Job, pool: Rows | None) -> Comparison | str:
    """Or the reason why there can be none."""
    data = job.source.data
    if data.labels is None:
        return "There are no labels to judge by."
    if run.stopped:
        return "Probes need a finished run."
    try:
        labels = usable_labels(data)
    except InputError as error:
        return str(error)
    most = max(job.affordable(MOST_LABELS), 400)
    rows = labels.sample(most)
    if run.record.seen is not None and run.record.seen.any():  # Only held-out items may be scored
        rows = np.union1d(
            rows, pick(labels.known[np.isin(labels.known, job.plan.held_out)], most // 4)
        )
    embedding = run.representation()
    if pool is not None and pretrained_in(embedding):  # Other items would need a second pass
        rows = np.union1d(np.intersect1d(rows, pool), labels.sample(FEW_LABELS))
    found = run.subject().compare(
        job.source, rows, job.affordable(500), training_data=True, pool=pool
    )
    others = pick(len(data), job.affordable(SPREAD_OVER)) if pool is None else pool
    keep_predictor(run, classifier(embedding, job.source, found, others), data, run.kept)
    return found


def _details(run: Run, job: Job, pool: Rows | None) -> list[str]:
    kind, critic, details = run.kinds[0], run.model.critic, []
    if run.default and pool is not None and (blend := blending.blend_in(run.default)):
        second = pretrained_in(blend)
        details.append(
            f"The embedding blends the contrastive part (weight {blend.weights[0]:.2f}) with "
            f"{second.frozen.describe() if second else kind.simple_name} ({blend.weights[1]:.2f}), "
            f"and takes neighbours from {len(pool):,} of the {job.plan.items:,} items."
        )
    if unknown := run.representation().unknown(job.source.side(0)):
        details.append(f"{unknown:,} of the items are empty or hold nothing known.")
    if run.model.paired and critic and critic.information:
        details.append(f"Held-out mutual information: {critic.information:.2f} nats.")
    return details


def judge(
    run: Run,
    job: Job,
    untrained: Matching | None,
    default: blending.Default,
    notes: list[str],
    report: bool,
) -> None:
    kind, pool, offline = run.kinds[0], default.pool, default.offline
    found = _comparison(run, job, pool)
    result = verdict(
        health(run.model, job, untrained), found, run.method, notes + _details(run, job, pool)
    )
    compared = found if isinstance(found, Comparison) and result.scores else None
    if compared:
        start = run.baselines[0] if run.baselines else run.model.embedding("auto")
        result = replace(result, audit=audit(job, compared, start))
    if floored := run.history.get("floored"):
        share = np.mean(floored[-20:])
        result.diagnostics.append(f"{share:.0%} of anchors sat on the debiased loss's floor.")
    if offline:
        result.details.insert(0, f"It was trained from scratch, since {offline}.")
        result.advice.append("fit again with a network: a pretrained encoder usually adds much.")
    elif isinstance(kind, HasFrozen) and kind.frozen and not (kind.pretrained or default.wanted):
        way = "the default options" if run.plan.rule == "augment" else "--encoder pretrained"
        result.advice.append(
            "no pretrained encoder was compared, and on everyday photographs and text one usually "
            f"adds much: fit with {way}."
        )
    rows = pick(len(job.source.data), max(job.affordable(2000), 100)) if pool is None else pool
    conclude(run, result, job.source.data, job.source, rows, compared, report and not run.stopped)
