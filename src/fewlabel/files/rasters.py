"""Files that hold measurements rather than colours: more than 8 bits, floats, or extra bands."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from fewlabel.arrays import Pixels, blocks
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import open_regular

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

    from fewlabel.files.images import Rendering

MAX_PIXELS = 210_000_000
MAX_RASTER_BYTES = 2_000_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; cut it into tiles"

_SAMPLES_FOR_RANGE = 1_000_000
_GDAL_NODATA = 42113
_OVERVIEW_OR_MASK = 0b101  # bits of the tag NewSubfileType
_DECODED_TO_RGB = (6, 7, 33003, 33005, 34712, 34892)  # the compressions JPEG and JPEG 2000
_PILLOW_MODES = {("SEPARATED", 4): "CMYK", ("YCBCR", 3): "YCbCr"}

ValueRange = tuple[float, float] | None
Bands = tuple[int, int, int] | None


def require_within_limit(n_pixels: int) -> None:
    if n_pixels > MAX_PIXELS:
        raise FewLabelError(TOO_LARGE)


def is_tiff(head: bytes) -> bool:
    return head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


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


def open_tiff(file: BinaryIO) -> "TiffFile":
    import tifffile

    file.seek(0)
    # OME metadata may name other files, and a vector is cached by the content of this one alone.
    return tifffile.TiffFile(file, name="image.tif", _multifile=False)


def is_ordinary_tiff(file: BinaryIO) -> bool:
    """An 8-bit grey picture, or one in a colour model that Pillow knows best."""
    with open_tiff(file) as tiff:
        page = tiff.pages.first
        is_plain_grey = page.dtype in (np.uint8, np.bool_) and page.samplesperpixel == 1
        is_ordinary = is_plain_grey or _model(page) not in ("MINISBLACK", "MINISWHITE", "RGB")
        return is_ordinary and _n_channel_pages(tiff) == 1


def read_tiff(file: BinaryIO, value_range: ValueRange, bands: Bands) -> Image.Image:
    """The first page, or the first page of each channel."""
    with open_tiff(file) as tiff:
        page, n_pages = tiff.pages.first, _n_channel_pages(tiff)
        model, n_bands = _model(page), n_pages * page.samplesperpixel
        require_within_limit(page.imagewidth * page.imagelength)
        if n_bands > 4 and bands is None:
            raise FewLabelError(f"has {n_bands} bands; pick three, for example --bands 4 3 2")
        if n_bands > 1 and bands is not None and max(bands) > n_bands:
            raise FewLabelError(f"has {n_bands} bands, but --bands asks for band {max(bands)}")
        if page.nbytes * min(n_pages, 3) > MAX_RASTER_BYTES:
            raise FewLabelError(f"holds over {MAX_RASTER_BYTES // 10**9} GB; cut it into tiles")
        shown = [band - 1 for band in _shown_bands(n_bands, n_pages, bands)]
        no_data = page.nodata if _GDAL_NODATA in page.tags else None
        orientation = page.tags.valueof("Orientation", 1)
        if n_pages > 1:
            picture = _picture(_channel_values(tiff, shown), value_range, False, no_data)
            return oriented_as(picture, orientation)
        values = _page_values(page)
        if model not in ("MINISBLACK", "MINISWHITE", "RGB"):
            return oriented_as(_in_colour_model(page, values, value_range), orientation)
        has_alpha = bands is None and _has_alpha(page, values)

    picture = _picture(values if has_alpha else values[..., shown], value_range, has_alpha, no_data)
    if model == "MINISWHITE":
        picture = picture.point(lambda level: 255 - level)
    return oriented_as(picture, orientation)


def viewing_note(path: Path, rendering: "Rendering") -> str | None:
    """One sentence on how a TIFF was seen, where that is not simply all of it as it is."""
    # On damaged files, tifffile raises errors of every kind.
    with suppress(Exception), open_regular(path) as file:
        if is_tiff(file.read(4)):
            with open_tiff(file) as tiff:
                clauses = _note_on_bands(tiff, rendering.bands), _note_on_pages(tiff)
            note = ", and ".join(filter(None, clauses))
            return f"{note.capitalize()}." if note else None
    return None


def _note_on_bands(tiff: "TiffFile", bands: Bands) -> str | None:
    page, n_pages = tiff.pages.first, _n_channel_pages(tiff)
    n_bands = n_pages * page.samplesperpixel
    if n_bands == 1 or (n_pages == 1 and _model(page) not in ("MINISBLACK", "MINISWHITE", "RGB")):
        return None
    if n_pages == 1 and bands is None and (n_bands == 3 or _has_alpha(page, _page_values(page))):
        return None
    *others, last = shown = _shown_bands(n_bands, n_pages, bands)
    if not others:
        return f"only band {last} of {n_bands} was used"
    colours = "red, green and blue" if len(shown) == 3 else "red and green"
    return f"bands {', '.join(map(str, others))} and {last} of {n_bands} were seen as {colours}"


def _note_on_pages(tiff: "TiffFile") -> str | None:
    """Overviews and masks are pages too, but show nothing more."""
    pictures = [one for one in tiff.series if not one.keyframe.subfiletype & _OVERVIEW_OR_MASK]
    n_pages = sum(one.size // one.keyframe.size for one in pictures)
    n_channels = _n_channel_pages(tiff)
    if n_pages <= n_channels:
        return None
    each = " of each channel" if n_channels > 1 else ""
    return f"only the first of {n_pages // n_channels:,} pages{each} was used"


def _model(page: "TiffPage") -> str:
    return getattr(page.photometric, "name", "unknown")


def _n_channel_pages(tiff: "TiffFile") -> int:
    """Microscopes store a page per channel, and say so in OME, ImageJ or their own metadata."""
    page = tiff.pages.first
    if page.samplesperpixel == 1 and page.description:
        with suppress(Exception):  # metadata that cannot be read leaves the first page
            series = tiff.series[0]
            return series.shape[series.axes.index("C")]
    return 1


def _shown_bands(n_bands: int, n_pages: int, bands: Bands) -> tuple[int, ...]:
    if bands is not None and n_bands > 1:
        return bands
    return (1, 2, 3) if n_bands >= 3 else (1, 2) if n_pages == 2 else (1,)


def _page_values(page: "TiffPage") -> NDArray[Any]:
    """Shape (height, width, bands)."""
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if page.compression != 1 and max(ends) > page.parent.filehandle.size:
        raise EOFError("pixels are missing")  # which some codecs would fill in
    values = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
    # tifffile's axes are now (planar bands, height, width, interleaved bands).
    return values[0] if len(values) == 1 else np.moveaxis(values[..., 0], 0, 2)


def _channel_values(tiff: "TiffFile", channels: list[int]) -> NDArray[Any]:
    """At the first time and depth, shape (height, width, 3). Two channels leave blue dark."""
    series, first = tiff.series[0], tiff.pages.first
    stride = math.prod(series.shape[series.axes.index("C") + 1 :]) // first.size
    planes = []
    for index in (channel * stride for channel in channels):
        if (start := series.dataoffset) is not None:  # over 4 GB, ImageJ lists only one page
            kind, offset = tiff.byteorder + series.dtype.char, start + index * first.nbytes
            planes.append(tiff.filehandle.read_array(kind, first.size, offset))
        elif (page := series[index]) is None:
            raise EOFError("a channel is missing")
        else:
            planes.append(page.asarray(maxworkers=1))
    if len(planes) == 2:
        darkest = 0 if first.dtype == np.uint8 else min(map(np.nanmin, planes))
        planes.append(np.full_like(planes[0], darkest))
    return np.dstack([plane.reshape(first.imagelength, first.imagewidth) for plane in planes])


def _has_alpha(page: "TiffPage", values: NDArray[Any]) -> bool:
    """Many writers call any fourth band alpha. Infrared, unlike alpha, is hardly ever opaque."""
    is_declared = page.samplesperpixel in (2, 4) and any(page.extrasamples)
    return is_declared and bool(np.mean(values[..., -1] == _full_scale(values)) > 0.01)


def _in_colour_model(
    page: "TiffPage", values: NDArray[Any], value_range: ValueRange
) -> Image.Image:
    """For the ordinary pictures whose compression Pillow lacks."""
    model, size = _model(page), (page.imagewidth, page.imagelength)
    if model == "PALETTE" and page.colormap is not None:
        return Image.fromarray((page.colormap.T >> 8).astype(np.uint8)[values[..., 0]])
    if model == "YCBCR" and page.compression in _DECODED_TO_RGB:
        return from_array(values, value_range)
    if values.dtype == np.uint8 and (mode := _PILLOW_MODES.get((model, values.shape[2]))):
        return Image.frombytes(mode, size, values.tobytes())
    raise FewLabelError(f"a TIFF in a colour model that fewlabel does not read ({model})")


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
