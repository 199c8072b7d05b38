"""Decoding an image file to the upright 8-bit RGB picture that a viewer shows."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, ImageStat, UnidentifiedImageError

from fewlabel.arrays import Pixels
from fewlabel.errors import FewLabelError
from fewlabel.files import rasters

# Pillow knows more formats, but some of them start other programs, such as Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM")
_NEARLY_WHITE = 235

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # its default turns away the photographs of some phones
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, rasters.MAX_PIXELS)


@dataclass(frozen=True)
class Rendering:
    """How files that are not plain 8-bit pictures become such pictures."""

    value_range: tuple[float, float] | None = None
    """The values shown as black and white in files of over 8 bits. By default each file's own."""
    bands: tuple[int, int, int] | None = None
    """The bands of a TIFF, from 1, shown as red, green and blue."""

    def __post_init__(self) -> None:
        if self.value_range is not None:
            low, high = self.value_range
            if not (np.isfinite([low, high]).all() and low < high):
                raise FewLabelError(f"--range needs LOW below HIGH, not {low:g} and {high:g}.")
            object.__setattr__(self, "value_range", (float(low), float(high)))
        if self.bands is not None:
            if len(self.bands) != 3 or min(self.bands) < 1:
                raise FewLabelError("--bands takes three band numbers from 1, such as 4 3 2.")
            object.__setattr__(self, "bands", tuple(map(int, self.bands)))


class UnreadableImage(FewLabelError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return type(self), (self.path, self.reason)


def read_image(
    path: str | os.PathLike[str],
    *,
    value_range: tuple[float, float] | None = None,
    bands: tuple[int, int, int] | None = None,
) -> Image.Image:
    """The upright 8-bit RGB picture in a file, at full size, as `embed` decodes it."""
    return decode(Path(path), Rendering(value_range, bands))


def read_square(path: Path, rendering: Rendering, size: int) -> Pixels:
    """The whole frame, squeezed to shape (size, size, 3)."""
    picture = decode(path, rendering, at_least=size)
    return np.asarray(picture.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3))


def why_unreadable(path: Path, rendering: Rendering) -> str | None:
    try:
        decode(path, rendering, at_least=1)
    except UnreadableImage as error:
        return error.reason
    return None


def require_regular(path: Path) -> None:
    """Opening a named pipe would wait for ever."""
    if path.exists() and not path.is_file():
        raise FewLabelError("not a regular file")


def decode(path: Path, rendering: Rendering, at_least: int | None = None) -> Image.Image:
    """The picture in `path`. It may come reduced, down to `at_least` pixels on each side."""
    try:
        return _to_rgb(_open(path, rendering, at_least))
    except Exception as error:  # on damaged files, decoders raise errors of every kind
        raise UnreadableImage(path, describe_failure(path, error)) from error


def describe_failure(path: Path, error: Exception) -> str:
    if isinstance(error, FewLabelError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return rasters.TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        empty = path.stat().st_size == 0
        return "the file is empty" if empty else "not an image in a format that fewlabel reads"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be opened ({error.strerror})"
    return f"damaged or cut short ({' '.join(str(error).split()) or type(error).__name__})"


def _open(path: Path, rendering: Rendering, at_least: int | None) -> Image.Image:
    require_regular(path)
    with path.open("rb") as file:
        head = file.read(32)
    picture = None
    if rasters.is_tiff(head):
        picture = rasters.read_tiff(path, rendering.value_range, rendering.bands)
    if picture is None:
        # Given a path, Pillow maps some TIFFs into memory, and then misreads the turned ones.
        with path.open("rb") as file:
            picture = Image.open(file, formats=_FORMATS)
            rasters.require_within_limit(picture.width * picture.height)
            if at_least:
                picture.draft("RGB", (at_least, at_least))
            picture.load()
            picture.getexif()  # a TIFF reads it from the open file
        if rasters.is_deep_png(head):
            picture = rasters.read_deep_png(path, rendering.value_range, picture)
        elif picture.mode[0] in "IF":
            picture = rasters.rescaled(picture, rendering.value_range)
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        return _on_backdrop(picture.convert("RGBA"))
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        # Inks have no fixed colours: the plain formula is far off wherever a profile names them.
        inks, screen = ImageCms.getOpenProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        if inks.profile.xcolor_space == "CMYK":
            return ImageCms.buildTransform(inks, screen, "CMYK", "RGB").apply(picture)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _on_backdrop(picture: Image.Image) -> Image.Image:
    """On white, or on black where the subject is itself white and would vanish."""
    alpha = picture.getchannel("A")
    white = alpha.getbbox() and min(ImageStat.Stat(picture, alpha).mean[:3]) > _NEARLY_WHITE
    backdrop = Image.new("RGB", picture.size, "black" if white else "white")
    backdrop.paste(picture, mask=alpha)
    return backdrop
