"""Label a folder of images from a handful of examples per class.

Names are imported on first use, so that `import fewlabel` and `fewlabel --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.cospace.estimator import DeepCoSpace as DeepCoSpace
    from fewlabel.embedding.pipeline import embed as embed
    from fewlabel.errors import FewLabelError as FewLabelError
    from fewlabel.evaluation.protocol import evaluate as evaluate
    from fewlabel.files.images import read_image as read_image
    from fewlabel.labels import LabelledKFold as LabelledKFold
    from fewlabel.manifold.adapter import ManifoldAdapter as ManifoldAdapter
    from fewlabel.manifold.classifier import FewLabelClassifier as FewLabelClassifier
    from fewlabel.manifold.suggestions import suggest as suggest
    from fewlabel.models.store import load as load
    from fewlabel.models.store import save as save
    from fewlabel.prototypes.hp import HPClassifier as HPClassifier
    from fewlabel.prototypes.sthp import STHPClassifier as STHPClassifier
    from fewlabel.workflow.export.exporting import export as export
    from fewlabel.workflow.labelling import label as label
    from fewlabel.workflow.predicting import predict as predict

_HOMES = {
    "evaluate": "evaluation.protocol",
    "export": "workflow.export.exporting",
    "DeepCoSpace": "cospace.estimator",
    "LabelledKFold": "labels",
    "suggest": "manifold.suggestions",
    "ManifoldAdapter": "manifold.adapter",
    "FewLabelClassifier": "manifold.classifier",
    "FewLabelError": "errors",
    "HPClassifier": "prototypes.hp",
    "STHPClassifier": "prototypes.sthp",
    "embed": "embedding.pipeline",
    "label": "workflow.labelling",
    "load": "models.store",
    "predict": "workflow.predicting",
    "read_image": "files.images",
    "save": "models.store",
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
