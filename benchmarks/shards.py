"""`label` on Parquet shards: on threads, and on one and two Ray workers of this machine."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from common import blended, keep_labels, measured, print_table, vector_sets, write_shards

N_ROWS, ADDRESS = 400_000, "127.0.0.2:6391"
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)
)


@contextmanager
def cluster(n_workers):
    # Without this file the head asks the clouds' metadata services which of them it runs on.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    host, port = ADDRESS.split(":")
    start = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", f"--port={port}"]
    start += [f"--node-ip-address={host}", f"--num-cpus={n_workers}", "--include-dashboard=false"]
    variables = os.environ | {"HOME": str(Path.cwd()), "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(start, stdout=subprocess.PIPE, text=True, env=variables) as head:
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield
        finally:
            head.terminate()


def labelled(name, *options):
    os.environ["FEWLABEL_CACHE"] = str(Path(name, "cache").absolute())
    return measured("label", "pool", "--labels", "given.csv", "-o", name, *options)


for _, X, truth in vector_sets(__doc__):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["RAY_TMPDIR"] = scratch
        vectors, classes = blended(X, truth, N_ROWS, np.random.default_rng(0))
        write_shards(Path("pool"), vectors.astype(np.float16), 16)
        given = np.flatnonzero(keep_labels(classes, 6, 0) != -1)
        Path("given.csv").write_text(
            "file_name,label\n" + "".join(f"{i},c{classes[i]}\n" for i in given)
        )
        table = [["Threads", labelled("threads")]]
        for n in (1, 2):
            with cluster(n):
                table.append([f"Ray, {n} of the cores", labelled(f"ray{n}", "--ray", ADDRESS)])
        os.chdir("..")
    print_table([f"{N_ROWS:,} rows", "Time, and the command's own memory"], table)
