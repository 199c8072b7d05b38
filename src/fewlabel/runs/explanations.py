"""Why an image got its label."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.inference.scorers import NearestPrototype
from fewlabel.neighbours.search import nearest
from fewlabel.report.wording import percent
from fewlabel.runs.copies import families_of
from fewlabel.runs.labelled_pool import LabelledPool
from fewlabel.runs.thumbnails import Thumbnails

_N_EXAMPLES, _MAX_GIVEN = 3, 20_000
_N_TAGS, _LEAST_SHOWN = 10, 0.1


class Example(NamedTuple):
    row: int
    file_name: str
    label: str


@dataclass
class Explanation:
    """What stands behind one label. What a method does not have is None.

    Attributes
    ----------
    label, confidence
        The label, given or predicted, and the model's probability for it.
    rival, rival_confidence
        The likeliest other class, or "" in a run with one. For a suspect label, by the others.
        With tags it is the likeliest change, such as "also cars" or "not trees".
    examples : list of Example
        The nearest images with a given label, as the method sees them.
    tags : dict
        In a run with tags: the probabilities of the likeliest.
    copy_of : Example
        A copy of this picture that was given another label.
    prototype : int
        For HP and STHP: the nearest prototype, by its number in the forest.
    prototype_picture : Example
        The other image that is most like that prototype.
    condition, layer, cycle : int
        For STHP: how self-training took the image in, if it did.
    round : int
        For Deep Co-Space: the round that mined it, if one did.
    """

    file_name: str
    label: str
    is_given: bool
    confidence: float
    rival: str
    rival_confidence: float
    novelty: float
    flag: str
    examples: list[Example]
    thumbnails: Thumbnails = field(repr=False)
    tags: dict[str, float] | None = None
    copy_of: Example | None = None
    prototype: int | None = None
    prototype_picture: Example | None = None
    condition: int | None = None
    layer: int | None = None
    cycle: int | None = None
    round: int | None = None

    def standing(self) -> str:
        return percent(self.confidence) if self.rival else f"oddness {self.novelty:.2f}"

    def sentences(self) -> list[str]:
        said = ["You gave this label."] if self.is_given else []
        if not self.rival:
            return [*said, f"Its oddness is {self.novelty:.2f}. Above 1 an image is flagged."]
        if self.flag != "suspect":  # a model that has learned a label mostly agrees with it
            said.append(self._chances())
        if self.copy_of:
            said.append(
                f'The same picture is labelled "{self.copy_of.label}" as {self.copy_of.file_name}.'
            )
        elif self.flag == "suspect":
            said.append(f'Going by your other labels, it looks more like "{self.rival}".')
        if self.flag == "novel":
            said.append("It is far from every labelled image, and may be of another class.")
        if self.prototype_picture:
            said.append(
                "It is nearest to a prototype, an average of alike images, that looks like "
                f"{self.prototype_picture.file_name}."
            )
        if self.cycle:
            reason = (
                f"it lay close to prototypes of this class and of no other (layer {self.layer})"
                if self.layer
                else "this class was clearly ahead of all others"
            )
            said.append(f"The model learned from it in its pass {self.cycle}, since {reason}.")
        if self.round:
            said.append(f"It was mined in round {self.round}, and trained on.")
        return said

    def _chances(self) -> str:
        if self.tags is None:
            return (
                f'The model gives "{self.label}" {percent(self.confidence)}, and its nearest rival '
                f'"{self.rival}" {percent(self.rival_confidence)}.'
            )
        listed = ", ".join(f'"{tag}" {percent(chance)}' for tag, chance in self.tags.items())
        return f"The model gives {listed or f'no tag over {percent(_LEAST_SHOWN)}'}."

    def pictured(self) -> list[tuple[Example, str]]:
        """The images that it mentions, each with a caption."""
        copy = [(self.copy_of, f"copy: {self.copy_of.label}")] if self.copy_of else []
        prototype = [(self.prototype_picture, "the prototype")] if self.prototype_picture else []
        others = [one for one in self.examples if one != self.copy_of]
        return [*copy, *prototype, *((one, f"given: {one.label}") for one in others)]

    def __str__(self) -> str:
        examples = ", ".join(f"{e.file_name} ({e.label})" for e in self.examples)
        nearby = [f"The nearest given labels: {examples}."] if examples else []
        return " ".join([f"{self.file_name}:", *self.sentences(), *nearby])

    def _repr_html_(self) -> str:
        from fewlabel.report.rendering import render

        shown = [
            (self.file_name, "this image"),
            *((one.file_name, caption) for one, caption in self.pictured()),
        ]
        pictures = [(self.thumbnails.address(name), caption) for name, caption in shown]
        return render("explanation.html", one=self, pictures=pictures)


def explain(pool: LabelledPool, rows: Sequence[int], thumbnails: Thumbnails) -> list[Explanation]:
    names, labels, is_given = pool.file_names, pool.labels, pool.is_given
    learned = [
        row for row in np.flatnonzero(is_given).tolist() if not pool.given.is_held_out(names[row])
    ]
    examples = {row: Example(row, names[row], labels[row]) for row in learned}
    for row, teacher in enumerate(
        zip(pool.teachers.names, pool.teachers.labels, strict=True), len(names)
    ):
        examples[row] = Example(row, *teacher)
    learned = list(examples)
    learned = learned[:: 1 + len(learned) // _MAX_GIVEN]
    positions, decision = pool.positions(rows), pool.model.decision
    closest = nearest(positions, pool.positions(learned), _N_EXAMPLES + 1)[0] if learned else None

    explanations = []
    for i, row in enumerate(rows):
        own, rival, of_rival = decision.chance_of(labels[row], pool.probabilities[row])
        leave_one_out = pool.leave_one_out
        if pool.flags[row] == "suspect" and leave_one_out and row in leave_one_out.rows:
            left_out = leave_one_out.scores[np.searchsorted(leave_one_out.rows, row)]
            rival = decision.chance_of(labels[row], left_out)[1]
        near = [] if closest is None else [learned[j] for j in closest[i] if learned[j] != row]
        explanations.append(
            Explanation(
                file_name=names[row],
                label=labels[row],
                is_given=bool(is_given[row]),
                confidence=own,
                rival=rival,
                rival_confidence=of_rival,
                novelty=float(pool.novelty[row]),
                flag=pool.flags[row],
                examples=[examples[other] for other in near[:_N_EXAMPLES]],
                thumbnails=thumbnails,
                tags=_likeliest_tags(pool, row) if decision.scheme.has_tags else None,
            )
        )
    families = families_of(pool.originals)
    for row, one in zip(rows, explanations, strict=True):
        copies = np.flatnonzero((families == families[row]) & is_given)
        others = (Example(int(c), names[c], labels[c]) for c in copies if labels[c] != one.label)
        one.copy_of = next(others, None)
    _add_method_details(pool, rows, positions, explanations)
    return explanations


def _likeliest_tags(pool: LabelledPool, row: int) -> dict[str, float]:
    chances = pool.probabilities[row]
    likeliest = (tag for tag in np.argsort(-chances)[:_N_TAGS] if chances[tag] > _LEAST_SHOWN)
    return {pool.classes[tag]: float(chances[tag]) for tag in likeliest}


def _add_method_details(
    pool: LabelledPool, rows: Sequence[int], positions: FloatArray, explanations: list[Explanation]
) -> None:
    scorer, fitted = pool.model.classifier.scorer, pool.fitted_rows
    if isinstance(scorer, NearestPrototype):
        places = (positions @ scorer.centres.T).argmax(axis=1)
        sampled = np.arange(0, len(pool.file_names), 1 + len(pool.file_names) // _MAX_GIVEN)
        closest = sampled[nearest(scorer.centres[places], pool.positions(sampled), 2)[0]]
        for one, row, place, pair in zip(explanations, rows, places, closest.tolist(), strict=True):
            other = pair[-1] if pair[0] == row else pair[0]
            one.prototype = int(scorer.numbers[place])
            one.prototype_picture = Example(other, pool.file_names[other], pool.labels[other])
    if fitted is None:
        return
    places = np.searchsorted(fitted, rows).clip(max=len(fitted) - 1)
    for one, row, place in zip(explanations, rows, places, strict=True):
        for name, record in pool.history.items():
            if fitted[place] == row and record[place] > 0:
                setattr(one, name, int(record[place]))
