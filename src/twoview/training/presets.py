"""The papers' own recipes. They are made for a GPU and for hours; any option overrides them."""

from typing import Any, NamedTuple

from twoview.aliases import Json


class Preset(NamedTuple):
    options: Json
    plan: Json


def _preset(
    objective: str, large: bool, epochs: int, batch_size: int, rate: float, **plan: Any
) -> Preset:
    views = "simclr-cifar" if not large else "byol" if objective == "byol" else "simclr"
    encoder = plan.pop("encoder", "resnet50")
    options = {"objective": objective, "encoder": encoder, "views": views, "epochs": epochs}
    options |= {"image_size": 224 if large else 32, "batch_size": batch_size}
    common = {"optimiser": "lars", "schedule": "cosine", "warmup": 10 / epochs, "head": "normed"}
    common |= {"head_hidden": 2048 if encoder == "resnet50" else 512, "weight_decay": 1e-6}
    return Preset(options, common | {"learning_rate": rate} | plan)


_BYOL = {"head_hidden": 4096, "head_width": 256, "target_momentum": 0.996, "weight_decay": 1.5e-6}
_SUPCON = {"temperatures": [0.1], "head": "mlp", "weight_decay": 1e-4}
_CONSTANT_ADAM = {"optimiser": "adam", "schedule": "constant", "warmup": 0.0}
PRESETS = {
    "simclr-cifar": _preset(
        "simclr", False, 1000, 512, 1.0, encoder="resnet18", temperatures=[0.5], weight_decay=1e-4
    ),
    "simclr-imagenet": _preset("simclr", True, 100, 4096, 4.8, temperatures=[0.1]),
    "supcon-cifar": _preset("supcon", False, 1000, 1024, 0.5, optimiser="sgd", **_SUPCON),
    "supcon-imagenet": _preset("supcon", True, 350, 6144, 7.2, **_SUPCON),
    "debiased-cifar": _preset("debiased", False, 500, 256, 1e-3, head_hidden=512, **_CONSTANT_ADAM),
    "byol-cifar": _preset("byol", False, 1000, 256, 1.0, encoder="resnet18", **_BYOL),
    "byol-imagenet": _preset("byol", True, 1000, 4096, 3.2, **_BYOL),
}
