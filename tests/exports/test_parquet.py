import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from pyarrow import parquet
from support import read_rows

from fewlabel import FewLabelError, export

DOCS = Path(__file__).parents[2] / "docs/exports.md"


def test_figures_are_numbers_and_the_users_cells_stay_text(survey, fill_in, tmp_path):
    fill_in(survey, {"south/00.jpg": {"site": "007"}, "south/02.jpg": {"site": "1e3"}})
    rows = parquet.read_table(export(survey, "parquet", tmp_path / "l.parquet")[0]).to_pylist()
    for row, written in zip(rows, read_rows(survey / "labels.csv"), strict=True):
        assert row["confidence"] == float(written["confidence"])
        for title in ("file_name", "label", "source", "predicted", "flag", "site"):
            assert row[title] == (written[title] or None)


def test_the_missing_extra_is_named(survey, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(FewLabelError, match=r"pip install .*\[parquet\]"):
        export(survey, "parquet", tmp_path / "labels.parquet")


def test_the_recipe_fills_a_fiftyone_dataset(in_readers, survey, photos, tmp_path):
    export(survey, "parquet", tmp_path / "labels.parquet")
    (tmp_path / "photos").symlink_to(photos)
    [recipe] = re.findall(r"```py\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)
    *filling, showing = recipe.splitlines()
    assert "launch_app" in showing  # which waits for a person
    checks = """
import json
dataset.compute_metadata(skip_failures=False)
print(json.dumps([dataset.count_values("label.label"), dataset.count_sample_tags()]))
"""
    labels, tags = json.loads(in_readers("\n".join(filling) + checks, tmp_path))
    assert labels == Counter(row["label"] for row in read_rows(survey / "labels.csv"))
    assert tags == {"given": 9, "predicted": 15}
