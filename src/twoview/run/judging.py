"""The last step of `fit`: the run's classifier, its verdict, and what its report shows."""

from dataclasses import replace

import numpy as np

from twoview.data.items import pick
from twoview.errors import InputError
from twoview.evaluation.audit import audit
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.health import Matching, health
from twoview.evaluation.verdict import verdict
from twoview.kinds import has_pretrained
from twoview.kinds.abilities import HasVocabulary
from twoview.labelling.classifier import Classifier
from twoview.report import evidence
from twoview.run.run import Run, usable_labels
from twoview.training.job import Job

MOST_LABELS = 4000  # That the verdict and the kept predictor use


def _comparison(run: Run, job: Job) -> Comparison | str:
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
    found = run.subject().compare(job.source, rows, job.affordable(500), training_data=True)
    run.keep(Classifier.of(found, labels.classes), data)
    return found


def _details(run: Run, job: Job) -> list[str]:
    kind, critic, details = run.kinds[0], run.model.critic, []
    if isinstance(kind, HasVocabulary) and (unknown := kind.unknown(job.source.prepared[0])):
        details.append(f"{unknown:,} of the items are empty or hold nothing known.")
    if run.classifier:
        details.append(f"The run keeps a predictor from {run.classifier.basis}.")
    if run.model.paired and critic and critic.information:
        details.append(f"Held-out mutual information: {critic.information:.2f} nats.")
    if floored := run.history.get("floored"):
        details.append(f"{np.mean(floored[-20:]):.0%} of anchors sat on the debiased loss's floor.")
    return details


def judge(run: Run, job: Job, untrained: Matching | None, notes: list[str], report: bool) -> None:
    kind, found = run.kinds[0], _comparison(run, job)
    result = verdict(
        health(run.model, job, untrained), found, run.method, notes + _details(run, job)
    )
    compared = found if isinstance(found, Comparison) and result.scores else None
    if compared:
        start = run.baselines[0] if run.baselines else run.model.embedding("auto")
        result = replace(result, audit=audit(job, compared, start))
    if has_pretrained(kind.name) and not kind.pretrained:
        result.advice.append(
            "no pretrained encoder was compared, and on everyday photographs and text one usually "
            "wins: `twoview fit DATA -o RUN --encoder pretrained`."
        )
    run.verdict = result
    if report and not run.stopped:
        chance = run.model.network.objective.chance(job.plan.batch_size)
        run.report = evidence.gather(
            job, run.representation(), result, run.history, chance, compared
        )
