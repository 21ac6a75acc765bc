"""Images through a pretrained timm or transformers model, with its own preprocessing."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from twoview.aliases import Json
from twoview.data.items import Items
from twoview.encoders.base import Code, Encoder
from twoview.encoders.pretrained import ImageBackbone, Tuned, build, config_of, fetching
from twoview.errors import InputError, optional
from twoview.kinds.base import Request
from twoview.kinds.image.kind import BUILT_IN, Image

DEFAULT = "timm/resnet18.a1_in1k"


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


def _from_transformers(name: str) -> tuple[nn.Module, Json]:
    library = optional("transformers", "pretrained")
    library.logging.disable_progress_bar()
    model = library.AutoModel.from_pretrained(name, trust_remote_code=False).float()
    model = getattr(model, "vision_model", model)
    found = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=False).to_dict()
    short = found["size"].get("shortest_edge")
    side = (
        found["crop_size"]["height"]
        if found.get("do_center_crop")
        else short or found["size"]["height"]
    )
    return model, {
        "config": config_of(model),
        "side": side,
        "crop": found.get("crop_pct") or (side / short if short else None),
        "filter": "bicubic" if found.get("resample") == 3 else "bilinear",
        "levels": [list(found["image_mean"]), list(found["image_std"])],
    }


def _settings(name: str) -> Any:
    if Path(name).is_dir():
        return json.loads((Path(name) / "config.json").read_text("utf-8"))
    if "/" not in name:
        return {}
    path = optional("huggingface_hub", "pretrained").hf_hub_download(
        name.rpartition(":")[2], "config.json"
    )
    return json.loads(Path(path).read_text("utf-8"))


@lru_cache(1)
def _download(name: str) -> tuple[nn.Module, Json]:
    with fetching(name):
        return (_from_transformers if "model_type" in _settings(name) else _from_timm)(name)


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
            found, height=side, width=side, channels=channels, crop=spec["crop"], filter=kernel
        )
        with fetching(name), torch.no_grad():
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
