"""Deciding how closely a run looks at its images."""

from contextlib import suppress

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.embedding.options import is_default_backbone
from fewlabel.errors import FewLabelError
from fewlabel.files.images import Rendering, UnreadableImage, decode
from fewlabel.labels import UNLABELLED
from fewlabel.methods.regions.detail import Choice, are_too_small, choose_detail, grid_for
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.learning import encode
from fewlabel.runs.settings import Settings
from fewlabel.runs.source import Source
from fewlabel.runs.teachers import teachers_for
from fewlabel.threads import threaded_map

_IMAGES_MEASURED, _IMAGES_JUDGED, _FIRST_ANSWERS = 25, 1000, 8


def decide_detail(held: Holdings, settings: Settings, is_labelling: bool) -> Choice:
    """A run that has once looked closely goes on doing so, since its kept vectors are made so.

    While a person `is_labelling`, their first few answers may all be of one class by chance.
    """
    source = held.source
    if source.stored or not is_default_backbone(settings.backbone):
        if settings.detail == "fine" and not source.stored:
            raise FewLabelError("--detail fine needs the default backbone. Leave --backbone out.")
        return Choice(None, "")
    if settings.detail == "frame":
        return Choice(None, "")
    if settings.grid:
        return Choice(settings.grid, settings.why_detail)
    sizes = _sizes(source, Rendering(settings.value_range, settings.bands))
    if len(sizes) and settings.detail == "fine":
        return Choice(grid_for(sizes), "--detail fine asks for it")
    if not len(sizes) or are_too_small(sizes):
        return Choice(None, "the images are too small to hold more detail")

    given, rng = held.given(), np.random.default_rng(0)
    drawn = rng.permutation(len(source.names))[:_IMAGES_JUDGED].tolist()
    labelled = [name for name in given.labels if name in source.rows]
    names = [
        *(source.names[row] for row in drawn),
        *labelled[:: 1 + len(labelled) // _IMAGES_JUDGED],
    ]
    # Copies of one file would look like frames of a fixed camera.
    names = sorted({digest or name: name for name, digest in source.pictures(names)}.values())
    frames = source.vectors_of(names, settings.embedding)
    teachers = teachers_for(held, frames, settings.embedding)
    if len(frames.file_names) < 2:
        return Choice(None, "")
    reachable = sum(
        len(own) for there, own in held.elsewhere(held.absent_from(frames)) if not there.stored
    )
    if reachable < len(teachers):
        return Choice(None, "labelled pictures that are gone were seen only as whole frames")
    codes = encode(given, frames.file_names, teachers)[1]
    if settings.classes and codes.max() == 0:  # words give the one labelled class its rivals
        codes[:] = UNLABELLED
    if is_labelling and codes.max() == 0 and np.sum(codes == 0) < _FIRST_ANSWERS:
        codes[:] = UNLABELLED
    return choose_detail(teachers.below(frames.vectors), codes, sizes)


def _sizes(source: Source, rendering: Rendering) -> IntArray:
    """Widths and heights of a few images, upright. Large JPEG files come reduced."""

    def size(name: str) -> tuple[int, int] | None:
        with suppress(UnreadableImage):
            return decode(source.find(name), rendering, at_least=448).size
        return None

    names = np.random.default_rng(0).permutation(len(source.names))[:_IMAGES_MEASURED]
    return np.array(list(filter(None, threaded_map(size, (source.names[row] for row in names)))))
