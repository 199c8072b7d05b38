"""What it takes to sort FOLDER on the page, by keyboard alone or by mouse alone.

A script that knows the true classes answers one by one, then checks a page of each class, and then
audits. An action is a key or a click. The mouse must type each class's name once.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from common import class_images
from playwright.sync_api import expect

from fewlabel import embed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from pages import chromium, class_row, keys_of, reviewing, saved, seen, shown
from support import read_rows

IS_READ = "async () => !(await import('./store.js')).store.state.learning"


class Person:
    def __init__(self, page, truth, has_mouse):
        self.page, self.truth, self.has_mouse, self.n_actions = page, truth, has_mouse, 0

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.n_actions += len(keys)

    def act(self, key, target):
        if self.has_mouse:
            (self.page.locator(target) if isinstance(target, str) else target).click()
        else:
            self.page.keyboard.press(key)
        self.n_actions += 1

    def choose(self, label):
        keys = keys_of(self.page)
        if label not in keys:
            self.keys(*label, "Enter")
        elif self.has_mouse or keys[label]:
            self.act(keys[label], class_row(self.page, label))
        else:
            starts = (label[:n] for n in range(1, len(label) + 1))
            start = next((s for s in starts if [c for c in keys if s in c] == [label]), label)
            self.keys(*start, *["Tab"] * (start != label), "Enter")

    def answer_one(self):
        seen(self.page)
        label = self.truth[self.page.inner_text("#name")]
        is_guessed = self.page.locator("#accept-text:visible", has_text=f"{label} ·").count()
        self.act("Enter", "#accept") if is_guessed and self.page.inner_text(
            "#accept-text"
        ).startswith(label) else self.choose(label)
        saved(self.page)

    def check_page(self, label):
        self.choose(label)
        expect(self.page.locator("#grid-title")).to_have_text(label)
        self.page.wait_for_selector("body[data-seen] #cells > :not(:empty)")
        if not self.page.locator(".cell").count():
            return
        at, names = 0, shown(self.page)
        wrong = [place for place, name in enumerate(names) if self.truth[name] != label]
        for place in wrong:
            self.keys(*["ArrowRight"] * (0 if self.has_mouse else place - at))
            self.act("Space", self.page.get_by_title(names[place]))
            at = place
        self.act("Enter", "#accept-page") if len(wrong) < len(names) else self.act(
            "Delete", "#set-aside"
        )
        expect(self.page.get_by_title(names[0])).to_have_count(0)

    def audit_page(self):
        names = shown(self.page)
        for name in names:
            self.choose(self.truth[name])
            saved(self.page)
        expect(self.page.get_by_title(names[0])).to_have_count(0)
        return len(names)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--mouse", action="store_true")
parser.add_argument("--window", type=int, nargs=2, default=(1280, 720))
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    images, run, truth = Path(scratch, "images"), Path(scratch, "run"), {}
    images.mkdir()
    for number, path in enumerate(class_images(options.folder)[0]):
        (images / f"{number:06}.jpg").symlink_to(path.resolve())
        truth[f"{number:06}.jpg"] = path.parent.name
    embed(images)
    page = browser.new_page(viewport=dict(zip(("width", "height"), options.window, strict=True)))
    with reviewing(images, run) as (_, address):
        page.goto(address)
        seen(page)
        while not page.evaluate(IS_READ):
            page.wait_for_timeout(200)
        person, n_audited = Person(page, truth, options.mouse), 0
        for _ in range(60):
            person.answer_one()
        person.act("]", "#show-browse")
        for label in keys_of(page):
            person.check_page(label)
        person.act("]", "#show-measure")
        person.keys(*[] if options.mouse else ["]"])
        while n_audited < 30:
            n_audited += person.audit_page()
        page.locator("#finish").focus()
        person.act("Enter", "#finish")
        expect(page.locator("#sorting")).to_be_visible(timeout=600_000)
        said = page.locator("#finish-text p").first.inner_text()
    rows = read_rows(run / "labels.csv")

right = {"given": [], "predicted": []}
for row in rows:
    right[row["source"]].append(row["label"] == truth[row["file_name"]])
n_given, n_right = len(right["given"]), sum(right["predicted"])
print(
    f"{n_given} answers, {n_given - sum(right['given'])} not as meant, {person.n_actions} actions"
)
print(f"{n_right / len(right['predicted']):.1%} of the rest are right. The page: {said}")
