"""Encoders that start from pretrained weights. No code is ever taken from a model's folder."""

import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from twoview.aliases import Json
from twoview.encoders.base import Encoder, Group, Weights, trainable
from twoview.errors import InputError, optional, some

PIECE_TOKENS = 512


def library_class(config: Json) -> Any:
    """`_part` says if it is only a model's encoder, or an image tower with its projection."""
    parts = {"encoder": "AutoModelForTextEncoding", "projected": "CLIPVisionModelWithProjection"}
    return getattr(
        optional("transformers", "pretrained"), parts.get(config.get("_part", ""), "AutoModel")
    )


def config_of(model: Any) -> Json:
    found: Json = json.loads(model.config.to_json_string(use_diff=False))
    return {
        name: value
        for name, value in found.items()
        if name not in ("_name_or_path", "auto_map", "id2label", "label2id")
    }


def _library_config(config: Json) -> Any:
    settings = {
        n: v for n, v in config.items() if not n.startswith("_") and "implementation" not in n
    }
    return optional("transformers", "pretrained").AutoConfig.for_model(**settings)


def _timm(config: Json, **settings: object) -> nn.Module:
    # By its entry point, since a name or setting from a file must not reach the hub.
    make = optional("timm", "pretrained").models.model_entrypoint(config["architecture"])
    own = {name: v for name, v in config["settings"].items() if not name.startswith("pretrained")}
    model: nn.Module = make(**own | {"num_classes": 0} | settings)
    return model


def build(config: Json) -> nn.Module:
    """An untrained network of one of transformers' or timm's own architectures."""
    if "model_type" not in config:
        return _timm(config, pretrained=False)
    make, settings = library_class(config), _library_config(config)
    is_auto = hasattr(make, "from_config")
    model: nn.Module = (
        make.from_config(settings, trust_remote_code=False) if is_auto else make(settings)
    )
    return model.float()


class Backbone(nn.Module):
    """A network of another library, whose names for its weights change between releases.

    Both libraries must keep reading published checkpoints. So the weights are saved as such a
    checkpoint, and go through the library's own conversion when they no longer fit.
    """

    def __init__(self, model: nn.Module, config: Json) -> None:
        super().__init__()
        self.model, self.config = model, config

    def published_weights(self, weights: Weights) -> Weights:
        if "model_type" not in self.config:
            return weights
        loading = optional("transformers.core_model_loading", "pretrained")
        return dict(loading.revert_weight_conversion(self.model, weights))

    def current_weights(self, saved: Weights) -> Weights:
        if saved.keys() == self.model.state_dict().keys():
            return saved
        library = "transformers" if "model_type" in self.config else "timm"
        try:
            if library == "timm":
                overlay = {"state_dict": dict(saved), "num_classes": 0, "custom_load": False}
                model = _timm(self.config, pretrained=True, pretrained_cfg_overlay=overlay)
                return model.state_dict()
            optional(library, "pretrained").logging.disable_progress_bar()
            model, report = type(self.model).from_pretrained(  # type: ignore[attr-defined]
                None,
                config=_library_config(self.config),
                state_dict=saved,
                dtype=torch.float32,
                output_loading_info=True,
            )
            if report["missing_keys"]:  # They would be random
                raise RuntimeError(f"it lacks {some(sorted(report['missing_keys']), 2)}")
        except RuntimeError as error:
            raise InputError(
                f"This release of {library} cannot read the run's pretrained encoder "
                f"({' '.join(str(error).split())[:200]}): install the one that it was fitted with."
            ) from None
        return dict(model.state_dict())


def with_backbones(
    module: nn.Module, weights: Weights, convert: Callable[[Backbone, Weights], Weights]
) -> Weights:
    """The module's weights, with those of each backbone inside it converted."""
    for path, backbone in module.named_modules():
        if isinstance(backbone, Backbone):
            start = f"{path}.model."
            inside = {n.removeprefix(start): w for n, w in weights.items() if n.startswith(start)}
            weights = {name: w for name, w in weights.items() if not name.startswith(start)}
            weights |= {start + name: w for name, w in convert(backbone, inside).items()}
    return weights


class TextBackbone(Backbone):
    """Texts go through in pieces of similar length, so that little work is spent on padding."""

    def __init__(self, model: nn.Module, config: Json, pooling: str, dense: nn.Module) -> None:
        super().__init__(model, config)
        self.pooling, self.dense = pooling, dense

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


class ImageBackbone(Backbone):
    def __init__(
        self, model: nn.Module, config: Json, mean: list[float], spread: list[float]
    ) -> None:
        super().__init__(model, config)
        self.to(memory_format=torch.channels_last)
        self.mean, self.spread = (nn.Buffer(torch.tensor(x).view(-1, 1, 1)) for x in (mean, spread))

    def forward(self, batch: Tensor) -> Any:
        inputs = {}
        if self.config.get("model_type") == "vit_mae":  # It would shuffle the patches at random
            count = self.model.embeddings.patch_embeddings.num_patches  # type: ignore[union-attr]
            inputs["noise"] = torch.arange(count, device=batch.device).expand(batch.shape[0], -1)  # type: ignore[arg-type]
        found = self.model((batch - self.mean) / self.spread, **inputs)
        if isinstance(found, Tensor):
            return found
        pooled = found.get(self.config.get("_output", "pooler_output"))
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

    def calibrate(self, batch: Tensor) -> None:
        if self.broad:
            self.centre.copy_(normalize(self.backbone(batch[:64])).mean(0))
            nn.init.eye_(self.broad.weight)
            nn.init.zeros_(self.broad.bias)

    def forward(self, batch: Tensor) -> Tensor:
        pooled = normalize(self.backbone(batch).float())
        if self.broad is None:
            return pooled
        return torch.cat([pooled, self.broad(normalize(pooled.detach() - self.centre))], 1)

    def features(self, batch: Tensor) -> Tensor:
        if self.broad is None:
            return super().features(batch)
        fine, broad = self(batch).chunk(2, 1)
        return torch.cat([0.8 * fine, 0.6 * normalize(broad)], 1)

    def groups(self) -> list[Group]:
        groups = [Group("adam", trainable(self.backbone.parameters()), self.rate, reach=5e-5)]
        if self.broad:
            groups.append(Group("adam", trainable(self.broad.parameters()), self.head_rate, 0.45))
        return groups
