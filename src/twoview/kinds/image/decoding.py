"""A picture file to an upright (height, width, channels) array at its own depth."""

import io
import logging
import struct
import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twoview.data.cell_types import is_gap

MAX_PIXELS = 100_000_000
MAX_CHANNELS = 512
_ORIENTATION = 0x0112
Pixels = NDArray[Any]

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless chunks


class Embedded(NamedTuple):
    """A picture file that is a table's cell."""

    content: bytes | None
    name: str

    def __str__(self) -> str:
        return self.name


class Decoded(NamedTuple):
    pixels: Pixels
    animated: bool = False  # Only its first frame was read


@cache
def _register_heif() -> None:
    from pi_heif import register_heif_opener

    register_heif_opener(thumbnails=False)


def _within_limits(height: int, width: int, channels: int = 1) -> None:
    if height * width * max(channels / 4, 1) > MAX_PIXELS or channels > MAX_CHANNELS:
        raise ValueError(
            f"{width:,}×{height:,}×{channels} is over the limit of {MAX_PIXELS:,} pixels "
            f"and {MAX_CHANNELS} channels"
        )


def _white(pixels: Pixels) -> int:
    return int(np.iinfo(pixels.dtype).max) if pixels.dtype.kind == "u" else 1


def _opaque(pixels: Pixels) -> Pixels:
    """Laid over mid-grey, against which both black and white shapes show."""
    if pixels.ndim == 2:
        return pixels[..., None]
    if pixels.shape[2] not in (2, 4):
        return pixels
    white = _white(pixels)
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == white:
        return colour
    cover = alpha / np.float32(white)
    mixed: Pixels = colour * cover + (1 - cover) * (white / 2) + 0.5 * (white > 1)
    return mixed.astype(pixels.dtype)


def _upright(pixels: Pixels, orientation: Any) -> Pixels:
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def _of_pillow(image: Any) -> Pixels:
    image.load()
    orientation = image.getexif().get(_ORIENTATION)
    if image.mode[0] not in "IF":
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * image.has_transparency_data
        image = image if image.mode == mode else image.convert(mode)
    return _upright(_opaque(np.asarray(image)), orientation)


def _is_animated(image: Any) -> bool:
    """The further frames of a phone's JPEG are depth maps and previews."""
    return bool(getattr(image, "is_animated", False)) and image.format != "MPO"


def _with_pillow(file: Any, side: int | None) -> Decoded:
    from PIL import Image

    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    image = Image.open(file)
    _within_limits(image.height, image.width)
    if side:
        image.draft(None, (side, side))  # JPEG decodes several times faster at a smaller scale
    return Decoded(_of_pillow(image), _is_animated(image))


def _png(content: bytes) -> Decoded:
    """Pillow would keep only the high byte of 16-bit colour."""
    from imagecodecs import png_decode

    _within_limits(*struct.unpack(">II", content[16:24])[::-1])
    pixels, animated = _opaque(png_decode(content)), b"acTL" in content[: content.find(b"IDAT")]
    if b"eXIf" in content:
        from PIL import Image

        pixels = _upright(pixels, Image.open(io.BytesIO(content)).getexif().get(_ORIENTATION))
    return Decoded(pixels, animated)


def _bands(series: Any) -> Pixels:
    page = series.keyframe
    pixels = np.moveaxis(series.asarray(), [*map(series.axes.index, "YX")], (0, 1))
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    if page.photometric == 2 and tuple(page.extrasamples) in ((1,), (2,)):
        pixels = pixels.reshape(page.imagelength, -1, 4)
        # Writers call any fourth band alpha. A deep one that is nowhere opaque is a measurement.
        if pixels.dtype == np.uint8 or pixels[..., 3].max() == _white(pixels):
            pixels = _opaque(pixels)
    pixels = pixels.reshape(page.imagelength, page.imagewidth, -1)
    return _upright(pixels, page.tags.valueof(_ORIENTATION))


def _tiff(content: bytes) -> Pixels:
    """Pages and samples both become channels. Previews and masks are neither."""
    import tifffile
    from PIL import Image, ImageSequence

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        series = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
        series = series or file.series[:1]
        page, sizes = (
            series[0].keyframe,
            {(s.keyframe.imagelength, s.keyframe.imagewidth) for s in series},
        )
        if len(sizes) > 1:
            raise ValueError("its pages differ in size, so save each as a file")
        height, width = sizes.pop()
        _within_limits(height, width, sum(each.size for each in series) // (height * width))
        if page.bitspersample > 8 or page.photometric in (1, 2) or page.samplesperpixel > 4:
            return np.concatenate([*map(_bands, series)], 2)
    pages = ImageSequence.Iterator(Image.open(io.BytesIO(content)))  # Palettes, CMYK and the like
    found = [_of_pillow(page) for page in pages if sorted(page.size) == sorted((height, width))]
    return np.concatenate(found, 2)


def decode(source: Any, side: int | None = None) -> Decoded:
    """Of a path, a cell or a Pillow image. A JPEG may come back shrunk, to `side` at least."""
    if hasattr(source, "getexif"):
        return Decoded(_of_pillow(source), _is_animated(source))
    content: Any = source.content if isinstance(source, Embedded) else source
    if is_gap(content):
        raise ValueError("it has no path or picture")
    in_cell = isinstance(content, bytes)
    with io.BytesIO(content) if in_cell else open(content, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as a tiny PNG
        magic = file.read(8)
        if not magic:
            raise ValueError("the file is empty")
        if magic[:4] == b"\x89PNG":
            return _png(magic + file.read())
        if magic[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return Decoded(_tiff(magic + file.read()))
        if magic[4:] == b"ftyp":
            _register_heif()
        return _with_pillow(file if in_cell else io.BufferedReader(file), side)
