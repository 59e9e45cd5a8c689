"""Table 1 of a DataFrame, before any model."""

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import analysis
from analysis import AnalysisError, AnalysisWarning, describe


def test_complete_data_give_the_table_of_a_fit(births):
    of_fit = describe(analysis.fit("low ~ smoke + race + age", births), by="smoke")
    of_data = describe(model=births, by="smoke", columns=["race", "age", "low"])
    assert_frame_equal(of_data, of_fit)
    assert of_data.attrs == of_fit.attrs


def test_each_variable_is_described_among_the_rows_that_have_it(dataset):
    data = dataset("survival", "pbc")
    table = describe(data, by="trt", columns=["chol", "sex"])
    randomised = data.dropna(subset="trt")
    assert table.iloc[0, :4].tolist() == [312, 158, 154, 106]
    by_arm = randomised.groupby("trt")["chol"]
    for statistic, expected in {"mean": by_arm.mean(), "sd": by_arm.std(), "q1": by_arm.quantile(0.25)}.items():
        assert table.loc[("chol", "", statistic)].iloc[1:3].tolist() == pytest.approx(expected.tolist())
    assert table.loc[("chol", "", "mean"), "missing"] == randomised["chol"].isna().sum() == 28
    assert table.loc[("sex", "f", "percent"), "overall"] == pytest.approx(100 * (randomised["sex"] == "f").mean())


@given(st.lists(st.integers(1, 4), min_size=6, max_size=6), st.randoms())
def test_a_subject_counts_once_however_many_rows_it_has(visits, random):
    subjects = pd.DataFrame({"id": list("abcdef"), "arm": list("xxxyyy"), "age": [30, 41, 52, 20, np.nan, 70]})
    rows = np.repeat(range(6), visits).tolist()
    random.shuffle(rows)
    visited = subjects.iloc[rows].copy()
    visited.loc[visited["id"].duplicated().to_numpy(), "age"] = np.nan  # It is recorded at one visit only.
    assert_frame_equal(describe(visited, "arm", subject="id"), describe(subjects, "arm", columns=["age"]))


def test_what_cannot_be_described_is_left_out_with_a_warning():
    data = pd.DataFrame(
        {"name": [f"p{n}" for n in range(30)], "day": pd.date_range("2020", periods=30), "x": range(30)}
    )
    with pytest.warns(AnalysisWarning, match="'name'.*'day'"):
        table = describe(data)
    assert set(table.index.get_level_values("variable")) == {"", "x"}


def test_a_group_without_values_has_no_numbers():
    table = describe(pd.DataFrame({"arm": list("aabb"), "x": [2, 4, None, None]}), "arm")
    assert table.loc[("x", "", "mean"), "arm = a"] == 3
    assert table["arm = b"].iloc[1:].isna().all()


def test_polars_gives_the_same(births):
    data = births[["smoke", "age"]]
    assert_frame_equal(describe(polars.from_pandas(data), "smoke"), describe(data, "smoke"))


def test_columns_choose_among_the_variables_of_a_fit(births):
    model = analysis.fit("low ~ race + age", births)
    assert describe(model, columns=["age"]).index.get_level_values("variable").unique().tolist() == ["", "age"]
    with pytest.raises(AnalysisError, match="'lwt'"):
        describe(model, columns=["lwt"])
    with pytest.raises(AnalysisError, match="for a DataFrame"):
        describe(model, subject="id")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "smok"}, "Did you mean 'smoke'"),
        ({"by": "bwt"}, "'bwt' has 131 values"),
        ({"by": ["smoke", "race"]}, "one column"),
        ({"columns": ["weight"]}, "no column 'weight'"),
        ({"subject": "race", "columns": ["age"]}, "'age' varies within a subject"),
        ({"subject": "gaps"}, "'gaps' is missing in 1 row"),
        ({"columns": ["infinite"]}, "infinite value"),
    ],
)
def test_bad_input_is_refused(births, options, cause):
    data = births.assign(gaps=[None, *range(188)], infinite=np.inf)
    with pytest.raises(AnalysisError, match=cause):
        describe(data, **options)
