"""The model file: arrays as safetensors, and their structure as JSON in its metadata.

Loading builds only the types in `_TYPES` and sets only their declared attributes, so a file
cannot make it run code.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing
from fewlabel.inference import format_1
from fewlabel.inference.model import Model

FORMAT_VERSION = 2

# A type's name is part of the format; its module is not. Modules are imported on need.
_TYPES = {
    "Bank": "fewlabel.inference.focus",
    "Calibrated": "fewlabel.calibration.wrapper",
    "Calibration": "fewlabel.inference.classifier",
    "Classifier": "fewlabel.inference.classifier",
    "Clearing": "fewlabel.inference.model",
    "DeepCoSpace": "fewlabel.methods.cospace.estimator",
    "Exemplars": "fewlabel.inference.focus",
    "FewLabelClassifier": "fewlabel.methods.manifold.classifier",
    "Focus": "fewlabel.inference.focus",
    "Forest": "fewlabel.methods.prototypes.forest",
    "Gate": "fewlabel.inference.focus",
    "Geometry": "fewlabel.inference.geometry",
    "Grounds": "fewlabel.inference.classifier",
    "HPClassifier": "fewlabel.methods.prototypes.hp",
    "Landmarks": "fewlabel.inference.novelty",
    "Linear": "fewlabel.inference.scorers",
    "LinearOnViews": "fewlabel.inference.scorers",
    "ManifoldAdapter": "fewlabel.methods.manifold.adapter",
    "Model": "fewlabel.inference.model",
    "NearestPrototype": "fewlabel.inference.scorers",
    "Nodes": "fewlabel.methods.prototypes.kernels",
    "Novelty": "fewlabel.inference.novelty",
    "Pipeline": "sklearn.pipeline",
    "Recipe": "fewlabel.files.vectors",
    "Remoteness": "fewlabel.inference.scorers",
    "Rendering": "fewlabel.files.images",
    "STHPClassifier": "fewlabel.methods.prototypes.sthp",
    "Scaling": "fewlabel.inference.focus",
    "Strength": "fewlabel.inference.focus",
    "TagCalibration": "fewlabel.inference.tags",
    "TagClassifier": "fewlabel.methods.tags.classifier",
    "Threshold": "fewlabel.inference.classifier",
}
# A field's name in the file is part of the format, too.
_NAMES_IN_FILE = {"inverse_temperature": "sharpness", "smoothed_anchors": "offers"}
_NAMES_IN_CODE = {stored: name for name, stored in _NAMES_IN_FILE.items()}
_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")

Tensors = dict[str, NDArray[Any]]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a run's model, a fitted fewlabel estimator, or a Pipeline of such estimators.

    The file holds what `predict` needs, and nothing per fitted row such as `transduction_`.
    """
    if _is_estimator(model):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    tensors: Tensors = {}
    structure = json.dumps(_encode(model, tensors))
    header = {"version": FORMAT_VERSION, "checksum": _checksum(structure, tensors)}
    # One entry: safetensors orders several at random, and equal models should be equal files.
    metadata = {"fewlabel": json.dumps(header | {"model": structure})}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(Path(path)) as partial:
        partial.write_bytes(safetensors.numpy.save(tensors, metadata))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. `path` may also be a run's folder."""
    model = read_model(path)
    if isinstance(model, Model) and isinstance(model.classifier, SimpleNamespace):
        model.classifier = format_1.classifier_of(model.classifier)
    return model


def read_model(path: str | os.PathLike[str]) -> Any:
    """As it was stored: a run's model of format 1 still has its estimator's attributes."""
    file = Path(path, "model.safetensors") if Path(path).is_dir() else Path(path)
    cure = "Give the model.safetensors that `fewlabel label` wrote."
    if not file.is_file():
        raise FewLabelError(f"{file} does not exist. {cure}")
    try:
        with safetensors.safe_open(file, "numpy") as stored:
            if "fewlabel" not in (metadata := stored.metadata() or {}):
                raise FewLabelError(f"{file} is a safetensors file, but no fewlabel model. {cure}")
            header = json.loads(metadata["fewlabel"])
            if header["version"] > FORMAT_VERSION:
                raise FewLabelError(
                    f"{file} has format version {header['version']}, and this fewlabel reads up "
                    f"to {FORMAT_VERSION}. Upgrade fewlabel."
                )
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if header["checksum"] != _checksum(header["model"], tensors):
            raise ValueError("its checksum is wrong")
        structure = json.loads(header["model"])
        is_old = header["version"] == 1
        plain = format_1.ESTIMATORS_PARTS if is_old and structure["type"] == "Model" else ()
        return _decode(structure, tensors, format_1.CONSTANTS if is_old else {}, plain)
    except FewLabelError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError) as error:
        raise FewLabelError(f"{file} is damaged, or is no model ({error}). {cure}") from None


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params")


def _checksum(structure: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(structure.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _stored_attributes(estimator: Any) -> tuple[str, ...]:
    if type(estimator).__name__ == "Pipeline":
        return ()
    return (*_INPUT_ATTRIBUTES, *estimator.stored_attributes)


def _encode(value: Any, tensors: Tensors) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _encode(item, tensors) for name, item in items.items()}

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            return {"text": value.tolist(), "object": value.dtype.kind == "O"}
        # safetensors writes an array's memory as it lies, which is wrong for a transposed one.
        name = next((n for n, held in tensors.items() if held is value), str(len(tensors)))
        tensors[name] = np.asarray(value, order="C")
        return {"tensor": name}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_encode(item, tensors) for item in value]}
    if type(value) is dict:
        return {"dict": each(value)}
    kind = type(value).__name__
    if _TYPES.get(kind) != type(value).__module__:
        raise FewLabelError(
            f"Cannot save a {kind}. Give a fewlabel estimator or a Pipeline of them, such as a "
            "search's best_estimator_ or a result's model."
        )
    if _is_estimator(value):
        fitted = {n: getattr(value, n) for n in _stored_attributes(value) if hasattr(value, n)}
        local = getattr(value, "local_parameters", ())
        settings = {n: v for n, v in value.get_params(deep=False).items() if n not in local}
        return {"type": kind, "fields": each(settings), "fitted": each(fitted)}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = value._fields
    fields = {_NAMES_IN_FILE.get(name, name): getattr(value, name) for name in names}
    return {"type": kind, "fields": each(fields)}


def _decode(
    stored: Any, tensors: Tensors, lacking: dict[str, dict[str, float]], plain: Collection[str]
) -> Any:
    """`lacking` holds, by type, fields that the file has not. Types in `plain` are not built."""

    def one(item: Any) -> Any:
        return _decode(item, tensors, lacking, plain)

    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: one(item) for name, item in dict(items).items()}

    match stored:
        case {"tensor": name}:
            return tensors[name]
        case {"text": items, "object": as_objects}:
            return np.array(items, object if as_objects else str)
        case {"list": items}:
            return list(map(one, items))
        case {"tuple": items}:
            return tuple(map(one, items))
        case {"dict": items}:
            return each(items)
        case {"type": kind, "fields": fields} if kind in plain:
            return SimpleNamespace(kind=kind, **each(fields), **each(stored.get("fitted", {})))
        case {"type": kind, "fields": fields}:
            values = {_NAMES_IN_CODE.get(name, name): item for name, item in each(fields).items()}
            built = getattr(import_module(_TYPES[kind]), kind)(**values, **lacking.get(kind, {}))
            for name, value in each(stored.get("fitted", {})).items():
                if name not in _stored_attributes(built):
                    raise ValueError(f"{kind} has no attribute {name}")
                setattr(built, name, value)
            return built
    return stored
