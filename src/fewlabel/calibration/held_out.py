"""The evidence behind every estimate: answers for labelled rows that were left out."""

from dataclasses import dataclass

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray


@dataclass
class HeldOut:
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
        n_classes = self.scores.shape[1]
        classes_of_bursts = np.unique((self.bursts * n_classes + self.codes)[taught]) % n_classes
        return self.tested & (np.bincount(classes_of_bursts, minlength=n_classes)[self.codes] > 1)

    def votes(self, among: BoolArray) -> FloatArray:
        """A weight per row: 0 outside `among`, and such that each burst counts once."""
        return among / np.maximum(np.bincount(self.bursts, among), 1)[self.bursts]
