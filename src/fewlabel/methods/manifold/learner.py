"""The default method's second half: from a pool's shape and some labels to calibrated answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.calibration.chart import charted_among
from fewlabel.calibration.discovery import groups_beside
from fewlabel.calibration.doubts import suspects
from fewlabel.calibration.fitting import PoolScores
from fewlabel.calibration.leave_one_out import LeaveOneOut, Roles
from fewlabel.calibration.ridge import RIDGE_INVERSE_TEMPERATURE
from fewlabel.calibration.temperature import fit_inverse_temperature, mean_confidence
from fewlabel.calibration.transduction import Reading, Transduction, calibrate
from fewlabel.inference.classifier import Calibration, Classifier
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import LinearOnViews, Scorer, linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.head import Head, fit_head
from fewlabel.methods.manifold.pool import Pool

Rescoring = Callable[[FloatArray, IntArray | slice], FloatArray]
"""From the head's scores for some of the pool's rows, and those rows, to their final scores."""


@dataclass
class ManifoldLearner:
    """Each set of labels is learned quickly, since the pool's shape is kept."""

    pool: Pool
    head: Head = field(init=False)
    """Of the last labels."""

    def learn(self, codes: IntArray, model_led: ArrayLike | None = None) -> Transduction:
        """`codes` number two classes or more, with no gap. See `Roles.of` for `model_led`."""
        pool, rows = self.pool, np.flatnonzero(codes != UNLABELLED)
        roles = Roles.of(model_led, codes, rows)
        self.head, tested, leave_one_out = self._heads(rows, codes[rows], roles)

        # Leave-one-out scores exist for the first fit only, so a final fit is made as confident as
        # the first may be. It is about as often right.
        sample, positions = pool.sampled.views, pool.positions_of(rows)
        first = linear_scores(sample, tested.first_weights)
        inverse_temperature = fit_inverse_temperature(
            leave_one_out, roles.is_evidence, first, RIDGE_INVERSE_TEMPERATURE
        )
        confidence = min(mean_confidence(first, inverse_temperature), 0.999)
        suspect = suspects(leave_one_out, positions, inverse_temperature)

        scorer, rescored = self._rescoring(leave_one_out, confidence)
        leave_one_out = replace(leave_one_out, scores=rescored(leave_one_out.scores, rows))
        charted = sample[charted_among(np.arange(len(sample)))]
        final, taught, ridge = (
            rescored(linear_scores(charted, weights), pool.chart.rows)
            for weights in (self.head.weights, tested.weights, tested.first_weights)
        )
        found = calibrate(
            Classifier(len(pool.geometry.basis), [], scorer, None),
            leave_one_out,
            roles=roles,
            positions=positions,
            chart=pool.chart,
            scores=PoolScores(final=final, taught=taught, ridge=ridge, confidence=confidence),
            readings=self._readings(rescored),
            adjusted=lambda usual: self._recalibrated(usual, leave_one_out, roles, final),
        )
        return self._flagged(found, suspect)

    def new_groups(self, found: Transduction) -> IntArray:
        """Per row, its group of rows that are unlike every labelled class, or -1."""
        return groups_beside(
            found.classifier, found.assessed, found.leave_one_out.rows, self.pool.positions_of
        )

    def _heads(
        self, rows: IntArray, codes: IntArray, roles: Roles
    ) -> tuple[Head, Head, LeaveOneOut]:
        """From all labels; from those that a test may learn from; and that test."""
        bursts, teaches = self.pool.bursts_among(rows), roles.teaches
        head = tested = self._head(rows, codes, bursts)
        scores, plain = head.leave_one_out, head.leave_one_out_plain
        if not teaches.all():
            tested = self._head(rows[teaches], codes[teaches], bursts[teaches])
            scores[teaches], plain[teaches] = tested.leave_one_out, tested.leave_one_out_plain
        reliance = float(head.reliance.mean())
        return head, tested, LeaveOneOut(rows, codes, bursts, scores, plain, pool_reliance=reliance)

    def _head(self, rows: IntArray, codes: IntArray, bursts: IntArray) -> Head:
        views = self.pool.views_of(rows)
        return fit_head(views, codes=codes, bursts=bursts, sample=self.pool.sampled)

    @property
    def _linear(self) -> LinearOnViews:
        return LinearOnViews(self.pool.geometry, self.head.weights)

    def _readings(self, rescored: Rescoring) -> Iterator[Reading]:
        for block in blocks(*self.pool.views.shape):
            scores, positions = self._linear.read_views(split(self.pool.views_of(block)))
            yield Reading(rescored(scores, block), positions, self.pool.bearings.of(block))

    def _rescoring(self, leave_one_out: LeaveOneOut, confidence: float) -> tuple[Scorer, Rescoring]:
        """For new rows and for the pool's. A subclass may know more of them than their views."""
        return self._linear, lambda scores, rows: scores

    def _recalibrated(
        self, calibration: Calibration, leave_one_out: LeaveOneOut, roles: Roles, scores: FloatArray
    ) -> Calibration:
        """For a subclass that rests on more than labels. `scores` are those of the chart's rows."""
        return calibration

    def _flagged(self, found: Transduction, suspect: BoolArray) -> Transduction:
        return found.with_suspects(suspect)
