"""What a user can choose about embedding. It imports nothing heavy, since `--help` needs it."""

import os
from dataclasses import dataclass
from enum import StrEnum

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"


def is_default_backbone(name: str) -> bool:
    return name.removeprefix("timm/") in (DEFAULT_BACKBONE, DEFAULT_BACKBONE.partition(".")[0])


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


@dataclass(frozen=True)
class EmbeddingOptions:
    """The keyword arguments that `embed`, `label` and the like share.

    Attributes
    ----------
    backbone : str
        Any timm model name. `vgg16` gives the fc6 layer, as in Gu (2020).
    weights : path, optional
        A file with the backbone's weights, in place of the download.
    device : {"auto", "cpu", "cuda", "mps"}
    value_range : (low, high), optional
        The values shown as black and white in files of over 8 bits. By default each file's own.
    bands : (red, green, blue), optional
        The bands of TIFF files to show, counted from 1.
    exact : bool
        Compute in float32, with no 8- or 16-bit products. That takes two to five times as long.
    ray : str, optional
        The address of a Ray cluster to work on. Its machines must see the images at the same path.
    """

    backbone: str = DEFAULT_BACKBONE
    weights: str | os.PathLike[str] | None = None
    device: str = Device.AUTO
    value_range: tuple[float, float] | None = None
    bands: tuple[int, int, int] | None = None
    exact: bool = False
    ray: str | None = None
    grid: tuple[int, int] | None = None
    """Set by a run that looks at patches. Its vectors are then `details.Records`."""
