"""A formula means what its author plainly meant, or is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import analysis
from tests.support import assert_right_or_refused, close, grouped, least_squares, newton, people, run, without_complaint

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

OTHER_ROWS = r"(?i)\blag|(other|previous|neighbouring) rows?|order of the rows"


def pressures():
    data = people(1)
    data["pre"] = 140 + 10 * data.x + 8 * data.arm
    return data.assign(post=data.pre - 5 * data.arm + 4 * data.z)


def symptoms():
    rng = np.random.default_rng(20)
    data = pd.DataFrame(rng.random((600, 3)) < 0.4, columns=["cough", "fever", "rash"])
    return data.assign(y=rng.binomial(1, expit(-1.5 + 0.9 * data.sum(axis=1))))


def stays():
    """Stays of a known length, many of which span the night on which the clocks go forward."""
    start = pd.Series(pd.date_range("2021-03-27", periods=200, freq="10min", tz="Europe/Berlin"))
    hours = np.arange(200) * 7 % 40
    end = start + pd.to_timedelta(hours, unit="h")
    return pd.DataFrame({"start": start, "end": end, "hours": hours, "cost": hours + np.sin(np.arange(200))})


class TestArithmetic:
    def test_difference_left_of_the_tilde_is_the_outcome(self):
        data = pressures()
        expected = least_squares(data.post - data.pre, data.arm)
        assert_right_or_refused(
            lambda: analysis.fit("post - pre ~ arm", data), lambda model: close(model.params, expected), r"I\("
        )

    @pytest.mark.parametrize("formula", ["y ~ age + age**2 + arm", "y ~ age + age*age + arm"])
    def test_square_without_i_does_not_vanish(self, formula):
        data = people(4)
        _, risk = newton(data.y, data.age, data.age**2, data.arm)
        assert_right_or_refused(lambda: analysis.fit(formula, data), lambda model: close(model.predict(), risk), r"I\(")

    def test_sum_of_booleans_is_a_count(self):
        data = symptoms()
        expected, _ = newton(data.y, data[["cough", "fever", "rash"]].sum(axis=1))
        assert_right_or_refused(
            lambda: analysis.fit("y ~ I(cough + fever + rash)", data),
            lambda model: close(model.params, expected),
            r"(?i)true|boolean",
        )

    def test_term_that_handles_missing_values_sees_them(self):
        data = people(31)
        data["x"] = data.x.mask(data.index % 8 == 0)
        _, risk = newton(data.y, data.x.fillna(0), data.x.isna())
        assert_right_or_refused(
            lambda: analysis.fit("y ~ x.fillna(0) + x.isna()", data),
            lambda model: close(model.predict(), risk),
            r"(?s)(?=.*(isna|fillna))(?=.*missing)",
        )


class TestNames:
    def test_hyphenated_column_is_not_swapped_for_another(self):
        data = people(6)
        data["age-group"] = np.where((data.age - 50).abs() > 15, "outer", "middle")
        _, risk = newton(data.y, data["age-group"] == "outer")
        assert_right_or_refused(
            lambda: analysis.fit("y ~ age-group", data),
            lambda model: close(model.predict(), risk),
            r"`age-group`|Q\(.age-group",
        )

    def test_name_in_backticks_is_a_column_and_is_shown_without_them(self):
        data = people(7).rename(columns={"x": "monthly fee", "y": "left us?"})
        data["plan-type"] = data.arm.map({0: "basic", 1: "plus"})
        expected, risk = newton(data["left us?"], data.arm, data["monthly fee"])
        model = analysis.fit("`left us?` ~ `plan-type` + `monthly fee`", data)
        assert close(model.params[["Intercept", "plan-type[T.plus]", "monthly fee"]], expected)
        assert close(model.predict(data.head()), risk[:5])
        assert set(analysis.marginal_effects(model).index.get_level_values("variable")) == {"plan-type", "monthly fee"}

    def test_backticks_and_the_dot_reach_the_command_line(self, tmp_path):
        data = people(8)[["y", "x", "z"]].rename(columns={"x": "monthly fee", "z": "case no"})
        data.to_csv(tmp_path / "data.csv", index=False)
        done = run(tmp_path, "fit", "data.csv", "y ~ . - `case no`", "--json")
        assert done.returncode == 0, done.stderr
        found = {term: row["estimate"] for term, row in json.loads(done.stdout)["coefficients"].items()}
        assert list(found) == ["Intercept", "monthly fee"]
        assert close(list(found.values()), newton(data.y, data["monthly fee"])[0])

    def test_dot_is_every_column_that_nothing_else_names(self):
        data = people(9).drop(columns="z").assign(id=range(600), copies=np.arange(600) % 3 + 1)
        rows = data.loc[data.index.repeat(data.copies)]
        model = analysis.fit("y ~ . - id", data, counts="copies")
        assert set(model.params.index) == {"Intercept", "age", "x", "arm"}
        assert close(model.params[["Intercept", "age", "x", "arm"]], newton(rows.y, rows.age, rows.x, rows.arm)[0])

    def test_column_named_intercept_is_fitted_or_explained(self):
        data = grouped("Intercept", {"p": 0.2, "q": 0.4, "r": 0.5})
        assert_right_or_refused(
            lambda: analysis.fit("y ~ Intercept", data),
            lambda model: close(model.predict(), np.repeat([0.2, 0.4, 0.5], 100)),
            r"(?is)^(?!.*AssertionError)(?=.*Intercept)(?=.*(rename|another name|Q\(|`))",
        )

    def test_columns_with_two_levels_of_names_do_not_crash(self):
        data = people(10)
        expected, _ = newton(data.y, data.x)
        data.columns = pd.MultiIndex.from_product([data.columns, ["mean"]])  # as from groupby().agg(["mean"])
        assert_right_or_refused(
            lambda: analysis.fit("y ~ x", data),
            lambda model: close(model.params, expected),
            r"(?i)multiindex|levels|flatten",
        )

    def test_column_named_by_an_integer_can_be_reported(self):
        data = people(11).rename(columns={"x": 0})
        assert "## Summary" in analysis.report(analysis.fit("y ~ arm + Q(0)", data))


class TestLevels:
    def test_trend_does_not_follow_the_alphabet(self):
        data = grouped("dose", {"low": 0.2, "medium": 0.4, "high": 0.6})
        assert_right_or_refused(
            lambda: analysis.fit("y ~ C(dose, Poly)", data),
            lambda model: close(model.params.iloc[1], (logit(0.6) - logit(0.2)) / np.sqrt(2)),
            r"(?i)\border|alphabet",
        )

    def test_number_names_the_level_that_is_spelt_like_it(self):
        data = grouped("ward", {"1": 0.2, "2": 0.3, "3": 0.5, "4+": 0.6})
        assert_right_or_refused(
            lambda: analysis.fit("y ~ C(ward, Treatment(2))", data),
            lambda model: close(model.params["Intercept"], logit(0.3)),
            r"""['"]2['"]""",
        )

    def test_fit_with_a_reference_level_can_be_pickled(self):
        data = grouped("plan", {"monthly": 0.5, "one year": 0.3, "two years": 0.1})
        model = pickle.loads(pickle.dumps(analysis.fit("y ~ plan", data, reference={"plan": "two years"})))
        assert close(model.params["Intercept"], logit(0.1))
        assert close(model.predict(data.iloc[::100]), [0.5, 0.3, 0.1])


class TestOtherRows:
    def test_lag_is_of_the_previous_row_when_an_outcome_is_missing(self):
        data = people(12)
        data["sales"] = (2 * data.x.shift(1) + 0.1 * data.z).mask(data.index % 5 == 0)
        kept = data.assign(lag=data.x.shift(1)).dropna()
        assert_right_or_refused(
            lambda: analysis.fit("sales ~ x.shift(1)", data),
            lambda model: close(model.params, least_squares(kept.sales, kept.lag)),
            OTHER_ROWS,
        )

    def test_lag_beside_a_learnt_transform_loses_one_row(self):
        data = people(13)
        slopes = least_squares(data.z[1:], data.x[:-1], data.age[1:])[1:]
        assert_right_or_refused(
            lambda: analysis.fit("z ~ x.shift(1) + center(age)", data),
            lambda model: model.nobs == 599 and close(model.params.iloc[1:], slopes),
            OTHER_ROWS,
        )

    def test_index_in_a_formula_is_that_of_the_data(self):
        data = people(14).set_axis(1400 + 3 * np.arange(600))
        data["height"] = 0.5 * data.index + data.z
        assert_right_or_refused(
            lambda: analysis.fit("height ~ x.index", data),
            lambda model: close(model.params, least_squares(data.height, data.index)),
            r"(?s)(?=.*index)(?=.*column)",
        )

    def test_number_of_rows_is_not_counted_again_when_predicting(self):
        data = people(15)
        _, risk = newton(data.y, data.x)
        assert_right_or_refused(
            lambda: analysis.fit("y ~ I(x / x.size)", data).predict(data.head(4)),
            lambda predicted: close(predicted, risk[:4]),
            rf"{OTHER_ROWS}|number of rows",
        )


class TestTimeZones:
    @pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC"])
    def test_duration_is_the_time_that_elapsed(self, zone):
        data = stays()
        data["start"] = data.start.dt.tz_convert(zone)
        assert_right_or_refused(
            lambda: analysis.fit("cost ~ I((end - start).dt.total_seconds() / 3600)", data),
            lambda model: close(model.params, least_squares(data.cost, data.hours)),
            r"(?i)\bzone|timezone",
        )

    def test_same_instants_in_another_zone_predict_the_same(self):
        data = stays()
        moved = data.assign(end=data.end.dt.tz_convert("Asia/Seoul"))
        hours = (data.end - data.end.min()).dt.total_seconds() / 3600
        intercept, slope = least_squares(data.cost, hours)
        assert_right_or_refused(
            lambda: analysis.fit("cost ~ I((end - end.min()).dt.total_seconds() / 3600)", data).predict(moved),
            lambda predicted: close(predicted, intercept + slope * hours),
            r"(?i)\bzone|timezone",
        )


class TestSoundUse:
    def test_power_of_a_sum_gives_the_interactions(self):
        data = people(40).rename(columns={"x": "a", "z": "b", "arm": "c"})
        _, risk = newton(data.y, data.a, data.b, data.c, data.a * data.b, data.a * data.c, data.b * data.c)
        assert close(without_complaint(lambda: analysis.fit("y ~ (a + b + c)**2", data)).predict(), risk)

    def test_minus_one_removes_the_intercept(self):
        data = people(41)
        model = without_complaint(lambda: analysis.fit("z ~ x - 1", data))
        assert close(model.params, [data.x @ data.z / (data.x @ data.x)])

    def test_minus_removes_a_term(self):
        data = people(42).rename(columns={"x": "a", "arm": "b"})
        model = without_complaint(lambda: analysis.fit("y ~ a*b - a:b", data))
        assert close(model.params, newton(data.y, data.a, data.b)[0])

    def test_arithmetic_inside_i_is_taken_as_written(self):
        data = pressures()
        model = without_complaint(lambda: analysis.fit("I(post - pre) ~ arm + age + I(age**2)", data))
        assert close(model.params, least_squares(data.post - data.pre, data.arm, data.age, data.age**2))

    def test_either_of_two_booleans_is_no_count(self):
        data = symptoms()
        model = without_complaint(lambda: analysis.fit("y ~ I(cough | fever)", data))
        assert close(model.params, newton(data.y, data.cough | data.fever)[0])

    def test_q_quotes_a_name(self):
        data = people(43).rename(columns={"x": "age-adjusted score"})
        model = without_complaint(lambda: analysis.fit("y ~ Q('age-adjusted score')", data))
        assert close(model.params, newton(data.y, data["age-adjusted score"])[0])

    def test_trend_follows_an_ordered_categorical(self):
        data = grouped("dose", {"low": 0.2, "medium": 0.4, "high": 0.6})
        data["dose"] = pd.Categorical(data.dose, ["low", "medium", "high"], ordered=True)
        model = without_complaint(lambda: analysis.fit("y ~ C(dose, Poly)", data))
        assert close(model.params.iloc[1], (logit(0.6) - logit(0.2)) / np.sqrt(2))

    def test_number_names_a_level_that_is_a_number(self):
        data = grouped("ward", {1: 0.2, 2: 0.3, 3: 0.5})
        model = without_complaint(lambda: analysis.fit("y ~ C(ward, Treatment(2))", data))
        assert close(model.params["Intercept"], logit(0.3))
