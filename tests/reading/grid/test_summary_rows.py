"""Totals and means are no data, and levels that sound like them are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis
from tests.reading.exports import AGES, HEAD, ROWS, SUMMARY, WEIGHTS, as_lines, assert_read, read_and_warnings, values
from tests.support import without_complaint


def test_subtotals_of_a_workbook(workbook):
    def total(label, rows):
        return [label, sum(row[1] for row in rows), sum(row[2] for row in rows)]

    north, south = ROWS[:20], ROWS[20:]
    rows = [*north, total("north Total", north), *south, total("south Total", south), total("Grand Total", ROWS)]
    assert_read(workbook([HEAD, *rows]), "age", AGES, SUMMARY)


def test_korean_subtotals(text_file):
    seoul, busan = ["서울,1,3", "서울,2,4", "서울 소계,,7"], ["부산,1,5", "부산,2,6", "부산 소계,,11"]
    path = text_file(["지역,월,매출", *seoul, *busan, "계,,18"])
    assert_read(path, "매출", [3, 4, 5, 6], rf"{SUMMARY}|소계")


def test_mean_and_deviation_at_the_foot(workbook):
    foot = [["Mean", np.mean(AGES), np.mean(WEIGHTS)], ["SD", np.std(AGES, ddof=1), np.std(WEIGHTS, ddof=1)]]
    assert_read(workbook([HEAD, *ROWS, [], *foot]), "age", AGES, SUMMARY)


def test_margin_of_a_pivot_table(workbook):
    assert_read(workbook([HEAD, *ROWS, ["All", sum(AGES), sum(WEIGHTS)]]), "age", AGES, rf"{SUMMARY}|\bAll\b")


@pytest.mark.parametrize("level", ["Total knee", "All saints", "Mean Street"])
def test_level_that_begins_like_a_summary_is_data(workbook, level):
    path = workbook([HEAD, *ROWS[:20], [level, 44, 71], *ROWS[20:], [level, 52, 83]])
    assert values(without_complaint(lambda: analysis.read_table(path)).site).count(level) == 2


NORTH = ROWS[:20]
SOUTH = ROWS[20:]


def total(label, rows):
    return [label, sum(row[1] for row in rows), sum(row[2] for row in rows)]


def mean(label, rows, digits=2):
    return [label, *(round(np.mean([row[at] for row in rows]), digits) for at in (1, 2))]


def after_each_site(label, summary=total):
    return [*NORTH, summary(label.format("north"), NORTH), *SOUTH, summary(label.format("south"), SOUTH)]


WITH_SUMMARIES = {
    "German Excel": [*after_each_site("{} Ergebnis"), total("Gesamtergebnis", ROWS)],
    "French Excel": [*after_each_site("Total {}"), total("Total général", ROWS)],
    "Japanese Excel": [*after_each_site("{} 集計"), total("総計", ROWS)],
    "Korean Excel": [*after_each_site("{} 요약"), total("총합계", ROWS)],
    "Korean without a space": after_each_site("{}소계"),
    "Chinese without a space": [*after_each_site("{}小计"), total("合计", ROWS)],
    "Russian Excel": [*after_each_site("{} Итог"), total("Общий итог", ROWS)],
    "Polish Excel": [*after_each_site("{} Suma"), total("Suma końcowa", ROWS)],
    "Finnish": [*after_each_site("{} yhteensä"), total("Kaikki yhteensä", ROWS)],
    "Hungarian total": [*ROWS, total("Összesen", ROWS)],
    "Greek": [*after_each_site("{} Σύνολο"), total("Γενικό σύνολο", ROWS)],
    "Serbian without a grand total": after_each_site("{} Zbir"),
    "no labels at all": after_each_site(""),
    "rounded means of groups": after_each_site("Mean", lambda label, rows: mean(label, rows, 0)),
    "total for": after_each_site("Total for {}:"),
    "bare subtotals": after_each_site("Subtotal"),
    "bare totals in capitals": after_each_site("TOTAL"),
    "subtotals without a label": [*after_each_site(""), total("Total", ROWS)],
    "means of groups": [*after_each_site("{} Average", mean), mean("Grand Average", ROWS)],
    "subtotals above": [total("north Total", NORTH), *NORTH, total("south Total", SOUTH), *SOUTH],
    "total on top": [total("합계", ROWS), *ROWS],
    "spaced Korean total": [*ROWS, total("합    계", ROWS)],
    "starred total": [*ROWS, total("** TOTAL **", ROWS)],
    "count first": [*ROWS, ["N", 40, 40], mean("Mean", ROWS), ["Std. Deviation", 11.9, 10.8]],
    "describe": [*ROWS, ["count", 40, 40], mean("mean", ROWS), ["std", 11.9, 10.8], ["min", 20, 60], ["max", 60, 96]],
    "average to one decimal": [*ROWS, mean("Average", ROWS, 1)],
    "total and source": [*ROWS, total("Total", ROWS), [None] * 3, ["Source: the clinic's records", None, None]],
    "total and percentages": [*ROWS, total("Total", ROWS), ["% of total", 100, 100]],
}


@pytest.mark.parametrize("layout", WITH_SUMMARIES)
def test_summaries_are_left_out_and_told(text_file, workbook, layout):
    rows = [HEAD, *WITH_SUMMARIES[layout]]
    for path in (text_file(as_lines(rows)), workbook(rows)):
        frame, warned = read_and_warnings(path, columns=["age"])
        assert values(frame.age) == AGES
        assert "Left out" in warned


def test_subtotals_labelled_in_a_column_that_is_not_read(text_file):
    rows = [[2024, *row] for row in after_each_site("{} Total")]
    frame, _ = read_and_warnings(text_file(as_lines([["year", *HEAD], *rows])), columns=["weight"])
    assert values(frame.weight) == WEIGHTS


def test_subtotals_within_subtotals(text_file):
    rows = []
    for site, members in (("north", NORTH), ("south", SOUTH)):
        for ward, part in (("a", members[:10]), ("b", members[10:])):
            rows += [[site, ward, *row[1:]] for row in part] + [[None, *total(f"{ward} Total", part)]]
        rows.append([f"{site} Total", *total(None, members)])
    frame, _ = read_and_warnings(text_file(as_lines([["site", "ward", "age", "weight"], *rows])))
    assert values(frame.age) == AGES


def test_subtotals_with_thousands_and_decimal_commas(text_file):
    rows = [
        "Nord;1.200,50",
        "Nord;2.000,25",
        "Nord;10,00",
        "Summe;3.210,75",
        "Süd;5,50",
        "Süd;1.000,00",
        "Summe;1.005,50",
    ]
    frame, _ = read_and_warnings(text_file(["Gebiet;Umsatz", *rows]))
    assert values(frame.Umsatz) == [1200.5, 2000.25, 10, 5.5, 1000]


def test_subtotals_of_a_long_file(text_file):
    block = ROWS * 1500
    rows = [HEAD, *block, total("Subtotal", block), *block, total("Subtotal", block), *block, total("Subtotal", block)]
    assert len(read_and_warnings(text_file(as_lines(rows)), columns=["age"])[0]) == 3 * len(block)


def test_summaries_are_kept_by_the_option_that_the_warning_names(text_file):
    path = text_file(as_lines([HEAD, *after_each_site("{} Total"), total("Grand Total", ROWS)]))
    assert "text=['site']" in read_and_warnings(path)[1]
    assert len(without_complaint(lambda: analysis.read_table(path, text=["site"]))) == 43


def test_totals_that_have_means_in_other_columns(text_file):
    rows = [[*row, row[1] + row[2]] for row in ROWS]
    lines = [[*HEAD, "score"]]
    for part in (rows[:20], rows[20:]):
        lines += [*part, [*total("Total", part)[:2], *np.mean([row[2:] for row in part], axis=0)]]
    assert values(read_and_warnings(text_file(as_lines(lines)))[0].age) == AGES


@pytest.mark.parametrize("level", ["Average", "All", "Total", "Mean", "Total knee", "Social media", None])
def test_a_level_among_small_or_similar_numbers_is_never_a_summary(text_file, level):
    for seed in range(15):
        random = np.random.default_rng(seed)
        labels = [*random.choice(np.array(["a", "b", "c", level]), 59), level]
        numbers = [range(1001, 1061), random.integers(2019, 2023, 60), random.integers(0, 4, 60)][seed % 3]
        path = text_file(as_lines([["group", "x"], *zip(labels, numbers)]))
        assert len(without_complaint(lambda path=path: analysis.read_table(path))) == 60


ONLY_DATA = {
    "a state in the last row": [*ROWS, ["SD", 44, 71]],
    "a name in the last row": [*ROWS, ["Max", 60, 96]],
    "a diagnosis in the last row": [*ROWS, ["ALL", 44, 71]],
    "an operation with a gap": [*NORTH, ["Subtotal gastrectomy", None, 71], *SOUTH],
    "a rating": [[["Good", "Average", "Poor"][index % 3], *row[1:]] for index, row in enumerate(ROWS[:38])],
    "an operation after its joint": [[["knee", "Total knee"][index % 2], *row[1:]] for index, row in enumerate(ROWS)],
    "a rare channel in the last row": [*ROWS, ["Media", None, 71]],
    "a last row that is merely large": [*ROWS, ["east", 4000, 9000]],
}


@pytest.mark.parametrize("layout", ONLY_DATA)
def test_rows_that_only_sound_like_summaries_stay(text_file, layout):
    path = text_file(as_lines([HEAD, *ONLY_DATA[layout]]))
    assert len(without_complaint(lambda: analysis.read_table(path))) == len(ONLY_DATA[layout])


@given(st.lists(st.integers(1, 500), min_size=3, max_size=12), st.lists(st.integers(1, 500), min_size=3, max_size=12))
def test_subtotals_never_change_the_table(tmp_path_factory, first, second):
    path = tmp_path_factory.mktemp("subtotals") / "data.csv"
    rows = [["site", "n"]]
    for site, counts in (("a", first), ("b", second)):
        rows += [[site, count] for count in counts] + [["Subtotal", sum(counts)]]
    path.write_text("\n".join(as_lines(rows)))
    assert values(read_and_warnings(path)[0].n) == first + second
