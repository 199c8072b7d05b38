"""Weighing words against labels. The words' map is the prior mean, and labels fit what it misses.

Numbers were set on the sets of `prior`, with true, partly swapped and meaningless words.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.calibration.ridge import ridge
from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold import fits, shares
from fewlabel.methods.manifold.head import Head
from fewlabel.methods.manifold.sample import Sample
from fewlabel.methods.words.prior import VIEW_SHARES

# A label of a class whose words are of no use weighs this many times as much, which makes the
# penalty that of the fit without words.
_PENALTY, _WEIGHT_WITHOUT_WORDS = 0.6, 4.0
# A class with no label cannot hold its ground against those that have some.
_PENALTY_IF_UNLABELLED = 1.5
# How firmly the trust in all words is drawn to their aptness, and each class's to that of all.
_JOINT_PULL, _OWN_PULL = 0.5, 0.5
# Sound words have about this slope, since they are not always right.
_USUAL_SLOPE = 0.8
# Without this, a class that has only words could never be an answer again.
_LEAST_TRUST_IF_UNLABELLED = 0.3
# Log odds of the fit with words over the fit without: to begin with; per unit of trust lost; if no
# class has a label; and per unit of leave-one-out correlation and root of a label.
_FOR_WORDS, _BY_DISTRUST, _IF_UNLABELLED, _BY_EVIDENCE = 0.7, 3.0, 6.0, 2.0


@dataclass
class Weighed:
    head: Head
    trust: FloatArray
    """Per class, from 0 to 1: how far its words are taken at their word."""


def weigh(
    prior: FloatArray,
    without_words: Head,
    examples: fits.Examples,
    *,
    is_label: BoolArray,
    aptness: float,
    sample: Sample,
) -> Weighed:
    """`prior` has a column per class, of zeros where it has no words. Examples that are no labels
    are seeds, which `without_words` has learned from."""
    n_classes = prior.shape[1]
    labels = fits.Examples(
        views=examples.views[is_label],
        codes=examples.codes[is_label],
        bursts=examples.bursts[is_label],
        counts=np.bincount(examples.codes[is_label], minlength=n_classes),
        of_row=np.arange(is_label.sum()),
    )
    has_words = abs(prior).sum(axis=0) > 0
    trust = has_words.astype(float)
    weights, left_out = prior, linear_scores(examples.views, prior)
    if is_label.any():
        projection = sample.columns(**VIEW_SHARES)
        trust = _trust(left_out[is_label], labels, has_words, aptness)
        fit = _corrected(prior, trust, labels, projection)
        weights, left_out[is_label] = fit.weights, fit.leave_one_out

    plain = np.zeros_like(left_out)
    plain[examples.of_row] = without_words.leave_one_out
    with_words, without = (
        fits.correlations(fits.RidgeFit(weights, scores[is_label]), labels)[1]
        for scores in (left_out, plain)
    )
    share = expit(
        _FOR_WORDS
        - _BY_DISTRUST * (1 - trust.mean())
        + _IF_UNLABELLED * np.mean(labels.counts == 0)
        + _BY_EVIDENCE * np.sqrt(labels.testable.sum()) * (with_words - without)
    )

    def blend(own: FloatArray, other: FloatArray) -> FloatArray:
        return (share * own + (1 - share) * other).astype(np.float32)

    first = blend(weights, without_words.first_weights)
    sizes = shares.class_sizes(sample, first)
    evenness = shares.evenness(sizes, examples=examples, correlation=with_words)
    reach = np.diag(without_words.reliance)
    trained = shares.self_training(weights, sample, sizes=sizes, evenness=evenness, reach=reach)
    head = Head(
        weights=blend(trained, without_words.weights),
        first_weights=first,
        leave_one_out=blend(left_out[examples.of_row], without_words.leave_one_out),
        leave_one_out_plain=without_words.leave_one_out_plain,
        reliance=without_words.reliance,
    )
    return Weighed(head, trust)


def _trust(
    by_words: FloatArray, labels: fits.Examples, has_words: BoolArray, aptness: float
) -> FloatArray:
    """The slope of each class's labels on its words' scores, jointly and then for each."""
    chance = 1 / len(has_words)
    scores, targets = by_words - chance, labels.targets - chance
    # Each class speaks as often as it has labels, but a large one does not drown the others.
    weights = labels.counts[labels.codes] ** -0.5
    # Words for one class are not wrong because another class has none.
    weights = weights * has_words[labels.codes]
    products, squares = weights @ (scores * targets) * has_words, weights @ scores**2 * has_words
    joint = (products.sum() + _JOINT_PULL * aptness) / (squares.sum() + _JOINT_PULL)
    own = (products + _OWN_PULL * min(joint, 1)) / (squares + _OWN_PULL)
    least = np.where(labels.counts == 0, _LEAST_TRUST_IF_UNLABELLED, 0)
    return np.clip(own / _USUAL_SLOPE, least, 1) * has_words


def _corrected(
    prior: FloatArray, trust: FloatArray, labels: fits.Examples, projection: FloatArray
) -> fits.RidgeFit:
    """It has no intercept, by which a class's first label would raise it everywhere."""
    mean = prior * trust
    mean[-1] += (1 - trust) / len(trust)
    expected = linear_scores(labels.views, mean)
    weights = 1 + (_WEIGHT_WITHOUT_WORDS - 1) * (1 - trust[labels.codes])
    penalty = _PENALTY + _PENALTY_IF_UNLABELLED * np.mean(labels.counts == 0)
    coefficients, left_out = ridge(
        labels.views @ projection, labels.targets - expected, weights, labels.bursts, penalty
    )
    mean[:-1] += projection @ coefficients
    return fits.RidgeFit(mean.astype(np.float32), expected + left_out)
