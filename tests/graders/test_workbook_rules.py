import datetime
import json

import pytest
from graders.test_workbook_oracle import official_verdict, workbook
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from skilltax.core import InputError
from skilltax.graders.workbook import WorkbookGrader, grade_files
from skilltax.workbook.ranges import COLUMNS, ROWS, Area, cell_name, parse_position

from helpers import shared

GRADER = WorkbookGrader(libreoffice=False)
SHEETS = ["First", "Data", "a, b", "Bob's", "Wow!"]


@pytest.mark.parametrize(
    ("position", "areas"),
    [
        ("B2", [("First", 2, 2, 2, 2)]),
        ("'a, b'!A1", [("a, b", 1, 1, 1, 1)]),
        ("Data'!A:B", [("Data", 1, 1, ROWS, 2)]),
        ("2:3", [("First", 2, 1, 3, COLUMNS)]),
        ("'Data!'A2:B3", [("Data", 2, 1, 3, 2)]),
        ("'Data'!'A2:B3", [("Data", 2, 1, 3, 2)]),
        ("\u00a0'DATA'!$a$2:b3", [("Data", 2, 1, 3, 2)]),
        ("Data!B2:9", [("Data", 2, 2, 9, 2)]),
        ("Data!B3:A2", [("Data", 2, 1, 3, 2)]),
        ("'Bob''s'!A1,'Wow!'!A1", [("Bob's", 1, 1, 1, 1), ("Wow!", 1, 1, 1, 1)]),
        (
            "'Data!A1', B2, 'a, b!C3',",
            [("Data", 1, 1, 1, 1), ("First", 2, 2, 2, 2), ("a, b", 3, 3, 3, 3)],
        ),
    ],
)
def test_ranges_as_people_write_them(position, areas):
    assert parse_position(position, SHEETS) == [Area(*area) for area in areas]


@pytest.mark.parametrize(
    "position", ["", ",", "A", "7", "A0", "A1:", ":", "XFE1", "Data!", "No!A1"]
)
def test_what_is_no_range_is_refused(position):
    with pytest.raises(InputError):
        parse_position(position, SHEETS)


@given(
    st.lists(
        st.tuples(st.sampled_from(SHEETS), st.integers(1, ROWS), st.integers(1, COLUMNS)),
        min_size=1,
    )
)
def test_cell_names_read_back(cells):
    areas = parse_position(",".join(map(cell_name, cells)), SHEETS)
    assert [cell for area in areas for cell in area.cells()] == cells


@given(st.text("AB19:!,' $Dat\u00a0"))
def test_any_text_is_read_or_refused(position):
    try:
        areas = parse_position(position, SHEETS)
    except InputError:
        return
    assert all(1 <= a.top <= a.bottom and 1 <= a.left <= a.right for a in areas)


ALIKE = [
    [None, "", " ", 0, False, "0", "nan"],
    [1, 1.004, 1.006, True, "1", " 1.00 ", "TRUE", "1,0"],
    ["a", "A", "a ", "#N/A"],
    [45352, "45352", "2024-03-01", datetime.date(2024, 3, 1)]
    + [datetime.datetime(2024, 3, 1, hour) for hour in (11, 12, 13)],
    [0.4375, "10:30", datetime.time(10, 30), datetime.time(10, 30, 59), datetime.timedelta(0.4375)],
]


@pytest.mark.parametrize("values", ALIKE, ids=lambda values: repr(values[0]))
def test_value_only_agrees_with_the_official_rule(values):
    books = [workbook(A1=value) for value in values]
    seen = set()
    for output in books:
        for golden in books:
            grade = grade_files(GRADER, output, golden, "A1")
            assert grade.raw == grade.passed == official_verdict(output, golden, "A1")
            seen.add(grade.raw)
    assert seen == {True, False}


def test_dates_compare_across_date_systems():
    def from_1904(book):
        book.epoch = CALENDAR_MAC_1904

    day = datetime.date(2024, 3, 1)
    assert grade_files(GRADER, workbook(A1=day, finish=from_1904), workbook(A1=day), "A1").raw


def test_whole_columns_reach_past_the_golden():
    golden = workbook({"Data!A1": 1})
    assert grade_files(GRADER, workbook({"Data!A1": 1, "Data!C9": 1}), golden, "Data'!A:B").passed
    assert not grade_files(
        GRADER, workbook({"Data!A1": 1, "Data!B9": 1}), golden, "Data'!A:B"
    ).passed


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_tasks_agree_with_the_official_rule():
    dataset = shared("spreadsheetbench")
    for task in json.loads((dataset / "dataset.json").read_text())[5::24]:
        folder, position = dataset / task["spreadsheet_path"], task["answer_position"]
        input, golden = (next(folder.glob(f"*{kind}*")).read_bytes() for kind in ("init", "golden"))
        if len(golden) > 30_000:  # benchmarks/recalculation.py compares them all
            continue
        for output in (input, golden):
            raw = grade_files(GRADER, output, golden, position).raw
            assert raw == official_verdict(output, golden, position), task["id"]


@pytest.mark.parametrize(
    ("given", "wanted", "passed", "artifact"),
    [
        (0.001, 0.004, False, "rounding"),
        ("0.001", 0.004, False, "rounding"),
        ("=1/1000", 0.004, False, None),
        ("=0.1+0.2-0.3", 0, True, "uncached"),
        (0.33333333, 1 / 3, True, None),
        (10_000_000.5, 10_000_000, False, None),
    ],
)
def test_a_precise_task_is_not_met_by_rounding(given, wanted, passed, artifact):
    books = workbook(A1=given), workbook(A1=wanted)
    grade = grade_files(GRADER, *books, "A1", precise=True)
    assert (grade.passed, grade.artifact) == (passed, artifact)
    assert grade.raw == grade_files(GRADER, *books, "A1").raw
