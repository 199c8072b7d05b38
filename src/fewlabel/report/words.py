"""What became of a run's words, in sentences."""

from typing import Any

from fewlabel.errors import counted, some_of


def word_sentences(summary: dict[str, Any]) -> list[str]:
    if not (words := summary.get("words")):
        return []
    said, tested = [], words["labels_tested"]
    if tested:
        said.append(f"Words alone get {words['right']:,} of {counted(tested, 'label')} right.")
    if words["set_aside"]:
        said.append("The words mislead here, so the model goes by your labels.")
    elif misleading := words["misleading"]:
        said.append(
            f"The words for {some_of(misleading, 6)} mislead, so the model goes by your labels "
            "there. Say what such images look like, as in NAME=DESCRIPTION."
        )
    elif not words["tell_images_apart"]:
        said.append(
            "The words barely tell these images apart, so many answers may be wrong. Describe "
            "what is visible in plain English, or label a few images of each class."
        )
    if (unlabelled := words["without_labels"]) and summary["n_given"] + summary["n_teachers"]:
        said.append(f"Only words speak for {some_of(unlabelled, 6)}.")
    elif unlabelled:
        said.append("The classes come from words alone. Two labels per class would test them.")
    return [" ".join(said)] if said else []
