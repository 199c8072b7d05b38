"""The first import of libraries that may be missing, or would report their use over the network."""

import os
import sys
from importlib.util import find_spec
from types import ModuleType

from fewlabel.errors import missing_extra

# Read when huggingface_hub is first imported, which timm does.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # torch's ONNX export may import ONNX Runtime

_SECONDS_IN_A_DAY = 86_400


def import_torch(need: str) -> ModuleType:
    """`need` says what for, should the extra be missing."""
    if not all(map(find_spec, ("torch", "timm"))):
        raise missing_extra(need, "torch")
    import torch

    return torch


def import_timm(need: str = "This backbone") -> ModuleType:
    import_torch(need)
    import timm

    return timm


def import_hub() -> ModuleType:
    import huggingface_hub
    from huggingface_hub import constants

    # People ask for no limit with a huge number, which overflows in the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _SECONDS_IN_A_DAY)
    return huggingface_hub


def import_openvino() -> ModuleType:
    # OpenVINO has no switch for the event that it sends on import, but where its telemetry
    # package cannot be imported it uses a stub. None in `sys.modules` makes that import fail.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def import_ray() -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # fewlabel words failures itself
    try:
        import ray
    except ImportError:
        raise missing_extra("--ray", "ray") from None
    return ray
