"""The report's charts, as inline SVG."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from twoview.evaluation.health import singular_values
from twoview.report.evidence import Evidence

COLOURS = [
    "#2458d6",
    "#e07b18",
    "#1a9a6c",
    "#c8326b",
    "#7a52c7",
    "#8a6a3c",
    "#17a2b8",
    "#b3a112",
    "#556070",
    "#e58fb6",
]
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab0bb",
    "legend.frameon": False,
}


def _chart(draw: Callable[[Axes, Evidence], None], evidence: Evidence, x: str, y: str) -> str:
    with rc_context(_STYLE):
        figure = Figure((4.6, 2.9))
        axes = figure.add_axes((0.14, 0.17, 0.83, 0.79), xlabel=x, ylabel=y)
        draw(axes, evidence)
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    svg = text.getvalue()
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :])


def _loss(axes: Axes, evidence: Evidence) -> None:
    losses = np.array(evidence.history["loss"])
    parts = np.array_split(np.arange(len(losses)), min(len(losses), 150))
    axes.plot(
        [p[-1] + 1 for p in parts],
        [losses[p].mean() for p in parts],
        color=COLOURS[0],
        label="training",
    )
    axes.axhline(evidence.chance, color="#556070", linestyle="--", linewidth=1, label="chance")
    axes.legend(loc="center right")


def _labels(axes: Axes, evidence: Evidence) -> None:
    assert evidence.splits is not None
    curve = evidence.splits.curve()
    counts = [part.labels_used for part in curve]
    for colour, (name, features) in zip(COLOURS, evidence.features.items(), strict=False):
        value, low, high = np.array(
            [part.score(part.item_scores(features)) for part in curve]
        ).T.clip(-0.5, 1)
        axes.plot(counts, value, "o-", color=colour, markersize=3, label=name)
        axes.fill_between(counts, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.set_xscale("log")
    axes.set_xticks(counts, [*map(str, counts)])
    axes.xaxis.set_minor_locator(NullLocator())
    if evidence.splits.for_classes:
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(loc="lower right")


def _spectrum(axes: Axes, evidence: Evidence) -> None:
    values = singular_values(evidence.vectors - evidence.vectors.mean(0))[:100]
    axes.plot(np.arange(1, len(values) + 1), values / max(values[0], 1e-12), color=COLOURS[0])
    axes.set_ylim(0, 1.03)


def _scores(axes: Axes, evidence: Evidence) -> None:
    assert evidence.canonical is not None
    first, second = evidence.canonical.scores.T
    axes.scatter(first, second, s=8, color=COLOURS[0], alpha=0.6, linewidths=0)


def charts(evidence: Evidence) -> dict[str, str]:
    found = {"spectrum": _chart(_spectrum, evidence, "direction", "relative singular value")}
    if evidence.history.get("loss"):
        found["loss"] = _chart(_loss, evidence, "step", "loss")
    if evidence.canonical:
        found["scores"] = _chart(_scores, evidence, *evidence.canonical.axes)
    if evidence.splits:
        found["labels"] = _chart(_labels, evidence, "labels", evidence.splits.metric)
    return found
