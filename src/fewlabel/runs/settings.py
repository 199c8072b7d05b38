"""What a run remembers of how it was asked to work."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.embedding.options import (
    DEFAULT_BACKBONE,
    Device,
    EmbeddingOptions,
    is_default_backbone,
)
from fewlabel.errors import FewLabelError
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Recipe
from fewlabel.methods.names import DETAILS, METHODS
from fewlabel.runs.class_names import described_classes

if TYPE_CHECKING:
    from fewlabel.methods.protocol import Method

OF_EMBEDDING = ("backbone", "weights", "value_range", "bands", "exact")
OF_THE_MACHINE = ("device", "ray")
# Choosing anew what is on the left forgets what went with the old choice.
_GOES_WITH = {"method": ("adapt", "rounds", "trained_share"), "backbone": ("weights",)}


@dataclass(frozen=True)
class Settings:
    """See `label`."""

    method: str = "auto"
    tags: bool = False
    classes: Any = ()
    """Each one's description by its name, whichever way they were given."""
    adapt: bool = True
    rounds: int | None = None
    trained_share: float | None = None
    class_folders: bool | None = None
    class_level: int | None = None
    detail: str = "auto"
    grid: tuple[int, int] | None = None
    why_detail: str = ""
    """With `grid`: the run's own record that it has chosen to look at patches."""
    clear: str = ""
    max_missed: float = 0.05
    backbone: str = DEFAULT_BACKBONE
    weights: str | None = None
    value_range: tuple[float, float] | None = None
    bands: tuple[int, int, int] | None = None
    exact: bool = False
    device: str = Device.AUTO
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise FewLabelError(
                f'There is no method "{self.method}". Choose from {", ".join(METHODS)}.'
            )
        if self.detail not in DETAILS:
            raise FewLabelError(
                f'There is no detail "{self.detail}". Choose from {", ".join(DETAILS)}.'
            )
        if self.detail == "fine" and self.method == "cospace":
            raise FewLabelError("--method cospace sees whole frames. Use --detail auto.")
        if self.tags and (self.method != "auto" or self.clear):
            option = "--clear" if self.clear else f"--method {self.method}"
            raise FewLabelError(f"{option} needs one class per image. Leave it out, or --tags.")
        object.__setattr__(self, "classes", described_classes(self.classes))
        if self.classes and (self.tags or self.method != "auto"):
            option = "--tags" if self.tags else f"--method {self.method}"
            raise FewLabelError(f'{option} cannot use words. Leave it out, or give --classes "".')
        if self.class_level is not None and self.class_level < 1:
            raise FewLabelError("--class-level counts folders from 1.")
        if not 0 < self.max_missed < 1:
            raise FewLabelError(
                f"--max-missed is a share between 0 and 1, such as 0.05, not {self.max_missed:g}."
            )
        object.__setattr__(self, "clear", str(self.clear).strip())
        object.__setattr__(self, "grid", self.grid and tuple(self.grid))
        if not self.adapt and self.method not in ("sthp", "hp"):
            raise FewLabelError("--no-adapt goes with --method sthp or hp. Add one, or drop it.")
        if self.method != "cospace" and (self.rounds, self.trained_share) != (None, None):
            raise FewLabelError("--rounds and --trained-share go with --method cospace. Add that.")
        for name, value in vars(Rendering(self.value_range, self.bands)).items():
            object.__setattr__(self, name, value)
        if self.weights is not None:
            object.__setattr__(self, "weights", str(Path(self.weights).absolute()))

    def changed(self, chosen: dict[str, Any]) -> "Settings":
        """None leaves a setting as it is."""
        chosen = {name: value for name, value in chosen.items() if value is not None}
        if unknown := chosen.keys() - {field.name for field in fields(self)}:
            raise TypeError(f"There is no setting {min(unknown)!r}.")
        forgotten = {
            name: getattr(Settings, name)
            for choice, names in _GOES_WITH.items()
            if chosen.get(choice, getattr(self, choice)) != getattr(self, choice)
            for name in names
        }
        if "max_missed" in chosen and chosen.get("clear", self.clear) == "":
            raise FewLabelError(
                "--max-missed goes with --clear. Name the class that may go unseen."
            )
        return replace(self, **forgotten | chosen)

    def remembered(self) -> dict[str, Any]:
        """Defaults too, so that a run keeps its ways where a later release changes those."""
        return {name: value for name, value in vars(self).items() if name not in OF_THE_MACHINE}

    def embeds_by_default(self) -> bool:
        return all(getattr(self, name) == getattr(Settings, name) for name in OF_EMBEDDING)

    @property
    def embedding(self) -> EmbeddingOptions:
        return EmbeddingOptions(**{n: getattr(self, n) for n in (*OF_EMBEDDING, *OF_THE_MACHINE)})

    @property
    def embeddings_to_keep(self) -> list[EmbeddingOptions]:
        """Labelled pictures are kept as whole frames too, so that `--detail frame` stays open."""
        is_fine = self.grid and self.detail != "frame" and is_default_backbone(self.backbone)
        return [self.embedding, *([replace(self.embedding, grid=self.grid)] if is_fine else [])]

    def chosen_method(self) -> "Method":
        from fewlabel.methods.catalogue import method_named

        return method_named(
            self.method, self.embedding, self.adapt, self.rounds, self.trained_share
        )

    def quick_method(self) -> "Method":
        """For asking, where nobody waits for a network to be trained."""
        return (
            self.changed({"method": "auto"}) if self.method == "cospace" else self
        ).chosen_method()


def settings_of(recipe: Recipe) -> dict[str, Any]:
    """Those that make vectors as `recipe` does, or as it did before any fine-tuning."""
    is_exact = not (recipe.rounded or recipe.tuning)
    return {
        "grid": recipe.grid,
        "backbone": recipe.backbone,
        "exact": is_exact,
        **vars(recipe.rendering),
    }


def require_nothing_to_embed(vectors: object, chosen: dict[str, Any]) -> None:
    options = (*OF_EMBEDDING, "ray")
    if chosen.get("detail") == "fine" or any(
        chosen.get(name) not in (None, getattr(Settings, name)) for name in options
    ):
        raise FewLabelError(
            f"{vectors} already holds vectors, so the options for embedding would do nothing. "
            "Leave them out, or give the folder of images."
        )
