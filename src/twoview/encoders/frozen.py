"""The default's frozen encoders, run straight from their published checkpoints.

Importing transformers takes longer than most commands do, and its names for weights change. These
networks are small, and the tests check them against that library.
"""

from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional

from twoview.encoders.base import Weights

HEAD_WIDTHS = {"text": 32, "image": 64}


class FrozenNetwork(nn.Module):
    """Holds a checkpoint's tensors under their own names, with dashes for dots."""

    width: int

    def __init__(
        self, weights: Weights, head_width: int, epsilon: float, prefix: str = "encoder.layer."
    ) -> None:
        super().__init__()
        for name, weight in weights.items():
            self.register_parameter(name.replace(".", "-"), nn.Parameter(weight, False))
        layers = {
            name.removeprefix(prefix).split(".")[0] for name in weights if name.startswith(prefix)
        }
        self.layers = [f"{prefix}{at}." for at in range(len(layers))]
        self.head_width, self.epsilon = head_width, epsilon

    def checkpoint(self) -> Weights:
        return {name.replace("-", "."): weight.data for name, weight in self.named_parameters()}

    def weight(self, name: str) -> Tensor:
        found: Tensor = getattr(self, name.replace(".", "-"))
        return found

    def linear(self, name: str, rows: Tensor) -> Tensor:
        weight, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        if not rows.is_cpu or torch.compiler.is_exporting() or rows.numel() < 1 << 15:
            return functional.linear(rows, weight, bias)
        # As a convolution it goes to oneDNN, which on AMD processors is twice as fast as MKL.
        picture = rows.reshape(1, -1, 1, rows.shape[-1]).permute(0, 3, 1, 2)
        found = functional.conv2d(picture, weight[:, :, None, None], bias)
        return found.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)

    def norm(self, name: str, rows: Tensor) -> Tensor:
        weight, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return functional.layer_norm(rows, weight.shape, weight, bias, self.epsilon)

    def attend(self, parts: list[Tensor], mask: Tensor | None = None) -> Tensor:
        """Of queries, keys and values, each (items, tokens, width)."""
        query, key, value = (p.unflatten(2, (-1, self.head_width)).transpose(1, 2) for p in parts)
        found = functional.scaled_dot_product_attention(query, key, value, mask)
        return found.transpose(1, 2).flatten(2)


class Bert(FrozenNetwork):
    """The mean of BERT's last layer. A batch holds token ids, and -1 after a text's end."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, HEAD_WIDTHS["text"], 1e-12)
        self.width = weights["embeddings.LayerNorm.bias"].shape[0]

    def _attention(self, parts: list[Tensor], present: Tensor) -> Tensor:
        if parts[0].ndim == 3:
            return self.attend(parts, present[:, None, None])
        found, start = [], 0
        for length, alike in groupby(present.sum(1).tolist()):
            end = start + length * len([*alike])
            texts = [part[start:end].unflatten(0, (-1, length)) for part in parts]
            found.append(self.attend(texts).flatten(0, 1))
            start = end
        return torch.cat(found)

    def forward(self, tokens: Tensor) -> Tensor:
        present = tokens >= 0
        states = self.weight("embeddings.word_embeddings.weight")[tokens.clamp(min=0)]
        states = states + self.weight("embeddings.position_embeddings.weight")[: tokens.shape[1]]
        # On a CPU the texts are laid end to end, so that no work is spent on padding.
        packed = tokens.is_cpu and not torch.compiler.is_exporting()
        states = states[present] if packed else states
        states = states + self.weight("embeddings.token_type_embeddings.weight")[0]
        states = self.norm("embeddings.LayerNorm", states)
        for at in self.layers:
            parts = [
                self.linear(f"{at}attention.self.{p}", states) for p in ("query", "key", "value")
            ]
            mixed = self.linear(f"{at}attention.output.dense", self._attention(parts, present))
            states = self.norm(f"{at}attention.output.LayerNorm", mixed.add_(states))
            hidden = functional.gelu(self.linear(f"{at}intermediate.dense", states))
            states = self.norm(
                f"{at}output.LayerNorm", self.linear(f"{at}output.dense", hidden).add_(states)
            )
        if packed:
            totals = states.new_zeros(len(tokens), self.width).index_add_(
                0, present.nonzero()[:, 0], states
            )
            return functional.normalize(totals)
        return functional.normalize((states * present[:, :, None]).sum(1))


class Dino(FrozenNetwork):
    """DINOv2's class token. A batch holds RGB from 0 to 1, at the size given to `fitted_to`."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, HEAD_WIDTHS["image"], 1e-6)
        self.width, _, self.patch, _ = weights[
            "embeddings.patch_embeddings.projection.weight"
        ].shape

    @classmethod
    def fitted_to(cls, weights: Weights, side: int) -> "Dino":
        """With its table of positions resampled for pictures of this side."""
        table = weights["embeddings.position_embeddings"]
        before = round((table.shape[1] - 1) ** 0.5)
        after = side // weights["embeddings.patch_embeddings.projection.weight"].shape[2]
        grid = table[:, 1:].unflatten(1, (before, before)).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, (after, after), mode="bicubic")
        table = torch.cat([table[:, :1], grid.flatten(2).transpose(1, 2)], 1)
        return cls(weights | {"embeddings.position_embeddings": table})

    def forward(self, pictures: Tensor) -> Tensor:
        mean, spread = pictures.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        pictures = (pictures - mean[:, None, None]) / spread[:, None, None]
        stem = (
            self.weight(f"embeddings.patch_embeddings.projection.{p}") for p in ("weight", "bias")
        )
        patches = functional.conv2d(pictures, next(stem), next(stem), self.patch).flatten(2).mT
        first = self.weight("embeddings.cls_token").expand(pictures.shape[0], -1, -1)
        states = torch.cat([first, patches], 1) + self.weight("embeddings.position_embeddings")
        for at in self.layers:
            normed = self.norm(f"{at}norm1", states)
            # Of the last layer, only the class token is used.
            asked = slice(1 if at == self.layers[-1] else None)
            inputs = {"query": normed[:, asked], "key": normed, "value": normed}
            parts = [self.linear(f"{at}attention.attention.{p}", x) for p, x in inputs.items()]
            mixed = self.linear(f"{at}attention.output.dense", self.attend(parts))
            states = states[:, asked].addcmul(mixed, self.weight(f"{at}layer_scale1.lambda1"))
            hidden = functional.gelu(self.linear(f"{at}mlp.fc1", self.norm(f"{at}norm2", states)))
            scale = self.weight(f"{at}layer_scale2.lambda1")
            states = states.addcmul_(self.linear(f"{at}mlp.fc2", hidden), scale)
        return self.norm("layernorm", states[:, 0])
