"""Which standard errors a fit gets when none are named, and what follows a switch."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.regression.linear_model import OLS

import analysis
from analysis.model.covariance.variance_tests import spread_tests
from analysis.model.refitting import refit
from tests.inside import inner


def sample(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    mean = np.exp(1 + x / 3)
    return pd.DataFrame(
        {
            "x": x,
            "f": rng.choice(list("abc"), rows, p=[0.6, 0.3, 0.1]),
            "g": np.arange(rows) % 30,
            "n": rng.integers(1, 4, rows),
            "size": 20,
            "even": x + rng.normal(size=rows),
            "funnel": x + rng.normal(0, np.exp(x / 2)),
            "bow_tie": x + rng.normal(0, 0.3 + np.abs(x)),
            "count": rng.poisson(mean),
            "overdispersed": rng.poisson(mean * rng.gamma(1, 1, rows)),
            "underdispersed": rng.binomial(5, np.minimum(mean / 5, 1)),
            "successes": rng.binomial(20, 0.4, rows),
            "correlated": rng.binomial(20, rng.beta(2, 3, rows)),
            "ill": (rng.random(rows) < 0.3) * 1,
            "grade": rng.choice(list("pqr"), rows),
        }
    )


def codes(model):
    return {finding.code for finding in model.findings}


@pytest.mark.parametrize(
    ("outcome", "options", "cov", "is_switched"),
    [
        ("ill", {}, "model", False),
        ("ill", {"counts": "n"}, "model", False),
        ("grade", {}, "model", False),
        ("ill", {"cluster": "g"}, "CR2", False),
        ("grade", {"weights": "n"}, "CR2", False),
        ("ill", {"family": "gaussian"}, "CR2", False),
        ("ill", {"family": "poisson"}, "CR2", False),
        ("even", {}, "model", False),
        ("funnel", {}, "CR2", True),
        ("bow_tie", {}, "CR2", True),
        ("funnel", {"cov": "model"}, "model", False),
        ("funnel", {"cov": "CR2"}, "CR2", False),
        ("funnel", {"ridge": 1.0}, "model", False),
        ("count", {"family": "poisson"}, "model", False),
        ("overdispersed", {"family": "poisson"}, "CR2", True),
        ("overdispersed", {"family": "poisson", "penalty": "firth"}, "CR2", True),
        ("underdispersed", {"family": "poisson"}, "CR2", True),
        ("successes", {"trials": "size"}, "model", False),
        ("correlated", {"trials": "size"}, "CR2", True),
    ],
)
def test_the_table_of_defaults(outcome, options, cov, is_switched):
    model = analysis.fit(f"{outcome} ~ x + f", sample(), **options)
    assert model.cov == cov
    assert ("robust-errors" in codes(model)) == is_switched
    assert "overdispersion" not in codes(model)
    assert model.bse.equals(analysis.fit(f"{outcome} ~ x + f", sample(), **options | {"cov": cov}).bse)
    assert analysis.cross_check(model).status == "agrees"


@pytest.mark.parametrize("terms", ["x + f", "0 + x + n"])
def test_koenkers_test_is_a_regression_of_the_squared_residuals(terms):
    data = sample(80)
    fitted = OLS(data["funnel"], patsy.dmatrix(terms, data)).fit()
    excess = fitted.resid**2 - fitted.scale * (1 - fitted.get_influence().hat_matrix_diag)
    second = OLS(excess, patsy.dmatrix(terms.removeprefix("0 + "), data)).fit()
    expected = stats.chi2.sf(fitted.df_resid * second.rsquared, second.df_model)
    model = analysis.fit(f"funnel ~ {terms}", data)
    assert_allclose(spread_tests(inner(model).solved).along_predictors, expected, rtol=1e-6)


@pytest.mark.parametrize("size", [2, 3])
def test_many_small_blocks_are_no_sign_of_unequal_variances(size):
    data = sample().assign(block=np.arange(300) // size, arm=np.arange(300) % size)
    assert analysis.fit("even ~ x + C(arm) + C(block)", data).cov == "model"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([("funnel", "gaussian"), ("count", "poisson")]))
@pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")
def test_the_choice_follows_neither_the_coding_nor_how_the_rows_are_held(seed, kind):
    outcome, family = kind
    data = sample(30, seed)  # so few rows that the choice goes either way
    expanded = data.loc[data.index.repeat(data["n"])].sample(frac=1, random_state=seed)
    counted = analysis.fit(f"{outcome} ~ x + f", data, family=family, counts="n")
    recoded = analysis.fit(f"{outcome} ~ 0 + C(f, Sum) + I(5 + 1000 * x)", expanded, family=family)
    assert recoded.cov == counted.cov


@pytest.mark.parametrize(("outcome", "family"), [("funnel", "gaussian"), ("overdispersed", "poisson")])
def test_partitions_and_merged_rows_switch_alike(outcome, family):
    data = sample(12_000).assign(x=lambda frame: frame["x"].round())
    merged = analysis.fit(f"{outcome} ~ x + f", data, family=family)
    partitioned = analysis.fit(f"{outcome} ~ x + f", dd.from_pandas(data, npartitions=4), family=family)
    assert inner(merged).design.distinct_size < 100 < inner(partitioned).design.distinct_size
    assert merged.cov == partitioned.cov == "CR2"
    assert_allclose(analysis.coefficients(partitioned), analysis.coefficients(merged), rtol=1e-5)


def test_a_difference_too_small_to_matter_is_no_reason_to_switch():
    rng = np.random.default_rng(0)
    arm = np.arange(100_000) % 2
    data = pd.DataFrame(
        {"arm": arm, "y": rng.normal(0, 1 + 0.1 * arm), "count": rng.poisson(rng.gamma(20, 0.1, len(arm)))}
    )
    linear = analysis.fit("y ~ arm", data)
    assert spread_tests(inner(linear).solved).along_predictors < 1e-20
    assert linear.cov == analysis.fit("count ~ arm", data, family="poisson").cov == "model"


def test_a_table_with_too_few_residuals_keeps_its_errors_and_its_warning():
    table = pd.DataFrame({"a": list("pppqqq"), "b": list("xyzxyz"), "n": [90, 20, 40, 15, 80, 50]})
    with pytest.warns(analysis.AnalysisWarning, match="varies"):
        model = analysis.fit("n ~ a + b", table, family="poisson")
    assert model.cov == "model"


def test_an_exact_fit_has_no_spread_to_test():
    assert analysis.fit("I(0.1 * x ** 3) ~ I(x ** 3)", sample()).cov == "model"


class TestAfterASwitch:
    @pytest.fixture(params=[("funnel", "gaussian"), ("overdispersed", "poisson")])
    def fit(self, request):
        outcome, family = request.param
        return lambda terms, **options: analysis.fit(f"{outcome} ~ {terms}", sample(), family=family, **options)

    def test_the_printed_fit_says_which_errors_and_why(self, fit):
        text = " ".join(repr(fit("x + f")).split())
        assert "Standard errors robust (CR2)" in text
        assert "So the standard errors are robust" in text

    def test_anova_is_walds(self, fit):
        table = analysis.anova(fit("x + f"))
        assert table.attrs["test"] == "Wald"
        assert table.equals(analysis.anova(fit("x + f", cov="CR2")))

    def test_the_likelihood_still_answers_with_a_warning(self, fit):
        with pytest.warns(analysis.AnalysisWarning, match="the model's own variance"):
            test = analysis.lr_test(fit("x"), fit("x + f"))
        assert_allclose(test, analysis.lr_test(fit("x", cov="model"), fit("x + f", cov="model")))
        with pytest.warns(analysis.AnalysisWarning, match="the model's own variance"):
            limits = analysis.coefficients(fit("x"), interval="profile")[["conf_low", "conf_high"]]
        assert_allclose(limits, analysis.coefficients(fit("x", cov="model"), interval="profile")[limits.columns])

    def test_a_refit_keeps_the_estimator(self, fit):
        model = inner(fit("x + f"))
        null = refit(model, model.design.with_terms([()]))
        assert_allclose(null.coefficients.errors, fit("1", cov="CR2").bse)


def test_a_coefficient_without_residuals_is_named():
    data = sample()
    data.loc[0, "f"] = "d"
    model = analysis.fit("funnel ~ x + f", data)
    (finding,) = [finding for finding in model.findings if finding.code == "no-residuals"]
    assert finding.terms == tuple(model.bse.index[model.bse.isna()]) == ("f[T.d]",)


@pytest.mark.parametrize(("clusters", "cov", "is_noted"), [(5, None, True), (12, None, False), (12, "CR1", True)])
def test_few_clusters_are_noted_where_they_matter(clusters, cov, is_noted):
    data = sample().assign(g=np.arange(300) % clusters)
    assert ("few-clusters" in codes(analysis.fit("even ~ x", data, cluster="g", cov=cov))) == is_noted


@pytest.mark.parametrize(("outcome", "cluster"), [("even", "g"), ("grade", None)])
def test_the_cross_check_allows_for_the_shortcuts_of_a_large_fit(outcome, cluster):
    data = sample(12_000).assign(g=np.arange(12_000) // 2)
    model = analysis.fit(f"{outcome} ~ x + f", data, cluster=cluster, cov="CR2")
    assert inner(model).covariance.approximation > 0
    assert analysis.cross_check(model).status == "agrees"
