"""The default method on focused vectors, where one class may be the mere background."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.calibration.temperature import inverse_temperature_for
from fewlabel.inference.focus import Gate
from fewlabel.inference.scorers import Scorer, linear_scores
from fewlabel.methods.manifold.learner import ManifoldLearner, Rescoring
from fewlabel.methods.regions.focusing import Subjects

# Of the odds against the background. It lifts camera traps from an AUROC of 60 to over 80.
_STRENGTH_SHARE = 0.75


@dataclass(kw_only=True)
class GatedLearner(ManifoldLearner):
    subjects: Subjects

    def _rescoring(self, leave_one_out: LeaveOneOut, confidence: float) -> tuple[Scorer, Rescoring]:
        """The head says how many images are background, and the strength mostly says which."""
        pool, strength = self.pool, self.subjects.strength
        # On the page, classes come and go between two focusings, so the class goes by its rows.
        was_plain = np.isin(leave_one_out.rows, self.subjects.background_rows)
        background = np.bincount(leave_one_out.codes, was_plain).argmax()
        is_background = np.eye(leave_one_out.scores.shape[1], dtype=np.float32)[background]
        sampled = linear_scores(pool.sampled.views, self.head.weights)
        ungated = Gate(
            self._linear,
            is_background=is_background,
            inverse_temperature=inverse_temperature_for(sampled, confidence),
            own_weight=1,
            strength_weight=0,
            constant=0,
        )
        share = _STRENGTH_SHARE * self.subjects.trust * was_plain.any()
        gate = _rank_matched(ungated, ungated.log_odds(sampled), strength[pool.sample], share)
        return gate, lambda scores, rows: gate.gated(scores, strength[rows])


def _rank_matched(gate: Gate, own: FloatArray, strength: FloatArray, share: float) -> Gate:
    """Log odds that are ordered by the blend, are as spread as `own`, and as often above zero."""
    weights = np.array([1 - share, share]) / np.maximum([own.std(), strength.std()], 1e-6)
    blend = weights[0] * own + weights[1] * strength
    weights *= (factor := own.std() / max(float(blend.std()), 1e-6))
    below = float(np.clip(np.mean(own < 0), 0.02, 0.98))
    constant = np.quantile(own, below) - factor * np.quantile(blend, below)
    own_weight, strength_weight = weights.tolist()
    return replace(
        gate, own_weight=own_weight, strength_weight=strength_weight, constant=float(constant)
    )
