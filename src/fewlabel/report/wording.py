"""A run's summary in sentences, which the terminal, the report and the page share."""

from typing import Any

from fewlabel.errors import counted, some_of

FLAG_MEANINGS = {
    "unsure": "under 70% likely to be right",
    "novel": "like no labelled image",
    "suspect": "given labels that look wrong",
}


def percent(share: float | None) -> str:
    """Never 100% for what is only nearly certain."""
    if share is None:
        return "-"
    return "99%" if 0.99 < share < 1 else f"{share:.0%}"


def _interval(measured: dict[str, Any]) -> str:
    accuracy, low, high = (percent(measured[key]) for key in ("accuracy", "low", "high"))
    return f"{accuracy} ({low} to {high})"


def accuracy_sentences(summary: dict[str, Any]) -> list[str]:
    accuracy, sentences = summary["accuracy"], []
    if on_random := accuracy["on_random_labels"]:
        sentences.append(f"Accuracy is {_interval(on_random)}, by {on_random['n']} random labels.")
    if on_held_out := accuracy["on_held_out_labels"]:
        sentences.append(
            f"Accuracy is {_interval(on_held_out)} on {counted(on_held_out['n'], 'held-out label')}"
            ", which were scored against and not learned from."
        )
    if sentences or accuracy["expected"] is None:
        return sentences
    estimate = f"The model expects about {percent(min(accuracy['expected'], 0.999))} to be right"
    if summary["method"] == "predict":
        return [f"{estimate}, if these images are like those that it learned from."]
    return [
        f"{estimate}. How far that is off is unknown, since too few labels were picked at random: "
        f"{accuracy['random_labels_needed']} random ones would tell within about 10 points."
    ]


def pool_sentences(summary: dict[str, Any]) -> list[str]:
    if not (use := summary["unlabelled_images"]) or not summary["n_predicted"]:
        return []
    if use["verdict"] == "set aside":
        return [
            "Images that look alike are often of different classes here, so the model mostly "
            "stopped trusting an image's neighbours. More labels may help."
        ]
    if not use["labels_tested"]:
        return ["With one label per class, nothing can be tested."]
    opening = "The unlabelled images helped"
    if use["verdict"] == "unclear":
        opening = "It is unclear whether the unlabelled images helped"
    return [
        f"{opening}: of {use['labels_tested']:,} labels hidden in turn, {use['right_with']:,} "
        f"came out right with them, and {use['right_without']:,} without."
    ]


def weak_class_sentences(summary: dict[str, Any]) -> list[str]:
    weak = summary["needs_labels"]
    return [f"More labels would help most for {some_of(weak, 6)}."] if weak else []


def flag_sentences(summary: dict[str, Any]) -> list[str]:
    counts = [f"{n:,} {flag} ({FLAG_MEANINGS[flag]})" for flag, n in summary["flags"].items() if n]
    return [f"Flagged: {', '.join(counts)}."] if counts else []


def detail_sentences(summary: dict[str, Any]) -> list[str]:
    if not (reason := summary.get("detail", {}).get("reason")):
        return []
    if grid := summary["detail"]["grid"]:
        return [f"Each image was seen as {grid[1]} by {grid[0]} patches, since {reason}."]
    return [
        f"Each image was seen as a whole, since {reason}. For small subjects, try --detail fine."
    ]


def one_class_sentences(summary: dict[str, Any]) -> list[str]:
    if len(summary["classes"]) > 1:
        return []
    [name] = summary["classes"]
    return [
        f'"{name}" is the only class, so the column oddness ranks the images. Those '
        'flagged "novel" may be something else: label a few of them to tell kinds apart.'
    ]


def table_sentences(summary: dict[str, Any]) -> list[str]:
    if (name := summary["table"]["file"]) == "labels.csv":
        return []
    return [f"labels.csv is open in another program, so the new table is {name}."]


def findings(summary: dict[str, Any]) -> list[str]:
    groups = summary["new_groups"]
    unknown = (
        f"{counted(sum(groups), 'image')} in {counted(len(groups), 'group')} may be of classes "
        "that have no label yet: see the column new_group."
    )
    return [
        *detail_sentences(summary),
        *one_class_sentences(summary),
        *accuracy_sentences(summary),
        *pool_sentences(summary),
        *weak_class_sentences(summary),
        *([unknown] if groups else []),
    ]


def next_steps(summary: dict[str, Any]) -> list[tuple[str, str | None]]:
    """Advice, the most pressing first, each with the command for it."""
    accuracy, given_back = summary["accuracy"], "IMAGES --labels RUN"
    steps: list[tuple[str, str | None]] = []
    if n_suspect := summary["flags"]["suspect"]:
        steps.append((f"Check the {counted(n_suspect, 'suspect label')} below.", None))
    if summary["new_groups"]:
        steps.append(("Look at the possible new classes below.", None))
    if summary["method"] != "predict":
        steps.append(("Label the images that teach the most.", "fewlabel review IMAGES --out RUN"))
        is_measured = accuracy["on_random_labels"] or accuracy["on_held_out_labels"]
        if not is_measured and len(summary["classes"]) > 1:
            n = accuracy["random_labels_needed"]
            command = f"fewlabel suggest {given_back} --random -n {n} --out check.xlsx"
            steps.append(("Measure the accuracy.", command))
    elif summary["flags"]["unsure"] or summary["flags"]["novel"]:
        steps.append(("Check the flagged images below, and correct them in labels.csv.", None))
    return [*steps, ("Sort the images.", "fewlabel export RUN --to folders --out sorted")]


def weakest_first(summary: dict[str, Any]) -> list[str]:
    return sorted(summary["classes"], key=lambda name: class_strength(summary["classes"][name]))


def class_strength(figures: dict[str, Any]) -> float:
    known = (figures.get(key) for key in ("recall", "precision"))
    return float(min((share for share in known if share is not None), default=1))
