import numpy as np
import pytest

from fewlabel.methods.cospace.worth import ValidationBesideDefault, worth


def judged(wins, losses, frames_per_burst=1):
    """Ten more labels are right for both, and ten were not held out."""
    tuned, default = np.repeat([[1, 0, 1, 1], [0, 1, 1, 0]], [wins, losses, 10, 10], axis=1)
    rows = np.arange(len(tuned))
    leave_one_out = ValidationBesideDefault(
        rows,
        np.ones(len(rows), int),
        rows // frames_per_burst,
        np.eye(2)[tuned],
        tested=rows < len(rows) - 10,
        default_answers=default,
    )
    return worth(leave_one_out)


# Six tosses of a coin agree once in 32 times, and five once in 16.
@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [(6, 0, "better"), (5, 0, "unclear"), (0, 6, "worse"), (0, 0, "unclear"), (12, 6, "unclear")],
)
def test_a_lead_must_be_beyond_chance(wins, losses, verdict):
    assert judged(wins, losses) == {
        "verdict": verdict,
        "labels_tested": 10 + wins + losses,
        "right_tuned": 10 + wins,
        "right_default": 10 + losses,
    }


def test_frames_of_one_burst_count_once():
    assert judged(10, 0, frames_per_burst=5)["verdict"] == "unclear"
