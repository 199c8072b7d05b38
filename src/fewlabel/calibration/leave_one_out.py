"""The evidence behind every estimate: answers for labelled rows that were left out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.errors import FewLabelError

ANSWERED_ALONE = 2
"""In `model_led`: a guess that was put to the person by itself. Such images are asked for because
the other labels say little about them, so they give little away."""


class Roles(NamedTuple):
    """What each labelled row may do in a test."""

    is_evidence: BoolArray
    """It may be tested on."""
    teaches: BoolArray
    """The tested fit may learn from it."""

    @classmethod
    def of(cls, model_led: ArrayLike | None, codes: IntArray, rows: IntArray) -> "Roles":
        """`model_led` marks labels that confirm or correct a prediction, among all rows.

        Such a label carries the labels behind that prediction, so it would give away the very row
        that is left out. It teaches only where its class has no other, or if `ANSWERED_ALONE`.
        """
        if model_led is not None and np.shape(model_led) != codes.shape:
            raise FewLabelError(
                f"model_led needs one True or False for each of the {len(codes)} rows."
            )
        marks = np.zeros(len(rows), int) if model_led is None else np.asarray(model_led, int)[rows]
        teaches = (marks == 0) | (marks == ANSWERED_ALONE)
        return cls(marks == 0, teaches | ~np.isin(codes[rows], codes[rows][teaches]))


def one_per_example(bursts: IntArray, codes: IntArray) -> tuple[IntArray, IntArray]:
    """A burst is one example of each class that it was given.

    Returns each example's first row, and each row's example.
    """
    pairs = bursts * (codes.max(initial=0) + 1) + codes
    return np.unique(pairs, return_index=True, return_inverse=True)[1:]


@dataclass
class LeaveOneOut:
    """Each labelled row's scores from a fit that had no label for its burst."""

    rows: IntArray
    codes: IntArray
    bursts: IntArray
    scores: FloatArray
    baseline_scores: FloatArray | None = None
    """The same from a fit that did not use the unlabelled rows."""
    tested: BoolArray | bool = True
    """The rows that really were left out, where a method can afford that for only some."""
    pool_reliance: float = 1
    """How far the fit trusted a row's neighbours, where there are `baseline_scores`."""

    @property
    def right(self) -> BoolArray:
        return self.scores.argmax(axis=1) == self.codes

    @property
    def testable(self) -> BoolArray:
        """Rows whose class is still known when their burst is left out."""
        return self.testable_among(np.ones(len(self.codes), bool))

    def testable_among(self, taught: BoolArray) -> BoolArray:
        """The same, where only the `taught` rows make a class known."""
        return self.tested & (self.examples_per_class(taught)[self.codes] > 1)

    def examples_among(self, among: BoolArray) -> IntArray:
        """One row for each example that the rows `among` make."""
        return np.flatnonzero(among)[one_per_example(self.bursts[among], self.codes[among])[0]]

    def examples_per_class(self, among: BoolArray) -> IntArray:
        return np.bincount(self.codes[self.examples_among(among)], minlength=self.scores.shape[1])

    def votes(self, among: BoolArray) -> FloatArray:
        """A weight per row: 0 outside `among`, and such that each burst counts once."""
        return among / np.maximum(np.bincount(self.bursts, among), 1)[self.bursts]
