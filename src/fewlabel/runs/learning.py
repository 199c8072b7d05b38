"""From a run's vectors and labels to its result, by any method."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Assessment
from fewlabel.inference.model import Model
from fewlabel.labels import UNLABELLED
from fewlabel.methods.protocol import Lesson, Method
from fewlabel.methods.regions.view import View
from fewlabel.neighbours.sampling import sample_with_labelled
from fewlabel.runs.result import Result
from fewlabel.runs.source import Source
from fewlabel.runs.summary import summarise
from fewlabel.runs.teachers import Teachers

MAX_FITTED_ROWS, MAX_FITTED_IN_DETAIL = 50_000, 10_000  # each about 200 MB


def encode(
    given: GivenLabels, names: list[str], teachers: Teachers | None = None
) -> tuple[list[str], IntArray]:
    """The classes that can be learned, and the position in them of each name and each teacher."""
    labels = [*map(given.learnable().get, names), *(teachers.labels if teachers else ())]
    classes = sorted(filter(None, set(labels)))
    positions: dict[str | None, int] = {label: i for i, label in enumerate(classes)}
    return classes, np.array([positions.get(label, UNLABELLED) for label in labels])


def model_led_among(given: GivenLabels, names: list[str], teachers: Teachers) -> np.ndarray:
    return np.array([*(given.picked.get(n) == Picked.REVIEWED for n in names), *teachers.model_led])


def require_labelled_classes(classes: list[str], fewest: int) -> None:
    if not classes:
        raise FewLabelError(
            "No image has a label. Give a table with --labels, or move a few images into a "
            "subfolder per class. `fewlabel suggest` lists the best ones to start with."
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
    given: GivenLabels,
    teachers: Teachers,
    checkpoint: Path | None = None,
) -> Result:
    names, progress, n = embedded.file_names, source.progress, len(embedded.file_names)
    classes, codes = encode(given, names, teachers)
    require_labelled_classes(classes, method.fewest_classes)
    fitted: IntArray = np.arange(n)
    vectors = embedded.vectors
    is_fine = embedded.is_fine
    most = MAX_FITTED_IN_DETAIL if is_fine else MAX_FITTED_ROWS
    if is_sampled := n > most and not method.needs_pixels:
        fitted = sample_with_labelled(codes[:n], most)
        vectors = vectors[fitted]
    progress.advance("Learning from a sample" if is_sampled else "Learning")
    n_own, fitted = len(fitted), np.r_[fitted, n + np.arange(len(teachers))]
    images = [*map(source.find, names), *teachers.paths] if method.needs_pixels else []
    view = View(teachers.below(vectors), is_fine).focused_by(codes[fitted])
    lesson = Lesson(
        vectors=view.vectors,
        subjects=view.subjects,
        codes=codes[fitted],
        model_led=model_led_among(given, names, teachers)[fitted],
        images=images,
        recipe=embedded.recipe,
        checkpoint=checkpoint,
        progress=progress,
    )
    fit = method.fit(lesson)

    classifier, model = fit.classifier, Model(classes, fit.classifier.fitted(), fit.recipe)
    if view.focus:
        adapters = [view.focus, *model.classifier.adapters]
        model.classifier = replace(model.classifier, n_features=vectors.shape[1], adapters=adapters)
    if not is_fine:
        teachers = replace(teachers, vectors=fit.vectors[n_own:])
    if is_sampled:
        answers = model.assess(embedded, progress)
        answers.flags[fitted[:n_own]] = classifier.flags_[:n_own]
    else:
        if method.needs_pixels:
            embedded = replace(embedded, vectors=fit.vectors[:n], recipe=fit.recipe)
        whole = classifier.label_distributions_, classifier.novelty_, classifier.flags_
        answers = Assessment(*(column[:n] for column in whole))
    progress.advance("Summing up")
    result = Result(
        source=source,
        embedded=embedded,
        probabilities=answers.probabilities,
        novelty=answers.novelty,
        flags=answers.flags,
        model=model,
        given=given,
        fitted_rows=fitted,
        teachers=teachers,
        held_out=replace(classifier.held_out_, rows=fitted[classifier.held_out_.rows]),
        forest=fit.forest,
        history=method.explain(fit),
    )
    result.summary = summarise(result, method.name)
    return result
