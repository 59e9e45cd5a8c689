"""A report gives each thing once, and gives the adjustment variables little."""

import re

import numpy as np
import pandas as pd
import pytest

import analysis
from tests.reporting.reading import rows, section


def study(size=1500):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(size, 7)), columns=list("abcdefg"))
    data["arm"] = rng.choice(["control", "treated"], size)
    data["state"] = rng.choice([f"s{number}" for number in range(30)], size)
    data["y"] = data[list("abcdefg")] @ [0, 0, 1, -2, 3, 1, 2]
    data["y"] += rng.normal(size=size)
    return data


def test_adjustment_variables_get_one_table_and_no_figure(births, tmp_path):
    model = analysis.fit("low ~ smoke + race + bs(age, 3)", births)
    text = analysis.report(model, tmp_path / "report.md", exposure="smoke")
    associations = section(text, "Associations")
    assert associations.count("**Table") == 1
    assert "Figure" not in associations
    assert "Average marginal effects" not in text
    assert not re.search("AUC|ccuracy", text)


def test_observed_risks_stand_beside_standardised_ones_and_their_split_is_in_the_appendix(births):
    text = analysis.report(analysis.fit("low ~ smoke + race + age", births), exposure="smoke")
    comparison = section(text, "Main comparison")
    assert [row[1] for row in rows(comparison)[2:]] == ["29/115 (25.2)", "30/74 (40.5)"]  # MASS's table(smoke, low)
    assert "was 2.02 before adjustment for race and age, and 3.01 after it" in comparison
    body, _, appendix = text.partition("## Appendix")
    assert "noncollapsibility" in appendix
    assert "noncollapsibility" not in body


def test_observed_shares_are_weighted_and_their_counts_are_not(births):
    text = analysis.report(analysis.fit("low ~ smoke + age", births, weights="lwt"), exposure="smoke")
    smokers = births[births["smoke"] == 1]
    assert f"|30/74 ({100 * np.average(smokers['low'], weights=smokers['lwt']):.1f})|" in text


def test_a_case_control_report_gives_the_exposure_once(births):
    model = analysis.fit("low ~ smoke + race + age", births, design="case-control")
    body = analysis.report(model, exposure="smoke").partition("## Main comparison")[2]
    assert body.count("3.01 (1.45 to 6.23)") == 1


def test_a_factor_of_many_levels_that_is_only_adjusted_for_is_one_line():
    body = analysis.report(analysis.fit("y ~ arm + state + c", study()), exposure="arm").partition("## Checks")[0]
    assert body.count("**state**, 30 levels") == 2  # in Table 1 and in the effects table
    assert "|s1|" not in body


@pytest.mark.parametrize("unit", [1, 1e-4])
def test_summary_names_the_five_largest_effects_in_the_order_of_the_formula(unit):
    data = study().assign(a=lambda data: data["a"] * unit, e=lambda data: data["e"] / unit)
    summary = section(analysis.report(analysis.fit("y ~ a + b + c + d + e + f + g", data)), "Summary")
    assert re.findall(r"^- \*\*(\w)", summary, re.MULTILINE) == list("cdefg")
    assert "Of 7 variables, these have the largest standardised effects" in summary
