"""From a run's vectors and labels to its result, by any method."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.calibration.leave_one_out import ANSWERED_ALONE
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Assessment, Flag
from fewlabel.inference.model import Model
from fewlabel.labels import UNLABELLED
from fewlabel.methods.protocol import Lesson, Method
from fewlabel.neighbours.sampling import sample_with_labelled
from fewlabel.runs.clearing import CrossFit, before_any_model, clear
from fewlabel.runs.copies import families_of
from fewlabel.runs.draws import DRAWN, Draws, evidence_of
from fewlabel.runs.events import Sharing, capture_times, find_events
from fewlabel.runs.learner import N_FOLDS, Learner
from fewlabel.runs.result import Result
from fewlabel.runs.source import Source
from fewlabel.runs.summary import summarise
from fewlabel.runs.tasks import task_for
from fewlabel.runs.teachers import Teachers

MAX_FITTED_ROWS, MAX_FITTED_IN_DETAIL = 50_000, 10_000  # each about 200 MB


def encode(
    given: GivenLabels, names: list[str], teachers: Teachers | None = None
) -> tuple[list[str], IntArray]:
    """The classes that can be learned, and the position in them of each name and each teacher."""
    labels = [*map(given.learnable().get, names), *(teachers.labels if teachers else ())]
    classes = sorted(filter(None, set(labels)))
    if teachers is not None and teachers.words:
        classes = teachers.words.beside(classes, sum(name not in given.labels for name in names))
    positions: dict[str | None, int] = {label: i for i, label in enumerate(classes)}
    return classes, np.array([positions.get(label, UNLABELLED) for label in labels])


def model_led_among(given: GivenLabels, names: list[str], teachers: Teachers) -> IntArray:
    marks = {name: ANSWERED_ALONE for name, how in given.picked.items() if how == Picked.REVIEWED}
    marks |= dict.fromkeys(given.accepted_in_bulk(), True)
    return np.array([*(marks.get(name, False) for name in names), *teachers.model_led], int)


def require_labelled_classes(classes: list[str], fewest: int) -> None:
    if not classes:
        raise FewLabelError(
            "No image has a label. Give a table with --labels, or move a few images into a "
            "subfolder per class (good/ alone will do), or name the classes with --classes. "
            "`fewlabel suggest` lists the best images to start with."
        )
    if len(classes) < fewest:
        raise FewLabelError(
            f'All labelled images are of the one class "{classes[0]}". Label a few of another '
            "class too. `fewlabel suggest` helps to find some."
        )


def learn(
    method: Method,
    source: Source,
    embedded: Embeddings,
    draws: Draws,
    teachers: Teachers,
    *,
    goal: tuple[str, float] | None = None,
    checkpoint: Path | None = None,
) -> Result:
    """`goal` is the class that may be dropped unseen, and the share of the rest that may go too."""
    names, progress, n = embedded.file_names, source.progress, len(embedded.file_names)
    classes, codes = encode(draws.given, names, teachers)
    require_labelled_classes(classes, method.fewest_classes)
    task = task_for(draws.given.scheme, classes)
    method = task.method(method)
    if method.needs_pixels:  # too slow to fit once per fold, so drawn images only judge it
        is_drawn = np.pad(draws.picked(*DRAWN), (0, len(teachers)))
        codes[is_drawn & np.isin(codes, codes[~is_drawn])] = UNLABELLED
    own: IntArray = np.arange(n)
    most = MAX_FITTED_IN_DETAIL if embedded.is_fine else MAX_FITTED_ROWS
    if is_sampled := n > most and not method.needs_pixels:
        own = sample_with_labelled(codes[:n], most)
        own = np.union1d(own, teachers.words.rows) if teachers.words else own
    progress.advance("Learning from a sample" if is_sampled else "Learning")
    fitted = np.r_[own, n + np.arange(len(teachers))]
    events = find_events(embedded, times := capture_times(source, embedded))
    lesson = Lesson(
        events=teachers.in_events(None if events is None else events[own]),
        vectors=teachers.below(embedded.vectors[own] if is_sampled else embedded.vectors),
        codes=codes[fitted],
        model_led=model_led_among(draws.given, names, teachers)[fitted],
        images=[*map(source.find, names), *teachers.paths] if method.needs_pixels else [],
        recipe=embedded.recipe,
        hints=(hints := teachers.hints(classes, own)),
        checkpoint=checkpoint,
        progress=progress,
    )
    learner = Learner(method, embedded, fitted, lesson, draws.given.background_among(classes))
    fit, classifier = learner.fit(codes[fitted])

    found, model = fit.found, Model(task.classes, classifier, fit.recipe)
    if method.needs_pixels:
        teachers = replace(teachers, vectors=fit.vectors[len(own) :])
    if is_sampled:
        answers = model.assess(embedded, progress)
        answers.flags[own] = found.assessed.flags[: len(own)]
    else:
        if method.needs_pixels:
            embedded = replace(embedded, vectors=fit.vectors[:n], recipe=fit.recipe)
        answers = Assessment(*(column[:n] for column in found.assessed))
    if sharing := Sharing.of(events, model, answers.probabilities):
        answers, learner.sharing = sharing.applied(answers, codes[:n], model), sharing
    result = Result(
        times=times,
        source=source,
        embedded=embedded,
        probabilities=answers.probabilities,
        novelty=answers.novelty,
        flags=answers.flags,
        model=model,
        given=draws.given,
        fitted_rows=fitted,
        teachers=teachers,
        leave_one_out=replace(found.leave_one_out, rows=fitted[found.leave_one_out.rows]),
        fitted_pool=fit.pool,
        forest=fit.forest,
        history=fit.history,
    )

    def cross_fit(rows: IntArray, tested: BoolArray, unused: BoolArray) -> FloatArray:
        if method.needs_pixels or not len(rows):
            return answers.probabilities[rows]
        progress.advance("Testing on the drawn images")
        folds = (draws.keys % N_FOLDS).astype(int)
        return learner.cross_fit(codes[fitted], rows, folds=folds, tested=tested, unused=unused)

    _judge(result, draws, task.cross_fit(result, cross_fit), goal)
    progress.advance("Summing up")
    result.summary = summarise(result, method.name)
    if hints and fit.words:
        from fewlabel.runs.words import words_summary

        result.summary["words"] = words_summary(fit.words, hints, classes, codes)
    return result


def _settle_suspects(result: Result) -> None:
    """Copies with different labels are suspect, and a label that its giver has confirmed is not."""
    rows = np.flatnonzero(result.is_given)
    families = families_of(result.originals)[rows]
    n_labels = Counter(family for family, _ in {*zip(families, result.labels[rows], strict=True)})
    result.flags[rows[[n_labels[family] > 1 for family in families]]] = Flag.SUSPECT.value
    result.flags[rows[[result.file_names[row] in result.given.confirmed for row in rows]]] = ""


def _judge(
    result: Result, draws: Draws, cross_fit: CrossFit, goal: tuple[str, float] | None
) -> None:
    """Gives `result` its evidence and, with a `goal`, what may be cleared."""
    _settle_suspects(result)
    if result.model.is_calibrated:
        tested = draws.audit.labels_to_test
        unseen = cross_fit(np.flatnonzero(tested), tested, np.zeros_like(tested))
        result.evidence = evidence_of(
            result.model, result.probabilities, result.novelty, draws, unseen
        )
    if goal is None:
        return
    name, max_missed = goal
    if result.evidence is None:
        result.clearance = before_any_model(name, max_missed, len(result.file_names))
        return
    result.clearance = clear(
        name,
        result.classes.index(name),
        max_missed,
        codes=result.evidence.codes,
        probabilities=result.probabilities,
        novelty=result.novelty,
        draws=draws,
        cross_fit=cross_fit,
    )
    result.cleared, result.model.clearing = (
        result.clearance.cleared,
        result.clearance.for_new_images,
    )
