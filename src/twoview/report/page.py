"""Filling in the page. Jinja escapes every text, and the page runs no script."""

import base64
from collections import Counter
from importlib.resources import files

import numpy as np
from jinja2 import Environment

from twoview.aliases import Array, Floats
from twoview.evaluation.probes import unit
from twoview.labelling.accuracy import HOW_TO_CHECK
from twoview.report.charts import COLOURS, charts
from twoview.report.evidence import Evidence

TITLES = {
    "helped": "The embedding helped",
    "no_gain": "No gain over the simple alternatives",
    "collapsed": "Training collapsed",
    "unchecked": "Whether the embedding helps is not yet known",
}


def _base64(content: bytes | bytearray) -> str:
    return base64.b64encode(content).decode()


def _address(picture: Array) -> str:
    from imagecodecs import png_encode

    return f"data:image/png;base64,{_base64(png_encode(np.ascontiguousarray(picture)))}"


def _points(lines: Floats) -> list[str]:
    """Each channel as a polyline in a box of 100 by 40."""
    heights = 38 - 36 * (lines - lines.min()) / max(np.ptp(lines), 1e-9)
    across = np.linspace(0, 100, lines.shape[1])
    return [
        " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(across, line, strict=True)) for line in heights
    ]


def _layout(vectors: Floats) -> Floats:
    """Positions in percent. Similar items lie close; long distances mean little."""
    from sklearn.manifold import TSNE

    places = np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    if len(vectors) >= 10 and vectors.shape[1] > 2 and vectors.std(0).max() > 1e-6:
        places = TSNE(
            perplexity=min(20, len(vectors) / 4), max_iter=400, angle=0.8, random_state=0
        ).fit_transform(vectors)
    return np.asarray(3 + 94 * (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9))


def _names(groups: list[str], places: Floats) -> list[tuple[str, float, float]]:
    """The largest groups' names at their middles, except where two would overlap."""
    found: list[tuple[str, float, float]] = []
    for name, _ in Counter(filter(None, groups)).most_common(25):
        inside = places[np.array(groups) == name]
        x, y = inside[np.abs(inside[:, None] - inside).sum((1, 2)).argmin()]
        if all(
            abs(x - u) > (len(name) + len(other)) / 2.5 + 2 or abs(y - v) > 5
            for other, u, v in found
        ):
            found.append((name, float(np.clip(x, 12, 88)), float(y)))
    return found


def _next_step(evidence: Evidence) -> str:
    if evidence.verdict.status == "collapsed" or not evidence.basis:
        return evidence.verdict.advice[0]
    if evidence.accuracy is None:
        return HOW_TO_CHECK
    return (
        "label new items with `twoview predict`, and look at those marked unsure. "
        "To improve it, label more with `twoview label`."
    )


def render(evidence: Evidence) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"address": _address, "base64": _base64, "points": _points}
    places = _layout(unit(evidence.vectors - evidence.vectors.mean(0))).round(1)
    common = Counter(filter(None, evidence.groups)).most_common()
    return environment.from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    ).render(
        **vars(evidence),
        title=TITLES[evidence.verdict.status],
        next_step=_next_step(evidence),
        charts=charts(evidence),
        places=places.tolist(),
        names=_names(evidence.groups, places),
        colours=COLOURS,
        legend={name: COLOURS[at % len(COLOURS)] for at, (name, _) in enumerate(common)},
    )
