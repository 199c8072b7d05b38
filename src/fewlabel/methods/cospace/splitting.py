"""Cutting any network into a frozen trunk, whose output can be kept, and a tail to train."""

from contextlib import suppress
from typing import NamedTuple

import torch
from torch import fx, nn

_WEIGHTED = (nn.Conv2d, nn.Linear)


class Split(NamedTuple):
    trunk: nn.Module | None
    """None where the tail takes pixels."""
    tail: nn.Module
    trained: dict[str, torch.Tensor]
    """The tail's parameters that change, under their names in the whole network."""


def split_network(network: nn.Module, size: int, share: float) -> Split:
    """The tail holds at least the last `share` of the layers, and shares them with `network`."""
    layers = [module for module in network.modules() if isinstance(module, _WEIGHTED)]
    first = layers[len(layers) - max(1, round(share * len(layers)))]
    trunk, tail = None, network
    if first is not layers[0]:
        # Tracing fails, in many ways, on a network whose path depends on its input.
        with suppress(Exception):
            trunk, tail = _cut_before(network, first, size)
    named = dict(network.named_parameters())
    if trunk is None:
        start = 0 if first is layers[0] else [id(p) for p in named.values()].index(id(first.weight))
        trained = dict(list(named.items())[start:])
    else:
        in_tail = {id(parameter) for parameter in tail.parameters()}
        trained = {name: p for name, p in named.items() if id(p) in in_tail}
    for name, parameter in named.items():
        parameter.requires_grad_(name in trained)
    return Split(trunk, tail, dict(trained))


def _cut_before(network: nn.Module, first: nn.Module, size: int) -> tuple[nn.Module, nn.Module]:
    """Cut at the last place before `first` where one tensor carries everything onward."""
    traced = fx.symbolic_trace(network)
    nodes = list(traced.graph.nodes)
    place = {node: i for i, node in enumerate(nodes)}
    cut, alive = 0, set[fx.Node]()
    for i, node in enumerate(nodes):
        if node.op == "call_module" and traced.get_submodule(node.target) is first:
            break
        alive = {n for n in alive | {node} if any(place[user] > i for user in n.users)}
        if alive == {node}:
            cut = i
    trunk, tail = _part(traced, nodes[: cut + 1]), _part(traced, nodes[cut:-1])
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    with torch.no_grad():
        torch.testing.assert_close(tail(trunk(example)), network(example))
    return trunk, tail


def _part(traced: fx.GraphModule, nodes: list[fx.Node]) -> nn.Module:
    """The function from the first of `nodes` to the last. It shares its layers with `traced`."""
    graph = fx.Graph()
    copies = {nodes[0]: graph.placeholder("given")}
    for node in nodes[1:]:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(copies[nodes[-1]])
    return fx.GraphModule(traced, graph).eval()
