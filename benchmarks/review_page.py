"""The review page in a real browser, answered from the true classes: its accuracy and its speed.

FOLDER has a subfolder per class. Its images are linked, `--copies` times each, under names that
say nothing. With `--screenshots DIR` it also takes pictures of the page and the report.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import class_images
from playwright.sync_api import expect

from fewlabel import embed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from pages import chromium, reviewing
from support import read_rows

# From the key to the frame that shows the next picture, and to suggestions that reflect it.
TIMED_KEY = """async (key) => {
  const { store } = await import("./store.js");
  const [start, version] = [performance.now(), store.state.version];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await document.querySelector("#stage img").decode();
  await new Promise(requestAnimationFrame);
  const shown = performance.now() - start;
  while (store.state.suggested_version <= version)
    await new Promise((go) => setTimeout(go, 5));
  const suggested = performance.now() - start;
  while (store.state.learning) await new Promise((go) => setTimeout(go, 5));
  return [shown, suggested];
}"""
IS_LEARNING = "async () => (await import('./store.js')).store.state.learning"
IS_READY = "async () => (await import('./store.js')).store.state?.suggested.length > 0"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--answers", type=int, default=40)
parser.add_argument("--screenshots", type=Path)
parser.add_argument("--copies", type=int, default=1)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    images, run, truth = Path(scratch, options.folder.name), Path(scratch, "run"), {}
    images.mkdir()
    for number, path in enumerate(np.tile(class_images(options.folder)[0], options.copies)):
        (images / f"{number:06}.jpg").symlink_to(path.resolve())
        truth[f"{number:06}.jpg"] = path.parent.name
    embed(images)
    page = browser.new_page(viewport={"width": 1280, "height": 760})
    start = time.perf_counter()
    with reviewing(images, run) as (_, address):
        page.goto(address)
        page.locator("#stage img").wait_for()
        first_picture = time.perf_counter() - start
        while not page.evaluate(IS_READY):
            time.sleep(0.05)
        ready, timings = time.perf_counter() - start, []
        for _ in range(options.answers):
            label = truth[page.locator("#name").inner_text()]
            classes = page.locator(".class .clip").all_inner_texts()[:9]
            if label in classes:
                timings.append(page.evaluate(TIMED_KEY, str(classes.index(label) + 1)))
            else:
                page.keyboard.type(label)
                page.keyboard.press("Enter")
                expect(page.locator("#status")).to_have_text(f"Saved: {label}")
                while page.evaluate(IS_LEARNING):
                    time.sleep(0.05)
        for key, scheme in (("[", "light"), ("]", "dark")) if options.screenshots else ():
            page.emulate_media(color_scheme=scheme)
            page.keyboard.press(key)
            time.sleep(1.5)
            page.screenshot(path=options.screenshots / f"review-{scheme}.jpg", quality=80)
        page.click("#finish")
        expect(page.locator("#sorting")).to_be_visible(timeout=600_000)
        if options.screenshots:
            page.emulate_media(color_scheme="light")
            page.goto((run / "report.html").as_uri())
            page.screenshot(path=options.screenshots / "report.jpg", quality=80)
            page.locator("#pictures").evaluate("section => section.scrollIntoView()")
            time.sleep(1)
            page.screenshot(path=options.screenshots / "report-classes.jpg", quality=80)
    rows = [row for row in read_rows(run / "labels.csv") if row["source"] == "predicted"]

accuracy = np.mean([row["label"] == truth[row["file_name"]] for row in rows])
shown, learned = np.median(timings, axis=0)
print(f"{len(truth):,} images: first picture {first_picture:.1f} s, suggestions {ready:.1f} s")
print(f"median per answer: next picture {shown:.0f} ms, new suggestions {learned:.0f} ms")
print(f"{accuracy:.1%} right on the rest after {options.answers} answers")
