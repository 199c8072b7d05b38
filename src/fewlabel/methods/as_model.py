"""Any fitted estimator as a model, for `predict` and the ONNX export."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.errors import FewLabelError
from fewlabel.inference.classifier import Classifier
from fewlabel.inference.model import Model


@dataclass
class _Foreign:
    """Another library's estimator. It can be run, and neither saved nor exported."""

    estimator: Any

    def transform(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return self.estimator.transform(rows)

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        return np.log(self.estimator.predict_proba(rows).clip(1e-30)), xp.unit_rows(rows)


def as_model(fitted: Any) -> Model:
    if not hasattr(fitted, "predict_proba"):
        raise FewLabelError(f"The model is a {type(fitted).__name__}. Give a classifier.")
    *steps, last = [step for _, step in fitted.steps] if isinstance(fitted, Pipeline) else [fitted]
    own = last.fitted() if hasattr(last, "fitted") else Classifier(0, [], _Foreign(last), None)
    adapters = [getattr(step, "geometry_", None) or _Foreign(step) for step in steps]
    classifier = replace(own, n_features=fitted.n_features_in_, adapters=[*adapters, *own.adapters])
    return Model([str(c) for c in fitted.classes_], classifier, getattr(fitted, "recipe_", None))
