"""What the names that people commonly give their classes say of them."""

from fewlabel.files.given import folded

EMPTY = ("blank", "empty", "nothing", "none", "no animal", "background", "false trigger")
SOUND = ("good", "ok", "okay", "normal", "pass", "healthy", "no defect", "defect free")


def as_words(name: str) -> str:
    return folded(name.replace("_", " ").replace("-", " "))


def shows_no_subject(name: str) -> bool:
    """An empty frame, or a part with no defect."""
    return as_words(name) in EMPTY + SOUND
