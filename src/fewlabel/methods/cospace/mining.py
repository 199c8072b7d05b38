"""Mining labels from two sets of features for the same rows (Chen et al. 2017, section III-B)."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.special import softmax

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.labels import UNLABELLED
from fewlabel.neighbours.graphs import edges
from fewlabel.neighbours.largevis import align, largevis
from fewlabel.neighbours.search import nearest, neighbours
from fewlabel.threads import for_each, threaded_map

# The paper's settings.
WIDTH, DELTA, N_STEPS, N_LABELLED_NEIGHBOURS, TOP_CLASSES = 15, 0.9, 50, 300, 5
# It leaves these open: k and mu of eq. 1, and the weight of a row among its labelled neighbours.
N_NEIGHBOURS, MU, OWN_WEIGHT = 10, 1.0, 1.0


class Candidates(NamedTuple):
    """What mining says of each unlabelled row."""

    rows: IntArray
    labels: IntArray
    reliability: FloatArray
    """R of eq. 5."""
    evidence: FloatArray
    """How far the label leads all others, in the space where it leads less. It breaks R's ties."""


def mine(
    before: FloatArray,
    after: FloatArray,
    codes: IntArray,
    *,
    transformation: bool = True,
    seed: int = 0,
) -> Candidates:
    """Steps 5 to 8 of Algorithm 4. Without `transformation`, M is the identity (eq. 7 and 8)."""
    spaces, rows = co_space(before, after, seed), np.flatnonzero(codes == UNLABELLED)
    soft = list(threaded_map(lambda space: propagate(transitions(space), codes)[rows], spaces))
    weights = transformation_diagonals(*spaces, codes) if transformation else np.ones_like(soft[0])
    labels, reliability = criterion(soft[0], soft[1], weights)
    return Candidates(rows, labels, reliability, np.minimum(*(lead(s, labels) for s in soft)))


def co_space(before: FloatArray, after: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
    """Both reductions. Made apart, they would differ by a turn and a scale, which is no change."""
    first = largevis(before, WIDTH, seed=seed)
    return first, align(largevis(after, WIDTH, start=first, seed=seed), first)


def transitions(space: FloatArray) -> csr_array:
    """Each row's chance of stepping to each of its neighbours (eq. 1)."""
    columns, squared = neighbours(space, N_NEIGHBOURS)
    sigma = DELTA * np.sqrt(squared).mean(axis=1, keepdims=True)
    return edges(columns, softmax(-squared / np.maximum(MU * sigma**2, 1e-12), axis=1))


def propagate(steps: csr_array, codes: IntArray) -> FloatArray:
    """Soft labels that sum to 1, or to 0 where no label arrives (Algorithm 1)."""
    known = np.flatnonzero(codes != UNLABELLED)
    soft = np.zeros((len(codes), codes.max() + 1), np.float32)
    soft[known, codes[known]] = 1
    given = soft[known]
    for _ in range(N_STEPS):
        soft = steps @ soft
        soft[known] = given
    return soft / np.maximum(soft.sum(axis=1, keepdims=True), 1e-30)


def hellinger(a: FloatArray, b: FloatArray) -> FloatArray:
    """Between centred Gaussians with covariances `a` and `b`, shape (..., d, d) (eq. 2)."""
    log_a, log_b, log_mean = (np.linalg.slogdet(m)[1] for m in (a, b, (a + b) / 2))
    return np.sqrt(np.maximum(-np.expm1((log_a + log_b) / 4 - log_mean / 2), 0))


def transformation_diagonals(before: FloatArray, after: FloatArray, codes: IntArray) -> FloatArray:
    """The diagonal of M per unlabelled row, shape (n, n_classes) (Algorithm 3, eq. 3 and 4)."""
    known, rows = np.flatnonzero(codes != UNLABELLED), np.flatnonzero(codes == UNLABELLED)
    n_classes = codes.max() + 1
    # Where 300 is most of the labels, every row would get the same classes: the largest.
    k = min(N_LABELLED_NEIGHBOURS, max(TOP_CLASSES, len(known) * 3 // max(n_classes, 6)))
    diagonals = np.zeros((len(rows), n_classes), np.float32)

    def fill(block: slice) -> None:
        near = [known[nearest(s[rows[block]], s[known], k)[0]] for s in (before, after)]
        members, top = _lasting_neighbours(near[0], near[1], codes, n_classes)
        covariances = (_covariances(s, rows[block], members, top, codes) for s in (before, after))
        steadiness = np.exp(-hellinger(*covariances)) * (top != UNLABELLED)
        steadiness /= np.maximum(steadiness.sum(axis=1, keepdims=True), 1e-30)
        row, place = np.nonzero(top != UNLABELLED)
        diagonals[block][row, top[row, place]] = steadiness[row, place]

    for_each(fill, blocks(len(rows), 2 * TOP_CLASSES * WIDTH**2))
    return diagonals


def criterion(
    before: FloatArray, after: FloatArray, weights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """The label (eq. 6) and its reliability (eq. 5), from soft labels and the diagonals of M."""
    r_b, r_a = (np.sqrt(weights, dtype=float) * soft for soft in (before, after))
    lengths = np.linalg.norm(r_b, axis=1) * np.linalg.norm(r_a, axis=1)
    products = r_b * r_a
    return products.argmax(axis=1), products.sum(axis=1) / np.maximum(lengths, 1e-300)


def lead(scores: FloatArray, labels: IntArray) -> FloatArray:
    """Each row's score for its label, less its best score for any other."""
    rivals, rows = scores.copy(), np.arange(len(labels))
    rivals[rows, labels] = -np.inf
    return scores[rows, labels] - rivals.max(axis=1)


@njit(cache=True, nogil=True)
def _lasting_neighbours(
    before: IntArray, after: IntArray, codes: IntArray, n_classes: int
) -> tuple[IntArray, IntArray]:
    """The labelled neighbours in both spaces, and their commonest classes; -1 fills the rest."""
    members, top = np.full(after.shape, -1), np.full((len(after), TOP_CLASSES), -1)
    seen_by = np.full(len(codes), -1)
    for row in range(len(after)):
        seen_by[before[row]] = row
        counts = np.zeros(n_classes)
        for rank, neighbour in enumerate(after[row]):
            if seen_by[neighbour] == row:
                members[row, rank] = neighbour
                counts[codes[neighbour]] += 1 - 1e-6 * rank  # the nearer class wins a tie
        for place in range(TOP_CLASSES):
            best = counts.argmax()
            if counts[best] > 0:
                top[row, place], counts[best] = best, 0
    return members, top


@njit(cache=True, nogil=True, fastmath=True)
def _covariances(
    space: FloatArray, rows: IntArray, members: IntArray, top: IntArray, codes: IntArray
) -> FloatArray:
    """Per row and top class, the covariance of the row together with its neighbours of that class.

    Fewer than 16 points in 15 dimensions give a singular matrix, and eq. 2 gives 1 whatever
    happened. So each is shrunk toward a sphere of its own size, the more the fewer its points.
    """
    width = space.shape[1]
    result = np.zeros((len(rows), TOP_CLASSES, width, width))
    for row, place in np.ndindex(top.shape):
        covariance, total, count = result[row, place], np.zeros(width), OWN_WEIGHT
        for member in members[row]:
            if member >= 0 and codes[member] == top[row, place]:
                offset = space[member] - space[rows[row]]
                total += offset
                count += 1
                for i, j in np.ndindex(width, width):
                    covariance[i, j] += offset[i] * offset[j]
        shrinkage = width / (width + count)
        covariance -= np.outer(total, total) / count
        covariance /= max(count - 1, 1)
        sphere = shrinkage * np.trace(covariance) / width + 1e-9
        covariance *= 1 - shrinkage
        for i in range(width):
            covariance[i, i] += sphere
    return result
