"""The main job, from an empty cache, in the environment that `pip install .` gives."""

import os
import subprocess

import pytest
from support import copy_into

JOB = """
import importlib.util, sys, fewlabel
from fewlabel.cli.app import main
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("timm")
assert main(["label", "images", "--labels", "given.csv", "--out", "run"]) == 0
assert main(["export", "run", "--to", "onnx", "--out", "model.onnx"]) == 0
assert fewlabel.load("run").answer(open("images/000.png", "rb").read()).label == "0"
for option in ("--backbone=resnet18", "--method=cospace", "--device=cuda", "--ray=auto"):
    assert main(["label", "more", "--labels", "given.csv", "--out", "other", option]) == 2
"""


@pytest.mark.skipif("FEWLABEL_TEST_PLAIN" not in os.environ, reason="`tasks.py test` sets it up")
def test_the_main_job_needs_no_extra_and_each_extra_is_named(example, tmp_path):
    copy_into(tmp_path / "images", example.paths[:12])
    copy_into(tmp_path / "more", example.paths[:2] + example.paths[20:22])
    (tmp_path / "given.csv").write_text("000.png,0\n001.png,1\n")
    done = subprocess.run(
        [os.environ["FEWLABEL_TEST_PLAIN"], "-c", JOB],
        cwd=tmp_path,
        env=os.environ | {"FEWLABEL_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count('pip install ".[torch]"') == 3
    assert 'pip install ".[ray]"' in done.stderr
