"""Running a network quickly on each kind of device: OpenVINO on a CPU, torch on a GPU."""

import functools
import hashlib
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fewlabel.arrays import FloatArray, Pixels
from fewlabel.embedding.libraries import import_openvino
from fewlabel.embedding.options import Device
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing, scratch_folder, sha256

if TYPE_CHECKING:
    from torch import nn

BATCH_SIZE = 32


class Runtime(Protocol):
    def __call__(self, pixels: Pixels, /) -> list[FloatArray]:
        """From shape (n, height, width, 3) to the network's outputs, which are finite.

        Several threads may call it at once.
        """


class WithoutOverflow:
    """Half precision overflows on some pictures. Those are computed again in full precision."""

    def __init__(self, quick: Runtime, exact: Callable[[], Runtime] | None) -> None:
        self._quick, self._exact = quick, exact and functools.cache(exact)

    def __call__(self, pixels: Pixels) -> list[FloatArray]:
        outputs = self._quick(pixels)
        if len(rows := _not_finite(outputs)) and self._exact:
            for output, mended in zip(outputs, self._exact()(pixels[rows]), strict=True):
                output[rows] = mended
            rows = _not_finite(outputs)
        if len(rows):
            raise FewLabelError(
                "The network gives NaN or infinity. Check --weights and --backbone."
            )
        return outputs


def _not_finite(outputs: list[FloatArray]) -> np.ndarray:
    finite = [np.isfinite(output.reshape(len(output), -1)).all(axis=1) for output in outputs]
    return np.flatnonzero(~np.all(finite, axis=0))


def on_openvino(
    identity: str,
    convert: Callable[[], Any],
    folder: Path,
    rounded: bool,
    n_cores: int,
    together: bool = False,
) -> Runtime:
    """`convert` makes OpenVINO's model, and is called only where `folder` holds no copy of it.

    With `together` all cores work on each image, and otherwise each on its own.
    """
    stem = hashlib.sha256(f"{identity} {import_openvino().__version__}".encode()).hexdigest()[:16]
    whole = (g for g in folder.glob(f"{stem}-*.xml") if g.stem == f"{stem}-{_checksum(g)}")
    graph = next(whole, None) or _store(convert(), folder, stem)
    compiled = functools.partial(_compiled, graph, n_cores, 1 if together else n_cores)
    return WithoutOverflow(compiled(rounded), (lambda: compiled(False)) if rounded else None)


def from_torch(module: "nn.Module", size: int) -> Any:
    import torch

    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        try:
            return import_openvino().convert_model(module, example, list(example.shape))
        except Exception as error:  # a few of timm's models use operations that OpenVINO lacks
            raise NotImplementedError from error


def for_module(
    identity: str,
    module: Callable[[], "nn.Module"],
    size: int,
    device: Device,
    folder: Path,
    rounded: bool,
    n_cores: int,
    together: bool = False,
) -> Runtime:
    """A torch module, which on a CPU is needed only to make the copy in `folder`."""
    module = functools.cache(module)
    if device == Device.CPU:
        with suppress(NotImplementedError):
            return on_openvino(
                identity, lambda: from_torch(module(), size), folder, rounded, n_cores, together
            )
    lock, halves = threading.Lock(), rounded and device != Device.CPU
    in_torch = functools.partial(_in_torch, module().to(device), device, lock)
    exact = functools.partial(in_torch, False)
    return WithoutOverflow(functools.partial(in_torch, halves), (lambda: exact) if halves else None)


def _checksum(graph: Path) -> str | None:
    """It goes into the file's name, because OpenVINO would run damaged weights without a word."""
    with suppress(FileNotFoundError):
        return sha256(graph)[:8] + sha256(graph.with_suffix(".bin"))[:8]
    return None


def _store(model: Any, folder: Path, stem: str) -> Path:
    folder.mkdir(exist_ok=True)
    with scratch_folder(folder) as scratch:
        written = scratch / "network.xml"
        try:
            import_openvino().save_model(model, written, compress_to_fp16=False)
        except RuntimeError:
            raise FewLabelError(f"Cannot write to {folder}. Make room on its disk.") from None
        graph = folder / f"{stem}-{_checksum(written)}.xml"
        for suffix in (".bin", ".xml"):
            with replacing(graph.with_suffix(suffix)) as partial:
                written.with_suffix(suffix).replace(partial)
    return graph


@functools.lru_cache(maxsize=3)
def _compiled(graph: Path, n_cores: int, n_streams: int, rounded: bool) -> Runtime:
    settings = {
        "NUM_STREAMS": str(n_streams),
        "INFERENCE_NUM_THREADS": n_cores,
        "ENABLE_CPU_PINNING": False,
    }
    if not rounded:  # with no hint it computes in f16 on ARM, and in bf16 on newer x86
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    compiled = import_openvino().Core().compile_model(graph, "CPU", settings)
    local, first_call, was_called = threading.local(), threading.Lock(), threading.Event()

    def infer(picture: Pixels) -> tuple[FloatArray, ...]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return local.request.infer(picture[None]).to_tuple()

    def run(pixels: Pixels) -> list[FloatArray]:
        results = []
        # A first call from two threads at once can deadlock: one sets up OpenVINO's bindings and
        # waits for the GIL, which the other holds while it waits for that set-up.
        with first_call:
            if not was_called.is_set():
                results.append(infer(pixels[0]))
                was_called.set()
        results += map(infer, pixels[len(results) :])
        return [np.concatenate(output) for output in zip(*results, strict=True)]

    return run


def _in_torch(
    module: "nn.Module", device: Device, lock: threading.Lock, halves: bool, pixels: Pixels
) -> list[FloatArray]:
    import torch

    # Kernels are picked by shape. At one batch size, a vector depends on its own image only.
    missing = -len(pixels) % BATCH_SIZE if device != Device.CPU else 0
    batch = torch.from_numpy(np.pad(pixels, [(0, missing), *[(0, 0)] * 3]))
    # cuDNN would otherwise multiply float32 with 10 bits, as TF32.
    full = torch.backends.cudnn.flags(enabled=True, allow_tf32=halves)
    with lock, torch.inference_mode(), torch.autocast(device, torch.float16, enabled=halves), full:
        return [module(batch.to(device))[: len(pixels)].float().cpu().numpy()]
