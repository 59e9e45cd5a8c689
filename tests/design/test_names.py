"""Backticks, the dot, and columns with awkward names, in Python and on the command line."""

import json
import pickle
import unicodedata

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.cli import main
from tests.support import close, least_squares, newton, people


def korean():
    data = people(3)
    data["arm"] = data.arm.map({0: "기본", 1: "고급"})
    return data.rename(
        columns={"y": "해지 여부", "x": "월 요금", "arm": "요금 종류", "age": "나이(세)", "z": "고객 번호"}
    )


class TestBackticks:
    @pytest.mark.parametrize(
        "name", ["it's", 'say "no"', "a~b", "# of visits", "%", "class", "two\nlines", " x ", "a\\b", "{0}", ".", "1"]
    )
    def test_any_name_can_be_quoted(self, name):
        data = people(1).rename(columns={"x": name})
        model = analysis.fit(f"y ~ `{name}` + I(`{name}`**2)", data)
        assert list(model.params.index) == ["Intercept", name, f"I({name} ** 2)"]
        assert close(model.params, newton(data.y, data[name], data[name] ** 2)[0])

    def test_a_backtick_in_a_string_is_text(self):
        data = people(2).assign(g=lambda frame: frame.arm.map({0: "`a`", 1: "b"}))
        assert close(analysis.fit("y ~ I(g == '`a`')", data).params, newton(data.y, 1 - data.arm)[0])

    def test_a_name_in_backticks_is_never_the_callers(self):
        weight = np.arange(600)  # noqa: F841
        with pytest.raises(analysis.AnalysisError, match="no column 'weight'"):
            analysis.fit("y ~ `weight`", people(2))

    def test_a_backtick_that_is_not_closed(self):
        with pytest.raises(analysis.AnalysisError, match="`월 요금`"):
            analysis.fit("`해지 여부` ~ `월 요금", korean())

    def test_decomposed_hangul_finds_the_composed_name(self):
        data = korean().rename(columns=lambda name: unicodedata.normalize("NFD", name))
        assert analysis.fit("`해지 여부` ~ `월 요금`", data).nobs == 600

    def test_two_factors_are_never_shown_alike(self):
        data = people(2).assign(**{"x + z": np.arange(600)})
        with pytest.raises(analysis.AnalysisError, match="both be shown"):
            analysis.fit("y ~ I(`x + z`) + I(x+z)", data)

    def test_the_outcome_in_another_spelling_is_no_predictor(self):
        with pytest.raises(analysis.AnalysisError, match="both sides"):
            analysis.fit("z ~ Q('z') + x", people(2))

    def test_every_question_takes_the_bare_name(self):
        formula = "`해지 여부` ~ C(`요금 종류`) * `월 요금` + np.log(`나이(세)`)"
        model = pickle.loads(pickle.dumps(analysis.fit(formula, korean(), reference={"요금 종류": "기본"})))
        plain = analysis.fit("y ~ C(arm) * x + np.log(age)", people(3))
        assert close(model.params, plain.params)
        assert close(analysis.risk_effects(model, "요금 종류").estimate, analysis.risk_effects(plain, "arm").estimate)
        assert close(analysis.anova(model, "월 요금").p_value, analysis.anova(plain, "x").p_value)
        assert close(analysis.linearity_test(model, "월 요금"), analysis.linearity_test(plain, "x"))
        for text in ("월 요금 = 1", "`월 요금` = 1"):
            assert close(analysis.contrast(model, text).estimate, plain.params[["x"]] - 1)
        assert analysis.cross_check(model).status == "agrees"
        assert "logarithm of 나이." in analysis.report(model, exposure="요금 종류")  # 세 is its unit.

    def test_advice_can_be_pasted(self):
        data = people(4).assign(**{"seen on": pd.date_range("2020-01-01", periods=600)})
        with pytest.raises(analysis.AnalysisError, match=r"C\(`seen on`\.dt\.year\)"):
            analysis.fit("y ~ `seen on`", data)
        model = analysis.fit("y ~ `age group`", data.assign(**{"age group": data.age // 20}))
        assert any("C(`age group`)" in str(finding.message) for finding in model.findings)


class TestDot:
    @pytest.mark.parametrize(
        ("formula", "options", "terms"),
        [
            ("y~.", {}, "age x arm z"),
            ("y ~ .-z-age", {}, "x arm"),
            ("y ~ . - (z + age)", {}, "x arm"),
            ("y ~ . - Q('z')", {}, "age x arm"),
            ("y ~ . - age", {"cluster": "age"}, "x arm z"),
            ("y ~ .", {"weights": "age", "offset": "z"}, "x arm"),
            ("I(z - x) ~ .", {}, "age arm y"),
            ("y ~ (. - z - age)**2", {}, "x arm x:arm"),
            ("y ~ (. - z - age) * arm", {}, "x arm x:arm"),
            ("y ~ . - z - age + np.log(age)", {}, "x arm np.log(age)"),
            ("y ~ . - z - age - arm + C(arm)", {}, "x C(arm)[T.1]"),
        ],
    )
    def test_terms(self, formula, options, terms):
        assert set(analysis.fit(formula, people(5), **options).params.index) == {"Intercept", *terms.split()}

    @pytest.mark.parametrize(
        ("formula", "cause"),
        [("y ~ . - zz", "no column 'zz'"), ("y ~ . - C(arm)", "not among"), ("y ~ .^2", r"\*\*"), (". ~ x", "outcome")],
    )
    def test_slips(self, formula, cause):
        with pytest.raises(analysis.AnalysisError, match=cause):
            analysis.fit(formula, people(5))

    def test_a_column_that_is_removed_loses_no_rows_and_is_not_needed_later(self):
        data = people(6)
        model = analysis.fit("y ~ . - z", data.assign(z=np.nan))
        assert close(model.predict(data[["age", "x", "arm"]]), newton(data.y, data.age, data.x, data.arm)[1])

    def test_a_column_made_a_factor_is_not_a_number_too(self):
        data = people(6)[["y", "x", "age"]].assign(age=lambda frame: frame.age // 20)
        expected = newton(data.y, data.x, *(data.age == level for level in (2, 3, 4)))[1]
        assert close(analysis.fit("y ~ . + C(age)", data).predict(), expected)


class TestCommandLine:
    @pytest.mark.parametrize("file", ["data.csv", "data.xlsx", "data.parquet", "folder"])
    def test_dot_and_backticks(self, file, tmp_path, capsys):
        data = korean().rename(columns={"고객 번호": "Case_No"})
        (tmp_path / "folder").mkdir()
        data.to_parquet(tmp_path / "folder/1.parquet")
        data.to_parquet(tmp_path / "data.parquet")
        data.to_csv(tmp_path / "data.csv", index=False)
        data.to_excel(tmp_path / "data.xlsx", index=False)
        assert main(["fit", str(tmp_path / file), "`해지 여부` ~ . - `case no`", "--json"]) == 0
        found = json.loads(capsys.readouterr().out)["coefficients"]
        assert list(found) == ["Intercept", "요금 종류[T.기본]", "나이(세)", "월 요금"]
        expected, _ = newton(data["해지 여부"], data["요금 종류"] == "기본", data["나이(세)"], data["월 요금"])
        assert close([row["estimate"] for row in found.values()], expected)

    @pytest.mark.parametrize(("formula", "name"), [("y ~ age-x", "Age-X"), ("y ~ IL-6", "IL-6")])
    def test_hyphenated_column_that_was_not_read(self, formula, name, tmp_path, capsys):
        people(7).assign(**{name: 1}).to_csv(tmp_path / "data.csv", index=False)
        assert main(["fit", str(tmp_path / "data.csv"), formula]) == 2
        assert f"`{name}`" in capsys.readouterr().err


class TestLabels:
    @pytest.mark.parametrize(
        "formula", ["Q(4) ~ Q(1)", "`4` ~ `1`", "Q('4') ~ I(Q(1) + 0)", "`4` ~ . - Q(0) - `2` - `3`"]
    )
    def test_columns_named_by_numbers(self, formula):
        data = pd.DataFrame(people(8).to_numpy())
        model = analysis.fit(formula, data)
        intercept, slope = least_squares(data[4], data[1])
        assert close(model.predict(data[:3]), intercept + slope * data[1][:3])
        assert "## Summary" in analysis.report(model)

    @pytest.mark.parametrize("label", [2.5, ("a", "b"), None, pd.Timestamp("2020-01-01")], ids=str)
    def test_an_odd_label_of_an_unused_column_does_no_harm(self, label):
        data = people(9).set_axis(pd.Index([label, "x", "arm", "y", "z"], dtype=object, tupleize_cols=False), axis=1)
        assert close(analysis.fit("z ~ x", data).params, least_squares(data.z, data.x))

    def test_new_data_with_two_levels_of_names(self):
        data = people(10)
        model = analysis.fit("y ~ x", data)
        data.columns = pd.MultiIndex.from_product([data.columns, ["mean"]])
        for question in (model.predict, lambda new: analysis.performance(model, new)):
            with pytest.raises(analysis.AnalysisError, match="Flatten"):
                question(data)

    @pytest.mark.parametrize("formula", ["y ~ Intercept", "y ~ `Intercept`", "y ~ .", "y ~ x * z + `x:z`"])
    def test_column_named_like_another_term(self, formula):
        data = people(11).assign(**{"Intercept": np.arange(600), "x:z": np.arange(600) % 7})
        with pytest.raises(analysis.AnalysisError, match=r"Q\("):
            analysis.fit(formula, data)

    def test_column_named_like_a_level(self):
        data = people(12).assign(g=lambda frame: frame.arm.map({0: "a", 1: "b"})).rename(columns={"x": "g[T.b]"})
        with pytest.raises(analysis.AnalysisError, match=r"Q\("):
            analysis.fit("y ~ g + `g[T.b]`", data)
