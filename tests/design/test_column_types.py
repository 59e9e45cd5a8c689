"""A column means the same in every type that can hold it, in new data, and across partitions."""

import datetime
import decimal
import pickle
import threading
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import analysis
from analysis.errors import silenced, warn
from tests.support import close, least_squares, newton, people

ORDER = ["low", "medium", "high"]


def shifts(zone="America/New_York"):
    """Shifts around the night on which the clocks go back, and one hour comes twice."""
    start = pd.Series(pd.date_range("2022-11-05 12:00", periods=150, freq="13min", tz=zone))
    hours = np.arange(150) * 5 % 17
    end = start + pd.to_timedelta(hours, unit="h")
    return pd.DataFrame({"start": start, "end": end, "hours": hours, "pay": hours + np.cos(np.arange(150))})


class TestTimeZones:
    @pytest.mark.parametrize(
        "convert",
        [
            lambda data: data,
            lambda data: data.assign(end=data.end.dt.tz_convert("Asia/Kolkata")),
            lambda data: data.astype({"start": object, "end": object}),
            lambda data: data.assign(end=[datetime.datetime.fromisoformat(each.isoformat()) for each in data.end]),
            lambda data: dd.from_pandas(data, 3),
            pa.Table.from_pandas,
            pl.from_pandas,
        ],
    )
    def test_duration(self, convert):
        data = shifts()
        model = analysis.fit("pay ~ I((end - start) / pd.Timedelta(hours=1))", convert(data))
        assert close(model.params, least_squares(data.pay, data.hours))

    def test_the_hour_is_that_of_the_fitted_zone(self):
        data = shifts()
        model = pickle.loads(pickle.dumps(analysis.fit("pay ~ start.dt.hour", data)))
        intercept, slope = least_squares(data.pay, data.start.dt.hour)
        moved = data.assign(start=data.start.dt.tz_convert("UTC"))
        assert close(model.predict(moved), intercept + slope * data.start.dt.hour)

    def test_a_term_can_change_the_zone(self):
        data = shifts()
        model = analysis.fit("pay ~ start.dt.tz_convert('Asia/Seoul').dt.hour", data)
        assert close(model.params, least_squares(data.pay, data.start.dt.tz_convert("Asia/Seoul").dt.hour))

    def test_days_as_levels_keep_their_local_names(self):
        data = shifts("Asia/Seoul").assign(day=lambda frame: frame.start.dt.normalize())
        model = analysis.fit("pay ~ C(day)", data)
        assert "2022-11-06 00:00" in model.params.index[1]
        assert close(analysis.level_means(model, "C(day)").estimate, data.groupby("day").pay.mean())

    def test_new_times_without_a_zone_are_refused(self):
        data = shifts()
        model = analysis.fit("pay ~ start.dt.hour", data)
        with pytest.raises(analysis.AnalysisError, match="time zone"):
            model.predict(data.assign(start=data.start.dt.tz_localize(None)))


class TestBlanks:
    @pytest.mark.parametrize("blank", ["", " ", "\t", "\xa0", "\u3000"], ids=ascii)
    @pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())], ids=str)
    def test_blank_is_missing(self, blank, dtype):
        data = people(1)
        data["g"] = data.arm.map({0: "a", 1: "b"}).mask(data.index < 50, blank).astype(dtype)
        model = analysis.fit("y ~ g", data)
        assert close(model.params, newton(data.y[50:], data.arm[50:])[0])
        assert np.isnan(model.predict(data[:50])).all()

    def test_blank_outcome_is_no_third_category(self):
        data = people(2)
        data["ill"] = data.y.map({0: "no", 1: "yes"}).mask(data.index < 50, "")
        assert close(analysis.fit("ill ~ x", data).params, newton(data.y[50:], data.x[50:])[0])

    def test_blanks_are_not_one_cluster(self):
        data = people(3).assign(site=lambda frame: frame.age.astype(str).mask(frame.index < 50, ""))
        assert close(
            analysis.fit("y ~ x", data, cluster="site").bse, analysis.fit("y ~ x", data[50:], cluster="age").bse
        )

    def test_blanks_among_numbers_leave_them_numbers(self):
        data = people(4)
        data["dose"] = (data.age // 20).astype(object).mask(data.index < 50, "")
        assert close(analysis.fit("y ~ dose", data).params, newton(data.y[50:], data.age[50:] // 20)[0])

    def test_a_box_that_is_ticked_or_blank(self):
        data = people(5).assign(ticked=lambda frame: frame.arm.map({0: "", 1: "yes"}))
        with pytest.raises(analysis.AnalysisError, match="blank"):
            analysis.fit("y ~ ticked", data)


def graded():
    data = people(6)
    return data.assign(grade=pd.cut(data.x + data.z, [-9, -0.5, 0.5, 9], labels=ORDER))


def in_parts(data, first_levels, second_levels):
    """The rows as two partitions, each of which has only its own levels among its categories."""
    in_first = data.grade.isin(first_levels) & (~data.grade.isin(second_levels) | (data.index % 2 == 0))
    return [
        part.assign(grade=part.grade.cat.set_categories(levels))
        for part, levels in [(data[in_first], first_levels), (data[~in_first], second_levels)]
    ]


def lazily(parts):
    return dd.from_map(lambda part: part, parts, meta=parts[0][:0], enforce_metadata=False)


class TestOrderedCategories:
    @pytest.mark.parametrize(
        "formula", ["grade ~ x", "y ~ C(grade, Poly)", "y ~ grade", "y ~ grade.cat.codes", "y ~ I(grade > 'low')"]
    )
    def test_partitions_that_each_lack_a_level(self, formula):
        data = graded()
        found = analysis.fit(formula, lazily(in_parts(data, ORDER[1:], ORDER[:2]))).params
        pd.testing.assert_series_equal(found, analysis.fit(formula, data).params, rtol=1e-6)

    def test_parquet_files_that_each_lack_a_level(self, tmp_path):
        data = graded()
        for number, part in enumerate(in_parts(data, ORDER[1:], ORDER[:2])):
            part.to_parquet(tmp_path / f"{number}.parquet", index=False)
        for table in (dd.read_parquet(tmp_path), analysis.reading.read_partitions(tmp_path, ["grade", "x"])):
            assert close(analysis.fit("grade ~ x", table).params, analysis.fit("grade ~ x", data).params)

    @pytest.mark.parametrize("levels", [(["low", "medium"], ["low", "high"]), (ORDER, ORDER[::-1])])
    def test_partitions_that_do_not_settle_the_order(self, levels):
        data = graded()
        table = lazily(in_parts(data, *levels))
        with pytest.raises(analysis.AnalysisError, match="order="):
            analysis.fit("grade ~ x", table)
        assert close(analysis.fit("grade ~ x", table, order=ORDER).params, analysis.fit("grade ~ x", data).params)

    @pytest.mark.parametrize("term", ["grade.cat.codes", "I(grade > 'low')"])
    @pytest.mark.parametrize("dtype", [object, pd.CategoricalDtype(sorted(ORDER))], ids=["text", "sorted"])
    def test_new_data_follow_the_fitted_order(self, term, dtype):
        data = graded()
        model = analysis.fit(f"y ~ {term}", data)
        assert close(model.predict(data.astype({"grade": object}).astype({"grade": dtype})), model.predict())


@pytest.mark.parametrize(
    "term",
    [
        "C(grade, Treatment('high'))",
        "C(grade, Treatment(reference=-1))",
        "C(grade, Treatment())",
        "C(grade, Sum('low'))",
        "C(grade, Poly([1, 2, 5]))",
        "C(grade, Helmert())",
        "C(grade, Diff())",
        "C(grade, ContrastMatrix([[1, 0], [0, 1], [0, 0]], ['a', 'b']))",
    ],
)
def test_every_coding_can_be_pickled(term):
    data = graded()
    model = pickle.loads(pickle.dumps(analysis.fit(f"y ~ {term}", data)))
    assert close(model.predict(data), data.groupby("grade", observed=True).y.transform("mean"))


class TestArrowAndPolars:
    @pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
    @pytest.mark.parametrize(
        "value",
        [bool, int, float, decimal.Decimal, lambda arm: "ab"[arm]],
        ids=["bool", "int", "float", "decimal", "text"],
    )
    def test_each_type_with_a_missing_value(self, make, value):
        data = people(7)
        table = make({"y": data.y.tolist(), "g": [None, *map(value, data.arm[1:].tolist())], "unused": [[1]] * 600})
        assert close(analysis.fit("y ~ g", table).params, newton(data.y[1:], data.arm[1:])[0])

    def test_boolean_outcome_with_a_missing_value(self):
        data = people(8)
        data["ill"] = pd.array([None, *(data.y[1:] == 1)], dtype="bool[pyarrow]")
        assert close(analysis.fit("ill ~ x", data).params, newton(data.y[1:], data.x[1:])[0])

    def test_dates(self):
        days = np.arange(40)
        table = pl.DataFrame(
            {"y": np.sin(days), "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(j)) for j in days]}
        )
        assert close(analysis.fit("y ~ I((day - day.min()).dt.days)", table).params, least_squares(np.sin(days), days))

    @pytest.mark.parametrize(
        "convert",
        [
            pa.Table.from_pandas,
            lambda data: pl.from_pandas(data.astype({"grade": str})).cast({"grade": pl.Enum(ORDER)}),
            lambda data: pa.Table.from_pandas(data).to_pandas(types_mapper=pd.ArrowDtype),
        ],
    )
    def test_an_order_is_kept(self, convert):
        data = graded()
        assert close(analysis.fit("grade ~ x", convert(data)).params, analysis.fit("grade ~ x", data).params)

    def test_the_reference_of_a_polars_categorical_is_not_its_first_row(self):
        table = pl.DataFrame({"g": ["b", "a"] * 10, "y": np.arange(20.0)}).cast({"g": pl.Categorical})
        assert list(analysis.fit("y ~ g", table).params.index) == ["Intercept", "g[T.b]"]

    @pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
    def test_every_question_that_takes_data(self, convert):
        data, new = people(9), people(10)
        model = analysis.fit("y ~ . - z", convert(data))
        for question in (analysis.predictions, analysis.roc_curve, analysis.calibration_curve):
            pd.testing.assert_frame_equal(question(model, convert(new)), question(model, new))
        assert close(analysis.recalibrate(model, convert(new)).params, analysis.recalibrate(model, new).params)
        assert close(analysis.two_by_two(convert(data), "y", "arm"), analysis.two_by_two(data, "y", "arm"))
        numeric = analysis.fit("z ~ x", data)
        reports = [analysis.report(numeric, purpose="predict", test_data=each) for each in (convert(new), new)]
        assert reports[0] == reports[1]
        reports = [analysis.report(model, purpose="predict", test_data=each) for each in (convert(new), new)]
        assert reports[0] == reports[1]

    def test_lazy_frame(self):
        with pytest.raises(analysis.AnalysisError, match="collect"):
            analysis.fit("y ~ x", pl.from_pandas(people(11)).lazy())


class TestWarningFilters:
    def test_a_term_runs_under_the_users_own_filters(self):
        seen = []

        def spy(x):
            seen.append(list(warnings.filters))
            return x

        analysis.fit("y ~ spy(x)", people(12))
        assert seen
        assert all(filters == warnings.filters for filters in seen)

    def test_silence_covers_only_its_own_thread_and_other_libraries(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            before = list(warnings.filters)
            with silenced():
                warnings.warn("a library's", stacklevel=1)
                warn("ours")
                other = threading.Thread(target=warnings.warn, args=["another thread's"])
                other.start()
                other.join()
            assert warnings.filters == before
        assert [str(each.message) for each in caught] == ["ours", "another thread's"]
