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
from fewlabel.embedding.devices import has_half_precision, processor_features
from fewlabel.embedding.libraries import import_openvino
from fewlabel.embedding.options import Device
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing, sha256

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

    def started(is_rounded: bool) -> Runtime:
        # With no hint OpenVINO computes in f16 on ARM, and in bf16 on newer x86.
        precision = (
            {} if is_rounded and has_half_precision() else {"INFERENCE_PRECISION_HINT": "f32"}
        )
        made_for = identity, precision, import_openvino().__version__, sorted(processor_features())
        stem = hashlib.sha256(repr(made_for).encode()).hexdigest()[:16]
        # The checksum is in the name, because OpenVINO would run damaged weights without a word.
        whole = (p for p in folder.glob(f"{stem}-*.blob") if p.stem == f"{stem}-{sha256(p)[:16]}")
        path = next(whole, None) or _compile(convert(), precision, folder, stem)
        return _running(path, n_cores, 1 if together else n_cores, *precision.items())

    return WithoutOverflow(started(rounded), (lambda: started(False)) if rounded else None)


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


def _compile(model: Any, settings: dict[str, str], folder: Path, stem: str) -> Path:
    """A compiled network starts in a third of the time that compiling it takes."""
    content = (
        import_openvino().Core().compile_model(model, "CPU", settings).export_model().getbuffer()
    )
    folder.mkdir(exist_ok=True)
    with replacing(
        path := folder / f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.blob"
    ) as partial:
        partial.write_bytes(content)
    return path


@functools.lru_cache(maxsize=3)
def _running(path: Path, n_cores: int, n_streams: int, *precision: tuple[str, str]) -> Runtime:
    settings = {
        "NUM_STREAMS": str(n_streams),
        "INFERENCE_NUM_THREADS": n_cores,
        "ENABLE_CPU_PINNING": False,
    }
    openvino = import_openvino()
    content = openvino.Tensor(np.fromfile(path, np.uint8))
    compiled = openvino.Core().import_model(content, "CPU", settings | dict(precision))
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
        outputs = module(batch.to(device))
        several = outputs if isinstance(outputs, tuple) else [outputs]
        return [output[: len(pixels)].float().cpu().numpy() for output in several]
