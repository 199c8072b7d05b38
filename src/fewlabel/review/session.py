"""One sitting: the answers, and the two threads that embed and learn behind them."""

import threading
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import unused_sibling
from fewlabel.files.given import GivenLabels
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Embeddings
from fewlabel.manifold.pool import Pool
from fewlabel.progress import SILENT, Progress
from fewlabel.report import wording
from fewlabel.review.answers import Answers
from fewlabel.review.outlook import QUEUE_LENGTH, Outlook, look_out
from fewlabel.review.pool_builder import embed_gradually
from fewlabel.workflow import run_folder
from fewlabel.workflow.export.exporting import export
from fewlabel.workflow.inputs import Source, encode
from fewlabel.workflow.methods import Method, learn
from fewlabel.workflow.outputs import write_run

Value = TypeVar("Value")
_PAGE_SIZE = 32  # as many as a laptop shows at once, so that none is accepted unseen


class _Closed(Exception):
    pass


class Session:
    """Images go by their numbers, which are positions in `source.names`."""

    def __init__(
        self,
        source: Source,
        start: GivenLabels,
        run: Path,
        options: EmbeddingOptions,
        progress: Progress,
    ) -> None:
        self.source, self.run, self._options, self._progress = source, run, options, progress
        self.rendering = Rendering(options.value_range, options.bands)
        self.numbers = {name: number for number, name in enumerate(source.names)}
        self._answers = Answers(run / run_folder.ANSWERS, start)
        # Spot checks are drawn in this order, and so are embedded first.
        self._random_order = np.random.default_rng(0).permutation(len(source.names))
        self._changed, self._closed = threading.Condition(), False
        self._outlook, self._problem = Outlook(), ""
        self._pool: tuple[Pool, IntArray, Embeddings] | None = None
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

    def change(self, edit: Callable[[Answers], Value]) -> Value:
        """Make an edit, which is on disk when this returns, and start learning from it."""
        with self._changed:
            value = edit(self._answers)
            self._version += 1
            self._changed.notify_all()
            return value

    def state(self) -> dict[str, Any]:
        with self._changed:
            answers, outlook, names = self._answers, self._outlook, self.source.names
            labels = answers.given.labels

            def is_open(image: int) -> bool:
                name = names[image]
                return not (name in labels or name in answers.skipped or image in self._unreadable)

            counts = Counter(labels.values())
            at_random = islice(filter(is_open, map(int, self._random_order)), QUEUE_LENGTH)
            return {
                "title": self.source.path.resolve().name,
                "n_images": len(names),
                "n_embedded": self._n_embedded,
                "n_labelled": len(labels),
                "version": self._version,
                "suggested_version": self._suggested_version,
                "learning": self._learned_version != self._version or self._complete is None,
                "problem": self._problem,
                "classes": [
                    {"name": c, "given": counts[c], "predicted": outlook.predicted_counts.get(c, 0)}
                    for c in answers.classes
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
        current = guess.get("guess") in self._answers.classes
        return {"image": image, "name": self.source.names[image]} | (guess if current else {})

    def members(self, view: str, key: str, page: int) -> dict[str, Any]:
        """A page of a class's `given` images or `sure` or `doubtful` predictions, or a `group`."""
        with self._changed:
            outlook, labels, names = self._outlook, self._answers.given.labels, self.source.names
            if view == "given":
                images = [
                    self.numbers[n] for n, c in labels.items() if c == key and n in self.numbers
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
            given = self._answers.snapshot()
            result = learn(Method().classifier(), "auto", self.source, self._complete, given)
            write_run(result, self.run, SILENT)
            if result.summary["table"]["file"] == run_folder.LABELS:
                self._answers.archive()
        self._progress.note(f"Wrote the run to {self.run}.")
        return {"run": str(self.run.resolve()), "sentences": wording.findings(result.summary)}

    def sort_into_folders(self, min_confidence: float) -> str:
        out = self.run / "sorted"
        out = unused_sibling(out, "again") if out.exists() else out
        export(self.run, "folders", out, min_confidence=min_confidence)
        return str(out.resolve())

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except _Closed:
            pass
        except Exception as error:
            self._problem = f"Learning has stopped, but answers are still saved. {error}"
            self._progress.note(self._problem)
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

        embed_gradually(self.source, self._random_order, self._options, on_image, self._new_pool)
        assert self._pool is not None
        _, images, self._complete = self._pool
        # The pool's shape depends a little on which images are labelled, so it follows them.
        while True:
            enough = max(2 * len(self._answers.given.labels), 10)
            self._wait_for(lambda: len(self._answers.given.labels) >= enough)  # noqa: B023
            self._new_pool(images, self._complete)

    def _new_pool(self, images: IntArray, embedded: Embeddings) -> None:
        if not len(images):
            raise FewLabelError(f"No image in {self.source.path} can be read.")
        with self._changed:
            given = self._answers.snapshot()
        pool = Pool.of(embedded.vectors, encode(given, embedded.file_names)[1])
        self.change(lambda _: setattr(self, "_pool", (pool, images, embedded)))

    def _learn(self) -> None:
        while True:
            self._wait_for(lambda: self._pool and self._learned_version != self._version)
            with self._changed:
                assert self._pool is not None
                (pool, images, embedded), version = self._pool, self._version
                given, skipped = self._answers.snapshot(), set(self._answers.skipped)
            outlook = look_out(pool, images, embedded.file_names, given, skipped, len(given.labels))
            with self._changed:
                if images is self._outlook.images:
                    outlook.groups = self._outlook.groups
                self._outlook, self._suggested_version = outlook, version
            if version == self._version:
                outlook.groups, self._learned_version = outlook.find_groups(), version
