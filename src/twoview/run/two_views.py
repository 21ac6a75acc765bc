"""What two views give: PMI, transfer of labels from one to the other, and their redundancy."""

import warnings
from dataclasses import replace

import numpy as np
import torch

from twoview.aliases import Floats, Keys, Mask
from twoview.data.items import Dataset, Items
from twoview.data.labels import Labels
from twoview.data.reading import Given, load
from twoview.errors import InputError
from twoview.evaluation import scoring
from twoview.evaluation.audit import pair_redundancy
from twoview.evaluation.identity import GROUP, identify
from twoview.evaluation.scoring import TrainingRecord
from twoview.labelling.classifier import Predictions, named
from twoview.multiview.redundancy import MOST_LABELS, Redundancy
from twoview.objectives.linear import LinearCCA
from twoview.objectives.own import OwnLoss
from twoview.options import Options
from twoview.pairs import Source, pair_prints
from twoview.representations import learning
from twoview.representations.base import embed, pieces
from twoview.representations.contrastive import Factors, Towers
from twoview.representations.learning import Fold
from twoview.training import planning, splitting
from twoview.training.job import Job
from twoview.training.network import Modules


def _cross_fit(
    model: Towers, source: Source, trained: Mask, dim: int | None
) -> tuple[Job, list[Fold]]:
    """No folds unless most of the training pairs are here, and the run holds all that it takes."""
    plan, unseen = model.network.plan, np.flatnonzero(~trained)[:1000].tolist()
    held_out = unseen if len(unseen) >= splitting.LEAST_HELD_OUT else []
    objective = type(model.network.objective)
    job = Job.of(source, replace(plan, held_out=held_out), model.network.device, objective)
    job = replace(job, rows=np.flatnonzero(trained))
    needs_code = any("custom" in (kind.network, kind.views) for kind in model.kinds)
    needs_code |= issubclass(objective, OwnLoss)
    if needs_code or plan.rule != "paired" or 2 * trained.sum() < plan.items - len(plan.held_out):
        return job, []
    return job, learning.cross_fit(job, Modules(objective=objective), dim)


def refitted(
    model: Towers, record: TrainingRecord, data: Dataset, dim: int | None
) -> tuple[list[Towers], TrainingRecord]:
    """New folds for the training pairs among the data, and a record of the data that knows them."""
    if data.pair is None or not model.paired:
        return [], record
    source = Source.of(data, model.kinds)
    scope = scoring.scoring_rule(record, identify(source, np.arange(len(data))), None)
    if scope.ungrouped.any():
        return [], record
    trained = ~scope.unseen_by(0)
    # The folds must respect the groups that the run remembers, as well as those given here.
    source = replace(source, data=replace(data, groups=scope.groups.astype(str).astype(object)))
    job, folds = _cross_fit(model, source, trained, dim)
    together = splitting.linked(
        len(data), job.together, None if data.spans is not None else scope.groups
    )
    new = scoring.remember(source, together, [job.rows, *(fold.trained for fold in folds)])
    if new.names is not None:
        new.names[:, GROUP] = 0
    return [fold.model for fold in folds], replace(new, order=record.order, grouped=False)


def pmi(model: Towers, record: TrainingRecord, data: Dataset) -> Floats:
    """A model memorises its training pairs, so theirs comes from models that left them out."""
    critic = model.require_critic()
    if data.pair is None:
        raise InputError("PMI is a property of pairs: give the second view too.")

    def view(side: int) -> tuple[torch.Tensor, Keys]:
        factors = model.output(Factors, side)
        found = [
            (factors.dense(p, r), p.fingerprints) for p, r in pieces(factors, [data.sides[side]])
        ]
        vectors, hashes = map(np.concatenate, zip(*found, strict=True))
        return torch.from_numpy(vectors), hashes

    (first, first_hashes), (second, second_hashes) = view(0), view(1)
    scores, hashes = critic.pmi(first, second).numpy(), pair_prints([first_hashes, second_hashes])
    if (
        record.hashes is None
        or not (trained := np.isin(hashes, record.hashes.view(np.int64))).any()
    ):
        return scores
    if record.pmi is not None:
        scores[trained] = record.pmi[np.searchsorted(record.hashes.view(np.int64), hashes[trained])]
        return scores
    job, folds = _cross_fit(model, Source.of(data, model.kinds), trained, None)
    if folds:
        scores[trained] = learning.fold_scores(job, folds)[0]
    else:
        warnings.warn(
            f"{trained.sum():,} of these pairs were trained on and so score too high: pass all the "
            "training pairs together, or fit with objective logistic.",
            stacklevel=4,
        )
    return scores


def transfer(
    model: Towers, items: Items, labelled: Items, labels: Labels, review: float | None
) -> Predictions:
    """Predict for the first view from labels that are known on the second alone."""
    critic, values = model.require_critic(), torch.from_numpy(labels.values[labels.known])
    first = torch.from_numpy(embed(model.output(Factors, 0), items))
    second = torch.from_numpy(embed(model.output(Factors, 1), labelled.take(labels.known)))
    basis = f"{len(values):,} labels on the second view, through the density ratio"
    if labels.classes is None:
        means = critic.transfer(first, second, (values - values.mean()).float()) + values.mean()
        return Predictions(
            means.numpy(), np.full(len(items), np.nan), basis, np.zeros(len(items), bool)
        )
    shares = critic.transfer(first, second, torch.nn.functional.one_hot(values.long()).float())
    names = named(np.arange(shares.shape[1]), labels.classes)
    return Predictions.of(shares.numpy(), names, basis, review=review)


def redundancy(
    X: object, Z: object, y: object, *, groups: object = None, kind: str = "auto"
) -> Redundancy:
    """Whether two views say the same about a label, which is when pairing them helps.

    ε_X is how much worse the first view alone predicts the label than both views do, in squared
    error, and ε_Z likewise (Tosh, Krishnamurthy and Hsu 2021). No model is trained.

    >>> hidden, first, second = np.random.default_rng(0).normal(size=(3, 500, 1))
    >>> redundancy(hidden + first / 3, hidden + second / 3, hidden[:, 0]).advice
    'The views are redundant about the label, so pairing them should help.'

    Parameters
    ----------
    X, Z
        The two views, as anything that `Embedder.fit` takes.
    y
        Classes or numbers. None, NaN and a blank mean unlabelled.
    groups
        Items with equal values stay on one side of every split.
    kind
        What the items are, where their shape leaves it open.
    """
    data = load(Given.of(X, y, Z, groups=groups))
    if data.labels is None or data.pair is None:
        raise InputError("Redundancy needs both views and some labels.")
    data = data.take(data.labels.sample(MOST_LABELS))
    kinds = planning.fit_kinds(data, Options(kind=kind), LinearCCA, torch.device("cpu"))[0]
    source, rows = Source.of(data, kinds), np.arange(len(data))
    scope = scoring.scoring_rule(TrainingRecord(), identify(source, rows), data.labels)
    return pair_redundancy(source, rows, scope.groups)
