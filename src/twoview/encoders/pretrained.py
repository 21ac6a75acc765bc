"""Encoders that start from pretrained weights. No code is ever taken from a model's folder."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from twoview.encoders.base import Encoder, Group, trainable
from twoview.errors import InputError, optional

PIECE_TOKENS = 512


@contextlib.contextmanager
def fetching(name: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each hub and library has errors of its own
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"The encoder {name!r} cannot be loaded: check the name. ({cause})"
        ) from error


def config_of(model: Any) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(model.config.to_json_string(use_diff=False))
    return {
        name: value
        for name, value in found.items()
        if name not in ("_name_or_path", "auto_map", "id2label", "label2id")
    }


def transformer(config: dict[str, Any]) -> Any:
    """An untrained network of one of the library's own architectures."""
    library = optional("transformers", "pretrained")
    settings = {
        n: v for n, v in config.items() if not n.startswith("_") and "implementation" not in n
    }
    return library.AutoModel.from_config(
        library.AutoConfig.for_model(**settings), trust_remote_code=False
    ).float()


class TextBackbone(nn.Module):
    """Texts go through in pieces of similar length, so that little work is spent on padding."""

    def __init__(self, model: Any, pooling: str, dense: nn.Module) -> None:
        super().__init__()
        self.model, self.pooling, self.dense = model, pooling, dense

    def _pooled(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        if self.pooling == "mean":
            return (states * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        if self.pooling == "max":
            return states.masked_fill(mask[:, :, None] == 0, -1e9).amax(1)
        return (
            states[:, 0]
            if self.pooling == "cls"
            else states[torch.arange(len(mask)), mask.sum(1) - 1]
        )

    def forward(self, batch: Tensor) -> Any:
        """`batch` holds token ids, and -1 after a text's end."""
        tokens, mask = batch.clamp(min=0), (batch >= 0).long()
        if torch.compiler.is_exporting() or not batch.is_cpu:
            return self.dense(self._pooled(tokens, mask))
        lengths, order = mask.sum(1).clamp(min=1).sort(descending=True, stable=True)
        pieces, start = [], 0
        while start < len(order):
            length = int(lengths[start])
            rows = order[start : start + max(PIECE_TOKENS // length, 1)]
            pieces.append(self._pooled(tokens[rows, :length], mask[rows, :length]))
            start += len(rows)
        return self.dense(torch.cat(pieces)[order.argsort()])


class ImageBackbone(nn.Module):
    def __init__(self, model: Any, mean: list[float], spread: list[float]) -> None:
        super().__init__()
        self.model = model.to(memory_format=torch.channels_last)
        self.mean, self.spread = (nn.Buffer(torch.tensor(x).view(-1, 1, 1)) for x in (mean, spread))

    def forward(self, batch: Tensor) -> Any:
        found = self.model((batch - self.mean) / self.spread)
        if isinstance(found, Tensor):
            return found
        pooled = found.get("pooler_output")
        return found.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


class Tuned(Encoder):
    """A backbone tuned gently, so that it keeps what it knew.

    With `broad`, a linear layer on top is trained at a high temperature, to find broad groups.
    Its gradient stops at the backbone, whose fine distinctions it would otherwise erase.
    """

    rate, head_rate = 1e-5, 1e-2

    def __init__(self, backbone: nn.Module, width: int, broad: bool) -> None:
        super().__init__()
        self.backbone, self.width = backbone, width * (1 + broad)
        self.broad = nn.Linear(width, width) if broad else None
        self.centre = nn.Buffer(torch.zeros(width))

    def train(self, mode: bool = True) -> "Tuned":
        """Dropout stays off, and batch norm keeps the statistics of pretraining."""
        return super().train(False)

    def calibrate(self, batch: Any) -> None:
        if self.broad:
            self.centre.copy_(normalize(self.backbone(batch[:64])).mean(0))
            nn.init.eye_(self.broad.weight)
            nn.init.zeros_(self.broad.bias)

    def forward(self, batch: Any) -> Tensor:
        pooled = normalize(self.backbone(batch).float())
        if self.broad is None:
            return pooled
        return torch.cat([pooled, self.broad(normalize(pooled.detach() - self.centre))], 1)

    def features(self, batch: Any) -> Tensor:
        if self.broad is None:
            return super().features(batch)
        fine, broad = self(batch).chunk(2, 1)
        return torch.cat([0.8 * fine, 0.6 * normalize(broad)], 1)

    def groups(self) -> list[Group]:
        groups = [Group("adam", trainable(self.backbone.parameters()), self.rate, reach=5e-5)]
        if self.broad:
            groups.append(Group("adam", trainable(self.broad.parameters()), self.head_rate, 0.45))
        return groups
