"""Checks of --out. What is there may be the user's own work, so it is never replaced."""

from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import require_writable


def require_suffix(out: Path, suffix: str) -> None:
    if out.suffix.lower() != suffix:
        raise FewLabelError(f"Give --out a name that ends in {suffix}, not {out}.")


def require_new_file(out: Path, suffix: str) -> None:
    require_suffix(out, suffix)
    if out.exists():
        raise FewLabelError(f"{out} exists. Remove it, or change --out.")
    require_writable(out.parent)


def require_new_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FewLabelError(f"{out} exists, and is no empty folder. Remove it, or change --out.")
