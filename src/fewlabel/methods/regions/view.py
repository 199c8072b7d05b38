"""The vectors that a method learns from: whole frames', or focused on subjects by the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import IntArray
from fewlabel.inference.focus import Scaling
from fewlabel.methods.regions.focusing import Focused, learn_focus
from fewlabel.methods.regions.patch_pool import PatchPool

# Of the vectors' variance. No column of a network's output comes near, and one that does, such as
# a time that was appended, can halve the accuracy.
_DROWNING_SHARE, _FEWEST_COLUMNS, _MAX_ROWS = 0.9, 8, 2000


@dataclass
class View:
    embedded: NDArray[Any]
    is_fine: bool
    """Whether the rows are `details.Records`."""

    def focused_by(self, codes: IntArray, background: int | None = None) -> Focused:
        """`background` is the class that shows no subject, where that is known."""
        return learn_focus(self._patches, codes, background) if self.is_fine else self._balanced

    @cached_property
    def _patches(self) -> PatchPool:
        return PatchPool.of(self.embedded)

    @cached_property
    def _balanced(self) -> Focused:
        """A column that drowns all others is brought to their size."""
        sample = np.asarray(self.embedded[:: 1 + len(self.embedded) // _MAX_ROWS], float)
        variances, width = sample.var(axis=0), sample.shape[1]
        if width < _FEWEST_COLUMNS:
            return Focused(self.embedded)
        rest = np.delete(variances, column := variances.argmax()).sum()
        is_drowning = variances[column] > _DROWNING_SHARE * variances.sum()
        if not (is_drowning and rest):
            return Focused(self.embedded)
        centre, factor = np.zeros(width, np.float32), np.ones(width, np.float32)
        centre[column] = sample[:, column].mean()
        factor[column] = np.sqrt(rest / width / variances[column])
        scaling = Scaling(centre, factor)
        return Focused(scaling.transform(self.embedded), adapter=scaling)
