"""Noticing a fit that gives most images one class."""

from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, IntArray

# A class must have these shares of the answers, and of the rows labelled as other classes. Sound
# fits, also of pools that are 99% one class, give nearly all labelled rows their own class.
_OF_ANSWERS, _OF_OTHERS = 0.8, 0.5
# Fewer rows than this may just have wrong labels.
_FEWEST_TAKEN = 3


class Collapse(NamedTuple):
    code: int
    """The class's position."""
    share: float
    """Of the predictions."""


def collapse(probabilities: FloatArray, codes: IntArray) -> Collapse | None:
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
    return Collapse(code, share) if has_collapsed else None
