"""The negative binomial, against `MASS::glm.nb` 7.3-66 and scipy's distribution."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from analysis.crosscheck.reference import own_fit
from analysis.engines import irls
from analysis.engines.joint_maximum import SolvedProblem
from analysis.families.negative_binomial import NegativeBinomial
from analysis.families.shape import OutcomeTally
from tests.inside import inner

FORMULA = "Days ~ Eth + Sex + Age + Lrn"


def fit(formula, data, **options):
    return analysis.fit(formula, data, **({"family": "negative-binomial", "cov": "model"} | options))


def theta(model):
    return analysis.fit_statistics(model)["theta"]


def simulated(seed, size, shape):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.choice(list("abc"), size), "x": rng.integers(0, 5, size) / 2})
    mean = np.exp(0.5 + 0.4 * data["x"] + 0.3 * (data["g"] == "b"))
    return data.assign(y=rng.poisson(mean * rng.gamma(shape, 1 / shape, size)))


@pytest.fixture
def quine(dataset):
    return dataset("MASS", "quine")


@pytest.mark.parametrize("engine", ["auto", "statsmodels"])
def test_each_likelihood_ratio_estimates_theta_anew(quine, engine):
    model = fit(FORMULA, quine, engine=engine)
    statistics = analysis.fit_statistics(model)
    assert_allclose(statistics[["theta", "aic", "llnull"]], [1.274892645, 1109.151018, -559.1334813], rtol=1e-8)
    assert_allclose(analysis.anova(model)["statistic"][["Eth", "Age"]], [12.52354601, 11.52378854], rtol=1e-7)
    assert_allclose(analysis.lr_test(fit("Days ~ Sex + Age + Lrn", quine), model)["statistic"], 12.52354601)
    assert analysis.cross_check(model).status == "agrees"


def test_profile_limits_hold_theta_as_r_does(quine):
    limits = analysis.coefficients(fit(FORMULA, quine), interval="profile").loc["Eth[T.N]", ["conf_low", "conf_high"]]
    assert_allclose(limits.astype(float), [-0.8795040, -0.2608629], atol=2e-5)  # R interpolates its profile.


def test_a_crude_fit_has_its_own_theta(quine):
    crude = analysis.effects_table(fit(FORMULA, quine)).loc[("Eth", "N", "crude")]
    expected = -0.5555594897 + np.array([0, -1.959964]) * 0.1596752173
    assert_allclose(np.log(crude[["estimate", "conf_low"]].astype(float)), expected, rtol=1e-6)


def test_influence_and_the_sandwich(quine):
    model = fit(FORMULA, quine, cov="CR2")
    expected = [[0.07383406, 0.01276281, -1.0187853, -1.9100165], [0.06979646, 0.16617526, 3.7974625, 2.1949271]]
    assert_allclose(analysis.influence(model).iloc[[0, 71]], expected, rtol=1e-6)
    assert_allclose(model.bse.iloc[:2], [0.2277986153, 0.1519883136], rtol=1e-6)


def test_poisson_is_tested_on_the_boundary(quine):
    poisson = fit(FORMULA, quine, family="poisson")
    model = fit(FORMULA, quine)
    assert_allclose(analysis.lr_test(poisson, model), [1192.032612, 1, stats.chi2.sf(1192.032612, 1) / 2], rtol=1e-6)
    wider = analysis.lr_test(fit("Days ~ Eth + Sex + Age", quine, family="poisson"), model)
    assert_allclose(wider[["df", "p_value"]], [2, stats.chi2.sf(wider["statistic"], [1, 2]).mean()])
    with pytest.raises(analysis.AnalysisError, match="smaller model first"):
        analysis.lr_test(model, poisson)


def test_counts_that_are_not_overdispersed_give_the_poisson_fit():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=200), "y": rng.binomial(8, 0.5, 200)})
    model = fit("y ~ x", data)
    poisson = fit("y ~ x", data, family="poisson")
    assert theta(model) == np.inf
    assert_allclose([*model.params, *model.bse, model.llf], [*poisson.params, *poisson.bse, poisson.llf], rtol=1e-7)
    assert analysis.lr_test(poisson, model).tolist() == [0, 1, 1]
    assert analysis.cross_check(model).status == "agrees"
    assert_allclose(model.to_statsmodels().llf, poisson.llf)


def test_one_large_count_does_not_hide_the_overdispersion_of_the_rest():
    """It makes the Poisson fit a local maximum. R's `optimize` on `dnbinom` finds the higher one."""
    data = pd.DataFrame({"g": ["a"] * 12 + ["b"], "y": [0, 0, 0, 1, 0, 9, 0, 2, 14, 0, 0, 5, 5000]})
    model = fit("y ~ g", data)
    assert_allclose([np.log(theta(model)), model.llf], [-1.257376379, -32.50090465], rtol=1e-6)


@pytest.mark.parametrize("option", ["counts", "weights"])
def test_weights_enter_theta(quine, option):
    quine["w"] = 1 + np.arange(1, 147) % 3
    model = fit("Days ~ Eth + Sex", quine, cov=None, **{option: "w"})
    assert_allclose([*model.params, theta(model)], [2.976258447, -0.645302678, 0.209778540, 1.090652739], rtol=1e-7)
    assert analysis.cross_check(model).status == "agrees"


def test_merged_rows_and_partitions_give_the_same_fit():
    data = simulated(0, 6_000, 1.5)
    merged = fit("y ~ g + x", data)
    assert inner(merged).design.distinct_size == 15
    assert_allclose(
        merged.llf, stats.nbinom.logpmf(data["y"], theta(merged), 1 / (1 + merged.predict() / theta(merged))).sum()
    )
    assert analysis.cross_check(merged).status == "agrees"
    counted = fit("y ~ g + x", data.value_counts().reset_index(), counts="count")
    partitioned = fit("y ~ g + x", dd.from_pandas(data, npartitions=3))
    for other in (counted, partitioned, pickle.loads(pickle.dumps(merged))):
        assert_allclose(analysis.coefficients(other), analysis.coefficients(merged), rtol=1e-6)
        assert_allclose(analysis.fit_statistics(other), analysis.fit_statistics(merged), rtol=1e-6)
        assert_allclose(analysis.anova(other), analysis.anova(merged), rtol=1e-6)


def test_a_level_without_events_leaves_the_fit_of_the_others(quine):
    quine.loc[quine["Age"] == "F3", "Days"] = 0
    model = fit("Days ~ Eth + Age", quine)
    rest = fit("Days ~ Eth + Age", quine[quine["Age"] != "F3"])
    assert model.params["Age[T.F3]"] == -np.inf
    assert_allclose([*model.bse.iloc[:-1], theta(model), model.llf], [*rest.bse, theta(rest), rest.llf], rtol=1e-7)
    assert analysis.cross_check(model).status == "agrees"
    assert analysis.cross_check(fit("Days ~ Eth + Age", quine, ridge=1.0)).status == "agrees"


def test_statsmodels_holds_the_same_fit(quine):
    model = fit(FORMULA, quine)
    results = model.to_statsmodels()
    assert_allclose([*results.params, *results.bse, results.llf], [*model.params, *model.bse, model.llf], rtol=1e-7)


@given(st.integers(0, 10_000), st.sampled_from([15, 60, 400]), st.sampled_from([0.05, 1, 30, 1e4]))
def test_no_other_theta_has_a_higher_likelihood(seed, size, shape):
    data = simulated(seed, size, shape)
    if data["y"].nunique() < 3:
        return
    model = fit("y ~ g + x", data)
    mean = model.predict().to_numpy()
    shapes = np.geomspace(1e-3, 1e5, 200)[:, None]
    others = stats.nbinom.logpmf(data["y"], shapes, shapes / (shapes + mean)).sum(axis=1)
    assert model.llf >= max(others.max(), fit("y ~ g + x", data, family="poisson").llf) - 1e-6
    assert analysis.cross_check(model).status == "agrees"


@pytest.mark.parametrize("shape", [0.1, 5.0, 29.5, 1e3, 1e9])
def test_the_constant_keeps_its_digits_at_any_theta(shape):
    """For a whole y it is the sum of log(1 + j/θ) over j below y, less log y!."""
    family = NegativeBinomial(shape=shape)
    j = np.arange(7.0)
    tally = OutcomeTally(np.array([7.0]), np.ones(1))
    constant = family.likelihood_constant(tally.values, tally.weights)
    assert_allclose(constant + np.log(5040), np.log1p(j / shape).sum(), atol=1e-12)
    expected = [-(j / (j + shape)).sum(), -(j * shape / (j + shape) ** 2).sum()]
    assert_allclose(family.constant_derivatives(tally), expected, atol=1e-11)


@pytest.mark.parametrize("most_cells", [own_fit.MOST_CELLS, 0])
class TestFaultsMakeTheCrossCheckDisagree:
    def test_in_the_score_of_theta(self, quine, monkeypatch, most_cells):
        monkeypatch.setattr(own_fit, "MOST_CELLS", most_cells)
        constant = NegativeBinomial.likelihood_constant
        derivatives = NegativeBinomial.constant_derivatives

        def tilted_constant(self, y, w):
            return constant(self, y, w) + (0.05 * np.log(self.shape) if np.isfinite(self.shape) else 0)

        def tilted_derivatives(self, tally):
            right = derivatives(self, tally)
            return right._replace(score=right.score + 0.05)

        monkeypatch.setattr(NegativeBinomial, "likelihood_constant", tilted_constant)
        monkeypatch.setattr(NegativeBinomial, "constant_derivatives", tilted_derivatives)
        assert not analysis.cross_check(fit(FORMULA, quine)).table.loc[("theta", ""), "agrees"]

    def test_that_stays_at_the_poisson_fit(self, quine, monkeypatch, most_cells):
        monkeypatch.setattr(own_fit, "MOST_CELLS", most_cells)
        monkeypatch.setattr("analysis.model.refitting.solve_with_shape", _at_the_limit)
        assert not analysis.cross_check(fit(FORMULA, quine)).table.loc[("theta", ""), "agrees"]

    def test_in_the_information(self, quine, monkeypatch, most_cells):
        monkeypatch.setattr(own_fit, "MOST_CELLS", most_cells)
        monkeypatch.setattr(NegativeBinomial, "standard_errors_need_expected", False)
        assert analysis.cross_check(fit(FORMULA, quine)).status == "disagrees"


def _at_the_limit(problem, family, tally):
    return SolvedProblem(problem, irls.solve(problem))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"family": "negative_binomial"}, 'Write family="negative-binomial"'),
        ({"family": "nbinom2"}, 'Write family="negative-binomial"'),
        ({"family": "quasipoisson"}, 'family="poisson" with cov="CR2".*negative-binomial'),
        ({"family": "quasibinomial"}, 'Use family="binomial"'),
        ({"penalty": "firth"}, "does not apply to the negative-binomial family"),
    ],
)
def test_what_is_refused_gets_advice(quine, options, advice):
    with pytest.raises(analysis.AnalysisError, match=advice):
        fit(FORMULA, quine, **options)


def test_counts_must_be_whole_even_with_robust_errors(quine):
    with pytest.raises(analysis.AnalysisError, match=r"needs counts.*time="):
        fit("I(Days / 3) ~ Eth", quine, cov="CR2")


@pytest.mark.parametrize(("shape_of_the_few", "cov"), [(4, "model"), (0.4, "CR2")])
def test_errors_become_robust_where_groups_have_different_thetas(shape_of_the_few, cov):
    rng = np.random.default_rng(0)
    few = np.arange(1_000) % 5 == 0
    shape = np.where(few, shape_of_the_few, 4)
    data = pd.DataFrame({"few": few, "y": rng.poisson(5 * rng.gamma(shape, 1 / shape))})
    assert fit("y ~ few", data, cov=None).cov == cov


def test_overdispersed_poisson_counts_are_told_of_it(quine):
    findings = fit(FORMULA, quine, family="poisson").findings
    assert 'family="negative-binomial"' in str(next(each for each in findings if each.code == "overdispersion"))
