import re
import shlex
import shutil
from pathlib import Path

import datasets
import numpy as np
import openpyxl
import pytest
from support import copy_into, read_rows

import fewlabel
from fewlabel.cli.app import main
from fewlabel.cli.arguments import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(path.read_text("utf-8") for path in PAGES)


@pytest.mark.parametrize("line", re.findall(r"^fewlabel (?:demo|\w+ .*--.*)$", TEXT, re.MULTILINE))
def test_commands_are_understood(line):
    assert build_parser().parse_args(shlex.split(line, comments=True)[1:]).command


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=len)
def test_python_examples_run(code, example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example.images, "photos")
    shutil.copy(example.table, "first.csv")
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_a_pages_commands_run_in_order(page, example, tmp_path, monkeypatch):
    """All but `review`, which waits for a person, and the survey by words. Both have own tests."""
    monkeypatch.chdir(tmp_path)
    copy_into(Path("photos"), example.paths[:80])
    copy_into(Path("next-month"), example.paths[80:100])
    copy_into(Path("parts/good"), example.paths[:80:10])
    for digit in (0, 1):
        copy_into(Path("labelled-sample", str(digit)), example.paths[digit:30:10])
    for line in re.findall(
        r"^fewlabel ((?!review|.*survey/)\w+ .*--.*)$", (ROOT / page).read_text("utf-8"), re.M
    ):
        assert main(shlex.split(line, comments=True)) == 0
        if line.startswith("suggest"):
            book = openpyxl.load_workbook(path := shlex.split(line, comments=True)[-1])
            for _, name, label, *_ in book["labels"].iter_rows(min_row=2):
                label.value = example.truth[name.value]
            book.save(path)
    assert len(read_rows("run-2/labels.csv")) == 20


def test_the_readmes_dataset_loses_its_duplicate_and_gains_tags(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [*np.flatnonzero(example.codes < 3)[:90], 0]
    columns = {"image": [str(example.paths[row]) for row in rows], "label": example.codes[rows]}
    dataset = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())

    def your_tags(image):
        return ["inky"] if np.mean(image.convert("L")) < np.mean(dataset[0]["image"]) else ["faint"]

    code = re.search(r"```py\n(table = .*?)```", TEXT, re.DOTALL)[1]
    exec(code, {"fewlabel": fewlabel, "dataset": dataset, "your_tags": your_tags})
    clean = datasets.Dataset.from_parquet("clean.parquet", cache_dir="cache")
    assert 80 < len(clean) <= 90
    assert {tag for tags in clean["tags"] for tag in tags} == {"inky", "faint"}


def test_links_lead_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\(([^)#:]+)\)", p.read_text("utf-8"))]
    assert links
    assert [to for page, to in links if not (page.parent / to).exists()] == []
