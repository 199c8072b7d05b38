"""Which device runs the network, and what this processor can do."""

import ctypes
import os
import platform
import sys
from contextlib import suppress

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


def weight_bits() -> int | None:
    """Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features() if platform.machine().lower() in ("x86_64", "amd64") else {}
    # oneDNN's own switch, by which a benchmark can stand in for an older processor.
    has_vnni = features.get("avx512vnni") or features.get("avxvnni")
    if has_vnni and os.environ.get("ONEDNN_MAX_CPU_ISA") != "AVX2":
        return 8
    return 7 if features.get("avx2") else None
