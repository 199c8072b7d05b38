"""Whether fine-tuning was worth its minutes: the held-out labels' verdict against the default."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binomtest

from fewlabel.arrays import IntArray
from fewlabel.calibration.held_out import HeldOut

_LEVEL = 0.05


@dataclass
class HeldOutBesideDefault(HeldOut):
    default_answers: IntArray = field(kw_only=True)
    """From the default method on whole frames, which also did not have the `tested` labels."""


def worth(held_out: HeldOut | None) -> dict[str, Any] | None:
    """A sign test on the labels that only one of the two got right. Each burst counts once."""
    if not isinstance(held_out, HeldOutBesideDefault) or not held_out.testable.any():
        return None
    rows = np.flatnonzero(held_out.testable)
    rows = rows[np.unique(held_out.bursts[rows], return_index=True)[1]]
    tuned, default = held_out.right[rows], (held_out.default_answers == held_out.codes)[rows]
    wins, losses, verdict = int(np.sum(tuned & ~default)), int(np.sum(default & ~tuned)), "unclear"
    if wins != losses and binomtest(wins, wins + losses).pvalue < _LEVEL:
        verdict = "better" if wins > losses else "worse"
    return {
        "verdict": verdict,
        "labels_tested": len(rows),
        "right_tuned": int(tuned.sum()),
        "right_default": int(default.sum()),
    }
