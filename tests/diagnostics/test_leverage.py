import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis.diagnostics import binned_residuals, residuals


def test_probit_matches_r(births):
    table = analysis.influence(analysis.fit("low ~ race * smoke + age + lwt", births, link="probit"))
    expected = [  # hatvalues, cooks.distance and residuals of stats::glm
        [0.0693421543, 0.00299760463, -0.547297604, -0.72388708],
        [0.0948029356, 0.02280434486, 1.255700415, 1.37589384],
        [0.0208211858, 0.00479263292, 1.328744118, 1.42635443],
    ]
    assert_allclose(table.iloc[[0, 130, 188]], expected, rtol=1e-6)


def test_weights_match_r_at_a_mean_of_one(births):
    table = analysis.influence(analysis.fit("bwt ~ age + lwt + smoke", births.assign(w=births["lwt"]), weights="w"))
    expected = [[0.0340448988, 0.012486500593, -829.578259], [0.0188123906, 0.037936495234, -1975.898990]]
    assert_allclose(table.iloc[[0, 130], :3], expected, rtol=1e-7)


@pytest.mark.parametrize("outcome", ["y", "amount"])
def test_counts_give_the_values_of_one_copy(study, expand, outcome):
    counted = analysis.influence(analysis.fit(f"{outcome} ~ g + x", study, counts="copies"))
    expanded = analysis.influence(analysis.fit(f"{outcome} ~ g + x", expand(study)))
    assert_allclose(counted.loc[expanded.index], expanded, rtol=1e-6)


def test_merged_rows_each_keep_their_own_values(study):
    data = study.sample(6000, replace=True, random_state=0).reset_index(drop=True)
    table = analysis.influence(analysis.fit("y ~ g", data))
    assert_allclose(table["leverage"], 1 / data.groupby("g")["y"].transform("size"))


def test_a_row_that_alone_decides_a_coefficient_has_no_cooks_distance(study):
    study.loc[0, "g"] = "alone"
    table = analysis.influence(analysis.fit("amount ~ g + x", study))
    assert table["leverage"][0] == pytest.approx(1)
    assert list(table.index[table["cooks_distance"].isna()]) == [0]


def test_separated_rows_have_no_pull_on_the_rest(study):
    study.loc[study["g"] == "c", "y"] = 0
    table, rest = (analysis.influence(analysis.fit("y ~ g + x", each)) for each in (study, study.query("g != 'c'")))
    assert (table[study["g"] == "c"] == 0).all(axis=None)
    assert_allclose(table.loc[rest.index, "leverage"], rest["leverage"], rtol=1e-6)


def test_partitions_give_a_stated_sample(study):
    table = residuals(analysis.fit("y ~ g + x", dd.from_pandas(study, npartitions=4)), 100)
    assert table.attrs["sample"] == len(table) == 100
    assert_allclose(table, residuals(analysis.fit("y ~ g + x", study)).loc[table.index], rtol=1e-6)


def test_binned_residuals_are_group_means(study):
    model = analysis.fit("y ~ x", study)
    frame = pd.DataFrame({"fitted": model.predict(), "residual": study["y"] - model.predict()})
    expected = frame.groupby(pd.qcut(frame["fitted"], 20), observed=True).mean()
    assert_allclose(binned_residuals(model)[["fitted", "residual"]], expected)


def test_binned_residuals_of_each_outcome_sum_to_zero(study):
    table = binned_residuals(analysis.fit("grade ~ x", study, family="multinomial"))
    assert_allclose((table["residual"] * table["n"]).groupby("outcome").sum(), np.zeros(4), atol=1e-7)
