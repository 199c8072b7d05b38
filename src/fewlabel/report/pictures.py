"""Pictures for a browser, made anew so that every format shows and no metadata travels along."""

import base64
import io

from fewlabel.arrays import FloatArray
from fewlabel.files.images import AnyImage, Rendering, UnreadableImage, decode
from fewlabel.inference.heat import tinted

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


def _address(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
