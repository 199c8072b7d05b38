"""Classes from words, with the real word model on drawn shapes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pages import keys_of, press, reviewing, saved, shown
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from support import read_rows

import fewlabel
from fewlabel.cli.app import main
from fewlabel.embedding import siglip, words
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.progress import SILENT
from fewlabel.runs.class_names import described_classes

CLASSES = {"disc": "a red circle", "box": "a blue square", "peak": "a green triangle"}
AS_TEXT = ",".join(f"{name}={text}" for name, text in CLASSES.items())
KINDS = list(CLASSES)


def kind_of(name):
    return KINDS[int(name[-6:-4]) % 3]


def share_right(result):
    return np.mean(result.labels == [kind_of(name) for name in result.file_names])


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Each of two sites holds every kind."""
    folder, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for number in range(24):
        picture = Image.new("RGB", (128, 128), tuple(rng.integers(215, 256, 3).tolist()))
        circle = (*rng.integers(50, 78, 2).tolist(), int(rng.integers(30, 48)))
        sides, colour = [(90, "red"), (4, "blue"), (3, "green")][number % 3]
        ImageDraw.Draw(picture).regular_polygon(circle, sides, fill=colour)
        (site := folder / f"site{number % 2}").mkdir(exist_ok=True)
        picture.save(site / f"{number:02}.png")
    return folder


def test_words_label_a_folder_and_leave_no_label_behind(shapes, tmp_path, capsys):
    run = tmp_path / "run"
    assert main(["label", str(shapes), "--classes", AS_TEXT, "--out", str(run)]) == 0
    assert "from words alone" in " ".join(capsys.readouterr().out.split())
    rows = read_rows(run / "labels.csv")
    assert [row["label"] for row in rows] == [kind_of(row["file_name"]) for row in rows]
    assert {row["source"] for row in rows} == {"predicted"}
    accuracy = json.loads((run / "summary.json").read_text())["accuracy"]
    assert not accuracy["measured"]
    assert accuracy["low"] < 0.6

    again = fewlabel.Run(run)
    assert again.labels == {}
    assert share_right(again.fit()) == 1
    assert {kind_of(name) for name in again.ask(6)} == {*KINDS}

    code = (
        "import sys, fewlabel; print(*fewlabel.load(sys.argv[1]).predict([sys.argv[2]]));"
        "assert not {'sentencepiece', 'fewlabel.embedding.words'} & {*sys.modules}"
    )
    said = subprocess.check_output([sys.executable, "-c", code, run, shapes / "site1/01.png"])
    assert said.split() == [b"box"]


def test_labels_show_that_words_mislead(shapes):
    given = {f"site{n % 2}/{n:02}.png": KINDS[n % 3].upper() for n in range(9)}
    rotated = dict(zip(KINDS, np.roll([*CLASSES.values()], 1).tolist(), strict=True))
    result = fewlabel.label(shapes, given, classes=rotated)
    assert result.classes == sorted(KINDS)
    assert share_right(result) > 0.9
    assert (result.summary["words"]["right"], result.summary["words"]["set_aside"]) == (0, True)


def test_an_audit_measures_a_run_that_began_with_words(shapes, tmp_path):
    run = fewlabel.Run(tmp_path / "run", shapes, classes=CLASSES, clear="disc")
    run.give({name: kind_of(name) for name in run.ask(20, "measure")})
    result = run.fit()
    assert result.accuracy.measured
    assert result.counts["box"].low <= 8 <= result.counts["box"].high
    assert not result.is_given[[result.file_names.index(n) for n in run.ask(5, "clear")]].any()


def test_a_phrase_finds_images(shapes):
    result = fewlabel.label(shapes, {"site0/00.png": "disc", "site1/01.png": "box"})
    assert {kind_of(name) for name in result.similar("a green triangle", 6)} == {"peak"}
    with pytest.raises(FewLabelError, match="No image is named"):
        result.similar("missing.png")


def test_the_page_starts_from_words_and_searches_by_them(page, shapes, tmp_path):
    with reviewing(shapes, tmp_path / "run", "--classes", AS_TEXT) as (_, address):
        page.goto(address)
        expect(page.locator("#interval")).to_contain_text("% to ", timeout=120_000)
        assert list(keys_of(page)) == KINDS
        kind = kind_of(page.locator("#name").inner_text())
        press(page, keys_of(page)[kind])
        saved(page, kind)
        page.keyboard.press("Control+f")
        page.locator("#find").fill("a blue square")
        expect(page.locator("#grid")).to_contain_text("Enter searches")
        page.keyboard.press("Enter")
        assert {kind_of(name) for name in shown(page)[:6]} == {"box"}


def test_the_graph_agrees_with_timms_network(shapes):
    import torch

    path = shapes / "site0/00.png"
    [ours] = words.image_vectors(lambda _: path, ["0"], EmbeddingOptions(), SILENT)
    weights = words.from_hub(words.WORD_MODEL, "model.safetensors", SILENT)
    pixels = np.array(Image.open(path).resize((224, 224), Image.Resampling.BICUBIC))
    with torch.no_grad():
        module = siglip.image_module(siglip.tower_weights(weights, "vision"))
        [theirs] = module(torch.from_numpy(pixels[None])).numpy()
    assert ours @ theirs / np.linalg.norm(theirs) > 0.999


def test_the_command_lines_syntax():
    described = described_classes('fox, wild boar ,"empty=grass, and no animal",')
    assert described == {"fox": "fox", "wild boar": "wild boar", "empty": "grass, and no animal"}
    assert described_classes("") == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": "fox"}, "two or more"),
        ({"classes": ["fox", "Fox"]}, "twice"),
        ({"classes": [1, 2]}, "needs a name"),
        ({"classes": KINDS, "method": "sthp"}, "cannot use words"),
        ({"classes": KINDS, "tags": True}, "cannot use words"),
    ],
)
def test_mistaken_words_are_refused(shapes, settings, message):
    with pytest.raises(FewLabelError, match=message):
        fewlabel.label(shapes, **settings)


def test_vectors_cannot_be_matched_to_words(example):
    with pytest.raises(FewLabelError, match="Words need pictures"):
        fewlabel.label(example.vectors, classes=KINDS)
