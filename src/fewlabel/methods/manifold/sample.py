"""The rows that stand for a pool in a fit, and their moments. New labels change none of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.arrays import FloatArray

# Directions that hold more than this share of the pool's variance are shrunk. Field sets gained
# down to here, and curated sets did not mind.
_LEAST_SHRUNK_VARIANCE = 0.015


@dataclass
class Sample:
    views: FloatArray
    """Shape (n_rows, 3 * width + 1). Labelled rows may be among them."""

    def columns(self, *, smoothed: float = 0, whitened: float = 0, plain: float = 0) -> FloatArray:
        """The matrix that picks views out, each scaled to that share of an inner product."""
        width = self.views.shape[1] // 3
        scale = np.repeat(np.sqrt([smoothed, whitened, plain, 0]), [width, width, width, 1])
        return np.diag(scale.astype(np.float32))[:, scale > 0]

    @cached_property
    def mean(self) -> FloatArray:
        return self.views.mean(axis=0, dtype=np.float64).astype(np.float32)

    @cached_property
    def covariance(self) -> FloatArray:
        centred = self.views - self.mean
        return centred.T @ centred / len(centred)

    @cached_property
    def without_scenes(self) -> FloatArray:
        """From views to the smoothed and the plain one, with their main directions shrunk.

        In field pools those are cameras, backgrounds and lighting, and the subject lies in weaker
        ones. This is the metric of shrinkage LDA, with the pool's covariance for the classes'.
        """
        both = self.columns(smoothed=1, plain=1)
        variances, directions = np.linalg.eigh((both.T @ self.covariance @ both).astype(float))
        shares = np.maximum(variances, 0) / max(variances.sum(), 1e-12)
        shrunk = directions / np.sqrt(1 + shares / _LEAST_SHRUNK_VARIANCE)
        return both @ shrunk.astype(np.float32)
