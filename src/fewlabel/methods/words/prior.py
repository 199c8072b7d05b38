"""From the word model's answers for a few hundred rows to a linear map for all. It uses no label.

Numbers were set on UC Merced, RSSCN7 and TrashNet: whole, long-tailed, and with half of the named
classes absent. Each lies on a plateau that the three sets share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from fewlabel.arrays import FloatArray
from fewlabel.calibration.ridge import ridge
from fewlabel.inference.geometry import split
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.words.hints import Hints

VIEW_SHARES = {"smoothed": 1, "whitened": 0.5, "plain": 0.1}
_PENALTY = 1.0
# Of a row's logits, the share that its neighbours supply; and how far they are then softened.
_FROM_NEIGHBOURS, _SOFTENING = 0.3, 0.7
# Some phrases score high on every image. This much of each one's best scores is taken off, which
# does not depend on its class's size. The best are this share of an even class.
_OF_BEST_SCORES, _BEST_SHARE = 0.4, 0.1
# Holding the classes to equal sizes gains up to five points where they are so, and loses as many
# elsewhere. The answers' log sizes spread by 0.2 to 0.4 in the first case, else by 0.4 to 0.7.
_EVEN_WITHIN, _SPREAD_DOUBT = 0.5, 0.06
_BALANCE, _SINKHORN_STEPS, _DENSITY_GAMMA = 0.8, 15, 3.0


@dataclass
class Prior:
    weights: FloatArray
    """Shape (n_view_columns + 1, n_classes_with_words); the last row is the intercept."""
    agreement: float
    """The chance that the words give a row the class that they give its neighbours."""


def fit_prior(pool: Pool, hints: Hints) -> Prior:
    views, bursts = pool.views_of(hints.rows), pool.bursts_among(hints.rows)
    projection = pool.sampled.columns(**VIEW_SHARES)
    features = np.column_stack([views @ projection, np.ones(len(views))])

    def regressed(targets: FloatArray) -> tuple[FloatArray, FloatArray]:
        return ridge(features, targets, np.ones(len(views)), bursts, _PENALTY)

    logits = hints.logits - hints.logits.mean(axis=1, keepdims=True)
    logits = logits + _FROM_NEIGHBOURS * (regressed(logits)[1] - logits)
    logits = _SOFTENING * (logits - _OF_BEST_SCORES * _best_scores(logits))
    answers = softmax(logits, axis=1)
    spread = np.log(answers.sum(axis=0) + 1).std()
    evenness = expit((_EVEN_WITHIN - spread) / _SPREAD_DOUBT)
    answers = _balanced(answers, _sparseness(views), _BALANCE * evenness)

    coefficients, left_out = regressed(answers)
    weights = np.vstack([projection @ coefficients[:-1], coefficients[-1]]).astype(np.float32)
    return Prior(weights, float(answers[np.arange(len(views)), left_out.argmax(axis=1)].mean()))


def _best_scores(logits: FloatArray) -> FloatArray:
    n_best = max(2, int(_BEST_SHARE * len(logits) / logits.shape[1]))
    return np.sort(logits, axis=0)[-n_best:].mean(axis=0)


def _sparseness(views: FloatArray) -> FloatArray:
    """A weight per row, with which a large cluster counts for little more than a small one."""
    smoothed = split(views)[0]
    weights = 1 / np.exp(_DENSITY_GAMMA * (smoothed @ smoothed.T - 1)).sum(axis=1)
    return weights / weights.mean()


def _balanced(chances: FloatArray, weights: FloatArray, balance: float) -> FloatArray:
    """Toward equal classes, by the scaling of unbalanced optimal transport (Chizat et al. 2018)."""
    chances, (n_rows, n_classes) = chances + 1e-12, chances.shape
    scale = np.ones(n_classes)
    for _ in range(_SINKHORN_STEPS):
        sizes = (weights / (chances @ scale)) @ chances + 1 / scale
        scale = (n_rows / n_classes / sizes) ** balance
    return chances * scale / (chances @ scale)[:, None]
