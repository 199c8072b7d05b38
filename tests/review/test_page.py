import json
import os
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from pages import keys_of, press, reviewing, saved, shown, type_class
from playwright.sync_api import expect
from support import copy_into, read_rows, run_command, write_rows

from fewlabel import label
from fewlabel.runs.open_run import open_run

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = {"0": "zero", "1": MARKUP, "4": "four"}


@pytest.fixture
def images(example, tmp_path):
    copy_into(tmp_path / "images", np.array(example.paths)[np.isin(example.codes, [0, 1, 4])])
    return tmp_path / "images"


def answer(page, example, n):
    """By keyboard alone: a class's key if it has one, else its name."""
    answered = {}
    for _ in range(n):
        expect(page.locator("#name")).to_contain_text(".png")
        name = page.locator("#name").inner_text()
        kind, keys = NAMES[example.truth[name]], keys_of(page)
        press(page, keys[kind]) if kind in keys else type_class(page, kind)
        saved(page, kind)
        answered[name] = kind
    return answered


def finish(page, run):
    page.click("#finish")
    expect(page.locator("#finish-title")).to_have_text("Every image has a label")
    return read_rows(run / "labels.csv")


def given_in(rows):
    return {row["file_name"]: row["label"] for row in rows if row["source"] == "given"}


def test_from_no_labels_through_a_kill_to_sorted_folders(page, example, images, tmp_path):
    run = tmp_path / "run"
    with reviewing(images, run) as (process, address):
        page.goto(address)
        answered = answer(page, example, 10)
        page.reload()
        answered |= answer(page, example, 4)
        process.kill()
        process.wait()
        unanswered = page.locator("#name").inner_text()
        press(page, "1")
        expect(page.locator("#problem")).to_contain_text("Not saved")
        expect(page.locator("#name")).to_have_text(unanswered)

    with reviewing(images, run) as (_, address):
        page.goto(address)
        expect(page.locator("#counts")).to_contain_text("You labelled 14 ")
        answered |= answer(page, example, 6)
        expect(page.locator("#interval")).to_contain_text("% to ")
        assert page.locator("img[src=x]").count() == 0
        rows = finish(page, run)
        sidebar = page.inner_text("#accuracy") + page.inner_text("#interval").removeprefix("right")
        expect(page.locator("#finish-text")).to_contain_text(sidebar)
        page.keyboard.press("Enter")
        expect(page.locator("#sorted")).to_contain_text("are up to date")
    assert given_in(rows) == answered
    assert np.mean([row["label"] == NAMES[example.truth[row["file_name"]]] for row in rows]) > 0.9
    assert len(list(run.glob("sorted/*/*.png"))) == len(rows)

    with reviewing(images, run) as (_, address):
        page.goto(address)
        expect(page.locator("#counts")).to_contain_text("You labelled 20 ")
        name = page.locator("#name").inner_text()
        type_class(page, "odd")
        finish(page, run)
    assert [path.parent.name for path in run.glob(f"sorted*/*/{name}")] == ["odd"]


def test_undo_skip_zoom_the_grid_renaming_and_a_second_tab(page, example, images, tmp_path):
    with reviewing(images, tmp_path / "run") as (_, address):
        page.goto(address)
        answered = answer(page, example, 9)
        mistaken = page.locator("#name").inner_text()
        type_class(page, "oops")
        other = page.context.new_page()
        other.goto(address)
        answered |= answer(other, example, 1)
        page.keyboard.press("Backspace")
        expect(page.locator("#status")).to_have_text(f'Undid {mistaken} as "oops"')
        expect(page.locator("#name")).to_have_text(mistaken)
        expect(page.locator("#classes")).not_to_contain_text("oops")
        page.keyboard.press(".")
        expect(page.locator("#zoom-stage img")).to_be_visible()
        page.keyboard.press("Escape")
        press(page, "Space")
        saved(page, "skipped")

        page.keyboard.press("]")
        type_class(page, "zero")
        expect(page.locator("#grid-title")).to_have_text("zero")
        names = shown(page)
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Space")
        type_class(page, "four")
        saved(page, "four")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text(f"Saved: {len(names) - 1} as zero")
        page.keyboard.press("F2")
        page.keyboard.type("nought\n")
        expect(page.locator("#grid-title")).to_have_text("nought")
        rows = finish(page, tmp_path / "run")

    expected = answered | dict.fromkeys(names, "zero") | {names[1]: "four"}
    assert given_in(rows) == {name: c.replace("zero", "nought") for name, c in expected.items()}
    assert {row["file_name"] for row in rows if row["picked"] == "reviewed"} >= set(names)


def test_naming_a_group_makes_it_a_class(page, example, images, tmp_path):
    known = {digit: [n for n in example.truth if example.truth[n] == digit][:12] for digit in "14"}
    table = tmp_path / "given.csv"
    table.write_text("".join(f"{name},{digit}\n" for digit in known for name in known[digit]))
    with reviewing(images, tmp_path / "run", "--labels", table) as (_, address):
        page.goto(address)
        page.get_by_text("Group 1").click()
        expect(page.locator("#accept-page")).to_contain_text("Name these")
        wrong = shown(page)[:2]
        page.click("#accept-page")
        for name in wrong:
            page.get_by_title(name).click()
        type_class(page, "4")
        saved(page, "2 as 4")
        with open_run(tmp_path / "run", None, {}, only_reads=True) as run:
            assert run.holdings.given().labels.keys() == {*known["1"], *known["4"], *wrong}
        page.keyboard.press("Backspace")
        expect(page.locator("#status")).to_contain_text("Undid 2 images")
        shown(page)
        press(page, "Enter")
        type_class(page, "zero")
        expect(page.locator("#grid-title")).to_have_text("zero")
        rows = finish(page, tmp_path / "run")
    assert (
        np.mean([(r["label"] == "zero") == (example.truth[r["file_name"]] == "0") for r in rows])
        > 0.95
    )


def test_only_our_page_with_the_token_is_served(images, tmp_path):
    with reviewing(images, tmp_path / "run") as (_, address):
        _, host, secret, *_ = urlsplit(address)

        def get(path, method="GET", body=None, **headers):
            connection = HTTPConnection(host)
            connection.request(method, path, body, headers)
            return connection.getresponse()

        ours, body = f"http://{host}", json.dumps({"images": [0], "label": "a"})
        assert host.startswith("127.0.0.1:")
        assert get(secret + "picture/small/0").status == 200
        assert get(secret + "main.js").getheader("Content-Type").startswith("text/javascript")
        assert get("/").status == get("/wrong/picture/small/0").status == 403
        assert get(secret, Host="other.example").status == 403
        assert get(secret + "api/label", "POST", body).status == 403
        assert get(secret + "api/label", "POST", body, Origin="http://other.example").status == 403
        for path in (
            "picture/small/9999",
            "picture/small/-1",
            "picture/full/000.png",
            "../server.py",
        ):
            assert get(secret + path).status == 404
        assert get(secret + "api/label", "POST", body.replace("0", "-1"), Origin=ours).status == 400
        for wrong in ('{"images": ["0"], "label": "x"}', '{"images": [0], "label": 7}', "[", "{}"):
            assert get(secret + "api/label", "POST", wrong, Origin=ours).status == 400
        assert (tmp_path / "run/journal.jsonl").read_text() == ""
        assert get(secret + "api/label", "POST", body, Origin=ours).status == 200
        assert "Another" in run_command("review", images, "--out", tmp_path / "run").stderr


def test_labelling_begins_while_images_are_still_read(page, example, fresh_cache, tmp_path):
    with reviewing(example.images, tmp_path / "run") as (_, address):
        page.goto(address)
        expect(page.locator("#stage img")).to_be_visible()
        type_class(page, "digit")
        expect(page.locator("#counts")).to_contain_text("You labelled 1 of 600. Reading")


def test_finish_keeps_the_runs_method_and_corrections_saved_meanwhile(
    page, example, images, tmp_path
):
    first = {n: NAMES[example.truth[n]] for n in sorted(os.listdir(images))[:15]}
    label(images, first, out=(run := tmp_path / "run"), method="hp", adapt=False)
    with reviewing(images, run) as (_, address):
        page.goto(address)
        answered = answer(page, example, 1)
        rows = read_rows(run / "labels.csv")
        corrected = next(r for r in rows[::-1] if r["file_name"] not in answered | first)
        corrected["label"] = "seven"
        write_rows(run / "labels.csv", rows)
        expect(page.locator("#classes")).to_contain_text("seven")
        rows = finish(page, run)
    assert given_in(rows) == first | answered | {corrected["file_name"]: "seven"}
    assert json.loads((run / "summary.json").read_text())["method"] == "hp"
