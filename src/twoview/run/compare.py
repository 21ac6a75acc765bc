"""Several objectives or presets at one budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from twoview.aliases import Json
from twoview.data.items import Dataset
from twoview.errors import choose
from twoview.objectives import named
from twoview.options import Options
from twoview.representations.contrastive import EMBEDDING
from twoview.run.fit import fit
from twoview.training.presets import PRESETS

SECONDS = 20.0


def compare(
    data: Dataset,
    options: Options,
    objectives: Sequence[object],
    views: Sequence[str],
    presets: Sequence[str],
) -> list[Json]:
    """One row for each combination, best first where there are labels."""
    for objective in objectives:
        named(objective)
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
        choice: Json = dict(zip(varied, values, strict=True))
        run = fit(data, replace(options, run_dir=None, report=False, **choice))
        if run.stopped and not isinstance(run.stopped, Exception):
            raise run.stopped
        verdict = run.verdict
        row = {name: getattr(given, "__name__", given) for name, given in choice.items()}
        row |= {"verdict": "diverged" if run.stopped else verdict.status}
        if verdict.scores:
            row |= dict(zip(("score", "low", "high"), verdict.scores[EMBEDDING], strict=True))
            row["best_baseline"] = max(
                found[0] for n, found in verdict.scores.items() if n != EMBEDDING
            )
            row["labels"] = max(verdict.labels or 0, run.record.label_count)
        row["matching"] = verdict.health["trained"]["matching"]
        row["effective_rank"] = verdict.health["effective_rank"]
        seconds = run.history.get("seconds", [])
        rows.append(row | {"steps": len(seconds), "seconds": max(seconds, default=0.0)})
    return sorted(rows, key=lambda row: -row.get("score", -1e9))
