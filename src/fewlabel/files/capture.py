"""When a picture was taken, by its camera's clock."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from fewlabel.files.atomic import open_regular
from fewlabel.files.images import FORMATS


def capture_time(path: Path) -> datetime | None:
    """With a time zone only where the file names one. A file's own dates change as it is copied."""
    # On damaged metadata, decoders raise errors of every kind.
    with suppress(Exception), open_regular(path) as file, Image.open(file, formats=FORMATS) as one:
        # PNG would decode the whole picture, to look for metadata behind it.
        exif = Image.Image.getexif(one).get_ifd(ExifTags.IFD.Exif)
        taken = datetime.strptime(exif[ExifTags.Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
        with suppress(ValueError, KeyError):
            return datetime.fromisoformat(f"{taken}{exif[ExifTags.Base.OffsetTimeOriginal][:6]}")
        return taken
    return None
