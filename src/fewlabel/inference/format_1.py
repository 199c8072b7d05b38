"""Model files of format 1, which held estimators, and left their constants to the code."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from fewlabel.inference.classifier import Classifier
from fewlabel.inference.scorers import Linear, LinearOnViews, NearestPrototype

CONSTANTS: dict[str, dict[str, float]] = {
    "Geometry": {
        "reach": 0.9,
        "one_sided": 0.01,
        "rank_scale": 2.0,
        "rank_decay": 1.5,
        "least_gap": 1e-3,
        "least_outside": 1e-4,
        "plain_in_positions": 0.45,
        "whitened_share": 0.12,
    },
    "Calibration": {"stranger_discount": 1.5, "unsure_below": 0.7},
}
ESTIMATORS_PARTS = (
    *("Calibrated", "DeepCoSpace", "FewLabelClassifier", "HPClassifier", "STHPClassifier"),
    *("ManifoldAdapter", "Pipeline", "Forest", "Nodes"),
)


def classifier_of(stored: SimpleNamespace) -> Classifier:
    """From an estimator's stored attributes, with its type's name as `kind`."""
    calibration = getattr(stored, "calibration_", None)
    match stored.kind:
        case "Pipeline":
            *adapters, last = (step for _, step in stored.steps)
            inner = classifier_of(last)
            chain = [*(adapter.geometry_ for adapter in adapters), *inner.adapters]
            return Classifier(
                stored.steps[0][1].n_features_in_, chain, inner.scorer, inner.calibration
            )
        case "FewLabelClassifier":
            scorer: Any = LinearOnViews(stored.geometry_, stored.weights_)
        case "DeepCoSpace":
            scorer = Linear(stored.last_layer_)
        case "Calibrated":
            scorer = classifier_of(stored.classifier_).scorer
        case _:
            forest, nodes = stored.forest_, stored.forest_.nodes
            layer = (stored.decision_layer or len(forest.radii)) - 1
            deciding = np.flatnonzero(nodes.layer[: forest.size] == layer)
            scorer = NearestPrototype.among(
                nodes.centre, nodes.owner, deciding, len(stored.classes_)
            )
    adapter = getattr(stored, "adapter_", None)
    return Classifier(
        stored.n_features_in_, [adapter.geometry_] if adapter else [], scorer, calibration
    )
