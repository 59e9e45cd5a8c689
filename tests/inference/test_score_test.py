"""Sparse factors get Rao's score test. The expected values are closed forms, or those of R's `anova(test = "Rao")`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from analysis.inference.hypotheses.answers import Method
from tests.inside import inner

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("family", "outcomes"), [("binomial", 2), ("multinomial", 3)])
@pytest.mark.parametrize("coding", ["C(g)", "C(g, Sum)"])
def test_one_sparse_factor_gives_pearsons_chi_squared(seed, family, outcomes, coding):
    data = pd.DataFrame({"g": np.arange(120) % 15, "y": np.random.default_rng(seed).integers(0, outcomes, 120)})
    table = analysis.anova(analysis.fit(f"y ~ {coding}", data, family=family))
    pearson = stats.chi2_contingency(pd.crosstab(data["g"], data["y"]))
    assert table.attrs["test"] == "score"
    assert_allclose(table.iloc[0], [pearson.statistic, pearson.dof, pearson.pvalue], rtol=1e-6)


@pytest.mark.parametrize(("link", "expected"), [("logit", 24.97869713), ("probit", 25.1846639)])
@pytest.mark.parametrize("engine", ["irls", "statsmodels"])
def test_only_the_sparse_term_gets_the_score_test(births, link, expected, engine):
    table = analysis.anova(analysis.fit("low ~ lwt + C(smoke) + C(age)", births, link=link, engine=engine))
    assert_allclose(table.loc["C(age)", ["statistic", "df"]], [expected, 23], rtol=1e-6)
    assert table.attrs["test"] == "likelihood ratio and score"
    assert table.attrs["test_by_term"] == {"C(smoke)": "likelihood ratio", "C(age)": "score", "lwt": "likelihood ratio"}


def test_sparse_counts_and_sparse_steps(births):
    counts = analysis.joint_test(analysis.fit("ptl ~ lwt + C(age)", births, family="poisson", cov="model"), "age")
    assert_allclose(counts[["statistic", "df"]], [29.01908513, 23], rtol=1e-6)
    steps = analysis.linearity_test(analysis.fit("low ~ C(age)", births), "age", scores=sorted(set(births["age"])))
    assert_allclose(steps[["statistic", "df"]], [22.34060926, 22], rtol=1e-6)
    assert counts.attrs["test"] == steps.attrs["test"] == "score"


@pytest.mark.parametrize(("events", "test"), [(19, "score"), (20, "likelihood ratio")])
def test_five_expected_events_are_enough(events, test):
    data = pd.DataFrame({"g": np.arange(200) % 4, "y": np.arange(200) < events})
    assert analysis.anova(analysis.fit("y ~ C(g)", data)).attrs["test"] == test


@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_counts_and_partitions_give_the_same_test(births, family):
    births["copies"] = 1 + births.index % 2
    formula = f"{'low' if family == 'binomial' else 'ptl'} ~ lwt + C(age) + C(ftv)"
    expanded = births.loc[births.index.repeat(births["copies"])].reset_index(drop=True)
    expected = analysis.anova(analysis.fit(formula, expanded, family=family))
    assert expected.attrs["test_by_term"]["C(age)"] == "score"
    for data, options in [(births, {"counts": "copies"}), (dd.from_pandas(expanded, npartitions=3), {})]:
        assert_allclose(analysis.anova(analysis.fit(formula, data, family=family, **options)), expected, rtol=1e-5)


def test_rows_that_the_smaller_model_separates_count_for_nothing():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(150) % 15, "y": rng.random(150) < 0.3})
    closed = pd.DataFrame({"g": [0, 1, 15, 15], "y": False})
    both = pd.concat([data.assign(ward="open"), closed.assign(ward="closed")], ignore_index=True)
    found = analysis.anova(analysis.fit("y ~ ward + C(g)", both), "g")
    assert_allclose(found, analysis.anova(analysis.fit("y ~ C(g)", data)), rtol=1e-6)


def test_each_answer_names_the_designs_that_it_compared(births):
    model = inner(analysis.fit("low ~ lwt * smoke", births))
    test = analysis.anova.answer(model, "lwt").tests[0]
    assert test.method is Method.LIKELIHOOD_RATIO
    assert list(test.compared.smaller.coding.names) == ["Intercept", "smoke"]
    assert list(test.compared.larger.coding.names) == ["Intercept", "lwt", "smoke"]
