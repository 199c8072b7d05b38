"""Where in an image the evidence for its label lies."""

from collections.abc import Iterator, Sequence
from itertools import batched, chain

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.embedding.details import WIDTH
from fewlabel.embedding.options import DEFAULT_BACKBONE
from fewlabel.errors import FewLabelError
from fewlabel.inference.heat import blurred
from fewlabel.runs.labelled_pool import LabelledPool

_MAX_ROWS, _ROWS_AT_ONCE = 2000, 64


def heat_maps(pool: LabelledPool, rows: Sequence[int]) -> Iterator[FloatArray]:
    if not pool.model.focus:
        return (_of_whole_frame(pool, row) for row in rows)
    parts = map(list, batched(rows, _ROWS_AT_ONCE, strict=False))
    vectors, labels = pool.embedded.vectors, pool.labels
    return chain.from_iterable(pool.model.heat(vectors[part], labels[part]) for part in parts)


def _of_whole_frame(pool: LabelledPool, row: int) -> FloatArray:
    recipe, label = pool.model.recipe, pool.labels[row]
    if not pool.source.has_pictures or not recipe or recipe.backbone != DEFAULT_BACKBONE:
        raise FewLabelError("A heat map needs the images themselves, and the default backbone.")
    # Half of a frame's vector is the mean of its patches, so each has its share in any direction.
    rows = np.r_[row, np.arange(0, len(pool.labels), 1 + len(pool.labels) // _MAX_ROWS)]
    means, is_own = (
        pool.embedded.vectors[rows, WIDTH:].astype(np.float32),
        pool.labels[rows] == label,
    )
    tokens = pool.model.embedder.patch_tokens(pool.source.find(pool.file_names[row]))
    if is_own.all():
        return blurred(np.linalg.norm(tokens - tokens.mean(axis=(0, 1)), axis=2))
    return blurred(tokens @ (means[is_own].mean(axis=0) - means[~is_own].mean(axis=0)))
