"""A real cluster of two nodes on loopback."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from support import FEWLABEL, cached_vectors, copy_into, read_rows, run_command, wait_until

from fewlabel import label
from fewlabel.files.vectors import Embeddings


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill_all(node):
    for process in [*node.children(recursive=True), node]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def cluster(fresh_cache, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Without this file the head asks the clouds' metadata services which of them it runs on.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "PYTHONUNBUFFERED": "1",
    }
    # Ray would replace 127.0.0.1 by the machine's outer address.
    address, nodes = f"127.0.0.2:{(port := free_port())}", []
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
    start += ["--num-cpus=1", "--object-store-memory=200000000"]
    with ExitStack() as stack:
        # Not under `tmp_path`, which is too long for the names of sockets.
        environment["RAY_TMPDIR"] = stack.enter_context(
            TemporaryDirectory(ignore_cleanup_errors=True)
        )
        monkeypatch.setenv("RAY_TMPDIR", environment["RAY_TMPDIR"])
        for role in (
            [
                "--node-ip-address=127.0.0.2",
                "--head",
                f"--port={port}",
                "--include-dashboard=false",
            ],
            ["--node-ip-address=127.0.0.3", f"--address={address}"],
        ):
            node = psutil.Popen([*start, *role], stdout=subprocess.PIPE, text=True, env=environment)
            stack.callback(kill_all, node)
            assert any("Ray runtime started" in line for line in node.stdout)
            nodes.append(node)
        yield address, nodes


def test_a_killed_worker_loses_and_repeats_no_row(example, cluster, fresh_cache, tmp_path):
    (address, nodes), images = cluster, tmp_path / "images"
    names = [path.name for path in copy_into(images, example.paths[:256])]
    command = ["label", images, "--labels", example.table, "--ray", address, "-o", tmp_path / "ray"]
    refused = run_command(*command, env=os.environ | {"RAY_AUTH_TOKEN": "another"})
    assert refused.returncode == 2
    assert "RAY_AUTH_TOKEN" in refused.stderr.splitlines()[-1]

    def workers():
        running = psutil.process_iter(["cmdline"])  # which passes over those that end meanwhile
        ours = {child.pid for node in nodes for child in node.children(recursive=True)}
        return [
            p
            for p in running
            if p.pid in ours and "fewlabel_task" in " ".join(p.info["cmdline"] or ())
        ]

    with subprocess.Popen([FEWLABEL, *command]) as process:
        wait_until(lambda: cached_vectors(fresh_cache) and len(workers()) == 2)
        assert cached_vectors(fresh_cache) < len(names)
        workers()[-1].kill()
    assert process.returncode == 0
    Embeddings(names, example.embedded.vectors[:256]).save(tmp_path / "local.npz")
    local = label(tmp_path / "local.npz", example.table)
    on_cluster = [row for row in read_rows(tmp_path / "ray/labels.csv") if row["predicted"]]
    assert [row["file_name"] for row in on_cluster] == names
    assert sum(local.labels == [row["label"] for row in on_cluster]) >= 254


def test_no_cluster_gets_one_line(example, tmp_path):
    done = run_command(
        "embed", example.images, "-o", tmp_path / "v.npz", "--ray", f"127.0.0.1:{free_port()}"
    )
    [line] = done.stderr.splitlines()
    assert "No Ray cluster answers" in line
