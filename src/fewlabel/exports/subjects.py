"""What each class shows, in the few kinds that camera-trap formats know."""

from fewlabel.errors import FewLabelError, some_of
from fewlabel.exports.own_columns import of_classes
from fewlabel.exports.stored_run import StoredRun
from fewlabel.files.given import folded
from fewlabel.files.plain_names import EMPTY, as_words
from fewlabel.files.schemes import NO_TAGS, opposite_of

ANIMAL, HUMAN, VEHICLE, BLANK, UNKNOWN = "animal", "human", "vehicle", "blank", "unknown"
_PLAIN_NAMES = {
    BLANK: EMPTY,
    HUMAN: ("human", "humans", "person", "people", "homo sapiens"),
    VEHICLE: ("vehicle", "vehicles", "car", "truck"),
    UNKNOWN: ("unknown", "unidentified", "unidentifiable"),
}
_KIND_BY_NAME = {name: kind for kind, names in _PLAIN_NAMES.items() for name in names}


def kinds_of(run: StoredRun, empty: str | None) -> dict[str, str]:
    """By class. `empty` names the class that shows nothing, or is "" where none does.

    The choice is always told, since an animal filed as blank is never looked at again.
    """
    labels = run.labels
    named = ((label, as_words(label)) for label in labels)
    kinds = {label: _KIND_BY_NAME[name] for label, name in named if name in _KIND_BY_NAME}
    if empty is not None:
        kinds = {label: kind for label, kind in kinds.items() if kind != BLANK}
    kinds |= {NO_TAGS: BLANK} if run.has_tags else {}
    kinds |= _stated_kinds(run)
    if empty:
        if not (meant := [label for label in labels if folded(label) == folded(empty)]):
            raise FewLabelError(f'--empty: "{empty}" is no class. There are {some_of(labels, 12)}.')
        kinds[meant[0]] = BLANK
    elif empty is None and BLANK not in kinds.values() and run.dull_class:
        is_species = run.dull_class in of_classes(run.all_rows, "scientificName")
        kinds.setdefault(run.dull_class, ANIMAL if is_species else BLANK)
    if len(run.classes) == 1 and not run.has_tags:
        kinds.setdefault(opposite_of(run.classes[0]), UNKNOWN)

    others = [f'"{label}" as {kind}' for label, kind in sorted(kinds.items()) if kind != ANIMAL]
    taken = f"Took {', '.join(others)}, and any other class" if others else "Took every class"
    run.progress.note(
        f"{taken} as an animal. To change that, name the class that shows nothing with --empty, "
        "or give classes an observationType in labels.csv."
    )
    return dict.fromkeys(labels, ANIMAL) | kinds


def _stated_kinds(run: StoredRun) -> dict[str, str]:
    kinds = {c: kind.lower() for c, kind in of_classes(run.all_rows, "observationType").items()}
    for label, kind in kinds.items():
        if kind not in (known := (ANIMAL, *_PLAIN_NAMES)):
            raise FewLabelError(
                f'"{label}" has the observationType "{kind}". Choose from {", ".join(known)}.'
            )
    return kinds
