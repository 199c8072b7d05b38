"""From a pool's views and a few labels to a linear map from views to class scores."""

from dataclasses import dataclass

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.methods.manifold import fits, shares
from fewlabel.methods.manifold.sample import Sample


@dataclass
class Head:
    weights: FloatArray
    """Shape (n_view_columns + 1, n_classes); the last row is the intercept."""
    first_weights: FloatArray
    """The same before self-training. `leave_one_out` belongs to these."""
    leave_one_out: FloatArray
    """Each labelled row's scores, had its burst not been labelled."""
    leave_one_out_plain: FloatArray
    """The same from the labelled rows alone."""
    reliance: FloatArray
    """Per class: from 0, where neighbours were found to share only a scene, to 1."""


def fit_head(labelled: FloatArray, *, codes: IntArray, bursts: IntArray, sample: Sample) -> Head:
    """`labelled` holds views, shape (n_labels, n_view_columns). Every class has a label."""
    examples = fits.Examples.of(labelled, codes=codes, bursts=bursts)
    plain = fits.plain_fit(examples, sample)
    sharing = fits.cluster_sharing(examples)
    smoothed, shrunk = (
        fits.plain_within_clusters(fit(examples, sample), plain=plain, sharing=sharing)
        for fit in (fits.smoothed_fit, fits.shrunk_fit)
    )

    sizes = shares.class_sizes(sample, (smoothed.weights + shrunk.weights) / 2)
    _, correlation = fits.correlations(smoothed, examples)
    evenness = shares.evenness(sizes, examples=examples, correlation=correlation)

    reliance = fits.reliance(examples, smoothed=smoothed, shrunk=shrunk, evenness=evenness)
    first = fits.model_average(smoothed=smoothed, shrunk=shrunk, reliance=reliance)
    # Own answers spread along the clusters, so a class takes them as far as it trusts those.
    trained = shares.self_training(
        first.weights, sample, sizes=sizes, evenness=evenness, reach=sharing * reliance
    )

    shift = shares.prior_shift(first.weights, sample, sizes=sizes, examples=examples)
    return Head(
        weights=_shifted(trained, shift),
        first_weights=_shifted(first.weights, shift),
        leave_one_out=(first.leave_one_out + shift)[examples.of_row],
        leave_one_out_plain=plain.leave_one_out[examples.of_row],
        reliance=reliance,
    )


def _shifted(weights: FloatArray, shift: FloatArray) -> FloatArray:
    return np.vstack([weights[:-1], weights[-1] + shift]).astype(np.float32)
