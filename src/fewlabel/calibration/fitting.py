"""From a method's scores and its left-out labels to all that says how far to trust it."""

from dataclasses import dataclass

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.calibration.chart import Chart
from fewlabel.calibration.forecast import (
    UNSEEN_BY_NOVELTY,
    Signs,
    chance_of_one_each,
    leave_one_out_accuracy,
)
from fewlabel.calibration.leave_one_out import LeaveOneOut, Roles
from fewlabel.calibration.temperature import (
    fit_inverse_temperature,
    inverse_temperature_for,
    mean_confidence,
)
from fewlabel.inference.classifier import Calibration, Grounds
from fewlabel.inference.novelty import Novelty, remoteness
from fewlabel.neighbours.bursts import mean_pair_distance
from fewlabel.neighbours.sampling import thinned_by_class
from fewlabel.neighbours.search import nearest, neighbours

_UNSURE_BELOW = 0.7
_STRANGER_DISCOUNT = 1.5
_MAX_REFERENCES = 4000
# A neighbourhood is novel at 1.7 times the usual distance of the labels' own, and at half of
# what is novel for a row alone. These flag as few rows of known classes as the latter does.
_BEYOND_USUAL, _OF_ALONE = 1.7, 0.5
# The second, where smoothing has left rows as near to the labels as their landmarks are.
_OF_ALONE_IF_SMOOTHED = 0.8
_FEWEST_UNLABELLED = 30


@dataclass
class PoolScores:
    """A method's scores for the rows of a chart."""

    final: FloatArray
    taught: FloatArray
    """From a fit without the labels that repeat a prediction."""
    confidence: float
    """The mean, at the inverse temperature that suits the left-out labels."""
    ridge: FloatArray | None = None
    """From the ridge fit to which the left-out scores belong, where the method has one."""

    @classmethod
    def calibrated(
        cls,
        final: FloatArray,
        taught: FloatArray,
        leave_one_out: LeaveOneOut,
        roles: Roles,
        guess: float | None = None,
    ) -> "PoolScores":
        inverse_temperature = fit_inverse_temperature(
            leave_one_out, roles.is_evidence, taught, guess
        )
        return cls(final, taught, mean_confidence(taught, inverse_temperature))


def fit_calibration(
    leave_one_out: LeaveOneOut,
    positions: FloatArray,
    chart: Chart,
    scores: PoolScores,
    roles: Roles,
    *,
    smoothed: bool,
) -> Calibration:
    """`positions` are those of the labelled rows."""
    usable, teaching = roles
    codes, n_classes = leave_one_out.codes, leave_one_out.scores.shape[1]
    kept = _references(leave_one_out, np.ones(len(codes), bool))
    references = labelled = positions[kept].astype(np.float32)
    taught = kept
    if not teaching.all():
        taught = _references(leave_one_out, teaching)
        labelled = positions[taught].astype(np.float32)
    alone = _novel_alone(labelled)
    least = alone * (_OF_ALONE_IF_SMOOTHED if smoothed else _OF_ALONE)
    novelty = _fit_novelty(chart, labelled, codes[taught], least)

    # A label speaks for the unlabelled rows that it is nearest to. That undoes how it was chosen:
    # a typical one stands for many, and an odd one for few.
    is_taught = np.isin(chart.rows, leave_one_out.rows[teaching])
    asked = _or_all(~is_taught)
    closest, distances = nearest(chart.positions, labelled, 2)
    closest, distances = closest[asked], distances[asked]
    weights = np.zeros(len(codes))
    weights[taught] = np.bincount(closest[:, 0], minlength=len(taught))
    testable = usable & leave_one_out.testable_among(teaching)
    left_out = None
    if scores.ridge is not None:
        left_out = leave_one_out_accuracy(leave_one_out, weights * testable, scores.ridge[asked])

    scenes = np.maximum(leave_one_out.examples_per_class(usable), 1)
    sizes = np.bincount(scores.taught[asked].argmax(axis=1), minlength=n_classes) + 1
    signs = Signs(
        left_out=left_out,
        confidence=scores.confidence,
        scenes=scenes,
        unevenness=float(np.log(sizes).std()),
        one_each=chance_of_one_each(scenes, chart, is_taught),
    )
    own = np.where(is_taught[asked], distances[:, 1], distances[:, 0])
    # A pool that is all labels was put together by hand, and says nothing of what is common.
    shares = np.zeros(n_classes) if asked.all() and is_taught.any() else sizes / sizes.sum()
    votes = leave_one_out.votes(testable)
    return Calibration(
        inverse_temperature=_inverse_temperature(
            signs, scores, is_taught, np.isin(chart.rows, leave_one_out.rows)
        ),
        references=references,
        reference_codes=codes[kept],
        novel_beyond=alone,
        stranger_discount=_STRANGER_DISCOUNT,
        unsure_below=_UNSURE_BELOW,
        novelty=novelty,
        unseen_odds=signs.unseen_odds(signs.one_each),
        unseen_power=UNSEEN_BY_NOVELTY,
        grounds=Grounds(
            scenes=scenes,
            tested=np.bincount(codes, votes, n_classes).astype(float),
            found=np.bincount(codes, votes * leave_one_out.right, n_classes).astype(float),
            most_unseen_odds=signs.unseen_odds(one_each=0),
            shares=shares,
            usual_novelty=float(
                novelty.given(chart.bearings.of(np.flatnonzero(asked)), own).mean()
            ),
        ),
    )


def _references(leave_one_out: LeaveOneOut, among: BoolArray) -> IntArray:
    kept = leave_one_out.examples_among(among)
    if len(kept) > _MAX_REFERENCES:
        return thinned_by_class(kept, leave_one_out.codes, _MAX_REFERENCES)
    return kept


def _novel_alone(labelled: FloatArray) -> float:
    """Further than labelled rows lie from each other.

    With very few labels that is no measure, so it is kept within the distance between classes.
    """
    usual = np.quantile(neighbours(labelled, 1)[1], 0.95)
    apart = max(mean_pair_distance(labelled) * len(labelled) / (len(labelled) - 1), 1e-6)
    return float(np.clip(usual, 0.3 * apart, 0.75 * apart))


def _fit_novelty(chart: Chart, labelled: FloatArray, codes: IntArray, least: float) -> Novelty:
    of_landmarks = chart.remoteness_from(labelled, codes)
    usual = np.median(remoteness(chart.landmarks.bearings(labelled), of_landmarks))
    return Novelty(
        landmarks=chart.landmarks,
        of_landmarks=of_landmarks,
        novel_beyond=max(_BEYOND_USUAL * float(usual), least),
        labelled=labelled,
        never_within=least,
    )


def novelty_beside(chart: Chart, labelled: FloatArray, codes: IntArray) -> Novelty:
    """For a method that needs no more of a calibration. `codes` number the kinds from 0."""
    kept = slice(None, None, 1 + len(codes) // _MAX_REFERENCES)
    labelled, codes = (
        labelled[kept].astype(np.float32),
        np.unique(codes[kept], return_inverse=True)[1],
    )
    return _fit_novelty(chart, labelled, codes, _OF_ALONE * _novel_alone(labelled))


def _or_all(rows: BoolArray) -> BoolArray:
    return rows if rows.sum() >= _FEWEST_UNLABELLED else np.ones(len(rows), bool)


def _inverse_temperature(
    signs: Signs, scores: PoolScores, is_taught: BoolArray, is_labelled: BoolArray
) -> float:
    """That at which the unlabelled rows' mean confidence is the forecast."""
    if (~is_taught).sum() < _FEWEST_UNLABELLED:
        # A fit is too sure of its own labels for them to stand in for new rows.
        return inverse_temperature_for(scores.final, scores.confidence)
    # Guessing is right this often, and even odds would lose the order of the classes.
    least = 1.1 / scores.final.shape[1]
    if signs.left_out is None:
        inverse_temperature = inverse_temperature_for(scores.taught, scores.confidence)
    else:
        inverse_temperature = inverse_temperature_for(
            scores.taught[~is_taught], max(signs.known_accuracy, least)
        )
    if (is_labelled == is_taught).all():
        return inverse_temperature
    # Accepted guesses widen the margins, so the other rows keep the confidence that they had.
    rest = ~is_labelled if not is_labelled.all() else ~is_taught
    return inverse_temperature_for(
        scores.final[rest], mean_confidence(scores.taught[rest], inverse_temperature)
    )
