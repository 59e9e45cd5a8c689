"""A header of several rows gives its names, and none of its rows is data."""

import pytest

import analysis
from tests.reading.exports import HEAD, ROWS, as_lines, assert_read, read_and_warnings, values
from tests.support import assert_right_or_refused, without_complaint


def test_question_rows_of_a_survey_export(text_file):
    keys = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in (1, 2, 3))
    answers = ["31,North,Yes", "47,South,No", "58,North,No", "24,South,Yes"]
    path = text_file(["Q1,Q2,Q3", "Your age,Your town,Do you cycle?", keys, *answers * 10])
    assert_read(path, "Q3", ["Yes", "No", "No", "Yes"] * 10, r"(?i)header|question|column names")


def test_second_header_row_of_a_survey_export(text_file):
    answers = [f"{900 + row},{20 + row},{['No', 'Yes'][row % 2]}" for row in range(30)]
    path = text_file(["Respondent ID,Age,Cycles", ",Open-Ended Response,Response", *answers])
    assert_read(path, "Cycles", ["No", "Yes"] * 15, r"(?i)header|question|column names")


def test_header_of_two_rows_keeps_a_merged_name(workbook):
    top = [["id", "Before", None, "After", None], [None, "high", "low", "high", "low"]]
    rows = [[row, 120 + row, 80 + row, 110 + row, 70 + row] for row in range(20)]
    path = workbook([*top, *rows], merged=["A1:A2", "B1:C1", "D1:E1"])
    assert_right_or_refused(
        lambda: analysis.read_table(path),
        lambda frame: values(frame.get("id", [])) == list(range(20)),
        r"(?i)header|merged",
    )


FURTHER_ROWS = {
    "units": [[None, "years", "kg"]],
    "one unit": [[None, None, "(kg)"]],
    "labels": [["Study site", "Age at entry", "Body weight"]],
    "Korean questions": [["거주 지역은?", "나이는?", "몸무게는?"]],
    "types": [["string", "int", "int"]],
    "labels and units": [["Study site", "Age at entry", "Body weight"], ["-", "a", "kg"]],
    "numbered questions": [["1. Where?", "2. How old?", "3. How heavy?"]],
}


@pytest.mark.parametrize("layout", FURTHER_ROWS)
def test_further_rows_of_the_header_are_left_out_and_told(text_file, workbook, layout):
    rows = [HEAD, *FURTHER_ROWS[layout], *ROWS]
    for path in (text_file(as_lines(rows)), workbook(rows)):
        frame, warned = read_and_warnings(path)
        assert frame.to_numpy().tolist() == ROWS
        assert "header" in warned


def test_questions_above_answers_that_are_all_words(text_file):
    answers = ["Yes,Agree", "No,Disagree", "No,Agree", "Yes,Neutral"] * 6
    frame, _ = read_and_warnings(text_file(["Q1,Q2", "Do you smoke?,I sleep well", *answers]))
    assert as_lines(frame.to_numpy()) == answers


def test_questions_above_few_answers(text_file):
    lines = [
        "StartDate,Q1,Q2",
        "Start Date,Your age,Do you cycle?",
        "2024-01-31 10:00:00,31,Yes",
        "2024-02-01 11:00:00,47,No",
    ]
    assert values(read_and_warnings(text_file(lines))[0].Q2) == ["Yes", "No"]


def test_boxes_to_tick_below_their_question(text_file):
    answers = [
        f"{900 + row},{20 + row},{['Bus', ''][row % 2]},{['', 'Bike'][row % 3 == 0]},{'AB'[row % 2]}"
        for row in range(30)
    ]
    path = text_file(
        ["Respondent ID,Age,How do you travel?,,Class", ",Open-Ended Response,Bus,Bike,Response", *answers]
    )
    assert values(read_and_warnings(path)[0].Class) == ["A", "B"] * 15


def test_groups_above_repeated_names(text_file):
    rows = [[row, 120 + row, 80 + row, 110 + row, 70 + row] for row in range(20)]
    path = text_file(["id,Before,,After,", ",high,low,high,low", *as_lines(rows)])
    frame = without_complaint(lambda: analysis.read_table(path))
    assert list(frame) == ["id", "Before high", "Before low", "After high", "After low"]


def test_merged_names_over_most_of_the_header(workbook):
    top = [["id", "site", "age", "Pressure", None], [None, None, None, "high", "low"]]
    rows = [[index, *row[:2], 120 + index, 80 + index] for index, row in enumerate(ROWS)]
    frame, _ = read_and_warnings(workbook([*top, *rows], merged=["A1:A2", "B1:B2", "C1:C2", "D1:E1"]))
    assert frame.to_numpy().tolist() == rows


@pytest.mark.parametrize("first", [["north", "unknown", "refused"], ["east", "<18", ">200"], ["east", None, None]])
def test_an_odd_first_row_is_not_taken_for_the_header(text_file, first):
    frame, warned = read_and_warnings(text_file(as_lines([HEAD, first, *ROWS])))
    assert len(frame) == 41 and "header" not in warned


def test_codes_for_missing_in_the_first_row_are_data(text_file):
    path = text_file(as_lines([HEAD, ["east", "unknown", "refused"], *ROWS]))
    assert len(without_complaint(lambda: analysis.read_table(path, na_values=["unknown", "refused"]))) == 41
