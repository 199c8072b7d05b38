"""Which unlabelled rows are most worth a person's time."""

from numbers import Integral

import numpy as np
from numpy.random import RandomState
from scipy.special import entr

from fewlabel.arrays import FloatArray, IntArray, blocks, squared_lengths
from fewlabel.errors import FewLabelError
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.head import fit_head
from fewlabel.methods.manifold.pool import Pool
from fewlabel.neighbours.search import nearest

_N_RANDOM, _N_DOUBTFUL, _N_REMOTE, _N_LABELLED = 1500, 600, 300, 1000
_RBF_GAMMA, _NOISE = 1.5, 0.15
_MARGIN_INVERSE_TEMPERATURE, _LEAST_DOUBT = 5, 0.02
_SEARCH_SHARES = 0.12, 0.7


def suggest_among(
    pool: Pool, codes: IntArray, open_rows: IntArray, n: int, rng: RandomState
) -> IntArray:
    doubt = np.ones(len(codes), np.float32)
    if codes.max() > 0:
        known = np.flatnonzero(codes != UNLABELLED)
        head = fit_head(
            pool.views_of(known),
            codes=codes[known],
            bursts=pool.bursts_among(known),
            sample=pool.sampled,
        )
        doubt = doubt_from(pool, head.first_weights)
    return choose(pool, codes, doubt, open_rows, n, rng)


def require_count(n: int) -> None:
    if not isinstance(n, Integral) or n < 0:
        raise FewLabelError(f"n must be a whole number from 0, not {n!r}.")


def doubt_from(pool: Pool, weights: FloatArray) -> FloatArray:
    """Near 1 where the best two classes tie, and near 0 where one is clearly ahead."""
    scores = (linear_scores(pool.views_of(block), weights) for block in blocks(*pool.views.shape))
    second, best = np.concatenate([np.partition(part, -2, axis=1)[:, -2:] for part in scores]).T
    return np.exp(-_MARGIN_INVERSE_TEMPERATURE * (best - second)) + _LEAST_DOUBT


def choose(
    pool: Pool, codes: IntArray, doubt: FloatArray, open_rows: IntArray, n: int, rng: RandomState
) -> IntArray:
    """The best `n` of `open_rows`: mostly rows that settle doubt, and some that may be new."""
    shuffled = rng.permutation(open_rows)
    known = rng.permutation(np.flatnonzero(codes != UNLABELLED))
    by_doubt = shuffled[np.argsort(-doubt[shuffled], kind="stable")]
    remote = shuffled[np.argsort(-pool.remoteness[shuffled], kind="stable")[:_N_REMOTE]]
    sample = shuffled[: max(_N_RANDOM, min(2 * n, 4 * _N_RANDOM))]
    rows = np.union1d(sample, np.r_[remote, by_doubt[: _N_DOUBTFUL if codes.max() > 0 else 0]])

    # One row stands for each burst, and none for a burst that has a label.
    bursts = pool.bursts_among(np.r_[known[: 10 * _N_LABELLED], rows])
    first = np.unique(bursts, return_index=True)[1] - min(len(known), 10 * _N_LABELLED)
    rows = rows[first[first >= 0]]
    smoothed, _, plain = split(pool.views_of(rows))
    known_smoothed, _, known_plain = split(pool.views_of(known[:_N_LABELLED]))

    n_chosen = min(n, len(rows))
    n_searching = round(n_chosen * _search_share(codes[known]))
    settling = _most_settling(smoothed, known_smoothed, doubt[rows], n_chosen - n_searching)
    searching = _most_remote(plain, known_plain, settling, n_searching)
    turns = np.r_[np.linspace(0, 1, len(settling)), np.linspace(0.1, 1, len(searching))]
    chosen = rows[np.r_[settling, searching][np.argsort(turns, kind="stable")]]
    return np.r_[chosen, by_doubt[~np.isin(by_doubt, chosen)][: n - n_chosen]]


def _search_share(given: IntArray) -> float:
    """The more the labels so far are of one class, the more it pays to look for others."""
    counts = np.bincount(given)
    evenness = entr(counts / counts.sum()).sum() / np.log(max(len(counts), 2)) if len(given) else 1
    return float(np.interp(1 - evenness, [0.1, 0.7], _SEARCH_SHARES))


def _kernel(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.exp(_RBF_GAMMA * (a @ b.T - 1))


def _most_settling(rows: FloatArray, known: FloatArray, doubt: FloatArray, n: int) -> IntArray:
    """Greedily, the rows whose labels most lower a Gaussian process's doubt-weighted variance.

    A label at `i` lowers the variance at `j` by cov(i, j)^2 / (var(i) + noise).
    """
    covariance, to_known = _kernel(rows, rows), _kernel(known, rows)
    among_known = _kernel(known, known) + _NOISE * np.eye(len(known), dtype=np.float32)
    covariance -= to_known.T @ np.linalg.solve(among_known, to_known)
    variance, reach = covariance.diagonal().copy(), covariance**2 @ doubt
    chosen, explained = np.empty(n, int), np.zeros((n, len(rows)), np.float32)
    for step in range(n):
        gain = reach / (variance + _NOISE) * doubt**0.25
        gain[chosen[:step]] = -np.inf
        best = chosen[step] = gain.argmax()
        # The current covariance is `covariance - explained.T @ explained`.
        so_far = explained[:step]
        new = (covariance[best] - so_far[:, best] @ so_far) / np.sqrt(variance[best] + _NOISE)
        weighted = new * doubt
        shared = covariance @ weighted - so_far.T @ (so_far @ weighted)
        reach += new * (new * (new @ weighted) - 2 * shared)
        variance -= new**2
        explained[step] = new
    return chosen


def _most_remote(rows: FloatArray, known: FloatArray, taken: IntArray, n: int) -> IntArray:
    """Greedily, the rows furthest from everything that is labelled or already chosen."""
    covered = np.vstack([known, rows[taken], np.zeros((1, rows.shape[1]), np.float32)])
    distances = nearest(rows, covered, 1)[1][:, 0]
    distances[taken] = -1
    chosen = np.empty(n, int)
    for step in range(n):
        best = chosen[step] = distances.argmax()
        distances = np.minimum(distances, squared_lengths(rows - rows[best]))
        distances[best] = -1
    return chosen
