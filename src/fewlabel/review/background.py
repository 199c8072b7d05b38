"""The three threads behind the page: they embed, learn quickly, and judge as `label` would."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.embedding.pipeline import ImageEmbedder
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Embeddings
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.view import View
from fewlabel.methods.words.hints import seeded
from fewlabel.progress import Progress
from fewlabel.review.pool_builder import embed_gradually
from fewlabel.review.quick_fit import EmbeddedSoFar, QuickFit, fit_quickly
from fewlabel.review.session import Closed, Session
from fewlabel.runs.draws import Draws
from fewlabel.runs.events import capture_times, find_events
from fewlabel.runs.learning import encode, learn
from fewlabel.runs.result import Result
from fewlabel.runs.tasks import task_for
from fewlabel.runs.teachers import Teachers, teachers_for

_GROWTH, _GROWTH_IN_DETAIL = 2, 1.3
_QUIET_SECONDS, _RESTS_PER_FIT = 0.7, 3
_EVENTS_UNTIL_SKIPPED_RETURN = 100
_N_FOUND = 60


class Judged(NamedTuple):
    result: Result
    images: IntArray
    """The number of each of the result's rows."""
    version: int
    epoch: int

    def row_of(self, image: int) -> int | None:
        row = int(np.searchsorted(self.images, image))
        return row if row < len(self.images) and self.images[row] == image else None


class _UntilClosed(Progress):
    def __init__(self, session: Session) -> None:
        self._session = session

    def advance(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if self._session.is_closed:
            raise Closed


class Background:
    def __init__(self, session: Session) -> None:
        self._session = session
        # Until there is a model, images are asked for in this order, and so are embedded in it.
        self.random_order = np.random.default_rng(0).permutation(len(session.source.names))
        self.n_embedded, self.problem = 0, ""
        self._source = replace(session.source, progress=_UntilClosed(session))
        self._found: dict[str, IntArray] = {}
        self.unreadable: dict[int, str] = {}
        self.so_far: EmbeddedSoFar | None = None
        self.complete: Embeddings | None = None
        self.quick_fit = QuickFit()
        self._network: ImageEmbedder | None = None
        self.judged: Judged | None = None
        self._learned_version = self.judged_version = -1
        works = self._build, self._learn, self._judge
        self._threads = [threading.Thread(target=self._guarded, args=[work]) for work in works]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._session.close()
        for thread in self._threads:
            thread.join()

    @property
    def is_learning(self) -> bool:
        return self._learned_version != self._session.version or self.complete is None

    @property
    def current(self) -> Judged | None:
        """The last result, unless its classes have been renamed since."""
        return self.judged if self.judged and self.judged.epoch == self._session.epoch else None

    def found(self, phrase: str) -> IntArray:
        """The images that `phrase` describes best. The first search takes a while."""
        from fewlabel.runs.words import search

        if self.complete is None or (so_far := self.so_far) is None:
            raise FewLabelError("A search by words can start once all images are read.")
        if phrase not in self._found:
            options = self._session.run.settings.embedding
            rows = search(phrase, _N_FOUND, self._source, so_far.embedded, options)
            self._found[phrase] = so_far.images[rows]
        return self._found[phrase]

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Closed:
            pass
        except Exception as error:
            self.problem = f"Learning has stopped, but answers are still saved. {error}"
            self._session.source.progress.note(self.problem)
            if not isinstance(error, FewLabelError | OSError):
                raise

    def _build(self) -> None:
        session = self._session

        def on_image(image: int, reason: str | None) -> None:
            if session.is_closed:
                raise Closed
            self.n_embedded += 1
            if reason:
                self.unreadable[image] = reason

        embed = partial(embed_gradually, session.source, self.random_order, on_image=on_image)
        *_, options = session.run.settings.embeddings_to_keep
        embed(options=options, on_pool=self._new_pool)
        assert self.so_far is not None
        # Whole frames come first, since they are quick, and tell whether patches are needed.
        with session.lock:
            chosen = session.run.look(is_labelling=True)
        if chosen != options:
            self.n_embedded, n_frames = 0, len(self.so_far.images)
            embed(options=chosen, on_pool=partial(self._new_pool, least=n_frames))
        last = self.so_far
        if described := session.run.settings.classes:
            from fewlabel.runs.words import read_words

            words = read_words(described, self._source, last.embedded, chosen)
            self._reshape(
                last.view, last.images, last.embedded, replace(last.teachers, words=words)
            )
            last = self.so_far
        self.complete = last.embedded
        # The pool's shape depends a little on which images are labelled, and the focus much more.
        growth = _GROWTH_IN_DETAIL if last.embedded.is_fine else _GROWTH
        while True:
            enough = max(growth * self.so_far.n_labels, self.so_far.n_labels + 5)
            session.wait_for(lambda: len(session.given.labels) >= enough)  # noqa: B023
            self._reshape(last.view, last.images, last.embedded, last.teachers)

    def _new_pool(self, images: IntArray, embedded: Embeddings, least: int = 0) -> None:
        session = self._session
        if not len(images):
            raise FewLabelError(f"No image in {session.source.path} can be read.")
        if len(images) + len(embedded.skipped) < least:
            return
        grid = embedded.recipe.grid if embedded.recipe else None
        with session.lock:
            options = replace(session.run.settings.embedding, grid=grid)
            teachers = teachers_for(session.held, embedded, options)
        view = View(teachers.below(embedded.vectors), embedded.is_fine)
        self._reshape(view, images, embedded, teachers)

    def _reshape(
        self, view: View, images: IntArray, embedded: Embeddings, teachers: Teachers
    ) -> None:
        session = self._session
        with session.lock:
            given, teachers = session.given, teachers.as_labelled_in(session.held.ledger)
        classes, codes = encode(given, embedded.file_names, teachers)
        codes = seeded(codes, teachers.hints(classes))
        vectors, subjects, _ = view.focused_by(codes, given.background_among(classes))
        times = capture_times(self._source, embedded)
        pool = Pool.of(vectors, codes, teachers.in_events(find_events(embedded, times)))
        so_far = EmbeddedSoFar(pool, images, embedded, teachers, subjects, view, len(given.labels))
        session.change(lambda _: setattr(self, "so_far", so_far))

    def _learn(self) -> None:
        session = self._session
        while True:
            session.wait_for(lambda: self.so_far and self._learned_version != session.version)
            with session.lock:
                so_far = self.so_far
                assert so_far is not None
                ledger, given, version = session.held.ledger, session.given, session.version
                since, epoch = (
                    len(ledger.journal.events) - _EVENTS_UNTIL_SKIPPED_RETURN,
                    session.epoch,
                )
                resting = {name for name, at in ledger.skipped.items() if at > since}
                teachers = so_far.teachers.as_labelled_in(ledger)
                session.held.keep_from(so_far.embedded)
            quick_fit = fit_quickly(so_far, given, teachers, resting)
            quick_fit.version, quick_fit.epoch = version, epoch
            with session.lock:
                if so_far.images is self.quick_fit.images:
                    quick_fit.groups = self.quick_fit.groups
                self.quick_fit = quick_fit
            if version == session.version:
                quick_fit.groups = quick_fit.find_groups()
                with session.lock:
                    self._learned_version = version
                    session.lock.notify_all()

    def _share_network(self, result: Result) -> None:
        """Heat maps of whole frames need it, and it takes seconds to start."""
        if result.model.recipe and not result.model.focus:
            options = self._session.run.settings.embedding
            self._network = self._network or ImageEmbedder(result.model.recipe, options)
            result.model.embedder = self._network

    def _judge(self) -> None:
        """It waits for a pause in the answers, but not for ever, since it takes a core."""
        session, due = self._session, 0.0
        while True:
            session.wait_for(lambda: self.so_far and self.judged_version != session.version)
            seen = None
            while seen != session.version and time.monotonic() < due:
                seen = session.version
                session.wait_for(lambda: session.version != seen, _QUIET_SECONDS)  # noqa: B023
            with session.lock:
                so_far = self.so_far
                assert so_far is not None
                version, epoch, goal = session.version, session.epoch, None
                draws = Draws.of(so_far.embedded, session.held)
                teachers = so_far.teachers.as_labelled_in(session.held.ledger)
                with suppress(FewLabelError):  # the class to clear may have no label yet
                    goal = session.run.goal()
            start, judged = time.monotonic(), None
            classes = encode(draws.given, draws.names, teachers)[0]
            method = session.run.settings.quick_method()
            if len(classes) >= task_for(draws.given.scheme, classes).fewest_labels(method):
                goal = goal if goal and goal[0] in classes else None
                result = learn(method, self._source, so_far.embedded, draws, teachers, goal=goal)
                self._share_network(result)
                judged = Judged(result, so_far.images, version, epoch)
            with session.lock:
                if version > self.judged_version:  # or Finish has been quicker
                    self.judged, self.judged_version = judged, version
            due = time.monotonic() + max(_RESTS_PER_FIT * (time.monotonic() - start), 2)
