"""Heat maps: where in a frame the evidence lies, and drawing that on the picture."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.embedding.details import Records, places_in
from fewlabel.inference.focus import Focus

_BLUR = 0.8  # in patches. All cells of one patch have its heat, and blurring finds their middle.
_OTHER_CLASSES_SHARE = 0.5
_COOL_SHARE = 0.6  # of a frame: no subject covers more than the rest


def blurred(cells: FloatArray) -> FloatArray:
    return gaussian_filter(cells, _BLUR)


def heat_of(
    focus: Focus, records: Records, grid: tuple[int, int], codes: IntArray
) -> list[FloatArray]:
    """Of images in fine detail: each for its class in `codes`, or with -1 for any subject."""
    weights = np.ones((len(records), 1), np.float32)
    if focus.exemplars:
        is_own = focus.exemplars.codes == codes[:, None]
        counts_fully = is_own | ~is_own.any(axis=1, keepdims=True)
        weights = np.where(counts_fully, 1, _OTHER_CLASSES_SHARE).astype(np.float32)
    heats = focus.see(records, exemplar_weights=weights[:, None]).heat
    return [blurred(heat[places_in(one, grid)]) for one, heat in zip(records, heats, strict=True)]


def own_range(heat: FloatArray) -> tuple[float, float]:
    """The values to draw as cool and as hot, where there is no other image to go by."""
    return float(np.quantile(heat, _COOL_SHARE)), float(heat.max())


def tinted(
    picture: Image.Image, heat: FloatArray, cool: float, hot: float, size: int
) -> Image.Image:
    """Red where `heat` is above `cool`, with a ring on a hot place."""
    picture = ImageOps.contain(picture, (size, size))
    warmth = ((heat - cool) / max(hot - cool, 1e-6)).clip(0, 1)
    mask = Image.fromarray((80 * warmth).astype(np.uint8))
    picture.paste("#ff3b1f", mask=mask.resize(picture.size, Image.Resampling.BICUBIC))
    if warmth.max() > 0.5:
        centre = tuple(_hottest(heat) * picture.size)
        ImageDraw.Draw(picture).circle(centre, 0.09 * size, None, "yellow", 2 + size // 600)
    return picture


def around_hottest(picture: Image.Image, heat: FloatArray) -> Image.Image:
    """A square with a sixth of the picture's area, or as large as fits."""
    side = min(*picture.size, round((picture.width * picture.height / 6) ** 0.5)) or 1
    corner = np.clip(_hottest(heat) * picture.size - side / 2, 0, np.array(picture.size) - side)
    left, top = corner.astype(int).tolist()
    return picture.crop((left, top, left + side, top + side))


def _hottest(heat: FloatArray) -> FloatArray:
    """As shares of the width and the height."""
    return ((np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape)[::-1]
