"""Several objectives or presets at one budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from twoview.data.items import Dataset
from twoview.errors import choose
from twoview.evaluation.verdict import EMBEDDING
from twoview.fitting.fit import fit
from twoview.fitting.presets import PRESETS
from twoview.objectives import OBJECTIVES
from twoview.options import Options

SECONDS = 20.0


def compare(
    data: Dataset,
    options: Options,
    objectives: Sequence[str],
    views: Sequence[str],
    presets: Sequence[str],
) -> list[dict[str, Any]]:
    """One row for each combination, best first where there are labels."""
    for name in objectives:
        choose("objective", name, OBJECTIVES)
    for name in presets:
        choose("preset", name, PRESETS)
    if not (objectives or views or presets):
        objectives = (
            ["simclr", "debiased", "byol"] if data.pair is None else ["clip", "logistic", "cca"]
        )
    if options.steps is None and options.epochs is None and options.max_time is None:
        options = replace(options, max_time=SECONDS)
    varied = {
        n: v for n, v in (("objective", objectives), ("views", views), ("preset", presets)) if v
    }
    rows = []
    for values in product(*varied.values()):
        choice: dict[str, Any] = dict(zip(varied, values, strict=True))
        fitted = fit(data, replace(options, run_dir=None, report=False, **choice))
        if fitted.stopped and not isinstance(fitted.stopped, Exception):
            raise fitted.stopped
        model, verdict = fitted.model, fitted.model.verdict
        assert verdict is not None
        row = choice | {"verdict": "diverged" if fitted.stopped else verdict.status}
        if verdict.scores:
            row |= dict(zip(("score", "low", "high"), verdict.scores[EMBEDDING], strict=True))
            row["best_baseline"] = max(
                found[0] for n, found in verdict.scores.items() if n != EMBEDDING
            )
        row["matching"] = verdict.health["trained"]["matching"]
        row["effective_rank"] = verdict.health["effective_rank"]
        seconds = model.history.get("seconds", [])
        rows.append(row | {"steps": len(seconds), "seconds": max(seconds, default=0.0)})
    return sorted(rows, key=lambda row: -row.get("score", -1e9))
