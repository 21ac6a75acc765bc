"""Run format 1 to format 2. Tensors keep their names, which format 2 lets a document choose."""

import torch

from twoview.aliases import Json
from twoview.encoders.base import Weights

_KINDS = {
    "PretrainedImage": "pretrained image",
    "PretrainedText": "pretrained text",
    "SparseTable": "sparse table",
}
_EMBEDDINGS = {"direct": "shared space", "landmark": "landmarks", "eigen": "eigenfunctions"}


def _array(saved: Json | None) -> str | None:
    return None if saved is None else str(saved["$tensor"])


def _view(saved: Json) -> Json:
    view = {name: value for name, value in saved.items() if name != "class"}
    if saved["class"] == "Table":
        view["named"] = saved["source"] != [f"x{at}" for at in range(len(saved["source"]))]
    return view | {"type": _KINDS.get(saved["class"], saved["class"].lower())}


def _plan(plan: Json, views: list[Json]) -> Json:
    """Format 1 lowered a pretrained encoder's rate after five steps, without saying so."""
    capped = plan["rule"] == "augment" and views[0]["type"].startswith("pretrained")
    lowered = min(5 / max(plan["steps"], 1), 1) if capped and plan["optimiser"] == "auto" else 1
    return plan | {"capped": capped, "learning_rate": plan["learning_rate"] * lowered}


def _model(old: Json) -> Json:
    critic, pca = old["critic"], old["reduction"]
    return {
        "weights": "network",
        "pca": pca and {"axes": _array(pca["axes"]), "centre": _array(pca["centre"])},
        "critic": critic
        and critic | {"landmarks": [_array(critic[s]) for s in ("first", "second")]},
    }


def _classifier(old: Json, tensors: Weights, entries: list[Json]) -> Json:
    """Adds its representation to `entries`, which holds the encoder before training, if any."""
    saved, model = old["classifier"], _model(old)
    recipe, probe = saved["recipe"], saved["probe"]
    source, name = recipe["source"], {"name": recipe["name"]}
    projection = recipe["axes"] and {"axes": _array(recipe["axes"]), "centre": None}
    if source == "simple":
        width = len(tensors[(recipe["axes"] or probe["weights"])["$tensor"]])
        entries.append(name | {"type": "simple features", "width": width})
    elif source != "start":
        form = _EMBEDDINGS.get(source, "shared space" if len(old["kinds"]) == 2 else "encoder")
        entries.append(name | {"type": form, "view": 1, "dim": old["options"]["dim"]})
        projection = model["pca"] if source == "auto" else None
    if projection:
        entries.append(name | {"type": "projection", "of": len(entries) - 1} | projection)
    return {
        "representation": len(entries) - 1,
        "centre": _array(recipe["scaling"]["centre"]),
        "length": recipe["scaling"]["length"],
        "weights": _array(probe["weights"]),
        "offsets": _array(probe["offsets"]),
        "columns": _array(probe["classes"]),
        "classes": saved["classes"],
        "spread": None,
        "label_count": saved["label_count"],
    }


def _record(old: Json, tensors: Weights) -> Json:
    """Format 1 kept hashes of labelled items and of whole pairs, but not of one view or a key."""
    seen, plan = old["seen"], old["plan"]
    labelled, pairs, pmi = (_array(seen[key]) for key in ("labelled", "pairs", "cross_fitted"))
    if hashes := labelled or pairs:
        tensors[hashes] = tensors[hashes].view(torch.uint64)
    learned = plan["steps"] or plan["objective"] == "cca"
    return dict.fromkeys(("order", "names", "together", "seen")) | {
        "sketches": [],
        "grouped": "groups" in old["digests"] and not old["options"]["window"],
        "label_count": len(tensors[labelled]) if labelled else 0,
        "hashes": hashes,
        "pmi": pmi,
        "complete": not (learned and plan["rule"] in ("paired", "same")),
    }


def migrated(old: Json, tensors: Weights) -> Json:
    views = [*map(_view, old["kinds"])]
    new = {key: old[key] for key in ("tensors", "options", "digests", "history")}
    new |= {"plan": _plan(old["plan"], views), "views": views}
    if "verdict" not in old:  # A checkpoint
        return new
    entries = []
    if any(name.startswith("start/") for name in tensors):
        name = "frozen" if views[0]["type"].startswith("pretrained") else "untrained"
        entries.append({"type": "fixed encoder", "name": f"{name} encoder", "weights": "start"})
    return new | {
        "columns": old["roles"],
        "embedding": old["embedding"],
        "default": None,
        "models": [_model(old)],
        "baselines": [0] * len(entries),
        "classifier": old["classifier"] and _classifier(old, tensors, entries),
        "representations": entries,
        "trained_on": _record(old, tensors),
        "labels": [],
        "verdict": old["verdict"] | {"labels": None},
    }
