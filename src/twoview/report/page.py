"""Filling in the page. Jinja escapes every text, and the page runs no script."""

import base64
from collections import Counter
from importlib.resources import files

import numpy as np
from jinja2 import Environment

from twoview.aliases import Array, Floats
from twoview.evaluation.probes import nearest, unit
from twoview.report.charts import COLOURS, charts
from twoview.report.evidence import Evidence

TITLES = {
    "helped": "The embedding helped",
    "no_gain": "No gain over the simple alternatives",
    "collapsed": "Training collapsed",
    "unchecked": "Trained, but not yet checked",
}


def _address(picture: Array) -> str:
    from imagecodecs import png_encode

    return (
        "data:image/png;base64,"
        + base64.b64encode(png_encode(np.ascontiguousarray(picture))).decode()
    )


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


def render(evidence: Evidence) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"address": _address, "points": _points}
    vectors = unit(evidence.vectors - evidence.vectors.mean(0))
    queries = np.random.default_rng(1).permutation(len(vectors))[:5]
    neighbours = nearest(vectors[queries], vectors, 6)[1]
    common = Counter(filter(None, evidence.labels)).most_common(len(COLOURS))
    return environment.from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    ).render(
        **vars(evidence),
        title=TITLES[evidence.verdict.status],
        charts=charts(evidence),
        places=_layout(vectors).round(1).tolist(),
        colours=COLOURS,
        legend={label: COLOURS[at] for at, (label, count) in enumerate(common) if count > 1},
        neighbours=[
            [row, *others[others != row][:4]]
            for row, others in zip(queries, neighbours, strict=True)
        ],
    )
