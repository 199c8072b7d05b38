"""A figure and its range."""

from dataclasses import dataclass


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
