"""The classifiers' arithmetic restated in torch, from which alone ONNX can be traced.

Tests hold the two to the same answers.
"""

from collections.abc import Callable
from typing import Any

import torch
from sklearn.pipeline import Pipeline
from torch import Tensor
from torch.nn.functional import normalize

from fewlabel.calibration.doubts import STRANGER_DISCOUNT, Calibration
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.methods.cospace.estimator import DeepCoSpace
from fewlabel.methods.manifold import geometry as settings
from fewlabel.methods.manifold.adapter import ManifoldAdapter
from fewlabel.methods.manifold.classifier import FewLabelClassifier
from fewlabel.methods.manifold.head import WHITENED_SHARE
from fewlabel.methods.prototypes.hp import HPClassifier

Step = Callable[[Tensor], Tensor]


def in_torch(estimator: Any) -> Step:
    """From unit vectors to what `predict_proba` gives, or `transform` for the adapter."""
    match estimator:
        case Pipeline() if len(estimator) > 1:
            first, rest = in_torch(estimator[0]), in_torch(estimator[1:])
            return lambda rows: rest(first(rows))
        case Pipeline():
            return in_torch(estimator[0])
        case ManifoldAdapter():
            return _adapting(estimator)
        case HPClassifier():
            scores = _nearest_prototypes(estimator)
            return lambda rows: torch.softmax(scores(rows), dim=1)
    read, calibrated = _reading(estimator), _calibrating(estimator.calibration_)
    return lambda rows: calibrated(*read(rows))


def _constant(array: Any) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _linear(weights: Any) -> Step:
    matrix, intercept = _constant(weights[:-1]), _constant(weights[-1])
    return lambda rows: rows @ matrix + intercept


def _adapting(adapter: ManifoldAdapter) -> Step:
    views = _views(adapter.geometry_)

    def adapted(rows: Tensor) -> Tensor:
        smoothed, whitened, _ = views(rows)
        return normalize(torch.cat([smoothed, WHITENED_SHARE**0.5 * whitened], dim=1))

    return adapted


def _reading(
    classifier: FewLabelClassifier | Calibrated | DeepCoSpace,
) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """From unit vectors to class scores and positions."""
    if isinstance(classifier, FewLabelClassifier):
        views, scores = _views(classifier.geometry_), _linear(classifier.weights_)

        def read(rows: Tensor) -> tuple[Tensor, Tensor]:
            smoothed, whitened, plain = views(rows)
            positions = torch.cat([smoothed, settings.PLAIN_IN_POSITIONS * plain], dim=1)
            return scores(torch.cat([smoothed, whitened, plain], dim=1)), positions

        return read
    if isinstance(classifier, DeepCoSpace):
        adapter, scores = None, _linear(classifier.last_layer_)
    else:
        adapter, scores = classifier.adapter_, _nearest_prototypes(classifier.classifier_)
    place = _adapting(adapter) if adapter else torch.clone
    return lambda rows: (scores(positions := place(rows)), positions)


def _calibrating(calibration: Calibration) -> Callable[[Tensor, Tensor], Tensor]:
    """`Calibration.assess`."""
    references = _constant(calibration.references)
    squares = references.square().sum(dim=1)

    def calibrated(scores: Tensor, positions: Tensor) -> Tensor:
        nearest = (squares - 2 * positions @ references.T).amin(dim=1)
        distances = nearest + positions.square().sum(dim=1)
        trust = (distances[:, None] / calibration.novel_beyond).clamp(min=1) ** -STRANGER_DISCOUNT
        chances = torch.softmax(calibration.sharpness * scores, dim=1)
        return trust * chances + (1 - trust) / scores.shape[1]

    return calibrated


def _nearest_prototypes(classifier: HPClassifier) -> Step:
    nodes, deciding = classifier.forest_.nodes, classifier.deciding_prototypes()
    owners = nodes.owner[deciding]
    centres = [
        _constant(nodes.centre[deciding[owners == c]].T) for c in range(len(classifier.classes_))
    ]
    # A class that `partial_fit` was told of, and never saw, has no prototype.
    return lambda rows: torch.stack(
        [2 * (rows @ own).amax(dim=1) if own.numel() else 0 * rows[:, 0] - 1e4 for own in centres],
        dim=1,
    )


def _views(geometry: settings.Geometry) -> Callable[[Tensor], list[Tensor]]:
    """`Geometry.views`."""
    basis, centre, whitening, anchors, ladders, offers = (
        _constant(getattr(geometry, name))
        for name in ("basis", "centre", "whitening", "anchors", "neighbour_distances", "offers")
    )
    k, reach = ladders.shape[1] - 1, settings.REACH_PER_ROUND[-1]
    gaps, squares = ladders.diff(dim=1).clamp(min=settings.LEAST_GAP), anchors.square().sum(dim=1)
    rungs, ours = ladders[:, :-1].clone(), settings.edge_weight(torch.arange(max(k, 0)), k)

    def views(rows: Tensor) -> list[Tensor]:
        inside = rows @ basis
        left_out = 1 - inside.square().sum(dim=1, keepdim=True)
        outside = left_out.clamp(min=settings.LEAST_OUTSIDE).sqrt()
        plain = torch.cat([inside - centre, outside], dim=1) / geometry.spread
        whitened = normalize(plain[:, :-1] @ whitening)
        if k <= 0:
            return [whitened, whitened, plain]
        distances, columns = (1 + squares - 2 * whitened @ anchors.T).topk(k, largest=False)
        ranks = ((distances[..., None] - rungs[columns]) / gaps[columns]).clamp(0, 1).sum(dim=2)
        theirs = settings.edge_weight(ranks, k)
        weights = torch.minimum(ours, theirs) + settings.ONE_SIDED * (ours + theirs)
        weights = weights / weights.sum(dim=1, keepdim=True).sqrt()
        pull = (weights[..., None] * offers[columns]).sum(dim=1)
        return [normalize(reach * pull + (1 - reach) * whitened), whitened, plain]

    return views
