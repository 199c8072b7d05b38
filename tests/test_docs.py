import re
import shlex
from pathlib import Path

import pytest

from fewlabel.cli.arguments import build_parser

ROOT = Path(__file__).parents[1]
TEXT = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


@pytest.mark.parametrize("line", re.findall(r"^fewlabel (?:demo|\w+ .*--.*)$", TEXT, re.MULTILINE))
def test_commands_are_understood(line):
    assert build_parser().parse_args(shlex.split(line, comments=True)[1:]).command


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=len)
def test_python_examples_run(code, example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").symlink_to(example.images)
    Path("first.csv").symlink_to(example.table)
    exec(code, {})
    assert capsys.readouterr().out
