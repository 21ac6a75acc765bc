"""What the page is made from."""

from dataclasses import dataclass
from typing import Any

from twoview.evaluation.trials import Trial
from twoview.evaluation.verdict import Verdict
from twoview.kinds.base import Sample


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict
    facts: dict[str, str]
    history: dict[str, list[float]]
    chance: float
    ids: list[str]
    labels: list[str]
    samples: list[Sample]
    vectors: Any
    views: list[list[Sample]]  # For a few items: the item, then its views or its partner
    paired: bool
    trial: Trial | None
    features: dict[str, Any]  # Of the trial's items: the embedding and its rivals
