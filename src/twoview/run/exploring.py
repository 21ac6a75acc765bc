"""What is in the data: topics, near-duplicates, outliers, and labels that are probably wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twoview.aliases import Floats, Mask, Rows
from twoview.data.items import Dataset, pick
from twoview.data.labels import Labels
from twoview.errors import InputError
from twoview.evaluation.identity import identify
from twoview.evaluation.scoring import TrainingRecord, scoring_rule
from twoview.kinds.abilities import HasColumns, HasWords, Resembles, Summarises
from twoview.kinds.base import Prepared
from twoview.labelling import topics
from twoview.labelling.calibrating import Learner, likeliest_power, outputs, sharpened
from twoview.labelling.duplicates import first_copies
from twoview.labelling.strangeness import DISTANT, MOST_ITEMS, Strangeness, fit_strangeness
from twoview.pairs import Source
from twoview.report.evidence import Contents, Topic
from twoview.representations.base import Representation, pieces
from twoview.run import blending
from twoview.run.browsing import Columns
from twoview.run.pooling import Pooled

MOST_POOLED, MOST_LABELS, MOST_TOPICS = 10_000, 4000, 1000
OUTLYING = 3.0  # Standard deviations of strangeness
UNLIKELY = 0.35  # A label's probability over the likeliest one's, below which it is suspect
EXAMPLES, FEWEST_A_CLASS = 5, 5
FEWEST_BROWSED = 8  # Topics. To someone who looks for classes, two that are merged hide one


class Exploration(Columns):
    """Columns with an entry for each item. `topics` has each topic's size, words and examples."""

    topics: list[Topic]


class _Found(NamedTuple):
    topics: Rows
    distances: Floats  # From the topic's centre
    strangeness: Floats
    likeness: Floats


def _likeness(given: Prepared, rows: Rows) -> Floats:
    if isinstance(given.kind, Resembles):
        return given.kind.likeness(given.values, rows)
    features = given.kind.simple(given.values, rows)
    axes = np.random.default_rng(0).normal(size=(features.shape[1], 32))
    return np.asarray(features @ axes, np.float32)


def _suspects(found: Floats, labels: Labels) -> Mask:
    """From each labelled item's probabilities or number, by a model that did not learn from it."""
    rows, suspect = np.flatnonzero(~np.isnan(found[:, 0])), np.zeros(len(found), bool)
    found, values = found[rows], labels.values[rows]
    if labels.classes is None and len(rows):
        errors = np.abs(found[:, 0] - values)
        suspect[rows] = errors > max(5 * np.median(errors), 0.5 * values.std())
    elif len(rows):
        codes, some = values.astype(int), pick(len(rows), 1000)
        found = sharpened(found, max(likeliest_power(found[some], values[some], (1, 0.5)), 1))
        # With fewer labels, a class's right ones often look wrong too.
        known = np.bincount(codes)[codes] >= FEWEST_A_CLASS
        suspect[rows] = known & (found[np.arange(len(rows)), codes] < UNLIKELY * found.max(1))
    return suspect


def _learner(source: Source, rows: Rows, pooled: Pooled) -> Learner:
    """From the labels of these rows, which are those of the pool."""
    assert source.data.labels is not None
    labels = source.data.labels.take(rows)
    places, values = labels.known, labels.values[labels.known]
    scope = scoring_rule(TrainingRecord(), identify(source, rows[places]), labels.take(places))
    features, count = pooled.vectors[places], len(labels.classes or ())
    # In a table, classes are often no clusters.
    if not count or (isinstance(source.kinds[0], HasColumns) and len(places) > 100):
        return Learner.by_probe(features, values, count, scope)
    return Learner.by_spreading(pooled.pool, places, features, values, count, scope)


def _left_out(learner: Learner, labels: Labels) -> Floats:
    found = np.full((len(labels.values), learner.classes or 1), np.nan)
    found[labels.known] = learner.left_out(np.arange(len(labels.known)), 5)
    return found


def _likely(left_out: Floats, labels: Labels) -> Floats:
    return left_out[:, 0] if labels.classes is None else np.nan_to_num(left_out).argmax(1)


def likelier_labels(source: Source, pooled: Pooled) -> Labels:
    """A label for each item of the pool whose own looks wrong."""
    labels = source.data.labels
    assert labels is not None
    found = _left_out(_learner(source, np.arange(len(source.data)), pooled), labels)
    return replace(
        labels, values=np.where(_suspects(found, labels), _likely(found, labels), np.nan)
    )


@dataclass
class _Explorer:
    """Fitted to some of the items, and applied to any."""

    source: Source
    rows: Rows
    pooled: Pooled
    count: int | None

    def __post_init__(self) -> None:
        self.centres = topics.centres_of(self.pooled.pool.smoothed, self.count)
        self.members, self.distances = self._placed(self.pooled.pool.smoothed)

    @cached_property
    def strangeness(self) -> Strangeness:
        some, unit_rows = pick(len(self.rows), MOST_ITEMS), not self.pooled.pool.length
        vectors, members = self.pooled.vectors[some], self.members[some]
        return fit_strangeness(vectors, members, len(self.centres), unit_rows)[0]

    def _placed(self, smoothed: Floats) -> tuple[Rows, Floats]:
        distances = np.square(self.centres).sum(1) - 2 * smoothed @ self.centres.T
        return distances.argmin(1), distances.min(1) + np.square(smoothed).sum(1)

    def of(self, vectors: Floats, smoothed: Floats, likeness: Floats) -> _Found:
        members, distances = self._placed(smoothed)
        return _Found(
            members, distances, self.strangeness(vectors, members)[0][:, DISTANT], likeness
        )

    def words(self) -> list[str]:
        kind, prepared = self.source.kinds[0], self.source.prepared[0]
        if isinstance(kind, HasWords):
            return topics.telling_words(kind.simple(prepared, self.rows), self.members, kind.words)
        if isinstance(kind, Summarises):
            features = kind.simple(prepared, self.rows)
            return topics.telling_columns(features, self.members, kind.simple_names)
        return []

    def listed(self, members: Rows, order: Rows, ids: list[str], most: int) -> list[Topic]:
        """Their examples are the first of their items in this order."""
        words, listed = self.words(), []
        for at, size in enumerate(np.bincount(members, minlength=len(self.centres))):
            typical = order[members[order] == at][:most].tolist()
            told = words[at] if at < len(words) else ""
            listed.append(Topic(at, int(size), told, [ids[row] for row in typical], typical))
        return listed

    def contents(
        self, found: _Found, ids: list[str], labels: Labels | None, left_out: Floats | None
    ) -> Contents:
        kind, likeness = self.source.kinds[0], found.likeness
        spread_out = float(np.sqrt(likeness.var(0).sum()))
        limits = kind.copy_limits if isinstance(kind, Resembles) else (0.03 * spread_out, 0.1)
        firsts, order = first_copies(likeness, *limits), np.argsort(found.distances, kind="stable")
        listed = self.listed(found.topics, order[firsts[order] == order], ids, EXAMPLES)
        suspect, likely = np.zeros(len(ids), bool), 0 * found.distances
        if labels is not None and left_out is not None:
            suspect, likely = _suspects(left_out, labels), _likely(left_out, labels)
        outlying = np.where(found.strangeness > OUTLYING, found.strangeness, 0)
        return Contents(listed, found.topics, firsts, outlying, suspect, likely)


def contents_of(
    embedding: Representation, source: Source, rows: Rows, count: int | None = None
) -> Contents:
    """Of these rows alone."""
    data, pooled = source.data.take(rows), Pooled.of(embedding, source, rows)
    explorer = _Explorer(source, rows, pooled, count)
    found = explorer.of(pooled.vectors, pooled.pool.smoothed, _likeness(source.side(0), rows))
    left_out = None
    if data.labels and data.labels.varied:
        left_out = _left_out(_learner(source, rows, pooled), data.labels)
    return explorer.contents(found, data.ids, data.labels, left_out)


def topics_of(source: Source, pooled: Pooled) -> list[Topic]:
    """Of the pool, with all of a topic's items as its examples."""
    fewest = min(FEWEST_BROWSED, len(source.data) // topics.ITEMS_A_TOPIC)
    count = max(topics.proposed_count(pooled.pool.smoothed), fewest)
    explorer = _Explorer(source, np.arange(len(source.data)), pooled, count)
    order = np.argsort(explorer.distances, kind="stable")
    return explorer.listed(explorer.members, order, source.data.ids, len(order))


def _streamed(embedding: Representation, data: Dataset, rows: Rows, count: int | None) -> Contents:
    """Fitted to these rows. The other items pass a part at a time, so memory stays small."""
    source, every, labels = (
        Source.of(data.take(rows), [embedding.kind]),
        np.arange(len(rows)),
        data.labels,
    )
    pooled = Pooled.of(embedding, source, every)
    explorer, parts, done, left_out = _Explorer(source, every, pooled, count), [], 0, None
    if labels and labels.varied:
        learner = _learner(source, every, pooled)
        model = learner.fit(np.arange(len(learner.values)))
        left_out = np.full((len(data), learner.classes or 1), np.nan, np.float32)
    for given, all_rows in pieces(pooled.blend, [data.items], len(data)):
        for part in np.array_split(all_rows, -(-len(all_rows) // 8192)):
            vectors = pooled.blend.dense(given, part)
            parts.append(
                explorer.of(vectors, pooled.pool.place(vectors)[2], _likeness(given, part))
            )
            if (
                labels
                and left_out is not None
                and (known := ~np.isnan(labels.values[done + part])).any()
            ):
                left_out[done + part[known]] = outputs(model, vectors[known], learner.classes)
        done += len(all_rows)
    if labels and left_out is not None:
        left_out[rows] = _left_out(learner, labels.take(rows))
    found = _Found(*map(np.concatenate, zip(*parts, strict=True)))
    return explorer.contents(found, data.ids, labels, left_out)


def explore(embedding: Representation, data: Dataset, count: int | None) -> Exploration:
    if len(data) < 2:
        raise InputError("There is one item, and exploring needs at least two.")
    data, labels = replace(data, pair=None), data.labels
    rows = pick(len(data), min(blending.pool_size(embedding), MOST_POOLED))
    if count is not None and not 1 <= count <= (most := min(len(rows), MOST_TOPICS)):
        raise InputError(f"Ask for between 1 and {most:,} topics, not {count:,}.")
    rows = np.union1d(rows, labels.sample(MOST_LABELS)) if labels else rows
    if len(rows) == len(data):
        found = contents_of(embedding, Source.of(data, [embedding.kind]), rows, count)
    else:
        found = _streamed(embedding, data, rows, count)
    ids = data.ids
    result = Exploration(
        id=[*ids],
        topic=found.members.tolist(),
        duplicate_of=[
            ids[first] if first != row else None for row, first in enumerate(found.firsts)
        ],
        outlier=(found.outlying > 0).tolist(),
        suspect_label=found.suspect.tolist(),
    )
    if labels:
        likely = replace(labels, values=np.where(found.suspect, found.likely, np.nan))
        result["likely_label"] = [likely.shown(row) or None for row in range(len(ids))]
    result.topics = found.topics
    return result
