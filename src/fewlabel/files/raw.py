"""A camera's RAW file, developed by LibRaw."""

import re
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

from PIL import Image

from fewlabel.errors import FewLabelError
from fewlabel.files import rasters
from fewlabel.files.extras import import_media
from fewlabel.files.kinds import RAW_SUFFIXES

# Canon's three, Fujifilm's, Olympus's, Panasonic's and Minolta's. The rest look like any TIFF.
_SIGNATURE = re.compile(
    rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM", re.DOTALL
)
_SENSOR_MODELS = (32803, 34892)  # TIFF's photometric interpretations CFA and LinearRaw


def is_raw(file: BinaryIO, head: bytes, suffix: str) -> bool:
    """Ask before reading a TIFF: most RAW files are one, with a thumbnail as the first page."""
    if not rasters.is_tiff(head):
        return bool(_SIGNATURE.match(head))
    if suffix in RAW_SUFFIXES or _SIGNATURE.match(head):
        return True
    with suppress(Exception), rasters.open_tiff(file) as tiff:  # damage is the reader's to name
        first = tiff.pages.first
        return any(page.photometric in _SENSOR_MODELS for page in (first, *(first.pages or ())))
    return False


def read_raw(file: BinaryIO, at_least: int | None) -> Image.Image:
    """Upright, with the camera's white balance."""
    rawpy = import_media("rawpy", "a RAW file")
    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            width, height = raw.sizes.width, raw.sizes.height
            rasters.require_within_limit(width * height)
            # At half size there are no missing colours to interpolate, which is most of the work.
            is_halved = at_least is not None and min(width, height) >= 2 * at_least
            pixels = raw.postprocess(use_camera_wb=True, half_size=is_halved)
    except rawpy.LibRawFileUnsupportedError:
        raise FewLabelError("not a RAW file of a camera that LibRaw knows") from None
    except rawpy.LibRawError:
        raise FewLabelError("damaged or cut short (LibRaw cannot unpack it)") from None
    return rasters.from_array(pixels, None)


def raw_time(file: BinaryIO) -> datetime | None:
    file.seek(0)
    with import_media("rawpy", "a RAW file").imread(file) as raw:
        taken: datetime = raw.other.timestamp
    return taken if taken.year > 1970 else None
