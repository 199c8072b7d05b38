"""Formats other than TIFF that may hold more than 8 bits, read with all of them.

Of a colour picture Pillow keeps the high bytes, which for a 12-bit camera are black.
"""

import re
import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewlabel.files.rasters import require_within_limit

_JPEG_XL_STREAM, _JPEG_XL_BOXES = b"\xff\x0a", b"\0\0\0\x0cJXL "
_JPEG_XL_WIDTH_TO_HEIGHT = (None, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)
_JPEG_2000_STREAM = b"\xff\x4f\xff\x51"
_PNM_HEADER = re.compile(rb"P([2356])(?:(?:\s|#[^\r\n]*[\r\n])+(\d+)){3}\s")


def deep_values(file: BinaryIO, opened: Image.Image) -> NDArray[Any] | None:
    """The values in a file that Pillow has `opened`, or None if it has no more than 8 bits."""
    if opened.format == "PPM":
        return _pnm_values(_from_start(file), opened)
    if opened.format == "PNG" and _from_start(file, 25)[24] == 16:
        import imagecodecs

        return imagecodecs.png_decode(_from_start(file))
    if opened.format == "JPEG2000":
        import imagecodecs

        content = _from_start(file)
        # The first component's bits, less one, follow 38 bytes of sizes (ISO 15444-1, A.5.1).
        if content[content.index(_JPEG_2000_STREAM) + 4 + 38] & 0x7F >= 8:
            return imagecodecs.jpeg2k_decode(content, planar=False)
    return None


def _from_start(file: BinaryIO, n_bytes: int = -1) -> bytes:
    file.seek(0)
    return file.read(n_bytes)


def _pnm_values(content: bytes, opened: Image.Image) -> NDArray[Any] | None:
    if not (header := _PNM_HEADER.match(content)) or int(header[2]) < 256:
        return None
    shape = opened.height, opened.width, len(opened.getbands())
    body = content[header.end() :]
    if header[1] in b"23":
        body = np.array(re.sub(rb"#.*", b"", body).split()).astype(">u2").tobytes()
    return np.frombuffer(body, ">u2", int(np.prod(shape))).reshape(shape)


def is_jpeg_xl(head: bytes) -> bool:
    return head.startswith((_JPEG_XL_STREAM, _JPEG_XL_BOXES))


def jpeg_xl_values(content: bytes) -> NDArray[Any]:
    """Upright, and the first frame of an animation."""
    import imagecodecs

    require_within_limit(_jpeg_xl_area(content))
    return imagecodecs.jpegxl_decode(content, index=0)


def _jpeg_xl_area(content: bytes) -> int:
    """From the size header (ISO 18181-1), since imagecodecs tells a size only by decoding."""
    start = 0
    while not content.startswith(_JPEG_XL_STREAM, start):
        length, kind, long_length = struct.unpack_from(">I4sQ", content, start)
        header, length = (16, long_length) if length == 1 else (8, length)
        start += {b"jxlc": header, b"jxlp": header + 4}.get(kind, max(length, header))
    bits = int.from_bytes(content[start + 2 : start + 12], "little")

    def take(n_bits: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 2**n_bits)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), _JPEG_XL_WIDTH_TO_HEIGHT[take(3)]
    return height * (int(height * ratio) if ratio else side())
