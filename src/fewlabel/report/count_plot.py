"""Counts and their ranges as an SVG picture: a panel per class, or one for all with no groups."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fewlabel.estimates.estimate import Estimate
from fewlabel.report.rendering import render

_MAX_PANELS, _MAX_LINES, _MAX_LINES_ALONE, _COLUMNS = 24, 40, 300, 3


class Line(NamedTuple):
    title: str
    estimate: Estimate
    n_labelled: int


class Panel(NamedTuple):
    title: str
    lines: list[Line]
    ticks: list[int]


def count_plot(points: list[tuple[str, str, Estimate, int]], basis: str) -> str:
    """Each point is a group, a class, its count, and how many images are labelled so."""
    has_groups, lines = len({point[0] for point in points}) > 1, defaultdict(list)
    for group, name, estimate, n_labelled in points:
        lines[name if has_groups else ""].append(
            Line(group if has_groups else name, estimate, n_labelled)
        )
    most = _MAX_LINES if has_groups else _MAX_LINES_ALONE
    largest = sorted(lines, key=lambda title: -sum(line.estimate.value for line in lines[title]))
    panels = [_panel(title, lines[title][:most]) for title in largest[:_MAX_PANELS]]
    is_cut = sum(len(panel.lines) for panel in panels) < len(points)
    return render(
        "counts.svg",
        panels=panels,
        n_columns=min(len(panels), _COLUMNS),
        notes=[basis.replace("`", ""), *["The table holds the rest."] * is_cut],
    )


def _panel(title: str, lines: list[Line]) -> Panel:
    top = max(1, *(max(line.estimate.high, line.n_labelled) for line in lines))
    steps = (first * 10**power for power in range(12) for first in (1, 2, 5))
    step = next(step for step in steps if top <= 4 * step)
    return Panel(title, lines, np.arange(0, top + step - 1e-9, step).astype(int).tolist())
