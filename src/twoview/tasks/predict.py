"""Labels for every item, from a few."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from twoview.data.items import Dataset, Items
from twoview.errors import InputError
from twoview.fitting import baselines
from twoview.model.core import FACTORS, Classifier, Model

MOST_LABELS = 50_000
UNLABELLED_SAMPLE = 10_000


@dataclass(frozen=True)
class Predictions:
    labels: Any
    confidence: Any  # The probability of the label. NaN for numbers
    basis: str  # What they were made from


def _named(values: Any, classes: list[Any] | None) -> Any:
    if classes is None:
        return values
    mixed = len({isinstance(name, str) for name in classes}) > 1
    return np.array(classes, object if mixed else None)[values.astype(int)]


def learn(model: Model, data: Dataset) -> Classifier:
    """A predictor on whichever representation the labels support."""
    if data.labels is None or len(np.unique(data.labels.values[data.labels.known])) < 2:
        raise InputError("Predicting needs at least two different labels: label a few more items.")
    rows = baselines.labelled_rows(data.labels, MOST_LABELS)
    found = baselines.contest_on_sample(model, data, rows, UNLABELLED_SAMPLE)
    return found.classifier(found.best(), data.labels)


def predict(model: Model, items: Items, classifier: Classifier | None) -> Predictions:
    if classifier is None:
        raise InputError(
            "This run was fitted without labels: give a few (--labels FILE, or y in Python)."
        )
    recipe = classifier.recipe

    def work(prepared: Any, rows: Any) -> Any:
        features = model.of_rows(recipe.source, prepared, rows, dim=model.options["dim"])
        return classifier.probe.predict(recipe(features))

    values, confidence = map(np.concatenate, zip(*model.stream([items], 0, work), strict=True))
    return Predictions(_named(values, classifier.classes), confidence, classifier.basis)


def transfer(model: Model, items: Items, other: Dataset) -> Predictions:
    """Predict for the first view from labels that are known on the second alone."""
    critic, labels = model.needs_critic(), other.labels
    if labels is None or not len(labels.known):
        raise InputError("Transfer needs labels for some items of the second view.")
    values = torch.from_numpy(labels.values[labels.known])
    first = torch.from_numpy(model.vectors(items, FACTORS))
    second = torch.from_numpy(model.vectors(other.sides[-1].take(labels.known), FACTORS, 1))
    basis = f"{len(values):,} labels on the second view, through the density ratio"
    if labels.classes is None:
        means = critic.transfer(first, second, (values - values.mean()).float()) + values.mean()
        return Predictions(means.numpy(), np.full(len(items), np.nan), basis)
    shares = critic.transfer(first, second, torch.nn.functional.one_hot(values.long()).float())
    return Predictions(
        _named(shares.argmax(1).numpy(), labels.classes), shares.amax(1).numpy(), basis
    )
