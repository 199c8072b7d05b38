"""Choosing the images to put to a person: to learn from, to measure by, or to clear by."""

from collections.abc import Callable

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.errors import FewLabelError
from fewlabel.estimates.design import draw_audit
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import require_count
from fewlabel.methods.regions.view import View
from fewlabel.methods.words.hints import seeded
from fewlabel.neighbours.sampling import sample_with_labelled
from fewlabel.runs.clearing import Clearance, before_any_model
from fewlabel.runs.draws import Draws
from fewlabel.runs.events import capture_times, find_events
from fewlabel.runs.journal import Event
from fewlabel.runs.learning import MAX_FITTED_IN_DETAIL, encode, learn
from fewlabel.runs.ledger import CLEAR, LEARN, MEASURE, PURPOSES, PYTHON, Ledger
from fewlabel.runs.open_run import OpenRun
from fewlabel.runs.result import Result
from fewlabel.runs.tasks import task_for
from fewlabel.runs.teachers import Teachers


def ask(run: OpenRun, n: int, purpose: str) -> list[str]:
    if purpose not in PURPOSES:
        raise FewLabelError(f'The purpose is one of {", ".join(PURPOSES)}, not "{purpose}".')
    if purpose == CLEAR and not run.settings.clear:
        raise FewLabelError("Nothing is to be cleared yet. Name the class with --clear.")
    require_count(n)
    has_model, held, source = len(run.begin()) > 1, run.holdings, run.source
    embedded = run.embed(options := run.look())
    teachers, draws = (
        run.teachers(embedded, options),
        Draws.of(embedded, held, measures=False),
    )
    events, size = find_events(embedded, capture_times(source, embedded)), len(draws.names)
    asker = Asker(held.ledger, embedded, teachers, draws, events=events)

    def fit(goal: tuple[str, float] | None = None) -> Result:
        return learn(run.settings.quick_method(), source, embedded, draws, teachers, goal=goal)

    source.progress.advance("Choosing")
    if purpose == LEARN:
        rows = asker.to_learn(n)
    elif purpose == MEASURE:
        rows = asker.to_measure(n, lambda: fit().probabilities if has_model else np.ones((size, 1)))
    elif purpose == CLEAR:
        unknown = before_any_model(run.class_to_clear(), run.settings.max_missed, size)
        rows = asker.to_clear(n, (fit(run.goal()).clearance if has_model else None) or unknown)
    else:
        rows = asker.at_random(n)
    return [draws.names[row] for row in rows]


class Asker:
    """Each method notes its question in the journal, and returns rows of `embedded`.

    `pool` is the shape of all the images and teachers, where that is known already. With
    `all_at_once`, the person sees the images side by side, and answers them in any order.
    """

    def __init__(
        self,
        ledger: Ledger,
        embedded: Embeddings,
        teachers: Teachers,
        draws: Draws,
        *,
        events: IntArray | None = None,
        pool: Pool | None = None,
        all_at_once: bool = False,
    ) -> None:
        self._ledger, self._embedded, self._teachers = ledger, embedded, teachers
        self._draws, self._pool, self._all_at_once = draws, pool, all_at_once
        self._events = events

    def to_learn(self, n: int) -> IntArray:
        rows = self._most_useful(self._draws.given, n)
        return self._noted(rows, Picked.SUGGESTED)

    def at_random(self, n: int) -> IntArray:
        return self._noted(self._rng().permutation(self._draws.drawable_rows())[:n], Picked.RANDOM)

    def to_measure(self, n: int, probabilities: Callable[[], FloatArray]) -> IntArray:
        """What is left of earlier draws comes first, so that none is abandoned half way."""
        waiting = self._draws.not_reached()
        rows = np.setdiff1d(self._draws.drawable_rows(), waiting)
        if n <= len(waiting) or not len(rows) or (self._all_at_once and len(waiting)):
            return self._noted(waiting[:n], Picked.AUDIT, is_repeat=True)
        places, chances = draw_audit(probabilities()[rows], n - len(waiting), self._rng())
        stored = [float(f"{chance:.5g}") for chance in chances * self._draws.share_in_reach]
        return np.r_[waiting, self._noted(rows[places], Picked.AUDIT, {"chances": stored})]

    def to_clear(self, n: int, clearance: Clearance) -> IntArray:
        draws, details = self._draws, {"for": CLEAR}
        if not clearance.n_to_teach:
            rows, asks = clearance.to_check[:n], draws.history.asks
            drawn = [
                draws.rows_of(a) for a in asks if (a.purpose, a.picked) == (CLEAR, Picked.RANDOM)
            ]
            is_new = ~np.isin(rows, np.concatenate([np.empty(0, int), *drawn]))
            self._noted(rows[~is_new], Picked.RANDOM, is_repeat=True)
            self._noted(rows[is_new], Picked.RANDOM, details)
            return rows
        usable = ~draws.is_open if clearance.untainted is None else clearance.untainted
        names = [draws.names[row] for row in np.flatnonzero(usable)]
        steering = GivenLabels(
            {name: draws.given.labels[name] for name in names}, draws.given.picked
        )
        rows = self._most_useful(steering, min(n, clearance.n_to_teach), against=clearance.name)
        return self._noted(rows, Picked.SUGGESTED, details)

    def _most_useful(self, given: GivenLabels, n: int, against: str | None = None) -> IntArray:
        """With `against`, only the line between that class and all others matters."""
        draws = self._draws
        classes, codes = encode(given, draws.names, self._teachers)
        everything: IntArray = np.arange(len(draws.names))
        rows, pool = (everything, self._pool) if self._pool else self._shape(classes, codes, n)
        codes = np.r_[codes[rows], codes[len(draws.names) :]]
        hints, labelled = self._teachers.hints(classes, rows), {*codes.tolist()} - {UNLABELLED}
        if against in classes and classes.index(against) in labelled and len(labelled) > 1:
            codes = np.where(codes == UNLABELLED, UNLABELLED, codes != classes.index(against))
            hints = None
        among = np.flatnonzero((draws.is_open & ~draws.is_passed_over)[rows])
        return rows[task_for(draws.given.scheme, classes, hints).suggest(pool, codes, among, n)]

    def _shape(self, classes: list[str], codes: IntArray, n: int) -> tuple[IntArray, Pool]:
        embedded, rows = self._embedded, np.flatnonzero(~self._draws.picked(Picked.HELD_OUT))
        if embedded.is_fine:
            rows = rows[sample_with_labelled(codes[rows], max(n, MAX_FITTED_IN_DETAIL))]
        codes = np.r_[codes[rows], codes[len(embedded.file_names) :]]
        codes = seeded(codes, self._teachers.hints(classes, rows))
        vectors = embedded.vectors if len(rows) == len(embedded.vectors) else embedded.vectors[rows]
        view = View(self._teachers.below(vectors), embedded.is_fine)
        events = self._teachers.in_events(None if self._events is None else self._events[rows])
        focused = view.focused_by(codes, self._draws.given.background_among(classes))
        return rows, Pool.of(focused.vectors, codes, events)

    def _rng(self) -> np.random.Generator:
        """Another for each draw, and the same wherever a run has the same history."""
        events = self._ledger.journal.events
        return np.random.default_rng(int(events[-1]["id"], 16) if events else 0)

    def _noted(
        self,
        rows: IntArray,
        picked: Picked,
        details: Event | None = None,
        is_repeat: bool = False,
    ) -> IntArray:
        draws, names = self._draws, [self._draws.names[row] for row in rows]
        if is_repeat and all(self._ledger.asked.get(name) == picked for name in names):
            return rows
        event: Event = {"by": PYTHON, "ask": names, "picked": picked} | (details or {})
        if not is_repeat and (picked != Picked.SUGGESTED or details):
            event["drawn"] = [draws.digests[row] for row in rows]
            event |= {"whole": True} if self._all_at_once else {}
            event |= {"cohort": cohort} if (cohort := draws.new_cohort()) else {}
        if names:
            self._ledger.record(event)
        return rows
