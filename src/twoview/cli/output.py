"""Results as text for a terminal: a few sentences, the next step, and then any tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from twoview.aliases import Json
from twoview.labelling.accuracy import HOW_TO_CHECK, Accuracy
from twoview.multiview.statistics import Estimate

if TYPE_CHECKING:
    from twoview.labelling.classifier import Predictions
    from twoview.run.exploring import Exploration

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")  # A user's text must not steer the terminal
_FIGURE = re.compile(r"[-+\d.,%()e ]*(?:(?:to|of)[-+\d.,%()e ]*)*")
WIDTH, NARROWEST, MOST_ROWS = 80, 24, 20


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else _CONTROL.sub(" ", str(value))


def _fitted(text: str, width: int) -> str:
    if cell_len(text) > width:  # Not within a number, which would then read as another
        text = re.sub(r"[-+]?[\d.,]+$", "", set_cell_size(text, width - 1)) + "…"
    return set_cell_size(text, width)


def table(columns: Mapping[str, Sequence[object]]) -> str:
    """Texts are shortened to fit, from the right. Columns that still do not fit go on below."""
    cells = [[name, *map(_cell, values)] for name, values in columns.items()]
    widths = [max(map(cell_len, column)) for column in cells]
    for at in reversed(range(len(cells))):
        if not all(map(_FIGURE.fullmatch, cells[at][1:])):
            excess = max(sum(widths) + 2 * (len(widths) - 1) - WIDTH, 0)
            widths[at] = max(widths[at] - excess, min(widths[at], NARROWEST))
    blocks = [[0]]
    for at in range(1, len(cells)):
        if sum(widths[other] + 2 for other in blocks[-1]) + widths[at] > WIDTH:
            blocks.append([0])
        blocks[-1].append(at)
    return "\n\n".join(
        "\n".join(
            "  ".join(_fitted(cells[at][row], widths[at]) for at in block).rstrip()
            for row in range(len(cells[0]))
        )
        for block in blocks
    )


def records(rows: list[Json]) -> str:
    names = dict.fromkeys(name for row in rows for name in row)
    return table({name: [row.get(name, "") for row in rows] for name in names})


def _first(rows: list[Json], what: str) -> str:
    return records(rows[:MOST_ROWS]) + f"\nand {len(rows) - MOST_ROWS:,} more {what}" * (
        len(rows) > MOST_ROWS
    )


def _by_class(accuracy: Accuracy | None) -> list[str]:
    if accuracy is None or not accuracy.classes:
        return []
    worst_first = sorted(
        accuracy.classes, key=lambda one: 2 * one.right - one.checked - one.predicted
    )
    classes = [
        {
            "class": name,
            "found": f"{right} of {checked}",
            "right when predicted": f"{right} of {predicted}",
        }
        for name, checked, predicted, right in worst_first
    ]
    mistakes = [
        dict(zip(("true class", "taken for", "times"), one, strict=True))
        for one in accuracy.confusions[:5]
    ]
    return [_first(classes, "classes"), *([records(mistakes)] if mistakes else [])]


def predictions(found: "Predictions", path: Path) -> str:
    count, unsure = len(found.labels), int(found.unsure.sum())
    lines = [
        f"Predicted {count:,} items from {found.basis}.",
        f"{unsure:,} of them ({unsure / count:.0%}) are marked unsure.",
        str(
            found.accuracy
            or "How often it is right is unknown, since chosen labels are no fair test."
        ),
        f"Next: look at the unsure rows of {path}." if found.accuracy else f"Next: {HOW_TO_CHECK}",
    ]
    return "\n\n".join(["\n".join(lines), *_by_class(found.accuracy)])


def exploration(found: "Exploration", shown: Mapping[str, str], path: Path) -> str:
    copies = sum(first is not None for first in found["duplicate_of"])
    outliers, suspects = (found[name].count(True) for name in ("outlier", "suspect_label"))
    lines = [
        f"The {len(found['id']):,} items fall into {len(found.topics):,} topics.",
        f"Near-duplicates: {copies:,}. Outliers: {outliers:,}."
        + f" Labels that look wrong: {suspects:,}." * ("likely_label" in found),
        f"Next: check the rows of {path} that have suspect_label."
        if suspects
        else "Next: label some items with `twoview label`.",
    ]
    rows = [
        {"topic": topic.number, "items": f"{topic.size:,}"}
        | ({"telling words": topic.words} if any(one.words for one in found.topics) else {})
        | {"typical example": shown[topic.examples[0]] if topic.examples else ""}
        for topic in found.topics
    ]
    return "\n".join(lines) + "\n\n" + _first(rows, "topics")


def evaluation(result: Json) -> str:
    parts = []
    if "linear" in result:
        spec = ".2f" if result["metric"] == "R²" else ".1%"

        def shown(score: dict[str, float]) -> str:
            return format(Estimate(**score), spec)

        columns: dict[str, list[str]] = {"linear probe on": list(result["linear"])}
        columns[f"all {result['labels']:,} labels"] = [*map(shown, result["linear"].values())]
        for point in result["label_curve"]:
            columns[f"{point['labels']}"] = [
                f"{s['value']:{spec}}" for s in point["scores"].values()
            ]
        parts += [
            f"Verdict: {result['verdict']}. {result['headline']}\n{result['caveat']}\n"
            f"Next: {result['advice']}",
            f"{result['metric'].capitalize()} on {result['tested']:,} of these labelled items, "
            f"by the number of labels:\n{table(columns)}",
            f"kNN on the embedding: {shown(result['knn']['embedding'])}",
        ]
    if found := result.get("retrieval"):
        rows = [
            {"direction": name} | found[name] for name in ("first_to_second", "second_to_first")
        ]
        parts.append(f"Retrieval among {found['pairs']:,} pairs not trained on:\n{records(rows)}")
    return "\n\n".join(parts)


def comparison(rows: list[Json]) -> str:
    """Without the diagnostics, unless there are no scores."""
    hidden = ("effective_rank", "matching", "labels") if "score" in rows[0] else ("effective_rank",)
    names = [name for name in ("objective", "views", "preset") if name in rows[0]]
    if "score" in rows[0]:
        flags = " ".join(f"--{name} {rows[0][name]}" for name in names)
        lead = "The first row scored best; those whose intervals overlap may be as good."
        lead += f"\nNext: fit with {flags}."
    else:
        lead = "Without labels, nothing says which is best.\nNext: give --label or --labels."
    return f"{lead}\n\n" + records(
        [{n: v for n, v in row.items() if n not in hidden} for row in rows]
    )
