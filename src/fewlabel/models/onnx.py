"""A model as one ONNX file, from pixels to probabilities.

ONNX can only be traced from torch, so the classifiers' arithmetic is restated here in torch.
Tests hold the two to the same answers.
"""

import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewlabel.calibration.doubts import STRANGER_DISCOUNT, Calibration
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.network import load_network
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import with_cache
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing
from fewlabel.manifold import geometry as settings
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.manifold.head import WHITENED_SHARE
from fewlabel.models.model import Model
from fewlabel.progress import Progress

Step = Callable[[Tensor], Tensor]


def write_onnx(model: Model, path: Path, options: EmbeddingOptions, progress: Progress) -> None:
    recipe, read = model.require_recipe(), _reading(model.classifier)
    calibrated = _calibrating(model.classifier.calibration_)
    network = with_cache(lambda cache: load_network(recipe, options, cache, progress), progress)

    class Whole(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, pixels: Tensor) -> Tensor:
            return calibrated(*read(normalize(self.network(pixels))))

    example = torch.zeros(2, recipe.size, recipe.size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Whole().eval(),
            (example,),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    preprocessing = {
        "input": "uint8, shape (n, size, size, 3), RGB, upright",
        "size": recipe.size,
        "resize": "the whole frame, bicubic with antialiasing, no crop",
    } | vars(recipe.rendering)
    program.model.metadata_props.update(
        classes=json.dumps(model.classes), preprocessing=json.dumps(preprocessing)
    )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())


def _constant(array: Any) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _linear(weights: Any) -> Step:
    matrix, intercept = _constant(weights[:-1]), _constant(weights[-1])
    return lambda rows: rows @ matrix + intercept


def _reading(classifier: Any) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """From unit vectors to class scores and positions."""
    if isinstance(classifier, DeepCoSpace):
        geometry, scores = None, _linear(classifier.last_layer_)
    elif isinstance(classifier, FewLabelClassifier):
        geometry, scores = classifier.geometry_, _linear(classifier.weights_)
    elif isinstance(classifier, Calibrated):
        geometry = classifier.adapter_ and classifier.adapter_.geometry_
        scores = _nearest_prototypes(classifier.classifier_)
    else:
        raise FewLabelError("Only a model from `fewlabel label` can be exported to ONNX.")
    views = geometry and _views(geometry)

    def read(rows: Tensor) -> tuple[Tensor, Tensor]:
        if views:
            smoothed, whitened, plain = views(rows)
            if isinstance(classifier, FewLabelClassifier):
                positions = torch.cat([smoothed, settings.PLAIN_IN_POSITIONS * plain], dim=1)
                return scores(torch.cat([smoothed, whitened, plain], dim=1)), positions
            rows = normalize(torch.cat([smoothed, WHITENED_SHARE**0.5 * whitened], dim=1))
        return scores(rows), rows

    return read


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


def _nearest_prototypes(classifier: Any) -> Step:
    nodes, deciding = classifier.forest_.nodes, classifier.deciding_prototypes()
    owners = nodes.owner[deciding]
    centres = [_constant(nodes.centre[deciding[owners == c]].T) for c in classifier.classes_]
    return lambda rows: torch.stack([2 * (rows @ own).amax(dim=1) for own in centres], dim=1)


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
