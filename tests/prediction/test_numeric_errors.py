"""Errors of numeric predictions, against their definitions, statsmodels' R² and the coverage of their limits."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import analysis
from analysis.diagnostics import prediction_errors


def draw(size, seed):
    rng = np.random.default_rng(seed)
    x, time = rng.normal(size=size), rng.normal(size=size) / 3
    columns = {"x": x, "time": time, "y": 5 + x + rng.normal(size=size), "visits": rng.poisson(np.exp(x / 2 + time))}
    return pd.DataFrame(columns).assign(n=rng.integers(1, 4, size))


@pytest.mark.parametrize(("outcome", "options"), [("y", {}), ("visits", {"family": "poisson", "offset": "time"})])
def test_errors_on_new_data_follow_their_definitions(outcome, options):
    model, test = analysis.fit(f"{outcome} ~ x", draw(80, 0), **options), draw(60, 1)
    errors = test[outcome] - model.predict(test)
    square = (errors**2).mean()
    found = prediction_errors(model, test)
    assert_allclose(found["estimate"], [1 - square / test[outcome].var(ddof=0), square**0.5, errors.mean()])
    assert_allclose(found.loc["mean_error", "conf_high"], errors.mean() + 1.959964 * errors.sem(ddof=0), rtol=1e-6)


def test_apparent_r2_under_weights_is_that_of_least_squares():
    data = draw(80, 0)
    found = prediction_errors(analysis.fit("y ~ x", data, weights="n"))
    assert_allclose(found.loc["r2", "estimate"], smf.wls("y ~ x", data, weights=data["n"]).fit().rsquared)


def test_counts_equal_the_expanded_data():
    train, test = draw(50, 0), draw(40, 1)
    long_train, long_test = (each.loc[each.index.repeat(each["n"])] for each in (train, test))
    counted = prediction_errors(analysis.fit("y ~ x", train, counts="n"), test)
    assert_allclose(counted, prediction_errors(analysis.fit("y ~ x", long_train), long_test))


def test_limits_cover_the_truth():
    model = analysis.fit("y ~ x", pd.DataFrame({"x": [0, 0, 1, 1], "y": [4.0, 6, 5, 7]}))  # exactly 5 + x
    truth = np.array([0.5, 1, 0])
    tables = [prediction_errors(model, draw(300, seed)) for seed in range(300)]
    covered = np.mean([(each["conf_low"] < truth) & (truth < each["conf_high"]) for each in tables], axis=0)
    assert_allclose(covered, 0.95, atol=0.035)


def test_constant_test_outcome_is_refused():
    with pytest.raises(analysis.AnalysisError, match=r"'y' is 7\.5 in every usable row"):
        prediction_errors(analysis.fit("y ~ x", draw(30, 0)), draw(9, 1).assign(y=7.5))


@pytest.mark.parametrize("name", ["performance", "roc_curve", "calibration_curve"])
def test_refusal_on_partitions_names_the_function_called(births, name):
    model = analysis.fit("low ~ age", dd.from_pandas(births, npartitions=2))
    with pytest.raises(analysis.AnalysisError, match=f"^{name} without data= .* as data="):
        getattr(analysis, name)(model)


def test_rows_with_the_same_predictors_keep_their_own_errors():
    """So many rows are merged for the fit. Each lies 1 from the mean of its group, and the means are 2 apart."""
    data = pd.DataFrame({"x": [0, 0, 1, 1] * 2000, "y": [-1.0, 1, 1, 3] * 2000})
    found = prediction_errors(analysis.fit("y ~ x", data))["estimate"]
    assert_allclose(found[["r2", "rmse"]], [0.5, 1])
