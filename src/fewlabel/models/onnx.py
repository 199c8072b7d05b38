"""A model as one ONNX file: from pixels to probabilities, or from vectors of one's own."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewlabel.embedding.network import load_network
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import with_cache
from fewlabel.files.atomic import replacing
from fewlabel.models.in_torch import Step, in_torch
from fewlabel.models.model import Model
from fewlabel.progress import Progress


class _Whole(nn.Module):
    def __init__(self, network: nn.Module, classify: Step) -> None:
        super().__init__()
        self.network, self.classify = network, classify

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(normalize(self.network(inputs)))


def write_onnx(model: Model, path: Path, options: EmbeddingOptions, progress: Progress) -> None:
    network: nn.Module
    preprocessing: dict[str, Any]
    if recipe := model.recipe:
        network = with_cache(lambda cache: load_network(recipe, options, cache, progress), progress)
        name, example = "pixels", torch.zeros(2, recipe.size, recipe.size, 3, dtype=torch.uint8)
        preprocessing = {
            "input": "uint8, shape (n, size, size, 3), RGB, upright",
            "size": recipe.size,
            "resize": "the whole frame, bicubic with antialiasing, no crop",
        } | vars(recipe.rendering)
    else:
        network, size = nn.Identity(), model.classifier.n_features_in_
        name, example = "vectors", torch.ones(2, size)
        preprocessing = {"input": "float32, shape (n, size), at any scale", "size": size}

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Whole(network, in_torch(model.classifier)).eval(),
            (example,),
            input_names=[name],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(
        classes=json.dumps(model.classes), preprocessing=json.dumps(preprocessing)
    )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
