"""Collecting the samples and figures that the report shows."""

import numpy as np

from twoview.evaluation.verdict import EMBEDDING
from twoview.fitting.baselines import Contest, pick
from twoview.fitting.finishing import affordable
from twoview.fitting.learning import Lesson
from twoview.kinds.base import Sample
from twoview.model.core import Model
from twoview.report.evidence import Evidence

MAPPED, SHOWN, LONGEST_TEXT, THUMBNAIL = 400, 5, 240, 64


def _small(sample: Sample) -> Sample:
    text = sample.text[:LONGEST_TEXT] + "…" * (len(sample.text) > LONGEST_TEXT)
    if sample.picture is None:
        return sample._replace(text=text)
    step = max(max(sample.picture.shape) // THUMBNAIL, 1)
    return sample._replace(picture=sample.picture[::step, ::step].copy())


def gather_evidence(model: Model, lesson: Lesson, found: Contest | None) -> Evidence:
    source, plan, verdict = lesson.source, model.plan, model.verdict
    assert verdict is not None
    data, rng = source.data, np.random.default_rng(0)
    rows = pick(len(data), max(affordable(model, MAPPED), 100))

    def sample(row: int, side: int = 0, key: int | None = None) -> Sample:
        keys = None if key is None else np.array([key], np.uint64)
        return _small(source.kinds[side].sample(data.sides[side], source.prepared[side], row, keys))

    views = []
    for row in rng.permutation(rows)[:SHOWN]:
        key = 2 * int(rng.integers(1 << 62))
        if model.paired:
            views.append([sample(row), sample(row, 1)])
        elif source.kinds[0].views not in ("none", "custom"):
            views.append([sample(row), sample(row, 0, key), sample(row, 0, key + 1)])

    seconds = model.history.get("seconds") or [0.0]
    facts = {"Data": f"{plan.items:,} items: {model.kinds[0].describe()}"}
    if model.paired:
        facts["Paired with"] = model.kinds[1].describe()
    facts["Model"] = f"{plan.objective}, encoder {model.kinds[0].network}, seed {plan.seed}"
    facts["Training"] = (
        f"{len(model.history.get('loss', ())):,} steps of {plan.batch_size:,} pairs "
        f"in {seconds[-1]:.0f} s; {len(plan.held_out):,} items held out"
    )
    rivals = sorted(
        verdict.scores.keys() & (found.features if found else {}),
        key=lambda n: -verdict.scores[n][0],
    )
    names = [EMBEDDING, *[name for name in rivals if name != EMBEDDING][:2]]
    return Evidence(
        verdict=verdict,
        facts=facts,
        history=model.history,
        chance=model.network.objective.chance(plan.batch_size),
        ids=data.take(rows).ids,
        labels=[data.labels.shown(row) if data.labels else "" for row in rows],
        samples=[sample(row) for row in rows],
        vectors=model.of_rows(model.embedding, source.prepared[0], rows, dim=model.options["dim"]),
        views=views,
        paired=model.paired,
        trial=found.trial if found and rivals else None,
        features={name: found.features[name] for name in names} if found and rivals else {},
    )
