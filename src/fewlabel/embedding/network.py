"""The backbone in torch, from 8-bit pixels to vectors."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.embedding.backbones import (
    ALEXNET,
    CLASS_AND_PATCHES,
    FC6,
    UNTRAINED,
    unfit_weights,
    weights_file,
)
from fewlabel.embedding.cache import Cache
from fewlabel.embedding.dinov2 import MIDDLE_BLOCK, N_BLOCKS
from fewlabel.embedding.libraries import import_timm
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.own_backbones import SmallVGG, alexnet_to_fc6
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Recipe
from fewlabel.progress import Progress


class Network(nn.Module):
    """Takes pixels of shape (n, size, size, 3). Preprocessing is inside, so it travels along."""

    backbone: Any
    mean: Tensor
    std: Tensor

    def __init__(self, recipe: Recipe, weights: Path | None) -> None:
        super().__init__()
        self.layer, self.with_patches = recipe.layer, bool(recipe.grid)
        self.backbone = SmallVGG() if weights is None else _load(recipe, weights)
        if self.layer == FC6 and recipe.backbone != ALEXNET:
            self.backbone.pre_logits = nn.Sequential(self.backbone.pre_logits.fc1, nn.ReLU())
        for name in ("mean", "std"):
            levels = 255 * torch.tensor(self.backbone.pretrained_cfg[name])
            self.register_buffer(name, levels.view(1, 3, 1, 1), persistent=False)
        tuned = {name: torch.tensor(values) for name, values in recipe.tuned.items()}
        if self.load_state_dict(tuned, strict=False).unexpected_keys:
            raise FewLabelError(f"The model's weights do not fit this timm's {recipe.backbone}.")
        self.eval()

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Any:
        images = self.normalised(pixels)
        if self.with_patches:
            (middle, _), (last, first) = self.backbone.get_intermediate_layers(
                images, [MIDDLE_BLOCK, N_BLOCKS - 1], return_prefix_tokens=True, norm=True
            )
            return torch.cat([first[:, 0], last.mean(dim=1)], dim=1), last, middle
        if self.layer != CLASS_AND_PATCHES:
            return self.backbone(images)
        tokens = self.backbone.forward_features(images)
        patches = tokens[:, self.backbone.num_prefix_tokens :]
        return torch.cat([tokens[:, 0], patches.mean(dim=1)], dim=1)


def load_network(
    recipe: Recipe, options: EmbeddingOptions, cache: Cache, progress: Progress
) -> Network:
    if recipe.weights == UNTRAINED:
        return Network(recipe, None)
    given = Path(options.weights) if options.weights else None
    return Network(recipe, weights_file(recipe, given, cache, progress))


def _load(recipe: Recipe, weights: Path) -> nn.Module:
    timm = import_timm()
    sized = {"img_size": recipe.shape} if recipe.layer == CLASS_AND_PATCHES else {}
    try:
        if recipe.backbone == ALEXNET:
            return alexnet_to_fc6(weights)
        # This reads safetensors, or torch files with `weights_only`, which runs no code.
        state = timm.models.load_state_dict(str(weights), weights_only=True)
        return timm.create_model(
            recipe.backbone,
            pretrained=True,
            pretrained_cfg_overlay={"state_dict": dict(state), "custom_load": False},
            num_classes=0,
            **sized,
        )
    except Exception as error:
        raise unfit_weights(weights, recipe, error) from error
