"""Which device runs the network, and what this processor can do."""

import ctypes
import os
import platform
import sys
from contextlib import suppress
from functools import cache

from fewlabel.embedding.libraries import import_torch
from fewlabel.embedding.options import Device
from fewlabel.errors import FewLabelError
from fewlabel.progress import SILENT, Progress


def choose_device(wanted: str, progress: Progress = SILENT) -> Device:
    """A GPU that is present and cannot be used is an error if it was asked for, else a note."""
    if wanted not in list(Device):
        raise FewLabelError(f'There is no device "{wanted}". Choose from {", ".join(Device)}.')
    device = _gpu_present() if wanted == Device.AUTO else Device(wanted)
    if device == Device.CPU:
        return device
    try:
        _require_working(device)
    except FewLabelError as error:
        if wanted != Device.AUTO:
            raise
        progress.note(f"The network runs on the CPU. {error}")
        return Device.CPU
    return device


def _gpu_present() -> Device:
    """Asking torch would cost seconds, on the very machines that have no use for it."""
    if sys.platform == "darwin":
        return Device.MPS if platform.machine() == "arm64" else Device.CPU
    with suppress(OSError):
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        return Device.CUDA if driver.cuInit(0) == 0 else Device.CPU
    return Device.CPU


def _require_working(device: Device) -> None:
    torch = import_torch("A GPU")
    if device == Device.CUDA and not torch.version.cuda:
        raise FewLabelError(
            "This torch was built without CUDA. Install one with it from pytorch.org."
        )
    if not getattr(torch, device).is_available():
        raise FewLabelError(f"torch finds no {device} device here. Check its driver.")
    try:  # torch calls a card available even where it has no kernels for one so old
        (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise FewLabelError(
            f"torch cannot compute on this GPU ({cause}). An old card needs an older CUDA build "
            "from pytorch.org."
        ) from None


@cache
def processor_features() -> frozenset[str]:
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    features = {name for name, has in get_host_cpu_features().items() if has} if is_x86 else set()
    # oneDNN's own switch, by which a benchmark can stand in for an older processor.
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        features &= {"avx2"}
    return frozenset({*features, get_host_cpu_name()})


def weight_bits() -> int | None:
    """Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow."""
    if processor_features() & {"avx512vnni", "avxvnni"}:
        return 8
    return 7 if "avx2" in processor_features() else None


def has_half_precision() -> bool:
    """ARM has f16, and of x86 processors only newer ones have bf16."""
    return "avx2" not in processor_features() or "avx512bf16" in processor_features()
