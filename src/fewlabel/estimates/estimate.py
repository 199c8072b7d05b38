"""A figure and its range."""

import math
from dataclasses import dataclass

_Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """A figure, and the range in which the truth should lie.

    Attributes
    ----------
    value, low, high : float
    measured : bool
        True where an audit backs it. The range is then a 95% interval. Otherwise it is the
        model's own judgement, widened by as much as such judgements have been seen to err.
    """

    value: float
    low: float
    high: float
    measured: bool

    def to_json(self) -> dict[str, float | bool] | None:
        """None for a share of nothing."""
        if math.isnan(self.value):
            return None
        return {name: round(v, 4) if name != "measured" else v for name, v in vars(self).items()}


def share_of_checks(n_right: int, n: int) -> Estimate:
    """Wilson's 95% interval, which keeps its coverage at small `n` and near 100%."""
    share, widening = n_right / n, _Z_95**2 / n
    middle = (share + widening / 2) / (1 + widening)
    margin = math.sqrt(widening * share * (1 - share) + widening**2 / 4) / (1 + widening)
    return Estimate(share, max(middle - margin, 0), min(middle + margin, 1), True)
