"""What goes wrong below us: numbers, devices, the cache and the hub."""

import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from fewlabel import FewLabelError, embed
from fewlabel.cli.app import main
from fewlabel.embedding import backbones, decoding, devices
from fewlabel.embedding.libraries import import_hub
from fewlabel.embedding.options import Device
from fewlabel.embedding.runtimes import WithoutOverflow
from fewlabel.progress import SILENT


def test_a_picture_that_overflows_half_precision_is_computed_in_full():
    def squared(dtype):
        return lambda pixels: [(pixels.astype(dtype).sum(axis=1) ** 2).astype("f4")]

    pixels = np.array([[[1], [2]], [[200], [200]]], np.uint8)
    with np.errstate(over="ignore"):
        assert_array_equal(
            WithoutOverflow(squared("f2"), lambda: squared("f4"))(pixels)[0], [[9], [160_000]]
        )
        with pytest.raises(FewLabelError, match="NaN or infinity"):
            WithoutOverflow(squared("f2"), None)(pixels)


def test_a_card_too_old_for_torch_is_a_note_or_one_line(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider ...")

    monkeypatch.setattr(devices, "_gpu_present", lambda: Device.CUDA)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    notes = []
    assert devices.choose_device("auto", SimpleNamespace(note=notes.append)) == "cpu"
    assert "no kernel image" in notes[0]
    with pytest.raises(FewLabelError, match=r"^[^\n]*older CUDA build[^\n]*$"):
        devices.choose_device("cuda")


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory.")])
def test_running_out_of_memory_is_one_line(example, fresh_cache, monkeypatch, capsys, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("fewlabel.embedding.embedder.as_stored", fail)
    assert main(["embed", str(example.images), "--out", str(fresh_cache / "v.npz")]) == 1
    assert "Out of memory" in capsys.readouterr().err


def test_damage_anywhere_in_the_cache_changes_nothing(example, fresh_cache):
    paths, file = example.paths[:40], fresh_cache / "vectors-1.sqlite"
    expected = embed(paths)
    with closing(sqlite3.connect(file)) as db:
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'files'")
        [(size,)] = db.execute("PRAGMA page_size")
    whole = file.read_bytes()
    inside_values = [
        expected.vectors[7].astype("<f2").tobytes(),
        bytes.fromhex(expected.digests[7]),
    ]
    for start, length in [*((whole.index(v), 2) for v in inside_values), ((root - 1) * size, size)]:
        file.write_bytes(whole[:start] + b"\x7b" * length + whole[start + length :])
        again = embed(paths)
        assert (again.skipped, again.digests) == ({}, expected.digests)
        assert_array_equal(again.vectors, expected.vectors)


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [(401, "GatedRepo", "gated.*HF_TOKEN"), (404, "RepoNotFound", "has no")],
)
def test_a_gated_or_missing_model_is_no_network_problem(status, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/timm/model/resolve/main/model.safetensors"
        with pytest.raises(FewLabelError, match=message), backbones._downloading(url, SILENT):
            import_hub().get_hf_file_metadata(url, timeout=30)


def test_decoding_in_processes_gives_the_same(example, fresh_cache, monkeypatch):
    monkeypatch.setattr(decoding, "_CORES_WORTH_PROCESSES", 0)
    monkeypatch.setattr(decoding, "_IMAGES_WORTH_PROCESSES", 0)
    embedded = embed([*example.paths[:3], b"no image"])
    assert list(embedded.skipped) == ["3"]
    assert_array_equal(embedded.vectors, example.embedded.vectors[:3])
