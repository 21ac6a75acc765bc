"""What the page is made from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twoview.aliases import Floats, Mask, Rows
from twoview.data.items import pick
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.splits import Splits, Versions
from twoview.evaluation.verdict import Verdict
from twoview.kinds.abilities import Plays, Sample, Shows, Summarises
from twoview.labelling.accuracy import Accuracy
from twoview.labelling.classifier import Classifier, named
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.contrastive import EMBEDDING, SharedSpace, Towers
from twoview.training.monitor import History

MAPPED, SHOWN, LONGEST_TEXT, THUMBNAIL = 400, 5, 240, 64
HEARD = 5  # Seconds
MOST_TOPICS_SHOWN, LOADINGS = 12, 8


class Topic(NamedTuple):
    number: int
    size: int
    words: str  # What sets it apart, for kinds that have words or columns
    examples: list[str]  # The ids of its most typical items
    rows: list[int]  # Their positions


class Contents(NamedTuple):
    """What `explore` finds. All but `topics` have an entry for each item."""

    topics: list[Topic]
    members: Rows
    firsts: Rows  # The first item that it is a copy of, or itself
    outlying: Floats  # How far, or 0
    suspect: Mask
    likely: Floats  # The label's value that its neighbours suggest


class Item(NamedTuple):
    id: str
    label: str
    sample: Sample


class Canonical(NamedTuple):
    scores: Floats  # (items, 2)
    axes: tuple[str, str]
    loadings: list[
        list[tuple[str, float]]
    ]  # For each view, its columns' correlations with the score


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict
    facts: dict[str, str]
    history: History
    chance: float
    count: int
    explored: int
    topics: list[tuple[Topic, list[Item]]]
    topic_count: int
    findings: dict[str, tuple[int, list[list[Item]]]]  # Duplicates, outliers and suspects
    mapped: list[Item]
    groups: list[str]  # What each mapped item is coloured by
    by_class: bool
    vectors: Floats
    labels: str
    basis: str | None
    accuracy: Accuracy | None
    views: list[list[Sample]]  # For a few items: the item, then its views or its partner
    paired: bool
    canonical: Canonical | None
    splits: Splits | None
    features: dict[str, Versions]  # Of the labelled items: the embedding and its best rivals


def _sample(source: Source, row: int, side: int = 0, key: int | None = None) -> Sample:
    keys, kind = None if key is None else np.array([key], np.uint64), source.kinds[side]
    if not isinstance(kind, Shows):
        return Sample()
    sample = kind.sample(source.data.sides[side], source.prepared[side], row, keys)
    if sample.picture is None:
        return sample._replace(
            text=sample.text[:LONGEST_TEXT] + "…" * (len(sample.text) > LONGEST_TEXT)
        )
    step = max(max(sample.picture.shape) // THUMBNAIL, 1)
    return sample._replace(picture=sample.picture[::step, ::step].copy())


def _heard(source: Source, row: int, side: int = 0) -> Sample:
    """With its sound, if it has one. The map's items go without, to keep the page small."""
    sample, kind = _sample(source, row, side), source.kinds[side]
    if not isinstance(kind, Plays):
        return sample
    return sample._replace(sound=kind.sound(source.data.sides[side].take(np.array([row])), HEARD))


def _name(topic: Topic) -> str:
    words = topic.words.split(", ")[0].split()[:3]
    return f"{topic.number}: {' '.join(words)}" if words else f"Topic {topic.number}"


def _facts(model: Towers, history: History) -> dict[str, str]:
    plan, kinds = model.network.plan, model.kinds
    facts = {"Fitted on": f"{plan.items:,} items: {kinds[0].describe()}"}
    if len(kinds) == 2:
        facts["Paired with"] = kinds[1].describe()
    facts["Model"] = f"encoder {kinds[0].network}, seed {plan.seed}"
    if plan.steps:
        facts["Training"] = (
            f"{plan.objective}, {plan.steps:,} steps of {plan.batch_size:,} pairs "
            f"in {history['seconds'][-1]:.0f} s; {len(plan.held_out):,} items held out"
        )
    return facts


def _views(source: Source, rows: Rows, paired: bool) -> list[list[Sample]]:
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows)[:SHOWN]
    if paired:
        return [[_heard(source, row, side) for side in (0, 1)] for row in rows if source.kinds[1:]]
    if source.kinds[0].views in ("none", "custom"):
        return []
    keys = (2 * rng.integers(1 << 62, size=len(rows))).tolist()
    return [
        [_heard(source, row), *(_sample(source, row, 0, k) for k in (key, key + 1))]
        for row, key in zip(rows, keys, strict=True)
    ]


def _canonical(model: Towers, source: Source, rows: Rows) -> Canonical:
    sides, loadings = range(len(source.kinds)), []
    scores = [model.output(SharedSpace, side).dense(source.side(side), rows) for side in sides]
    for kind, prepared, score in zip(source.kinds, source.prepared, scores, strict=True):
        if isinstance(kind, Summarises):
            both = kind.simple(prepared, rows), score[:, :1]
            columns, first = ((one - one.mean(0)) / (one.std(0) + 1e-12) for one in both)
            found = (columns * first).mean(0)
            names = kind.simple_names
            loadings.append(
                [(names[at], float(found[at])) for at in np.argsort(-np.abs(found))[:LOADINGS]]
            )
    if len(scores) == 2:
        return Canonical(
            np.stack([one[:, 0] for one in scores], 1), ("first view", "second view"), loadings
        )
    return Canonical(
        np.pad(scores[0], ((0, 0), (0, 1)))[:, :2], ("component 1", "component 2"), loadings
    )


@dataclass(frozen=True)
class Reported:
    """The run that a report is about."""

    model: Towers
    embedding: Representation
    verdict: Verdict
    history: History
    classifier: Classifier | None


def gather(
    run: Reported,
    source: Source,
    rows: Rows,
    contents: Contents,
    found: Comparison | None,
    count: int,
    labels: str,
) -> Evidence:
    """`contents` are those of these rows, which are some of `count` items."""
    data, model = source.data.take(rows), run.model

    def item(at: int, remark: str = "", show: Callable[[Source, int], Sample] = _heard) -> Item:
        label = data.labels.shown(at) if data.labels else ""
        return Item(data.ids[at], label + remark, show(source, rows[at]))

    def likely(at: int) -> str:
        [label] = named(
            contents.likely[[at]], data.labels.classes if data.labels else None
        ).tolist()
        return (
            f", but looks like {label:.3g}"
            if isinstance(label, float)
            else f", but looks like {label}"
        )

    copies = np.flatnonzero(contents.firsts != np.arange(len(rows)))
    outliers = np.argsort(-contents.outlying)[: np.count_nonzero(contents.outlying)]
    suspects = np.flatnonzero(contents.suspect)
    findings = {
        "Near-duplicates": (
            len(copies),
            [[item(contents.firsts[at]), item(at)] for at in copies[:3]],
        ),
        "Outliers": (len(outliers), [[item(at)] for at in outliers[:6]]),
        "Labels that look wrong": (len(suspects), [[item(at, likely(at))] for at in suspects[:6]]),
    }
    mapped = pick(len(rows), MAPPED)
    shown = [item(at, show=_sample) for at in mapped]
    by_class = bool(data.labels and data.labels.classes) and 2 * sum(
        bool(one.label) for one in shown
    ) > len(shown)
    names = [*map(_name, contents.topics)]
    candidates = found.candidates if found and run.verdict.scores else {}
    rivals = sorted(candidates, key=lambda name: (name != EMBEDDING, -run.verdict.scores[name][0]))
    objective = model.network.objective
    return Evidence(
        verdict=run.verdict,
        facts=_facts(model, run.history),
        history=run.history,
        chance=objective.chance(model.network.plan.batch_size),
        count=count,
        explored=len(rows),
        topics=[(topic, [*map(item, topic.rows)]) for topic in contents.topics[:MOST_TOPICS_SHOWN]],
        topic_count=len(contents.topics),
        findings=findings,
        mapped=shown,
        groups=[one.label for one in shown]
        if by_class
        else [names[at] for at in contents.members[mapped]],
        by_class=by_class,
        vectors=run.embedding.dense(source.side(0), rows[mapped]),
        labels=labels,
        basis=run.classifier.basis if run.classifier else None,
        accuracy=run.classifier.accuracy if run.classifier else None,
        views=_views(source, rows, model.paired),
        paired=model.paired,
        canonical=_canonical(model, source, rows[mapped]) if objective.closed_form else None,
        # With few labels, a baseline is no match for an embedding that trained on many.
        splits=found.splits if found and rivals and not found.trained_labels else None,
        features={name: candidates[name].versions for name in rivals[:3]},
    )
