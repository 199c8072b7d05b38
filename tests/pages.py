"""Starting `fewlabel review`, and a real browser."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from support import FEWLABEL

expect.set_options(timeout=30_000)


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
