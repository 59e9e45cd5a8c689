"""Under `time=` every average is a rate: the predicted events over the total time."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis


@pytest.fixture
def cohort():
    """The time grows with x, so that a rate is not the mean of the rows' rates."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"g": rng.choice(list("abc"), 300), "x": rng.normal(size=300), "s": rng.choice(["f", "m"], 300)}
    )
    data["years"] = rng.uniform(0.5, 2.5, 300) * np.exp(0.5 * data["x"])
    return data.assign(y=rng.poisson(data["years"] * np.exp(0.4 * data["x"]) * rng.gamma(3, 1 / 3, 300)))


def rate(model, data):
    return model.predict(data).sum() / data["years"].sum()


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_every_average_is_events_over_time(cohort, family):
    model = analysis.fit("y ~ g * x + s", cohort, time="years", family=family)
    a, b, c = (rate(model, cohort.assign(g=level)) for level in "abc")
    assert_allclose(analysis.level_means(model, "g")["estimate"], [a, b, c])
    assert_allclose(analysis.level_contrasts(model, "g")["estimate"], [b - a, c - a, c - b])
    effects = analysis.risk_effects(model, "g").loc["b - a", "estimate"]
    assert_allclose(effects[["rate_difference", "rate_ratio"]], [b - a, b / a])
    women = cohort[cohort["s"] == "f"]
    assert_allclose(analysis.level_means(model, "g", by="s")["estimate"].iloc[0], rate(model, women.assign(g="a")))
    curve = analysis.effect_curve(model, "x")["estimate"]
    assert_allclose(curve.iloc[5], rate(model, cohort.assign(x=curve.index[5])))
    above, below = (rate(model, cohort.assign(x=cohort["x"] + step)) for step in (1e-5, -1e-5))
    assert_allclose(analysis.marginal_effects(model).loc["x", "estimate"], (above - below) / 2e-5, rtol=1e-6)


@pytest.mark.parametrize("at", ["average", "means", "mean_probability"])
def test_the_unit_of_time_and_the_splitting_of_rows_change_no_rate(cohort, at):
    def effects(data):
        model = analysis.fit("y ~ g + x", data, time="years", cov="model", covariates="fixed")
        return analysis.marginal_effects(model, at=at)[["estimate", "std_error"]]

    first = cohort[:100]
    split = pd.concat(
        [first.assign(years=first["years"] / 2), first.assign(years=first["years"] / 2, y=0), cohort[100:]]
    )
    assert_allclose(effects(split), effects(cohort), rtol=1e-6)
    assert_allclose(effects(cohort.assign(years=cohort["years"] * 12)) * 12, effects(cohort), rtol=1e-6)


def test_the_error_for_the_population_is_that_of_a_ratio(cohort):
    """A row's influence is that through the coefficients, plus its (predicted events − rate × time) / total time."""
    model = analysis.fit("y ~ s + x", cohort, time="years", cov="HC0")
    x = np.column_stack([np.ones(300), cohort["s"] == "m", cohort["x"]])
    fitted = model.predict().to_numpy()
    through_coefficients = (x * (cohort["y"].to_numpy() - fitted)[:, None]) @ np.linalg.inv(x.T * fitted @ x)
    predicted = model.predict(cohort.assign(s="f")).to_numpy()
    time = cohort["years"].to_numpy()
    jacobian = predicted @ (x * [1, 0, 1]) / time.sum()
    own = (predicted - predicted.sum() / time.sum() * time) / time.sum() * np.sqrt(300 / 299)
    expected = np.linalg.norm(through_coefficients @ jacobian + own)
    assert_allclose(analysis.level_means(model, "s")["std_error"]["f"], expected, rtol=1e-6)


def test_a_rate_of_zero_has_the_limit_of_its_own_time(cohort):
    cohort.loc[cohort["g"] == "c", "y"] = 0
    rates = analysis.level_means(analysis.fit("y ~ g", cohort, time="years", cov="model"), "g")
    time = cohort.loc[cohort["g"] == "c", "years"].sum()
    assert_allclose(rates.loc["c", ["estimate", "conf_low", "conf_high"]], [0, 0, 1.959964**2 / time], rtol=1e-6)


def test_a_time_that_follows_from_a_predictor_does_not_move_with_it(cohort):
    cohort["years"] = np.exp(cohort["x"])
    model = analysis.fit("y ~ x", cohort, time="years")
    expected = np.exp(model.params["Intercept"] + model.params["x"] * np.array([0, 1]))
    assert_allclose(analysis.level_means(model, "x", values=(0, 1))["estimate"], expected)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_partitions_and_counts_give_the_same_rates(cohort, family):
    def rates(data, **options):
        return analysis.risk_effects(analysis.fit("y ~ g + x", data, time="years", family=family, **options), "g")

    twice = pd.concat([cohort, cohort], ignore_index=True)
    assert_allclose(rates(dd.from_pandas(twice, npartitions=4)), rates(twice), rtol=1e-6)
    assert_allclose(rates(cohort.assign(n=2), counts="n"), rates(twice), rtol=1e-6)


def test_both_tables_give_events_and_time(cohort):
    model = analysis.fit("y ~ g + x", cohort.assign(w=1 + (cohort["s"] == "m")), time="years", weights="w")
    totals = cohort.groupby("g")[["y", "years"]].sum()
    effects = analysis.effects_table(model).xs("adjusted", level="model")[["events", "time"]]
    assert_allclose(effects, [*totals.to_numpy(), totals.sum()])

    table = analysis.describe(model, by="g")[["g = a", "g = b", "g = c"]]
    assert_allclose(table.loc[[("y", "", "events"), ("years", "", "total")]], totals.T)
    weighted = totals + cohort[cohort["s"] == "m"].groupby("g")[["y", "years"]].sum()
    assert_allclose(table.loc[("y", "", "rate")], weighted["y"] / weighted["years"])
