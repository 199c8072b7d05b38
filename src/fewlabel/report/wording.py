"""A run's summary in sentences, which the terminal, the report and the page share."""

import math
from typing import Any

from fewlabel.errors import counted, printable, some_of
from fewlabel.report.words import word_sentences

FLAG_MEANINGS = {
    "unsure": "not novel, yet predicted with under 70%",
    "novel": "like no labelled image",
    "suspect": "given labels that look wrong",
}


def percent(share: float | None) -> str:
    """Never 100% for what is only nearly certain."""
    if share is None:
        return "-"
    return "99%" if 0.99 < share < 1 else f"{share:.0%}"


def share_range(estimate: dict[str, Any] | None) -> str:
    """Rounded outward, so that the range still holds."""
    if estimate is None:
        return "-"
    low, high = math.floor(100 * estimate["low"] + 1e-6), math.ceil(100 * estimate["high"] - 1e-6)
    return f"{percent(estimate['value'])} ({low}% to {high}%)"


def count_range(estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return "-"
    low, high = math.floor(estimate["low"]), math.ceil(estimate["high"])
    return f"{estimate['value']:,.0f} ({low:,} to {high:,})"


def basis_sentence(summary: dict[str, Any]) -> str:
    """What the ranges rest on."""
    audit, accuracy = summary["audit"], summary["accuracy"]
    if audit and (not accuracy or accuracy["measured"]):
        drawn = counted(audit["n_answered"], "image")
        sentence = f"The ranges are 95% intervals, from an audit of {drawn}."
        if skipped := audit["n_skipped"]:
            sentence += (
                f" They allow for any answer to {counted(skipped, 'skipped image')}, which makes "
                "them wider."
            )
        return sentence
    if audit:
        added = counted(audit["n_added_since"], "image")
        return f"The audit does not cover {added} added since, so the ranges are not measured."
    if summary["method"] == "predict":
        return (
            "That is not measured: it is the model's own view, widened where images look new to it."
        )
    return "That is not measured: it is the model's own view, and an audit would check it."


def accuracy_sentences(summary: dict[str, Any]) -> list[str]:
    sentences, has_tags = [], summary.get("has_tags")
    if accuracy := summary["accuracy"]:
        what = "tags" if has_tags else "labels"
        sentences.append(
            f"About {share_range(accuracy)} of the predicted {what} are right. "
            + basis_sentence(summary)
        )
    if (held_out := summary["held_out_labels"]) and held_out["accuracy"]:
        sentences.append(
            f"Accuracy is {share_range(held_out['accuracy'])} on "
            f"{counted(held_out['n_scored'], 'held-out picture')}, scored and not learned from."
            + (" That counts a picture only if all its tags are right." if has_tags else "")
        )
    if held_out and held_out["n_copies"]:
        sentences.append(
            f"Not scored: {counted(held_out['n_copies'], 'held-out image')} of which a copy was "
            "learned from. See the column duplicate_of."
        )
    return sentences


def clearing_sentences(summary: dict[str, Any]) -> list[str]:
    if not (clearing := summary["clearing"]):
        return []
    name, limit = f'"{clearing["class"]}"', f"{100 * clearing['max_missed']:g}%"
    cleared = f"{counted(clearing['n_cleared'], 'image')} may be dropped unseen as {name}"
    promise = f"with 90% confidence, at most {limit} of all other images are among them"
    match clearing["standing"]:
        case "assumed":
            return [
                f"{cleared}. In the long run, {promise}. That assumes new images from the same "
                "cameras and conditions as those that the model was checked on."
            ]
        case "drifted":
            return [
                "Nothing is cleared: too many of these images are unlike those that the model was "
                "checked on. Run `fewlabel label` on them, with that run as --labels and --clear."
            ]
        case "cannot be kept":
            return [
                f"Nothing can be cleared: images that are not {name} are so few that missing at "
                f"most {limit} takes a look at nearly all. Allow more misses, or look at all."
            ]
        case "holds":
            said = [f"{cleared}: {promise}."]
            more = clearing["looks_that_help"]
            said += [f"{more:,} more looks would help."] if more else ["You can stop now."]
            if skipped := clearing["n_skipped"]:
                said.append(f"{counted(skipped, 'skipped check')} had to count as missed.")
            if not clearing["clears_new_images"]:
                said.append("The checks are still too few for the model to clear new images.")
            return [" ".join(said)]
    if (needed := clearing["looks_needed"]) is None:
        return [f"Nothing is cleared yet. First label some images that are not {name}."]
    return [f"Nothing is cleared yet: missing at most {limit} takes about {needed:,} more looks."]


def collapse_sentences(summary: dict[str, Any]) -> list[str]:
    if not (found := summary["collapse"]):
        return []
    taken = f'"{found["class"]}" got {percent(found["share"])} of the predictions'
    return [
        f"The fit has collapsed: {taken}, and takes images that you labelled otherwise. The "
        "vectors may not tell these classes apart, or many labels may be wrong."
    ]


def band_sentences(summary: dict[str, Any]) -> list[str]:
    if notes := summary.get("viewing_notes"):
        return [f"In files such as {printable(name)}: {note}" for name, note in notes.items()]
    if not (bands := summary["bands"]):
        return []
    return ["Bands {}, {} and {} were seen as red, green and blue.".format(*bands)]


def copy_sentences(summary: dict[str, Any]) -> list[str]:
    if not (n_copies := summary["n_copies"]):
        return []
    return [f"Found {counted(n_copies, 'duplicate')}: see the column duplicate_of."]


def pool_sentences(summary: dict[str, Any]) -> list[str]:
    if not (use := summary["unlabelled_images"]) or not summary["n_predicted"]:
        return []
    if use["verdict"] == "set aside":
        return [
            "Images that look alike are often of different classes here, so the model mostly "
            "stopped trusting an image's neighbours. More labels may help."
        ]
    if not use["labels_tested"]:
        return ["No label can be tested: each is its class's only one, or followed a guess."]
    opening = "The unlabelled images helped"
    if use["verdict"] == "unclear":
        opening = "It is unclear whether the unlabelled images helped"
    return [
        f"{opening}: of {use['labels_tested']:,} labels hidden in turn, {use['right_with']:,} "
        f"came out right with them, and {use['right_without']:,} without."
    ]


def fine_tuning_sentences(summary: dict[str, Any]) -> list[str]:
    if not (test := summary.get("fine_tuning")):
        return []
    opening = {
        "better": "Fine-tuning was worth its time",
        "worse": "Fine-tuning did harm, so use --method auto",
        "unclear": "Fine-tuning shows no clear gain over --method auto, which is far quicker",
    }[test["verdict"]]
    return [
        f"{opening}: of {counted(test['labels_tested'], 'validation label')} it got "
        f"{test['right_tuned']:,} right, and auto on whole frames {test['right_default']:,}."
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
    if len(summary["classes"]) > 1 or summary.get("has_tags"):
        return []
    [name] = summary["classes"]
    return [
        f'"{name}" is the only class, so the column oddness ranks the images. Those above 1 are '
        f'"not {name}", which about one sound image in ten also is. Label a few of them to tell '
        "kinds apart."
    ]


def table_sentences(summary: dict[str, Any]) -> list[str]:
    if (name := summary["table"]["file"]) == "labels.csv" or "sharded" in summary:
        return []
    return [f"labels.csv is open in another program, so the new table is {name}."]


def sample_sentences(summary: dict[str, Any]) -> list[str]:
    n_sampled = summary.get("sharded", {}).get("n_sampled", math.inf)
    if n_sampled >= summary["n_given"] + summary["n_predicted"]:
        return []
    return [
        f"The figures are of the whole pool. The map, the prototypes and any groups are from a "
        f"sample of {n_sampled:,}."
    ]


def findings(summary: dict[str, Any]) -> list[str]:
    groups = summary["new_groups"]
    unknown = (
        f"{counted(sum(groups), 'image')} in {counted(len(groups), 'group')} may be of classes "
        "that have no label yet: see the column new_group."
    )
    return [
        *collapse_sentences(summary),
        *band_sentences(summary),
        *detail_sentences(summary),
        *one_class_sentences(summary),
        *word_sentences(summary),
        *accuracy_sentences(summary),
        *sample_sentences(summary),
        *clearing_sentences(summary),
        *copy_sentences(summary),
        *pool_sentences(summary),
        *fine_tuning_sentences(summary),
        *weak_class_sentences(summary),
        *([unknown] if groups else []),
    ]


def page_findings(summary: dict[str, Any]) -> list[str]:
    """For a person at the page, who has no use for options and columns."""
    groups = ["Some images may be of classes with no label yet: see the list of classes."]
    return [
        *accuracy_sentences(summary),
        *word_sentences(summary),
        *clearing_sentences(summary),
        *collapse_sentences(summary),
        *weak_class_sentences(summary),
        *(groups if summary["new_groups"] else []),
        *table_sentences(summary),
    ]


def weakest_first(summary: dict[str, Any]) -> list[str]:
    return sorted(summary["classes"], key=lambda name: class_strength(summary["classes"][name]))


def class_strength(figures: dict[str, Any]) -> float:
    known = (figures.get(key) for key in ("recall", "precision"))
    return float(min((share["value"] for share in known if share is not None), default=1))
