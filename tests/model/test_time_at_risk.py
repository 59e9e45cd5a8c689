"""`time=`, on MASS's `ships`, of which six rows have no months of service."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis

FORMULA = "incidents ~ type + C(period)"


@pytest.fixture
def ships(dataset):
    return dataset("MASS", "ships")


@pytest.mark.parametrize("partitions", [0, 7])
def test_rows_without_time_are_left_out_with_a_note(ships, partitions):
    """The values are those of R's `glm` with `offset(log(service))`, on the other 34 rows."""
    data = dd.from_pandas(ships, npartitions=partitions) if partitions else ships
    model = analysis.fit(FORMULA, data, time="service", cov="model", missing="raise")
    assert (model.family, model.nobs) == ("poisson", 34)
    assert_allclose(model.params.iloc[[0, 1, -1]], [-5.8023314147, -0.7429608164, 0.5030347604], rtol=1e-7)
    assert_allclose(model.bse.iloc[[0, 1, -1]], [0.1784276346, 0.1691404451, 0.1115200812], rtol=1e-6)
    assert_allclose(model.llf, -83.98471768)
    assert any(each.code == "no-time-at-risk" and each.message.startswith("6 rows") for each in model.findings)


def test_a_prediction_is_the_count_in_the_rows_own_time(ships):
    model = analysis.fit("incidents ~ type", ships, time="service")
    totals = ships.groupby("type")[["incidents", "service"]].transform("sum")
    assert_allclose(model.predict(ships), ships["service"] * totals["incidents"] / totals["service"], rtol=1e-7)
    with pytest.raises(analysis.AnalysisError, match="service"):
        model.predict(ships.drop(columns="service"))


def test_the_model_without_predictors_keeps_the_time(ships):
    model = analysis.fit(FORMULA, ships, time="service", cov="model")
    null = analysis.fit("incidents ~ 1", ships, time="service", cov="model")
    assert_allclose(analysis.fit_statistics(model)["llnull"], null.llf)


def test_yes_and_no_are_counted_as_events(ships):
    ships["damaged"] = np.where(ships["incidents"] > 0, "yes", "no")
    model = analysis.fit("damaged ~ 1", ships, time="service")
    assert_allclose(np.exp(model.params), (ships["incidents"] > 0).sum() / ships["service"].sum())
    assert "the rate of damaged = 'yes' for each unit of service" in repr(model)
    with pytest.raises(analysis.AnalysisError, match="'service' is 0 in row 6, which has an event"):
        analysis.fit("damaged ~ 1", ships, time="service", event="no")


@pytest.mark.parametrize(
    ("formula", "changes", "options", "message"),
    [
        (FORMULA, {"service": -1}, {}, "given as time=, has -1 in row 3"),
        (FORMULA, {"service": 0, "incidents": 2}, {}, "'service' is 0 in row 3, which has an event"),
        (FORMULA, {}, {"offset": "year"}, "time= and offset= cannot be used together"),
        ("incidents ~ np.log1p(service)", {}, {}, "also in the formula"),
        (FORMULA, {}, {"family": "gaussian"}, "time= needs a family for counts"),
        ("I(incidents > 0) ~ type", {}, {"family": "binomial", "link": "cloglog"}, "logarithm of that time as offset="),
        ("I(incidents / 7) ~ type", {}, {}, "make the number of events the outcome"),
    ],
)
def test_bad_input(ships, formula, changes, options, message):
    for column, value in changes.items():
        ships.loc[3, column] = value
    with pytest.raises(analysis.AnalysisError, match=message):
        analysis.fit(formula, ships, time="service", **options)


def test_advice_on_offsets_names_it(ships):
    with pytest.raises(analysis.AnalysisError, match="time="):
        analysis.fit(FORMULA, ships, offset="service")
    model = analysis.fit(FORMULA, ships.assign(years=ships["service"] / 12_000), offset="years", family="poisson")
    assert "time=" in str(next(each for each in model.findings if each.code == "unlogged-offset"))


@pytest.mark.parametrize("engine", ["irls", "statsmodels"])
def test_a_level_of_one_row_has_no_robust_error_under_either_engine(dataset, engine):
    lung = dataset("survival", "cancer").rename(columns={"ph.ecog": "ecog", "wt.loss": "loss"})
    model = analysis.fit("I(status == 2) ~ sex + C(ecog) + age + loss", lung, time="time", engine=engine)
    assert model.cov == "CR2"
    assert model.bse.index[model.bse.isna()].tolist() == ["C(ecog)[T.3.0]"]
    assert analysis.cross_check(model).status == "agrees"


def test_a_status_of_1_and_2_is_not_taken_for_counts(dataset):
    lung = dataset("survival", "cancer")
    with pytest.raises(analysis.AnalysisError, match=r"either could be the event.*event=2"):
        analysis.fit("status ~ 1", lung, time="time")
    model = analysis.fit("status ~ 1", lung, time="time", event=2)
    assert_allclose(np.exp(model.params), 165 / lung["time"].sum())


def test_binned_residuals_fit_where_the_event_ends_the_time():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4_000)
    survival = rng.exponential(np.exp(-0.5 * x))
    data = pd.DataFrame({"x": x, "died": survival < 2, "years": np.minimum(survival, 2)})
    bins = analysis.binned_residuals(analysis.fit("died ~ x", data, time="years"))
    assert (bins["residual"].abs() < bins["limit"]).mean() > 0.85


def test_durations_need_a_unit(ships):
    with pytest.raises(analysis.AnalysisError, match="Divide it by a unit"):
        analysis.fit(FORMULA, ships.assign(service=pd.to_timedelta(ships["service"], unit="D")), time="service")


def test_a_code_for_unknown_is_not_taken_for_a_count(ships):
    ships["damaged"] = (ships["incidents"] > 0).astype(int).mask(ships.index < 2, 99)
    with pytest.raises(analysis.AnalysisError, match="looks like a code"):
        analysis.fit("damaged ~ type", ships, time="service")
