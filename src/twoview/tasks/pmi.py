"""Pointwise mutual information for pairs, the training pairs included."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from twoview.data.items import Dataset
from twoview.errors import InputError
from twoview.fitting import finishing, splitting
from twoview.fitting.learning import Lesson
from twoview.model.core import FACTORS, Model, look_up
from twoview.pairs import pair_prints


def _cross_fit(model: Model, data: Dataset, trained: Any) -> Any:
    """Scores for the pairs that were trained on, if enough of them are here to train on again."""
    retrainable = all(kind.network != "custom" and kind.views != "custom" for kind in model.kinds)
    if not retrainable or trained.sum() < len(model.seen.pairs) / 2 or model.plan.rule != "paired":
        return None
    source = model.source(data)
    copies, unseen = splitting.copies(source), np.flatnonzero(~trained)[:1000]
    plan = replace(
        model.plan, held_out=unseen.tolist() if len(unseen) >= splitting.LEAST_HELD_OUT else []
    )
    lesson = Lesson(source, plan, np.flatnonzero(trained), copies, copies, model.network.device)
    return finishing.cross_fitted(model, lesson, [None, None])


def pmi(model: Model, data: Dataset) -> Any:
    critic = model.needs_critic()
    if data.pair is None:
        raise InputError("PMI is a property of pairs: give the second view too.")

    def side_of(side: int) -> list[Any]:
        def work(prepared: Any, rows: Any) -> Any:
            return model.of_rows(FACTORS, prepared, rows, side), model.kind(side).fingerprints(
                prepared
            )

        return [
            *map(np.concatenate, zip(*model.stream([data.sides[side]], side, work), strict=True))
        ]

    (first, first_prints), (second, second_prints) = side_of(0), side_of(1)
    scores = critic.pmi(torch.from_numpy(first), torch.from_numpy(second)).numpy()
    trained, places = look_up(model.seen.pairs, pair_prints([first_prints, second_prints]))
    if model.seen.cross_fitted is not None:
        scores[trained] = model.seen.cross_fitted[places[trained]]
    elif trained.any() and (fair := _cross_fit(model, data, trained)) is not None:
        scores[trained] = fair[0]
    elif trained.any():
        warnings.warn(
            f"{trained.sum():,} of these pairs were trained on and so score too high: pass all the "
            "training pairs together, or fit with objective logistic.",
            stacklevel=3,
        )
    return scores
