"""Contrastive embeddings for images, text, tables, signals and pairs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from twoview.errors import InputError, TrainingError

if TYPE_CHECKING:
    from twoview import losses
    from twoview.data.reading import read
    from twoview.embedder import Embedder, compare, load
    from twoview.multiview.cca import CCA
    from twoview.tasks.redundancy import redundancy

__version__ = "0.1.0"
__all__ = [
    "CCA",
    "Embedder",
    "InputError",
    "TrainingError",
    "compare",
    "load",
    "losses",
    "read",
    "redundancy",
]

# Imported on first use, so that help is instant and `losses` needs torch alone.
_HOMES = {
    "CCA": "multiview.cca",
    "Embedder": "embedder",
    "compare": "embedder",
    "load": "embedder",
    "read": "data.reading",
    "redundancy": "tasks.redundancy",
}


def __getattr__(name: str) -> Any:
    if name == "losses":
        return import_module("twoview.losses")
    if name in _HOMES:
        return getattr(import_module(f"twoview.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'twoview' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
