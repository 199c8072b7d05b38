"""Ridge fits that trust the pool's neighbours to different degrees, and each class's pick of them.

Tuned numbers here and in `shares` were set on the sets of docs/method.md, with other seeds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fewlabel.arrays import BoolArray, FloatArray, IntArray, unit_rows
from fewlabel.calibration.leave_one_out import one_per_example
from fewlabel.calibration.ridge import class_balance, ridge_classifier
from fewlabel.inference.geometry import split
from fewlabel.methods.manifold.sample import Sample
from fewlabel.neighbours.graphs import averaging

# At 1 all classes would count alike. Random labels also tell the classes' sizes, and field sets
# lose by ignoring that; at 0.5, classes with few labels beside ones with many lose a point.
_CLASS_BALANCE = 0.7
# Doubling the first gains a little with few labels and loses with many. The second is lower since
# shrinking shortens the rows.
_SMOOTHED_PENALTY, _SHRUNK_PENALTY, _PLAIN_PENALTY = 0.15, 0.03, 0.1
# Without these two views, the smoothed fit loses half a point on field sets with many labels.
_WHITENED_SHARE, _PLAIN_SHARE = 0.1, 0.05
# The squared distance between unit class means within which the classes lie in one cluster.
# Caltech-101's two classes of faces, which are crops of the same photographs, need it.
_SAME_CLUSTER_DISTANCE = 0.25
# Where the classes look equal in size, they are mostly the clusters: 0.3 points on curated sets.
_EVEN_POOL_LOG_ODDS = 3.0
# Log odds per unit of correlation and root of a label. Real sets hardly mind them. They were set
# on pools with subjects laid over scenes at random, which need them this high.
_OWN_EVIDENCE, _JOINT_EVIDENCE = 3.0, 4.0


@dataclass
class Examples:
    """What the labels teach. A burst is one example for each class that it was given."""

    views: FloatArray
    codes: IntArray
    bursts: IntArray
    counts: IntArray
    """Examples per class."""
    of_row: IntArray
    """Each labelled row's example."""

    @classmethod
    def of(cls, views: FloatArray, *, codes: IntArray, bursts: IntArray) -> "Examples":
        firsts, of_row = one_per_example(bursts, codes)
        return cls(
            views=averaging(of_row) @ views,
            codes=codes[firsts],
            bursts=bursts[firsts],
            counts=np.bincount(codes[firsts]),
            of_row=of_row,
        )

    @property
    def targets(self) -> FloatArray:
        return np.eye(len(self.counts))[self.codes]

    @property
    def balance(self) -> FloatArray:
        return class_balance(self.codes)

    @property
    def weights(self) -> FloatArray:
        """The weight per example in a fit."""
        return self.balance**_CLASS_BALANCE

    @property
    def testable(self) -> BoolArray:
        return self.counts[self.codes] > 1


@dataclass
class RidgeFit:
    weights: FloatArray
    """Shape (n_view_columns + 1, n_classes); the last row is the intercept."""
    leave_one_out: FloatArray
    """Each example's scores, had its burst not been labelled."""


def ridge_fit(examples: Examples, *, projection: FloatArray, penalty: float) -> RidgeFit:
    """Ridge regression from `examples.views @ projection` to one-hot labels."""
    coefficients, leave_one_out = ridge_classifier(
        examples.views @ projection,
        codes=examples.codes,
        bursts=examples.bursts,
        penalty=penalty,
        weights=examples.weights,
    )
    coefficients = coefficients.astype(np.float32)
    return RidgeFit(np.vstack([projection @ coefficients[:-1], coefficients[-1]]), leave_one_out)


def smoothed_fit(examples: Examples, sample: Sample) -> RidgeFit:
    """For classes that are the pool's clusters."""
    projection = sample.columns(smoothed=1, whitened=_WHITENED_SHARE, plain=_PLAIN_SHARE)
    return ridge_fit(examples, projection=projection, penalty=_SMOOTHED_PENALTY)


def shrunk_fit(examples: Examples, sample: Sample) -> RidgeFit:
    """For classes that differ by little beside what their scenes differ by."""
    return ridge_fit(examples, projection=sample.without_scenes, penalty=_SHRUNK_PENALTY)


def plain_fit(examples: Examples, sample: Sample) -> RidgeFit:
    """From the labelled rows alone."""
    return ridge_fit(examples, projection=sample.columns(plain=1), penalty=_PLAIN_PENALTY)


def cluster_sharing(examples: Examples) -> FloatArray:
    """The matrix that averages scores over classes whose smoothed means nearly coincide."""
    directions = unit_rows(averaging(examples.codes) @ split(examples.views)[0])
    closeness = np.exp(-(((2 - 2 * directions @ directions.T) / _SAME_CLUSTER_DISTANCE) ** 2))
    return closeness / closeness.sum(axis=0)


def plain_within_clusters(fit: RidgeFit, *, plain: RidgeFit, sharing: FloatArray) -> RidgeFit:
    """Leaves classes that share a cluster, such as two framings of one subject, to `plain`.

    Smoothing has erased their difference.
    """
    return RidgeFit(
        plain.weights + (fit.weights - plain.weights) @ sharing,
        plain.leave_one_out + (fit.leave_one_out - plain.leave_one_out) @ sharing,
    )


def correlations(fit: RidgeFit, examples: Examples) -> tuple[FloatArray, float]:
    """Of leave-one-out scores with the labels: per class, and over all. 0 where there is no test.

    Squared error would favour whichever fit has the smaller scores, when classes are many.
    """
    chance = 1 / len(examples.counts)
    scores, targets = fit.leave_one_out - chance, examples.targets - chance
    weights = examples.balance * examples.testable
    products = weights @ (scores * targets)
    of_scores, of_targets = weights @ scores**2, weights @ targets**2
    per_class = products / np.sqrt(of_scores * of_targets + 1e-12) * (examples.counts > 1)
    return per_class, float(products.sum() / np.sqrt(of_scores.sum() * of_targets.sum() + 1e-12))


def reliance(
    examples: Examples, *, smoothed: RidgeFit, shrunk: RidgeFit, evenness: float
) -> FloatArray:
    """Per class, from 0 to 1: how far its rows' neighbours can be trusted to be of that class.

    A class goes by its own leave-one-out answers and, since those are few, by all classes'.
    """
    own_smoothed, joint_smoothed = correlations(smoothed, examples)
    own_shrunk, joint_shrunk = correlations(shrunk, examples)
    own = np.sqrt(examples.counts) * (own_smoothed - own_shrunk)
    joint = np.sqrt(examples.testable.sum()) * (joint_smoothed - joint_shrunk)
    return expit(_OWN_EVIDENCE * own + _JOINT_EVIDENCE * joint + _EVEN_POOL_LOG_ODDS * evenness)


def model_average(*, smoothed: RidgeFit, shrunk: RidgeFit, reliance: FloatArray) -> RidgeFit:
    return RidgeFit(
        (shrunk.weights + reliance * (smoothed.weights - shrunk.weights)).astype(np.float32),
        shrunk.leave_one_out + reliance * (smoothed.leave_one_out - shrunk.leave_one_out),
    )
