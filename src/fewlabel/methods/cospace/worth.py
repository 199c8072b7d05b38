"""Whether fine-tuning was worth its minutes: the validation labels' verdict against the default."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binomtest

from fewlabel.arrays import IntArray
from fewlabel.calibration.leave_one_out import LeaveOneOut

_LEVEL = 0.05


@dataclass
class ValidationBesideDefault(LeaveOneOut):
    default_answers: IntArray = field(kw_only=True)
    """From the default method on whole frames, which also did not have the `tested` labels."""


def worth(leave_one_out: LeaveOneOut | None) -> dict[str, Any] | None:
    """A sign test on the labels that only one of the two got right. Each burst counts once."""
    if not isinstance(leave_one_out, ValidationBesideDefault) or not leave_one_out.testable.any():
        return None
    rows = np.flatnonzero(leave_one_out.testable)
    rows = rows[np.unique(leave_one_out.bursts[rows], return_index=True)[1]]
    tuned, default = (
        leave_one_out.right[rows],
        (leave_one_out.default_answers == leave_one_out.codes)[rows],
    )
    wins, losses, verdict = int(np.sum(tuned & ~default)), int(np.sum(default & ~tuned)), "unclear"
    if wins != losses and binomtest(wins, wins + losses).pvalue < _LEVEL:
        verdict = "better" if wins > losses else "worse"
    return {
        "verdict": verdict,
        "labels_tested": len(rows),
        "right_tuned": int(tuned.sum()),
        "right_default": int(default.sum()),
    }
