"""What Windows does differently, with stand-ins for it."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from fewlabel import FewLabelError
from fewlabel.exports.folders import _link
from fewlabel.files import atomic
from fewlabel.runs.source import require_outside


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(atomic, "_IS_WINDOWS", True)
    monkeypatch.setattr(atomic.time, "sleep", lambda _: None)


def refusing(monkeypatch, method, times):
    real, calls = getattr(Path, method), []

    def refuse(self, *arguments):
        calls.append(self)
        if len(calls) <= times:
            raise PermissionError(13, "Access is denied")
        return real(self, *arguments)

    monkeypatch.setattr(Path, method, refuse)
    return calls


def test_a_folder_that_denies_writes_is_tried_once(monkeypatch, tmp_path):
    calls = refusing(monkeypatch, "write_bytes", 99)
    with pytest.raises(FewLabelError, match="Access is denied"):
        atomic.require_writable(tmp_path)
    assert len(calls) == 1


def test_an_indexer_is_waited_for(monkeypatch, tmp_path):
    refusing(monkeypatch, "rename", 2)
    with atomic.replacing_folder(tmp_path / "out") as partial:
        (partial / "a").touch()
    assert os.listdir(tmp_path / "out") == ["a"]


def test_a_finished_export_outlives_a_refused_rename(monkeypatch, tmp_path):
    refusing(monkeypatch, "rename", 99)
    with pytest.raises(FewLabelError, match="Rename"), atomic.replacing_folder(tmp_path / "o") as p:
        (p / "a").touch()
    assert os.listdir(p) == ["a"]


def test_a_link_needs_no_developer_mode(monkeypatch, tmp_path):
    refusing(monkeypatch, "symlink_to", 99)
    (tmp_path / "image").touch()
    _link(tmp_path / "link", tmp_path / "image")
    assert (tmp_path / "link").samefile(tmp_path / "image")


def test_a_copy_over_a_file_shows_though_its_times_stay(monkeypatch, tmp_path):
    status = SimpleNamespace(st_size=3, st_mtime_ns=1, st_ctime_ns=1, st_mode=0o100644)
    stamps = set()
    for content in (b"one", b"two"):
        (tmp_path / "a").write_bytes(content)
        with monkeypatch.context() as patched:
            patched.setattr(Path, "stat", lambda _: status)
            stamps.add(atomic.stamp_of(tmp_path / "a"))
    assert len(stamps) == 2


def test_out_in_other_letter_case_is_still_inside(monkeypatch, tmp_path):
    (tmp_path / "photos").mkdir()
    real = os.stat

    def stat(path, **options):
        return real(str(path).replace("PHOTOS", "photos"), **options)

    monkeypatch.setattr(os, "stat", stat)
    with pytest.raises(FewLabelError, match="only read"):
        require_outside(tmp_path / "photos", tmp_path / "PHOTOS/run")
