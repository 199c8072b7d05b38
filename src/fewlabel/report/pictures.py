"""Pictures for a browser, made anew so that every format shows and no metadata travels along."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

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
    """The picture, tinted where `heat` is above `cool`, with a ring on a hot place."""
    try:
        picture = decode(image, rendering, at_least=_HEAT_SIZE)
    except UnreadableImage:
        return None
    picture.thumbnail((_HEAT_SIZE, _HEAT_SIZE))
    warmth = ((heat - cool) / max(hot - cool, 1e-6)).clip(0, 1)
    mask = Image.fromarray((80 * warmth).astype(np.uint8))
    picture.paste("#ff3b1f", mask=mask.resize(picture.size, Image.Resampling.BICUBIC))
    if warmth.max() > 0.5:
        y, x = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
        ImageDraw.Draw(picture).circle(
            (x * picture.width, y * picture.height), 18, None, "yellow", 2
        )
    return _address(as_jpeg(picture, rendering, _HEAT_SIZE, MAX_THUMBNAIL_BYTES))


def _address(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
