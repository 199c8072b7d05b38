"""Files that hold measurements rather than colours: more than 8 bits, floats, or extra bands."""

from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from fewlabel.arrays import Pixels, blocks
from fewlabel.errors import FewLabelError

MAX_PIXELS = 210_000_000
MAX_RASTER_BYTES = 2_000_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; cut it into tiles"

_SAMPLES_FOR_RANGE = 1_000_000
_GDAL_NODATA = 42113

ValueRange = tuple[float, float] | None


def require_within_limit(n_pixels: int) -> None:
    if n_pixels > MAX_PIXELS:
        raise FewLabelError(TOO_LARGE)


def is_tiff(head: bytes) -> bool:
    return head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_deep_png(head: bytes) -> bool:
    """Of a 16-bit colour PNG Pillow keeps the high bytes, which for a 12-bit camera are black."""
    return head.startswith(b"\x89PNG") and head[24:25] == b"\x10"


def read_deep_png(file: BinaryIO, value_range: ValueRange, shallow: Image.Image) -> Image.Image:
    import imagecodecs

    file.seek(0)
    picture = from_array(imagecodecs.png_decode(file.read()), value_range)
    return oriented_as(picture, shallow.getexif().get(ExifTags.Base.Orientation, 1))


def from_array(pixels: NDArray[Any], value_range: ValueRange) -> Image.Image:
    values = np.atleast_3d(pixels)
    if (
        values.ndim != 3
        or values.shape[2] > 4
        or not values.size
        or values.dtype.kind not in "buif"
    ):
        raise FewLabelError(
            f"has the shape {pixels.shape} and type {pixels.dtype}; give numbers of shape (height, "
            "width) or (height, width, 3), with the channels last"
        )
    return _picture(values, value_range, has_alpha=values.shape[2] in (2, 4))


def read_tiff(
    file: BinaryIO, value_range: ValueRange, bands: tuple[int, int, int] | None
) -> Image.Image | None:
    """The first page, or None for an ordinary picture, whose colour models Pillow knows best."""
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        page = tiff.pages.first
        require_within_limit(page.imagewidth * page.imagelength)
        model, n_bands = tifffile.PHOTOMETRIC(page.photometric).name, page.samplesperpixel
        shallow = page.dtype in (np.uint8, np.bool_)
        if model not in ("MINISBLACK", "MINISWHITE", "RGB") or (shallow and n_bands == 1):
            return None
        if n_bands > 4 and bands is None:
            raise FewLabelError(f"has {n_bands} bands; pick three, for example --bands 4 3 2")
        if n_bands > 1 and bands is not None and max(bands) > n_bands:
            raise FewLabelError(f"has {n_bands} bands, but --bands asks for band {max(bands)}")
        if page.nbytes > MAX_RASTER_BYTES:
            raise FewLabelError(f"holds over {MAX_RASTER_BYTES // 10**9} GB; cut it into tiles")
        values = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
        # tifffile's axes are now (planar bands, height, width, interleaved bands).
        values = values[0] if len(values) == 1 else np.moveaxis(values[..., 0], 0, 2)
        no_data = page.nodata if _GDAL_NODATA in page.tags else None
        has_alpha = n_bands in (2, 4) and any(page.extrasamples) and bands is None
        orientation = page.tags.valueof("Orientation", 1)

    if has_alpha:
        # Many writers call any fourth band alpha. Infrared, unlike alpha, is hardly ever opaque.
        has_alpha = np.mean(values[..., -1] == _full_scale(values)) > 0.01
    if bands is not None and n_bands > 1:
        values = values[..., [band - 1 for band in bands]]
    elif not has_alpha:
        values = values[..., : 3 if n_bands >= 3 else 1]
    picture = _picture(values, value_range, has_alpha, no_data)
    if model == "MINISWHITE":
        picture = picture.point(lambda level: 255 - level)
    return oriented_as(picture, int(orientation))


def has_unshown_bands(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    import tifffile

    with suppress(OSError, ValueError), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return page.samplesperpixel > 3 and page.photometric != tifffile.PHOTOMETRIC.SEPARATED
    return False


def oriented_as(picture: Image.Image, orientation: int) -> Image.Image:
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    return picture


def _full_scale(values: NDArray[Any]) -> float:
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0


def _picture(
    values: NDArray[Any], value_range: ValueRange, has_alpha: bool, no_data: float | None = None
) -> Image.Image:
    """`values` has shape (height, width, bands), with alpha last if there is one."""
    levels = values
    if values.dtype != np.uint8:
        colour = values[..., :-1] if has_alpha else values
        levels = _to_8_bits(colour, value_range or _own_range(colour, no_data), no_data)
        if has_alpha:
            levels = np.dstack([levels, _to_8_bits(values[..., -1:], (0, _full_scale(values)))])
    return Image.fromarray(np.ascontiguousarray(levels[..., 0] if levels.shape[2] == 1 else levels))


def _own_range(values: NDArray[Any], no_data: float | None) -> tuple[float, float]:
    """Darkest to brightest, short of stray values that would squeeze the rest into a few levels."""
    step = max(1, int(np.sqrt(values.size / _SAMPLES_FOR_RANGE)))
    sample = values[::step, ::step].ravel()
    sample = sample[np.isfinite(sample) & (sample != no_data)].astype(np.float64)
    if len(sample) == 0 or sample.min() == sample.max():
        return 0.0, _full_scale(values)
    low, nearly_low, nearly_high, high = np.percentile(sample, [0, 0.1, 99.9, 100])
    span = (nearly_high - nearly_low) or np.inf
    return max(low, nearly_low - span), min(high, nearly_high + span)


def _to_8_bits(
    values: NDArray[Any], value_range: tuple[float, float], no_data: float | None = None
) -> Pixels:
    low, high = value_range
    levels = np.empty(values.shape, np.uint8)
    for block in blocks(len(values), values[0].size):
        scaled = (values[block].astype(np.float64).clip(low, high) - low) * (255 / (high - low))
        scaled[np.isnan(scaled) | (values[block] == no_data)] = 0
        levels[block] = scaled.round()
    return levels
