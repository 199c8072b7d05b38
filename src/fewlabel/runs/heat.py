"""Where in an image the evidence for its label lies."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter

from fewlabel.arrays import FloatArray
from fewlabel.embedding.details import WIDTH, places_in
from fewlabel.embedding.options import DEFAULT_BACKBONE
from fewlabel.errors import FewLabelError

if TYPE_CHECKING:
    from fewlabel.runs.result import Result

_BLUR = 0.8  # in patches. All cells of one patch have its heat, and blurring finds their middle.
_OTHER_CLASSES_SHARE = 0.5
_MAX_ROWS = 2000


def heat_map(result: "Result", row: int) -> FloatArray:
    recipe, focus, label = result.model.recipe, result.model.focus, result.labels[row]
    if recipe and recipe.grid and focus:
        weights = np.ones(1, np.float32)
        if focus.exemplars and label in result.classes and result.model.thresholds is None:
            is_own = focus.exemplars.codes == result.classes.index(label)
            weights = np.where(is_own | ~is_own.any(), 1, _OTHER_CLASSES_SHARE).astype(np.float32)
        record = result.embedded.vectors[row]
        [heat] = focus.see(record[None], exemplar_weights=weights).heat
        return gaussian_filter(heat[places_in(record, recipe.grid)], _BLUR)
    if not result.source.has_pictures or not recipe or recipe.backbone != DEFAULT_BACKBONE:
        raise FewLabelError("A heat map needs the images themselves, and the default backbone.")
    # Half of a frame's vector is the mean of its patches, so each has its share in any direction.
    rows = np.r_[row, np.arange(0, len(result.labels), 1 + len(result.labels) // _MAX_ROWS)]
    means, is_own = (
        result.embedded.vectors[rows, WIDTH:].astype(np.float32),
        result.labels[rows] == label,
    )
    tokens = result.model.embedder.patch_tokens(result.source.find(result.file_names[row]))
    if is_own.all():
        return gaussian_filter(np.linalg.norm(tokens - tokens.mean(axis=(0, 1)), axis=2), _BLUR)
    return gaussian_filter(
        tokens @ (means[is_own].mean(axis=0) - means[~is_own].mean(axis=0)), _BLUR
    )
