"""How many predictions are wrong, by the survey sampler's difference estimator.

The model's expected mistakes are summed over the unlabelled images, and corrected by what the
audit found. An audited image is judged by a fit that did not have its label.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.estimates.mistakes import Bounds, Mistakes, summing
from fewlabel.estimates.weights import Audit

_TAIL = 0.025
# Upper limits allow for one more mistake than was seen (Fay and Feuer 1997). A class's figures
# each join two such limits, so at a whole one its counts were covered in 99.5% of audits.
_IMAGINED_PER_CLASS = 0.6
# Images that one fit judges err together, which no variance from a single sample shows (Bengio and
# Grandvalet 2004). Over six sets, the errors of all classes together varied this much more.
_SHARED_ERRORS = 1.5
# A group with this many answers goes half by its own errors, and half by the pool's.
_ANSWERS_FOR_HALF = 20


class Expected(NamedTuple):
    """By the model's own chances. Each has the shape (n_groups, n_classes)."""

    predicted: FloatArray
    false: FloatArray
    missed: FloatArray
    false_variance: FloatArray
    missed_variance: FloatArray


def expected_mistakes(probabilities: FloatArray, groups: IntArray, n_groups: int) -> Expected:
    n_classes = probabilities.shape[1]
    sums = np.zeros((n_groups, len(Expected._fields) * n_classes))
    for block in blocks(len(probabilities), sums.shape[1]):
        chances = _mistakes(probabilities[block])[:, 1:]
        parts = _named(probabilities[block]), chances, chances * (1 - chances)
        sums += summing(groups[block], n_groups) @ np.hstack(parts)
    return Expected(*np.hsplit(sums, len(Expected._fields)))


def audited_mistakes(
    by_model: Expected,
    probabilities: FloatArray,
    cross_fitted: FloatArray,
    codes: IntArray,
    audit: Audit,
    *,
    groups: IntArray,
    n_groups: int,
) -> Mistakes:
    """Among the unlabelled images that `audit` covers, which `by_model` sums up.

    `cross_fitted` has a row for each of `audit.labels_to_test`, and the other arrays one for each
    of the audit's entries.
    """
    n_classes = probabilities.shape[1]
    expected = _side_by_side(by_model.false, by_model.missed)
    spread = _side_by_side(by_model.false_variance, by_model.missed_variance)

    rows = np.flatnonzero(audit.labels_to_test)
    total, weights = summing(groups[rows], n_groups), audit.weights[rows, None]
    chances = _mistakes(cross_fitted)
    errors = _mistakes(cross_fitted, np.eye(n_classes)[codes[rows]]) - chances
    correction = total @ (weights * errors)
    direct = np.maximum(expected + correction, 0)
    stands_for = np.maximum(by_model.predicted.sum() / audit.is_answered.sum(), 1)
    imagined = stands_for * np.r_[1, np.full(2 * n_classes, _IMAGINED_PER_CLASS)]

    # A few errors say little about their own variance. So it is at least what the model expects,
    # once the audit has shown by how much the model overrates its mistakes.
    doubt, variances = chances[:, 0] * (1 - chances[:, 0]) + 1e-9, audit.variances[rows]
    inflation = doubt @ variances / max(doubt @ weights[:, 0].clip(0), 1e-12)
    borne_out = min(1, (direct[:, 0].sum() + stands_for) / (expected[:, 0].sum() + stands_for))
    spread[:, 1:] *= borne_out
    variance = np.maximum(total @ (variances[:, None] * errors**2), inflation * spread)
    variance[:, 0] *= _SHARED_ERRORS
    low = np.floor(_gamma_quantile(direct, variance, _TAIL))
    high = _gamma_quantile(direct + imagined, variance + imagined**2, 1 - _TAIL)

    # Accepted guesses may hide the mistakes that the model expected among them.
    unconfirmed = total @ (audit.is_accepted[rows, None] * weights * errors)
    low -= np.maximum(unconfirmed, 0)

    # Images get skipped because they are hard, so the limits allow for any answer to them.
    rows = np.flatnonzero(audit.is_skipped)
    total, weights = summing(groups[rows], n_groups), audit.weights[rows, None].clip(0)
    chances = _mistakes(probabilities[rows])
    low -= total @ (weights * chances)
    high += total @ (weights * (_possible(probabilities[rows]) - chances))

    answers = np.bincount(groups[audit.is_answered], minlength=n_groups)
    value = np.maximum(expected + _pooled(correction, expected, answers), 0)
    parts = value, np.minimum(low, value), np.maximum(high, value)
    return Mistakes(
        wrong=Bounds(*(part[:, 0] for part in parts)),
        false=Bounds(*(part[:, 1 : 1 + n_classes] for part in parts)),
        missed=Bounds(*(part[:, 1 + n_classes :] for part in parts)),
    )


def _side_by_side(false: FloatArray, missed: FloatArray) -> FloatArray:
    return np.column_stack([false.sum(axis=1), false, missed])


def _named(probabilities: FloatArray) -> BoolArray:
    return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])


def _mistakes(probabilities: FloatArray, truth: FloatArray | None = None) -> FloatArray:
    """Per image: wrong at all, then falsely named each class, then missed as each class.

    Without `truth`, which is one-hot, these are the model's own chances of them.
    """
    named, truth = _named(probabilities), probabilities if truth is None else truth
    return _side_by_side(named * (1 - truth), ~named * truth)


def _possible(probabilities: FloatArray) -> FloatArray:
    named = _named(probabilities)
    return np.column_stack([np.ones(len(named)), named, ~named])


def _gamma_quantile(mean: FloatArray, variance: FloatArray, share: float) -> FloatArray:
    """A weighted count of rare events is skewed, so a normal interval would end too low."""
    mean, variance = np.maximum(mean, 1e-9), np.maximum(variance, 1e-12)
    return gammaincinv(mean**2 / variance, share) * variance / mean


def _pooled(correction: FloatArray, expected: FloatArray, answers: IntArray) -> FloatArray:
    """One error found in a small group should not all be laid on it. Totals stay as they are."""
    own = (answers / (answers + _ANSWERS_FOR_HALF))[:, None]
    room = (1 - own) * (expected + 1e-9)
    return own * correction + ((1 - own) * correction).sum(axis=0) * room / room.sum(axis=0)
