"""Errors for the population, against closed forms and against the jackknife, which needs no formula."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import analysis
from tests.support import design, newton

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


def trial(rows=200):
    """The effect of x differs between the arms, which a model of main effects gets wrong."""
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"arm": (rng.random(rows) < 0.3) * 1, "x": rng.normal(size=rows)})
    return data.assign(y=data.arm + (1 + 3 * data.arm) * data.x + rng.normal(size=rows))


@pytest.mark.parametrize("shift", [0, 1e9])
def test_adjusted_mean_has_the_variance_of_its_influence_in_a_wrong_model(shift):
    data = trial()
    design = np.column_stack([np.ones(200), data.arm, data.x])
    beta = np.linalg.lstsq(design, data.y)[0]
    on_coefficients = np.linalg.solve(design.T @ design, design.T * (data.y - design @ beta).to_numpy())
    influence = np.array([1, 1, data.x.mean()]) @ on_coefficients + beta[2] * (data.x - data.x.mean()) / 200
    table = analysis.level_means(analysis.fit("y ~ arm + x", data.assign(y=data.y + shift), cov="HC0"), "arm")
    assert_allclose(table.loc[1, "std_error"], np.sqrt(influence @ influence), 3e-3)


def test_difference_that_is_the_same_in_every_row_keeps_its_error():
    model = analysis.fit("y ~ arm + x", trial(), cov="model")
    assert_allclose(analysis.marginal_effects(model), analysis.coefficients(model).iloc[1:], 1e-9)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {"link": "probit", "weights": "w"}),
        ("falls", {"family": "poisson", "offset": "off", "counts": "n"}),
        ("hits", {"trials": "n"}),
        ("grade", {}),
        ("grade", {"family": "multinomial"}),
    ],
)
def test_errors_are_those_of_the_infinitesimal_jackknife_over_clusters(simulated, outcome, options):
    data = simulated(4, 300).assign(unit=np.arange(300) % 10)
    formula = f"{outcome} ~ t * x + np.log(z)"

    def ask(model):
        return pd.concat(
            [analysis.marginal_effects(model, at={"z": 2}, by="t"), analysis.marginal_effects(model, by="t")]
        )

    def estimates(unit, factor):
        weight = data[options["weights"]] if "weights" in options else 1.0
        reweighted = data.assign(w=weight * np.where(data.unit == unit, factor, 1.0))
        return ask(analysis.fit(formula, reweighted, **options | {"weights": "w", "cov": "HC0"})).estimate.to_numpy()

    influence = np.array([(estimates(unit, 1.001) - estimates(unit, 1)) / 0.001 for unit in range(10)])
    found = ask(analysis.fit(formula, data, cluster="unit", cov="CR1", **options))
    # The probit's sandwich uses the expected information, and the jackknife the observed.
    assert_allclose(found.std_error, np.sqrt((influence**2).sum(axis=0) * 10 / 9), 0.06 if "link" in options else 2e-3)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "unit"}])
def test_partitions_and_long_tables_give_the_errors_of_one_block(simulated, options):
    dd = pytest.importorskip("dask.dataframe")
    data = simulated(6, 500)
    whole, parts = (analysis.fit("y ~ g * x + t", each, **options) for each in (data, dd.from_pandas(data, 4)))
    assert_frame_equal(analysis.marginal_effects(whole, by="t"), analysis.marginal_effects(parts, by="t"), rtol=1e-6)


def test_merged_rows_give_the_errors_of_their_counts(simulated):
    cells = simulated(7, 300).groupby(["y", "g", "t", "h"], observed=True).size().mul(150).reset_index(name="n")
    counted = analysis.fit("y ~ g + t + h", cells, counts="n")
    expanded = analysis.fit("y ~ g + t + h", cells.loc[cells.index.repeat(cells.n)])
    assert_frame_equal(analysis.level_means(counted, "g"), analysis.level_means(expanded, "g"), rtol=1e-6)


def test_risk_next_to_one_keeps_its_limits():
    rng = np.random.default_rng(8)
    data = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)})
    data["y"] = (rng.random(300) < expit(3 * data.x)) * 1
    tables = [
        analysis.level_means(analysis.fit("y ~ x + z", data, covariates=kind), "x", values=[7])
        for kind in ("random", "fixed")
    ]
    assert 1 - tables[0].estimate.item() < 1e-7
    assert_allclose(tables[0].std_error, tables[1].std_error, 0.02)


def test_corrected_case_control_risks_have_the_errors_of_a_two_sample_bootstrap():
    # The population's risks follow from the prevalence and from the shares of the cells among cases and controls.
    cells = pd.DataFrame({"arm": [0, 1, 0, 1], "old": [0, 0, 1, 1]})
    cases, controls = np.array([100, 200, 700, 1000]), np.array([2400, 1000, 400, 200])
    data = pd.concat([cells.assign(y=1, n=cases), cells.assign(y=0, n=controls)])
    model = analysis.correct_for_prevalence(analysis.fit("y ~ arm * old", data, counts="n", design="case-control"), 0.2)

    rng = np.random.default_rng(0)
    ill, well = (
        share * rng.multinomial(each.sum(), each / each.sum(), 40_000) / each.sum()
        for share, each in ((0.2, cases), (0.8, controls))
    )
    risks = (ill / (ill + well)).reshape(-1, 2, 2)
    ages = (ill + well).reshape(-1, 2, 2).sum(axis=2, keepdims=True)
    assert_allclose(analysis.level_means(model, "arm").std_error, (risks * ages).sum(axis=1).std(axis=0), 0.02)


def test_risk_difference_has_the_variance_of_its_influence_in_a_wrong_logit():
    data = trial(600)
    data["y"] = (np.random.default_rng(1).random(600) < expit(data.arm + (3 - 4 * data.arm) * data.x)) * 1
    beta, risk = newton(data.y, data.arm, data.x)
    x = design(data.arm, data.x)
    on_coefficients = np.linalg.solve((x.T * risk * (1 - risk)) @ x, x.T * (data.y.to_numpy() - risk))
    influence = 0
    for arm, sign in ((1, 1), (0, -1)):
        x[:, 1] = arm
        own = expit(x @ beta)
        influence += sign * ((own * (1 - own)) @ x @ on_coefficients + own - own.mean()) / 600
    row = analysis.risk_effects(analysis.fit("y ~ arm + x", data), "arm").iloc[0]
    assert_allclose(row.std_error, np.sqrt(influence @ influence), 1e-3)


def test_prediction_that_all_rows_share_keeps_its_error(simulated):
    model = analysis.fit("y ~ x", simulated(9, 300))
    found = analysis.level_means(model, "x", values=[-1, 2])
    assert_allclose(found.std_error, analysis.predictions(model, pd.DataFrame({"x": [-1, 2]})).std_error, 1e-9)


def test_very_many_pairs_have_the_errors_of_single_ones(simulated):
    model = analysis.fit("y ~ C(site) + x", simulated(3, 3000).assign(site=np.arange(3000) % 35))
    single = analysis.marginal_effects(model).loc["site"]
    assert_allclose(analysis.level_contrasts(model, "site", adjust=None).loc[single.index], single, 1e-7)
