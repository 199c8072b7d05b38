import pytest

from fewlabel.files.retyping import may_be_retyped

RETYPED = {
    "007": ["7"],
    "1.10": ["1.1", "1,1", "01. Okt"],
    "1e5": ["1.00E+05", "100000"],
    "5%": ["5.00%", "0.05"],
    "(5)": ["-5"],
    "123456789012345678": ["1.23457E+17", "123456789012345000"],
    "3-4": ["4-Mar", "03-Apr", "03/04/27", "2027-03-04 00:00:00", "46450"],
    "SEPT2": ["2-Sep"],
    "2024-05-01": ["5/1/2024", "01.05.2024", "01-May-24"],
    "1:30": ["01:30:00", "1:30 AM"],
    "true": ["TRUE", "WAHR", "True"],
}
EDITED = {
    "7": ["007", "8"],
    "1.1": ["1.10", "1.2"],
    "3-4": ["4-3", "5-Mar", "3-5"],
    "1000000001": ["1000000002"],
    "true": ["FALSE", "vero"],
    "may": ["May", "5"],
    "cat": ["dog", ""],
}


@pytest.mark.parametrize(("cases", "expected"), [(RETYPED, True), (EDITED, False)])
def test_what_a_spreadsheet_does_is_told_from_what_a_person_does(cases, expected):
    pairs = [(text, cell) for text, cells in cases.items() for cell in cells]
    assert [pair for pair in pairs if may_be_retyped(*pair) != expected] == []
