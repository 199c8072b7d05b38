import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import clusters, copy_into, read_rows

from fewlabel import STHPClassifier, label
from fewlabel.files.vectors import Embeddings
from fewlabel.report.pictures import thumbnail_address
from fewlabel.runs.thumbnails import Thumbnails

MARKUP = "</style><script>throw 1</script>"


@pytest.mark.parametrize("method", ["auto", "sthp"])
def test_the_report_shows_pictures_and_reasons_and_loads_nothing(page, example, tmp_path, method):
    copy_into(tmp_path / "images", example.paths)
    (tmp_path / "images/<b>broken.png").touch()
    labels = {
        row["file_name"]: row["label"].replace("7", MARKUP) for row in read_rows(example.table)
    }
    result = label(tmp_path / "images", labels, method=method, out=tmp_path / "run")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (tmp_path / "run/report.html").as_uri())
    expect(page.locator("#classes")).to_contain_text(MARKUP)
    expect(page.locator("#skipped")).to_contain_text("<b>broken.png")
    assert page.locator(".pyramid").count() == 10
    assert page.locator("svg circle").count() == 600
    card = page.locator("#unsure .card").first
    assert "data:image/jpeg" in card.locator(".picture").evaluate(
        "e => getComputedStyle(e).background"
    )
    card.click()
    why = result.explain(card.get_attribute("title"))
    expect(page.locator("dialog")).to_contain_text(f'its nearest rival "{why.rival}"')
    expect(page.locator("dialog")).to_contain_text(why.examples[0].file_name)
    assert [url for url in requests if not url.startswith("data:")] == [address]

    page.set_content(result._repr_html_() + why._repr_html_())
    expect(page.locator("table")).to_contain_text(MARKUP)
    assert page.locator("img").count() > 30


def test_an_explanation_names_the_nearest_examples_and_the_trace(example):
    result = label(example.vectors, example.table, method="sthp", adapt=False)
    codes = np.where(result.is_given, result.labels, -1).astype(int)
    trace = STHPClassifier().fit(result.vectors, codes).trace_
    row, given = np.flatnonzero(trace.condition == 2)[0], np.flatnonzero(result.is_given)
    why = result.explain(result.file_names[row])
    closest = given[np.argsort(-result.vectors[given] @ result.vectors[row])[:3]]
    assert [one.row for one in why.examples] == closest.tolist()
    assert f"in its pass {trace.cycle[row]}, since it lay close" in str(why)
    assert f"(layer {trace.layer[row]})" in str(why)
    assert why.prototype_picture.label == why.label


def test_it_stays_under_10_mb_with_many_classes_of_noise(tmp_path, monkeypatch):
    X, truth = clusters([40] * 256)
    names = [f"{'deep folder/' * 8}{row:06}.jpg" for row in range(len(X))]
    Embeddings(names, X).save(tmp_path / "vectors.npz")
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (144, 144, 3), "u1"))
    monkeypatch.setattr("fewlabel.report.pictures.decode", lambda *_, **__: noise.copy())
    monkeypatch.setattr(Thumbnails, "address", lambda _, name: thumbnail_address(name, None))
    labels = {names[row]: f"class {truth[row]}" for row in range(0, len(X), 8)}
    label(tmp_path / "vectors.npz", labels, out=tmp_path / "run")
    assert 2e6 < (tmp_path / "run/report.html").stat().st_size < 10e6
