"""Running the network quickly on each kind of device: OpenVINO on a CPU, torch on a GPU."""

import ctypes
import functools
import hashlib
import os
import platform
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.arrays import FloatArray, Pixels
from fewlabel.embedding.libraries import import_openvino
from fewlabel.embedding.options import Device
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing, sha256
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Recipe

if TYPE_CHECKING:
    from torch import nn

Runtime = Callable[[Pixels], FloatArray]
"""From pixels, shape (n, size, size, 3), to vectors. Several threads may call it at once."""

BATCH_SIZE = 32
_CPU_BATCH_SIZE = 2  # more no longer fit in a core's cache


def choose_device(wanted: str) -> Device:
    if wanted not in list(Device):
        raise FewLabelError(f'There is no device "{wanted}". Choose from {", ".join(Device)}.')
    if wanted == Device.CPU or (wanted == Device.AUTO and not _may_have_gpu()):
        return Device.CPU
    import torch

    present = {Device.CUDA: torch.cuda.is_available(), Device.MPS: torch.mps.is_available()}
    for device, available in present.items():
        if available and wanted in (device, Device.AUTO):
            return device
    if wanted != Device.AUTO:
        raise FewLabelError(f"torch finds no {wanted} device here. Use --device cpu.")
    return Device.CPU


def _may_have_gpu() -> bool:
    """Asking torch would cost seconds, on the very machines that have no use for it."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"))
    return False


def start_runtime(
    recipe: Recipe, network: Callable[[], "nn.Module"], device: Device, folder: Path, n_cores: int
) -> Runtime:
    """`network` is called only where `folder` holds no converted copy of it."""
    if device != Device.CPU:
        return TorchRuntime(network(), device)
    openvino = import_openvino()
    bits = _weight_bits() if recipe.rounded else None
    network_only = replace(recipe, rendering=Rendering(), rounded=False)
    identity = f"{network_only.to_json()} {bits} {openvino.__version__}"
    stem = hashlib.sha256(identity.encode()).hexdigest()[:16]
    for graph in folder.glob(f"{stem}-*.xml"):
        if graph.stem == f"{stem}-{_checksum(graph)}":
            return _openvino_runtime(graph, n_cores)
    module = network()
    if bits:
        from fewlabel.embedding.quantising import quantise

        quantise(module, recipe.size, bits)
    try:
        converted = _convert(module, recipe.size)
    except Exception:  # a few of timm's models use operations that OpenVINO lacks
        return TorchRuntime(module, device)
    return _openvino_runtime(_store(converted, folder, stem), n_cores)


def _weight_bits() -> int | None:
    """Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features() if platform.machine().lower() in ("x86_64", "amd64") else {}
    if features.get("avx512vnni") or features.get("avxvnni"):
        return 8
    return 7 if features.get("avx2") else None


def _convert(module: "nn.Module", size: int) -> Any:
    import torch

    openvino = import_openvino()
    example = torch.zeros(_CPU_BATCH_SIZE, size, size, 3, dtype=torch.uint8)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        return openvino.convert_model(module, example_input=example, input=list(example.shape))


def _checksum(graph: Path) -> str | None:
    """It goes into the file's name, because OpenVINO would run damaged weights without a word."""
    with suppress(FileNotFoundError):
        return sha256(graph)[:8] + sha256(graph.with_suffix(".bin"))[:8]
    return None


def _store(model: Any, folder: Path, stem: str) -> Path:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch:
        written = Path(scratch, "network.xml")
        try:
            import_openvino().save_model(model, written, compress_to_fp16=False)
        except RuntimeError:
            raise FewLabelError(f"Cannot write to {folder}. Make room on its disk.") from None
        graph = folder / f"{stem}-{_checksum(written)}.xml"
        for suffix in (".bin", ".xml"):
            with replacing(graph.with_suffix(suffix)) as partial:
                written.with_suffix(suffix).replace(partial)
    return graph


@functools.lru_cache(maxsize=1)
def _openvino_runtime(graph: Path, n_cores: int) -> Runtime:
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "NUM_STREAMS": str(n_cores),
        "INFERENCE_NUM_THREADS": n_cores,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = import_openvino().Core().compile_model(graph, "CPU", settings)
    # A first call from two threads at once can deadlock: one sets up OpenVINO's bindings and
    # waits for the GIL, which the other holds while it waits for that set-up.
    compiled(np.zeros(compiled.input().shape, np.uint8))

    def run(pixels: Pixels) -> FloatArray:
        request = compiled.create_infer_request()
        batches = _padded(pixels, _CPU_BATCH_SIZE).reshape(-1, _CPU_BATCH_SIZE, *pixels.shape[1:])
        return np.concatenate([request.infer(batch)[0] for batch in batches])[: len(pixels)]

    return run


def _padded(pixels: Pixels, size: int) -> Pixels:
    """Kernels are picked by shape. At one batch size, a vector depends on its own image only."""
    missing = -len(pixels) % size
    return np.pad(pixels, [(0, missing), *[(0, 0)] * 3]) if missing else pixels


class TorchRuntime:
    def __init__(self, module: "nn.Module", device: Device) -> None:
        self._module, self._device = module.to(device), device
        self._lock = threading.Lock()

    def __call__(self, pixels: Pixels) -> FloatArray:
        import torch

        on_gpu = self._device != Device.CPU
        batch = torch.from_numpy(_padded(pixels, BATCH_SIZE if on_gpu else 1))
        half = torch.autocast(self._device, torch.float16, enabled=on_gpu)
        with self._lock, torch.inference_mode(), half:
            return self._module(batch.to(self._device))[: len(pixels)].float().cpu().numpy()
