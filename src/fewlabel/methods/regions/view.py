"""The vectors that a method learns from: whole frames', or focused on subjects by the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from fewlabel.arrays import IntArray
from fewlabel.methods.regions.focusing import Focused, learn_focus
from fewlabel.methods.regions.patch_pool import PatchPool


@dataclass
class View:
    embedded: NDArray[Any]
    is_fine: bool
    """Whether the rows are `details.Records`."""

    def focused_by(self, codes: IntArray) -> Focused:
        if not self.is_fine:
            return Focused(self.embedded)
        return learn_focus(self._patches, codes)

    @cached_property
    def _patches(self) -> PatchPool:
        return PatchPool.of(self.embedded)
