"""Did it work? The rule that decides, and its wording."""

from dataclasses import dataclass, field
from typing import Any

from twoview.evaluation.health import Health
from twoview.evaluation.trials import Trial
from twoview.multiview.statistics import Estimate

EMBEDDING, GUESSING = "embedding", "always guessing"


@dataclass(frozen=True)
class Verdict:
    status: str  # helped, no_gain, collapsed or unchecked
    headline: str
    advice: list[str]
    health: dict[str, Any]
    details: list[str]
    metric: str = ""
    scores: dict[str, list[float]] = field(default_factory=dict)  # Each with its 95% interval
    audit: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        width, spec = max(map(len, self.scores), default=0), ".2f" if self.metric == "R²" else ".1%"
        table = [
            f"  {name:{width}}  {Estimate(*found):{spec}}" for name, found in self.scores.items()
        ]
        advice = [f"Next: {line}" for line in self.advice]
        lines = (
            f"Verdict: {self.status}. {self.headline}",
            *table,
            *self.details,
            *self.audit,
            *advice,
        )
        return "\n".join(lines)


def without_labels(health: Health, why: str) -> tuple[str, str, str]:
    """The status, the headline, and the next thing to try."""
    if health.collapsed or health.at_chance:
        found = "gives nearly the same vector for every item"
        found = found if health.collapsed else "pairs up views no better than chance"
        advice = (
            "check that the items differ and that the two views share something; "
            "then try the default objective, encoder and learning_rate."
        )
        return "collapsed", f"The model {found}.", advice
    return (
        "unchecked",
        f"{why} The checks below detect failure; they do not prove usefulness.",
        "label a few items, which `twoview suggest` can choose, and run `twoview evaluate`.",
    )


def with_labels(trial: Trial, marks: dict[str, Any]) -> tuple[str, str, str]:
    """`helped` needs a gain over every baseline that is beyond noise."""
    gains = {
        name: trial.score(marks[EMBEDDING] - marks[name]) for name in marks if name != EMBEDDING
    }
    best = min(gains, key=lambda name: gains[name].value)
    gain = Estimate(*(100 * value for value in gains[best]))
    found = (
        f"With {trial.labels_used:,} labels, the embedding's {trial.metric} is "
        f"{gain:+.1f} points against the best baseline, {best}."
    )
    if all(gain.low > 0 for gain in gains.values()):
        return "helped", found, "label the rest with `twoview predict`, or train for longer."
    if gain.value > 0:
        return "no_gain", f"{found} That is within noise.", "label more items, to settle it."
    advice = f"use {best}" if best != GUESSING else "check the labels"
    return "no_gain", found, f"{advice}, or try other views or a longer run: see `twoview compare`."
