"""Label a folder of images from a handful of examples per class.

Names are imported on first use, so that `import fewlabel` and `fewlabel --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.embedding.pipeline import embed as embed
    from fewlabel.errors import FewLabelError as FewLabelError
    from fewlabel.estimates.estimate import Estimate as Estimate
    from fewlabel.estimator import LabelledKFold as LabelledKFold
    from fewlabel.evaluation.protocol import evaluate as evaluate
    from fewlabel.exports.exporting import export as export
    from fewlabel.files.images import read_image as read_image
    from fewlabel.inference.store import load as load
    from fewlabel.inference.store import save as save
    from fewlabel.methods.cospace.estimator import DeepCoSpace as DeepCoSpace
    from fewlabel.methods.manifold.adapter import ManifoldAdapter as ManifoldAdapter
    from fewlabel.methods.manifold.classifier import FewLabelClassifier as FewLabelClassifier
    from fewlabel.methods.manifold.classifier import suggest as suggest
    from fewlabel.methods.prototypes.hp import HPClassifier as HPClassifier
    from fewlabel.methods.prototypes.sthp import STHPClassifier as STHPClassifier
    from fewlabel.methods.tags.classifier import TagClassifier as TagClassifier
    from fewlabel.runs.labelling import label as label
    from fewlabel.runs.predicting import predict as predict
    from fewlabel.runs.run import Run as Run

_HOMES = {
    "evaluate": "evaluation.protocol",
    "export": "exports.exporting",
    "DeepCoSpace": "methods.cospace.estimator",
    "Estimate": "estimates.estimate",
    "LabelledKFold": "estimator",
    "suggest": "methods.manifold.classifier",
    "ManifoldAdapter": "methods.manifold.adapter",
    "FewLabelClassifier": "methods.manifold.classifier",
    "FewLabelError": "errors",
    "HPClassifier": "methods.prototypes.hp",
    "Run": "runs.run",
    "STHPClassifier": "methods.prototypes.sthp",
    "TagClassifier": "methods.tags.classifier",
    "embed": "embedding.pipeline",
    "label": "runs.labelling",
    "load": "inference.store",
    "predict": "runs.predicting",
    "read_image": "files.images",
    "save": "inference.store",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fewlabel")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(f"fewlabel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
