"""Starting `fewlabel review`, and a real browser."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from support import FEWLABEL

expect.set_options(timeout=30_000)
CLASS_ROWS = """[...document.querySelectorAll("#classes .class")]
  .map((row) => [...row.children].map((part) => part.textContent))"""


@contextmanager
def reviewing(images, run, *options):
    """The running process, and the address that it printed."""
    command = [FEWLABEL, "review", images, "--out", run, "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stdout if "http://" in line).split()[-1]
        finally:
            process.kill()


@contextmanager
def chromium():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    # With none on the PATH, Playwright starts the one that `tasks.py` had it download.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def seen(page):
    """Waits until the page takes answers for what it shows."""
    page.wait_for_selector("body[data-seen]", state="attached")


def saved(page, words=""):
    expect(page.locator("#status")).to_contain_text(f"Saved: {words}")


def type_class(page, name):
    seen(page)
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def press(page, key):
    seen(page)
    page.keyboard.press(key)


def class_row(page, name):
    return page.locator(".class").filter(has=page.get_by_text(name, exact=True))


def keys_of(page):
    return {row[1]: row[0] for row in page.evaluate(CLASS_ROWS)}


def shown(page):
    """The names in the grid, once it has some."""
    page.wait_for_selector("body[data-seen] .cell")
    return page.locator(".cell").evaluate_all("cells => cells.map((cell) => cell.title)")
