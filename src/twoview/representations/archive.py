"""Saved forms: JSON entries that refer to arrays, weights and each other by name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import nn

from twoview.aliases import Array, Json
from twoview.encoders.base import Weights, prefixed, section
from twoview.encoders.pretrained import Backbone, with_backbones
from twoview.errors import InputError
from twoview.kinds.base import AnyKind
from twoview.representations import FORMS
from twoview.representations.base import Representation
from twoview.representations.contrastive import Towers
from twoview.training.network import Modules

M = TypeVar("M", bound=nn.Module)


@dataclass
class Writer:
    """Whatever is used twice is saved once."""

    tensors: Weights = field(default_factory=dict)
    representations: list[Json] = field(default_factory=list)
    _arrays: dict[int, str] = field(default_factory=dict)
    _places: dict[Representation, int] = field(default_factory=dict)

    def array(self, values: Array | None) -> str | None:
        if values is None:
            return None
        name = self._arrays.setdefault(id(values), f"array{len(self._arrays)}")
        self.tensors[name] = torch.from_numpy(values)
        return name

    def weights(self, given: nn.Module | Weights) -> str:
        if isinstance(given, nn.Module):
            given = with_backbones(given, given.state_dict(), Backbone.published_weights)
        prefix = f"weights{len(self.tensors)}"
        self.tensors |= prefixed(prefix, given)
        return prefix

    def representation(self, given: Representation) -> int:
        if given not in self._places:
            [form] = (name for name, form in FORMS.items() if form is type(given))
            entry = {"type": form, "name": given.name} | given.save(self)
            self._places[given] = len(self.representations)
            self.representations.append(entry)
        return self._places[given]


@dataclass
class Reader:
    tensors: Weights
    kinds: list[AnyKind]
    modules: Modules
    models: list[Towers] = field(default_factory=list)
    representations: list[Representation] = field(default_factory=list)

    def array(self, name: str) -> Array:
        return self.tensors[name].numpy()

    def optional(self, name: str | None) -> Array | None:
        return None if name is None else self.array(name)

    def module(self, make: Callable[[], M], prefix: str) -> M:
        """With its saved weights. Its size is checked first, so a bad file cannot fill memory."""
        weights = section(self.tensors, prefix)
        custom = any(kind.network == "custom" for kind in self.kinds)
        with torch.random.fork_rng([]):
            if not custom:
                with torch.device("meta"):
                    wanted = sum(parameter.numel() for parameter in make().parameters())
                if wanted > sum(weight.numel() for weight in weights.values()):
                    raise ValueError("it describes a larger network than it holds")
            module = make()
            try:
                module.load_state_dict(with_backbones(module, weights, Backbone.current_weights))
            except RuntimeError as error:
                if custom:
                    raise InputError(
                        f"The encoder is not the one that the run was fitted with: {error}"
                    ) from None
                raise
        return module.eval()
