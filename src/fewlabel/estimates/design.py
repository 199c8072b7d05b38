"""Drawing an audit: each image's chance, and a sample that keeps to those chances."""

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, blocks

# No image's chance falls below this share of a plain sample's, since the model can be sure and
# wrong. From 0.3 to 0.6 intervals are about as wide; below that, one such error spoils them.
_UNIFORM_SHARE = 0.4


def worth_of_a_look(probabilities: FloatArray) -> FloatArray:
    """Neyman's allocation: the deviation of an image's class, with rare classes counting more."""
    sizes = probabilities.sum(axis=0, dtype=float) + 1
    variances = (
        (probabilities[block] * (1 - probabilities[block])) @ sizes**-0.5
        for block in blocks(*probabilities.shape)
    )
    deviations = np.sqrt(np.concatenate(list(variances)).clip(1e-12))
    return _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * deviations / deviations.mean()


def inclusion_chances(worth: FloatArray, n: int) -> FloatArray:
    """They sum to `n`, and are in proportion to `worth` as far as none passes 1."""
    chances, is_certain = np.ones(len(worth)), np.zeros(len(worth), bool)
    while not is_certain.all():
        rest = worth[~is_certain]
        chances[~is_certain] = rest * (n - is_certain.sum()) / rest.sum()
        if chances.max() <= 1:
            break
        is_certain |= chances >= 1
        chances[is_certain] = 1
    return chances


def draw_audit(
    probabilities: FloatArray, n: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """At most `n` rows, in random order, and the chance that each had.

    Even steps along the rows, sorted by class and doubt, give every kind its share (Madow 1949).
    """
    worth = worth_of_a_look(probabilities)
    chances = inclusion_chances(worth, n := min(n, len(worth)))
    order = np.lexsort((worth, probabilities.argmax(axis=1)))
    steps = np.searchsorted(np.cumsum(chances[order]), rng.random() + np.arange(n))
    rows = rng.permutation(np.unique(order[steps.clip(max=len(order) - 1)]))
    return rows, chances[rows]
