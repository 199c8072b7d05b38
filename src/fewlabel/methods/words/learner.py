"""The default method, where some or all of the classes have words."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.calibration.fitting import novelty_beside
from fewlabel.calibration.leave_one_out import ANSWERED_ALONE, LeaveOneOut, Roles
from fewlabel.calibration.temperature import inverse_temperature_for, mean_confidence
from fewlabel.calibration.transduction import Transduction
from fewlabel.inference.classifier import Calibration
from fewlabel.inference.scorers import linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.fits import Examples
from fewlabel.methods.manifold.head import Head
from fewlabel.methods.manifold.learner import ManifoldLearner
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.regions.gating import GatedLearner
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


def learner_for(pool: Pool, subjects: Subjects | None, hints: Hints | None) -> ManifoldLearner:
    """The default method, with whatever there is beside the pool and its labels."""
    if subjects and hints:
        return _GatedWordLearner(pool, subjects=subjects, hints=hints)
    if subjects:
        return GatedLearner(pool, subjects=subjects)
    return WordLearner(pool, hints=hints) if hints else ManifoldLearner(pool)


@dataclass(kw_only=True)
class WordLearner(ManifoldLearner):
    """A class with words needs no label, as long as a row is left for it."""

    hints: Hints
    verdict: Verdict = field(init=False)

    def learn(self, codes: IntArray, model_led: ArrayLike | None = None) -> Transduction:
        pool, hints = self.pool, self.hints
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
        found = super().learn(seeded, np.where(seeded != codes, ANSWERED_ALONE, marks))

        leave_one_out = found.leave_one_out
        votes = leave_one_out.votes(
            (marks[leave_one_out.rows] == 0) & np.isin(leave_one_out.codes, hints.codes)
        )
        is_right = hints.codes[scores[leave_one_out.rows].argmax(axis=1)] == leave_one_out.codes
        self.verdict = Verdict(self._trusts[0], round(votes.sum()), round(votes @ is_right))
        return found

    def _head(self, rows: IntArray, codes: IntArray, bursts: IntArray) -> Head:
        views = self.pool.views_of(rows)
        examples = Examples.of(views, codes=codes, bursts=bursts)
        weighed = weigh(
            self._prior,
            super()._head(rows, codes, bursts),
            examples,
            is_label=np.bincount(examples.of_row, self._is_label[rows]) > 0,
            aptness=self.hints.aptness,
            sample=self.pool.sampled,
        )
        self._trusts.append(weighed.trust)
        return weighed.head

    def _recalibrated(
        self, calibration: Calibration, leave_one_out: LeaveOneOut, roles: Roles, scores: FloatArray
    ) -> Calibration:
        """The usual forecast holds for classes whose labels can test each other. For the rest of
        the pool, the words' own stands in, moved by the labels that there are."""
        grounds, votes = calibration.grounds, leave_one_out.votes(roles.is_evidence)
        assert grounds is not None
        tested = float(np.mean(grounds.tested[scores.argmax(axis=1)] > 0))
        unmoved = _FORECAST_WORTH / (_FORECAST_WORTH + votes.sum())
        by_words = unmoved * (self._forecast + votes @ leave_one_out.right / _FORECAST_WORTH)
        by_labels = mean_confidence(scores, calibration.inverse_temperature)
        forecast = max(tested * by_labels + (1 - tested) * by_words, 1.1 / scores.shape[1])
        if not self._is_label[leave_one_out.rows].all():
            calibration = self._anchored(calibration, leave_one_out, scores)
            grounds = replace(grounds, usual_novelty=self._usual_novelty(calibration))
        return replace(
            calibration,
            inverse_temperature=inverse_temperature_for(scores, forecast),
            unseen_odds=tested * calibration.unseen_odds,
            grounds=replace(
                grounds,
                most_unseen_odds=tested * grounds.most_unseen_odds,
                untested_words=float((1 - tested) * np.sqrt(unmoved)),
            ),
        )

    def _anchored(
        self, calibration: Calibration, leave_one_out: LeaveOneOut, scores: FloatArray
    ) -> Calibration:
        """Beside classes that seeds cover, one with a label or two would be mostly novel. So for
        novelty, every class with sound words has seeds."""
        chart, kept = self.pool.chart, self._is_label[leave_one_out.rows]
        seeds = np.full(len(scores), UNLABELLED)
        seeds = with_seeds(seeds, scores, np.arange(scores.shape[1]))
        is_sound = (self._trusts[0] > MISLEADING_BELOW) | ~np.isin(
            np.arange(scores.shape[1]), leave_one_out.codes[kept]
        )
        places = np.flatnonzero((seeds != UNLABELLED) & is_sound[seeds])
        positions = np.r_[self.pool.positions_of(leave_one_out.rows[kept]), chart.positions[places]]
        codes = np.r_[leave_one_out.codes[kept], seeds[places]]
        return replace(calibration, novelty=novelty_beside(chart, positions, codes))

    def _usual_novelty(self, calibration: Calibration) -> float:
        assert calibration.novelty is not None
        return float(calibration.novelty.of(self.pool.chart.positions).mean())

    def _flagged(self, found: Transduction, suspect: BoolArray) -> Transduction:
        """Seeds leave here, and are predicted like any other row."""
        seeded = found.leave_one_out
        kept = self._is_label[seeded.rows]
        labels = replace(
            seeded,
            rows=seeded.rows[kept],
            codes=seeded.codes[kept],
            bursts=seeded.bursts[kept],
            scores=seeded.scores[kept],
            baseline_scores=None,
        )
        return replace(found, leave_one_out=labels).with_suspects(suspect[kept] & labels.testable)


@dataclass(kw_only=True)
class _GatedWordLearner(WordLearner, GatedLearner):
    pass
