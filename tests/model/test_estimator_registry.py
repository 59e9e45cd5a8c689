"""A covariance that is defined outside the package serves every question, through its units' influence alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from analysis.model.covariance import estimators
from analysis.model.covariance.degrees import HotellingDegrees
from analysis.model.covariance.sandwiches import Sandwich
from analysis.model.covariance.units import ClusterInfluence, Clusters

STRATA = 10


@dataclass(frozen=True)
class Pairs(Clusters):
    """A survey's units, of which each two neighbours are a stratum."""

    def products(self, left, right):
        return (left[::2] - left[1::2]).T @ (right[::2] - right[1::2])

    def small_sample_factor(self, count):
        return 1.0


class Paired(estimators.Estimator):
    name = "paired"

    @classmethod
    def for_columns(cls, columns):
        return cls(Pairs(columns.cluster))

    def sandwich(self, solved):
        influence = ClusterInfluence(self.units, self.units.scores(solved))
        return Sandwich(influence.meat(), influence, HotellingDegrees(STRATA))


@pytest.fixture
def data():
    estimators.register_estimator(Paired)
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(2 * STRATA), 6)
    x = rng.normal(size=len(unit)) + unit // 2
    arm = rng.integers(0, 2, len(unit))
    yield pd.DataFrame({"unit": unit, "x": x, "arm": arm, "y": x * (1 + arm) + rng.normal(size=len(unit))})
    del estimators.ESTIMATORS[Paired.name]


def paired_error(influence, data):
    totals = np.bincount(data["unit"], influence)
    return np.linalg.norm(totals[::2] - totals[1::2])


def test_a_mean_gets_the_designs_error_and_degrees_of_freedom(data):
    model = analysis.fit("y ~ 1", data, cluster="unit", cov="paired")
    row = analysis.coefficients(model).iloc[0]
    error = paired_error((data["y"] - data["y"].mean()) / len(data), data)
    assert model.cov == "paired"
    assert "clustered by unit (paired)" in repr(model)
    assert_allclose([row["std_error"], row["conf_high"] - row["estimate"]], [error, error * stats.t.ppf(0.975, STRATA)])


def test_an_average_gets_the_designs_error_for_the_population(data):
    model = analysis.fit("y ~ arm + x", data, cluster="unit", cov="paired")
    x = np.column_stack([np.ones(len(data)), data[["arm", "x"]]])
    treated = model.predict(data.assign(arm=1))
    through_coefficients = x @ np.linalg.solve(x.T @ x, [1, 1, data["x"].mean()]) * (data["y"] - model.predict())
    expected = paired_error((treated - treated.mean()) / len(data) + through_coefficients, data)
    assert_allclose(analysis.level_means(model, "arm").loc[1, "std_error"], expected)


def test_a_joint_test_is_hotellings(data):
    model = analysis.fit("y ~ arm + x", data, cluster="unit", cov="paired")
    slopes = model.params[1:]
    wald = slopes @ np.linalg.solve(model.cov_params().iloc[1:, 1:], slopes)
    test = analysis.joint_test(model, ["arm", "x"])
    assert_allclose(test[["statistic", "df_resid"]], [(STRATA - 1) * wald / (2 * STRATA), STRATA - 1])
