"""Models side by side, as a journal prints them. The numbers are those of R's glm on MASS's birthwt."""

import pytest

import analysis
from analysis import AnalysisError, compare_estimates

LABELS = {"smoke": "smoking", "age": "age (years)", "race": "race", "low": "low birth weight"}


@pytest.fixture
def models(births):
    return {"1": analysis.fit("low ~ smoke", births), "2": analysis.fit("low ~ smoke + race + age", births)}


def test_labels_and_steps(models):
    table = compare_estimates(models, exponentiate=True, labels=LABELS, per={"age": 10})
    assert table.loc["Smoking"].tolist() == ["2.02 (1.08 to 3.78)", "3.01 (1.45 to 6.23)"]
    assert table.loc["Race = black"].tolist() == ["", "2.75 (1.05 to 7.23)"]
    assert table.loc["Age, per 10 years", "2"] == "0.71 (0.37 to 1.36)"
    assert table.attrs["notes"] == ["Each cell holds the odds ratio (95% CI).", "Reference levels: race = white."]


@pytest.mark.parametrize("interval", ["wald", "profile"])
def test_a_step_gives_the_coefficients_of_the_rescaled_column(births, interval):
    def numbers(data, **options):
        table = compare_estimates({"m": analysis.fit("low ~ age * smoke", data)}, True, interval, **options)
        return [number for row in table.attrs["numbers"]["m"].values() for number in row]

    rescaled = births.assign(age=births["age"] / 10)
    assert numbers(births, per={"age": 10}) == pytest.approx(numbers(rescaled), rel=1e-5)


def test_a_hidden_factor_is_one_row(models):
    table = compare_estimates(models, hide=["race"])
    assert list(table.index[:4]) == ["Intercept", "smoke", "age", "race"]
    assert table.loc["race"].tolist() == ["", "included"]


def test_standard_errors_and_stars(models):
    table = compare_estimates(models, show="se", stars=True)
    assert table.loc["smoke"].tolist() == ["0.70* (0.32)", "1.10** (0.37)"]  # p = 0.028 and 0.003
    assert table.loc["age", "2"] == "-0.035 (0.033)"


def test_what_diverges_has_no_number_and_no_star(births):
    model = analysis.fit("low ~ tiny", births.assign(tiny=(births["bwt"] < 1800).astype(int)))
    assert compare_estimates([model], show="se", stars=True).loc["tiny"].tolist() == ["not estimable"]


def test_models_that_differ_in_measure_or_reference_say_so(births):
    models = {
        "a": analysis.fit("low ~ race", births),
        "b": analysis.fit("low ~ race", births, link="log", reference={"race": "other"}),
    }
    cells, references = compare_estimates(models, exponentiate=True).attrs["notes"]
    assert "odds ratio in 'a', risk ratio in 'b'" in cells
    assert "race = white in 'a', race = other in 'b'" in references


def test_a_deviation_from_the_mean_is_not_named_as_a_level(births):
    table = compare_estimates([analysis.fit("low ~ C(race, Sum)", births)], labels={})
    assert "C(race, Sum)[S.white]" in table.index


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": {"agee": "age"}}, "Did you mean 'age'"),
        ({"hide": ["state"]}, "'state', which none of the models uses"),
        ({"per": {"race": 2}}, "no slope of its own"),
        ({"per": {"age": 0}}, "positive step"),
        ({"per": 10}, "positive step"),
        ({"show": "t"}, "'limits' and 'se'"),
        ({"stars": "yes"}, "True or False"),
    ],
)
def test_bad_input_is_refused(models, options, cause):
    with pytest.raises(AnalysisError, match=cause):
        compare_estimates(models, **options)


@pytest.mark.parametrize("formula", ["low ~ race + ace", "low ~ ace * race"])
def test_a_number_whose_name_ends_a_factors_has_no_reference_level(births, formula):
    table = compare_estimates({"m": analysis.fit(formula, births.assign(ace=births["age"]))})
    assert table.attrs["notes"][-1] == "Reference levels: race = white."
