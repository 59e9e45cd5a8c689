import sys
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from analysis.errors import AnalysisError, AnalysisWarning
from analysis.reading import query_names, select_rows


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "age": [20, 40, np.nan, 60],
            "home town": ["Seoul", None, "Seoul", "A&B"],
            "visit": pd.to_datetime(["2024-01-31", "2024-10-01", None, "2024-02-01"]),
            "smokes": pd.array([True, False, None, False]),
            "나이": np.array([100, 1, 1, 1], "int8"),
        }
    )


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "query, rows",
    [
        ("age != 20", [1, 3]),
        ("not age > 30", [0]),
        ("~(age > 30) | `home town` == 'A&B'", [0, 3]),
        ("age > 50 or `home town` == 'Seoul'", [0, 2, 3]),
        ("`home town` not in ['Seoul']", [3]),
        ("`home town`.str.contains('s', case=False)", [0, 2]),
        ("age.isna()", [2]),
        ("20 < age <= 40", [1]),
        ("abs(age - 40) < 1", [1]),
        ("not smokes", [1, 3]),
        ("visit > '2024-2-1'", [1]),
        ("visit == '2024-01-31'", [0]),
        ("visit in ['2024-01-31', '2024-02-01']", [0, 3]),
        ("visit.dt.month != 1", [1, 3]),
        ("나이 * 2 > 150", [0]),
    ],
)
def test_rows_are_chosen_as_in_sql(people, query, rows, lazy):
    chosen = select_rows(dd.from_pandas(people, npartitions=2), query).compute() if lazy else select_rows(people, query)
    assert chosen.index.tolist() == rows


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "query, message",
    [
        ("age >", "Cannot understand"),
        ("age = 20", "=="),
        ("agee > 1", "Did you mean 'age'"),
        ("age + 1", "true or false"),
        ("age != '20'", "needs no quotes"),
        ("`home town` != 1", "holds text"),
        ("visit > '01/02/2024'", "year first"),
        ("visit > 2024-10-11", "in quotes"),
        ("age > 100", "No rows"),
        ("", "query"),
    ],
)
def test_a_bad_query_is_one_clear_error(people, query, message, lazy):
    with pytest.raises(AnalysisError, match=message):
        select_rows(dd.from_pandas(people, npartitions=2) if lazy else people, query)


def test_a_value_that_no_row_holds_is_pointed_out(people):
    with pytest.warns(AnalysisWarning, match="Did you mean 'Seoul'"):
        select_rows(people, "`home town` != 'Seol'")


def test_an_unusable_column_is_refused_and_stays_so(read):
    frame = read("day,n\n01/02/2024,1\n03/04/2024,2\n")
    with pytest.raises(AnalysisError, match="dayfirst="):
        select_rows(select_rows(frame, "n > 1"), "day > '2024-01-01'")


def test_names_leave_out_text_functions_and_methods():
    assert query_names("abs(x) > 1e3 and `a b`.isin(['y', \"`z`\"]) or not 도시") == ["x", "a b", "도시"]


@pytest.mark.parametrize("lazy", [False, True])
def test_the_warning_filters_are_left_alone(people, monkeypatch, lazy):
    """They are global, so a thread that changes them for a while can leave them changed for good."""
    callers = []
    enter = warnings.catch_warnings.__enter__

    def spy(self):
        callers.append(sys._getframe(1).f_globals["__name__"])
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", spy)
    query = r"log(age - 30) > 0 or `home town`.str.contains('\w&')"
    chosen = select_rows(dd.from_pandas(people, npartitions=2), query).compute() if lazy else select_rows(people, query)
    assert chosen.index.tolist() == [1, 3]
    assert not [name for name in callers if name.startswith("analysis")]
