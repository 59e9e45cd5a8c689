"""`validate` of a number or of several categories, against a plain loop of refits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis.prediction.resampling.bootstrap import RowBootstrap


def metrics(predicted, observed, weights):
    if predicted.ndim == 2:
        predicted = predicted.reindex(columns=sorted({*observed, *predicted.columns}), fill_value=0.0)
        indicators = observed.to_numpy()[:, None] == predicted.columns.to_numpy()
        return pd.Series(
            {
                "accuracy": np.average(predicted.idxmax(axis=1) == observed, weights=weights),
                "brier": np.average(((predicted - indicators) ** 2).sum(axis=1), weights=weights),
            }
        )
    errors = observed - predicted
    mean_square = np.average(errors**2, weights=weights)
    r2 = 1 - mean_square / np.cov(observed, aweights=weights, ddof=0)
    return pd.Series({"r2": r2, "rmse": np.sqrt(mean_square), "mean_error": np.average(errors, weights=weights)})


def plain_optimism(formula, data, copies, options, predict=analysis.Fit.predict):
    outcome = formula.split()[0]

    def judged(refit, rows):
        weights = rows[options["weights"]] if "weights" in options else None
        return metrics(predict(refit, rows), rows[outcome], weights)

    gaps = []
    for drawn in copies:
        resample = data.loc[data.index.repeat(drawn)].reset_index(drop=True)
        refit = analysis.fit(formula, resample, **options)
        gaps.append(judged(refit, resample) - judged(refit, data))
    return sum(gaps) / len(gaps)


@pytest.fixture
def validated(monkeypatch):
    """A function that validates a fit on given draws."""

    def validate(model, copies):
        monkeypatch.setattr(RowBootstrap, "copies", lambda self, rng, size: copies * 1.0)
        return analysis.validate(model, len(copies))

    return validate


@pytest.fixture
def copies():
    return np.random.default_rng(0).integers(0, 3, (2, 400))


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("amount", {}),
        ("amount", {"ridge": 30.0}),
        ("amount", {"weights": "w", "offset": "shift"}),
        ("y", {"family": "gaussian"}),
        ("share", {"family": "binomial"}),
        ("count", {"family": "poisson", "time": "total"}),
        ("count", {"family": "poisson", "cluster": "site"}),
        ("count", {"family": "poisson", "penalty": "firth"}),
        ("overdispersed", {"family": "negative-binomial"}),
        ("grade", {"family": "multinomial"}),
        ("grade", {"family": "multinomial", "ridge": 5.0, "baseline": 2}),
        ("grade", {"family": "one-vs-rest"}),
        ("grade", {"family": "ordinal", "link": "probit", "offset": "shift"}),
        ("grade", {"family": "ordinal", "weights": "w"}),
        ("grade", {"family": "ordinal", "nonproportional": ["g"]}),
    ],
)
def test_each_resample_is_a_refit_judged_twice(study, copies, validated, outcome, options):
    study["share"] = study["successes"] / study["total"]
    study["overdispersed"] = study["count"] * study["copies"] ** 2
    formula = f"{outcome} ~ g + x"
    by_unit = copies[:, :40] if "cluster" in options else copies
    by_row = by_unit[:, study["site"]] if "cluster" in options else copies
    expected = plain_optimism(formula, study, by_row, options)
    table = validated(analysis.fit(formula, study, **options), by_unit)
    assert_allclose(table["optimism"][expected.index], expected, atol=1e-6)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
@pytest.mark.parametrize("lost", [0, 2])
def test_a_category_that_was_not_drawn_is_never_predicted(study, copies, validated, family, lost):
    copies[:, study["grade"] == lost] = 0
    expected = plain_optimism("grade ~ g + x", study, copies, {"family": family})
    table = validated(analysis.fit("grade ~ g + x", study, family=family), copies)
    assert table.attrs["lost_level"] == 2
    assert_allclose(table["optimism"][expected.index], expected, atol=1e-6)


@pytest.mark.parametrize("lost", ["a", "c"])
@pytest.mark.parametrize(("outcome", "family"), [("amount", "gaussian"), ("count", "poisson"), ("grade", "ordinal")])
def test_a_level_that_was_not_drawn_is_predicted_without_predictors(study, copies, validated, outcome, family, lost):
    copies[:, study["g"] == lost] = 0
    copies[1] = copies[0]
    without_predictors = analysis.fit(f"{outcome} ~ 1", study.assign(n=copies[0]), family=family, counts="n")

    def predict(refit, rows):
        is_lost = rows["g"] == lost
        return pd.concat([refit.predict(rows[~is_lost]), without_predictors.predict(rows)[is_lost]]).sort_index()

    expected = plain_optimism(f"{outcome} ~ g + x", study, copies, {"family": family}, predict)
    table = validated(analysis.fit(f"{outcome} ~ g + x", study, family=family), copies)
    assert table.attrs["lost_level"] == 2
    assert_allclose(table["optimism"][expected.index], expected, atol=1e-6)


@pytest.mark.parametrize(("outcome", "family"), [("count", "poisson"), ("grade", "multinomial")])
def test_a_separated_resample_is_judged_at_its_limit(study, copies, validated, outcome, family):
    copies[0, (study["g"] == "c") & (study[outcome] > 0)] = 0
    expected = plain_optimism(f"{outcome} ~ g + x", study, copies, {"family": family})
    table = validated(analysis.fit(f"{outcome} ~ g + x", study, family=family), copies)
    assert table.attrs["separated"] == 1
    assert_allclose(table["optimism"][expected.index], expected, atol=1e-6)


@pytest.mark.parametrize(("outcome", "family"), [("amount", "gaussian"), ("grade", "multinomial")])
def test_counts_and_merged_rows_resample_subjects(study, outcome, family):
    study["n"] = 15 * study["copies"]
    formula = f"{outcome} ~ C(many)"
    counted = analysis.validate(analysis.fit(formula, study, family=family, counts="n"), 60)
    expanded = analysis.validate(analysis.fit(formula, study.loc[study.index.repeat(study["n"])], family=family), 60)
    errors = np.hypot(*(pd.Series(each.attrs["monte_carlo_error"]) for each in (counted, expanded)))
    assert_allclose(counted["apparent"], expanded["apparent"], atol=1e-9)
    assert (np.abs(counted["optimism"] - expanded["optimism"]) <= 3.5 * errors).all()


def test_a_linear_model_matches_rms(births):
    """rms 8.1.1, validate(ols(...), B = 5000)."""
    table = analysis.validate(analysis.fit("bwt ~ age + lwt + race + smoke + ptl + ht + ui", births), 2000)
    assert_allclose(table["apparent"][["r2", "rmse"]], [0.24235985, np.sqrt(400_746.16)], rtol=1e-6)
    error = table.attrs["monte_carlo_error"]["r2"] * np.sqrt(1 + 2000 / 5000)
    assert table["optimism"]["r2"] == pytest.approx(0.077813652, abs=3.5 * error)
    assert table["corrected"]["rmse"] == pytest.approx(np.sqrt(445_042.07), rel=0.005)
