"""When a picture was taken, by its camera's clock."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from fewlabel.files import clips, rasters, raw
from fewlabel.files.atomic import open_regular
from fewlabel.files.images import FORMATS
from fewlabel.files.kinds import VIDEO_SUFFIXES


def capture_time(path: Path) -> datetime | None:
    """With a time zone only where the file names one. A file's own dates change as it is copied."""
    # On damaged metadata, decoders raise errors of every kind.
    with suppress(Exception), open_regular(path) as file:
        head, suffix = file.read(32), path.suffix.lower()
        with suppress(Exception):
            return _time_in(_exif(file, head))
        if raw.is_raw(file, head, suffix):
            return raw.raw_time(file)
        if clips.is_clip(head) or suffix in VIDEO_SUFFIXES:
            return clips.clip_time(file)
    return None


def _exif(file: BinaryIO, head: bytes) -> Image.Exif:
    file.seek(0)
    if rasters.is_tiff(head):  # as most RAW files are, whose pixels Pillow could not open
        exif = Image.Exif()
        exif.load_from_fp(file)
        return exif
    # PNG would decode the whole picture, to look for metadata behind it.
    return Image.Image.getexif(Image.open(file, formats=FORMATS))


def _time_in(exif: Image.Exif) -> datetime:
    tags = exif.get_ifd(ExifTags.IFD.Exif) or exif
    taken = datetime.strptime(tags[ExifTags.Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
    with suppress(ValueError, KeyError):
        return datetime.fromisoformat(f"{taken}{tags[ExifTags.Base.OffsetTimeOriginal][:6]}")
    return taken
