"""The methods that a run can use, and learning with one of them."""

from typing import Any

import numpy as np

from fewlabel.calibration.classifier import DoubtingClassifier
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.manifold.adapter import ManifoldAdapter
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.models.model import Model
from fewlabel.prototypes.estimators import HPClassifier, STHPClassifier
from fewlabel.workflow.inputs import Source, encode, require_two_labelled_classes
from fewlabel.workflow.result import Result
from fewlabel.workflow.summary import summarise

METHODS = ("auto", "sthp", "hp")


def make_classifier(method: str, adapt: bool = True) -> DoubtingClassifier:

    if method not in METHODS:
        raise FewLabelError(f'There is no method "{method}". Choose from {", ".join(METHODS)}.')
    if method in ("sthp", "hp"):
        published = STHPClassifier() if method == "sthp" else HPClassifier()
        return Calibrated(published, ManifoldAdapter() if adapt else None)
    if not adapt:
        raise FewLabelError("--no-adapt goes with --method sthp or hp. Add one, or leave it out.")
    return FewLabelClassifier()


def learn(
    classifier: Any, method: str, source: Source, embedded: Embeddings, given: GivenLabels
) -> Result:
    names = embedded.file_names
    classes, y = encode(given, names)
    require_two_labelled_classes(classes)
    model_led = np.array([given.picked.get(name) == Picked.REVIEWED for name in names])
    classifier.fit(embedded.vectors, y, model_led)
    answers = classifier.label_distributions_, classifier.novelty_, classifier.flags_
    model = Model(classes, classifier, embedded.recipe)
    result = Result(source.path, names, *answers, embedded.skipped, model, given)
    result.summary = summarise(result, method)
    return result
