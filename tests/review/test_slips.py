"""Ordinary slips at the page save no label that was not meant."""

import shutil
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from pages import class_row, keys_of, press, reviewing, saved, seen, shown, type_class
from playwright.sync_api import expect
from support import copy_into, write_rows

from fewlabel.runs.open_run import open_run

NAMES = {"0": "Héron", "1": "Pic épeichette", "4": "four"}


@pytest.fixture
def sitting(example, tmp_path):
    """A page with five labels for each of three classes."""
    paths = np.array(example.paths)[np.isin(example.codes, [0, 1, 4])]
    images, run, table = tmp_path / "images", tmp_path / "run", tmp_path / "given.csv"
    truth = {path.name: NAMES[example.truth[path.name]] for path in copy_into(images, paths)}
    first = {n: c for c in NAMES.values() for n in [n for n in truth if truth[n] == c][:5]}
    write_rows(table, [{"file_name": name, "label": label} for name, label in first.items()])

    def new_labels():
        with open_run(run, None, {}, only_reads=True) as opened:
            given = opened.holdings.given()
        return {name: c for name, c in given.labels.items() if first.get(name) != c}, given.picked

    @contextmanager
    def start(page=None):
        with reviewing(images, run, "--labels", table) as (_, address):
            if page:
                page.goto(address)
                next_guessed(page)
            yield address

    return SimpleNamespace(
        start=start, truth=truth, images=images, labels=lambda: new_labels()[0],
        picked=lambda: new_labels()[1], first=first,
    )  # fmt: skip


def next_guessed(page):
    """Skips to an image that comes with a guess, and returns its name and that guess."""
    expect(page.locator("#interval")).to_contain_text("right")
    while page.locator("#accept").is_hidden():
        press(page, "Space")
        saved(page, "skipped")
    seen(page)
    return page.inner_text("#name"), page.inner_text("#accept-text").split(" · ")[0]


def test_clicks_and_typed_names_one_by_one(page, sitting):
    with sitting.start(page):
        meant = {page.inner_text("#name"): "four"}
        class_row(page, "four").dblclick(delay=200)
        saved(page)
        name, guess = next_guessed(page)
        expect(page.locator("#examples img")).to_have_count(4 if guess in NAMES.values() else 0)
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        meant[name] = guess
        for typed, label in {
            "Pic épeiche": "Pic épeiche",
            "10 ans et plus": "10 ans et plus",
            "heron": "Héron",
            "épeichett\t": "Pic épeichette",
        }.items():
            seen(page)
            meant[page.inner_text("#name")] = label
            for key in typed:  # Playwright's keyboard has no accents, and would insert them unseen
                page.keyboard.press("Tab") if key == "\t" else type_key(page, key)
            page.keyboard.press("Enter")
            saved(page, label)
        assert sitting.labels() == meant
        assert sitting.picked()[name] == "reviewed"

        other = page.context.new_page()
        other.goto(page.url)
        seen(other)
        other.keyboard.press("Control+f")
        other.fill("#find", name := page.inner_text("#name"))
        expect(other.locator(".cell")).to_have_count(1)
        other.get_by_title(name).click()
        seen(other)
        class_row(other, "four").click()
        saved(other)
        press(page, "1")
        expect(page.locator("#problem")).to_contain_text(f'{name} was labelled "four" meanwhile')
        assert sitting.labels() == meant | {name: "four"}


def type_key(page, key, code="", modifiers=0, text=None):
    cdp = page.context.new_cdp_session(page)
    event = {"key": key, "code": code, "modifiers": modifiers}
    cdp.send(
        "Input.dispatchKeyEvent", event | {"type": "keyDown", "text": key if text is None else text}
    )
    cdp.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})
    return cdp


def test_an_azerty_keyboard_with_dead_keys(page, sitting):
    alt, control, shift = 1, 2, 8
    with sitting.start(page):
        meant = {page.inner_text("#name"): "écu"}
        type_key(page, "é", "Digit2")
        page.keyboard.type("cu\n")
        saved(page, "écu")
        seen(page)
        meant[page.inner_text("#name")] = "âne"
        cdp = type_key(page, "Dead", "BracketLeft", text="")
        cdp.send("Input.imeSetComposition", {"text": "^", "selectionStart": 1, "selectionEnd": 1})
        cdp.send("Input.insertText", {"text": "â"})
        page.keyboard.type("ne\n")
        saved(page, "âne")
        seen(page)
        meant[page.inner_text("#name")] = "Pic épeichette"
        type_key(page, "2", "Digit2", shift)
        saved(page, "Pic")
        type_key(page, "]", "Minus", alt + control)
        expect(page.locator("#grid")).to_be_visible()
        type_key(page, "[", "Digit5", alt + shift)
        expect(page.locator("#single")).to_be_visible()
        assert sitting.labels() == meant


def test_a_grid_in_a_small_window(page, sitting):
    page.set_viewport_size({"width": 1093, "height": 500})
    with sitting.start(page):
        page.click("#show-browse")
        first = shown(page)
        for cell in page.locator(".cell").all():
            expect(cell).to_be_in_viewport(ratio=1)
        for name in first[:3]:
            page.get_by_title(name).click()
        page.dblclick("#accept-page", delay=200)
        expect(page.get_by_title(first[0])).to_have_count(0)
        second, meant = shown(page), dict.fromkeys(first[3:], "Héron")
        assert not {*first} & {*second}
        assert sitting.labels() == meant

        page.click("#next-page")
        shown(page)
        page.click("#previous-page")
        assert {*shown(page)} == {*second}
        page.get_by_title(second[0]).click()
        class_row(page, "four").click()
        saved(page, "four")
        expect(page.locator("#estimate")).to_have_attribute("aria-busy", "false")
        paged = second[1:]
        while page.locator("#next-page").is_enabled():
            page.click("#next-page")
            paged += shown(page)
        assert page.inner_text("#grid-count") == f"{len({*paged})} images" == f"{len(paged)} images"
        page.select_option("#grid-view", "set aside")
        assert {*first[:3]} <= {*shown(page)}
        type_class(page, "nothing selected")
        expect(page.locator("#hint")).to_contain_text("Select the images")
        assert "nothing selected" not in keys_of(page)


def test_merging_deleting_and_undoing_keep_grids_and_keys_right(page, sitting):
    (sitting.images / "broken.png").write_text("no picture")
    with sitting.start(page):
        keys = keys_of(page)
        page.keyboard.press("]")
        shown(page)
        page.keyboard.press("F2")
        page.keyboard.type("four\n")
        expect(page.locator("#grid-title")).to_have_text("four")
        assert keys_of(page) == {name: key for name, key in keys.items() if name != "Héron"}
        shown(page)
        page.keyboard.press("Backspace")
        expect(page.locator("#status")).to_have_text('Undid renaming "Héron" to "four"')
        expect(page.locator("#grid-title")).to_have_text("Héron")
        shown(page)
        page.keyboard.press("Enter")
        saved(page)
        assert {(sitting.truth[n], c) for n, c in sitting.labels().items()} == {("Héron", "Héron")}

        shown(page)
        page.click("#rename")
        page.click("#delete")
        expect(class_row(page, "Héron")).to_have_count(0)
        page.click("#undo")
        expect(class_row(page, "Héron")).to_have_count(1)
        page.click("#finish")
        expect(page.locator("#finish-text")).to_contain_text("broken.png")
        assert "--" not in page.inner_text("#finish-text")
    with sitting.start(page):
        assert keys_of(page) == keys


def test_suspects_bursts_heat_an_audit_and_clearing(page, sitting):
    original = next(iter(sitting.first))
    copies = [f"copy{number}.png" for number in range(3)]
    for name in copies:
        shutil.copy(sitting.images / original, sitting.images / name)
        sitting.truth[name] = "Héron"
    with sitting.start(page):
        page.keyboard.press("Control+f")
        page.keyboard.type(f"{original}\n")
        expect(page.locator(".cell")).to_have_count(1)
        page.keyboard.press("=")
        assert {*shown(page)[:4]} == {original, *copies}
        page.get_by_title(copies[0]).click()
        type_class(page, "four")
        expect(page.locator("#n-suspect")).to_have_text("2")
        page.keyboard.press("]")
        for _ in range(2):
            expect(page.locator("#examples")).to_contain_text("The same picture is labelled")
            press(page, "Enter" if page.inner_text("#name") == original else "1")
            saved(page, "Héron")
        expect(page.locator("#stage")).to_have_text("No label looks wrong.")

        page.keyboard.press("]")
        while "95% intervals" not in page.inner_text("#basis"):
            names = shown(page)
            assert page.locator(".cell b:not(:empty)").count() == 0
            for label in {sitting.truth[name] for name in names}:
                for name in (name for name in names if sitting.truth[name] == label):
                    page.get_by_title(name).click()
                class_row(page, label).click()
                saved(page)
            expect(page.get_by_title(names[0])).to_have_count(0)
            expect(page.locator("#estimate")).to_have_attribute("aria-busy", "false")

        page.click("#show-clear")
        page.select_option("#goal-label", "four")
        expect(page.locator("#progress-text")).to_contain_text("more looks")
        names = shown(page)
        for name in (name for name in names if sitting.truth[name] != "four"):
            page.get_by_title(name).click()
            class_row(page, sitting.truth[name]).click()
            saved(page)
        if page.locator("#accept-page").is_visible() and page.get_by_title(names[0]).count():
            page.keyboard.press("Enter")
        expect(page.get_by_title(names[0])).to_have_count(0)
        assert sitting.labels().items() <= sitting.truth.items()
        assert {*names} <= sitting.labels().keys()

        shown(page)
        page.keyboard.press(".")
        for key, kind in (("h", "heat"), ("s", "subject")):
            page.keyboard.press(key)
            expect(page.locator(f"#zoom-stage > img[src*={kind}]:only-child")).to_be_visible()


def test_a_burst_is_answered_at_once_only_when_asked(page, sitting):
    for name in sitting.truth.keys() - sitting.first.keys():
        for frame in "abc":
            shutil.copy(sitting.images / name, sitting.images / f"{name[:3]}{frame}.png")
    with sitting.start(page):
        expect(page.locator("#burst img").first).to_be_visible()
        alone = page.inner_text("#name")
        press(page, "3")
        saved(page)
        name, guess = next_guessed(page)
        expect(page.locator("#burst img").first).to_be_visible()
        frames = [name, *(one.get_attribute("alt") for one in page.locator("#burst img").all())]
        page.keyboard.press("+")
        page.keyboard.press("Enter")
        saved(page, f"{len(frames)} as {guess}")
        assert {frame[:3] for frame in frames} == {name[:3]}
        assert sitting.labels() == {alone: "four"} | dict.fromkeys(frames, guess)


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="needs Debian's firefox-esr")
def test_the_same_slips_in_firefox(sitting, tmp_path):
    from marionette_driver import Wait
    from marionette_driver.keys import Keys
    from marionette_driver.marionette import Actions, Marionette

    with sitting.start() as address:
        program, log = shutil.which("firefox-esr"), str(tmp_path / "gecko.log")
        fox = Marionette(bin=program, port=0, headless=True, gecko_log=log)
        try:
            fox.start_session()
            fox.navigate(address)

            def find(selector):
                return Wait(fox, 60).until(lambda _: fox.find_elements("css selector", selector))[0]

            def name():
                find("body[data-seen] #stage img")
                return find("#name").text

            def type_and_wait(text, words):
                Actions(fox).sequence("key", "keys").send_keys(text).perform()
                Wait(fox, 30).until(lambda _: find("#status").text == f"Saved: {words}")

            meant, row = {name(): "Héron"}, find(".class")
            mouse = Actions(fox).sequence("pointer", "mouse", {"pointerType": "mouse"})
            mouse.click(row).pause(100).click().perform()
            time.sleep(0.3)
            name()
            type_and_wait(" ", "skipped")
            for text in ("10 ans et plus", "écu"):
                meant[name()] = text
                type_and_wait(text + Keys.ENTER, text)
            meant[name()] = "four"
            type_and_wait("3", "four")
        finally:
            fox.quit(in_app=False)
            fox.cleanup()
            fox.instance.profile.cleanup()
        assert sitting.labels() == meant
