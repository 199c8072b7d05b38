import pytest

from fewlabel import FewLabelError, Run


@pytest.fixture
def run(example, tmp_path):
    run = Run(tmp_path / "run", example.vectors)
    run.give({"000.png": "x"})
    return run


def test_a_line_cut_off_by_a_crash_spoils_nothing(run):
    journal = run.folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes() + b'{"id": "12", "by')
    run.give({"001.png": "X "})
    assert run.labels == {"000.png": "x", "001.png": "x"}


def test_it_is_only_ever_appended_to(run):
    before = (run.folder / "journal.jsonl").read_bytes()
    run.give({"000.png": "y"})
    run.take_back("000.png")
    assert (run.folder / "journal.jsonl").read_bytes().startswith(before)
    assert run.labels == {}


def test_a_damaged_line_is_named_and_left(run):
    journal = run.folder / "journal.jsonl"
    journal.write_bytes(content := b"\0\0\n" + journal.read_bytes())
    with pytest.raises(FewLabelError, match="line 1 is damaged"):
        run.give({"001.png": "y"})
    assert journal.read_bytes() == content
