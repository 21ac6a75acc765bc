"""What the page is made from."""

from dataclasses import dataclass

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.data.items import pick
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.splits import Splits, Versions
from twoview.evaluation.verdict import Verdict
from twoview.kinds.abilities import Sample, Shows
from twoview.representations.base import Representation
from twoview.representations.contrastive import EMBEDDING
from twoview.training.job import Job
from twoview.training.monitor import History

MAPPED, SHOWN, LONGEST_TEXT, THUMBNAIL = 400, 5, 240, 64


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict
    facts: dict[str, str]
    history: History
    chance: float
    ids: list[str]
    labels: list[str]
    samples: list[Sample]
    vectors: Floats
    views: list[list[Sample]]  # For a few items: the item, then its views or its partner
    paired: bool
    splits: Splits | None
    features: dict[str, Versions]  # Of the labelled items: the embedding and its best rivals


def _small(sample: Sample) -> Sample:
    text = sample.text[:LONGEST_TEXT] + "…" * (len(sample.text) > LONGEST_TEXT)
    if sample.picture is None:
        return sample._replace(text=text)
    step = max(max(sample.picture.shape) // THUMBNAIL, 1)
    return sample._replace(picture=sample.picture[::step, ::step].copy())


def _facts(job: Job, history: History) -> dict[str, str]:
    plan, kinds = job.plan, job.source.kinds
    facts = {"Data": f"{plan.items:,} items: {kinds[0].describe()}"}
    if len(kinds) == 2:
        facts["Paired with"] = kinds[1].describe()
    facts["Model"] = f"encoder {kinds[0].network}, seed {plan.seed}"
    if plan.steps:
        facts["Training"] = (
            f"{plan.objective}, {plan.steps:,} steps of {plan.batch_size:,} pairs "
            f"in {history['seconds'][-1]:.0f} s; {len(plan.held_out):,} items held out"
        )
    return facts


def gather(
    job: Job,
    embedding: Representation,
    verdict: Verdict,
    history: History,
    chance: float,
    found: Comparison | None,
    pool: Rows | None,
) -> Evidence:
    source, data, rng = job.source, job.source.data, np.random.default_rng(0)
    rows, paired = (
        pick(len(data) if pool is None else pool, max(job.affordable(MAPPED), 100)),
        len(source.kinds) == 2,
    )

    def sample(row: int, side: int = 0, key: int | None = None) -> Sample:
        keys, kind = None if key is None else np.array([key], np.uint64), source.kinds[side]
        if not isinstance(kind, Shows):
            return Sample()
        return _small(kind.sample(data.sides[side], source.prepared[side], row, keys))

    views = []
    for row in rng.permutation(rows)[:SHOWN]:
        key = 2 * int(rng.integers(1 << 62))
        if paired:
            views.append([sample(row), sample(row, 1)])
        elif source.kinds[0].views not in ("none", "custom"):
            views.append([sample(row), sample(row, 0, key), sample(row, 0, key + 1)])

    candidates = found.candidates if found and verdict.scores else {}
    names = sorted(candidates, key=lambda name: (name != EMBEDDING, -verdict.scores[name][0]))
    return Evidence(
        verdict=verdict,
        facts=_facts(job, history),
        history=history,
        chance=chance,
        ids=data.take(rows).ids,
        labels=[data.labels.shown(row) if data.labels else "" for row in rows],
        samples=[sample(row) for row in rows],
        vectors=embedding.dense(source.side(0), rows),
        views=views,
        paired=paired,
        # With few labels, a baseline is no match for an embedding that trained on many.
        splits=found.splits if found and names and not found.trained_labels else None,
        features={name: candidates[name].versions for name in names[:3]},
    )
