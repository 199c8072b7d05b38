"""The stacked what-where autoencoder (Zhao et al. 2015), around an encoder in VGG's style."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.embedding.network import Network
from fewlabel.errors import FewLabelError

RECONSTRUCTION_WEIGHT = 0.2


class WhatWhere(nn.Module):
    """Pooling keeps what was seen. The decoder is told where, and rebuilds each stage's input."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        layers = getattr(network.backbone, "features", None)
        if not type(network.backbone).__name__.endswith("VGG") or layers is None:
            raise FewLabelError('autoencoder=True needs a VGG backbone, or "small_vgg".')
        pools = [i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
        self.network = network
        self.stages = [layers[start + 1 : end] for start, end in pairwise([-1, *pools])]
        self.decoder = nn.ModuleList(_mirror(s, rectify=i > 0) for i, s in enumerate(self.stages))

    def forward(self, pixels: Tensor) -> Tensor:
        """The mean squared error of the rebuilt picture, plus that of each stage between."""
        what, inputs, wheres = self.network.normalised(pixels), [], []
        for stage in self.stages:
            inputs.append(what)
            unpooled = stage(what)
            what, where = functional.max_pool2d(unpooled, 2, return_indices=True)
            wheres.append((where, unpooled.shape[2:]))
        losses = []
        for mirror, target, (where, shape) in reversed(
            [*zip(self.decoder, inputs, wheres, strict=True)]
        ):
            what = mirror(functional.max_unpool2d(what, where, (2, 2), output_size=shape))
            # Scaled, since a pretrained VGG's activations run into the hundreds.
            target = target.detach().float()
            losses.append(
                functional.mse_loss(what.float(), target) / (target.square().mean() + 1e-6)
            )
        return torch.stack(losses).sum()


def _mirror(stage: nn.Sequential, rectify: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for conv in reversed([layer for layer in stage if isinstance(layer, nn.Conv2d)]):
        layers += [nn.Conv2d(conv.out_channels, conv.in_channels, 3, padding=1)]
        layers += [nn.BatchNorm2d(conv.in_channels), nn.ReLU()]
    return nn.Sequential(*(layers if rectify else layers[:-2]))
