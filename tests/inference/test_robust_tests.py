"""Tests under robust errors: with few clusters, and after the package's own switch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError, AnalysisWarning
from analysis.engines import choice
from tests.support import without_complaint

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


@pytest.fixture(params=["poisson", "gaussian"])
def switched(request):
    """A function of a formula's right side and options. The data contradict the variance of either family."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"arm": np.arange(200) < 40, "x": rng.normal(size=200)}).astype(float)
    data["y"] = rng.poisson(np.exp(1 + 1.5 * data["arm"]) * rng.gamma(1, 1, 200))
    return lambda right, **options: analysis.fit(f"y ~ {right}", data, family=request.param, **options)


def test_after_a_switch_anova_agrees_with_the_coefficients(switched):
    model = switched("arm + x")
    table = without_complaint(lambda: analysis.anova(model))
    assert (model.cov, table.attrs["test"]) == ("CR2", "Wald")
    assert_allclose(table["p_value"], analysis.coefficients(model)["p_value"][1:], rtol=1e-6)
    assert table.attrs["df_resid_by_term"]["arm"] != table.attrs["df_resid_by_term"]["x"]


def test_after_a_switch_the_likelihood_still_answers_with_one_warning(switched):
    def lr_test(**options):
        return analysis.lr_test(switched("arm", **options), switched("arm + x", **options))

    def profile(**options):
        return analysis.coefficients(switched("arm + x", **options), interval="profile")

    for ask in (lr_test, profile):
        with pytest.warns(AnalysisWarning) as caught:
            found = ask()
        assert sum("model's own variance" in str(each.message) for each in caught) == 1
        assert_allclose(found, ask(cov="model"), rtol=1e-8)
        with pytest.raises(AnalysisError, match="robust"):
            ask(cov="CR2")


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_too_few_clusters_give_no_test_and_say_so(row_block, cov):
    model = analysis.fit("score ~ C(step) + x", row_block, cluster="a", cov=cov)
    table = analysis.anova(model)
    assert table["p_value"].isna().tolist() == [True, False]
    assert list(table.attrs["reasons"]) == ["C(step)"]
    assert "too few clusters" in table.attrs["reasons"]["C(step)"]
    assert "too few clusters" in analysis.joint_test(model, "step").attrs["reason"]
    with pytest.raises(AnalysisError, match="too few clusters"):
        analysis.wald_test(model, "C(step)[T.2] = 0, C(step)[T.3] = 0, C(step)[T.4] = 0")


def test_under_cr2_a_main_effect_is_that_of_the_model_without_its_interaction(row_block):
    """In a balanced design that is the mean of the slopes, however the clusters happened to fall."""
    data = row_block.assign(step=np.arange(240) % 4, dose=np.arange(240) // 4 % 2, site=row_block["site"] % 4)
    model = analysis.fit("score ~ dose * C(step, Sum)", data, cluster="site", cov="CR2")
    expected = analysis.coefficients(model)["p_value"]["dose"]
    assert analysis.anova(model)["p_value"]["dose"] == pytest.approx(expected, rel=1e-6)


def test_f_tests_come_from_statsmodels_smaller_fits_where_it_made_the_fit(row_block, monkeypatch):
    by_statsmodels, by_irls = (
        analysis.fit("score ~ a * x", row_block, engine=engine, cov="model") for engine in ("statsmodels", "irls")
    )
    solve_like = choice.solve_like
    smaller_fits = []
    monkeypatch.setattr(
        choice, "solve_like", lambda *given: smaller_fits.append(solve_like(*given)) or smaller_fits[-1]
    )
    assert_allclose(analysis.anova(by_statsmodels), analysis.anova(by_irls), rtol=1e-8)
    assert [solution.engine for solution in smaller_fits] == ["statsmodels"] * 3
