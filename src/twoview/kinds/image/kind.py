"""Images, with an encoder trained from scratch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from twoview.aliases import Floats, Json, Keys, Rows
from twoview.data.cell_types import as_array, holds_files
from twoview.data.columns import meaning_columns
from twoview.data.items import Items
from twoview.encoders import resnet
from twoview.encoders.base import Code, Custom, Encoder
from twoview.encoders.convnet import PictureNet
from twoview.errors import InputError, some
from twoview.hardware import ahead
from twoview.kinds.abilities import Example, Sample
from twoview.kinds.base import DenseKind, Request, hashes
from twoview.kinds.image import pixels
from twoview.kinds.image.decoding import Pixels, decode
from twoview.kinds.image.frozen import FrozenImage
from twoview.kinds.image.pixels import as_bytes
from twoview.kinds.image.presets import PRESETS, Recipe, one_at_a_time
from twoview.losses.gathering import place

BUILT_IN = ("convnet", *resnet.BLOCKS)
SMALLEST_SIDE = 16  # For the default network, whose last maps are an eighth of it


def _widths(side: float, request: Request) -> list[int]:
    """One more stage for each doubling of the side, and wider ones for a larger budget."""
    pairs_a_second = (40_000 if request.gpu else 700 * torch.get_num_threads() * place()[1]) * (
        32 / side
    ) ** 2
    pairs = request.pairs or (request.seconds or 60) * min(pairs_a_second, 100_000)
    base = 64 if pairs < 1e6 else 128 if pairs < 4e6 else 256
    early = max(round(math.log2(side / 32)), 0)
    widths = [max(base >> (early - at), 32) for at in range(early)] + [base, 2 * base, 4 * base]
    return [*widths[:-1], max(widths[-1], (request.dim or 0) - 12 * base)]


@dataclass(frozen=True, kw_only=True)
class Image(DenseKind[Pixels]):
    name: ClassVar[str] = "image"
    contrastive_weight: ClassVar[float] = 0.52
    simple_name: ClassVar[str] = "raw pixels"
    part: ClassVar[int] = 512
    copy_limits: ClassVar[tuple[float, float]] = 0.035, 0.45

    column: str | None  # Of paths, if the pictures are listed in a table
    format: Json
    widths: list[int]
    recipes: list[list[float]]  # Those of the first and the second view
    view_scale: float = 1.0  # Training on smaller views is faster, and embeds no worse

    @classmethod
    def claims(cls, items: Items, request: Request) -> bool:
        if items.form not in ("array", "arrays"):
            pictures, others = meaning_columns(items, "picture")
            embedded = any(holds_files(items.values[name].type) for name in pictures)
            alone = request.kind == cls.name or len(others) < 2 or embedded
            return items.form == "pictures" or (bool(pictures) and alone)
        shape = np.shape(items.values[0])
        square = len(shape) == 2 and shape[0] == shape[1] >= 8 and items.form == "array"
        return len(shape) == 3 or (len(shape) == 2 and (request.kind == cls.name or square))

    @classmethod
    def survey(cls, items: Items, request: Request) -> tuple[str | None, pixels.Format]:
        columns = meaning_columns(items, "picture")[0]
        column = columns[0] if columns else None
        if len(columns) > 1:
            raise InputError(
                f"The columns {some(columns)} all hold pictures: choose with --columns, "
                "and --pair-columns for a second view."
            )
        height, width, *levels = pixels.survey(pixels.sources(items, column))
        side = math.sqrt(height * width)
        if request.encoder == "custom":  # It may be built for this very size
            wanted = side if items.form == "array" else min(side, 224)
        else:
            wanted = min(
                side, 224 if request.encoder in resnet.BLOCKS else 128 if request.gpu else 64
            )
        scale, least = (request.image_size or wanted) / side, 1
        if request.encoder in ("auto", "convnet"):
            least = SMALLEST_SIDE
        size = (max(round(length * scale), least) for length in (height, width))
        if request.image_size:
            size = (max(request.image_size, least) for _ in range(2))
        return column, pixels.Format(*size, *levels)  # type: ignore[arg-type]

    @staticmethod
    def pick_recipes(request: Request, channels: int) -> Json:
        views = request.pick_views(
            PRESETS, "photo" if channels == 3 and not request.paired else "faithful"
        )
        _, first, second = PRESETS.get(views, (None, Recipe(), None))
        return {"views": views, "recipes": [list(first), list(second or first)]}

    @classmethod
    def fit(cls, items: Items, request: Request) -> Self:
        network = request.pick_encoder(*BUILT_IN)
        column, found = cls.survey(items, request)
        side = math.sqrt(found.height * found.width)
        shrinks = network == "convnet" and min(found.height, found.width) >= 28
        return cls(
            network=network,
            column=column,
            format=vars(found),
            widths=_widths(side, request) if network == "convnet" else [],
            view_scale=0.75 if shrinks else 1.0,
            **cls.pick_recipes(request, found.channels),
        )

    @property
    def _format(self) -> pixels.Format:
        return pixels.Format(**self.format)

    @property
    def _unit(self) -> np.float32:
        return np.float32(1 / (self._format.white - self._format.black))

    def describe(self) -> str:
        height, width, channels = self._format.shape
        discards = (
            f", which discard {PRESETS[self.views].discards}" if self.views in PRESETS else ""
        )
        source = f" from {self.column!r}" if self.column else ""
        return f"images{source} at {width}×{height}×{channels}; views {self.views!r}{discards}"

    @property
    def inputs(self) -> list[str]:
        return [self.column] if self.column else []

    @property
    def frozen(self) -> type[FrozenImage] | None:
        return FrozenImage if self._format.channels in (1, 3) else None

    def defaults(self, request: Request, count: int) -> Json:
        batch = 512 if request.gpu else 256 if count > 5000 else 128
        area = self._format.height * self._format.width / 32**2
        most = 10_000 if request.gpu else 200_000 / batch / max(area, 1) ** 0.7
        return {"batch_size": batch, "steps": round(np.clip(60 * count / batch, 50, most))}

    @property
    def item_bytes(self) -> int:
        each = {"convnet": 4 * max(self.widths, default=0) // 4, "resnet18": 4000}
        large_stem = self.network in resnet.BLOCKS and self._format.height > 64
        size = self._format.height * self._format.width * each.get(self.network, 16_000)
        return size // (8 if large_stem or self.network == "custom" else 1)

    def encoder(self, module: Code | None, fresh: bool) -> Encoder:
        height, width, channels = self._format.shape
        if self.network == "custom":
            return Custom(module, (channels, height, width))
        if self.network == "convnet":
            return PictureNet(channels, self.widths)
        return resnet.ResNet(self.network, channels, height)

    def prepare(self, items: Items) -> Pixels:
        return self._format.load(pixels.sources(items, self.column), may_cache=False)

    def hold(self, items: Items) -> Pixels:
        return self._format.load(pixels.sources(items, self.column), may_cache=True)

    def fingerprints(self, prepared: Pixels) -> Keys:
        return hashes(prepared)

    def plain(self, prepared: Pixels, rows: Rows) -> Tensor:
        return torch.from_numpy(prepared[rows] * self._unit).permute(0, 3, 1, 2)

    def view(self, prepared: Pixels, rows: Rows, keys: Keys) -> Tensor:
        from twoview.kinds.image.kernel import render  # Numba is slow to import

        height, width, channels = self._format.shape
        size = round(height * self.view_scale), round(width * self.view_scale)
        out = np.empty((len(rows), *size, channels), np.float32)
        source = prepared.view()
        source.flags.writeable = False  # One compiled kernel then serves memory and disk
        recipes = tuple(Recipe(*recipe) for recipe in self.recipes)
        step = max((1 << 21) // out[0].size, 1)

        def fill(start: int) -> None:
            part = slice(start, start + step)
            render(source, rows[part], keys[part], recipes, self._unit, out[part])

        starts = range(0, len(rows), step)
        list(ahead(fill, starts, min(len(starts), torch.get_num_threads())))
        return torch.from_numpy(out).permute(0, 3, 1, 2)

    def transforms(self) -> dict[str, Self]:
        return {
            name: replace(self, recipes=[list(recipe)] * 2, view_scale=1.0)
            for name, recipe in one_at_a_time(Recipe(*self.recipes[0])).items()
        }

    def item(self, items: Items, row: int) -> Pixels:
        [source] = pixels.sources(items.take(np.array([row])), self.column)
        return np.array(source if isinstance(source, np.ndarray) else decode(source).pixels)

    def forms(self, item: Pixels) -> Iterator[tuple[Any, Code]]:
        """As torchvision takes it: a Pillow image, or floats from 0 to 1 with channels first."""
        from PIL import Image as Pillow

        shape = self._format
        item = pixels.upright(item, shape.channels)

        def restored(view: Any) -> Pixels:
            found = decode(view).pixels if hasattr(view, "getexif") else as_array(view)
            found = pixels.upright(found, shape.channels)
            if found.shape[2] not in (1, item.shape[2], shape.channels):
                raise ValueError(f"they give the shape {found.shape}")
            if found.dtype == np.uint8:
                return (
                    found
                    if shape.dtype == np.uint8
                    else found * (1 / 255 / self._unit) + shape.black
                )
            if found.min() < -0.75 or found.max() > 2:
                raise InputError("The views must give values from 0 to 1: do not normalise them.")
            found = found / self._unit + shape.black
            return as_bytes(found) if shape.dtype == np.uint8 else found

        levels = shape.levels(item, from_file=False)
        if item.shape[2] in (1, 3) and shape.white in (1, 255) and not shape.black:
            small = item if item.dtype == np.uint8 else as_bytes(levels * self._unit * 255)
            yield Pillow.fromarray(small[..., 0] if item.shape[2] == 1 else small), restored
        yield torch.from_numpy(levels * self._unit).permute(2, 0, 1), restored

    def is_one(self, shape: tuple[int, ...]) -> bool:
        channels = self._format.channels
        if len(shape) != 3:
            return len(shape) == 2
        return shape[2] <= 4 or (channels > 1 and channels in (shape[0], shape[2]))

    def simple(self, prepared: Pixels, rows: Rows) -> Floats:
        return self._thumbnails(prepared, rows, 16)

    def likeness(self, prepared: Pixels, rows: Rows) -> Floats:
        """Scaled so that a distance is that of a typical pixel."""
        found = self._thumbnails(prepared, rows, 8)
        return found / np.float32(found.shape[1] ** 0.5)

    def _thumbnails(self, prepared: Pixels, rows: Rows, side: int) -> Floats:
        size = min(self._format.height, side), min(self._format.width, side)
        parts = (self.plain(prepared, rows[part]) for part in self.batches(prepared, rows))
        small = [torch.nn.functional.adaptive_avg_pool2d(part, size).flatten(1) for part in parts]
        return torch.cat(small).numpy()

    def sample(self, items: Items, prepared: Pixels, row: int, key: Keys | None = None) -> Sample:
        rows = np.array([row])
        batch = self.plain(prepared, rows) if key is None else self.view(prepared, rows, key)
        shown = batch[0, : 3 if batch.shape[1] >= 3 else 1].permute(1, 2, 0).numpy()
        return Sample(picture=as_bytes(shown * 255))

    def whole(self, item: Items, side: int) -> Sample:
        def shown(found: Pixels, from_file: bool) -> Pixels:
            scale = min(side / max(found.shape[:2]), 1)
            height, width = (max(round(length * scale), 1) for length in found.shape[:2])
            own = replace(self._format, height=height, width=width, crop=None)
            found = found[..., : 3 if found.shape[2] >= 3 else 1]
            found = replace(own, channels=found.shape[2]).conform(found, from_file)
            return as_bytes(found * self._unit * 255)

        given = pixels.sources(item, self.column)
        [[picture]] = pixels.each(given, side, shown, self._format.channels)
        return Sample(picture=picture)

    def export_example(self, count: int, generator: torch.Generator) -> Example:
        height, width, channels = self._format.shape
        return {"input": torch.rand(count, channels, height, width, generator=generator)}, [0]

    def outside_export(self) -> str:
        found = self._format
        fit = f"keep the central {found.crop:.0%} of the shorter side" if found.crop else "stretch"
        return (
            f"Decode each image upright, {fit} and resize ({found.filter}, anti-aliased) to "
            f"{found.width}×{found.height}, map {found.black:g}..{found.white:g} to 0..1, "
            f"and stack as float32 (n, {found.channels}, {found.height}, {found.width})."
        )
