"""The default backbone as an ONNX graph, built from its published weights with no torch.

OpenVINO runs this graph, and an exported model holds it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewlabel.arrays import FloatArray
from fewlabel.embedding.details import WIDTH
from fewlabel.files.vectors import PATCH
from fewlabel.onnx_graph import Graph, Value

N_BLOCKS, MIDDLE_BLOCK = 12, 8
_N_HEADS, _EPSILON = 6, 1e-6
_MEAN, _STD = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
_MID_GREY = 116  # a whole number, so that pixels less it stay exact in bf16


@dataclass(frozen=True)
class Affine:
    """A linear layer, with weights of shape (n_out, n_in); or a layer norm's, of shape (n_out,)."""

    weights: FloatArray
    bias: FloatArray

    def scaled(self, factors: Any) -> "Affine":
        """The layer whose outputs are this one's times `factors`."""
        column = np.reshape(factors, (-1,) + (1,) * (self.weights.ndim - 1))
        return replace(self, weights=self.weights * column, bias=self.bias * factors)


@dataclass
class Weights:
    patches: Affine
    class_token: FloatArray
    places: FloatArray
    """Shape (side, side, WIDTH)."""
    layers: dict[str, Affine]
    """By timm's names, with each fixed factor folded into the layer before it."""

    @classmethod
    def of(cls, state: Mapping[str, NDArray[Any]]) -> "Weights":
        """Raises KeyError or ValueError for another network's weights."""

        def affine(name: str) -> Affine:
            return Affine(*(state[f"{name}.{part}"].astype("f4") for part in ("weight", "bias")))

        layers = {"norm": affine("norm")}
        query_scale = np.repeat([(WIDTH // _N_HEADS) ** -0.5, 1, 1], WIDTH)
        for block in (f"blocks.{number}" for number in range(N_BLOCKS)):
            factors = {"norm1": 1, "norm2": 1, "mlp.fc1": 1, "attn.qkv": query_scale}
            factors |= {"attn.proj": state[f"{block}.ls1.gamma"]}
            factors |= {"mlp.fc2": state[f"{block}.ls2.gamma"]}
            layers |= {f"{block}.{n}": affine(f"{block}.{n}").scaled(f) for n, f in factors.items()}
        projection = affine("patch_embed.proj")
        kernel = projection.weights.transpose(0, 2, 3, 1) / _STD
        bias = projection.bias + (kernel * (_MID_GREY - _MEAN)).sum(axis=(1, 2, 3))
        places = state["pos_embed"][0].astype("f4")
        side = int(np.sqrt(len(places)))
        return cls(
            patches=Affine(kernel.reshape(WIDTH, 3 * PATCH**2), bias),
            class_token=state["cls_token"].reshape(WIDTH) + places[0],
            places=places[1:].reshape(side, side, WIDTH),
            layers=layers,
        )


Product = Callable[[str, Value, Affine], Value]
"""Applies the linear layer of that name to tokens of shape (n, n_tokens, n_in)."""


def plain_product(name: str, tokens: Value, layer: Affine) -> Value:
    return tokens @ layer.weights.T + layer.bias


def outputs_of(
    pixels: Value, shape: tuple[int, int], weights: Weights, product: Product = plain_product
) -> tuple[Value, Value, Value]:
    """From uint8 pixels of that height and width, which are multiples of `PATCH`, to: the class
    token joined to the mean patch token, the last block's patch tokens, and a middle block's."""
    grid = shape[0] // PATCH, shape[1] // PATCH
    graph, layers, (rows, columns) = pixels.graph, weights.layers, grid
    patches = pixels.reshape(0, rows, PATCH, columns, 3 * PATCH).transpose(0, 1, 3, 2, 4)
    patches = patches.reshape(0, rows * columns, 3 * PATCH**2).as_float() - _MID_GREY
    places = np.einsum(
        "ya,xb,abw->yxw",
        *(_resampling(len(weights.places), size) for size in grid),
        weights.places,
        optimize=True,
    )
    # The class token takes the place of a patch of zeros, which spares a shape of unknown size.
    start = np.vstack([weights.class_token, places.reshape(-1, WIDTH) + weights.patches.bias])
    tokens = (patches @ weights.patches.weights.T).then("Pad", [0, 1, 0, 0, 0, 0]) + start

    def linear(name: str, inputs: Value) -> Value:
        return product(name, inputs, layers[name])

    def norm(name: str, inputs: Value) -> Value:
        layer = layers[name]
        return inputs.then("LayerNormalization", layer.weights, layer.bias, epsilon=_EPSILON)

    for block in (f"blocks.{number}" for number in range(N_BLOCKS)):
        joined = linear(f"{block}.attn.qkv", norm(f"{block}.norm1", tokens))
        parts = graph.ops("Split", 3, joined, axis=2, num_outputs=3)
        queries, keys, values = (part.reshape(0, 0, _N_HEADS, -1) for part in parts)
        likeness = queries.transpose(0, 2, 1, 3) @ keys.transpose(0, 2, 3, 1)
        attended = likeness.then("Softmax", axis=3) @ values.transpose(0, 2, 1, 3)
        tokens += linear(f"{block}.attn.proj", attended.transpose(0, 2, 1, 3).reshape(0, 0, WIDTH))
        hidden = linear(f"{block}.mlp.fc1", norm(f"{block}.norm2", tokens)).then("Gelu")
        tokens += linear(f"{block}.mlp.fc2", hidden)
        if block == f"blocks.{MIDDLE_BLOCK}":
            middle = norm("norm", tokens).part(1, 1)
    tokens = norm("norm", tokens)
    last = tokens.part(1, 1)
    frames = graph.op("Concat", tokens.part(1, 0, 1), last.then("ReduceMean", [1]), axis=2)
    return frames.reshape(0, 2 * WIDTH), last, middle


def network(
    weights: Weights, shape: tuple[int, int], product: Product, with_patches: bool
) -> Graph:
    """For one image at a time: more no longer fit in a core's cache."""
    graph = Graph()
    pixels = graph.input("pixels", np.uint8, [1, *shape, 3])
    frames, *tokens = outputs_of(pixels, shape, weights, product)
    graph.output("vectors", frames, np.float32, [1, 2 * WIDTH])
    for name, layer in zip(("last", "middle"), tokens, strict=True) if with_patches else ():
        graph.output(name, layer, np.float32, [1, shape[0] * shape[1] // PATCH**2, WIDTH])
    return graph


def _resampling(before: int, after: int) -> FloatArray:
    """The matrix of bicubic resampling with antialiasing, as timm resizes the places' vectors."""
    identity = Image.fromarray(np.eye(before, dtype=np.float32))
    return np.asarray(identity.resize((before, after), Image.Resampling.BICUBIC))
