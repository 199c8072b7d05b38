import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import recall_score
from sklearn.neighbors import NearestCentroid
from support import clusters, keep_labels, read_rows

from fewlabel import label
from fewlabel.runs.learning import MAX_FITTED_ROWS


def test_a_pool_past_the_sample_is_labelled_nearly_as_well_as_its_true_centres_would(tmp_path):
    X, truth = clusters([30_000, 20_000, 9_000, 1_000], noise=1.0, width=16)
    names, y = np.arange(len(X)).astype(str), keep_labels(truth, 10)
    np.savez(pool := tmp_path / "pool.npz", file_name=names, vectors=X.astype(np.float32))
    result = label(pool, dict(zip(names[y != -1], y[y != -1], strict=True)), out=tmp_path / "run")

    outside = np.delete(np.arange(len(X)), result.fitted_rows)
    assert len(outside) >= len(X) - MAX_FITTED_ROWS - 40 > 0
    labels = np.array([int(row["label"]) for row in read_rows(tmp_path / "run/labels.csv")])
    assert (labels == y)[y != -1].all()
    best = NearestCentroid().fit(X, truth).predict(X)
    recalls = [recall_score(truth[outside], one[outside], average=None) for one in (labels, best)]
    assert (recalls[0] > recalls[1] - [0.03, 0.03, 0.03, 0.08]).all()  # the rare class loses 0.06


@pytest.mark.parametrize("method", ["auto", "sthp"])
def test_vectors_on_disk_and_in_steps_give_the_answers_of_those_in_memory(
    example, monkeypatch, method
):
    monkeypatch.setattr("fewlabel.runs.learning.MAX_FITTED_ROWS", 300)
    in_memory = label(example.images, example.table, method=method)
    monkeypatch.setattr("fewlabel.embedding.gathering._MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("fewlabel.inference.model._ROWS_PER_STEP", 256)
    on_disk = label(example.images, example.table, method=method)
    assert isinstance(on_disk.vectors, np.memmap)
    assert_allclose(on_disk.probabilities, in_memory.probabilities, atol=0.01)
