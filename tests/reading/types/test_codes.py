"""Codes stay apart, and numbers mean the same in every format."""

import pytest

import analysis
from analysis.errors import AnalysisError
from tests.reading.exports import assert_distinct, assert_read, values
from tests.support import assert_right_or_warned, close, without_complaint


def test_ticked_boxes_are_no_decimals(text_file):
    answers = ["1", "2", "1,2", "3", "2,5"] * 10
    path = text_file(["ticked,bmi", *(f'"{each}",{18.5 + 0.3 * row:.1f}' for row, each in enumerate(answers))])
    assert_read(path, "ticked", answers, "ticked")


def test_codes_that_differ_by_a_trailing_zero_stay_apart(text_file):
    codes = ["038.1", "038.10", "008.45", "250.0", "250.00"] * 10
    path = text_file(["diagnosis,y", *(f"{code},{row % 2}" for row, code in enumerate(codes))])
    assert_distinct(path, "diagnosis", 5, "diagnosis")


def test_region_na_is_not_lost_in_silence(text_file):
    path = text_file(["region,y", *["NA,1", "EMEA,0", "APAC,1", "LATAM,0", "ANZ,1"] * 10])
    assert_right_or_warned(lambda: analysis.read_table(path), lambda frame: frame.region.notna().all(), r"\bNA\b")


def test_percentage_is_a_fraction_in_every_format(text_file, workbook):
    rates = [0.12, 0.075, 0.2, 1.05]
    stored = workbook([["rate", "y"], *([rate, 1] for rate in rates)], formats={"A": "0.0%"})
    shown = text_file(["rate,y", *(f"{rate:.1%},1" for rate in rates)])
    assert close(analysis.read_table(stored).rate, rates)
    assert close(analysis.read_table(shown).rate, rates)


def test_decimal_commas_in_a_semicolon_file_are_numbers(text_file):
    path = text_file(["dose;y", *["1;0", "2;1", "1,2;1", "3;0", "2,5;1"] * 10])
    assert close(without_complaint(lambda: analysis.read_table(path)).dose, [1, 2, 1.2, 3, 2.5] * 10)


def test_measurements_with_trailing_zeros_are_numbers(text_file):
    path = text_file(["price,y", *["2.10,0", "0.50,1", "12.00,1", "3.25,0"] * 10])
    assert close(without_complaint(lambda: analysis.read_table(path)).price, [2.1, 0.5, 12, 3.25] * 10)


def test_na_among_ordinary_words_is_missing(text_file):
    path = text_file(["smoker,y", *["never,0", "former,1", "current,1"] * 10, "NA,0"])
    assert without_complaint(lambda: analysis.read_table(path)).smoker.isna().sum() == 1


def test_backslash_escapes_a_quote(text_file):
    path = text_file(['"size"\t"y"', '"a \\"big\\" one"\t1', '"small"\t0'], "data.txt")
    assert_read(path, "size", ['a "big" one', "small"], r"(?i)quote|backslash")


def column_file(text_file, cells, sep=",", other="1"):
    return text_file([f"x{sep}other", *(f'"{cell}"{sep}{other}' for cell in cells)])


@pytest.mark.parametrize(
    "codes",
    [
        ["401.9", "428.0", "250.0", "250.00"],
        ["1.1", "1.2", "1.9", "1.10"],
        ["7", "007", "12", "120"],
        ["3.1", "3.10", "3.100"],
        ["250", "250.0", "401.9", "038.9"],
        ["1E2", "10E1", "2E5", "3E1"],
    ],
)
def test_codes_that_are_one_number_stay_apart(text_file, codes):
    path = column_file(text_file, codes * 10)
    assert_distinct(path, "x", len(codes), "codes")
    assert values(analysis.read_table(path, text="x").x) == codes * 10


def test_codes_stored_as_text_in_a_workbook_stay_apart(workbook):
    assert_distinct(workbook([["x", "y"], *[["250.0", 0], ["250.00", 1], ["401.9", 1]] * 5]), "x", 3, "codes")


def test_a_rare_pair_of_codes_deep_in_a_file_stays_apart(text_file):
    assert_distinct(column_file(text_file, ["401.9", "250.0"] * 3000 + ["250.00"]), "x", 3, "codes")


def test_naming_the_decimal_mark_confirms_numbers(text_file):
    path = column_file(text_file, ["2.5", "2.50", "3"] * 5)
    assert values(without_complaint(lambda: analysis.read_table(path, decimal=".")).x) == [2.5, 2.5, 3] * 5


@pytest.mark.parametrize("cells", [["1", "1.0", "2", "2.5"], ["0.50", "1.25", "12.0", "125"], ["1.5e3", "1500", "2"]])
def test_numbers_of_uneven_precision_are_numbers(text_file, cells):
    path = column_file(text_file, cells * 5)
    assert values(without_complaint(lambda: analysis.read_table(path)).x) == list(map(float, cells * 5))


@pytest.mark.parametrize(
    ("answers", "sep", "other"),
    [
        (["1", "2", "1,3", "2,4"], ",", "7"),
        (["3,1", "2", "1", "4,2"], ",", "0.5"),
        (["1", "1,10", "2,11", "3"], "\t", "7"),
        (["1", "2", "1,2", "3"], ";", "0.5"),
        (["1", "2", "1,2", "1,2,3"], ",", "7"),
        (["1", "2", "1, 2", "3"], ",", "7"),
        (["1;2", "2", "1", "2;3"], ",", "7"),
        (["1,2", "1,3", "2,3", "1,2"], ",", '"2,4"'),
    ],
)
def test_lists_of_ticked_boxes_are_no_numbers(text_file, answers, sep, other):
    assert_read(column_file(text_file, answers * 10, sep, other), "x", answers * 10, "'x'")


def test_ticked_boxes_in_a_workbook(workbook):
    path = workbook([["x", "bmi"], *[[1, 20.5], ["1,2", 22.1], [3, 30.2], ["2,5", 19.9]] * 5])
    assert_read(path, "x", ["1", "1,2", "3", "2,5"] * 5, "list")


def test_quoted_decimal_commas_are_numbers(text_file):
    path = column_file(text_file, ["1,3", "2,0", "1,7", "3,3"] * 5)
    assert values(without_complaint(lambda: analysis.read_table(path)).x) == [1.3, 2, 1.7, 3.3] * 5


@pytest.mark.parametrize(
    "regions",
    [
        ["EU", "APAC"],
        ["Europe", "Asia", "Africa"],
        ["ZA", "BW", "ZW"],
        ["EUW", "EUNE", "KR"],
        ["EU"],
        ["K", "CL", "MG"],
    ],
)
def test_na_among_codes_is_kept_or_told(text_file, regions):
    path = column_file(text_file, ["NA", *regions] * 10)
    assert_right_or_warned(lambda: analysis.read_table(path), lambda frame: frame.x.notna().all(), r"\bNA\b")


@pytest.mark.parametrize("words", [["YES", "NO"], ["M", "F"], ["MALE", "FEMALE"], ["CAP", "MIX"], ["A", "B", "C"]])
def test_na_among_answers_is_missing(text_file, words):
    path = column_file(text_file, ["NA", *words] * 10)
    assert without_complaint(lambda: analysis.read_table(path)).x.isna().sum() == 10


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["12,5 %", "7 %", "-0,3 %"], ";", [0.125, 0.07, -0.003]),
        (["１２％", "５７％"], ",", [0.12, 0.57]),
        (["%12", "%7.5"], ",", [0.12, 0.075]),
        (["(3.0%)", "4.1%", "n/a"], ",", [-0.03, 0.041, None]),
        (["100%", "0%", "1,200.5%"], ",", [1, 0, 12.005]),
    ],
)
def test_percentages_are_the_floats_that_a_workbook_stores(text_file, cells, sep, expected):
    assert values(analysis.read_table(column_file(text_file, cells, sep)).x) == expected


def test_percentages_typed_as_text_in_a_workbook(workbook):
    assert values(analysis.read_table(workbook([["x", "y"], ["12%", 1], ["7.5%", 0]])).x) == [0.12, 0.075]


def test_a_code_for_missing_among_percentages(text_file):
    path = column_file(text_file, ["12%", "999%", "7%"])
    assert values(analysis.read_table(path, na_values=999).x) == [0.12, None, 0.07]


def test_a_code_for_missing_does_not_merge_long_identifiers(text_file):
    path = column_file(text_file, [*range(10**17, 10**17 + 5), -1])
    assert analysis.read_table(path, na_values=-1).x.nunique() == 5


@pytest.mark.parametrize("error", ["#DIV/0!", "#BEZUG!", "#¡VALOR!", "#NOM?", "Err:502", "#ССЫЛКА!"])
def test_an_exported_error_is_no_level(text_file, error):
    path = column_file(text_file, ["low", "high"] * 5 + [error])
    with pytest.raises(AnalysisError, match=r"line 12"):
        analysis.read_table(path, columns="x")
    assert analysis.read_table(path, na_values=error).x.nunique() == 2
