"""Tests under robust errors: with few clusters, and after the package's own switch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError
from analysis.engines import choice

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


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
