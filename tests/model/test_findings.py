"""Each finding fires where it should, names its cause, and stays silent on ordinary data."""

import warnings

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.engines import newton


def found(code, formula, data, **options):
    (finding,) = [each for each in analysis.fit(formula, data, **options).findings if each.code == code]
    return finding


def codes(formula, data, **options):
    return {each.code for each in analysis.fit(formula, data, **options).findings}


@pytest.mark.parametrize(
    ("source", "formula", "options"),
    [
        ("AER/HMDA", "deny ~ pirat + lvrat + chist + phist + afam", {}),
        ("AER/DoctorVisits", "visits ~ gender + age + income + illness + reduced", {"family": "poisson"}),
        ("AER/CPS1985", "np.log(wage) ~ education + experience + age + occupation + sector", {}),
        ("carData/Arrests", "released ~ colour + year + age + checks", {"link": "log"}),
        ("carData/BEPS", "vote ~ age + Blair + Hague + gender", {}),
        ("MASS/biopsy", "Q('class') ~ V1 + V2 + V3 + V6", {"event": "malignant"}),
        ("MASS/bacteria", "y ~ trt + week", {"cluster": "ID"}),
        ("ggplot2/mpg", "hwy ~ manufacturer + trans + fl", {}),
    ],
)
def test_ordinary_data_raise_no_warning(dataset, source, formula, options):
    with warnings.catch_warnings(action="error"):
        analysis.fit(formula, dataset(*source.split("/")), **options)


def test_warnings_are_raised_at_the_callers_line_and_notes_are_not(births):
    with pytest.warns(analysis.AnalysisWarning) as raised:
        model = analysis.fit("bwt ~ age + I(2 * age) + ptl", births, cov="model")
    assert [each.severity for each in model.findings] == ["warning", "note"]
    assert [(str(each.message), each.filename) for each in raised] == [(model.findings[0].message, __file__)]


def test_rows_dropped_are_counted_by_variable(births):
    births.loc[:4, "age"], births.loc[3:9, "race"] = np.nan, np.nan
    finding = found("rows-dropped", "low ~ age + race", births)
    assert (finding.severity, finding.terms) == ("note", ("age", "race"))
    assert "10 of 189 rows (5.3%)" in finding.message
    assert "age (5) and race (7)" in finding.message
    assert found("rows-dropped", "low ~ np.sqrt(lwt - 120)", births).severity == "warning"


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("age + I(2 * age)", "I(2 * age) repeats age. So it has no coefficient"),
        ("age + smoke + lwt + I(age - lwt)", "I(age - lwt) is a combination of age and lwt."),
        ("ht * ui", "ht:ui is zero in every row. So it has no coefficient. Predictions"),
        ("cr(age, df=4)", "constraints='center'"),
        ("I(0 * age + 3)", "is the same in every row"),
    ],
)
def test_aliased_names_what_is_repeated(births, terms, words):
    assert words in found("aliased", f"bwt ~ {terms}", births).message


def test_few_events_counts_the_rarer_outcome_for_each_slope(births):
    assert "few-events" not in codes("low ~ age + lwt + race + smoke", births)  # 59 events for 5
    finding = found("few-events", "I(1 - low) ~ age + lwt + race + smoke + ht", births)
    assert finding.severity == "note"
    assert "59 observations for 6 parameters, 9.8 each" in finding.message
    assert "simulate_bias" in finding.message
    assert found("few-events", "ht ~ age + lwt + smoke", births).severity == "warning"


@pytest.mark.parametrize("options", [{"link": "log"}, {"link": "identity"}, {"weights": "age"}])
def test_a_remedy_is_never_one_that_the_fit_refuses(births, options):
    findings = analysis.fit("ht ~ age + lwt + ui", births, cov="HC0", **options).findings
    assert "few-events" in [finding.code for finding in findings]
    for finding in findings:
        assert not any(word in finding.message for word in ("firth", "simulate_bias", "profile"))


def test_integer_codes_share_one_note(births):
    data = births.assign(group=births["race"].cat.codes + 1)
    finding = found("integer-coded", "bwt ~ group + ptl + smoke + age", data)
    assert finding.terms == ("group", "ptl")
    assert "group (1 to 3) and ptl (0 to 3)" in finding.message
    assert not codes("bwt ~ C(group) + ptl + I(ptl**2)", data)


def test_sparse_levels_warn_only_where_robust_errors_rest_on_them(births):
    finding = found("sparse-levels", "bwt ~ C(ftv)", births)
    assert finding.severity == "note"
    assert "4 (4 rows) and 6 (1 row)" in finding.message
    assert found("sparse-levels", "bwt ~ C(ftv)", births, cov="HC1").severity == "warning"
    assert not codes("bwt ~ C(ftv)", births, counts="age", cov="model")


def test_a_table_of_large_counts_has_no_sparse_level(dataset):
    table = dataset("boot", "breslow").assign(exposure=lambda frame: np.log(frame["n"]))
    assert "sparse-levels" not in codes("y ~ C(age) + smoke", table, family="poisson", offset="exposure")


def test_events_are_counted_without_their_sampling_weights(births):
    data = pd.concat([births] * 40).assign(w=lambda frame: 1 + 9 * frame["low"])
    assert f"{59 * 40:,} events" in repr(analysis.fit("low ~ race", data, weights="w"))


@pytest.mark.parametrize(
    ("levels", "similar"),
    [
        (["Seoul", "seoul "], True),
        (["New York", "New-York"], True),
        (["AA", "Aa"], True),
        (["A+", "A-"], False),
        (["1-2", "12"], False),
        (["group 1", "group 2"], False),
    ],
)
def test_similar_levels(births, levels, similar):
    assert ("similar-levels" in codes("bwt ~ city", births.assign(city=np.resize(levels, 189)))) == similar


def test_overdispersion_has_rs_figure_and_robust_errors_answer_it(dataset):
    quine, formula = dataset("MASS", "quine"), "Days ~ Eth + Sex + Age + Lrn"
    assert (
        "13.2 times" in found("overdispersion", formula, quine, family="poisson", cov="model").message
    )  # R's quasipoisson
    assert not codes(formula, quine, family="poisson", cov="HC3")
    assert (
        "2.3 times"
        in found("overdispersion", "incidence ~ period", dataset("lme4", "cbpp"), trials="size", cov="model").message
    )


def test_out_of_range_counts_the_fitted_values(dataset):
    data = dataset("ISLR", "Default")
    line = np.polyval(np.polyfit(data["balance"], data["default"] == "Yes", 1), data["balance"])
    message = found("out-of-range", "default ~ balance", data, family="gaussian").message
    assert message.startswith(f"{(line < 0).sum():,} of 10,000")


@pytest.mark.parametrize(
    ("source", "formula", "words"),
    [
        ("medicaldata/strep_tb", "improved ~ arm + baseline_condition", "= '1_Good' has only events in 16 rows"),
        ("AER/CreditCard", "card ~ age + expenditure", "expenditure predicts the outcome perfectly in 1,002 of 1,319"),
        ("AER/BankWages", "job ~ education + gender", "gender = 'female' has no 'custodial' in 216 rows"),
        ("datasets/mtcars", "am ~ wt + hp + gear", "in 32 of 32 rows. So no coefficient has a finite estimate"),
    ],
)
def test_separation_is_told_in_the_users_words(dataset, source, formula, words):
    assert words in found("separation", formula, dataset(*source.split("/"))).message


def test_boundary_counts_the_rows_on_it():
    data = pd.DataFrame({"g": list("aabb"), "y": [0, 1, 0, 1], "n": [5, 3, 0, 4]})
    assert (
        "4 of 12 fitted probabilities exactly at 1" in found("boundary", "y ~ g", data, link="log", counts="n").message
    )


def test_a_fit_that_is_cut_short_says_so(births, monkeypatch):
    monkeypatch.setattr(newton, "MOST_EVALUATIONS", 2)
    assert found("not-converged", "low ~ lwt + smoke", births, engine="irls").severity == "warning"


@pytest.mark.parametrize(
    ("clusters", "weights", "severity"), [(5, None, "note"), (5, "w", "warning"), (2, None, "warning")]
)
def test_few_clusters_are_taken_for_a_surveys_units_only_where_they_look_like_them(clusters, weights, severity):
    row = np.arange(60)
    data = pd.DataFrame({"y": np.sin(row), "x": row, "g": row % clusters, "w": 1 + row % 4})
    with warnings.catch_warnings(action="ignore"):
        assert found("few-clusters", "y ~ x", data, cluster="g", weights=weights).severity == severity


def test_an_event_with_an_offset_is_a_count_and_no_risk():
    """With the other arm's follow-up, the arm that dies fast would have 4 deaths for each row."""
    data = pd.DataFrame({"arm": np.repeat(["fast", "slow"], 20), "dead": np.tile([1, 1, 1, 1, 0], 8)})
    data["log_years"] = np.log(np.repeat([1, 9], 20))
    model = analysis.fit("dead ~ arm", data, family="poisson", offset="log_years")
    means = analysis.level_means(model, "arm")
    assert means["estimate"].tolist() == pytest.approx([4, 4 / 9])
    assert (means["conf_high"] > means["estimate"]).all()
    assert "risk" not in analysis.report(model, exposure="arm").split("## Data")[0]
