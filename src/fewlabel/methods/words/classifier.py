"""The default method, where some or all of the classes have words."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.calibration.classifier import ANSWERED_ALONE
from fewlabel.calibration.fitting import novelty_beside
from fewlabel.calibration.held_out import HeldOut
from fewlabel.calibration.temperature import mean_confidence, sharpness_for
from fewlabel.inference.classifier import Assessment, Calibration
from fewlabel.inference.scorers import linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.classifier import FewLabelClassifier
from fewlabel.methods.manifold.fits import Examples
from fewlabel.methods.manifold.head import Head
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.classifier import GatedClassifier, classifier_on
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.words.hints import Hints, with_seeds
from fewlabel.methods.words.prior import fit_prior
from fewlabel.methods.words.weighing import weigh

# The log odds by which the pool's answers are more often right than the words agree with their
# neighbours'. The first counts for as many labels as the second number.
_OVER_AGREEMENT, _FORECAST_WORTH = 0.6, 8
MISLEADING_BELOW = 0.4


@dataclass
class Verdict:
    """What the labels say of the words."""

    trust: FloatArray
    """Per class: see `Weighed`."""
    n_tested: int
    n_right: int
    """Of the labelled scenes whose class has words, those to which words alone give it."""


def classifier_with(
    hints: Hints | None, pool: Pool, subjects: Subjects | None
) -> FewLabelClassifier:
    """Ready for `relabel`."""
    if hints is None:
        return classifier_on(pool, subjects)
    classifier = WordClassifier.on(pool)
    if subjects:
        classifier = _GatedWordClassifier.on(pool)
        classifier.subjects_ = subjects
    classifier.hints_ = hints
    return classifier


class WordClassifier(FewLabelClassifier):
    """`y` holds codes. A class with words needs no label, as long as a row is left for it."""

    hints_: Hints

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        pool, hints, codes = self.pool_, self.hints_, np.asarray(y)
        prior, n_classes = fit_prior(pool, hints), max(codes.max(), hints.codes.max()) + 1
        self._prior = np.zeros((len(prior.weights), n_classes), np.float32)
        self._prior[:, hints.codes] = prior.weights
        agreeing = expit(logit(prior.agreement) + _OVER_AGREEMENT)
        self._forecast = hints.aptness * agreeing + (1 - hints.aptness) / n_classes

        parts = (pool.views_of(block) for block in blocks(*pool.views.shape))
        scores = np.concatenate([linear_scores(views, prior.weights) for views in parts])
        seeded, self._is_label = with_seeds(codes, scores, hints.codes), codes != UNLABELLED
        marks = np.zeros(len(codes), int) if model_led is None else np.asarray(model_led, int)
        self._trusts: list[FloatArray] = []
        super().relabel(seeded, np.where(seeded != codes, ANSWERED_ALONE, marks))

        held_out = self.held_out_
        votes = held_out.votes((marks[held_out.rows] == 0) & np.isin(held_out.codes, hints.codes))
        is_right = hints.codes[scores[held_out.rows].argmax(axis=1)] == held_out.codes
        self.words_ = Verdict(self._trusts[0], round(votes.sum()), round(votes @ is_right))
        return self

    def _head(self, rows: IntArray, codes: IntArray, bursts: IntArray, n_classes: int) -> Head:
        views = self.pool_.views_of(rows)
        examples = Examples.of(views, codes=codes, bursts=bursts, n_classes=n_classes)
        weighed = weigh(
            self._prior,
            super()._head(rows, codes, bursts, n_classes),
            examples,
            is_label=np.bincount(examples.of_row, self._is_label[rows]) > 0,
            aptness=self.hints_.aptness,
            sample=self.pool_.sampled,
        )
        self._trusts.append(weighed.trust)
        return weighed.head

    def _recalibrated(
        self, calibration: Calibration, held_out: HeldOut, usable: BoolArray, scores: FloatArray
    ) -> Calibration:
        """The usual forecast holds for classes whose labels can test each other. For the rest of
        the pool, the words' own stands in, moved by the labels that there are."""
        grounds, votes = calibration.grounds, held_out.votes(usable)
        assert grounds is not None
        tested = float(np.mean(grounds.tested[scores.argmax(axis=1)] > 0))
        unmoved = _FORECAST_WORTH / (_FORECAST_WORTH + votes.sum())
        by_words = unmoved * (self._forecast + votes @ held_out.right / _FORECAST_WORTH)
        by_labels = mean_confidence(scores, calibration.sharpness)
        forecast = max(tested * by_labels + (1 - tested) * by_words, 1.1 / scores.shape[1])
        if not self._is_label[held_out.rows].all():
            calibration = self._anchored(calibration, held_out, scores)
            grounds = replace(grounds, usual_novelty=self._usual_novelty(calibration))
        return replace(
            calibration,
            sharpness=sharpness_for(scores, forecast),
            unseen_odds=tested * calibration.unseen_odds,
            grounds=replace(
                grounds,
                most_unseen_odds=tested * grounds.most_unseen_odds,
                untested_words=float((1 - tested) * np.sqrt(unmoved)),
            ),
        )

    def _anchored(
        self, calibration: Calibration, held_out: HeldOut, scores: FloatArray
    ) -> Calibration:
        """Beside classes that seeds cover, one with a label or two would be mostly novel. So for
        novelty, every class with sound words has seeds."""
        chart, kept = self.pool_.chart, self._is_label[held_out.rows]
        seeds = np.full(len(scores), UNLABELLED)
        seeds = with_seeds(seeds, scores, np.arange(scores.shape[1]))
        is_sound = (self._trusts[0] > MISLEADING_BELOW) | ~np.isin(
            np.arange(scores.shape[1]), held_out.codes[kept]
        )
        places = np.flatnonzero((seeds != UNLABELLED) & is_sound[seeds])
        positions = np.r_[self.pool_.positions_of(held_out.rows[kept]), chart.positions[places]]
        codes = np.r_[held_out.codes[kept], seeds[places]]
        return replace(calibration, novelty=novelty_beside(chart, positions, codes))

    def _usual_novelty(self, calibration: Calibration) -> float:
        assert calibration.novelty is not None
        return float(calibration.novelty.of(self.pool_.chart.positions).mean())

    def _adopt(self, held_out: HeldOut, suspect: BoolArray, assessed: Assessment) -> None:
        """Seeds leave here, and are predicted like any other row."""
        kept = self._is_label[held_out.rows]
        labels = replace(
            held_out,
            rows=held_out.rows[kept],
            codes=held_out.codes[kept],
            bursts=held_out.bursts[kept],
            scores=held_out.scores[kept],
            baseline_scores=None,
        )
        super()._adopt(labels, suspect[kept] & labels.testable, assessed)


class _GatedWordClassifier(WordClassifier, GatedClassifier):
    pass
