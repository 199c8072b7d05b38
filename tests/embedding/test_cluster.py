"""A real cluster of two nodes on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support import FEWLABEL, cached_vectors, read_rows, run_command, wait_until

from fewlabel import label


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill_all(node):
    for process in [*node.children(recursive=True), node]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def cluster(fresh_cache, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray to loopback
    address, nodes = f"127.0.0.1:{(port := free_port())}", []
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
    start += ["--node-ip-address=127.0.0.1", "--num-cpus=1", "--object-store-memory=200000000"]
    with ExitStack() as stack:
        for role in (
            ["--head", f"--port={port}", "--include-dashboard=false"],
            [f"--address={address}"],
        ):
            environment = os.environ | {"PYTHONUNBUFFERED": "1"}
            node = psutil.Popen([*start, *role], stdout=subprocess.PIPE, text=True, env=environment)
            stack.callback(kill_all, node)
            assert any("Ray runtime started" in line for line in node.stdout)
            nodes.append(node)
        yield address, nodes


def test_a_killed_worker_loses_and_repeats_no_row(example, cluster, fresh_cache, tmp_path):
    (address, nodes), out = cluster, tmp_path / "cluster"

    def workers():
        return [p for p in nodes[1].children(recursive=True) if "_Worker" in " ".join(p.cmdline())]

    command = [FEWLABEL, "label", example.images, "--labels", example.table, "-o", out]
    with subprocess.Popen([*command, "--ray", address]) as process:
        wait_until(lambda: cached_vectors(fresh_cache) > 100 and workers())
        assert cached_vectors(fresh_cache) < 600
        workers()[0].kill()
    assert process.returncode == 0
    label(example.vectors, example.table, out=tmp_path / "local")
    on_cluster, local = (read_rows(tmp_path / name / "labels.csv") for name in ("cluster", "local"))
    assert [row["file_name"] for row in on_cluster] == sorted(example.truth)
    assert sum(a["label"] == b["label"] for a, b in zip(on_cluster, local, strict=True)) >= 594


def test_no_cluster_gets_one_line(example, tmp_path):
    done = run_command(
        "embed", example.images, "-o", tmp_path / "v.npz", "--ray", f"127.0.0.1:{free_port()}"
    )
    [line] = done.stderr.splitlines()
    assert "No Ray cluster answers" in line
