"""Images through a pretrained timm or transformers model, with its own preprocessing."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import interpolate

from twoview.aliases import Json
from twoview.data.items import Items
from twoview.encoders.base import Code, Encoder
from twoview.encoders.checkpoints import (
    adapting,
    fetching,
    fill_missing,
    published_file,
    quietly,
    require_whole,
)
from twoview.encoders.pretrained import ImageBackbone, Tuned, build, config_of, library_class
from twoview.errors import InputError, optional
from twoview.kinds.base import Request
from twoview.kinds.image.kind import BUILT_IN, Image
from twoview.kinds.image.pixels import Format, as_bytes

DEFAULT = "timm/resnet18.a1_in1k"
_CLIP = "clip", "clip_vision_model"
_CLASS_TOKEN = "vit", "deit", "vit_mae", "vit_msn"  # It serves where no pooler was trained


def _from_timm(name: str) -> tuple[nn.Module, Json]:
    timm = optional("timm", "pretrained")
    local = Path(name).is_dir()
    place = (
        f"local-dir:{name}"
        if local
        else f"hf-hub:{name}"
        if "/" in name and ":" not in name
        else name
    )
    model = timm.create_model(place, pretrained=True, num_classes=0)
    found = timm.data.resolve_model_data_config(model)
    settings = _settings(name).get("model_args", {})
    return model, {
        "config": {"architecture": model.pretrained_cfg["architecture"], "settings": settings},
        "side": found["input_size"][-1],
        "crop": found["crop_pct"] if found["crop_mode"] == "center" else None,
        "filter": found["interpolation"],
        "levels": [list(found["mean"]), list(found["std"])],
    }


def _preprocessing(processor: Any) -> Json:
    found = processor.to_dict()
    short = found["size"].get("shortest_edge")
    side = (
        found["crop_size"]["height"]
        if found.get("do_center_crop")
        else short or found["size"]["height"]
    )
    crop = found.get("crop_pct") or (side / short if short else None)
    if found.get("crop_pct") and side >= 384:  # ConvNeXt's processor then stretches
        crop = None
    if not short and side < found["size"]["height"]:  # As DeiT's does
        crop = side / found["size"]["height"]
    scaled = found.get("do_normalize", True)
    return {
        "side": side,
        "crop": crop,
        "filter": "bicubic" if found.get("resample") == 3 else "bilinear",
        "levels": [list(found["image_mean"]), list(found["image_std"])]
        if scaled
        else [[0.0] * 3, [1.0] * 3],
    }


def _require_same_input(processor: Any, spec: Json) -> None:
    """A smooth square picture must come out as the model's own processor makes it."""
    mean, spread = (torch.tensor(values).view(-1, 1, 1) for values in spec["levels"])
    coarse = torch.rand(1, len(mean), 4, 4, generator=torch.Generator().manual_seed(0))
    picture = as_bytes(
        255 * interpolate(coarse, (300, 300), mode="bilinear")[0].permute(1, 2, 0).numpy()
    )
    shape = Format(spec["side"], spec["side"], len(mean), 0, 255, spec["crop"], spec["filter"])
    ours = torch.from_numpy(shape.conform(picture, True) / 255).permute(2, 0, 1)
    [theirs] = processor([picture], return_tensors="pt")["pixel_values"]
    if theirs.shape != ours.shape or (theirs * spread + mean - ours).abs().mean() > 0.01:
        raise ValueError("its pictures are prepared in a way of its own")


@torch.no_grad()
def _from_transformers(name: str, family: str) -> tuple[nn.Module, Json]:
    library = optional("transformers", "pretrained")
    own: Json = {"_part": "projected", "_output": "image_embeds"} if family in _CLIP else {}
    config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if family == "clip":
        config.vision_config.projection_dim = config.projection_dim
    if family in ("clip", "siglip"):
        config = config.vision_config
    elif hasattr(config, "vision_config") or config.is_encoder_decoder:
        raise ValueError("it is more than an image encoder")
    if family == "vit_mae":
        config.mask_ratio = 0.0
    with quietly():
        model, report = library_class(own).from_pretrained(
            name, config=config, output_loading_info=True
        )
    processor = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    spec, missing = _preprocessing(processor), report["missing_keys"]
    _require_same_input(processor, spec)

    fill_missing(model.float().eval(), missing, torch.nan)
    example = torch.rand(
        1, len(spec["levels"][0]), spec["side"], spec["side"], generator=torch.Generator()
    )
    pooled = model(example).get(own.get("_output", "pooler_output"))
    if family in _CLASS_TOKEN and (pooled is None or pooled.isnan().any()):
        own["_output"] = "class token"
    elif pooled is None or (pooled.ndim > 2 and pooled[0].numel() != pooled.shape[1]):
        raise ValueError("it gives no single vector for a picture")
    spec["config"] = config_of(model) | own
    backbone = ImageBackbone(model, spec["config"], *spec["levels"])
    require_whole(name, first := backbone(example), missing)
    if not torch.allclose(first, backbone(example), atol=1e-5):
        raise ValueError("its vectors are random")
    fill_missing(model, missing, 0)
    return model, spec


def _settings(name: str) -> Json:
    known = "/" in name or Path(name).is_dir()
    return (published_file(name, "config.json") if known else None) or {}


@lru_cache(1)
def _download(name: str) -> tuple[nn.Module, Json]:
    with fetching(name):
        if not (family := _settings(name).get("model_type")):
            return _from_timm(name)
    with adapting(name, family, "images"):
        return _from_transformers(name, family)


@dataclass(frozen=True, kw_only=True)
class PretrainedImage(Image):
    pretrained: ClassVar[bool] = True
    part: ClassVar[int] = 64

    config: Json
    levels: list[list[float]]  # The mean and spread of each channel

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        return request.encoder not in ("auto", "custom", *BUILT_IN) and super().claims(
            items, request
        )

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        name = DEFAULT if request.encoder == "pretrained" else request.encoder
        column, found = cls.survey(items, request)
        model, spec = _download(name)
        side, channels = request.image_size or spec["side"], len(spec["levels"][0])
        if found.channels not in (1, channels):
            raise InputError(
                f"{name} takes {channels} channels, not {found.channels}: use encoder auto."
            )
        kernel = "bicubic" if spec["filter"] == "bicubic" else "bilinear"
        found = replace(
            found,
            height=side,
            width=side,
            channels=channels,
            crop=spec["crop"],
            filter=kernel,
            floor="model_type" in spec["config"],
        )
        with (
            adapting(name, spec["config"].get("model_type", "timm"), f"{side} pixels"),
            torch.no_grad(),
        ):
            width = ImageBackbone(model.eval(), spec["config"], *spec["levels"])(
                torch.zeros(1, channels, side, side)
            ).shape[1]
        return cls(
            network=name,
            column=column,
            format=vars(found),
            widths=[width],
            config=spec["config"],
            levels=spec["levels"],
            **cls.pick_recipes(request, channels),
        )

    def twin(self, items: Items, request: Request) -> Self | None:
        return self if self.column is None and items.form == "pictures" else None

    def defaults(self, request: Request, count: int) -> Json:
        batch = 128 if request.gpu else 16
        steps = int(np.clip(count / batch, 5, 1000 if request.gpu else 20))
        return {
            "head": "none",
            "temperatures": [0.1],
            "batch_size": batch,
            "steps": steps,
            "warmup": 0.1,
        }

    @property
    def item_bytes(self) -> int:
        return max(self._format.height * self._format.width * self.widths[0], 1 << 20)

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        model = build(self.config)
        if fresh:
            model.load_state_dict(_download(self.network)[0].state_dict())
        return Tuned(ImageBackbone(model, self.config, *self.levels), self.widths[0], broad=False)
