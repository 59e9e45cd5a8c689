"""Codings, the dummy trap and the iteration trace. The printed figures are those of the two lectures."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError, fit, is_estimable


@pytest.fixture
def cities():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, 900)
    data = pd.DataFrame({"y": np.array([10, 16, 12])[codes] + rng.normal(0, 2, 900), "code": codes})
    data["city"] = pd.Categorical.from_codes(codes, ["Seoul", "Busan", "Daegu"])
    return data.join(pd.get_dummies(data["city"], dtype=int))


def test_codings_of_the_cities(cities):
    table = analysis.compare_codings(fit("y ~ C(city, Helmert)", cities), "city")
    assert list(table.columns) == ["integer", "Treatment(Seoul)", "Treatment(Busan)", "Treatment(Daegu)", "Sum"]
    found = table.loc["coefficient"]
    assert_allclose(found["integer"].dropna()[["Intercept", "city"]], [11.662986, 0.875914], atol=1e-6)
    assert_allclose(found["Treatment(Seoul)"].dropna(), [9.996228, 5.887845, 1.955714], atol=1e-6)
    assert_allclose(found.loc[["city[T.Seoul]", "city[T.Daegu]"], "Treatment(Busan)"], [-5.8878, -3.9321], atol=1e-4)
    assert_allclose(found["Sum"].dropna(), [12.6107, -2.6145, 3.2733], atol=1e-4)
    assert_allclose(table.loc[("fit", "r2")], [0.054742, *[0.602208] * 4], atol=1e-6)
    assert_allclose(table.loc[("fit", "prediction_change")], [15.884073 - 11.662986 - 0.875914, 0, 0, 0, 0], atol=1e-5)


def test_integer_codes_are_compared_as_levels(cities):
    table = analysis.compare_codings(fit("y ~ code", cities), "code")
    assert_allclose(table.loc[("fit", "rss")], [8110.6959, *[3413.2155] * 4], atol=1e-4)


@pytest.mark.parametrize("right", ["a + {}", "a * {}", "{} + x:{}", "0 + a + {}"])
def test_linearity_is_the_test_between_the_two_fits_whichever_is_asked(row_block, kind, right):
    outcome, options = kind
    options = options | {"cov": fit(f"{outcome} ~ step", row_block, **options).cov}  # the same errors for both fits
    line, free = (fit(f"{outcome} ~ {right.format(term, term)}", row_block, **options) for term in ("step", "C(step)"))
    found = analysis.linearity_test(free, "step")
    if "x:" in right:  # x:C(step) holds x itself, which x:step does not
        line = fit(f"{outcome} ~ step * x", row_block, **options)
    assert_allclose(analysis.linearity_test(line, "step"), found, rtol=1e-5)
    if found.attrs["test"] != "Wald":
        assert_allclose(found, analysis.lr_test(line, free), rtol=1e-5)


def test_robust_linearity_is_the_wald_test_of_the_higher_polynomials(row_block):
    model = fit("ill ~ C(step, Poly) + x", row_block, cov="HC3")
    expected = analysis.wald_test(model, "C(step, Poly).Quadratic = 0, C(step, Poly).Cubic = 0")
    assert_allclose(analysis.linearity_test(model, "step"), expected)


def test_a_number_keeps_its_spacing_and_a_factor_takes_equal_steps_or_scores(row_block):
    data = row_block.assign(dose=2.0 ** row_block["step"])
    free = fit("ill ~ C(dose)", data)
    by_dose = analysis.lr_test(fit("ill ~ dose", data), free)
    assert_allclose(analysis.linearity_test(fit("ill ~ dose", data), "dose"), by_dose)
    assert_allclose(analysis.linearity_test(free, "dose", scores={16: 16, 2: 2, 4: 4, 8: 8}), by_dose)
    by_step = analysis.lr_test(fit("ill ~ step", data), free)
    assert_allclose(analysis.linearity_test(free, "dose"), by_step)
    assert_allclose(analysis.linearity_test(fit("ill ~ np.log(dose)", data), "dose"), by_step)


@pytest.mark.parametrize("curve", ["x + I(x**2)", "bs(x, df=5)", "cr(x, df=4, constraints='center')"])
def test_fitted_curve_is_tested_against_a_line(row_block, curve):
    model = fit(f"ill ~ a + {curve}", row_block)
    assert_allclose(analysis.linearity_test(model, "x"), analysis.lr_test(fit("ill ~ a + x", row_block), model))


def test_line_is_in_the_transformed_term(row_block):
    found = analysis.linearity_test(fit("score ~ np.log(w)", row_block), "w")
    assert_allclose(found, analysis.linearity_test(fit("score ~ v", row_block.assign(v=np.log(row_block["w"]))), "v"))


def test_number_that_is_mostly_zero_still_gets_a_spline(row_block):
    found = analysis.linearity_test(fit("score ~ v", row_block.assign(v=np.maximum(row_block["x"] - 1, 0))), "v")
    assert found["df"] == 2


def test_alphabetical_order_is_not_assumed_silently(row_block):
    with pytest.warns(analysis.AnalysisWarning, match="alphabetical"):
        analysis.linearity_test(fit("ill ~ a", row_block), "a")


@pytest.mark.parametrize(
    ("right", "question", "arguments", "message"),
    [
        ("a + x", "linearity_test", ["aa"], "not a variable.*'a' and 'x'"),
        ("a + x", "compare_codings", ["step"], "not a variable"),
        ("b", "linearity_test", ["b"], "two points"),
        ("I(x * w)", "linearity_test", ["x"], "together with other columns"),
        ("x", "compare_codings", ["x"], "more than 50"),
        ("a", "linearity_test", ["a", [1, 2]], "one number for each level"),
        ("a", "linearity_test", ["a", [1, 1, 1]], "same number"),
        ("a", "linearity_test", ["a", {"south": 1}], "not a level"),
        ("x", "iteration_trace", [0], "steps"),
    ],
)
def test_bad_input_names_the_cause(row_block, right, question, arguments, message):
    with pytest.raises(AnalysisError, match=message):
        getattr(analysis, question)(fit(f"ill ~ {right}", row_block), *arguments)


def test_dummy_trap(cities):
    model = fit("y ~ Seoul + Busan + Daegu", cities)
    assert_allclose(analysis.null_space(model), [[1], [-1], [-1], [-1]])
    assert_allclose(analysis.minimum_norm(model), [9.4581, 0.5382, 6.4260, 2.4939], atol=1e-4)
    assert not is_estimable(model).any()
    assert is_estimable(model, ["Intercept + Daegu", "Busan - Daegu", "Seoul + Busan"]).tolist() == [True, True, False]
    assert_allclose(analysis.contrast(model, "Intercept + Daegu")["estimate"], 11.951942, atol=1e-6)
    for question in (analysis.contrast, analysis.wald_test):
        with pytest.raises(AnalysisError, match=r"'Seoul' is not estimable.*Daegu"):
            question(model, "Seoul")


def test_design_of_full_rank_has_no_null_space(row_block, kind):
    model = fit(f"{kind[0]} ~ a + x", row_block, **kind[1])
    assert analysis.null_space(model).shape == (len(model.params), 0)
    pd.testing.assert_series_equal(analysis.minimum_norm(model), model.params)


def test_minimum_norm_is_the_pseudo_inverse_solution(row_block):
    x = np.column_stack(
        [np.ones(len(row_block)), row_block["x"], row_block["w"], 100 * row_block["x"] - row_block["w"] + 3]
    )
    model = fit("score ~ x + w + I(100 * x - w + 3)", row_block)
    assert_allclose(analysis.minimum_norm(model), np.linalg.pinv(x, 1e-10) @ row_block["score"], atol=1e-10)


def test_null_space_of_several_outcomes(row_block):
    data = row_block.assign(u=row_block["x"] + 2)
    ordinal = fit("grade ~ x + u", data, family="ordinal")
    assert_allclose(analysis.null_space(ordinal)["u"] * 2, [1, -1, -2, -2])  # θ − xβ is unchanged
    multinomial = fit("grade ~ x + u", data, family="multinomial")
    assert_allclose(analysis.null_space(multinomial) * 2, np.kron(np.eye(2), [[2], [1], [-1]]))
    for model in (ordinal, multinomial):
        assert_allclose(analysis.minimum_norm(model) @ analysis.null_space(model), 0, atol=1e-12)


def test_trace_of_separated_data_never_settles():
    data = pd.DataFrame({"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]})
    trace = analysis.iteration_trace(fit("y ~ x", data)).xs("x", level="term")
    assert_allclose(trace.loc[[5, 10, 20], "estimate"], [3.992033, 8.96061, 18.96041], atol=1e-5)
    assert_allclose(trace.loc[[5, 10], "std_error"], [5.100716, 62.402], rtol=1e-5)
    assert len(trace) == 25


def test_trace_ends_at_the_fit(row_block, kind):
    model = fit(f"{kind[0]} ~ a + b + I(2 * (b == 'yes'))", row_block, **kind[1])
    trace = analysis.iteration_trace(model)
    last = trace.loc[trace.index[-1][0]]
    assert_allclose(last["estimate"], model.params, atol=1e-7)
    assert_allclose(last["llf"], model.llf)
    if model.cov == "model":
        assert_allclose(last["std_error"], model.bse, rtol=1e-6)
