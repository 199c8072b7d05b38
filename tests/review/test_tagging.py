"""Tags on the page: keys toggle, and only Enter or a grid's key saves."""

import numpy as np
from pages import class_row, keys_of, press, reviewing, saved, seen, shown, type_class
from playwright.sync_api import expect
from support import copy_into, read_rows, write_rows

from fewlabel.runs.open_run import open_run

TAGS = {"0": "none", "1": "line", "4": "corner; line"}


def test_tagging_one_by_one_in_a_grid_and_for_an_audit(page, example, tmp_path):
    images, run, table = tmp_path / "images", tmp_path / "run", tmp_path / "given.csv"
    paths = copy_into(images, np.array(example.paths)[np.isin(example.codes, [0, 1, 4])])
    first = {path.name: TAGS[example.truth[path.name]] for path in paths[:9]}
    write_rows(table, [{"file_name": name, "tags": tags} for name, tags in first.items()])

    def held():
        with open_run(run, None, {}, only_reads=True) as opened:
            return opened.holdings.given()

    def choose(*tags):
        seen(page)
        for tag, key in keys_of(page).items():
            if (class_row(page, tag).get_attribute("aria-pressed") == "true") != (tag in tags):
                page.keyboard.press(key)
        return page.inner_text("#name")

    with reviewing(images, run, "--labels", table, "--tags", "--detail", "frame") as (_, address):
        page.goto(address)
        expect(page.locator("#interval")).to_contain_text("of tags right")
        expect(page.locator("#show-clear")).to_be_hidden()
        one = choose("corner", "line")
        assert held().labels == first
        press(page, "Enter")
        saved(page, "corner; line")
        other = choose()
        type_class(page, "2 strokes")
        expect(page.locator("#accept-text")).to_have_text("Save 2 strokes, and no other")
        press(page, "Enter")
        saved(page, "2 strokes")
        assert (held().labels[one], held().labels[other]) == (
            "corner; line; 2 strokes?",
            "2 strokes",
        )
        press(page, "Backspace")
        expect(page.locator("#status")).to_contain_text("Undid")
        assert held().labels == first | {one: "corner; line"}

        page.click("#show-browse")
        class_row(page, "corner").click()
        expect(page.locator("#grid-title")).to_have_text("corner")
        wrong, *right = shown(page)
        press(page, "Space")
        press(page, keys_of(page)["corner"])
        saved(page, "not corner")
        press(page, "Enter")
        saved(page, f"{len(right)} as corner")
        assert held().labels[wrong] == "none; line?"
        assert {held().labels[name] for name in right} == {"corner; line?"}

        page.click("#show-measure")
        expect(page.locator("#question")).to_contain_text("Measuring")
        expect(page.locator("#accept-text")).to_have_text("Save with no tags")
        drawn = choose("line")
        press(page, "Enter")
        saved(page, "line")
        assert (held().labels[drawn], held().picked[drawn]) == ("line", "audit")
        page.click("#finish")
        expect(page.locator("#finish-text")).to_contain_text("predicted tags are right")
    rows = [row for row in read_rows(run / "labels.csv") if row["source"] == "given"]
    assert {row["file_name"]: row["label"] for row in rows} == held().labels
