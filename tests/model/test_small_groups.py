"""Matched sets and other small groups that are given to an ordinary model."""

import numpy as np
import pandas as pd
import pytest

import analysis
from tests.support import assert_right_or_warned, close, newton, people, without_complaint


@pytest.fixture
def infert(dataset):
    return dataset("datasets", "infert")


def codes(model):
    return {finding.code for finding in model.findings}


def test_dummy_for_each_matched_pair_points_to_the_conditional_model():
    # The odds ratio of the discordant pairs is 60/30. With a dummy for each pair, it comes out squared.
    exposed = [1, 0] * 60 + [0, 1] * 30 + [1, 1] * 5 + [0, 0] * 5
    data = pd.DataFrame({"pair": np.arange(200) // 2, "case": [1, 0] * 100, "exposed": exposed})
    assert_right_or_warned(
        lambda: analysis.fit("case ~ exposed + C(pair)", data),
        lambda model: close(model.params["exposed"], np.log(2)),
        r"inflates.*matched='pair'.*\(1 \| pair\)",
    )


def test_dummies_for_large_centres_are_no_matched_sets():
    data = people(53, n=1200).assign(centre=np.arange(1200) % 12)
    expected, _ = newton(data.y, data.arm, *(data.centre == each for each in range(1, 12)))
    assert close(without_complaint(lambda: analysis.fit("y ~ arm + C(centre)", data)).params["arm"], expected[1])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_dummies_for_small_groups_are_warned_of(link):
    data = people(1, n=400).assign(family=np.arange(400) % 50)
    assert "small-groups" in codes(analysis.fit("y ~ arm + C(family)", data, link=link))
    assert "small-groups" not in codes(analysis.fit("y ~ C(family)", data, link=link))
    assert "small-groups" not in codes(analysis.fit("y ~ arm + C(family)", data, family="gaussian"))


@pytest.mark.parametrize("lost", [0, 12])
@pytest.mark.parametrize(("terms", "options"), [("+ C(stratum)", {}), ("", {"cluster": "stratum"})])
def test_a_case_control_fit_of_matched_sets_is_refused(infert, terms, options, lost):
    data = infert.sample(len(infert) - lost, random_state=0)
    with pytest.raises(analysis.AnalysisError, match="matched='stratum'"):
        analysis.fit(f"case ~ spontaneous {terms}", data, design="case-control", **options)


def test_sets_of_two_cases_and_four_controls_are_refused_too():
    data = people(2, n=180).assign(set=np.arange(180) // 6, y=np.arange(180) % 3 == 0)
    with pytest.raises(analysis.AnalysisError, match="matched='set'"):
        analysis.fit("y ~ x + C(set)", data, design="case-control")


def test_frequency_matching_in_large_strata_is_an_ordinary_case_control_study():
    data = people(3, n=1200).assign(band=np.arange(1200) // 100, y=np.arange(1200) % 2)
    without_complaint(lambda: analysis.fit("y ~ x + C(band)", data, design="case-control"))


def test_families_in_a_case_control_study_are_ordinary_clusters():
    data = people(4).assign(family=np.arange(600) // 2)
    without_complaint(lambda: analysis.fit("y ~ x", data, design="case-control", cluster="family"))


def test_clusters_like_matched_sets_are_warned_of_where_no_design_is_named(infert):
    with pytest.warns(analysis.AnalysisWarning, match="matched='stratum'"):
        analysis.fit("case ~ spontaneous", infert, cluster="stratum")


def test_periods_at_risk_that_each_end_in_an_event_are_ordinary_clusters():
    periods = np.random.default_rng(0).integers(2, 8, 100)
    data = people(5, n=periods.sum()).assign(id=np.repeat(np.arange(100), periods))
    data["y"] = data.id != data.id.shift(-1)
    without_complaint(lambda: analysis.fit("y ~ x", data, cluster="id"))


@pytest.mark.parametrize("column", ["stratum", "strata"])
def test_strata_in_a_formula_points_to_matched(infert, column):
    with pytest.raises(analysis.AnalysisError, match="matched="):
        analysis.fit(f"case ~ spontaneous + strata({column})", infert.rename(columns={"stratum": column}))
