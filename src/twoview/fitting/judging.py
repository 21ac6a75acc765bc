"""Measuring a fitted model, for the verdict."""

from dataclasses import asdict

import numpy as np
import torch

from twoview.evaluation import verdict
from twoview.evaluation.health import Fit, Health, effective_rank, singular_values, spread
from twoview.evaluation.verdict import Verdict
from twoview.fitting.audit import audit
from twoview.fitting.baselines import MOST_CLASSES, Contest, contest, labelled_rows
from twoview.fitting.finishing import affordable, projected
from twoview.fitting.learning import Lesson
from twoview.model.core import Model
from twoview.multiview.statistics import Estimate
from twoview.pairs import Draw, Source

CHECKED_PAIRS = 256
FEWEST_TESTED = 6
MOST_LABELS = 4000  # That the verdict and the kept predictor use


def _draw(model: Model, lesson: Lesson) -> Draw:
    rows = lesson.plan.reporting_rows or lesson.rows
    return lesson.rule(rows, affordable(model, CHECKED_PAIRS) if model.plan.steps else 64).draw(0)


@torch.no_grad()
def pairing(model: Model, lesson: Lesson) -> Fit:
    draw, objective = _draw(model, lesson), model.network.objective
    outputs = torch.cat([model.network(views) for views in lesson.pieces(draw)])
    loss = objective.loss(outputs, lesson.known(draw))["loss"]
    first, second = outputs.unbind(1)
    if objective.link is None:  # Its outputs are predictions, not the heads' own
        first, second = projected(model, lesson, draw, plain=False)
    scores = objective.factors(first, 0) @ objective.factors(second, 1).T
    ids = draw.ids if draw.labels is None else draw.labels
    return Fit.of(float(loss), scores.cpu().numpy(), first.nan_to_num().cpu().numpy(), ids)


def health(model: Model, lesson: Lesson, untrained: Fit) -> Health:
    pairs = len(_draw(model, lesson).first)
    rows = lesson.sample(affordable(model, 512) if model.plan.steps else 64)
    vectors = np.nan_to_num(model.of_rows("auto", lesson.source.prepared[0], rows))
    varies = spread(vectors)
    return Health(
        pairs=pairs,
        held_out=bool(lesson.plan.held_out),
        has_negatives=model.network.objective.link is not None,
        chance=model.network.objective.chance(pairs),
        trained=pairing(model, lesson) if model.history or model.paired else untrained,
        untrained=untrained,
        spread=varies,
        effective_rank=effective_rank(singular_values(vectors - vectors.mean(0)))
        if varies > 1e-6
        else 0.0,
        dimensions=vectors.shape[1],
    )


def learn_labels(model: Model, source: Source) -> Contest | None:
    """Give the model a predictor, if there are labels that a probe can take."""
    labels = source.data.labels
    if labels is None or not len(labels.known) or len(labels.classes or ()) > MOST_CLASSES:
        return None
    rows = labelled_rows(labels, max(affordable(model, MOST_LABELS), 400))
    found = contest(model, source, rows, affordable(model, 500))
    model.classifier = found.classifier(found.best(), labels)
    return found


def judge(
    model: Model, lesson: Lesson, untrained: Fit, found: Contest | None, notes: list[str]
) -> Verdict:
    kind, checks = model.kinds[0], health(model, lesson, untrained)
    details = checks.lines() + notes
    if unknown := kind.unknown(lesson.source.prepared[0]):
        details.append(f"{unknown:,} of the items are empty or hold nothing known.")
    if model.classifier:
        details.append(f"The run keeps a predictor from {model.classifier.basis}.")
    why = "There are no labels to judge by."
    if lesson.source.data.labels is not None:
        why = f"Probes need a finished run and at most {MOST_CLASSES:,} classes."
    status, headline, advice = verdict.without_labels(checks, why)
    metric, scores, audited = "", {}, []
    if found is not None and not checks.collapsed:
        trial = found.few()
        tested = {row for _, test in trial.splits for row in test}
        if len(tested) < FEWEST_TESTED or len(np.unique(trial.values)) < 2:
            why = "There are too few labels, other than those it trained on, to judge by."
            status, headline, advice = verdict.without_labels(checks, why)
        else:
            marks = found.marks(trial)
            status, headline, advice = verdict.with_labels(trial, marks)
            metric, scores = trial.metric, {name: list(trial.score(m)) for name, m in marks.items()}
            audited = audit(model, lesson.source, found)
    if model.paired and model.critic and model.critic.information:
        details.append(
            f"Held-out mutual information: {Estimate(*model.critic.information):.2f} nats."
        )
    if floored := model.history.get("floored"):
        details.append(f"{np.mean(floored[-20:]):.0%} of anchors sat on the debiased loss's floor.")
    steps = [advice]
    if kind.has_pretrained_rival and not kind.pretrained:
        steps.append(
            "no pretrained encoder was compared, and on everyday photographs and text one usually "
            "wins: `twoview fit DATA -o RUN --encoder pretrained`."
        )
    return Verdict(status, headline, steps, asdict(checks), details, metric, scores, audited)
