"""Real processes, in which any use of the network is logged and stopped before it happens."""

import os

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from support import copy_into, run_command

GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("no network")

sys.addaudithook(guard)
"""


@pytest.fixture
def offline(tmp_path):
    """A first-time user's environment. Under `CI`, libraries would keep quiet of themselves."""
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    (tmp_path / "home").mkdir()
    (tmp_path / "network.log").touch()
    return {
        **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ},
        "USERPROFILE": str(tmp_path / "home"),
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": str(tmp_path),
        "NETWORK_LOG": str(tmp_path / "network.log"),
    }


def test_with_cached_weights_a_first_run_makes_no_request(example, offline, tmp_path):
    for name, paths in (("a", slice(0, 2)), ("b", slice(2, 4)), ("", slice(4, 8))):
        copy_into(tmp_path / "images" / name, example.paths[paths])
    environment = offline | {"HF_HUB_CACHE": HF_HUB_CACHE}
    done = run_command("label", tmp_path / "images", "--out", tmp_path / "run", env=environment)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "network.log").read_text() == ""
    assert not (tmp_path / "home" / "intel").exists()  # where OpenVINO's telemetry keeps its id


def test_without_weights_one_line_says_what_to_copy(example, offline, tmp_path):
    done = run_command("embed", example.images, "--out", tmp_path / "out.npz", env=offline)
    assert done.returncode == 2
    [line] = [line for line in done.stderr.splitlines() if not line.startswith("Downloading")]
    assert "model.safetensors" in line
    assert "--weights FILE" in line
    assert "huggingface.co" in (tmp_path / "network.log").read_text()
