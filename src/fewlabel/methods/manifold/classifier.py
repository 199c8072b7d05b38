"""The default method."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks, checked
from fewlabel.calibration.chart import charted_among
from fewlabel.calibration.classifier import DoubtingClassifier, evidence_among
from fewlabel.calibration.discovery import groups_beside
from fewlabel.calibration.doubts import suspects
from fewlabel.calibration.fitting import PoolScores, fit_calibration
from fewlabel.calibration.held_out import HeldOut
from fewlabel.calibration.ridge import RIDGE_SHARPNESS
from fewlabel.calibration.temperature import fit_sharpness, mean_confidence
from fewlabel.errors import FewLabelError
from fewlabel.inference.classifier import Assessment, Calibration, Classifier
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import LinearOnViews, linear_scores
from fewlabel.labels import UNLABELLED, encode_labels, require_two_classes
from fewlabel.methods.manifold.head import Head, fit_head
from fewlabel.methods.manifold.pool import Pool

Rescoring = Callable[[FloatArray, IntArray | slice], FloatArray]
"""From the head's scores for some of the pool's rows, and those rows, to their final scores."""


class FewLabelClassifier(DoubtingClassifier):
    """Learns from a few labels and the shape of the unlabelled pool. It has nothing to tune.

    Attributes
    ----------
    classes_, transduction_, label_distributions_, novelty_, flags_, held_out_
        See `DoubtingClassifier`.
    pool_reliance_ : float
        From 1, where held-out labels show that neighbours share a class, to 0, where they share
        only a background, and the model has stepped back from them. Each class decides for itself,
        and this is their mean.
    """

    stored_attributes = ("classes_", "calibration_", "geometry_", "weights_", "pool_reliance_")

    def fit(self, X: ArrayLike, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn from `X`, shape (n_samples, n_features). `y` is -1 for unlabelled rows.

        `model_led` marks labels that confirm or correct a prediction. They are learned from, but
        say nothing of how often the model is right, so calibration leaves them out.
        """
        rows = checked(self, X, reset=True)
        classes, codes = encode_labels(y, len(rows))
        require_two_classes(classes)
        self.pool_ = Pool.of(rows, codes)
        return self.relabel(y, model_led)

    @classmethod
    def on(cls, pool: Pool) -> Self:
        """A classifier that is ready for `relabel`, on a pool whose shape is already learned."""
        classifier = cls()
        classifier.pool_, classifier.n_features_in_ = pool, len(pool.geometry.basis)
        return classifier

    def new_groups(self) -> IntArray:
        """Per fitted row, its group of rows that are unlike every labelled class, or -1."""
        return groups_beside(
            self.calibration_, self.novelty_, self._known(), self.pool_.positions_of
        )

    def _known(self) -> IntArray:
        """The rows that cannot be of a new class."""
        return self.held_out_.rows

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn other labels for the fitted rows. It is quick, since the pool's shape is kept."""
        if not hasattr(self, "pool_"):
            check_is_fitted(self)
            raise FewLabelError("A loaded model no longer holds its pool. Call fit, not relabel.")
        pool = self.pool_
        classes, codes = encode_labels(y, len(pool.views))
        require_two_classes(classes)
        rows = np.flatnonzero(codes != UNLABELLED)
        sample, bursts = pool.sampled.views, pool.bursts_among(rows)

        def head_from(among: BoolArray | slice) -> Head:
            return self._head(rows[among], codes[rows][among], bursts[among], len(classes))

        head = head_from(slice(None))
        self.classes_, self.geometry_ = classes, pool.geometry
        self.first_weights_ = head.first_weights
        self.weights_, self.pool_reliance_ = head.weights, float(head.reliance.mean())

        usable, teaching = evidence_among(model_led, codes, rows)
        tested = head
        if not teaching.all():
            tested = head_from(teaching)
            head.held_out[teaching] = tested.held_out
            head.held_out_plain[teaching] = tested.held_out_plain
        held_out = HeldOut(
            rows,
            codes[rows],
            bursts,
            head.held_out,
            head.held_out_plain,
            pool_reliance=self.pool_reliance_,
        )

        # Held-out scores exist for the first fit only, so a final fit is made as confident as
        # the first may be. It is about as often right.
        first = linear_scores(sample, tested.first_weights)
        first_sharpness = fit_sharpness(held_out, usable, first, RIDGE_SHARPNESS)
        confidence = min(mean_confidence(first, first_sharpness), 0.999)
        positions, chart = pool.positions_of(rows), pool.chart
        charted = charted_among(np.arange(len(sample)))
        suspect = suspects(held_out, positions, first_sharpness)

        rescored = self._rescoring(held_out, confidence)
        held_out = replace(held_out, scores=rescored(held_out.scores, rows))

        def on_chart(scores: FloatArray) -> FloatArray:
            return rescored(scores[charted], chart.rows)

        final = on_chart(linear_scores(sample, head.weights))
        calibration = fit_calibration(
            held_out,
            positions,
            chart,
            PoolScores(
                final=final,
                taught=final if tested is head else on_chart(linear_scores(sample, tested.weights)),
                ridge=on_chart(first),
                confidence=confidence,
            ),
            usable=usable,
            teaching=teaching,
        )
        self.calibration_ = self._recalibrated(calibration, held_out, usable, final)
        self._adopt(held_out, suspect, Assessment.joined(self._assessments(rescored)))
        return self

    def _head(self, rows: IntArray, codes: IntArray, bursts: IntArray, n_classes: int) -> Head:
        views, sample = self.pool_.views_of(rows), self.pool_.sampled
        return fit_head(views, codes=codes, bursts=bursts, sample=sample, n_classes=n_classes)

    def _recalibrated(
        self, calibration: Calibration, held_out: HeldOut, usable: BoolArray, scores: FloatArray
    ) -> Calibration:
        """For a subclass that rests on more than labels. `scores` are those of the chart's rows."""
        return calibration

    def _assessments(self, rescored: Rescoring) -> Iterator[Assessment]:
        """As `assess` would give for the pool's rows, but their places are known already."""
        pool, calibration = self.pool_, self.calibration_
        scorer = LinearOnViews(pool.geometry, self.weights_)
        for block in blocks(*pool.views.shape):
            scores, positions = scorer.read_views(split(pool.views_of(block)))
            from_labelled = calibration.novelty.from_labelled(positions)
            novelty = calibration.novelty.given(pool.bearings.of(block), from_labelled)
            doubts = calibration.doubts_given(rescored(scores, block), novelty, len(self.classes_))
            yield doubts.flagged()

    def _rescoring(self, held_out: HeldOut, confidence: float) -> Rescoring:
        """For a subclass that knows more of the rows than their views."""
        return lambda scores, rows: scores

    def fitted(self) -> Classifier:
        scorer = LinearOnViews(self.geometry_, self.weights_)
        return Classifier(self.n_features_in_, [], scorer, self.calibration_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # only a row's direction counts
        return tags
