import numpy as np
import pytest
from support import read_rows

from fewlabel import label


@pytest.mark.parametrize("method", ["auto", "sthp"])
def test_a_pool_on_disk_is_fitted_on_a_sample_and_labelled_whole(
    example, monkeypatch, tmp_path, method
):
    monkeypatch.setattr("fewlabel.embedding.gathering._MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("fewlabel.runs.learning.MAX_FITTED_ROWS", 300)
    monkeypatch.setattr("fewlabel.inference.model._ROWS_PER_STEP", 256)
    labels = {row["file_name"]: row["label"] for row in read_rows(example.table)}
    result = label(example.images, labels, method=method, out=tmp_path)
    assert isinstance(result.vectors, np.memmap)
    assert len(result.fitted_rows) <= 360
    assert [result.file_names[row] for row in result.leave_one_out.rows] == sorted(labels)
    assert np.mean(result.labels == example.codes.astype(str)) > 0.65
    assert len(read_rows(tmp_path / "labels.csv")) == 600
