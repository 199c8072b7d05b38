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
from pages import chromium, keys_of, reviewing, saved, seen, type_class
from support import read_rows

# From the click to the frame that shows the next picture, and to suggestions that reflect it.
TIMED_CLICK = """async (name) => {
  const { store } = await import("./store.js");
  const [start, version] = [performance.now(), store.state.version];
  const rows = [...document.querySelectorAll(".class")];
  rows.find((row) => row.children[1].textContent === name).click();
  await document.querySelector("#stage img").decode();
  await new Promise(requestAnimationFrame);
  const shown = performance.now() - start;
  while (store.state.learned <= version)
    await new Promise((go) => setTimeout(go, 5));
  const suggested = performance.now() - start;
  while (store.state.learning) await new Promise((go) => setTimeout(go, 5));
  return [shown, suggested];
}"""
# Until a grid's pictures are there.
TIMED_STEP = """async ([step, key]) => {
  const [start, find] = [performance.now(), document.querySelector("#find")];
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else Object.assign(find, { value: "0012" }).dispatchEvent(new Event("input"));
  while (!document.querySelector(".cell img")) await new Promise((go) => setTimeout(go, 5));
  await Promise.all([...document.querySelectorAll(".cell img")].map((one) => one.decode()));
  return performance.now() - start;
}"""
STEPS = {"a class's grid": "]", "its next page": "PageDown", "more like this": "=", "a search": ""}
IS_LEARNING = "async () => (await import('./store.js')).store.state.learning"
IS_READY = "async () => (await import('./store.js')).store.state?.suggested.length > 0"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--answers", type=int, default=40)
parser.add_argument("--screenshots", type=Path)
parser.add_argument("--classes", type=int, help="split the classes until there are this many")
parser.add_argument("--copies", type=int, default=1)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    images, run, truth = Path(scratch, options.folder.name), Path(scratch, "run"), {}
    images.mkdir()
    for number, path in enumerate(np.tile(class_images(options.folder)[0], options.copies)):
        (images / f"{number:06}.jpg").symlink_to(path.resolve())
        truth[f"{number:06}.jpg"] = path.parent.name
    embed(images)
    first = ["--no-labels"]
    if options.classes:
        n_parts = -(-options.classes // len({*truth.values()}))
        truth = {name: f"{c} {int(name[:6]) % n_parts}" for name, c in truth.items()}
        table = Path(scratch, "first.csv")
        table.write_text(
            "".join(f"{name},{truth[name]}\n" for name in [*truth][: 6 * options.classes])
        )
        first = ["--labels", table]
    page = browser.new_page(viewport={"width": 1280, "height": 760})
    start = time.perf_counter()
    with reviewing(images, run, *first) as (_, address):
        page.goto(address)
        page.locator("#stage img").wait_for()
        first_picture = time.perf_counter() - start
        while not page.evaluate(IS_READY):
            time.sleep(0.05)
        ready, timings = time.perf_counter() - start, []
        for _ in range(options.answers):
            seen(page)
            label = truth[page.locator("#name").inner_text()]
            if label in keys_of(page):
                timings.append(page.evaluate(TIMED_CLICK, label))
            else:
                type_class(page, label)
                saved(page, label)
                while page.evaluate(IS_LEARNING):
                    time.sleep(0.05)
        steps = {step: page.evaluate(TIMED_STEP, [step, keys]) for step, keys in STEPS.items()}
        shown, learned = np.median(timings, axis=0)
        print(
            f"{len(truth):,} images: first picture {first_picture:.1f} s, suggestions {ready:.1f} s"
        )
        print(f"median per answer: next picture {shown:.0f} ms, new suggestions {learned:.0f} ms")
        print(", ".join(f"{step} {ms:.0f} ms" for step, ms in steps.items()), flush=True)
        for view, scheme in (
            (("single", "light"), ("browse", "dark")) if options.screenshots else ()
        ):
            page.emulate_media(color_scheme=scheme)
            page.reload()
            seen(page)
            page.click(f"#show-{view}")
            time.sleep(2.5)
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
print(f"{accuracy:.1%} right on the rest after {options.answers} answers")
