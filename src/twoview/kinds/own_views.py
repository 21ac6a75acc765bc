"""A user's `views`: a function of an item and a generator, or a transform of the item alone."""

import copy
import inspect
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from twoview.aliases import Keys
from twoview.encoders.base import Code
from twoview.errors import InputError
from twoview.kinds.abilities import TakesTransforms
from twoview.kinds.base import AnyKind

_GLOBAL_SEEDS = threading.Lock()


def _is_transform(function: Code) -> bool:
    if isinstance(function, nn.Module):
        return True
    try:
        inspect.signature(function).bind("item", "generator")
    except (TypeError, ValueError):
        return True
    return False


def _without_normalising(transform: Any) -> Any:
    """Plain items are not normalised when they are embedded, so their views must not be."""
    if type(transform).__name__ == "Normalize":
        return nn.Identity()
    if isinstance(transform, nn.Sequential):
        return nn.Sequential(*map(_without_normalising, transform))
    if isinstance(transform, list):
        return [*map(_without_normalising, transform)]
    if (
        inspect.isroutine(transform)
        or not callable(transform)
        or not hasattr(transform, "__dict__")
    ):
        return transform
    changed = copy.copy(transform)  # Such as a Compose, or a class that holds one
    for name, held in vars(transform).items():
        if name == "transforms" or (callable(held) and not isinstance(held, type)):
            vars(changed)[name] = _without_normalising(held)
    return changed


@contextmanager
def _seeds_kept() -> Iterator[None]:
    with _GLOBAL_SEEDS, torch.random.fork_rng([]):
        before = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


class OwnViews:
    def __init__(self, function: Code, kind: AnyKind) -> None:
        if isinstance(function, type):
            raise InputError(f"views is a class: give an instance, as {function.__name__}(...).")
        self.is_transform, self.kind = _is_transform(function), kind
        self.function = _without_normalising(function) if self.is_transform else function

    def _forms(self, item: Any) -> Iterator[tuple[Any, Code]]:
        if isinstance(self.kind, TakesTransforms):
            yield from self.kind.forms(item)
        elif isinstance(item, np.ndarray):
            yield torch.from_numpy(item.astype(np.float32)), lambda view: view
        yield item, lambda view: view

    def _transformed(self, item: Any, key: int) -> Any:
        """Nothing says which form a transform wants, so each is tried."""
        errors = []
        for given, restore in self._forms(item):
            # Transforms draw from the global generators.
            torch.default_generator.manual_seed(key)
            random.seed(key)
            np.random.seed(key % (1 << 32))
            try:
                view = self.function(given)
                return restore(view[key % 2 - 1] if isinstance(view, list | tuple) else view)
            except InputError:
                raise
            except (TypeError, AttributeError, ValueError, RuntimeError, IndexError) as error:
                errors.append(f"{type(given).__name__} ({str(error)[:150]})")
        raise InputError(f"The views fail on an item given as {', or as '.join(errors)}.")

    def __call__(self, items: list[Any], keys: Keys) -> list[Any]:
        if not self.is_transform:
            return [*map(self.function, items, map(np.random.default_rng, keys))]
        with _seeds_kept():
            return [*map(self._transformed, items, keys.tolist())]
