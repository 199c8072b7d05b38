"""XMP sidecars whose keywords are the labels, in a copy of the images' tree of folders."""

from collections import Counter
from pathlib import Path
from posixpath import splitext
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fewlabel.errors import counted, printable, some_of
from fewlabel.exports.stored_run import Labelled, StoredRun
from fewlabel.exports.targets import require_new_folder
from fewlabel.files.atomic import replacing_folder
from fewlabel.files.kinds import RAW_SUFFIXES

_NAMESPACES = {
    "xmlns:x": "adobe:ns:meta/",
    "xmlns:rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmlns:dc": "http://purl.org/dc/elements/1.1/",
    "xmlns:lr": "http://ns.adobe.com/lightroom/1.0/",
    "xmlns:digiKam": "http://www.digikam.org/ns/1.0/",
}
# The two programs part a keyword's levels at these, and have no escape. Look-alikes keep it whole.
_IN_ONE_LEVEL = str.maketrans({"|": "\N{DIVIDES}", "/": "\N{DIVISION SLASH}"})


def write_sidecars(run: StoredRun, out: Path) -> None:
    require_new_folder(out)
    raw = [row.name for row in run.all_rows if row.name.lower().endswith(RAW_SUFFIXES)]
    sharing_a_stem = Counter(splitext(name)[0].casefold() for name in raw)
    theirs = []
    with replacing_folder(out) as target:
        for done, row in enumerate(run.rows, 1):
            stem, suffix = splitext(row.name)
            # digiKam looks for IMG.CR2.xmp. Lightroom looks for IMG.xmp, and only beside RAW files.
            has_own_stem = suffix.lower() in RAW_SUFFIXES and sharing_a_stem[stem.casefold()] == 1
            (target / row.name).parent.mkdir(parents=True, exist_ok=True)
            for name in [f"{row.name}.xmp", *([f"{stem}.xmp"] if has_own_stem else [])]:
                (target / name).write_bytes(_packet(row))
                if (run.images / name).exists():
                    theirs.append(name)
            run.progress.advance("Exporting", done, len(run.rows))
    if theirs:
        run.progress.note(
            f"{run.images} has {counted(len(theirs), 'sidecar')} of the same name "
            f"({some_of(theirs)}). Copying over those would lose your ratings and edits. "
            "docs/exports.md shows how to add the keywords to them."
        )


def _packet(row: Labelled) -> bytes:
    branches = [
        # XML cannot hold control characters.
        ("fewlabel given" if part.is_given else "fewlabel predicted", printable(part.label))
        for part in row.parts
    ]
    keywords = list(dict.fromkeys(word for parent, leaf in branches for word in (leaf, parent)))
    if row.flag:
        branches.append(("fewlabel flag", row.flag))
    levels = [(parent, leaf.translate(_IN_ONE_LEVEL)) for parent, leaf in branches]
    properties = (
        ("dc:subject", "rdf:Bag", keywords),
        ("lr:hierarchicalSubject", "rdf:Bag", map("|".join, levels)),
        ("digiKam:TagsList", "rdf:Seq", map("/".join, levels)),
    )
    root = Element("x:xmpmeta", _NAMESPACES)
    description = SubElement(SubElement(root, "rdf:RDF"), "rdf:Description", {"rdf:about": ""})
    for name, container, words in properties:
        items = SubElement(SubElement(description, name), container)
        for keyword in words:
            SubElement(items, "rdf:li").text = keyword
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"
