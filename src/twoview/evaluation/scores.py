"""The tables of `evaluate`: probes beside the baselines, and retrieval for pairs."""

from dataclasses import replace

import numpy as np

from twoview.aliases import Floats, Json
from twoview.errors import InputError
from twoview.evaluation import scoring, verdict
from twoview.evaluation.comparison import Comparison
from twoview.evaluation.health import ranks
from twoview.evaluation.identity import identify
from twoview.evaluation.probes import knn, unit
from twoview.evaluation.splits import Splits
from twoview.pairs import Source
from twoview.representations.contrastive import EMBEDDING, Towers

MOST_PAIRS = 5000


def probes(found: Comparison, method: verdict.Method) -> Json:
    if obstacle := found.obstacle():
        raise InputError(obstacle)
    splits = replace(found.splits, balanced=False)
    full = splits.draw(None, splits.folds if len(found.rows) <= 2000 else 1)

    def table(of: Splits, scores: dict[str, Floats]) -> Json:
        return {name: of.score(each)._asdict() for name, each in scores.items()}

    few = found.few()
    status, headline, advice = verdict.decide(found, few, found.item_scores(few), method)
    return {
        "verdict": status,
        "headline": headline,
        "advice": advice,
        "caveat": verdict.CAVEAT,
        "metric": full.metric,
        "labels": full.labels_used,
        "tested": len(full.tested),
        "linear": table(full, found.item_scores(full)),
        "knn": table(
            full, {EMBEDDING: full.item_scores(found.candidates[EMBEDDING].versions, knn)}
        ),
        "label_curve": [
            {"labels": part.labels_used, "scores": table(part, found.item_scores(part))}
            for part in splits.curve()
        ],
    }


def retrieval(model: Towers, record: scoring.TrainingRecord, source: Source) -> Json:
    """Among pairs that were not trained on. A copy of the true partner counts as found."""
    items = identify(source, np.arange(len(source.data)))
    rows = np.flatnonzero(scoring.scoring_rule(record, items, None).unseen_by(0))[:MOST_PAIRS]
    if len(rows) < 2:
        return {}
    a, b = (unit(model.embedding("auto", side).dense(source.side(side), rows)) for side in (0, 1))
    found: Json = {"pairs": len(rows)}
    for name, scores, side in (("first_to_second", a @ b.T, 1), ("second_to_first", b @ a.T, 0)):
        behind = ranks(scores, source.fingerprints[side][rows])
        found[name] = {f"recall_at_{k}": float((behind < k).mean()) for k in (1, 5, 10)}
    return {"retrieval": found}
