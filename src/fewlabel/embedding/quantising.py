"""The default backbone with 8-bit products, which x86 processors do two to four times as fast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import Tensor, nn

# SmoothQuant (Xiao et al. 2023): how much of a channel's range moves from input to weights.
# After the activation, which channels fire depends on the picture, so less is read into them.
_MIGRATION, _MIGRATION_AFTER_ACTIVATION = 0.6, 0.45
_HEADROOM = 1.1


class _Linear8(nn.Module):
    """Rounds as 8-bit arithmetic does, in the pattern that OpenVINO replaces by that arithmetic."""

    def __init__(
        self,
        linear: nn.Linear,
        inputs: Tensor,
        bits: int,
        migration: float,
        before: Sequence[Tensor] = (),
    ) -> None:
        super().__init__()
        ranges = (
            inputs.abs().amax(dim=0).clamp(min=1e-3),
            linear.weight.abs().amax(dim=0).clamp(min=1e-5),
        )
        scale = ranges[0] ** migration / ranges[1] ** (1 - migration)
        # Where parameters `before` make the input, dividing those costs nothing at run time.
        self.shrink = None if before else 1 / scale
        for parameter in before:
            parameter.div_(scale.view(-1, *[1] * (parameter.ndim - 1)))
        scaled, weights = inputs / scale, linear.weight * scale
        low, high = _HEADROOM * float(scaled.min()), _HEADROOM * float(scaled.max())
        self.step, self.zero = (high - low) / 255, round(-255 * low / (high - low))
        self.weight_steps = weights.abs().amax(dim=1, keepdim=True).clamp(min=1e-9) / (
            2 ** (bits - 1) - 1
        )
        self.weights, self.bias = (weights / self.weight_steps).round().to(torch.int8), linear.bias
        # Without VNNI, OpenVINO's 8-bit matrix product is slower than its float one, while its
        # 8-bit convolution over single pixels, which is the same arithmetic, is twice as fast.
        if bits < 8:
            self.weights = self.weights[..., None, None].clone()
            self.weight_steps = self.weight_steps[..., None, None].clone()

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = inputs if self.shrink is None else inputs * self.shrink
        rounded = torch.fake_quantize_per_tensor_affine(scaled, self.step, self.zero, 0, 255)
        weights = self.weights.float() * self.weight_steps
        if weights.ndim == 2:
            return nn.functional.linear(rounded, weights, self.bias)
        as_pixels = rounded[:, None].permute(0, 3, 1, 2)
        return nn.functional.conv2d(as_pixels, weights, self.bias).permute(0, 2, 3, 1).flatten(1, 2)


@torch.no_grad()
def quantise(network: Any, size: int, weight_bits: int) -> None:
    """Ranges come from two fixed photographs, so that no vector depends on the user's others."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, inputs: seen.update({layer: inputs[0].flatten(0, 1)})
        )
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]
    network(_calibration_pictures(size))
    for hook in hooks:
        hook.remove()
    for block in network.backbone.blocks:
        attention, mlp = block.attn, block.mlp
        attention.fused_attn = False  # OpenVINO fuses the plain form better
        values = [p[-attention.proj.in_features :] for p in attention.qkv.parameters()]
        for parent, name, before in (
            (attention, "proj", values),
            (attention, "qkv", [*block.norm1.parameters()]),
            (mlp, "fc1", [*block.norm2.parameters()]),
        ):
            layer = getattr(parent, name)
            setattr(parent, name, _Linear8(layer, seen[layer], weight_bits, _MIGRATION, before))
        mlp.fc2 = _Linear8(mlp.fc2, seen[mlp.fc2], weight_bits, _MIGRATION_AFTER_ACTIVATION)


def _calibration_pictures(size: int) -> Tensor:
    rng, crops = np.random.default_rng(0), []
    for photograph in load_sample_images().images:
        for side in (420, 200, 100, 40):
            top, left = rng.integers(np.subtract(photograph.shape[:2], side))
            crop = Image.fromarray(photograph[top : top + side, left : left + side])
            crops.append(np.asarray(crop.resize((size, size))))
    return torch.tensor(np.stack(crops))
