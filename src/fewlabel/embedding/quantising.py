"""The default backbone with 8-bit products, which x86 processors do two to four times as fast."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from fewlabel.arrays import FloatArray, Pixels
from fewlabel.embedding import dinov2
from fewlabel.embedding.details import WIDTH
from fewlabel.embedding.dinov2 import Affine, Product, Weights
from fewlabel.embedding.libraries import import_openvino
from fewlabel.onnx_graph import Graph, Value

# SmoothQuant (Xiao et al. 2023): how much of a channel's range moves from input to weights.
# After the activation, which channels fire depends on the picture, so less is read into them.
_MIGRATION, _MIGRATION_AFTER_ACTIVATION = 0.6, 0.45
_HEADROOM = 1.1
_CALIBRATION_SIZE = 224

Ranges = dict[str, FloatArray]
"""By layer: the lowest and the highest value of each input channel, shape (2, n_in)."""


def quantised(weights: Weights, weight_bits: int) -> tuple[Weights, Product]:
    """Ranges come from two fixed photographs, so that no vector depends on the user's others."""
    ranges, layers = _input_ranges(weights), dict(weights.layers)
    shrinking: dict[str, FloatArray] = {}
    # `proj` comes before `qkv`, since it changes that layer's weights.
    for name in sorted(ranges):
        block, kind = name.rsplit(".", 2)[0], name.rpartition(".")[2]
        migration = _MIGRATION_AFTER_ACTIVATION if kind == "fc2" else _MIGRATION
        of_inputs = abs(ranges[name]).max(axis=0).clip(1e-3)
        of_weights = _relative(layers[name].weights).max(axis=0).clip(1e-5)
        scale = of_inputs**migration / of_weights ** (1 - migration)
        ranges[name] = ranges[name] / scale
        layers[name] = replace(layers[name], weights=layers[name].weights * scale)
        # Where a layer before makes the input, dividing its outputs costs nothing at run time.
        if kind == "proj":
            factors = np.r_[np.ones(2 * WIDTH), 1 / scale]
            layers[f"{block}.attn.qkv"] = layers[f"{block}.attn.qkv"].scaled(factors)
        elif kind == "fc2":
            shrinking[name] = 1 / scale
        else:
            norm = f"{block}.norm{1 if kind == 'qkv' else 2}"
            layers[norm] = layers[norm].scaled(1 / scale)

    def product(name: str, tokens: Value, layer: Affine) -> Value:
        """In the pattern that OpenVINO replaces by 8-bit arithmetic."""
        low, high = _HEADROOM * ranges[name].min(), _HEADROOM * ranges[name].max()
        step, zero = (high - low) / 255, np.uint8(round(-255 * low / (high - low)))
        tokens = tokens * shrinking[name] if name in shrinking else tokens
        tokens = tokens.then("QuantizeLinear", step, zero).then("DequantizeLinear", step, zero)
        steps = abs(layer.weights).max(axis=1).clip(1e-12) / (2 ** (weight_bits - 1) - 1)
        levels = np.round(layer.weights / steps[:, None]).astype(np.int8)
        if weight_bits == 8:
            return (
                tokens @ tokens.graph.op("DequantizeLinear", levels.T, steps, axis=1) + layer.bias
            )
        # Without VNNI, OpenVINO's 8-bit matrix product is slower than its float one, while its
        # 8-bit convolution over single pixels, which is the same arithmetic, is twice as fast.
        kernel = tokens.graph.op("DequantizeLinear", levels[..., None, None], steps, axis=0)
        as_pixels = tokens.reshape(0, 1, -1, levels.shape[1]).transpose(0, 3, 1, 2)
        outputs = as_pixels.then("Conv", kernel, layer.bias)
        return outputs.transpose(0, 2, 3, 1).reshape(0, -1, len(levels))

    return replace(weights, layers=layers), product


def _relative(weights: FloatArray) -> FloatArray:
    """Each output has its own step, so only a weight's size within its own row matters."""
    return abs(weights) / abs(weights).max(axis=1, keepdims=True).clip(1e-12)


def _input_ranges(weights: Weights) -> Ranges:
    graph, names, size = Graph(), [], _CALIBRATION_SIZE

    def watched(name: str, tokens: Value, layer: Affine) -> Value:
        ends = (tokens.then(kind, [1]) for kind in ("ReduceMin", "ReduceMax"))
        shape = [1, 2, layer.weights.shape[1]]
        graph.output(name, graph.op("Concat", *ends, axis=1), np.float32, shape)
        names.append(name)
        return dinov2.plain_product(name, tokens, layer)

    pixels = graph.input("pixels", np.uint8, [1, size, size, 3])
    dinov2.outputs_of(pixels, (size, size), weights, watched)
    core = import_openvino().Core()
    model = core.read_model(graph.model().SerializeToString())
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen = [compiled(picture[None]) for picture in _calibration_pictures(size)]
    ends = {name: np.concatenate([outputs[name][0] for outputs in seen]) for name in names}
    return {name: np.array([rows.min(axis=0), rows.max(axis=0)]) for name, rows in ends.items()}


def _calibration_pictures(size: int) -> list[Pixels]:
    """scikit-learn's sample photographs, read without importing it."""
    package = find_spec("sklearn")
    assert package is not None
    rng, crops = np.random.default_rng(0), []
    for name in ("china.jpg", "flower.jpg"):
        with Image.open(Path(str(package.origin)).parent / "datasets/images" / name) as photograph:
            for side in (420, 200, 100, 40):
                top, left = rng.integers(
                    [photograph.height - side, photograph.width - side]
                ).tolist()
                crop = photograph.crop((left, top, left + side, top + side))
                crops.append(np.asarray(crop.resize((size, size))))
    return crops
