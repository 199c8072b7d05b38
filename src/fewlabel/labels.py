"""The marker of unlabelled rows, and what is asked of labels as integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import IntArray
from fewlabel.errors import FewLabelError

UNLABELLED = -1


def require_two_classes(classes: NDArray[Any]) -> None:
    if len(classes) == 0:
        raise FewLabelError("No row has a label. Label at least one row in each class.")
    if len(classes) == 1:
        raise FewLabelError(
            f'All labels name one class, "{classes[0]}". Label an example of another class too.'
        )


def deal_folds(codes: IntArray, groups: IntArray, n_folds: int) -> IntArray:
    """A fold per labelled row: groups stay whole, and each class's are dealt out in turn."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    turn = np.argsort(np.lexsort((first, codes[first])))
    return turn[group] % n_folds
