"""The backbones that timm lacks."""

from pathlib import Path

import torch
from torch import Tensor, nn

from fewlabel.embedding.libraries import import_timm

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class SmallVGG(nn.Module):
    """An encoder that two cores can train from nothing, on pictures of 64 pixels."""

    pretrained_cfg = _IMAGENET

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            for n_in, n_out in ((3, 16), (16, 32), (32, 64), (64, 128)):
                conv = nn.Conv2d(n_in, n_out, 3, padding=1, bias=False)
                self.features.extend([conv, nn.BatchNorm2d(n_out), nn.ReLU(), nn.MaxPool2d(2)])

    def forward(self, images: Tensor) -> Tensor:
        return self.features(images).mean(dim=(2, 3))


def alexnet_to_fc6(weights: Path) -> nn.Module:
    from torchvision.models import AlexNet

    model = AlexNet()
    model.load_state_dict(import_timm().models.load_state_dict(str(weights), weights_only=True))
    model.classifier, model.pretrained_cfg = model.classifier[:3], _IMAGENET
    return model
