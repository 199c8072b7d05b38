"""Files whose pixels are all there, and which Pillow refuses over a flaw that viewers pass over."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from PIL import ExifTags, Image

from fewlabel.files.rasters import require_within_limit

REPAIRABLE = (b"\x89PNG", b"\xff\xd8\xff")
"""How PNG and JPEG files start."""

_JPEG_END = b"\xff\xd9"
_JPEG_SCAN = re.compile(rb"\xff\xda..(\x01.{2}|\x02.{4}|\x03.{6}|\x04.{8})(...)", re.DOTALL)
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_CHUNKS_SEEN = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT")
# Coded pixels of no meaning. The restart markers let a decoder that waits for one go on.
_JPEG_FILLER = b"".join(bytes(range(1, 255)) + bytes([0xFF, 0xD0 + n]) for n in range(8))


def repaired(content: bytes) -> bytes | None:
    """A JPEG or PNG file with its end marker, and with no metadata that a picture can spare."""
    if content.startswith(b"\x89PNG"):
        return content[:8] + b"".join(_png_chunks_seen(content)) + _PNG_END
    bare = b"".join(_jpeg_segments_seen(content)).removesuffix(b"\xff")
    with suppress(OSError):
        # Given an end marker, a decoder paints the missing rest of a truncated file grey.
        # Only if nothing is missing does it not matter what comes before that marker.
        ended, filled = _jpeg(bare + _JPEG_END), _jpeg(bare + _JPEG_FILLER + _JPEG_END)
        if _has_all_scans(bare, len(ended.getbands())) and ended.tobytes() == filled.tobytes():
            return bare + _JPEG_END
    return None


def _png_chunks_seen(content: bytes) -> Iterator[bytes]:
    start = 8
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind in _PNG_CHUNKS_SEEN and start + length + 12 <= len(content):
            yield content[start : start + length + 12]
        start += length + 12


def _jpeg_segments_seen(content: bytes) -> Iterator[bytes]:
    """Of the application segments, Adobe's names the colour model, and ICC's the inks."""
    yield content[:2]
    start = 2
    while re.match(rb"\xff[\xc0-\xcf\xdb-\xfe]..", content[start : start + 4], re.DOTALL):
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        marker, body = content[start + 1], content[start + 4 : end]
        if marker < 0xE0 or body.startswith((b"JFIF", b"Adobe", b"ICC_PROFILE")):
            yield content[start:end]
        elif body.startswith(b"Exif"):
            yield _orientation_segment(body)
        start = end
    yield content[start:]


def _orientation_segment(exif: bytes) -> bytes:
    with suppress(Exception):  # on damaged metadata, Pillow raises errors of every kind
        whole, kept = Image.Exif(), Image.Exif()
        whole.load(exif)
        kept[ExifTags.Base.Orientation] = whole[ExifTags.Base.Orientation]
        return b"\xff\xe1" + (len(body := kept.tobytes()) + 2).to_bytes(2) + body
    return b""


def _has_all_scans(jpeg: bytes, n_bands: int) -> bool:
    """A progressive file may break off between scans, before each coefficient has its last bit."""
    finished: set[tuple[int, int]] = set()
    for scan in _JPEG_SCAN.finditer(jpeg):
        bands, (first, last, bits) = scan[1][1::2], scan[2]
        if not bits & 0x0F:
            finished.update(product(bands, range(first, last + 1)))
    return len(finished) >= 64 * n_bands


def _jpeg(content: bytes) -> Image.Image:
    picture = Image.open(io.BytesIO(content), formats=["JPEG"])
    require_within_limit(picture.width * picture.height)
    return picture
