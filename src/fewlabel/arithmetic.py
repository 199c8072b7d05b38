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

    def unit_last(self, values: Rows) -> Rows:
        return unit_rows(values.reshape(-1, values.shape[-1])).reshape(values.shape)

    def columns(self, rows: Rows, start: int, stop: int) -> Rows:
        return rows[:, start:stop]

    def as_numbers(self, truths: Rows) -> Rows:
        return truths.astype(np.float32)

    def mean_of_rows(self, tables: Rows) -> Rows:
        """From shape (n, m, width) to (n, 1, width)."""
        return tables.mean(axis=1, keepdims=True)

    def pick(self, tables: Rows, scores: Rows) -> Rows:
        """Each table's row with the highest of its `scores`, shape (n, 1, m), as (n, 1, width)."""
        return tables[np.arange(len(tables))[:, None], scores.argmax(axis=2)]

    def top(self, rows: Rows, k: int) -> Rows:
        """The `k` highest of each row, in any order."""
        return np.partition(rows, -k, axis=1)[:, -k:]

    def log_sum_exp(self, values: Rows) -> Rows:
        """Over the last axis, which goes."""
        peak = values.max(axis=-1)
        return peak + np.log(np.exp(values - peak[..., None]).sum(axis=-1))

    def side_by_side(self, parts: Sequence[Rows]) -> Rows:
        return np.concatenate(parts, axis=1)

    def halved(self, rows: Rows) -> Rows:
        """Rounded as the fitted rows were, which lie in half precision."""
        return rows.astype(np.float16).astype(np.float32)

    def clip(self, values: Rows, low: Any, high: Any = None) -> Rows:
        return np.maximum(values, low) if high is None else np.clip(values, low, high)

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

    def sigmoid(self, log_odds: Rows) -> Rows:
        return 0.5 + 0.5 * np.tanh(0.5 * log_odds)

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
