"""Effects against their definition: patsy's own matrix on edited data, averaged, and differentiated numerically."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special

import analysis
from analysis import AnalysisError, effects
from tests.inside import inner

MEANS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: 1 - np.exp(-np.exp(eta)),
    "log": np.exp,
    "identity": lambda eta: eta,
}


def predicted(model, x, beta, offset):
    mean = MEANS[model.link]
    if model.family == "ordinal":
        slopes, cuts = beta[: x.shape[1] - 1], beta[x.shape[1] - 1 :]
        below = mean(cuts[:, None] - x[:, 1:] @ slopes - offset)
        return np.diff(below, axis=0, prepend=0, append=1)
    eta = beta.reshape(-1, x.shape[1]) @ x.T + offset
    if model.family == "multinomial":
        return special.softmax(np.vstack([np.zeros(len(x)), eta]), axis=0)
    return mean(eta) / mean(eta).sum(axis=0) if model.family == "one-vs-rest" else mean(eta)


def by_definition(model, data, high, low, weight, among=None):
    """The mean prediction on `high` less that on `low`, and its delta-method error."""
    info = patsy.dmatrix(model.formula.partition("~")[2], data).design_info
    first, second = (np.asarray(patsy.build_design_matrices([info], each)[0]) for each in (high, low))
    offset = data["off"].to_numpy() if inner(model).options.offset else 0
    weight = np.asarray(weight * (1 if among is None else among), float) * np.ones(len(data))

    def effect(beta):
        return (predicted(model, first, beta, offset) - predicted(model, second, beta, offset)) @ weight / weight.sum()

    beta = model.params.to_numpy(copy=True)
    covariance = model.cov_params().to_numpy()
    if inner(model).options.firth:  # FLIC: the intercept with which the mean risk is the observed share
        x = np.asarray(patsy.build_design_matrices([info], data)[0])
        beta[0] += optimize.brentq(lambda shift: data["n"] @ (special.expit(x @ beta + shift) - data["y"]), -1, 1)
        risk = special.expit(x @ beta)
        covariance = np.linalg.inv(x.T * (data["n"].to_numpy() * risk * (1 - risk)) @ x)
    jacobian = np.array([effect(beta + step) - effect(beta - step) for step in 1e-4 * np.eye(len(beta))]).T / 2e-4
    return np.array([effect(beta), np.sqrt(np.diag(jacobian @ covariance @ jacobian.T))]).T


FITS = [
    ("y", {}),
    ("y", {"link": "probit", "weights": "w"}),
    ("y", {"link": "cloglog", "offset": "off", "cluster": "unit"}),
    ("y", {"penalty": "firth", "counts": "n"}),
    ("y", {"family": "gaussian"}),
    ("hits", {"trials": "n", "ridge": 2.0}),
    ("amount", {"cov": "HC3"}),
    ("falls", {"family": "poisson", "offset": "off"}),
    ("grade", {"offset": "off"}),
    ("grade", {"link": "probit", "counts": "n"}),
    ("grade", {"family": "multinomial", "weights": "w"}),
    ("grade", {"family": "one-vs-rest"}),
]
TERMS = [
    "g + t + x + z",
    "C(g, Sum) * x + I(x**2) + t * np.log(z) + x:I(x * z)",
    "g * t + bs(x, knots=[0], lower_bound=-5, upper_bound=5) + z",
]


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(("outcome", "options"), FITS)
def test_marginal_effects_follow_their_definition(data, outcome, options, terms):
    model = analysis.fit(f"{outcome} ~ {terms}", data, covariates="fixed", **options)
    weight = np.prod([data[options[role]] for role in ("counts", "trials", "weights") if role in options], axis=0)
    table = analysis.marginal_effects(model)[["estimate", "std_error"]].droplevel(["outcome"] * (outcome == "grade"))
    found = {label: rows.to_numpy() for label, rows in table.groupby(["variable", "contrast"])}
    assert_allclose(
        found["g", "c - a"], by_definition(model, data, data.assign(g="c"), data.assign(g="a"), weight), 1e-5
    )
    assert_allclose(found["t", "1 - 0"], by_definition(model, data, data.assign(t=1), data.assign(t=0), weight), 1e-5)
    for name in "xz":
        high, low = (data.assign(**{name: data[name] + step}) for step in (1e-4, -1e-4))
        assert_allclose(found[name, "slope"], by_definition(model, data, high, low, weight) / 2e-4, 2e-5, 1e-8)


def test_by_and_at_average_over_the_group_with_the_variable_set(data):
    model = analysis.fit("y ~ g * t + t * x + h", data, weights="w", covariates="fixed")
    table = analysis.marginal_effects(model, at={"x": 1.5, "h": "v"}, by="g")
    assert table.index.names == ["g", "variable", "contrast"]
    placed = data.assign(x=1.5, h="v")
    expected = by_definition(model, data, placed.assign(t=1), placed.assign(t=0), data["w"], data["g"] == "b")
    assert_allclose(table.loc[[("b", "t", "1 - 0")], ["estimate", "std_error"]], expected, 1e-5)


def test_at_means_multiplies_the_shares_of_interacting_factors(data):
    model = analysis.fit("y ~ g * t + np.log(z)", data, offset="off")
    b, shares, t, z = model.params, data["g"].value_counts(normalize=True), data["t"].mean(), data["z"].mean()
    eta = b["Intercept"] + b["t"] * t + b["np.log(z)"] * np.log(z) + data["off"].mean()
    eta += sum(shares[k] * (b[f"g[T.{k}]"] + t * b[f"g[T.{k}]:t"]) for k in "bc")
    slope = special.expit(eta) * special.expit(-eta) * b["np.log(z)"] / z
    assert_allclose(analysis.marginal_effects(model, at="means").loc[("z", "slope"), "estimate"], slope, 1e-7)


def test_at_mean_probability_scales_the_coefficient(data):
    model, risk = analysis.fit("y ~ t + x", data, covariates="fixed"), data["y"].mean()
    table = analysis.marginal_effects(model, at="mean_probability")
    assert_allclose(table["estimate"], risk * (1 - risk) * model.params[["t", "x"]])
    slope = model.params["x"]  # the mean probability has the variance of a proportion, given the covariates
    fitted = model.predict()
    gradient = (
        (1 - 2 * risk) * slope * (fitted * (1 - fitted)) @ data[["t", "x"]].assign(c=1)[["c", "t", "x"]] / len(data)
    )
    gradient["x"] += risk * (1 - risk)
    error = np.sqrt(gradient.to_numpy() @ model.cov_params().to_numpy() @ gradient.to_numpy())
    assert_allclose(table.loc[("x", "slope"), "std_error"], error)


class TestSlopes:
    def slope(self, formula, data, **options):
        return analysis.marginal_effects(analysis.fit(formula, data), **options).loc[("x", "slope"), "estimate"]

    def test_spline_has_a_slope_at_the_very_ends_of_its_range(self):
        data = pd.DataFrame({"x": np.repeat([0, 1, 2, 3, 4, 5, 6], [30, 2, 2, 2, 2, 2, 10])}).eval("y = x**3 - 4 * x")
        assert_allclose(self.slope("y ~ bs(x, knots=[3])", data), (3 * data["x"] ** 2 - 4).mean(), 1e-7)
        assert_allclose(self.slope("y ~ bs(x, knots=[3])", data, at={"x": 6}), 104, 1e-7)

    def test_logarithm_over_ten_orders_of_magnitude(self):
        data = pd.DataFrame({"x": np.logspace(-4, 6, 50)}).eval("y = 2 * log(x)")
        assert_allclose(self.slope("y ~ np.log(x)", data), (2 / data["x"]).mean(), 1e-6)

    def test_raw_cubic_in_the_calendar_year(self):
        data = pd.DataFrame({"x": np.arange(1990, 2021)}).eval("y = (x - 2000)**3")
        assert_allclose(self.slope("y ~ x + I(x**2) + I(x**3)", data), (3 * (data["x"] - 2000) ** 2).mean(), 1e-5)

    def test_kink_and_turning_point_take_the_mean_of_both_sides(self):
        data = pd.DataFrame({"x": np.arange(-2, 7)}).eval("y = abs(x) + x**2")
        assert_allclose(self.slope("y ~ np.abs(x) + I(x**2)", data), (np.sign(data["x"]) + 2 * data["x"]).mean(), 1e-7)

    @pytest.mark.parametrize("term", ["np.floor(x / 2)", "np.floor(x / 2 + 0.2)", "np.sqrt(x)", "x + I(2 * x)"])
    def test_no_number_for_a_step_an_infinite_slope_or_a_twin(self, term):
        data = pd.DataFrame({"x": np.arange(9), "twin": 2e9 * np.arange(9), "y": [1, 3, 2, 5, 4, 7, 9, 8, 9]})
        assert np.isnan(self.slope(f"y ~ {term.replace('I(2 * x)', 'twin')}", data))

    def test_aliased_timestamp_has_no_slope(self, data):
        table = analysis.marginal_effects(analysis.fit("y ~ z + stamp + x", data.assign(stamp=1e17 * data["z"])))
        assert table["estimate"].isna().tolist() == [True, True, False]

    def test_number_derived_from_a_date_has_a_slope_per_unit(self, data):
        data = data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(data["unit"], "D"))
        dated = analysis.marginal_effects(analysis.fit("y ~ I((day - day.min()).dt.days)", data))
        assert_allclose(dated, analysis.marginal_effects(analysis.fit("y ~ unit", data)), 1e-7)


class TestWhatCannotBeEstimated:
    def test_empty_cell_touches_only_the_effects_that_need_it(self, data):
        model = analysis.fit("y ~ g * h + x", data.query("not (g == 'c' and h == 'v')"))
        table = analysis.marginal_effects(model)
        assert table.index[table["estimate"].isna()].tolist() == [("g", "c - a"), ("h", "v - u")]
        within = analysis.risk_effects(model, "h", by="g")["estimate"]
        assert within["c"].isna().all()
        assert within[["a", "b"]].notna().all()

    @pytest.mark.parametrize("level", ["a", "c"])
    @pytest.mark.parametrize(
        "options", [{}, {"link": "log"}, {"link": "identity"}, {"cov": "HC0"}, {"family": "gaussian"}]
    )
    def test_risk_of_zero_has_limits_but_no_error(self, data, level, options):
        data.loc[data["g"] == level, "y"] = 0
        model = analysis.fit("y ~ g", data, **options)
        means = analysis.level_means(model, "g")
        assert_allclose(means["estimate"], data.groupby("g")["y"].mean(), atol=1e-9)
        size = (data["g"] == level).sum()
        assert_allclose(
            means.loc[level, ["std_error", "conf_low", "conf_high"]], [np.nan, 0, 3.8415 / (size + 3.8415)], 1e-4
        )
        assert means.drop(level).notna().all(axis=None)
        pairs = analysis.level_contrasts(model, "g")
        assert pairs.drop(columns="std_error").notna().all(axis=None)
        assert pairs["std_error"].isna().tolist() == [level in label for label in pairs.index]

    def test_level_without_events_adds_nothing_to_a_slope(self, data):
        data.loc[data["g"] == "c", "y"] = 0
        rest = analysis.marginal_effects(analysis.fit("y ~ g * x", data.query("g != 'c'"), covariates="fixed")).loc["x"]
        found = analysis.marginal_effects(analysis.fit("y ~ g * x", data, covariates="fixed")).loc["x"]
        assert_allclose(
            found[["estimate", "std_error"]], rest[["estimate", "std_error"]] * (data["g"] != "c").mean(), 1e-6
        )

    def test_separating_number_has_no_slope(self, data):
        data.loc[data["g"] == "c", "y"] = (data["x"] > 0).astype(int)
        assert analysis.marginal_effects(analysis.fit("y ~ g * x", data)).loc["x"].isna().all(axis=None)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [*(each for each in FITS if each[0] != "grade" and "trials" not in each[1]), ("y", {"link": "log"})],
)
def test_many_levels_give_the_means_of_each_level_alone(simulated, outcome, options):
    data = simulated(3, 1500).assign(site=lambda data: np.arange(1500) % 60)
    data.loc[data["site"] == 7, ["y", "falls"]] = 0
    model = analysis.fit(f"{outcome} ~ C(site) + t", data, **options)
    together = analysis.level_means(model, "site", by="t")
    alone = pd.concat([analysis.level_means(model, "site", by="t", values=range(k, k + 6)) for k in range(0, 60, 6)])
    assert_frame_equal(together, alone.loc[together.index], rtol=1e-7, atol=1e-12, check_index_type=False)


def questions(model):
    yield analysis.level_means(model, "g")
    yield analysis.level_effects(model, "g")
    yield analysis.level_contrasts(model, "g", by="t")
    yield effects.comparisons(model, "x")
    yield analysis.effect_curve(model, "x")
    yield analysis.describe(model)
    yield analysis.describe(model, by="g")


def with_reference(model):
    yield from questions(model)
    yield analysis.marginal_effects(model, by="t")
    yield analysis.marginal_effects(model, at="means")
    yield analysis.effects_table(model, per={"x": 2})


OUTCOMES = st.sampled_from(
    [("y", None), ("amount", None), ("falls", "poisson"), ("grade", None), ("grade", "multinomial")]
)


@settings(max_examples=6)
@given(st.integers(0, 999), OUTCOMES, st.sampled_from(["Sum", "Helmert", "Poly", "Diff", "Treatment('c')"]))
def test_coding_reference_and_row_order_change_nothing(simulated, seed, outcome, coding):
    data, (name, family) = simulated(seed), outcome
    plain = analysis.fit(f"{name} ~ g * x + t", data, family=family)
    coded = analysis.fit(f"{name} ~ C(g, {coding}) * x + t", data.sample(frac=1, random_state=seed), family=family)
    ask = questions if "Treatment" in coding else with_reference
    for first, second in zip(ask(plain), ask(coded)):
        assert_frame_equal(first, second, rtol=1e-6, atol=1e-9)


@settings(max_examples=6)
@given(st.integers(0, 999), OUTCOMES, st.sampled_from([{}, {"cov": "HC1"}, {"weights": "w"}, {"cluster": "unit"}]))
def test_counts_equal_the_expanded_data(simulated, seed, outcome, options):
    data, (name, family) = simulated(seed), outcome
    formula = f"{name} ~ g * x + t + bs(z, df=4)"
    counted = analysis.fit(formula, data, family=family, counts="n", **options)
    expanded = analysis.fit(formula, data.loc[data.index.repeat(data["n"])], family=family, **options)
    for first, second in zip(with_reference(counted), with_reference(expanded)):
        assert_frame_equal(first, second, rtol=1e-6, atol=1e-9)


def test_trials_equal_the_expanded_data(data):
    expanded = data.loc[data.index.repeat(data["n"])]
    expanded = expanded.assign(hits=(expanded.groupby(level=0).cumcount() < expanded["hits"]).astype(int))
    grouped, single = analysis.fit("hits ~ g * x + t", data, trials="n"), analysis.fit("hits ~ g * x + t", expanded)
    for first, second in zip(with_reference(grouped), with_reference(single)):
        assert_allclose(first, second, rtol=1e-6, atol=1e-9)


def test_partitions_give_the_effects_of_one_table(simulated):
    dd = pytest.importorskip("dask.dataframe")
    data = simulated(1, 600).sort_values("g").reset_index(drop=True)
    formula = "y ~ g * x + t + bs(z, knots=[2])"
    whole, parts = (analysis.fit(formula, each, weights="w") for each in (data, dd.from_pandas(data, npartitions=5)))
    for first, second in zip(with_reference(whole), with_reference(parts)):
        assert_frame_equal(first, second, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("family", ["ordinal", "multinomial", "one-vs-rest"])
def test_probabilities_sum_to_one_and_effects_to_zero(data, family):
    model = analysis.fit("grade ~ g * x + np.log(z)", data, family=family)
    assert_allclose(analysis.level_means(model, "g")["estimate"].groupby("level").sum(), 1)
    assert_allclose(analysis.marginal_effects(model)["estimate"].groupby(["variable", "contrast"]).sum(), 0, atol=1e-12)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_two_outcomes_give_the_binomial_effects(data, family):
    found = analysis.marginal_effects(analysis.fit("y ~ g * x + z", data, family=family)).loc[1]
    assert_allclose(found, analysis.marginal_effects(analysis.fit("y ~ g * x + z", data)), 1e-5, 1e-12)


@pytest.mark.parametrize("name", ["level_contrasts", "risk_effects", "effect_curve"])
def test_constant_number_has_nothing_to_compare(data, name):
    with pytest.raises(AnalysisError, match="'k' is 3 in every row"):
        getattr(analysis, name)(analysis.fit("y ~ k + x", data.assign(k=3)), "k")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda m: analysis.risk_effects(m, "smoke"), "not a variable.*'g', 'x' and 'z'"),
        (lambda m: analysis.risk_effects(m, "g", values=("a", "d")), "'d', which is not a level.*'a', 'b' and 'c'"),
        (lambda m: analysis.risk_effects(m, "x", values=(1, 1)), "two or more different values"),
        (lambda m: analysis.risk_effects(m, "x", values=("low", 1)), "which is a number"),
        (lambda m: analysis.risk_effects(m, "z", values=(0, 1)), r"np.log\(z\) has no value at z = 0"),
        (lambda m: analysis.risk_effects(m, "x", values=(0, 99)), "outside the spline's range"),
        (lambda m: analysis.risk_effects(m, "g", by="g"), "being compared"),
        (lambda m: analysis.risk_effects(m, "g", by="x"), "needs groups"),
        (lambda m: analysis.marginal_effects(m, at="mean"), "Did you mean 'means'"),
        (lambda m: analysis.marginal_effects(m, at={"g": "d"}), "not a level"),
        (lambda m: analysis.marginal_effects(m, level=95), "between 0 and 1"),
        (lambda m: analysis.level_contrasts(m, "g", adjust="tukey"), "'holm'"),
        (lambda m: analysis.effects_table(m, per={"g": 2}), "has levels"),
        (lambda m: analysis.effects_table(m, per={"x": 0}), "above 0"),
        (lambda m: analysis.correct_for_prevalence(m, 5), "between 0 and 1"),
        (lambda m: analysis.propensity(m, "ATC"), "'ATT'"),
    ],
)
def test_bad_input_names_the_cause(data, ask, words):
    with pytest.raises(AnalysisError, match=words):
        ask(analysis.fit("y ~ g + bs(x, df=4) + np.log(z)", data))
