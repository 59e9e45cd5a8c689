import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import analysis


def assert_matches(row, chances, likeliest, firth, replicates):
    """Against the exact distribution of both estimates."""
    finite = np.isfinite(likeliest)
    errors = likeliest[finite] - row["fitted"], firth - row["fitted"]
    assert row["separated"] == pytest.approx(chances[~finite].sum(), abs=2 / replicates**0.5)
    for name, error, weights in zip(("ml", "firth"), errors, (chances[finite], chances)):
        spread = np.sqrt(np.average(error**2, weights=weights))
        assert row[f"{name}_bias"] == pytest.approx(
            np.average(error, weights=weights), abs=4 * spread / replicates**0.5
        )
        assert row[f"{name}_rmse"] == pytest.approx(spread, rel=0.03)


def test_two_by_two_table_matches_its_exact_distribution():
    data = pd.DataFrame({"smoke": [0, 1], "ill": [2, 6], "n": [30, 20]})
    table = analysis.simulate_bias(analysis.fit("ill ~ smoke", data, trials="n"), 20_000)
    a, b = np.mgrid[:31, :21]
    chances = stats.binom.pmf(a, 30, 2 / 30) * stats.binom.pmf(b, 20, 0.3)
    with np.errstate(invalid="ignore"):
        likeliest = special.logit(b / 20) - special.logit(a / 30)
    firth = special.logit((b + 0.5) / 21) - special.logit((a + 0.5) / 31)
    assert_matches(table.loc["smoke"], chances, likeliest, firth, 20_000)
    assert table.attrs["separated"] == table["separated"]["smoke"]


def test_poisson_mean_matches_its_exact_distribution():
    data = pd.DataFrame({"falls": [0, 1, 0, 2, 0], "log_years": np.log([1, 2, 1, 3, 3])})
    table = analysis.simulate_bias(analysis.fit("falls ~ 1", data, family="poisson", offset="log_years"), 20_000)
    total = np.arange(40)
    with np.errstate(divide="ignore"):
        likeliest = np.log(total / 10)
    assert_matches(table.loc["Intercept"], stats.poisson.pmf(total, 3), likeliest, np.log((total + 0.5) / 10), 20_000)


def test_only_the_coefficient_that_diverges_counts_as_separated(study):
    study.loc[[*study.index[study["y"] == 0][:5], study["y"].idxmax()], "g"] = "rare"
    table = analysis.simulate_bias(analysis.fit("y ~ g + x + I(2 * x)", study), 200)
    assert list(table.index[table["separated"] > 0]) == ["g[T.rare]"]
    assert table.loc["I(2 * x)"].isna().all()


def test_a_separated_fit_needs_firth_first(study):
    study.loc[study["g"] == "c", "y"] = 0
    with pytest.raises(analysis.AnalysisError, match="firth"):
        analysis.simulate_bias(analysis.fit("y ~ g", study))
    assert analysis.simulate_bias(analysis.fit("y ~ g", study, penalty="firth"), 200).attrs["separated"] > 0.4
