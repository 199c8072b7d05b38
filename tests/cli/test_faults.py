"""Real processes that are killed, run out of room, or get in each other's way."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support import (
    FEWLABEL,
    cached_vectors,
    copy_into,
    read_rows,
    run_command,
    wait_until,
    write_rows,
)

from fewlabel import Run, label, load


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Python would keep a compiled module that a limit on file size has cut short."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def edited(example, tmp_path):
    """The command that gives an edited table back, and the table of its undisturbed run."""
    label(example.vectors, example.table, out=tmp_path / "run")
    rows = read_rows(table := tmp_path / "run/labels.csv")
    next(row for row in rows if row["source"] == "predicted")["label"] = "my edit"
    write_rows(table, rows)
    label(example.vectors, out=shutil.copytree(table.parent, tmp_path / "undisturbed"))
    command = ["label", example.vectors, "--labels", table, "--out", tmp_path / "run"]
    return command, read_rows(tmp_path / "undisturbed/labels.csv")


def assert_whole(run):
    rows = read_rows(run / "labels.csv")
    assert len(rows) == 600
    assert "my edit" in {row["label"] for row in rows}
    assert load(run).classes
    with np.load(run / "scores.npz") as scores:
        assert len(scores["probabilities"]) == 600


def assert_recovers(command, expected, run):
    assert run_command(*command).returncode == 0
    assert read_rows(run / "labels.csv") == expected
    assert not list(run.glob(".*"))


def test_kills_while_writing(edited, tmp_path):
    (command, expected), run, rng = edited, tmp_path / "run", random.Random(0)
    for _ in range(2):
        seen, wanted = set(os.listdir(run)), len(os.listdir(run)) + rng.randint(1, 5)
        with subprocess.Popen([FEWLABEL, *command], stdout=subprocess.DEVNULL) as process:
            while len(seen) < wanted and process.poll() is None:
                seen.update(os.listdir(run))
            process.kill()
        assert_whole(run)
    assert_recovers(command, expected, run)


def test_a_full_disk(edited, tmp_path):
    command, expected = edited
    done = run_command(*command, preexec_fn=limit(resource.RLIMIT_FSIZE, 100_000))
    [line] = done.stderr.splitlines()
    assert (done.returncode, str(tmp_path / "run") in line) == (1, True)
    assert_whole(tmp_path / "run")
    assert_recovers(command, expected, tmp_path / "run")


def test_a_full_cache(example, fresh_cache, tmp_path):
    copy_into(tmp_path / "images", example.paths[:32])
    command = "embed", tmp_path / "images", "--out", tmp_path / "out.npz"
    done = run_command(*command, preexec_fn=limit(resource.RLIMIT_FSIZE, 50_000))
    [line] = done.stderr.splitlines()
    assert "FEWLABEL_CACHE" in line
    assert run_command(*command).returncode == 0
    assert_array_equal(np.load(tmp_path / "out.npz")["vectors"], example.embedded.vectors[:32])


def test_ctrl_c(example, fresh_cache, tmp_path):
    command = [FEWLABEL, "label", example.images, "--labels", example.table, "-o", tmp_path / "run"]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **interruptible) as process:
        wait_until(lambda: cached_vectors(fresh_cache))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "run/labels.csv").exists()
    assert len(Run(tmp_path / "run").labels) == 60


def test_two_runs_on_one_cache(example, fresh_cache, tmp_path):
    copy_into(tmp_path / "images", example.paths[:12])
    outs = [tmp_path / "a.npz", tmp_path / "b.npz"]
    processes = [subprocess.Popen([FEWLABEL, "embed", tmp_path / "images", "-o", o]) for o in outs]
    assert [process.wait() for process in processes] == [0, 0]
    for out in outs:
        assert_array_equal(np.load(out)["vectors"], example.embedded.vectors[:12])


def test_an_unwritable_folder_is_found_before_the_long_work(example, fresh_cache):
    done = run_command("label", example.images, "--labels", example.table, "--out", "/dev/null/run")
    assert (done.returncode, cached_vectors(fresh_cache)) == (2, 0)
    assert "Cannot write" in done.stderr


def test_input_past_the_limits_is_refused_in_little_memory_and_time(example, tmp_path):
    def capped():
        limit(resource.RLIMIT_DATA, 1_000_000_000)()
        limit(resource.RLIMIT_CPU, 30)()

    (tmp_path / "rows.csv").write_text("file_name,label\n" + "000.png,a\n" * 5_000_001)
    command = "label", example.vectors, "--labels", tmp_path / "rows.csv", "--out", tmp_path / "run"
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each reserves memory of its own
    assert (
        "limit of 5,000,000 rows" in run_command(*command, preexec_fn=capped, env=one_thread).stderr
    )
    (tmp_path / "images").mkdir()
    Image.new("1", (20_000, 20_000)).save(tmp_path / "images/huge.png")
    command = "embed", tmp_path / "images", "--out", tmp_path / "out.npz"
    assert "210 megapixels" in run_command(*command, preexec_fn=capped, env=one_thread).stderr


def test_a_script_with_no_main_guard(example, fresh_cache, tmp_path):
    copy_into(tmp_path / "images", example.paths[:3])
    (tmp_path / "script.py").write_text(
        "import fewlabel\nprint(len(fewlabel.embed('images').vectors))"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path) == b"3\n"
