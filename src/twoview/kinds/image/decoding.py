"""A picture file to an upright (height, width, channels) array at its own depth."""

import io
import logging
import struct
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 100_000_000
MAX_CHANNELS = 512
_ORIENTATION = 0x0112
Pixels = NDArray[Any]

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless chunks


def _within_limits(height: int, width: int, channels: int = 1) -> None:
    if height * width * max(channels / 4, 1) > MAX_PIXELS or channels > MAX_CHANNELS:
        raise ValueError(
            f"{width:,}×{height:,}×{channels} is over the limit of {MAX_PIXELS:,} pixels "
            f"and {MAX_CHANNELS} channels"
        )


def _opaque(pixels: Pixels) -> Pixels:
    """Laid over mid-grey, against which both black and white shapes show."""
    if pixels.ndim == 2:
        return pixels[..., None]
    if pixels.shape[2] not in (2, 4):
        return pixels
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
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


def _with_pillow(source: Any, side: int | None) -> Pixels:
    from PIL import Image

    image = source
    if not isinstance(source, Image.Image):
        warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
        image = Image.open(source)
        _within_limits(image.height, image.width)
        if side:
            image.draft(None, (side, side))  # JPEG decodes several times faster at a smaller scale
    image.load()
    orientation = image.getexif().get(_ORIENTATION)
    if image.mode[0] not in "IF":
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * image.has_transparency_data
        image = image if image.mode == mode else image.convert(mode)
    return _upright(_opaque(np.asarray(image)), orientation)


def _png(content: bytes) -> Pixels:
    """Pillow would keep only the high byte of 16-bit colour."""
    from imagecodecs import png_decode

    _within_limits(*struct.unpack(">II", content[16:24])[::-1])
    pixels = _opaque(png_decode(content))
    if b"eXIf" in content:
        from PIL import Image

        return _upright(pixels, Image.open(io.BytesIO(content)).getexif().get(_ORIENTATION))
    return pixels


def _tiff(content: bytes) -> Pixels:
    """Pages and samples both become channels."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        series, page = file.series[0], file.pages.first
        height, width = page.imagelength, page.imagewidth
        _within_limits(height, width, series.size // (height * width))
        if page.bitspersample <= 8 and page.photometric != 1 and page.samplesperpixel <= 4:
            return _with_pillow(io.BytesIO(content), None)
        axes = [series.axes.index(axis) for axis in "YX"]
        pixels = np.moveaxis(series.asarray(), axes, (0, 1)).reshape(height, width, -1)
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        has_alpha = page.photometric == 2 and tuple(page.extrasamples) in ((1,), (2,))
        return _upright(_opaque(pixels) if has_alpha else pixels, page.tags.valueof(_ORIENTATION))


def decode(source: Any, side: int | None = None) -> Pixels:
    """`source` is a path or a Pillow image. A JPEG may come back shrunk, to `side` at least."""
    if hasattr(source, "getexif"):
        return _with_pillow(source, None)
    with open(source, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as a tiny PNG
        magic = file.read(4)
        if not magic:
            raise ValueError("the file is empty")
        if magic == b"\x89PNG":
            return _png(magic + file.readall())
        if magic in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return _tiff(magic + file.readall())
        return _with_pillow(io.BufferedReader(file), side)
