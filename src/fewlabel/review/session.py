"""One sitting: the answers, and the two threads that embed and learn behind them."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.errors import FewLabelError
from fewlabel.exports.exporting import export
from fewlabel.files.atomic import unused_sibling
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Embeddings
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.regions.view import View
from fewlabel.report import wording
from fewlabel.review.outlook import QUEUE_LENGTH, Outlook, look_out
from fewlabel.review.pool_builder import embed_gradually
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.learning import encode
from fewlabel.runs.open_run import OpenRun
from fewlabel.runs.teachers import Teachers, teachers_for

Value = TypeVar("Value")
_GROWTH, _GROWTH_IN_DETAIL = 2, 1.3
_PAGE_SIZE = 32  # as many as a laptop shows at once, so that none is accepted unseen


class _Closed(Exception):
    pass


class _Pool(NamedTuple):
    pool: Pool
    images: IntArray
    embedded: Embeddings
    teachers: Teachers
    subjects: Subjects | None
    view: View
    n_labels: int


class Session:
    """Images go by their numbers, which are positions in `source.names`."""

    def __init__(self, run: OpenRun, folder: Path) -> None:
        self._run, self._held, self.folder = run, run.holdings, folder
        self.source, self._options = run.source, run.settings.embedding
        self.rendering = Rendering(self._options.value_range, self._options.bands)
        self._given, self._classes = self._held.given(), self._held.ledger.classes()
        # Spot checks are drawn in this order, and so are embedded first.
        self._random_order = np.random.default_rng(0).permutation(len(self.source.names))
        self._changed, self._closed = threading.Condition(), False
        self._outlook, self._problem = Outlook(), ""
        self._pool: _Pool | None = None
        self._n_embedded, self._unreadable = 0, set[int]()
        self._complete: Embeddings | None = None
        self._version = self._suggested_version = self._learned_version = 0
        self._threads = [
            threading.Thread(target=self._guarded, args=[w]) for w in (self._build, self._learn)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def change(self, edit: Callable[[Holdings], Value]) -> Value:
        """Make an edit, which is on disk when this returns, and start learning from it."""
        with self._changed:
            self._take_in_edits()
            value = edit(self._held)
            self._note_change()
            return value

    def _take_in_edits(self) -> None:
        """Before each answer, so that corrections saved in the table count in their turn."""
        n_events = len(self._held.ledger.journal.events)
        with suppress(
            FewLabelError, OSError
        ):  # it may be half saved; Finish would say what is wrong
            self._held.take_in_edits(only_if_touched=True)
        if len(self._held.ledger.journal.events) > n_events:
            self._note_change()

    def _note_change(self) -> None:
        self._given, self._classes = self._held.given(), self._held.ledger.classes()
        self._version += 1
        self._changed.notify_all()

    def state(self) -> dict[str, Any]:
        with self._changed:
            self._take_in_edits()
            outlook, names, labels = self._outlook, self.source.names, self._given.labels
            skipped = self._held.ledger.skipped

            def is_open(image: int) -> bool:
                name = names[image]
                return not (name in labels or name in skipped or image in self._unreadable)

            counts = Counter(labels.values())
            at_random = islice(filter(is_open, map(int, self._random_order)), QUEUE_LENGTH)
            return {
                "title": self.source.path.resolve().name,
                "n_images": len(names),
                "n_embedded": min(self._n_embedded, len(names) - (self._complete is None)),
                "n_labelled": len(labels),
                "version": self._version,
                "suggested_version": self._suggested_version,
                "learning": self._learned_version != self._version or self._complete is None,
                "problem": self._problem,
                "classes": [
                    {"name": c, "given": counts[c], "predicted": outlook.predicted_counts.get(c, 0)}
                    for c in self._classes
                ],
                "groups": np.bincount(outlook.groups + 1)[1:].tolist(),
                "expected": outlook.expected,
                "measured": outlook.measured,
                "suggested": [self.describe(image) for image in filter(is_open, outlook.suggested)],
                # No guess goes with these: seeing it would sway the answer that judges the model.
                "random": [{"image": image, "name": names[image]} for image in at_random],
            }

    def describe(self, image: int) -> dict[str, Any]:
        guess = self._outlook.guess(image)
        current = guess.get("guess") in self._classes
        return {"image": image, "name": self.source.names[image]} | (guess if current else {})

    def members(self, view: str, key: str, page: int) -> dict[str, Any]:
        """A page of a class's `given` images or `sure` or `doubtful` predictions, or a `group`."""
        with self._changed:
            outlook, labels, names = self._outlook, self._given.labels, self.source.names
            if view == "given":
                images = [
                    self.source.rows[n]
                    for n, c in labels.items()
                    if c == key and n in self.source.rows
                ]
                images.sort(key=lambda image: outlook.guess(image).get("flag") != "suspect")
            else:
                if view == "group":
                    rows = np.flatnonzero(outlook.groups == int(key))
                else:
                    code = outlook.classes.index(key) if key in outlook.classes else -1
                    rows = np.flatnonzero(outlook.answers == code)
                    rows = rows[
                        np.argsort(outlook.confidence[rows] * (-1 if view == "sure" else 1))
                    ]
                images = [
                    image for image in outlook.images[rows].tolist() if names[image] not in labels
                ]
            shown = images[page * _PAGE_SIZE : (page + 1) * _PAGE_SIZE]
            n_pages = -(-len(images) // _PAGE_SIZE)
            return {
                "total": len(images),
                "n_pages": n_pages,
                "images": [self.describe(i) for i in shown],
            }

    def finish(self) -> dict[str, Any]:
        """Write the usual run folder. No answer can come in meanwhile, and so be missed."""
        with self._changed:
            if self._complete is None:
                raise FewLabelError(
                    self._problem or "The images are still being read. Go on labelling meanwhile."
                )
            self._held.take_in_edits()
            self._note_change()
            result = self._run.fit(self._complete)
            self._run.write(result)
        self.source.progress.tell(f"Wrote the run to {self.folder}.")
        sentences = wording.findings(result.summary) + wording.table_sentences(result.summary)
        return {"run": str(self.folder.resolve()), "sentences": sentences}

    def sort_into_folders(self, min_confidence: float) -> str:
        out = self.folder / "sorted"
        out = unused_sibling(out, "again") if out.exists() else out
        export(self.folder, "folders", out, min_confidence=min_confidence)
        return str(out.resolve())

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except _Closed:
            pass
        except Exception as error:
            self._problem = f"Learning has stopped, but answers are still saved. {error}"
            self.source.progress.note(self._problem)
            if not isinstance(error, FewLabelError | OSError):
                raise

    def _wait_for(self, condition: Callable[[], object]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or condition())
            if self._closed:
                raise _Closed

    def _build(self) -> None:
        def on_image(image: int, reason: str | None) -> None:
            if self._closed:
                raise _Closed
            self._n_embedded += 1
            if reason:
                self._unreadable.add(image)

        embed = partial(embed_gradually, self.source, self._random_order, on_image=on_image)
        *_, options = self._run.settings.embeddings_to_keep
        embed(options=options, on_pool=self._new_pool)
        assert self._pool is not None
        # Whole frames come first, since they are quick, and tell whether patches are needed.
        with self._changed:
            chosen = self._run.look()
        if chosen != options:
            self._n_embedded, n_frames = 0, len(self._pool.images)
            embed(options=chosen, on_pool=partial(self._new_pool, least=n_frames))
        last = self._pool
        self._complete = last.embedded
        # The pool's shape depends a little on which images are labelled, and the focus much more.
        growth = _GROWTH_IN_DETAIL if last.embedded.is_fine else _GROWTH
        while True:
            enough = max(growth * self._pool.n_labels, self._pool.n_labels + 5)
            self._wait_for(lambda: len(self._given.labels) >= enough)  # noqa: B023
            self._reshape(last.view, last.images, last.embedded, last.teachers)

    def _new_pool(self, images: IntArray, embedded: Embeddings, least: int = 0) -> None:
        if not len(images):
            raise FewLabelError(f"No image in {self.source.path} can be read.")
        if len(images) + len(embedded.skipped) < least:
            return
        options = replace(self._options, grid=embedded.recipe.grid if embedded.recipe else None)
        with self._changed:
            teachers = teachers_for(self._held, embedded, options)
        view = View(teachers.below(embedded.vectors), embedded.is_fine)
        self._reshape(view, images, embedded, teachers)

    def _reshape(
        self, view: View, images: IntArray, embedded: Embeddings, teachers: Teachers
    ) -> None:
        with self._changed:
            given, teachers = self._given, teachers.as_labelled_in(self._held.ledger)
        codes = encode(given, embedded.file_names, teachers)[1]
        vectors, subjects, _ = view.focused_by(codes)
        pool = _Pool(
            Pool.of(vectors, codes), images, embedded, teachers, subjects, view, len(given.labels)
        )
        self.change(lambda _: setattr(self, "_pool", pool))

    def _learn(self) -> None:
        while True:
            self._wait_for(lambda: self._pool and self._learned_version != self._version)
            with self._changed:
                assert self._pool is not None
                (pool, images, embedded, teachers, subjects, *_), version = (
                    self._pool,
                    self._version,
                )
                given, skipped = self._given, set(self._held.ledger.skipped)
                teachers = teachers.as_labelled_in(self._held.ledger)
                self._held.keep_from(embedded)
            outlook = look_out(
                pool, images, embedded.file_names, given, teachers, skipped, subjects
            )
            with self._changed:
                if images is self._outlook.images:
                    outlook.groups = self._outlook.groups
                self._outlook, self._suggested_version = outlook, version
            if version == self._version:
                outlook.groups, self._learned_version = outlook.find_groups(), version
