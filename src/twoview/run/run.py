"""The fitted thing. Every command and the estimator call its methods, and add nothing to them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from twoview.aliases import Floats, Json, Rows
from twoview.data.cells import name_key
from twoview.data.items import Dataset, Items, Layout, pick
from twoview.data.kept_labels import KeptLabels
from twoview.data.label_account import note_new_classes
from twoview.data.labels import Class
from twoview.data.media import MEDIA
from twoview.data.placing import Places
from twoview.data.reading import Given, load, load_parts
from twoview.data.sources import Roles
from twoview.data.writing import Part
from twoview.errors import InputError
from twoview.evaluation.comparison import Comparison, Subject
from twoview.evaluation.scoring import TrainingRecord
from twoview.evaluation.verdict import Method, Verdict
from twoview.kinds.abilities import HasChannels, Stacks
from twoview.kinds.base import COSTLY_BYTES, AnyKind
from twoview.labelling.classifier import Classifier, Predictions
from twoview.messages import say
from twoview.options import Target
from twoview.pairs import Source
from twoview.plan import Plan
from twoview.report.evidence import Evidence
from twoview.representations.base import Representation, embed, pieces
from twoview.representations.contrastive import Towers
from twoview.representations.pretrained import pretrained_in
from twoview.run import (
    blending,
    browsing,
    evaluating,
    exploring,
    keeping,
    predicting,
    schema,
    suggesting,
    two_views,
)
from twoview.run.keeping import Basis, SoFar
from twoview.run.label_checks import require_same_order, require_unseen, tell_labels, usable_labels
from twoview.training.monitor import History

LONG_WAIT = 30  # Seconds


@dataclass(eq=False)
class Run:
    setup: schema.Setup
    roles: Roles
    models: list[Towers]  # The trained model, then its cross-fitted folds
    baselines: list[Representation]
    record: TrainingRecord
    history: History
    default: Representation | None = None  # The blend over neighbours, which `auto` then means
    embedding: str = "auto"
    verdict: Verdict = field(default_factory=lambda: Verdict("unchecked", "", [], {}, []))
    classifier: Classifier | None = None
    labels: list[tuple[str, Class]] = field(default_factory=list)  # The classifier's, by id
    report: Evidence | str | None = None  # What the page is made from, or the page
    stopped: BaseException | None = None  # Why training ended early
    revision: str | None = None  # Under which it was last saved or opened
    kept: KeptLabels = field(default_factory=KeptLabels)
    basis: Basis = Basis()  # noqa: RUF009 - a tuple

    def __post_init__(self) -> None:
        self.dim: int | None = self.setup.options["dim"]
        self.target: Target = self.setup.options.get("target", "auto")

    @property
    def model(self) -> Towers:
        return self.models[0]

    @property
    def plan(self) -> Plan:
        return self.setup.plan

    @property
    def kinds(self) -> list[AnyKind]:
        return self.setup.kinds

    @property
    def method(self) -> Method:
        solved = self.model.network.objective.closed_form
        return "solved" if solved else "trained" if self.history else "frozen"

    def representation(self, side: int = 0) -> Representation:
        """The embedding that the run gives."""
        if self.default and self.embedding == "auto":
            return self.default
        return self.model.embedding(self.embedding, side, self.dim)

    def subject(self) -> Subject:
        folds = [model.embedding(self.embedding, 0, self.dim) for model in self.models[1:]]
        blend = blending.blend_in(own := self.representation())
        members = [m for m in blend.members if m.name != own.kind.simple_name] if blend else []
        return Subject(
            [own, *folds], members + self.baselines, self.record, self.method == "solved"
        )

    def _layout(self, side: int) -> Layout:
        roles = {role: name for role, name in self.roles.items() if role != "label"}
        kind, options = self.kinds[side if self.model.paired else 0], self.setup.options
        is_one = kind.is_one if isinstance(kind, Stacks) else None
        layout = Layout(roles, kind.name, inputs=kind.inputs, is_one=is_one, target=self.target)
        cut = {name: options[name] for name in ("window", "stride")}
        if isinstance(kind, HasChannels):
            return replace(layout, inputs=kind.channels, period=kind.period, **cut)
        if any(medium.kind == kind.name for medium in MEDIA.values()):
            # Its table does not outlast the reading, so the other view is taken from it there.
            partner = self.kinds[1].inputs if self.model.paired and not side else []
            return replace(layout, partner=partner, sample_rate=options.get("sample_rate"), **cut)
        return layout

    def read(self, given: Given, side: int = 0) -> Dataset:
        """As the training data was read: with its columns' roles, its windows and its pairs."""
        data = load(given, self._layout(side))
        if data.pair is None and self.model.paired and not side and data.items.form == "table":
            first, second = ({*map(name_key, kind.inputs)} for kind in self.kinds)
            if second and second <= {*map(name_key, data.items.columns)} - first:
                return replace(data, pair=data.items)
        return data

    def transform(self, given: Given, side: int = 0) -> Floats:
        return embed(self.representation(side), self.read(given, side).sides[-side])

    def transform_parts(self, given: Given, side: int = 0) -> Iterator[Part]:
        """Ids and vectors for a source of any size, in flat memory."""
        ids, representation = deque[str](), self.representation(side)
        costly = pretrained_in(representation)

        def parts() -> Iterator[Items]:
            seconds = 0.0
            for part in load_parts(given, self._layout(side)):
                before, seconds = seconds, seconds + (costly.seconds * len(part) if costly else 0)
                if costly and before < LONG_WAIT <= seconds:
                    say(
                        f"The pretrained encoder takes about {1000 * costly.seconds:.0f} s for "
                        "each 1,000 items new to the run; --embedding fast leaves it out."
                    )
                ids.extend(part.ids)
                yield part.sides[-side]

        for prepared, rows in pieces(representation, parts()):
            yield [ids.popleft() for _ in rows], representation.dense(prepared, rows)

    def require_fair_labels(
        self, data: Dataset, scored: bool, known: list[Class] | None = None
    ) -> None:
        """`known` are the classes that a probe for this test data learns."""
        tell_labels(data)
        if data.labels:
            kept = self.classifier.classes if self.classifier else None
            note_new_classes(data.labels, known or kept, of_test=bool(known))
        require_unseen(self.kinds, data, scored)
        require_same_order(self.kinds[0], self.record, data)

    def compare(
        self, data: Dataset, most: int, others: int, test: Dataset | None = None
    ) -> tuple[Source, Comparison]:
        """Prepares only the labelled items and a sample of `others`."""
        labels, embedding = usable_labels(data), self.representation()
        rows = labels.sample(most)
        kept = np.union1d(rows, pick(len(data), min(others, blending.pool_size(embedding))))
        source, other = Source.of(data.take(kept), self.kinds), None
        if test:
            self.require_fair_labels(test, True, labels.classes)
            if test.labels is None:
                raise InputError("The test data has no labels: give them as for the training data.")
            test = replace(test, labels=test.labels.numbered_as(labels)).take(
                test.labels.sample(most)
            )
            other = Source.of(test, self.kinds)
        unlabelled = 200 if embedding.cost >= COSTLY_BYTES else 2000
        return source, self.subject().compare(
            source, np.searchsorted(kept, rows), unlabelled, other
        )

    def places(self, data: Dataset) -> Places:
        return Places(data, self.kinds[0].inputs)

    def so_far(self, places: Places, labelled: bool) -> SoFar:
        """The data with the kept labels too. `labelled` says that the user named its own."""
        classes = self.classifier.classes if self.classifier else None
        return keeping.so_far(self.kept, places, labelled, classes, self.target)

    def predictor(
        self, data: Dataset | None, labelled: bool = False, keep: bool = False, anew: bool = False
    ) -> Classifier:
        return predicting.predictor(self, data, labelled, keep, anew)

    def score(self, data: Dataset) -> float:
        return evaluating.score(self.predictor(None), data)

    def evaluate(self, data: Dataset, test: Dataset | None = None) -> Json:
        return evaluating.evaluate(self, data, test)

    def _to_choose_from(self, places: Places, labelled: bool) -> Dataset:
        data = self.so_far(keeping.without_folders(places, labelled), labelled).data
        self.require_fair_labels(data, False)
        return data

    def suggest(self, data: Dataset, count: int, labelled: bool) -> browsing.Columns:
        data = self._to_choose_from(self.places(data), labelled)
        return suggesting.suggest(self.representation(), data, count)

    def drawn(self, data: Dataset, count: int, seed: int) -> Rows:
        seeds = [seed, 6, sum(entry.check for entry in self.kept.entries.values())]
        return suggesting.draw_checks(self.kinds[0], self.record, data, count, seeds)

    def draw_checks(self, data: Dataset, count: int, labelled: bool, seed: int) -> browsing.Columns:
        """A random sample to label, which the run remembers."""
        places = self.places(data)
        rows = self.drawn(self._to_choose_from(places, labelled), count, seed)
        entries = places.entries_for(rows.tolist(), places.of(self.kept.entries.values()))
        self.kept = self.kept.changed(entry._replace(check=True) for entry in entries)
        return suggesting.to_label(self.kinds[0], data.take(rows))

    def explore(self, data: Dataset, topics: int | None, labelled: bool) -> exploring.Exploration:
        data = self.so_far(self.places(data), labelled).data
        self.require_fair_labels(data, False)
        return exploring.explore(self.representation(), data, topics)

    def search(
        self,
        data: Dataset,
        query: object,
        count: int,
        query_view: int | None,
        data_view: int | None,
    ) -> browsing.Columns:
        views = [self.model.embedding("auto", side) for side in range(len(self.kinds))]
        # Before the smoothing over neighbours, which blurs what sets one item apart.
        blend = blending.blend_in(self.representation())
        return browsing.search(
            [blend] if blend else views, data, query, count, query_view, data_view
        )

    def pmi(self, data: Dataset) -> Floats:
        return two_views.pmi(self.model, self.record, data)

    def transfer(self, data: Dataset, labelled: Dataset, review: float | None) -> Predictions:
        tell_labels(labelled)
        return two_views.transfer(
            self.model, data.items, labelled.sides[-1], usable_labels(labelled), review
        )
