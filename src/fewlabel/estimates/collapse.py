"""Noticing a fit that gives most images one class, and vectors that would lead to one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, IntArray

# A class must have these shares of the answers, and of the rows labelled as other classes. Sound
# fits, also of pools that are 99% one class, give nearly all labelled rows their own class.
_OF_ANSWERS, _OF_OTHERS = 0.8, 0.5
# Fewer rows than this may just have wrong labels.
_FEWEST_TAKEN = 3
# Of the vectors' variance. No column of a network's output comes near, and one that does can halve
# the accuracy before any class takes over.
_DROWNING_SHARE, _FEWEST_COLUMNS = 0.9, 8
_MAX_ROWS = 2000


class Collapse(NamedTuple):
    code: int
    """The class's position."""
    share: float
    """Of the predictions."""
    column: int | None
    """The one that drowns all others in the vectors, counted from 0."""


def collapse(probabilities: FloatArray, codes: IntArray, vectors: NDArray[Any]) -> Collapse | None:
    """Arrays have a row per image, and `codes` is -1 where it has no label.

    A pool may truly be nearly all one class. The sign of a collapse is that this class also takes
    the rows that the model was told are of others.
    """
    answers, is_labelled = probabilities.argmax(axis=1), codes >= 0
    if is_labelled.all():
        return None
    code = int(np.bincount(answers[~is_labelled]).argmax())
    share = float(np.mean(answers[~is_labelled] == code))
    taken = answers[is_labelled & (codes != code)] == code
    has_collapsed = (
        taken.sum() >= _FEWEST_TAKEN and share >= _OF_ANSWERS and taken.mean() >= _OF_OTHERS
    )
    column = _drowning_column(vectors)
    return Collapse(code, share, column) if has_collapsed or column is not None else None


def _drowning_column(vectors: NDArray[Any]) -> int | None:
    variances = np.asarray(vectors[:: 1 + len(vectors) // _MAX_ROWS], float).var(axis=0)
    is_drowning = variances.max() > _DROWNING_SHARE * variances.sum()
    return int(variances.argmax()) if is_drowning and len(variances) >= _FEWEST_COLUMNS else None
