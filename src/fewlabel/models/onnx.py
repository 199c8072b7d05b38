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

from fewlabel.calibration.wrapper import Calibrated
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import Embedder, with_cache
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing
from fewlabel.manifold import geometry as settings
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.manifold.head import WHITENED_SHARE
from fewlabel.models.model import Model
from fewlabel.progress import Progress

Step = Callable[[Tensor], Tensor]


def write_onnx(model: Model, path: Path, options: EmbeddingOptions, progress: Progress) -> None:
    recipe, scores = model.require_recipe(), _scoring(model.classifier)
    network = with_cache(lambda c: Embedder(c, options, progress, recipe).network(), progress)

    class Whole(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, pixels: Tensor) -> Tensor:
            vectors = normalize(self.network(pixels))
            return torch.softmax(model.classifier.calibration_.sharpness * scores(vectors), dim=1)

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


def _scoring(classifier: Any) -> Step:
    """From unit vectors to class scores."""
    if isinstance(classifier, DeepCoSpace):
        return _linear(classifier.last_layer_)
    if isinstance(classifier, FewLabelClassifier):
        views, head = _views(classifier.geometry_), _linear(classifier.weights_)
        return lambda rows: head(torch.cat(views(rows), dim=1))
    if not isinstance(classifier, Calibrated):
        raise FewLabelError("Only a model from `fewlabel label` can be exported to ONNX.")
    nearest = _nearest_prototypes(classifier.classifier_)
    if classifier.adapter_ is None:
        return nearest
    views, shares = _views(classifier.adapter_.geometry_), (1, WHITENED_SHARE**0.5)
    return lambda rows: nearest(
        normalize(
            torch.cat([s * view for s, view in zip(shares, views(rows), strict=False)], dim=1)
        )
    )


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
        outside = (
            (1 - inside.square().sum(dim=1, keepdim=True)).clamp(min=settings.LEAST_OUTSIDE).sqrt()
        )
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
