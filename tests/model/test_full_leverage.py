"""A level of one row, or in one cluster, takes away only those limits that rest on it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis.model.covariance import sandwiches
from tests.model.test_leverage_correction import fit, sample

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


@pytest.fixture
def rare():
    """Level d is one row, of cluster 0."""
    data = sample()
    return pd.concat([data, data[:1].assign(f="d", count=2)], ignore_index=True)


def test_the_rare_level_adds_the_pooled_variance_times_its_squared_share(rare):
    """Under HC2 the mean of a level of m rows has the variance s²/m. The level of one row borrows their s²."""
    model = fit("gaussian", rare, "0 + f")
    levels = rare.groupby("f")["z"].agg(["var", "size"])
    pooled = np.average(levels["var"][:3], weights=levels["size"][:3] - 1)
    variances = levels["var"].fillna(max(pooled, levels["var"].mean())) / levels["size"]
    expression = " + ".join(f"{size} * f[{level}]" for level, size in levels["size"].items())
    assert_allclose(analysis.contrast(model, expression)["std_error"] ** 2, levels["size"] ** 2 @ variances)


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize("options", [{}, {"cluster": "g"}, {"weights": "w"}])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_other_variables_keep_their_limits(rare, family, options, is_small, monkeypatch):
    monkeypatch.setattr(sandwiches, "is_small", lambda *_: is_small)
    model = fit(family, rare, **options)
    without = fit(family, rare[:-1], **options)
    for question in (analysis.level_means, analysis.level_contrasts):
        assert_allclose(question(model, "arm")["std_error"], question(without, "arm")["std_error"], rtol=0.1)
    assert analysis.level_means(model, "f")["std_error"].isna().tolist() == [False, False, False, True]
    assert analysis.predictions(model)["std_error"].isna().tolist() == [False] * 120 + [True]


@pytest.mark.parametrize("cov", ["HC2", "HC3"])
def test_the_textbook_estimators_assume_nothing(rare, cov):
    assert analysis.level_means(analysis.fit("z ~ f + arm", rare, cov=cov), "arm")["std_error"].isna().all()


def test_one_large_cluster_is_not_compared_with_small_ones():
    clusters = np.r_[np.zeros(400, int), np.arange(40) // 5 + 1]
    data = pd.DataFrame({"g": clusters, "treated": clusters == 0, "z": np.random.default_rng(0).normal(size=440)})
    assert analysis.fit("z ~ treated", data, cluster="g").bse.isna().tolist() == [False, True]


@pytest.mark.parametrize("coding", ["Treatment", "Sum", "Helmert", "Poly"])
def test_no_coding_gives_the_factor_a_joint_test(rare, coding):
    assert analysis.anova(fit("gaussian", rare, f"C(f, {coding}) + x"))["p_value"].isna().tolist()[:2] == [True, False]


@pytest.mark.parametrize(
    ("family", "options"),
    [("gaussian", {}), ("gaussian", {"weights": "w"}), ("poisson", {}), ("multinomial", {"cluster": "g"})],
)
def test_the_cross_check_and_dask_agree_on_an_error_that_is_partly_assumed(family, options):
    """Under this coding the intercept is the mean of 12 levels, one of which has full leverage."""
    data = sample(480).assign(f=np.arange(480) % 11, g=np.arange(480) % 12)
    data.loc[data.index[data["g"] == 0] if "cluster" in options else [0], "f"] = 11
    data.loc[0, "count"] = 2
    model = fit(family, data, "C(f, Sum) + I(x + 9)", **options)
    assert np.isfinite(model.bse.iloc[0])
    assert analysis.cross_check(model).status == "agrees"
    on_dask = fit(family, dd.from_pandas(data, 3), "C(f, Sum) + I(x + 9)", **options)
    assert_allclose(on_dask.bse, model.bse, rtol=1e-6)


def test_the_report_gives_the_true_reason(rare, tmp_path):
    analysis.report(fit("poisson", rare), tmp_path / "report.md", exposure="f")
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "rests on a single row or cluster" in text
    assert "edge of its range" not in text


@pytest.mark.parametrize(
    ("terms", "options", "advice"),
    [("f", {}, "merge it"), ("f", {"reference": {"f": "d"}}, "reference="), ("C(g)", {"cluster": "g"}, "no remedy")],
)
def test_the_advice_suits_the_cause(rare, terms, options, advice):
    (finding,) = [each for each in fit("gaussian", rare, terms, **options).findings if each.code == "no-residuals"]
    assert advice in finding.message


@pytest.mark.parametrize(("outcome", "options"), [("z", {}), ("y", {"family": "poisson", "offset": "x"})])
def test_a_saved_model_lacks_the_same_limits(rare, outcome, options, tmp_path):
    rare.loc[120, "y"] = 1
    model = analysis.fit(f"{outcome} ~ f + arm", rare, cov="CR2", **options)
    analysis.save(model, tmp_path / "model.json")
    loaded = analysis.predictions(analysis.load(tmp_path / "model.json"), rare)
    assert loaded["std_error"].isna().sum() == 1
    assert_allclose(loaded, analysis.predictions(model, rare), rtol=1e-6)
