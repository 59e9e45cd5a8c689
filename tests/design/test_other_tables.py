"""Tables of other libraries, blank text, and fits in threads."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import logit

import analysis
from tests.support import assert_right_or_refused, close, grouped, newton, people


class TestBlanks:
    def test_blank_text_is_no_level(self):
        data = grouped("smoker", {"no": 0.2, "yes": 0.4, "": 0.5})
        assert_right_or_refused(
            lambda: analysis.fit("y ~ smoker", data),
            lambda model: close(model.params, [logit(0.2), logit(0.4) - logit(0.2)]),
            r"(?i)blank|empty",
        )


class TestOtherTables:
    def test_arrow_boolean_with_a_missing_value_loses_that_row(self):
        data = people(19)
        expected, _ = newton(data.y[1:], data.arm[1:])
        data["treated"] = pd.array([None, *(data.arm[1:] == 1)], dtype="bool[pyarrow]")
        assert close(analysis.fit("y ~ treated", data).params, expected)

    @pytest.mark.parametrize("library", ["polars", "pyarrow"])
    def test_table_of_another_library_serves_wherever_data_are_taken(self, library):
        make = pl.DataFrame if library == "polars" else pa.table
        data = people(20)
        expected, risk = newton(data.y[1:], data.arm[1:], data.x[1:])
        drug = data.arm.map({0: "no", 1: "yes"})
        table = make({"y": data.y.tolist(), "drug": drug.tolist(), "x": [None, *data.x[1:]]})
        model = analysis.fit("y ~ drug + x", table)
        assert close(model.params, expected)
        assert close(model.predict(table), [np.nan, *risk])
        assert close(analysis.performance(model, data=table).estimate["brier"], np.mean((data.y[1:] - risk) ** 2))


class TestThreads:
    def test_warnings_still_arrive_after_work_in_threads(self):
        data, separated = people(21, n=200), grouped("ward", {"a": 0.3, "b": 0})

        def job(_):
            return analysis.fit("y ~ arm + np.log(age)", data[data.age > 21])

        for _ in range(5):  # a race, so several tries
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(job, range(24)))
                caught.clear()
                analysis.fit("y ~ ward", separated)
            assert any(each.category is analysis.AnalysisWarning for each in caught)
