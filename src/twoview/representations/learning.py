"""What is fitted to a trained network: the reduction to `dim`, the critic, and its folds.

Cross-fitting trains the same plan again on all but one fold of the items, for each fold. Every
item can then be scored by a model that never saw it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from twoview.aliases import Floats, Rows
from twoview.errors import TrainingError
from twoview.multiview.critic import LANDMARKS, Critic
from twoview.multiview.statistics import folds
from twoview.pairs import Draw
from twoview.representations.contrastive import Factors, Towers
from twoview.training.job import Job
from twoview.training.network import Modules, Network

SMALL_DATA = 5000  # Items, up to which training again is cheap enough to do unasked
FEWEST_TO_TRAIN = 5


class Fold(NamedTuple):
    model: Towers
    trained: Rows


def _pca(model: Towers, job: Job, dim: int | None) -> tuple[Floats, Floats] | None:
    dim = dim or (None if model.paired else model.network.tower(0).most_dimensions)
    if not dim or dim >= model.embedding("auto").width:
        return None
    rows, sides = job.sample(max(job.affordable(6000), dim)), range(len(model.kinds))
    found = [model.embedding("auto", side).dense(job.source.side(side), rows) for side in sides]
    vectors = torch.from_numpy(np.vstack(found)).double().nan_to_num()
    centre = vectors.mean(0)
    axes = torch.linalg.eigh((vectors - centre).T @ (vectors - centre)).eigenvectors
    axes = axes.flip(1)[:, :dim]
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return axes.float().contiguous().numpy(), centre.float().numpy()


@torch.no_grad()
def head_outputs(network: Network, job: Job, draw: Draw, plain: bool) -> tuple[Tensor, Tensor]:
    """For both views of each pair. With `plain`, the items are not augmented."""
    kinds = [replace(kind, views="none") if plain else kind for kind in job.source.kinds]
    found = []
    for views in replace(job, source=replace(job.source, kinds=kinds)).pieces(draw):
        sides = [network.project(view, side) for side, view in enumerate(views)]
        found.append(sides if len(sides) == 2 else sides[0].chunk(2))
    first, second = (torch.cat(side) for side in zip(*found, strict=True))
    return first, second


@torch.no_grad()
def _critic(network: Network, job: Job) -> Critic | None:
    objective, plan = network.objective, job.plan
    if objective.link is None:
        return None

    def factors(rows: Rows | list[int], most: int) -> tuple[Tensor, Tensor, Draw]:
        draw = job.rule(rows, job.affordable(most)).draw(0)
        first, second = head_outputs(network, job, draw, plain=plan.rule == "paired")
        return objective.factors(first, 0).cpu(), objective.factors(second, 1).cpu(), draw

    first, second, _ = factors(job.rows, LANDMARKS)
    power = None if objective.calibrated else 1.0
    critic = Critic(objective.link, first.numpy(), second.numpy(), power)
    if not plan.held_out:
        return critic
    if not objective.calibrated:
        critic = critic.calibrated_on(*factors(plan.stopping_rows, 500)[:2])
    first, second, draw = factors(plan.reporting_rows, 1000)
    terms = critic.information_terms(first, critic.pmi(first, second))
    return critic.measured(terms, job.together[draw.first])


def finished(network: Network, job: Job, dim: int | None) -> Towers:
    model = Towers(job.source.kinds, network.eval())
    return replace(model, pca=_pca(model, job, dim), critic=_critic(network, job))


def cross_fit(job: Job, modules: Modules, dim: int | None) -> list[Fold]:
    """None if the items are too few, or if a fold diverges."""
    closed_form = job.objective.closed_form
    count = 5 if closed_form and job.cheap and len(job.rows) <= SMALL_DATA else 2
    fold = folds(count, job.together[job.rows], np.random.default_rng([job.plan.seed, 5]))
    sizes, found = np.bincount(fold), []
    if len(fold) - sizes.max() < FEWEST_TO_TRAIN:
        return []
    plan = replace(job.plan, steps=-(-job.plan.steps // 2))
    for at in range(len(sizes)):
        part = replace(job, plan=plan, rows=job.rows[fold != at])
        with torch.random.fork_rng([]):
            network = part.network(modules)
            if closed_form:
                part.solve(network)
            elif stopped := part.monitor(network).run(lambda: True):
                if isinstance(stopped, TrainingError):
                    return []
                raise stopped
        found.append(Fold(finished(network, part, dim), part.rows))
    return found


def fold_scores(job: Job, fitted: list[Fold]) -> Floats:
    """Each training pair's PMI and information term, by the model that left it out."""
    scores = np.empty((2, len(job.rows)), np.float32)
    for model, trained in fitted:
        left_out, critic = ~np.isin(job.rows, trained), model.require_critic()
        a, b = (
            torch.from_numpy(model.output(Factors, s).dense(job.source.side(s), job.rows[left_out]))
            for s in (0, 1)
        )
        pmi = critic.pmi(a, b)
        scores[:, left_out] = pmi.numpy(), critic.information_terms(a, pmi)
    return scores
