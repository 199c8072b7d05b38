"""Decoding an image file to the upright 8-bit RGB picture that a viewer shows."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageStat, UnidentifiedImageError

from fewlabel.arrays import Pixels
from fewlabel.errors import FewLabelError
from fewlabel.files import clips, deep, rasters, raw
from fewlabel.files.atomic import open_regular, sha256
from fewlabel.files.kinds import RAW_SUFFIXES, VIDEO_SUFFIXES
from fewlabel.files.repairs import REPAIRABLE, repaired

# Pillow knows more formats, but some of them start other programs, such as Ghostscript.
FORMATS = (
    *("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM"),
    *("PSD", "QOI", "PCX", "SGI", "TGA"),
)
# By EXIF orientation. Pillow's exif_transpose writes all tags back, and fails on a mistyped one.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HOLDING_ORIENTATION = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")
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


AnyImage = Path | bytes | Image.Image | np.ndarray
"""A file, a file's content, a picture, or pixels of shape (height, width) or (height, width, n)."""


class UnreadableImage(FewLabelError):
    def __init__(self, image: object, reason: str) -> None:
        self.path = image if isinstance(image, Path | str) else f"An image ({type(image).__name__})"
        super().__init__(f"{self.path}: {reason}")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return type(self), (self.path, self.reason)


def read_image(
    path: str | os.PathLike[str],
    *,
    value_range: tuple[float, float] | None = None,
    bands: tuple[int, int, int] | None = None,
) -> Image.Image:
    """The upright 8-bit RGB picture in a file, at full size, as `embed` decodes it."""
    return decode(Path(path), Rendering(value_range, bands))


def read_resized(image: AnyImage, rendering: Rendering, shape: tuple[int, int]) -> Pixels:
    """The whole frame, squeezed to shape (height, width, 3)."""
    picture = decode(image, rendering, at_least=max(shape))
    return np.asarray(picture.resize(shape[::-1], Image.Resampling.BICUBIC, reducing_gap=3))


def why_unreadable(image: AnyImage, rendering: Rendering) -> str | None:
    try:
        decode(image, rendering, at_least=1)
    except UnreadableImage as error:
        return error.reason
    return None


def content_digest(image: AnyImage) -> str:
    """The SHA-256 of a file or of its bytes, or else of the pixels and what turns them."""
    if isinstance(image, Path):
        return sha256(image)
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()
    if isinstance(image, np.ndarray):
        form: object = image.shape, image.dtype.str
    else:
        turn, clear = _orientation(image), image.info.get("transparency")
        form = image.size, image.mode, image.getpalette(), turn, clear
    return hashlib.sha256(repr(form).encode() + image.tobytes()).hexdigest()


def decode(image: AnyImage, rendering: Rendering, at_least: int | None = None) -> Image.Image:
    """It may come reduced, down to `at_least` pixels on each side. `image` is never changed."""
    try:
        if isinstance(image, np.ndarray):
            return _to_rgb(rasters.from_array(image, rendering.value_range))
        if isinstance(image, Image.Image):
            return _to_rgb(_upright(image.copy(), rendering, image))
        suffix = image.suffix.lower() if isinstance(image, Path) else ""
        with open_regular(image) if isinstance(image, Path) else io.BytesIO(image) as file:
            return _to_rgb(_read(file, suffix, rendering, at_least))
    except MemoryError:
        raise
    except Exception as error:  # on damaged files, decoders raise errors of every kind
        raise UnreadableImage(image, describe_failure(error)) from error


def describe_failure(error: Exception) -> str:
    if isinstance(error, FewLabelError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return rasters.TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a format that fewlabel reads"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be opened ({error.strerror})"
    return f"damaged or cut short ({' '.join(str(error).split()) or type(error).__name__})"


def _read(file: BinaryIO, suffix: str, rendering: Rendering, at_least: int | None) -> Image.Image:
    if not (head := file.read(32)):
        raise FewLabelError("the file is empty")
    file.seek(0)
    if raw.is_raw(file, head, suffix):
        return raw.read_raw(file, at_least)
    if clips.is_clip(head):
        return clips.read_clip(file)
    if deep.is_jpeg_xl(head):
        return rasters.from_array(deep.jpeg_xl_values(file.read()), rendering.value_range)
    if rasters.is_tiff(head):
        return _read_tiff(file, rendering)
    try:
        return _read_with_pillow(file, rendering, at_least)
    except FewLabelError, MemoryError, Image.DecompressionBombError:
        raise
    except Exception as error:
        file.seek(0)
        if head.startswith(REPAIRABLE):
            if whole := repaired(file.read()):
                return _read_with_pillow(io.BytesIO(whole), rendering, at_least)
        elif isinstance(error, UnidentifiedImageError):
            if suffix in RAW_SUFFIXES:
                return raw.read_raw(file, at_least)
            if suffix in VIDEO_SUFFIXES:
                return clips.read_clip(file)
        raise


def _read_tiff(file: BinaryIO, rendering: Rendering) -> Image.Image:
    """tifffile takes compressions, and mistyped tags, that Pillow refuses."""
    if rasters.is_ordinary_tiff(file):
        with suppress(Exception):
            return _read_with_pillow(file, rendering, None)
    picture = rasters.read_tiff(file, rendering.value_range, rendering.bands)
    return _upright(picture, rendering, picture)


def _read_with_pillow(file: BinaryIO, rendering: Rendering, at_least: int | None) -> Image.Image:
    # Given a path, Pillow maps some TIFFs into memory, and then misreads the turned ones.
    opened = Image.open(file, formats=FORMATS)
    rasters.require_within_limit(opened.width * opened.height)
    if (values := deep.deep_values(file, opened)) is not None:
        return _upright(rasters.from_array(values, rendering.value_range), rendering, opened)
    if at_least:
        opened.draft("RGB", (at_least, at_least))
    opened.load()
    return _upright(opened, rendering, opened)


def _orientation(picture: Image.Image) -> int | None:
    with suppress(Exception):  # on damaged metadata, Pillow raises errors of every kind
        return picture.getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(picture: Image.Image, rendering: Rendering, original: Image.Image) -> Image.Image:
    turn = _TURNS.get(_orientation(original) or 1)
    if picture.mode[0] in "IF":
        picture = rasters.from_array(np.asarray(picture), rendering.value_range)
    if turn is not None:
        picture = picture.transpose(turn)
        for key in _HOLDING_ORIENTATION:  # or it would be turned again when it is given back
            picture.info.pop(key, None)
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
