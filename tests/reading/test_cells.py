import numpy as np
import pandas as pd
import pytest

from analysis.errors import AnalysisError, AnalysisWarning
from analysis.reading import check_usable, read_columns


def table(values, sep=","):
    return f"id{sep}x\n" + "".join(f'r{number}{sep}"{value}"\n' for number, value in enumerate(values))


def listed(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    "values, expected",
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1 000", "0,25"], [1234.5, 1000, 0.25]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["$1,200.50", "-$3", "($4.00)"], [1200.5, -3, -4]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["−2", "１２", "+3", "1e3"], [-2, 12, 3, 1000]),
        (["0", "n/a", ".", "None", "NULL", "-", "2"], [0, None, None, None, None, None, 2]),
        (["02134", "10001"], ["02134", "10001"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", ""], ["9007199254740993", None]),
        (["0x10", "0x11"], ["0x10", "0x11"]),
        (["1", "2", "3+", "1", "2"], ["1", "2", "3+", "1", "2"]),
        (["None", "1", "2"], ["None", "1", "2"]),
        (["None", "Mild", "NA", "", "?"], ["None", "Mild", None, None, None]),
        (["+", "-"], ["+", "-"]),
        (["NA", "EU", "AS", "AF", ""], ["NA", "EU", "AS", "AF", None]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["e\u0301", "é\xa0"], ["é", "é"]),
    ],
)
def test_values_are_read_as_meant(read, values, expected):
    assert listed(read(table(values)).x) == expected


def test_a_stray_word_is_named_and_stops_only_the_jobs_that_use_it(read):
    values = [*range(20), "about 7"]
    message = r"'x' holds numbers, but has 'about 7' \(line 22\)"
    with pytest.raises(AnalysisError, match=message):
        read(table(values), columns=["x"])
    with pytest.warns(AnalysisWarning, match=message):
        read(table(values))
    frame = read(table(values), reader=read_columns, names=["id", "x"])
    check_usable(frame, ["id"])
    with pytest.raises(AnalysisError, match=message):
        check_usable(frame, ["x"])
    check_usable(frame.assign(x=pd.to_numeric(frame.x, errors="coerce")), ["x"])
    assert listed(read(table(values), na_values={"X": "about 7"}).x) == [*range(20), None]
    assert listed(read(table(values), text="x").x) == list(map(str, values))


@pytest.mark.parametrize(
    "values",
    [
        [0, 1] * 10 + ["yes"],
        [*range(20)] + ["<LOD"] * 30,
        [f"{number} kg" for number in range(20)],
        ["0.5", "0.25", "12%"],
        ["1.5", "2.5", "3,5"],
        ["2024-01-31", "2024-02-01", "2024-02-30"],
    ],
)
def test_a_spoilt_column_never_becomes_a_factor(read, values):
    with pytest.raises(AnalysisError, match=r"'x'.*\(line \d+\)"):
        read(table(values), columns="x")


def test_an_ambiguous_mark_is_settled_by_the_option_or_the_other_columns(read):
    text = table(["1.234", "850"], ";")
    with pytest.raises(AnalysisError, match="decimal="):
        read(text, columns="x")
    assert listed(read(text, decimal=",").x) == [1234, 850]
    assert listed(read(text, decimal=".").x) == [1.234, 850]
    assert listed(read("x;y\n1.234;0,5\n", columns="x").x) == [1234]
    assert listed(read("x;y\n1.234;0.5\n", columns="x").x) == [1.234]
    with pytest.warns(AnalysisWarning, match="thousands"):
        assert listed(read(table(["52,000", "900"])).x) == [52000, 900]


def test_codes_for_missing(read):
    text = "a,b,c\n99,99.0,99\n1,2.5,x\n2,3,y\n"
    assert read(text, na_values=99).isna().sum().tolist() == [1, 1, 1]
    assert read(text, na_values={"b": ["99"]}).isna().sum().tolist() == [0, 1, 0]
    with pytest.raises(AnalysisError, match=r"na_values.*no column 'd'"):
        read(text, na_values={"d": 99})


def test_spellings_of_a_word_become_the_commonest(read):
    values = ["SEOUL", "Seoul", "Seoul", "Busan"]
    with pytest.warns(AnalysisWarning, match="'SEOUL' as 'Seoul'.*keep_case="):
        assert listed(read(table(values)).x) == ["Seoul", "Seoul", "Seoul", "Busan"]
    assert listed(read(table(values), keep_case=True).x) == values
    with pytest.warns(AnalysisWarning):
        assert listed(read(table(["Y", "n", "N", "N"])).x) == ["Y", "N", "N", "N"]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y. %m. %d.", "%d %b %Y", "%B %d, %Y"),
        *("%d%b%Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates_in_the_usual_spellings(read, form):
    stamps = pd.to_datetime(["2024-01-31 15:30", "2023-02-03 00:05"])
    expected = stamps if ":" in form else stamps.normalize()
    assert listed(read(table([*stamps.strftime(form), "NA"])).x) == [*expected, None]


def test_offsets_and_short_years(read):
    column = read(table(["2024/01/31 09:00+09:00", "2024/01/30 19:00-0500", "2024/01/31 00:00Z"])).x
    assert (column == pd.Timestamp("2024-01-31", tz="UTC")).all()
    with pytest.warns(AnalysisWarning, match="1955 to 2024"):
        read(table(["1/31/55", "2/3/24"]))


def test_a_day_and_month_that_could_be_swapped_stay_text(read):
    values = ["01/02/2024", "03/04/2024"]
    frame = read(table(values), columns="x")
    assert listed(frame.x) == values
    assert "dayfirst=" in frame.attrs["unusable"]["x"]
    assert np.array_equal(read(table(values), dayfirst=True).x.dt.month, [2, 4])
    assert np.array_equal(read(table(values), dayfirst=False).x.dt.month, [1, 3])
