"""A fixed camera's frames, some with a subject that covers a hundredth of them."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pages import reviewing
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from sklearn.datasets import load_sample_images
from sklearn.metrics import roc_auc_score
from support import clusters, copy_into, keep_labels, read_rows, write_rows

from fewlabel import FewLabelError, Run, evaluate, export, label, load, predict
from fewlabel.embedding import details
from fewlabel.embedding.cache import with_cache
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.starting import in_torch
from fewlabel.methods.regions.detail import choose_detail, grid_for
from fewlabel.progress import SILENT
from fewlabel.runs.open_run import open_run

WIDTH, HEIGHT, RADIUS = 224, 140, 10
KINDS = ["empty", "ball", "empty", "cross"]


@pytest.fixture(scope="module")
def trap(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("trap"), np.random.default_rng(0)
    (root / "images").mkdir()
    truth, places = {}, {}
    for n in range(64):
        photograph, corner = load_sample_images().images[n // 32], 90 * (n // 8 % 4)
        scene = photograph[corner // 2 :][:HEIGHT, corner : corner + WIDTH].mean(axis=2)
        noisy = scene * rng.uniform(0.8, 1) + rng.normal(0, 3, scene.shape)
        picture = Image.fromarray(noisy.clip(0, 255).astype("u1")).convert("RGB")
        draw, name, kind = ImageDraw.Draw(picture), f"{n:02}.png", KINDS[n % 4]
        x, y = rng.integers(20, [WIDTH - 20, HEIGHT - 20]).tolist()
        if kind == "ball":
            draw.circle((x, y), RADIUS, "orange", "black")
        if kind == "cross":
            draw.line((x - RADIUS, y, x + RADIUS, y), "blue", 5)
            draw.line((x, y - RADIUS, x, y + RADIUS), "blue", 5)
        picture.save(root / "images" / name)
        truth[name], places[name] = kind, (y / HEIGHT, x / WIDTH)
    # Each class is labelled in other scenes, so going by the scene goes wrong.
    given = {f"{n:02}.png": KINDS[n % 4] for n in (0, 10, 32, 42, 17, 21, 49, 27, 31, 59)}
    result = label(root / "images", given, out=root / "run")
    return SimpleNamespace(**locals(), images=root / "images", run=root / "run")


def share_right(trap, result):
    right = result.predicted == [trap.truth[name] for name in result.file_names]
    return right[~result.is_given].mean()


def hottest(heat):
    return (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape


def test_it_chooses_patches_and_finds_what_whole_frames_miss(trap):
    rows, columns = trap.result.summary["detail"]["grid"]
    assert columns / rows == pytest.approx(WIDTH / HEIGHT, rel=0.1)
    assert share_right(trap, trap.result) > 0.9
    assert "patches, since" in (trap.run / "report.html").read_text("utf-8")
    subjects = [name for name, kind in trap.truth.items() if kind != "empty"]
    misses = [abs(hottest(trap.result.where(name)) - trap.places[name]).max() for name in subjects]
    assert np.mean(np.array(misses) < 0.12) > 0.9


def test_whole_frames_stay_open_and_have_heat_maps_too(trap):
    result = label(trap.images, trap.given, detail="frame")
    assert result.vectors.shape == (64, 768)
    assert share_right(trap, result) < share_right(trap, trap.result)
    assert result.where("17.png").shape == (16, 16)


def test_sthp_runs_on_the_focused_vectors(trap):
    assert share_right(trap, label(trap.images, trap.given, method="sthp")) > 0.8


def test_the_saved_model_and_its_onnx_file_answer_as_the_run_did(trap, tmp_path):
    model, unlabelled = load(trap.run), ~trap.result.is_given
    again = predict(trap.run, trap.images, out=tmp_path / "next")
    assert_allclose(
        again.probabilities[unlabelled], trap.result.probabilities[unlabelled], atol=0.01
    )
    assert model.answer(trap.images / "01.png").label == "ball"
    session = onnxruntime.InferenceSession(*export(trap.run, "onnx", tmp_path / "model.onnx"))
    shape = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    pictures = [Image.open(trap.images / name) for name in again.file_names[1:9]]
    pixels = np.stack([picture.resize((shape["width"], shape["height"])) for picture in pictures])
    [probabilities] = session.run(["probabilities"], {"pixels": pixels})
    assert_array_equal(probabilities.argmax(axis=1), again.probabilities[1:9].argmax(axis=1))
    assert abs(probabilities - again.probabilities[1:9]).max() < 0.2
    with pytest.raises(FewLabelError, match="looks at patches"):
        model.predict(np.ones((1, 768)))


def test_torch_gives_the_same_details(trap):
    recipe = trap.result.model.recipe
    network = with_cache(lambda cache: in_torch(recipe, EmbeddingOptions(), cache, SILENT), SILENT)
    pixels = np.array(Image.open(trap.images / "01.png").resize(recipe.shape[::-1]))
    with torch.inference_mode():
        record = details.pack(*(output.numpy() for output in network(torch.tensor(pixels[None]))))
    theirs, ours = details.unpack(record), details.unpack(trap.result.embedded.vectors[1:2])
    assert (theirs.frames @ ours.frames.T).item() > 0.98
    assert (theirs.patches[0] @ ours.patches[0].T).max(axis=1).mean() > 0.95
    assert record.size < 21_000


@pytest.mark.parametrize("detail", ["auto", "frame"])
def test_good_images_alone_rank_and_flag_the_rest(trap, tmp_path, detail):
    good = {name: "empty" for name in trap.truth if int(name[:2]) % 4 == 0}
    result = label(trap.images, good, out=tmp_path / "run", detail=detail)
    is_odd = np.array([kind != "empty" for kind in trap.truth.values()])
    rest = ~result.is_given
    assert roc_auc_score(is_odd[rest], result.novelty[rest]) > (0.95 if detail == "auto" else 0.7)
    assert (result.flags[~is_odd] == "novel").mean() < 0.25
    assert detail == "frame" or (result.flags[is_odd] == "novel").mean() > 0.7
    rows = read_rows(tmp_path / "run/labels.csv")
    assert {row["confidence"] for row in rows} == {""}
    assert_allclose([float(row["oddness"]) for row in rows], result.novelty, atol=1e-3)
    assert_allclose(
        load(tmp_path / "run").novelty([trap.images / "01.png"]), result.novelty[1], rtol=0.01
    )
    export(tmp_path / "run", "folders", tmp_path / "sorted")
    assert len(list(tmp_path.glob("sorted/not empty/*"))) == (result.flags == "novel").sum()
    assert_array_equal([row["label"] == "not empty" for row in rows], result.flags == "novel")

    # Replacing the class's name throughout the table makes no label of "not empty".
    replaced = [row | {"label": row["label"].replace("empty", "fine")} for row in rows]
    write_rows(tmp_path / "run/labels.csv", replaced)
    assert Run(tmp_path / "run").labels == dict.fromkeys(good, "fine")


def test_a_folder_of_good_parts_gives_a_model_that_points_at_what_is_odd(trap, tmp_path):
    """It has eight fixed views, which differ from each other by more than a defect does."""
    copy_into(tmp_path / "parts/good", sorted(trap.images.iterdir())[::2])
    label(tmp_path / "parts", out=tmp_path / "run")
    model, ball = load(tmp_path / "run"), np.asarray(Image.open(trap.images / "01.png"))
    assert model.predict([trap.images / "00.png", ball]).tolist() == ["good", "not good"]
    assert abs(hottest(model.where(ball)) - trap.places["01.png"]).max() < 0.12
    plain = Image.open(trap.images / "00.png")
    assert_array_equal(model.show(plain, WIDTH), plain)
    assert (np.asarray(model.show(ball, WIDTH)) != ball).any()


@pytest.mark.parametrize(("name", "settings"), [("Empty", {}), ("leer", {"clear": "leer"})])
def test_the_background_is_the_class_that_its_name_or_clearing_says(trap, name, settings):
    """Here the pictures speak against it, so that no guess could pass."""
    renamed = {"empty": "moss", "ball": name, "cross": "cross"}
    given = {file: renamed[kind] for file, kind in trap.given.items()}
    assert label(trap.images, given, **settings).model.background == name


def test_deleted_frames_go_on_teaching_in_detail(trap, tmp_path):
    shutil.copytree(trap.images, tmp_path / "images")
    run = Run(tmp_path / "run", tmp_path / "images")
    assert len(set(run.ask(6))) == 6
    run.give(trap.given)
    for name in trap.given:
        (tmp_path / "images" / name).unlink()
    assert share_right(trap, run.fit()) > 0.9


def test_the_page_learns_from_patches(trap, page, tmp_path):
    (table := tmp_path / "given.csv").write_text(
        "".join(f"{n},{c}\n" for n, c in trap.given.items())
    )
    with reviewing(trap.images, tmp_path / "run", "--labels", table) as (_, address):
        page.goto(address)
        counts = trap.result.summary["classes"]["empty"]
        expect(page.locator(".class", has_text="empty")).to_contain_text(
            f"4 + {counts['predicted']}"
        )
        expect(page.locator("#counts")).not_to_contain_text("Reading")
        page.click("#finish")
        expect(page.locator("#finish-title")).to_have_text("Every image has a label")
    assert "patches, since" in (tmp_path / "run/report.html").read_text("utf-8")


def test_a_lone_odd_token_keeps_a_patch_of_its_own():
    rng = np.random.default_rng(0)
    tokens = (1 + 0.2 * rng.normal(size=(1, 600, 384))).astype("f4")
    tokens[0, 123] = rng.normal(size=384)
    record = details.pack(np.ones((1, 768)), tokens, tokens)
    places = details.places_in(record[0], (20, 30)).ravel()
    patch = details.unpack(record).patches[0, places[123]]
    assert (places == places[123]).sum() == 1
    assert patch @ tokens[0, 123] / np.linalg.norm(tokens[0, 123]) > 0.999


def test_varied_images_that_labels_tell_apart_need_no_patches():
    X, truth = clusters([60] * 5)
    sizes = np.array([[640, 480]])
    for codes in (keep_labels(truth, 6), np.full(300, -1)):
        assert choose_detail(X - 1, codes, sizes).grid is None
    assert choose_detail(X - 1, keep_labels(np.arange(300) % 3, 10), sizes).grid == grid_for(sizes)


def test_a_first_answer_on_the_page_does_not_make_it_a_run_of_one_class(tmp_path):
    china, flower = (Image.fromarray(one) for one in load_sample_images().images)
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype="u1"))
    for number, picture in enumerate([china, flower, noise]):
        picture.save(tmp_path / f"{number}.png")
    with open_run(None, tmp_path, {}) as run:
        run.give({"0.png": "temple"})
        assert run.look(is_labelling=True).grid is None
        assert run.look().grid


def test_evaluate_gives_our_methods_the_patches_and_the_peers_the_frames(trap):
    found = evaluate(trap.images, trap.truth, methods=["auto", "probe"], per_class=[3], splits=2)
    ours, probe = found.accuracy.mean(axis=(1, 2))
    assert ours > max(probe, 0.9)


def test_a_large_pool_lies_on_disk_and_is_focused_on_a_sample(trap, monkeypatch):
    monkeypatch.setattr("fewlabel.embedding.gathering._MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("fewlabel.runs.learning.MAX_FITTED_IN_DETAIL", 32)
    result = label(trap.images, trap.given)
    assert isinstance(result.embedded.vectors, np.memmap)
    assert len(result.fitted_rows) <= 42
    assert share_right(trap, result) > 0.85
