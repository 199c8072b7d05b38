"""How many predictions are wrong, as far as the model and its labels can tell with no audit.

The figure is the sum of the model's doubts, which `calibration.forecast` has set. Its range is as
wide as such figures have been seen to err, and is no confidence interval. Margins were set for
the truth to lie inside nine times in ten, on the sets and kinds of labels that set the forecast.
`benchmarks/unaudited.py` measures that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.estimates.mistakes import Bounds, Mistakes, summing
from fewlabel.inference.classifier import Calibration, Grounds


class _Margin(NamedTuple):
    """On the scale of a share's root, where a sample's error does not depend on the share."""

    floor: float
    """What no number of labels removes, since they are not a random sample and some are wrong."""
    one_scene: float
    """What a class with one labelled scene adds. It falls with the root of their number."""

    def at(self, scenes: FloatArray | IntArray) -> FloatArray:
        return np.sqrt(self.floor**2 + self.one_scene**2 / scenes)


# Toward fewer mistakes and toward more. The first are wider since the forecast leans to more.
_WRONG = _Margin(0.15, 0.22), _Margin(0.07, 0.12)
_FALSE = _Margin(0.12, 0.8), _Margin(0.08, 0.5)
_MISSED = _Margin(0.14, 0.9), _Margin(0.05, 0.55)
# Shares by which the range reaches out: of the rows taken for unseen classes, which may be right;
# of those that would be if no one set out to label each class once; and of the nearly novel ones.
_OF_UNSEEN, _OF_MOST_UNSEEN, _OF_STRANGE = 0.25, 0.5, 0.4
# Nothing but a label shows that words mean something else to the word model than to their writer.
_OF_UNTESTED_WORDS = 0.5
# A class may draw this many times an even share of all mistakes, if it has one scene.
_UNEVEN_MISSES = 3.5
# The model's own idea of a class's recall counts as this many left-out labels: in the pool,
# and for a class that has grown since, whose odds the model still takes for the old ones.
_MODEL_WORTH, _MODEL_WORTH_IF_GROWN = 5, 2
# Below this, a few answers would stand for more missed images than there are.
_LEAST_RECALL = 0.05
# Images 10% more novel than the pool lose 4% of their right answers. That was set on batches with
# new classes, where more would understate others.
_LOST_TO_DRIFT = 0.4


class Sums(NamedTuple):
    """Expected numbers of images, shape (n_groups, n_classes). All but `missed` go by answer."""

    predicted: FloatArray
    false: FloatArray
    missed: FloatArray
    unseen: FloatArray
    """Of a class with no label. They are among the false."""
    most_unseen: FloatArray
    strange: FloatArray
    novelty: FloatArray
    squared_novelty: FloatArray


def unaudited_mistakes(
    probabilities: FloatArray,
    novelty: FloatArray,
    calibration: Calibration,
    *,
    groups: IntArray,
    n_groups: int,
) -> Mistakes:
    """Arrays have a row per predicted image, whose answer is its likeliest class."""
    sums = sums_of(probabilities, novelty, calibration, groups, n_groups)
    return mistakes_from(sums, calibration)


def mistakes_from(sums: Sums, calibration: Calibration) -> Mistakes:
    """The sums of a pool's parts add up to the pool's, so it need not be in memory."""
    grounds = calibration.grounds or _supposed_grounds(calibration, sums.predicted.shape[1])
    predicted, found = sums.predicted, sums.predicted - sums.false
    others = predicted.sum(axis=1, keepdims=True) - predicted

    # The left-out labels say which classes the mistakes fall on, and the model how many they are.
    by_labels = _missed_at(sums, _recalls(sums, grounds, _MODEL_WORTH)[0])
    missed = by_labels * sums.missed.sum() / np.maximum(by_labels.sum(), 1e-9)
    # A class that is commoner than in the pool has also grown among the images that it loses.
    grown = _growth(predicted.sum(axis=0), grounds.shares)
    shifted, most_shifted = (
        grown * np.maximum(_missed_at(sums, recall) - missed, 0)
        for recall in _recalls(sums, grounds, _MODEL_WORTH_IF_GROWN)
    )
    drifted = _LOST_TO_DRIFT * _drift(sums, grounds) * found
    false = np.minimum(sums.false + _as_false(shifted, predicted) + drifted, predicted)

    fewer = [_OF_UNSEEN * sums.unseen, drifted, _as_false(shifted, predicted)]
    more = [
        _OF_MOST_UNSEEN * (sums.most_unseen - sums.unseen),
        _OF_STRANGE * sums.strange,
        _OF_UNTESTED_WORDS * grounds.untested_words * found,
        drifted,
        _as_false(most_shifted, predicted),
    ]
    n = predicted.sum(axis=1)
    scenes = np.maximum(n, 1) / np.maximum(predicted @ (1 / grounds.scenes), 1e-9)
    uneven = _UNEVEN_MISSES * missed.mean(axis=1, keepdims=True) / np.sqrt(grounds.scenes)
    return Mistakes(
        wrong=_widened(
            _share_range(false.sum(axis=1), n, scenes, _WRONG),
            fewer=[part.sum(axis=1) for part in fewer],
            more=[part.sum(axis=1) for part in more],
        ).clipped(0, n),
        false=_widened(
            _share_range(false, predicted, grounds.scenes, _FALSE), fewer=fewer, more=more
        ).clipped(0, predicted),
        missed=_widened(
            _count_range(missed + shifted, predicted - false, grounds.scenes),
            fewer=[],
            more=[uneven, most_shifted, grounds.untested_words * found.mean(axis=1, keepdims=True)],
        ).clipped(0, others),
    )


def _supposed_grounds(calibration: Calibration, n_classes: int) -> Grounds:
    """For a model file that kept only its labelled rows. Nothing then counts as drift."""
    scenes = np.maximum(np.bincount(calibration.reference_codes, minlength=n_classes), 1)
    return Grounds(
        scenes=scenes,
        tested=np.zeros(n_classes),
        found=np.zeros(n_classes),
        most_unseen_odds=4 * (scenes == 1).sum() / scenes.sum(),
        shares=np.ones(n_classes),
        usual_novelty=np.inf,
    )


def sums_of(
    probabilities: FloatArray,
    novelty: FloatArray,
    calibration: Calibration,
    groups: IntArray,
    n_groups: int,
) -> Sums:
    n_classes, answers = probabilities.shape[1], probabilities.argmax(axis=1)
    grounds = calibration.grounds or _supposed_grounds(calibration, n_classes)
    trust = calibration.trust(novelty.astype(float))
    least_trust = replace(calibration, unseen_odds=grounds.most_unseen_odds).trust(novelty)
    # The probabilities deal the chance of an unseen class out evenly. Here it is a sure mistake.
    dealt = (1 - trust) / n_classes
    right = np.maximum(probabilities.max(axis=1) - dealt, 0)
    members = np.zeros((n_groups, n_classes))
    for block in blocks(*probabilities.shape):
        members += summing(groups[block], n_groups) @ (probabilities[block] - dealt[block, None])

    def by_answer(values: FloatArray) -> FloatArray:
        cells = np.bincount(groups * n_classes + answers, values, n_groups * n_classes)
        return cells.astype(float).reshape(n_groups, n_classes)

    return Sums(
        predicted=by_answer(np.ones(len(answers))),
        false=by_answer(1 - right),
        missed=np.maximum(members - by_answer(right), 0),
        unseen=by_answer(1 - trust),
        most_unseen=by_answer(1 - least_trust),
        strange=by_answer(np.minimum(novelty, 1) ** 3),
        novelty=by_answer(novelty),
        squared_novelty=by_answer(novelty.astype(float) ** 2),
    )


def _recalls(sums: Sums, grounds: Grounds, model_worth: float) -> tuple[FloatArray, FloatArray]:
    """Per class, by its left-out labels and the model: the mean, and what one in ten is under."""
    found = (sums.predicted - sums.false).sum(axis=0) + 0.5
    by_model = found / (found + sums.missed.sum(axis=0))
    right = grounds.found + model_worth * by_model
    wrong = np.maximum(grounds.tested + model_worth - right, 1e-6)
    return right / (right + wrong), np.maximum(betaincinv(right, wrong, 0.1), _LEAST_RECALL)


def _missed_at(sums: Sums, recall: FloatArray) -> FloatArray:
    """What each class loses if it has this recall, and the model is right on what it finds."""
    found = (sums.predicted - sums.false).sum(axis=0) + 0.5
    # They lie in the groups where the model sees a chance of the class, or failing that, anywhere.
    where = sums.missed + 1e-6 * sums.predicted.sum(axis=1, keepdims=True)
    return found * (1 / recall - 1) * where / np.maximum(where.sum(axis=0), 1e-12)


def _growth(predicted: FloatArray, shares: FloatArray) -> FloatArray:
    """The part of each class's answers that exceeds its share of the pool by more than chance."""
    expected = shares * predicted.sum()
    return np.maximum(predicted - expected - 2 * np.sqrt(expected), 0) / np.maximum(predicted, 1)


def _drift(sums: Sums, grounds: Grounds) -> float:
    """The log of how many times as novel the rows are as the pool's, beyond chance; at most 1."""
    if not (n := sums.predicted.sum()):
        return 0
    mean = sums.novelty.sum() / n
    surely = mean - np.sqrt(np.maximum(sums.squared_novelty.sum() / n - mean**2, 0) / n)
    return float(np.log(np.clip(surely / max(grounds.usual_novelty, 1e-6), 1, np.e)))


def _as_false(missed: FloatArray, predicted: FloatArray) -> FloatArray:
    """Deals each class's missed images out to the other answers, in proportion to their sizes."""
    rates = missed / np.maximum(predicted.sum(axis=1, keepdims=True) - predicted, 1)
    return predicted * (rates.sum(axis=1, keepdims=True) - rates)


def _share_range(
    part: FloatArray,
    whole: FloatArray,
    scenes: FloatArray | IntArray,
    margins: tuple[_Margin, _Margin],
) -> Bounds:
    """By the arcsine of the share's root. Chance alone moves that by 1 / sqrt(whole) at most."""
    size = np.maximum(whole, 1)
    angle = np.arcsin(np.sqrt(np.clip(part / size, 0, 1)))
    below, above = (np.hypot(margin.at(scenes), size**-0.5) for margin in margins)
    ends = np.maximum(angle - below, 0), np.minimum(angle + above, np.pi / 2)
    return Bounds(part, *(whole * np.sin(end) ** 2 for end in ends))


def _count_range(missed: FloatArray, found: FloatArray, scenes: IntArray) -> Bounds:
    """By the count's root, which chance alone moves by 1 at most."""
    root, size = np.sqrt(missed), np.sqrt(found + missed)
    below, above = (np.hypot(size * margin.at(scenes), 1) for margin in _MISSED)
    return Bounds(missed, np.maximum(root - below, 0) ** 2, (root + above) ** 2)


def _widened(bounds: Bounds, *, fewer: list[FloatArray], more: list[FloatArray]) -> Bounds:
    """By margins that have separate causes, and so add in squares."""
    value = bounds.value
    below = np.sqrt((value - bounds.low) ** 2 + sum(part**2 for part in fewer))
    above = np.sqrt((bounds.high - value) ** 2 + sum(part**2 for part in more))
    return Bounds(value, value - below, value + above)
