"""Which rows a round takes, and which round is kept: the guard against drift."""

from collections.abc import Sequence

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.labels import UNLABELLED
from fewlabel.methods.cospace.mining import Candidates, mine
from fewlabel.methods.manifold.learner import ManifoldLearner
from fewlabel.methods.manifold.pool import Pool

CRITERIA = ("guided", "published", "identity", "confidence")
_SHARE_PER_CLASS, _THRESHOLD, _LEAST_CONFIDENCE = 0.3, 0.95, 0.6


def candidates(
    criterion: str,
    features: tuple[FloatArray, FloatArray],
    network_probabilities: FloatArray,
    given: IntArray,
    codes: IntArray,
    seed: int,
) -> Candidates:
    """`given` holds the user's labels, and `codes` those together with the ones mined so far."""
    if criterion == "confidence":  # Yarowsky's self-training, as a baseline
        rows = np.flatnonzero(codes == UNLABELLED)
        chances = network_probabilities[rows]
        confidence = chances.max(axis=1)
        return Candidates(
            rows, chances.argmax(axis=1), 1.0 * (confidence > _LEAST_CONFIDENCE), confidence
        )
    if criterion != "guided":
        return mine(*features, codes, transformation=criterion == "published", seed=seed)
    # The default method sees only given labels, so a mined mistake cannot vouch for the next.
    pools = [Pool.of(each, given) for each in features]
    before, after = (pool.adapted() for pool in pools)
    found = mine(before, after, codes, seed=seed)
    guide = ManifoldLearner(pools[1]).learn(given).assessed.probabilities
    support = guide[found.rows, found.labels] - _LEAST_CONFIDENCE
    return found._replace(
        reliability=1.0 * (found.reliability >= _THRESHOLD),
        evidence=np.where(found.evidence > 0, support, 0),
    )


def select(found: Candidates, limit: int, capped: bool) -> BoolArray:
    """The most reliable candidates. Capped, a class gets only a share of the rows it claims."""
    order = np.lexsort((-found.evidence, -found.reliability.round(2)))
    passing = found.reliability >= _THRESHOLD
    if capped:
        passing &= found.evidence > 0
    order = order[passing[order]]
    taken = np.zeros(len(passing), bool)
    if not capped:
        taken[order[:limit]] = True
        return taken
    claims = np.bincount(found.labels)
    share = min(_SHARE_PER_CLASS, limit / len(passing))
    for label in np.flatnonzero(claims):
        taken[order[found.labels[order] == label][: max(1, int(share * claims[label]))]] = True
    return taken


def best_round(losses: Sequence[FloatArray]) -> int:
    """The last round that the validation labels cannot tell from the one with the lowest loss.

    `losses` has each round's loss per validation row. A handful of rows puts some round lowest by
    luck, so a later round, which has learned from more, loses only by over a standard error.
    """
    if len(losses[0]) < 2:
        return len(losses) - 1
    excess = np.array(losses) - min(losses, key=np.mean)
    error = excess.std(axis=1, ddof=1) / np.sqrt(excess.shape[1])
    return int(np.flatnonzero(excess.mean(axis=1) <= error + 1e-3)[-1])
