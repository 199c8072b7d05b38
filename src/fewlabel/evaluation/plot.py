"""The plot of accuracy against labels. A plotting library would add a tenth to the install."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fewlabel.arrays import FloatArray

# It is drawn at twice its size and then reduced, which smooths the lines.
_SIZE, _LEFT, _RIGHT, _TOP, _BOTTOM = (2080, 1248), 130, 1700, 110, 1090
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#7f7f7f", "#bcbd22", "#17becf", "#222222"),
)


def learning_curves(
    x: Sequence[int], runs: Mapping[str, FloatArray], x_title: str, y_title: str
) -> Image.Image:
    """Each of `runs` has shape (len(x), n_splits). The first gets a band of its deviation."""
    picture, font = Image.new("RGB", _SIZE, "white"), ImageFont.load_default(34)
    draw, best = ImageDraw.Draw(picture, "RGBA"), next(iter(runs.values()))
    band = np.r_[best.mean(axis=1) - best.std(axis=1), (best.mean(axis=1) + best.std(axis=1))[::-1]]
    shown = np.r_[band, *(values.mean(axis=1) for values in runs.values())].clip(0, 100)
    step = next(step for step in (1, 2, 5, 10, 20) if np.ptp(shown) <= 9 * step)
    ticks = np.arange(shown.min() // step, shown.max() // step + 2) * step
    columns = np.interp(np.log(x), np.log([x[0], x[-1]]), [_LEFT + 50, _RIGHT - 50])

    def points(across: FloatArray, values: FloatArray) -> list[tuple[float, float]]:
        return list(zip(across, np.interp(values, ticks[[0, -1]], [_BOTTOM, _TOP]), strict=True))

    for tick, (_, height) in zip(ticks, points(ticks, ticks), strict=True):
        draw.line([(_LEFT, height), (_RIGHT, height)], "#dddddd", 2)
        draw.text((_LEFT - 16, height), f"{tick:.0f}", "black", font, "rm")
    for value, column in zip(x, columns, strict=True):
        draw.text((column, _BOTTOM + 16), str(value), "black", font, "ma")
    draw.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 80), x_title, "black", font, "ma")
    draw.text((_LEFT, _TOP - 40), y_title, "black", font, "ls")
    draw.polygon(points(np.r_[columns, columns[::-1]], band), _COLOURS[0] + "22")
    spacing = min(56, (_SIZE[1] - _TOP) / len(runs))
    for rank, ((name, values), colour) in enumerate(zip(runs.items(), cycle(_COLOURS))):
        curve, key = points(columns, values.mean(axis=1)), (_RIGHT + 60, _TOP + spacing * rank)
        draw.line(curve, colour, 9 if rank == 0 else 4, "curve")
        for centre in (*curve, key):
            draw.regular_polygon((centre, 12), (24, 4, 3)[rank % 3], fill=colour)
        draw.text((key[0] + 30, key[1]), name, "black", font, "lm")
    return picture.reduce(2)
