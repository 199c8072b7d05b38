"""A real cluster of two nodes on loopback."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow.parquet as pq
import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from pools import first_of_each_class, sample_few, write_pool
from support import (
    FEWLABEL,
    cached_vectors,
    copy_into,
    free_port,
    read_rows,
    run_command,
    wait_until,
)

from fewlabel import label
from fewlabel.cli.app import main
from fewlabel.embedding.libraries import import_ray
from fewlabel.files.vectors import Embeddings
from fewlabel.progress import Progress
from fewlabel.shards.store import vectors_in


def kill_all(node):
    for process in [*node.children(recursive=True), node]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def busy_workers(nodes):
    running = psutil.process_iter(["cmdline"])  # which passes over those that end meanwhile
    ours = {child.pid for node in nodes for child in node.children(recursive=True)}
    titles = ((p, " ".join(p.info["cmdline"] or ())) for p in running if p.pid in ours)
    return [process for process, title in titles if "fewlabel_task" in title]


@pytest.fixture(scope="module")
def lasting_patches():
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield monkeypatch


@pytest.fixture(scope="module")
def cluster(use_new_cache, lasting_patches, tmp_path_factory):
    monkeypatch, tmp_path = lasting_patches, tmp_path_factory.mktemp("cluster")
    cache = use_new_cache(tmp_path / "cache", monkeypatch)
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
        stack.callback(import_ray().shutdown)
        yield address, nodes, cache


def test_a_wrong_token_is_named(example, cluster, tmp_path):
    command = "embed", example.images, "--ray", cluster[0], "-o", tmp_path / "v.npz"
    refused = run_command(*command, env=os.environ | {"RAY_AUTH_TOKEN": "another"})
    assert refused.returncode == 2
    assert "RAY_AUTH_TOKEN" in refused.stderr.splitlines()[-1]


def test_a_killed_worker_loses_and_repeats_no_row(example, cluster, tmp_path):
    (address, nodes, fresh_cache), images = cluster, tmp_path / "images"
    names = [path.name for path in copy_into(images, example.paths[:128])]
    command = ["label", images, "--labels", example.table, "--ray", address, "-o", tmp_path / "ray"]
    with subprocess.Popen([FEWLABEL, *command]) as process:
        wait_until(lambda: cached_vectors(fresh_cache) and len(busy_workers(nodes)) == 2)
        assert cached_vectors(fresh_cache) < len(names)
        busy_workers(nodes)[-1].kill()
    assert process.returncode == 0
    Embeddings(names, example.embedded.vectors[:128]).save(tmp_path / "local.npz")
    local = label(tmp_path / "local.npz", example.table)
    on_cluster = [row for row in read_rows(tmp_path / "ray/labels.csv") if row["predicted"]]
    assert [row["file_name"] for row in on_cluster] == names
    assert sum(local.labels == [row["label"] for row in on_cluster]) >= 126


def test_workers_write_their_own_shards_of_vectors(example, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("fewlabel.shards.imaging._FEWEST_PER_SHARD", 8)
    copy_into(images := tmp_path / "images", example.paths[:24])
    out = tmp_path / "vectors.parquet"
    assert main(["embed", str(images), "--out", str(out), "--ray", cluster[0]]) == 0
    assert len(list(out.iterdir())) == 3
    cosines = (vectors_in(pq.read_table(out)) * example.embedded.vectors[:24]).sum(axis=1)
    assert cosines.min() > 0.999


def test_a_worker_killed_while_labelling_shards_changes_no_cell(cluster, tmp_path, monkeypatch):
    (address, nodes, _), killed = cluster, []

    class Killing(Progress):
        def advance(self, stage, done=0, total=None):
            if stage == "Labelling" and 0 < done < total and not killed:
                killed.extend(busy_workers(nodes)[:1])
                for worker in killed:
                    worker.kill()

    sample_few(monkeypatch)
    names, _, truth = write_pool(tmp_path / "pool", [10_000] * 3, n_files=16, noise=1.5)
    given = first_of_each_class(names, truth, 5)
    on_ray = label(tmp_path / "pool", given, out=tmp_path / "ray", ray=address, progress=Killing())
    assert killed
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))  # so that it samples for itself
    alone = label(tmp_path / "pool", given, out=tmp_path / "alone")
    assert pq.read_table(tmp_path / "ray/labels.parquet") == pq.read_table(
        tmp_path / "alone/labels.parquet"
    )
    assert on_ray.summary == alone.summary


def test_no_cluster_gets_one_line(example, tmp_path):
    done = run_command(
        "embed", example.images, "-o", tmp_path / "v.npz", "--ray", f"127.0.0.1:{free_port()}"
    )
    [line] = done.stderr.splitlines()
    assert "No Ray cluster answers" in line
