"""Noticing a fit that gives most images one class, whatever they show."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, IntArray

# A class must have these shares of the answers, and of the rows labelled as other classes. Sound
# fits, also of pools that are 99% one class, give nearly all labelled rows their own class.
_OF_ANSWERS, _OF_OTHERS = 0.8, 0.5
# Less of both is enough where a column explains it.
_WITH_COLUMN = 0.3
# Fewer rows than this may just have wrong labels.
_FEWEST_TAKEN = 3
# Of the vectors' squared length. No column of a network's output comes near.
_DROWNING_SHARE = 0.9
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
    if taken.sum() < _FEWEST_TAKEN or min(share, taken.mean()) < _WITH_COLUMN:
        return None
    column = _drowning_column(vectors)
    if column is None and (share < _OF_ANSWERS or taken.mean() < _OF_OTHERS):
        return None
    return Collapse(code, share, column)


def _drowning_column(vectors: NDArray[Any]) -> int | None:
    squares = (np.asarray(vectors[:: 1 + len(vectors) // _MAX_ROWS], float) ** 2).sum(axis=0)
    is_drowning = len(squares) > 1 and squares.max() > _DROWNING_SHARE * squares.sum()
    return int(squares.argmax()) if is_drowning else None
