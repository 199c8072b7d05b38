"""A model as one ONNX file: from pixels or one's own vectors to probabilities and flags."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.arithmetic import Arithmetic
from fewlabel.arrays import FloatArray, IntArray, squared_lengths
from fewlabel.embedding import dinov2
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.details import Details, representatives
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions
from fewlabel.embedding.starting import in_torch, own_weights
from fewlabel.files.atomic import replacing
from fewlabel.files.vectors import Recipe
from fewlabel.inference.model import Model
from fewlabel.onnx_graph import OPSET, Graph, Value
from fewlabel.progress import Progress


class GraphArithmetic(Arithmetic):
    def unit_rows(self, rows: Value) -> Value:
        return rows / self.clip(rows.then("ReduceL2", [-1]), 1e-30)

    def unit_last(self, values: Value) -> Value:
        return self.unit_rows(values)

    def columns(self, rows: Value, start: int, stop: int) -> Value:
        return rows.part(1, start, stop)

    def as_numbers(self, truths: Value) -> Value:
        return truths.as_float()

    def mean_of_rows(self, tables: Value) -> Value:
        return tables.then("ReduceMean", [1])

    def pick(self, tables: Value, scores: Value) -> Value:
        return tables.then("GatherND", scores.then("ArgMax", axis=2), batch_dims=1)

    def top(self, rows: Value, k: int) -> Value:
        return rows.graph.ops("TopK", 2, rows, [k], axis=1)[0]

    def log_sum_exp(self, values: Value) -> Value:
        return values.then("ReduceLogSumExp", [-1], keepdims=0)

    def side_by_side(self, parts: Sequence[Value]) -> Value:
        return parts[0].then("Concat", *parts[1:], axis=1)

    def halved(self, rows: Value) -> Value:
        return rows

    def clip(self, values: Value, low: Any, high: Any = None) -> Value:
        raised = values.then("Max", low)
        return raised if high is None else raised.then("Min", high)

    def total(self, values: Value) -> Value:
        return values.then("ReduceSum", [-1], keepdims=0)

    def highest(self, values: Value) -> Value:
        return values.then("ReduceMax", [-1], keepdims=0)

    def with_axis(self, values: Value) -> Value:
        return values.then("Unsqueeze", [-1])

    def softmax(self, scores: Value) -> Value:
        return scores.then("Softmax", axis=1)

    def sigmoid(self, log_odds: Value) -> Value:
        return log_odds.then("Sigmoid")

    def take(self, table: FloatArray, rows: Value) -> Value:
        return rows.graph.op("Gather", table, rows, axis=0)

    def nearest(self, queries: Value, references: FloatArray, k: int) -> tuple[Value, Value]:
        own = self.with_axis(self.total(queries * queries))
        distances = self.clip(own + squared_lengths(references) - 2 * (queries @ references.T), 0)
        found, columns = queries.graph.ops("TopK", 2, distances, [k], axis=1, largest=0)
        return columns, found

    def blend(self, table: FloatArray, rows: Value, weights: Value) -> Value:
        weighted = self.with_axis(weights) * self.take(table, rows)
        return weighted.then("ReduceSum", [1], keepdims=0)

    def highest_of_each(self, values: Value, starts: IntArray) -> Value:
        stretches = zip(starts.tolist(), [*starts[1:].tolist(), Value.END], strict=True)
        return self.side_by_side([values.part(1, *s).then("ReduceMax", [1]) for s in stretches])


def write_onnx(model: Model, path: Path, options: EmbeddingOptions, progress: Progress) -> None:
    graph, xp, n_classes = Graph(), GraphArithmetic(), len(model.classes)
    preprocessing: dict[str, Any]
    vectors: Value | Details
    if recipe := model.recipe:
        vectors = with_cache(
            lambda cache: _network(graph, recipe, options, cache, progress), progress
        )
        preprocessing = {
            "input": "uint8, shape (n, height, width, 3), RGB, upright",
            **dict(zip(("height", "width"), recipe.shape, strict=True)),
            **({} if recipe.grid else {"size": recipe.size}),
            "resize": "the whole frame, bicubic with antialiasing, no crop",
        } | vars(recipe.rendering)
    else:
        size = model.classifier.n_features
        vectors = graph.input("vectors", np.float32, ["n", size])
        preprocessing = {"input": "float32, shape (n, size), at any scale", "size": size}

    scores, positions = model.classifier.read(vectors, xp)
    if calibration := model.classifier.calibration:
        doubts = calibration.doubts(scores, positions, n_classes, xp)
        graph.output("probabilities", doubts.probabilities, np.float32, ["n", n_classes])
        graph.output("novelty", doubts.novelty, np.float32, ["n"])
        graph.output("novel", doubts.is_novel, np.bool_, ["n"])
        graph.output("unsure", doubts.is_unsure, np.bool_, ["n"])
        if (thresholds := model.thresholds) is not None:
            graph.output("tags", doubts.probabilities > thresholds, np.bool_, ["n", n_classes])
        if model.clearing:
            graph.output("cleared", model.clearing.is_dull(doubts, n_classes, xp), np.bool_, ["n"])
    else:
        graph.output("probabilities", xp.softmax(scores), np.float32, ["n", n_classes])
    whole = graph.model(classes=json.dumps(model.classes), preprocessing=json.dumps(preprocessing))
    with replacing(path) as partial:
        partial.write_bytes(whole.SerializeToString())


def _network(
    graph: Graph, recipe: Recipe, options: EmbeddingOptions, cache: Cache, progress: Progress
) -> Value | Details:
    """In float32, which every runtime computes alike."""
    if recipe.backbone == DEFAULT_BACKBONE:
        pixels = graph.input("pixels", np.uint8, ["n", *recipe.shape, 3])
        weights, xp = own_weights(recipe, options, cache, progress), GraphArithmetic()
        frames, last, middle = dinov2.outputs_of(pixels, recipe.shape, weights)
        return (
            Details(xp.unit_rows(frames), representatives(last, middle, xp)[0])
            if recipe.grid
            else frames
        )
    network = in_torch(recipe, options, cache, progress)
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(2, recipe.size, recipe.size, 3, dtype=torch.uint8),),
            input_names=["pixels"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return graph.adopt(program.model_proto)
