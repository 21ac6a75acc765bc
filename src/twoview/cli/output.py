"""Results as text for a terminal."""

import re
from collections.abc import Mapping, Sequence

from twoview.aliases import Json
from twoview.multiview.statistics import Estimate

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")  # A user's text must not steer the terminal


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else _CONTROL.sub(" ", str(value))[:110]


def table(columns: Mapping[str, Sequence[object]]) -> str:
    cells = [[name, *map(_cell, values)] for name, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    rows = zip(*cells, strict=True)
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def records(rows: list[Json]) -> str:
    names = dict.fromkeys(name for row in rows for name in row)
    return table({name: [row.get(name, "") for row in rows] for name in names})


def evaluation(result: Json) -> str:
    parts = []
    if "linear" in result:
        spec = ".2f" if result["metric"] == "R²" else ".1%"

        def shown(score: dict[str, float]) -> str:
            return format(Estimate(**score), spec)

        columns: dict[str, list[str]] = {"linear probe on": list(result["linear"])}
        for point in result["label_curve"]:
            columns[f"{point['labels']} labels"] = [
                f"{s['value']:{spec}}" for s in point["scores"].values()
            ]
        columns[f"all {result['labels']:,} labels"] = [*map(shown, result["linear"].values())]
        parts += [
            f"Verdict: {result['verdict']}. {result['headline']}",
            f"{result['metric'].capitalize()} on {result['tested']:,} items:\n{table(columns)}",
            f"kNN on the embedding: {shown(result['knn']['embedding'])}",
        ]
    if found := result.get("retrieval"):
        rows = [
            {"direction": name} | found[name] for name in ("first_to_second", "second_to_first")
        ]
        parts.append(f"Retrieval among {found['pairs']:,} pairs not trained on:\n{records(rows)}")
    return "\n\n".join(parts)
