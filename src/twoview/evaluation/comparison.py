"""The embedding beside its baselines, on the same labelled items."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from twoview.aliases import Floats, Matrix, Rows
from twoview.data.items import pick
from twoview.data.labels import Labels
from twoview.evaluation import scoring
from twoview.evaluation.identity import Identities, identify
from twoview.evaluation.probes import Scaling, compact, principal_axes
from twoview.evaluation.scoring import Scope, TrainingRecord
from twoview.evaluation.splits import Splits, Versions, guess
from twoview.multiview import canonical
from twoview.multiview.statistics import folds
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.contrastive import EMBEDDING
from twoview.representations.fixed import Projection, SimpleFeatures

GUESSING, CONTRASTIVE = "always guessing", "contrastive part"
REDUCED_SIZES = (16, 100)
FEW_A_CLASS = 5
FEWEST_TESTED = 6


@dataclass(frozen=True)
class Candidate:
    representation: Representation
    scaling: Scaling
    features: Matrix  # Of the labelled items, scaled
    versions: Versions


@dataclass(frozen=True)
class Comparison:
    rows: Rows  # Of the labelled items in their source
    splits: Splits
    candidates: dict[str, Candidate]
    trained_labels: int

    def item_scores(self, splits: Splits) -> dict[str, Floats]:
        found = {name: splits.item_scores(c.versions) for name, c in self.candidates.items()}
        return found | {GUESSING: splits.item_scores(self.candidates[EMBEDDING].versions, guess)}

    def few(self) -> Splits:
        """The verdict's splits, with as few labels as its users tend to have.

        If the embedding trained on these labels, the baselines get all of them too.
        """
        splits = self.splits
        if self.trained_labels and not splits.scope.unseen_by(0).all():
            return splits.draw(None, splits.folds)
        per_class = max(FEW_A_CLASS, 20 // splits.classes)
        return splits.draw(per_class, 10 if splits.classes <= 30 else 5)

    def obstacle(self) -> str | None:
        """Why no honest score can be had, if so."""
        splits, scope = self.splits, self.splits.scope
        if scope.ungrouped.any() and not splits.training:
            return (
                "The run was fitted with groups, and those of these items are unknown: "
                "give groups, so that none straddles a split."
            )
        offered, testable = len(splits.values) - splits.training, int(splits.testable.sum())
        if testable < min(offered, FEWEST_TESTED):
            hint = "" if splits.training or self.trained_labels else ", or give the second view too"
            return (
                f"Only {testable} of the labelled items can be scored, since the others, their "
                f"copies or their groups were trained on: label other items or recordings{hint}."
            )
        classes = splits.values * splits.for_classes
        placed = np.unique(np.stack([classes, scope.groups]), axis=1)[0]
        repeated = (np.unique(placed, return_counts=True)[1] > 1).sum() > splits.for_classes
        if not repeated and len(np.unique(scope.groups)) < len(classes):
            units = "groups or recordings" if scope.spans is None else "stretches of the recording"
            return f"Too few separate {units} are labelled: each class needs two or more."
        tested = splits.draw(1, splits.folds).tested
        if not repeated or len(tested) < FEWEST_TESTED or np.ptp(splits.values[tested]) == 0:
            return "There are too few labels to judge by: label a few more of each class."
        return None

    def choosing_splits(self) -> Splits | None:
        """With all the labels, for choosing a predictor. None if no honest score can be had."""
        count, splits = len(self.rows), replace(self.splits, balanced=False)
        per_class = max(2000 // splits.classes, FEW_A_CLASS) if count > 2500 else None
        splits = splits.draw(per_class, 10 if count < 200 else 5 if count < 600 else 1)
        return splits if splits.drawn and not self.obstacle() else None

    def leader(self, splits: Splits, usual: str) -> tuple[str, Floats]:
        """The usual candidate, unless another is clearly better; and its scores."""
        scores = {name: splits.item_scores(c.versions) for name, c in self.candidates.items()}
        leads = {name: splits.gain(found, scores[usual]) for name, found in scores.items()}
        # One standard error is a lower bar than the verdict's, since one of them must be used.
        # Where only a few of the labels may be scored, a lucky item must not decide for them all.
        luck = 1 / splits.testable.sum() - 1 / len(splits.testable)
        clear = [n for n, lead in leads.items() if lead.value > (lead.value - lead.low) / 2 + luck]
        name = max(clear, key=lambda name: leads[name].value, default=usual)
        return name, scores[name]

    def best(self, usual: str) -> str:
        splits = self.choosing_splits()
        return self.leader(splits, usual)[0] if splits else usual


def _stacked(parts: list[Matrix]) -> Matrix:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def _scaled(of: Representation, features: Matrix, sample: Matrix, splits: Splits) -> Candidate:
    scaling = Scaling.of(sample, splits.for_classes)
    scaled = scaling(features)
    return Candidate(of, scaling, scaled, [(scaled, splits.testable)])


def _linear_baselines(
    source: Source, pool: Rows, features: Matrix, splits: Splits, pool_scope: Scope | None
) -> list[Candidate]:
    """The simple features and their projections. With `pool_scope`, CCA too.

    CCA learns from pairs, so it is cross-fitted: the scope has the scored items, then the pool.
    """
    kind = source.kinds[0]
    simple = SimpleFeatures(kind.simple_name, kind, features.shape[1])
    sample = simple.vectors(source.side(0), pool)

    def projected(name: str, axes: Floats) -> Candidate:
        return _scaled(Projection(name, kind, simple, axes), features @ axes, sample @ axes, splits)

    sizes = [size for size in REDUCED_SIZES if size < min(sample.shape)]
    axes = principal_axes(sample, max(sizes, default=1))
    name = "LSA" if sparse.issparse(sample) else "PCA"
    found = [_scaled(simple, features, sample, splits)]
    found += [projected(f"{name} {size}", axes[:, :size].copy()) for size in sizes]
    if pool_scope is None or not len(testable := np.flatnonzero(splits.testable)):
        return found
    reduced = sparse.issparse(sample) or simple.width > 300
    first = np.asarray(sample @ axes if reduced else sample, float)
    second = compact(source.kinds[1].simple(source.prepared[1], pool), 100).astype(float)

    def cca(rows: Rows | slice) -> Candidate:
        solved = canonical.solve(first[rows], second[rows], 64, None, None, 0)
        weights = solved.weights[0] * canonical.emphasis(solved.held_out.clip(0))
        return projected("CCA", np.asarray(axes @ weights if reduced else weights, np.float32))

    fold = folds(splits.folds, splits.scope.groups[testable], np.random.default_rng(0))
    versions, count = [], len(splits.values)
    for test in (testable[fold == at] for at in range(fold.max() + 1)):
        if len(kept := np.flatnonzero(~pool_scope.linked_to(test)[count:])) < canonical.FOLDS:
            return found
        versions.append((cca(kept).features, np.isin(np.arange(count), test)))
    return [*found, replace(cca(slice(None)), versions=versions)]


@dataclass(frozen=True)
class Subject:
    """What is compared: a run's representations, and its record of what they trained on."""

    embeddings: list[Representation]  # By the full model, then by each of its folds
    baselines: list[Representation]
    record: TrainingRecord
    is_cca: bool = False

    def compare(
        self,
        source: Source,
        rows: Rows,
        unlabelled: int,
        test: Source | None = None,
        training_data: bool = False,
        pool: Rows | None = None,
    ) -> Comparison:
        """Scalings and projections are fitted on `unlabelled` items too, from `pool` if given.

        The labels of `test` are numbered as the source's, and it alone is scored.
        """
        labels, count = source.data.labels, len(source.data)
        assert labels is not None
        parts, values = [(source, rows)], labels.values[rows]
        if test and test.data.labels:
            parts.append((test, np.arange(len(test.data))))
            values = np.append(values, test.data.labels.values)
        simple = _stacked([s.kinds[0].simple(s.prepared[0], chosen) for s, chosen in parts])
        many = 10_000 if sparse.issparse(simple) else np.clip(4e6 // simple.shape[1], 500, 10_000)
        embedded, pool = count if pool is None else pool, pick(count, int(many))
        with_cca = len(source.kinds) == 2 and not self.is_cca and len(pool) > 20

        asked = parts + [(source, pool)] * with_cca
        items = reduce(Identities.then, (identify(*part) for part in asked))
        places = np.hstack([chosen for _, chosen in asked]) if training_data else None
        known = np.pad(values, (0, len(items) - len(values)), constant_values=np.nan)
        items = replace(items, spans=None) if test else items
        whole = scoring.scoring_rule(self.record, items, Labels(known, labels.classes), places)
        scope = whole.take(np.arange(len(values)))
        unseen = [scope.unseen_by(model) for model in range(len(self.embeddings))]
        testable = np.any(unseen, 0)
        if test:
            testable &= ~scope.linked_to(np.arange(len(rows)))
        splits = Splits(
            values, labels.classes is not None, scope, testable, True, len(rows) * bool(test)
        )

        def candidate(of: Representation) -> Candidate:
            sample = np.union1d(rows, pick(embedded, max(unlabelled - len(rows), 0)))
            found = of.vectors(source.side(0), sample)
            rest = [of.vectors(part.side(0), chosen) for part, chosen in parts[1:]]
            return _scaled(
                of, _stacked([found[np.searchsorted(sample, rows)], *rest]), found, splits
            )

        embedding = candidate(self.embeddings[0])
        versions = [(embedding.features, unseen[0])] + [
            (candidate(of).features, allowed)
            for of, allowed in zip(self.embeddings[1:], unseen[1:], strict=True)
            if (allowed & testable & ~unseen[0]).any()
        ]
        found = [replace(embedding, versions=versions), *map(candidate, self.baselines)]
        found += _linear_baselines(source, pool, simple, splits, whole if with_cca else None)
        named = {one.representation.name: one for one in found}
        return Comparison(rows, splits, named, self.record.label_count)
