"""Ridge fits from a pool's views to each tag, averaged by how well they answer left-out rows.

Tuned numbers were set by mean average precision on the sets of `benchmarks/tags.py`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.ridge import ridge
from fewlabel.files.schemes import PRESENT, UNKNOWN
from fewlabel.methods.manifold.sample import Sample

# For features of unit mean square. The first suits tags that follow the clusters.
_PENALTIES = 0.15, 0.6
_INTERCEPT = 0.3
# Left-out errors on few rows are noisy, so their likelihood counts for this much. 0 loses 0.3.
_TEMPER = 0.3
# Directions with less than this share of the variance are damped. With 0.04 defects lose 5 points.
_WEAK_IN_SMOOTHED, _WEAK_IN_ALL = 0.001, 0.01
_SELF_TRAINING_PENALTY = 0.01  # per row


class TagFit(NamedTuple):
    weights: FloatArray
    """Shape (n_view_columns + 1, n_tags), for scores near 0 if absent and 1 if present."""
    without_burst: FloatArray
    without_row: FloatArray
    """Each labelled row's scores, had its burst, or it alone, not been labelled."""


class Projections:
    """Three ways to see the views: by clusters, by all main directions, and without the scenes."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._whole = self._damped(sample.columns(smoothed=1, whitened=0.3, plain=0.5), 1e-9)
        self._projections = [
            self._damped(sample.columns(smoothed=1), _WEAK_IN_SMOOTHED),
            self._damped(sample.columns(smoothed=1, whitened=0.3, plain=1), _WEAK_IN_ALL),
            self._damped(sample.without_scenes, 1e-9),
        ]

    @classmethod
    def of(cls, sample: Sample) -> "Projections":
        """They take longer than a fit, and so are kept with the sample, as its moments are."""
        if "projections" not in vars(sample):
            vars(sample)["projections"] = cls(sample)
        return vars(sample)["projections"]

    def fit(self, views: FloatArray, marks: IntArray, bursts: IntArray) -> TagFit:
        """`marks` has shape (n_rows, n_tags), and each tag is known for some row."""
        centred, n_tags = views - self._sample.mean, marks.shape[1]
        features = [
            np.c_[centred @ projection, np.full(len(views), _INTERCEPT)]
            for projection in self._projections
        ]
        weights = np.zeros((views.shape[1] + 1, n_tags))
        left_out = np.zeros((2, *marks.shape))
        patterns, of_tag = np.unique(marks != UNKNOWN, axis=1, return_inverse=True)
        for number, is_known in enumerate(patterns.T):
            tags, rows = np.flatnonzero(of_tag.ravel() == number), np.flatnonzero(is_known)
            targets = (marks[np.ix_(rows, tags)] == PRESENT).astype(float)
            fits = list(self._fits([one[rows] for one in features], targets, bursts[rows]))
            errors = np.array([((one.without_burst - targets) ** 2).sum(axis=0) for one in fits])
            evidence = -_TEMPER * len(rows) / 2 * np.log(errors + 1e-6)
            shares = np.exp(evidence - evidence.max(axis=0))
            shares = (shares / shares.sum(axis=0))[:, None]
            mixed = TagFit(*((np.array(p) * shares).sum(axis=0) for p in zip(*fits, strict=True)))
            weights[:, tags] = mixed.weights
            left_out[:, :, tags] = views @ mixed.weights[:-1] + mixed.weights[-1]
            left_out[:, rows[:, None], tags] = mixed[1:]
        return TagFit(weights, *left_out)

    def fit_to_pool(self, targets: FloatArray) -> FloatArray:
        """The weights that best give `targets`, which have a row per row of the sample."""
        sample, projection, mean = self._sample, self._whole, targets.mean(axis=0)
        gram = projection.T @ sample.covariance @ projection + _SELF_TRAINING_PENALTY * np.eye(
            projection.shape[1]
        )
        moments = (
            projection.T @ (sample.views.T @ (targets - mean).astype(np.float32)) / len(targets)
        )
        return self._on_views(projection @ np.linalg.solve(gram, moments), mean)

    def _fits(
        self, features: list[FloatArray], targets: FloatArray, bursts: IntArray
    ) -> Iterator[TagFit]:
        mean, even, alone = targets.mean(axis=0), np.ones(len(targets)), np.arange(len(targets))
        # The mean must not give a left-out row's own tag away.
        others = mean + (mean - targets) / max(len(targets) - 1, 1)
        has_bursts = len(np.unique(bursts)) < len(bursts)
        for projection, seen in zip(self._projections, features, strict=True):
            for penalty in _PENALTIES:
                slopes, by_burst = ridge(seen, targets - mean, even, bursts, penalty)
                by_row = (
                    ridge(seen, targets - mean, even, alone, penalty)[1] if has_bursts else by_burst
                )
                weights = self._on_views(projection @ slopes[:-1], mean + _INTERCEPT * slopes[-1])
                yield TagFit(weights, by_burst + others, by_row + others)

    def _on_views(self, slopes: FloatArray, at_centre: FloatArray) -> FloatArray:
        return np.vstack([slopes, at_centre - self._sample.mean @ slopes])

    def _damped(self, columns: FloatArray, weak: float) -> FloatArray:
        """Scaled so that the pool's rows have a mean square of 1."""
        covariance = (columns.T @ self._sample.covariance @ columns).astype(float)
        variances, directions = np.linalg.eigh(covariance)
        shares = np.maximum(variances, 0) / max(variances.sum(), 1e-12)
        kept = shares >= min(1e-5, shares.max())
        gains = np.sqrt(shares / (shares + weak))[kept]
        spread = np.sqrt(max(variances[kept] @ gains**2, 1e-12))
        return (columns @ (directions[:, kept] * gains / spread)).astype(np.float32)
