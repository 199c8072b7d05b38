"""Pictures for a browser, made anew so that every format shows and no metadata travels along."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from fewlabel.arrays import FloatArray
from fewlabel.files.images import AnyImage, Rendering, UnreadableImage, decode

THUMBNAIL_SIZE, _HEAT_SIZE = 144, 200
MAX_THUMBNAIL_BYTES = 6000


def as_jpeg(
    image: AnyImage, rendering: Rendering, size: int, max_bytes: int | None = None
) -> bytes:
    """The picture, no larger than `size` on either side."""
    picture = decode(image, rendering, at_least=size)
    picture.thumbnail((size, size))
    picture.info.clear()
    for quality in (80, 55, 30, 8) if max_bytes else (90,):
        picture.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=bool(max_bytes))
        if file.tell() <= (max_bytes or 0):
            break
    return file.getvalue()


def thumbnail_address(image: AnyImage, rendering: Rendering) -> str | None:
    """A `data:` address, or None where the file cannot be read."""
    try:
        content = as_jpeg(image, rendering, THUMBNAIL_SIZE, MAX_THUMBNAIL_BYTES)
    except UnreadableImage:
        return None
    return _address(content)


def heat_address(
    image: AnyImage, rendering: Rendering, heat: FloatArray, cool: float, hot: float
) -> str | None:
    try:
        picture = decode(image, rendering, at_least=_HEAT_SIZE)
    except UnreadableImage:
        return None
    picture = tinted(picture, heat, cool, hot, _HEAT_SIZE)
    return _address(as_jpeg(picture, rendering, _HEAT_SIZE, MAX_THUMBNAIL_BYTES))


def tinted(
    picture: Image.Image, heat: FloatArray, cool: float, hot: float, size: int
) -> Image.Image:
    """Red where `heat` is above `cool`, with a ring on a hot place."""
    picture = ImageOps.contain(picture, (size, size))
    warmth = ((heat - cool) / max(hot - cool, 1e-6)).clip(0, 1)
    mask = Image.fromarray((80 * warmth).astype(np.uint8))
    picture.paste("#ff3b1f", mask=mask.resize(picture.size, Image.Resampling.BICUBIC))
    if warmth.max() > 0.5:
        centre = tuple(_hottest(heat) * picture.size)
        ImageDraw.Draw(picture).circle(centre, 0.09 * size, None, "yellow", 2 + size // 600)
    return picture


def around_hottest(picture: Image.Image, heat: FloatArray) -> Image.Image:
    """A square with a sixth of the picture's area, or as large as fits."""
    side = min(*picture.size, round((picture.width * picture.height / 6) ** 0.5)) or 1
    corner = np.clip(_hottest(heat) * picture.size - side / 2, 0, np.array(picture.size) - side)
    left, top = corner.astype(int).tolist()
    return picture.crop((left, top, left + side, top + side))


def _hottest(heat: FloatArray) -> FloatArray:
    """As shares of the width and the height."""
    return ((np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape)[::-1]


def _address(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
