"""What the estimators share with scikit-learn. Commands do without its slow import."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from fewlabel.arrays import FloatArray, IntArray, first_not_finite, is_missing, unit_rows
from fewlabel.errors import FewLabelError
from fewlabel.labels import UNLABELLED, deal_folds

# What -1 becomes when NumPy puts it in an array of strings.
_MARKERS_AS_TEXT = ("-1", "-1.0")


def checked(estimator: Any, X: ArrayLike, *, reset: bool) -> NDArray[Any]:
    """`X` as a finite array, after scikit-learn's checks. It is not copied where it can serve."""
    if estimator is None:
        array = check_array(X, ensure_all_finite=False)
    else:
        if not reset:
            check_is_fitted(estimator)
        array = validate_data(estimator, X, reset=reset, ensure_all_finite=False)
    if (row := first_not_finite(array)) is not None:
        raise FewLabelError(f"Row {row} of the vectors holds NaN or infinity. Fix or drop it.")
    return array


def checked_rows(estimator: Any, X: ArrayLike, *, reset: bool) -> FloatArray:
    return unit_rows(checked(estimator, X, reset=reset))


def encode_labels(y: ArrayLike | None, n_rows: int) -> tuple[NDArray[Any], IntArray]:
    """The sorted classes of `y`, and per row its class's position, or `UNLABELLED`."""
    if y is None:
        raise FewLabelError("This method requires y to be passed, but the target y is None.")
    # From a list, NumPy would turn a NaN beside strings into the class "nan".
    values = column_or_1d(np.array(y, object) if isinstance(y, list | tuple) else y, warn=True)
    if len(values) != n_rows:
        raise FewLabelError(
            f"X has {n_rows} rows and y has {len(values)}. Give -1 for each unlabelled row."
        )
    if values.dtype.kind == "O":
        markers = (UNLABELLED, *_MARKERS_AS_TEXT)
        known = np.array([not (is_missing(value) or value in markers) for value in values], bool)
    elif values.dtype.kind in "UT":
        known = ~np.isin(values, _MARKERS_AS_TEXT)
    else:
        known = (values != UNLABELLED) & (values == values)
    given = values[known]
    if given.dtype.kind == "O" and not any(isinstance(value, str) for value in given):
        given = np.array(given.tolist())
    try:
        classes, positions = np.unique(given, return_inverse=True)
    except TypeError:
        raise FewLabelError("y mixes text and numbers. Use one kind for all classes.") from None
    # Repeated, because scikit-learn warns of targets whose values are mostly distinct.
    check_classification_targets(np.repeat(classes, 2))
    codes = np.full(n_rows, UNLABELLED)
    codes[known] = positions
    return classes, codes


class PartlyLabelledClassifier(ClassifierMixin, BaseEstimator):
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows that `y` labels. scikit-learn's would count -1 as a class."""
        answers = self.predict(X)
        classes, codes = encode_labels(y, len(answers))
        if not (known := codes != UNLABELLED).any():
            raise FewLabelError("No row has a label to score against. Split with LabelledKFold.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(classes[codes[known]], answers[known], sample_weight=weights))


class LabelledKFold(BaseCrossValidator):
    """Cross-validation that tests on labelled rows only, and always trains with the unlabelled.

    scikit-learn's splitters would hold back unlabelled rows too, and its scorers would count -1
    as a class. Rows of one group stay together.
    """

    def __init__(self, n_splits: int = 5) -> None:
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any, groups: Any = None) -> Iterator[IntArray]:
        codes = encode_labels(y, len(y))[1]
        rows = np.flatnonzero(codes != UNLABELLED)
        together = rows if groups is None else np.asarray(groups)[rows]
        if not 2 <= self.n_splits <= len(np.unique(together)):
            raise FewLabelError(
                f"n_splits must be from 2 to the number of labelled rows, not {self.n_splits}."
            )
        folds = deal_folds(codes[rows], together, self.n_splits)
        return (rows[folds == fold] for fold in range(self.n_splits))
