"""Did it work? The rule that decides, and its wording."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, NamedTuple

from twoview.aliases import Floats, Json
from twoview.evaluation.comparison import CONTRASTIVE, GUESSING, Comparison
from twoview.evaluation.health import Health
from twoview.evaluation.splits import Splits
from twoview.multiview.statistics import Estimate
from twoview.representations.contrastive import EMBEDDING

Method = Literal["trained", "frozen", "solved"]
# What else to try, if the result is no better than a baseline, or no good at all.
_OTHERWISE = {
    "trained": "try other views or a longer run: see `twoview compare`",
    "frozen": "try another encoder, or tune this one",
    "solved": "try another second view",
}
_UNPROVEN = "Nothing failed, but that does not prove the embedding useful."
CAVEAT = (
    "These scores compare the alternatives. Unless the labels are a random sample, "
    "they are not the accuracy of a classifier."
)
_AFTER_COLLAPSE = {
    "trained": "; then try the default objective, encoder and learning_rate",
    "frozen": "; then try another encoder",
    "solved": "",
}


@dataclass(frozen=True)
class Verdict:
    """Whether a run's embedding beat the simple alternatives. Print it to read it all.

    `status` is helped, no_gain, collapsed or unchecked. `scores` has each representation's
    `metric` as [value, low, high], a 95% interval, from probes with `labels` labels.
    """

    status: str
    headline: str
    advice: list[str]
    health: Json
    details: list[str]
    metric: str = ""
    scores: dict[str, list[float]] = field(default_factory=dict)
    audit: list[str] = field(default_factory=list)
    labels: int | None = None
    label_notes: list[str] = field(default_factory=list)  # Details that new labels replace
    diagnostics: list[str] = field(default_factory=list)

    def shown(self, name: str) -> str:
        return format(Estimate(*self.scores[name]), ".2f" if self.metric == "R²" else ".1%")

    @property
    def summary(self) -> str:
        """Without the diagnostics and further advice, which the report has."""
        width = max(map(len, self.scores), default=0)
        table = [f"  {name:{width}}  {self.shown(name)}" for name in self.scores]
        lead = [
            f"Verdict: {self.status}. {self.headline}",
            *(f"Next: {a}" for a in self.advice[:1]),
        ]
        warnings = [line for line in self.audit if re.search("may destroy|hurt", line)]
        parts = lead, table, [*self.label_notes, *self.details, *warnings]
        return "\n\n".join("\n".join(part) for part in parts if part)

    def __str__(self) -> str:
        rest = [*self.diagnostics, *self.audit, *(f"Also: {line}" for line in self.advice[1:])]
        return "\n".join([summary := self.summary, *(line for line in rest if line not in summary)])


class Decision(NamedTuple):
    status: str
    headline: str
    advice: str


def decide(
    found: Comparison, splits: Splits, scores: dict[str, Floats], method: Method
) -> Decision:
    """`helped` needs a gain over every baseline that is beyond noise."""
    gains = {n: splits.gain(scores[EMBEDDING], s) for n, s in scores.items() if n != EMBEDDING}
    own = gains.pop(CONTRASTIVE, None)  # It is no baseline, but part of the embedding
    best = min(gains, key=lambda name: gains[name].value)
    if gains[best].low > 0:  # Then the closest is the one that is least surely beaten
        best = min(gains, key=lambda name: min(gains[name].low, 0) or gains[name].value)
    gain = Estimate(*(100 * value for value in gains[best]))
    labels = f"{splits.labels_used:,} labels"
    if found.trained_labels:
        labels += f" for each probe, and {found.trained_labels:,} that trained the embedding"
    headline = (
        f"With {labels}, the embedding scores {gain:+.1f} points of {splits.metric} "
        f"against the best baseline, {best}."
    )
    if own and own.high < 0:
        headline += (
            f' Its contrastive part alone, embedding "fast", is {-100 * own.value:.1f} better.'
        )
    if all(gain.low > 0 for gain in gains.values()):
        longer = ", or train for longer" if method == "trained" else ""
        return Decision("helped", headline, f"label the rest with `twoview predict`{longer}.")
    if gain.value > 0:
        return Decision("no_gain", f"{headline} That is within noise.", "label more, to settle it.")
    instead = f"use {best}" if best != GUESSING else "check the labels"
    return Decision("no_gain", headline, f"{instead}, or {_OTHERWISE[method]}.")


def scored(verdict: Verdict, found: Comparison, method: Method) -> Verdict:
    """The verdict as these labels give it."""
    splits, notes = found.few(), [CAVEAT]
    scores = found.item_scores(splits)
    status, headline, advice = decide(found, splits, scores, method)
    if (folds := len(found.candidates[EMBEDDING].versions)) > 1:
        notes.append("Items that were trained on are scored by models that left them out.")
    if folds == 1 and not splits.testable.all():
        notes.append(f"Scored on the {len(splits.tested):,} items that were not trained on.")
    return replace(
        verdict,
        status=status,
        headline=headline,
        advice=[advice, *verdict.advice[1:]],
        metric=splits.metric,
        scores={name: list(splits.score(each)) for name, each in scores.items()},
        audit=[],
        labels=splits.labels_used,
        label_notes=notes,
    )


def rescored(verdict: Verdict, found: Comparison, method: Method) -> Verdict:
    """After new labels. Those that cannot be scored leave earlier scores standing."""
    if verdict.status == "collapsed":
        return verdict
    if why := found.obstacle():
        return verdict if verdict.scores else replace(verdict, headline=f"{why} {_UNPROVEN}")
    return scored(verdict, found, method)


def verdict(health: Health, found: Comparison | str, method: Method, details: list[str]) -> Verdict:
    """`found` is a comparison, or the reason why there is none."""
    why = found if isinstance(found, str) else found.obstacle()
    advice = "label a few items with `twoview label`, or list some with `twoview suggest`."
    unchecked = Verdict("unchecked", f"{why} {_UNPROVEN}", [advice], asdict(health), details)
    unchecked = replace(unchecked, diagnostics=health.lines(method == "trained"))
    if isinstance(found, Comparison) and not why and not health.collapsed:
        return scored(unchecked, found, method)
    if health.collapsed or health.at_chance:
        fault = "pairs up views no better than chance"
        fault = "gives nearly the same vector for every item" if health.collapsed else fault
        advice = "check that the items differ and that the two views share something"
        advice += _AFTER_COLLAPSE[method] + "."
        return replace(
            unchecked, status="collapsed", headline=f"The model {fault}.", advice=[advice]
        )
    return unchecked
