"""The libraries for RAW files and videos, which a plain install lacks."""

from importlib import import_module
from types import ModuleType

from fewlabel.errors import missing_extra


def import_media(library: str, kind: str) -> ModuleType:
    """The error reads as the reason why a file of that `kind` is skipped."""
    try:
        return import_module(library)
    except ImportError:
        raise missing_extra(kind, "media") from None
