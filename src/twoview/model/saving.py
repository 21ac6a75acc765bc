"""A model to a run folder and back."""

from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from twoview import kinds as all_kinds
from twoview.errors import InputError
from twoview.evaluation.probes import Probe, Scaling
from twoview.evaluation.verdict import Verdict
from twoview.model.core import Classifier, Model, Recipe, Reduction, Seen
from twoview.model.network import Network, make_encoders
from twoview.multiview.critic import Critic
from twoview.plan import Plan
from twoview.run import folder as run_folder
from twoview.run.folder import prefixed, section

_PLAIN = ("options", "digests", "roles", "embedding", "history")
_PARTS = ("reduction", "critic", "seen", "verdict", "classifier")
_CLASSES = {
    cls.__name__: cls
    for cls in (Reduction, Critic, Seen, Verdict, Classifier, Recipe, Scaling, Probe)
}


def _packed(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """A dataclass as JSON. Its arrays move to `tensors`."""
    if isinstance(value, np.ndarray):
        tensors[name] = torch.from_numpy(value)
        return {"$tensor": name}
    if is_dataclass(value):
        inside = {
            f.name: _packed(getattr(value, f.name), f"{name}/{f.name}", tensors)
            for f in fields(value)
        }
        return {"$class": type(value).__name__} | inside
    return value


def _unpacked(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, dict) and "$tensor" in value:
        return tensors[value["$tensor"]].numpy()
    if isinstance(value, dict) and "$class" in value:
        inside = {
            name: _unpacked(part, tensors) for name, part in value.items() if name != "$class"
        }
        return _CLASSES[value["$class"]](**inside)
    return value


def save(model: Model, folder: Path) -> None:
    tensors = prefixed("network", model.network.state_dict())
    tensors |= prefixed("start", model.start.state_dict() if model.start else {})
    document = {"plan": asdict(model.plan), "kinds": [*map(all_kinds.to_json, model.kinds)]}
    document |= {name: _packed(getattr(model, name), name, tensors) for name in _PLAIN + _PARTS}
    run_folder.save(folder, run_folder.RUN, document, tensors)


def _filled(make: Any, weights: dict[str, Tensor], custom: bool) -> Any:
    """A module with saved weights. Its size is checked first, so a bad file cannot fill memory."""
    if not custom:
        with torch.device("meta"):
            wanted = sum(parameter.numel() for parameter in make().parameters())
        if wanted > sum(weight.numel() for weight in weights.values()):
            raise ValueError("it describes a larger network than it holds")
    module = make()
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        if custom:
            raise InputError(
                f"The encoder is not the one that the run was fitted with: {error}"
            ) from None
        raise
    return module.eval()


def load(folder: Path, modules: list[Any]) -> Model:
    document, tensors = run_folder.load(folder, run_folder.RUN)
    try:
        plan, kinds = Plan(**document["plan"]), [*map(all_kinds.from_json, document["kinds"])]
        custom = any(kind.network == "custom" for kind in kinds)

        def network() -> Network:
            return Network(make_encoders(kinds, plan.shared, modules, False), plan, len(kinds))

        values = {name: _unpacked(document[name], tensors) for name in _PLAIN + _PARTS}
        with torch.random.fork_rng([]):
            values["network"] = _filled(network, section(tensors, "network"), custom)
            if start := section(tensors, "start"):
                values["start"] = _filled(
                    lambda: kinds[0].encoder(modules[0], False), start, custom
                )
        return Model(plan=plan, kinds=kinds, **values)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise run_folder.damaged(folder, cause) from None
