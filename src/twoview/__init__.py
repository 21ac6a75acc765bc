"""Contrastive embeddings for images, text, sounds, tables, signals and pairs."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from twoview.errors import InputError, TrainingError

if TYPE_CHECKING:
    from twoview import losses
    from twoview.cca import CCA
    from twoview.data.reading import read
    from twoview.embedder import Embedder, compare, load
    from twoview.objectives.base import Objective
    from twoview.run.two_views import redundancy

if sys.platform == "darwin":  # Torch reads this as it loads: what mps lacks runs on the CPU
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

__version__ = "0.1.0"
__all__ = [
    "CCA",
    "Embedder",
    "InputError",
    "Objective",
    "TrainingError",
    "compare",
    "load",
    "losses",
    "read",
    "redundancy",
]

# Imported on first use, so that help is instant and `losses` needs torch alone.
_HOMES = {
    "CCA": "cca",
    "Embedder": "embedder",
    "Objective": "objectives.base",
    "compare": "embedder",
    "load": "embedder",
    "read": "data.reading",
    "redundancy": "run.two_views",
}


def __getattr__(name: str) -> object:
    if name == "losses":
        return import_module("twoview.losses")
    if name in _HOMES:
        import_module("twoview.kinds")  # They tell reading of their own sorts of files
        return getattr(import_module(f"twoview.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'twoview' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
