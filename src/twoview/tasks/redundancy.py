"""Redundancy of two views of any kind, without a model."""

from typing import Any

import numpy as np

from twoview.data.labels import Labels
from twoview.data.reading import dataset
from twoview.errors import InputError
from twoview.evaluation.trials import Trial
from twoview.fitting import baselines, planning
from twoview.fitting.audit import pair_redundancy
from twoview.hardware import pick_device
from twoview.multiview.redundancy import MOST_LABELS, Redundancy
from twoview.options import Options
from twoview.pairs import Source


def redundancy(X: Any, Z: Any, y: Any, *, groups: Any = None, kind: str = "auto") -> Redundancy:
    """Whether two views say the same about the label `y`, which may be classes or numbers."""
    data = dataset(X, y, Z, groups=groups)
    if data.labels is None or data.pair is None:
        raise InputError("Redundancy needs both views and some labels.")
    data = data.take(baselines.labelled_rows(data.labels, MOST_LABELS))
    assert isinstance(data.labels, Labels)
    kinds = planning.fit_kinds(data, Options(kind=kind), "cca", pick_device("cpu"))[0]
    source = Source(
        data, kinds, [k.prepare(side) for k, side in zip(kinds, data.sides, strict=True)]
    )
    rows = np.arange(len(data))
    together = rows if data.groups is None else data.groups
    trial = Trial(data.labels.values, data.labels.classes is not None, together, rows >= 0)
    return pair_redundancy(source, rows, trial)
