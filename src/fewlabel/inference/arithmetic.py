"""The few operations, beyond Python's operators, in which a model's arithmetic is written.

These compute with NumPy. The ONNX export overrides each to build a graph in their place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, squared_lengths, unit_rows

Rows = Any
"""An array with a row per image, or a graph's value that stands for one."""

# Below this, the compiled search saves less than the half second that it takes to import.
_ROWS_WORTH_COMPILED_CODE = 64


class Arithmetic:
    def unit_rows(self, rows: Rows) -> Rows:
        return unit_rows(rows)

    def side_by_side(self, parts: Sequence[Rows]) -> Rows:
        return np.concatenate(parts, axis=1)

    def halved(self, rows: Rows) -> Rows:
        """Rounded as the fitted rows were, which lie in half precision."""
        return rows.astype(np.float16).astype(np.float32)

    def clip(self, values: Rows, low: float, high: Any = None) -> Rows:
        return np.clip(values, low, high)

    def total(self, values: Rows) -> Rows:
        """Over the last axis, which goes."""
        return values.sum(axis=-1)

    def highest(self, values: Rows) -> Rows:
        """Over the last axis, which goes."""
        return values.max(axis=-1)

    def with_axis(self, values: Rows) -> Rows:
        return values[..., None]

    def softmax(self, scores: Rows) -> Rows:
        raised = np.exp(scores - scores.max(axis=1, keepdims=True))
        return raised / raised.sum(axis=1, keepdims=True)

    def take(self, table: FloatArray, rows: Rows) -> Rows:
        return table[rows]

    def nearest(self, queries: Rows, references: FloatArray, k: int) -> tuple[Rows, Rows]:
        """Each query's `k` nearest references, nearest first, and their squared distances."""
        if len(queries) >= _ROWS_WORTH_COMPILED_CODE:
            from fewlabel.neighbours.search import nearest

            return nearest(queries, references, k)
        distances = squared_lengths(references) - 2 * (queries @ references.T)
        columns = np.argpartition(distances, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(distances, columns, 1).argsort(axis=1, kind="stable")
        columns = np.take_along_axis(columns, order, 1)
        found = np.take_along_axis(distances, columns, 1) + squared_lengths(queries)[:, None]
        return columns, np.maximum(found, 0)

    def blend(self, table: FloatArray, rows: Rows, weights: Rows) -> Rows:
        """Per row of `rows`, the weighted sum of the table's rows that it lists."""
        if len(rows) >= _ROWS_WORTH_COMPILED_CODE:
            from fewlabel.neighbours.graphs import edges

            return edges(rows, weights, len(table)) @ table
        return (weights[:, None] @ table[rows])[:, 0]

    def highest_of_each(self, values: Rows, starts: IntArray) -> Rows:
        """The highest in each stretch of columns, from one of `starts` to the next."""
        return np.maximum.reduceat(values, starts, axis=1)


NUMPY = Arithmetic()
