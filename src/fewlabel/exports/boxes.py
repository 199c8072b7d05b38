"""One rough box per image, around the hottest place of its heat map."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fewlabel.arrays import FloatArray
from fewlabel.exports.stored_run import StoredRun
from fewlabel.files.given import GivenLabels
from fewlabel.files.kinds import VIDEO_SUFFIXES
from fewlabel.inference.model import Model
from fewlabel.runs.heat import heat_maps
from fewlabel.runs.predicting import predict
from fewlabel.runs.source import PathLike, Source

# Of the way from the median heat to the highest. On Missouri's camera traps the median overlap
# with the true box is 0.38 at 0.2, 0.51 at 0.3 and at 0.35, 0.47 at 0.5, and 0.30 at 0.7.
_EDGE = 0.35


class Box(NamedTuple):
    """In shares of the upright frame, from its top left corner."""

    left: float
    top: float
    width: float
    height: float


WHOLE_FRAME = Box(0.0, 0.0, 1.0, 1.0)


def box_around_peak(heat: FloatArray) -> Box:
    usual = np.median(heat)
    regions, _ = ndimage.label(heat - usual >= _EDGE * (heat.max() - usual))
    rows, columns = ndimage.find_objects(regions)[regions.flat[heat.argmax()] - 1]
    height, width = heat.shape
    left, right = (round(edge / width, 4) for edge in (columns.start, columns.stop))
    top, bottom = (round(edge / height, 4) for edge in (rows.start, rows.stop))
    return Box(left, top, round(right - left, 4), round(bottom - top, 4))


def find_boxes(
    run: StoredRun, model: Model, names: set[str], weights: PathLike | None
) -> dict[str, Box]:
    """For those of `names` that can have one. A clip cannot, since its subject moves."""
    names = {name for name in names if not name.lower().endswith(VIDEO_SUFFIXES)}
    # A model of whole frames has a heat map too, but its boxes overlap the animals by 0.03.
    if not (names and model.focus and model.recipe):
        return {}
    labels = {row.name: row.label for row in run.rows if row.name in names}
    source = Source(run.images, list(labels), progress=run.progress)
    result = predict(model, source, weights=weights, progress=run.progress)
    result, boxes = replace(result, given=GivenLabels(labels=labels)), {}
    heats = heat_maps(result, range(len(result.file_names)))
    for name, heat in zip(result.file_names, heats, strict=True):
        boxes[name] = box_around_peak(heat)
        run.progress.advance("Drawing boxes", len(boxes), len(names))
    return boxes
