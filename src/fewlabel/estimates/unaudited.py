"""How many predictions are wrong, as far as the model and its labels can tell with no audit."""

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.estimates.mistakes import Bounds, Mistakes, summing
from fewlabel.inference.classifier import Calibration


def unaudited_mistakes(
    probabilities: FloatArray,
    novelty: FloatArray,
    calibration: Calibration,
    *,
    groups: IntArray,
    n_groups: int,
) -> Mistakes:
    """Arrays have a row per predicted image, whose answer is its likeliest class."""
    named = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    total = summing(groups, n_groups)
    false, missed = total @ (named * (1 - probabilities)), total @ (~named * probabilities)
    return Mistakes(*(Bounds(n, n / 2, n * 2) for n in (false.sum(axis=1), false, missed)))
