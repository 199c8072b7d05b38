import os

import pytest
from support import read_rows

from fewlabel import FewLabelError, export
from fewlabel.cli.app import main

PLACE = {"Lat": "-33.9", "Lon": "18,4"}
PERIOD = {"deploymentStart": "2026-04-30 12:00", "deploymentEnd": "2026-08-01T12:00:00Z"}
NEEDED = {
    "north/07.jpg": {"Deployment ID": "007"},
    "south/06.jpg": {"Deployment ID": "pond", "timeZone": "UTC+5:30"},
}
COMPLETE = {
    "north/07.jpg": NEEDED["north/07.jpg"] | PLACE | PERIOD | {"timeZone": "-3"},
    "south/06.jpg": NEEDED["south/06.jpg"] | PLACE | PERIOD,
    "south/10.jpg": {"scientificName": "Vulpes vulpes", "timestamp": "2025:12:31 23:59:59"},
}


def test_missing_facts_are_named_together_and_nothing_is_written(survey, tmp_path):
    with pytest.raises(FewLabelError, match=r"labels.csv: deploymentID.*timeZone.*south/00.jpg"):
        export(survey, "camtrap-dp", tmp_path / "dp")
    assert not (tmp_path / "dp").exists()


def test_what_is_optional_stays_empty_and_is_named(survey, fill_in, tmp_path, capsys):
    fill_in(survey, NEEDED)
    assert main(["export", str(survey), "--to", "camtrap-dp", "--out", str(tmp_path / "dp")]) == 0
    said = "".join(capsys.readouterr())
    assert all(fact in said for fact in ("latitude", "deploymentEnd", "scientificName"))
    assert sorted(os.listdir(tmp_path / "dp")) == ["media.csv", "observations.csv"]
    assert {row["scientificName"] for row in read_rows(tmp_path / "dp/observations.csv")} == {""}


def test_the_tables_hold_the_users_facts_and_tell_people_from_the_model(survey, fill_in, tmp_path):
    fill_in(survey, COMPLETE)
    [out] = export(survey, "camtrap-dp", tmp_path / "dp")
    media = {row["filePath"]: row for row in read_rows(out / "media.csv")}
    assert media["north/01.jpg"]["timestamp"] == "2026-05-02T21:30:00-03:00"
    assert media["south/00.jpg"]["timestamp"] == "2026-05-01T21:30:00+05:30"
    assert media["south/10.jpg"]["timestamp"] == "2025-12-31T23:59:59+05:30"
    assert {row["fileMediatype"] for row in media.values()} == {"image/jpeg"}
    seen = {row["mediaID"]: row for row in read_rows(out / "observations.csv")}
    for row in read_rows(survey / "labels.csv"):
        one, is_given = seen[media[row["file_name"]]["mediaID"]], row["source"] == "given"
        assert one["deploymentID"] == ("007" if "north" in row["file_name"] else "pond")
        assert one["classificationMethod"] == ("human" if is_given else "machine")
        probability = one["classificationProbability"]
        assert probability == "" if is_given else float(probability) == float(row["confidence"])
        kind = {"empty": "blank", "person": "human"}.get(row["label"], "animal")
        assert one["observationType"] == kind
        assert one["scientificName"] == ("Vulpes vulpes" if kind == "animal" else "")
        assert one["observationComments"].endswith(row["label"])
    north, _ = read_rows(out / "deployments.csv")
    assert [text for text in north.values() if text] == [
        *("007", "-33.9", "18.4"),
        *("2026-04-30T12:00:00-03:00", "2026-08-01T12:00:00+00:00"),
    ]


def test_a_prediction_that_is_left_out_still_speaks_for_its_camera(survey, fill_in, tmp_path):
    fill_in(survey, NEEDED)
    [out] = export(survey, "camtrap-dp", tmp_path / "dp", min_confidence=1)
    assert {row["deploymentID"] for row in read_rows(out / "media.csv")} == {"007", "pond"}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"timestamp": "01/02/2026 10:00"}, "Write it as 2026"),
        ({"Lat": "-34"}, "more than one latitude"),
        ({"Deployment ID": "other"}, "deploymentID, once per folder"),
        ({"observationType": "plant"}, "Choose from animal"),
    ],
)
def test_a_fact_in_doubt_is_not_guessed(survey, fill_in, tmp_path, cells, message):
    fill_in(survey, COMPLETE | {"north/01.jpg": cells})
    with pytest.raises(FewLabelError, match=message):
        export(survey, "camtrap-dp", tmp_path / "dp")


def test_an_independent_reader_takes_the_tables(in_readers, survey, fill_in, tmp_path):
    fill_in(survey, COMPLETE)
    code = """
import csv, trap_schema
for name in ("Deployments", "Media", "Observations"):
    reader = csv.DictReader(open(f"{name.lower()}.csv", encoding="utf-8", newline=""))
    row_type = getattr(trap_schema, f"{name}Row")
    assert reader.fieldnames == list(row_type.fields()), name
    rows = [row_type.from_dict({k: v for k, v in row.items() if v}) for row in reader]
    print(len(getattr(trap_schema, f"{name}Table")(rows=rows)), end=" ")
"""
    assert in_readers(code, export(survey, "camtrap-dp", tmp_path / "dp")[0]) == "2 24 24 "
