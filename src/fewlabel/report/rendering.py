"""HTML from templates. Everything that a template prints is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewlabel.errors import counted, printable
from fewlabel.report import advice, wording

_GOLDEN_ANGLE = 137.5


def class_colour(position: int) -> str:
    """Neighbouring positions get far hues, on three levels of lightness."""
    lightness = (0.62, 0.72, 0.54)[position % 3]
    return f"oklch({lightness} 0.15 {(255 + _GOLDEN_ANGLE * position) % 360:.0f})"


_TEMPLATES = Environment(
    loader=PackageLoader("fewlabel.report", "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    percent=wording.percent,
    share_range=wording.share_range,
    count_range=wording.count_range,
    printable=printable,
    colour=class_colour,
    grouped="{:,}".format,
)
_TEMPLATES.globals.update(advice=advice, wording=wording, counted=counted)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
