"""What is fitted after training: the reduction to `dim`, the critic, and cross-fitted scores."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from twoview.errors import InputError
from twoview.fitting.learning import Lesson
from twoview.fitting.splitting import is_discrete
from twoview.model.core import FACTORS, Model, Reduction, Seen
from twoview.model.network import make_encoders
from twoview.multiview.critic import LANDMARKS, Critic
from twoview.multiview.statistics import folds
from twoview.pairs import Draw

FEWEST_TO_CROSS_FIT = 20


def affordable(model: Model, most: int) -> int:
    """How many items the checks may embed, so that they cost a small share of the training."""
    if all(kind.item_bytes < 1e6 for kind in model.kinds):
        return most
    return int(np.clip(model.plan.steps * model.plan.batch_size // 40, min(most, 64), most))


def _embedded(model: Model, lesson: Lesson, count: int) -> Tensor:
    rows, sides = lesson.sample(count), enumerate(lesson.source.prepared)
    return torch.cat([torch.from_numpy(model.of_rows("auto", p, rows, side)) for side, p in sides])


def require_room_for_dim(model: Model) -> None:
    dim = model.options["dim"]
    if dim and model.embedding == "auto" and dim > (width := model.width("auto", None)):
        raise InputError(f"This model gives {width:,} dimensions at most: lower dim.")


def reduction(model: Model, lesson: Lesson) -> Reduction | None:
    width, dim = model.width("auto", None), model.options["dim"]
    dim = dim or (None if model.paired else model.kinds[0].longest_vector)
    if not dim or dim >= width:
        return None
    vectors = _embedded(model, lesson, max(affordable(model, 6000), dim)).double().nan_to_num()
    centre = vectors.mean(0)
    axes = torch.linalg.eigh((vectors - centre).T @ (vectors - centre)).eigenvectors.flip(1)[
        :, :dim
    ]
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return Reduction(centre.float().numpy(), axes.float().contiguous().numpy())


@torch.no_grad()
def projected(model: Model, lesson: Lesson, draw: Draw, plain: bool) -> tuple[Tensor, Tensor]:
    """The heads' outputs for both views of each pair."""
    kinds = [replace(kind, views="none") if plain else kind for kind in lesson.source.kinds]
    found: list[Any] = []
    for views in replace(lesson, source=replace(lesson.source, kinds=kinds)).pieces(draw):
        sides = [model.network.project(view, side) for side, view in enumerate(views)]
        found.append(sides if len(sides) == 2 else sides[0].chunk(2))
    first, second = (torch.cat(side) for side in zip(*found, strict=True))
    return first, second


@torch.no_grad()
def critic(model: Model, lesson: Lesson) -> Critic | None:
    objective, plan = model.network.objective, model.plan
    if objective.link is None:
        return None

    def factors(rows: Any, most: int) -> tuple[Tensor, Tensor, Draw]:
        draw = lesson.rule(rows, affordable(model, most)).draw(0)
        first, second = projected(model, lesson, draw, plain=plan.rule == "paired")
        return objective.factors(first, 0).cpu(), objective.factors(second, 1).cpu(), draw

    first, second, _ = factors(lesson.rows, LANDMARKS)
    found = Critic(
        objective.link, first.numpy(), second.numpy(), None if objective.calibrated else 1.0
    )
    if not plan.held_out:
        return found
    if not objective.calibrated:
        found = found.calibrated_on(*factors(plan.stopping_rows, 500)[:2])
    first, second, draw = factors(plan.reporting_rows, 1000)
    return found.measured(found.information_terms(first, second), lesson.together[draw.first])


def cross_fitted(model: Model, lesson: Lesson, modules: list[Any]) -> Any:
    """Each training pair's PMI and information term, by a model trained on the other half."""
    fold = folds(2, lesson.together[lesson.rows], np.random.default_rng([lesson.plan.seed, 5]))
    if min(np.bincount(fold, minlength=2)) < FEWEST_TO_CROSS_FIT:
        return None
    scores = np.empty((2, len(lesson.rows)), np.float32)
    steps = len(model.history.get("loss", ())) if lesson.plan.stop_early else lesson.plan.steps
    plan = replace(lesson.plan, steps=-(-steps // 2))
    for half in (0, 1):
        other = replace(lesson, plan=plan, rows=lesson.rows[fold != half])
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(plan.seed)
            network = other.network(make_encoders(model.kinds, plan.shared, modules, fresh=True))
            if network.objective.closed_form:
                other.solve(network)
            elif plan.steps and (stopped := other.watch(network).run(lambda: True)):
                raise stopped
        stand_in = replace(model, network=network.eval())
        found, rows = critic(stand_in, other), lesson.rows[fold == half]
        assert found is not None
        sides = enumerate(lesson.source.prepared)
        a, b = (torch.from_numpy(stand_in.of_rows(FACTORS, p, rows, side)) for side, p in sides)
        scores[:, fold == half] = found.pmi(a, b).numpy(), found.information_terms(a, b)
    return scores


def remember(model: Model, lesson: Lesson, cross_fits: bool, modules: list[Any]) -> None:
    """Note which items were trained on, so that later scores can treat them fairly."""
    source, labels = lesson.source, lesson.source.data.labels
    if lesson.plan.rule == "labelled" and labels is not None:
        trained = np.intersect1d(lesson.rows, labels.known)
        model.seen = Seen(labelled=np.unique(source.fingerprints[0][trained].view(np.int64)))
    learned = lesson.plan.steps or model.network.objective.closed_form
    if model.paired and learned and not is_discrete(source):
        prints, places = np.unique(source.pair_prints[lesson.rows], return_index=True)
        model.seen = replace(model.seen, pairs=prints)
        if cross_fits and (scores := cross_fitted(model, lesson, modules)) is not None:
            model.seen = replace(model.seen, cross_fitted=scores[0, places])
            # Every pair has now been held out once, which narrows the interval.
            model.critic = model.needs_critic().measured(scores[1], lesson.together[lesson.rows])
