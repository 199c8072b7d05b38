"""SigLIP-B/16 (Zhai et al. 2023) from its published weights: both towers as ONNX graphs, which
need no torch, and the image tower as a torch module for GPUs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import safe_open

from fewlabel.arrays import FloatArray
from fewlabel.embedding.libraries import import_timm
from fewlabel.onnx_graph import Graph, Value

if TYPE_CHECKING:
    from torch import nn

SIZE, N_TOKENS, WIDTH = 224, 64, 768
_PATCH, _N_BLOCKS, _N_HEADS, _EPSILON = 16, 12, 12, 1e-6
_MID_GREY = 127.5

Weights = Callable[[str], FloatArray]


def tower_weights(path: Path, tower: str) -> Weights:
    """`tower` is "vision" or "text". Only the tensors that are asked for are read."""
    file = safe_open(path, "np")
    return lambda name: file.get_tensor(f"{tower}_model.{name}")


def image_graph(weights: Weights) -> Graph:
    graph, side = Graph(), SIZE // _PATCH
    pixels = graph.input("pixels", np.uint8, [1, SIZE, SIZE, 3])
    patches = pixels.reshape(0, side, _PATCH, side, 3 * _PATCH).transpose(0, 1, 3, 2, 4)
    patches = patches.reshape(0, side**2, -1).as_float() - _MID_GREY
    kernel = weights("embeddings.patch_embedding.weight").transpose(2, 3, 1, 0) / _MID_GREY
    places = weights("embeddings.position_embedding.weight")
    start = places + weights("embeddings.patch_embedding.bias")
    tokens = _encoded(patches @ kernel.reshape(-1, WIDTH) + start, weights)
    tokens = _norm(tokens, weights, "post_layernorm")

    # One learned query attends to all patches.
    matrices, biases = (np.split(weights(f"head.attention.in_proj_{p}"), 3) for p in _PARTS)
    query = graph.op("Identity", weights("head.probe") @ matrices[0].T + biases[0])
    keys, values = (tokens @ matrices[part].T + biases[part] for part in (1, 2))
    pooled = _linear(_attended(query, keys, values), weights, "head.attention.out_proj")
    pooled += _perceptron(_norm(pooled, weights, "head.layernorm"), weights, "head.mlp")
    graph.output("vectors", pooled.reshape(1, WIDTH), np.float32, [1, WIDTH])
    return graph


def text_graph(weights: Weights) -> Graph:
    """It takes the rows of `embeddings.token_embedding`, which would double its size."""
    graph = Graph()
    tokens = graph.input("tokens", np.float32, [1, N_TOKENS, WIDTH])
    tokens = _encoded(tokens + weights("embeddings.position_embedding.weight"), weights)
    last = _norm(tokens.part(1, N_TOKENS - 1), weights, "final_layer_norm")
    vectors = _linear(last, weights, "head").reshape(1, WIDTH)
    graph.output("vectors", vectors, np.float32, [1, WIDTH])
    return graph


_PARTS = "weight", "bias"


def _linear(tokens: Value, weights: Weights, name: str) -> Value:
    return tokens @ weights(f"{name}.weight").T + weights(f"{name}.bias")


def _norm(tokens: Value, weights: Weights, name: str) -> Value:
    parameters = (weights(f"{name}.{part}") for part in _PARTS)
    return tokens.then("LayerNormalization", *parameters, epsilon=_EPSILON)


def _perceptron(tokens: Value, weights: Weights, name: str) -> Value:
    hidden = _linear(tokens, weights, f"{name}.fc1").then("Gelu", approximate="tanh")
    return _linear(hidden, weights, f"{name}.fc2")


def _attended(*inputs: Value) -> Value:
    queries, keys, values = (part.reshape(0, 0, _N_HEADS, -1) for part in inputs)
    likeness = queries.transpose(0, 2, 1, 3) @ keys.transpose(0, 2, 3, 1)
    shares = (likeness * (WIDTH // _N_HEADS) ** -0.5).then("Softmax", axis=3)
    return (shares @ values.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(0, 0, WIDTH)


def _encoded(tokens: Value, weights: Weights) -> Value:
    for block in (f"encoder.layers.{number}" for number in range(_N_BLOCKS)):
        normed = _norm(tokens, weights, f"{block}.layer_norm1")
        parts = (_linear(normed, weights, f"{block}.self_attn.{part}_proj") for part in "qkv")
        tokens += _linear(_attended(*parts), weights, f"{block}.self_attn.out_proj")
        normed = _norm(tokens, weights, f"{block}.layer_norm2")
        tokens += _perceptron(normed, weights, f"{block}.mlp")
    return tokens


def image_module(weights: Weights) -> "nn.Module":
    """timm's network. Like the graph, it takes pixels of shape (n, SIZE, SIZE, 3)."""
    import torch

    module = import_timm("A GPU").create_model("vit_base_patch16_siglip_224", act_layer="gelu_tanh")
    module.load_state_dict({k: torch.tensor(v) for k, v in _by_timms_names(weights).items()})
    module.register_forward_pre_hook(lambda _, given: given[0].permute(0, 3, 1, 2) / _MID_GREY - 1)
    return module.eval()


def _by_timms_names(weights: Weights) -> dict[str, Any]:
    layers = {
        "patch_embed.proj": ["embeddings.patch_embedding"],
        "norm": ["post_layernorm"],
        "attn_pool.proj": ["head.attention.out_proj"],
        "attn_pool.norm": ["head.layernorm"],
        "attn_pool.mlp.fc1": ["head.mlp.fc1"],
        "attn_pool.mlp.fc2": ["head.mlp.fc2"],
    }
    of_block = {
        "norm1": ["layer_norm1"],
        "attn.qkv": [f"self_attn.{part}_proj" for part in "qkv"],
        "attn.proj": ["self_attn.out_proj"],
        "norm2": ["layer_norm2"],
        "mlp.fc1": ["mlp.fc1"],
        "mlp.fc2": ["mlp.fc2"],
    }
    for number in range(_N_BLOCKS):
        for name, published in of_block.items():
            layers[f"blocks.{number}.{name}"] = [f"encoder.layers.{number}.{n}" for n in published]
    state = {
        "pos_embed": weights("embeddings.position_embedding.weight")[None],
        "attn_pool.latent": weights("head.probe"),
    }
    for part in _PARTS:
        for name, published in layers.items():
            state[f"{name}.{part}"] = np.concatenate([weights(f"{n}.{part}") for n in published])
        joined = np.split(weights(f"head.attention.in_proj_{part}"), [WIDTH])
        state[f"attn_pool.q.{part}"], state[f"attn_pool.kv.{part}"] = joined
    return state
