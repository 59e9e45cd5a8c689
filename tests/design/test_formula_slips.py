"""What users of R, Stata and pandas type. Each formula gives the fit that they mean, or is refused with the remedy.

The expected fit is least squares on columns that pandas computes beforehand, from the whole table.
"""

import numpy as np
import pandas as pd
import pytest

import analysis
from tests.support import assert_right_or_refused, assert_right_or_warned, close, design, without_complaint

SIZE = 240


def clinic():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({name: rng.uniform(1, 9, SIZE) for name in ("y", "before", "weight", "height", "x")})
    data[["pain", "fever", "rash"]] = rng.random((SIZE, 3)) < 0.4
    data[["arm", "smoker"]] = rng.integers(0, 2, (SIZE, 2))
    data["visits"] = rng.integers(0, 6, SIZE)
    data["often"] = rng.choice(["never", "sometimes", "always"], SIZE)
    data["grade"] = rng.choice(["1", "2", "3", "unknown"], SIZE)
    data["gappy"] = data.x.mask(data.index % 7 == 0)
    data["packs"] = data.weight.where(data.smoker == 1)
    data["note"] = rng.choice(["", "late", "early"], SIZE)
    data["patient"] = np.arange(SIZE) // 4
    return data


def is_fit_on(model, y, *columns):
    """Whether the model has the rows and the fitted values of least squares on these columns."""
    x, y = design(*columns), np.asarray(y, dtype=float)
    complete = ~np.isnan(x).any(axis=1) & ~np.isnan(y)
    return close(model.predict(), x[complete] @ np.linalg.lstsq(x[complete], y[complete], rcond=None)[0])


def check(formula, data, y, columns, cause):
    assert_right_or_refused(lambda: analysis.fit(formula, data), lambda model: is_fit_on(model, y, *columns), cause)


d = clinic()


@pytest.mark.parametrize(
    ("left", "meant"),
    [
        ("y-before", d.y - d.before),
        ("(y - before)", d.y - d.before),
        ("y - 5", d.y - 5),
        ("y - 1", d.y - 1),
        ("1 - y", 1 - d.y),
        ("-y", -d.y),
        ("y + 1", d.y + 1),
        ("y / before", d.y / d.before),
        ("y * 100", d.y * 100),
        ("y**2", d.y**2),
        ("y*y", d.y**2),
        ("(y - before) / before", d.y / d.before - 1),
        ("np.log(y) - np.log(before)", np.log(d.y / d.before)),
        ("y + before", d.y + d.before),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arithmetic_left_of_the_tilde(left, meant):
    check(f"{left} ~ arm", d, meant, [d.arm], r"I\(")


ARITHMETIC = {
    "x + x**3": [d.x, d.x**3],
    "x + x:x": [d.x, d.x**2],
    "x + (x)**2": [d.x, d.x**2],
    "x + x^2": [d.x, d.x**2],
    "x**0.5": [d.x**0.5],
    "x**-1": [1 / d.x],
    "np.log(x) + np.log(x)**2": [np.log(d.x), np.log(d.x) ** 2],
    "x + arm + arm:x:x": [d.x, d.arm, d.arm * d.x**2],
    "arm*x*x": [d.x, d.arm, d.x**2, d.arm * d.x, d.arm * d.x**2],
    "x*`x`": [d.x, d.x**2],
    "x*Q('x')": [d.x, d.x**2],
    "x + (x - 5)**2": [d.x, d.x**2],
    "(x - before)**2": [(d.x - d.before) ** 2],
    "weight/height**2": [d.weight / d.height**2],
    "weight/height": [d.weight / d.height],
    "weight/(height*height)": [d.weight / d.height**2],
    "x/10": [d.x],
    "2*x": [d.x],
    "1/x": [1 / d.x],
    "weight - before": [d.weight - d.before],
    "arm + (weight - before)": [d.arm, d.weight - d.before],
    "arm + x - x.mean()": [d.arm, d.x],
    "-x": [d.x],
    "arm + (x - 1)": [d.arm, d.x],
    "c.x##c.x": [d.x, d.x**2],
}


@pytest.mark.parametrize("right", ARITHMETIC)
def test_arithmetic_right_of_the_tilde(right):
    check(f"y ~ {right}", d, d.y, ARITHMETIC[right], r"I\(")


symptoms = d.pain * 1 + d.fever * 1
BOOLEANS = {
    "I(pain + fever)": [symptoms],
    "I((x > 3) + (x > 6))": [(d.x > 3) * 1 + (d.x > 6)],
    "I(pain - fever)": [d.pain * 1 - d.fever],
    "I(pain + fever + rash >= 2)": [symptoms + d.rash >= 2],
    "C(pain + fever)": [symptoms == 1, symptoms == 2],
    "I((pain + fever) / 2)": [symptoms],
    "I((often == 'never') + (grade == '1'))": [(d.often == "never") * 1 + (d.grade == "1")],
    "np.add(pain, fever)": [symptoms],
    "pain.add(fever)": [symptoms],
    "I(sum([pain, fever]))": [symptoms],
    "np.sum([pain, fever], axis=0)": [symptoms],
    "center(pain + fever)": [symptoms],
    "I(pain * fever + rash)": [(d.pain & d.fever) * 1 + d.rash],
    "I(~arm + pain)": [1 - d.arm + d.pain],
    "I(~arm & pain)": [(d.arm == 0) & d.pain],
    "I(-pain + fever)": [d.fever * 1 - d.pain],
    "I(pain & visits > 0)": [d.pain & (d.visits > 0)],
    "I(visits == 1 | pain)": [(d.visits == 1) | d.pain],
    "I(visits & arm)": [(d.visits > 0) & (d.arm == 1)],
}


@pytest.mark.parametrize("right", BOOLEANS)
def test_booleans(right):
    check(f"y ~ {right}", d, d.y, BOOLEANS[right], r"brackets|comparison")


@pytest.mark.parametrize(
    "name",
    [
        "x-before",
        "x-1",
        "x+arm",
        "x*arm",
        "x:arm",
        "weight/height",
        "x - before",
        "IL-6",
        "x (kg)",
        "x.1",
        "월 요금",
        "2020",
    ],
)
@pytest.mark.parametrize("form", ["{}", "arm + {}"])
def test_column_whose_name_reads_as_code(name, form):
    data = d.assign(**{name: np.sin(d.index)})
    columns = [data[name], d.arm] if "arm +" in form else [data[name]]
    check(f"y ~ {form.format(name)}", data, d.y, columns, "`")
    assert is_fit_on(analysis.fit(f"y ~ {form.format(f'`{name}`')}", data), d.y, *columns)


@pytest.mark.parametrize("formula", ["y ~ C(arm-smoker)", "y ~ np.log(x-before)", "x-before ~ arm"])
def test_hyphenated_column_in_other_places(formula):
    data = d.assign(**{"arm-smoker": d.often, "x-before": d.height})
    with pytest.raises(analysis.AnalysisError, match=r"`(arm-smoker|x-before)`"):
        analysis.fit(formula, data)


@pytest.mark.parametrize(
    "levels",
    [
        ["never", "sometimes", "always"],
        ["5 mg", "10 mg", "20 mg"],
        ["S", "M", "L"],
        ["하", "중", "상"],
        ["6 months", "1 year", "2 years"],
        ["<40", "40-59", "60+"],
        ["1", "2", "10"],
        ["I", "V", "IX"],
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_trend_over_text(levels, dtype):
    step = d.visits % 3
    data = d.assign(dose=step.map(dict(enumerate(levels))).astype(dtype))
    means = d.y.groupby(step).mean()
    assert_right_or_refused(
        lambda: analysis.fit("y ~ C(dose, Poly)", data),
        lambda model: close(model.params.iloc[1], (means[2] - means[0]) / np.sqrt(2)),
        "alphabetical",
    )


@pytest.mark.parametrize("scheme", ["Diff", "Helmert", "Poly()", "Poly([0, 1, 5])", "contrast=Poly"])
def test_other_schemes_that_follow_the_order(scheme):
    assert_right_or_warned(lambda: analysis.fit(f"y ~ C(often, {scheme})", d), lambda model: False, "levels=")


@pytest.mark.parametrize(
    ("labels", "term", "meant"),
    [
        (["1", "2", "3"], "Treatment(1)", 0),
        (["1", "2", "3"], "Treatment(reference=2)", 1),
        (["01", "02", "03"], "Treatment(2)", 1),
        (["1.0", "2.0", "3.0"], "Treatment(2)", 1),
        (["1_low", "2_mid", "3_high"], "Treatment(2)", 1),
        (["ward 1", "ward 2", "ward 3"], "Treatment(1)", 0),
        (["-1", "0", "1"], "Treatment(-1)", 0),
        ([1, 2, 3], "Treatment('2')", 1),
        ([1.0, 2.0, 3.0], "Treatment(2)", 1),
        (["1", "2", "3"], "2", 1),
        (["a", "b", "c"], "'b'", 1),
        (["a", "b", "c"], "ref='b'", 1),
    ],
    ids=str,
)
def test_reference_level(labels, term, meant):
    step = d.visits % 3
    assert_right_or_refused(
        lambda: analysis.fit(f"y ~ C(g, {term})", d.assign(g=step.map(dict(enumerate(labels))))),
        lambda model: close(model.params["Intercept"], d.y[step == meant].mean()),
        r"levels in the rows|write C\(x, Treatment|Write C\(x, Treatment",
    )


def test_sum_coding_omits_the_level_that_is_spelt_like_the_number():
    assert not any("S.1]" in name for name in analysis.fit("y ~ C(grade, Sum(1))", d).params.index)


def zero_if_missing(column):
    return column.fillna(0)


MISSING_VALUES = {
    "gappy.fillna(gappy.median())": [d.gappy.fillna(d.gappy.median())],
    "x + gappy.notna()": [d.x, d.gappy.notna()],
    "np.nan_to_num(gappy)": [d.gappy.fillna(0)],
    "np.where(np.isnan(gappy), 0, gappy)": [d.gappy.fillna(0)],
    "np.where(pd.isna(gappy), x, gappy)": [d.x],
    "gappy.combine_first(x)": [d.x],
    "gappy.replace(np.nan, 0)": [d.gappy.fillna(0)],
    "gappy.replace({np.nan: 0})": [d.gappy.fillna(0)],
    "gappy.replace(float('nan'), 0)": [d.gappy.fillna(0)],
    "gappy.replace(to_replace=np.nan, value=0)": [d.gappy.fillna(0)],
    "gappy.interpolate()": [d.gappy.interpolate()],
    "gappy.ffill()": [d.gappy.ffill()],
    "x.add(gappy, fill_value=0)": [d.x.add(d.gappy, fill_value=0)],
    "np.fmax(gappy, weight)": [np.fmax(d.gappy, d.weight)],
    "np.nanmean([gappy, weight], axis=0)": [d[["gappy", "weight"]].mean(axis=1)],
    "gappy.apply(lambda v: 0 if pd.isna(v) else v)": [d.gappy.fillna(0)],
    "center(gappy.fillna(0))": [d.gappy.fillna(0)],
    "I(gappy.fillna(0) - gappy.fillna(0).mean())": [d.gappy.fillna(0)],
    "np.where(smoker == 1, packs, 0)": [d.packs.fillna(0)],
    "packs.where(smoker == 1, 0)": [d.packs.fillna(0)],
    "np.select([smoker == 1], [packs], 0)": [d.packs.fillna(0)],
    "I(note == '')": [d.note == ""],
    "C(note.replace('', 'none'))": [d.note == "", d.note == "late"],
    "I(gappy != gappy)": [d.gappy.isna()],
}


@pytest.mark.parametrize("right", MISSING_VALUES)
def test_terms_that_deal_with_missing_values(right):
    check(f"y ~ {right}", d, d.y, MISSING_VALUES[right], "as a column first")


def test_function_of_the_callers_that_fills_missing_values():
    with pytest.raises(analysis.AnalysisError, match="as a column first"):
        analysis.fit("y ~ zero_if_missing(gappy)", d)


OTHER_ROWS = {
    "x.shift(-1)": d.x.shift(-1),
    "x.diff()": d.x.diff(),
    "x.pct_change()": d.x.pct_change(),
    "x.cumsum()": d.x.cumsum(),
    "np.cumsum(x)": d.x.cumsum(),
    "x.rolling(3).mean()": d.x.rolling(3).mean(),
    "x.ewm(span=5).mean()": d.x.ewm(span=5).mean(),
    "np.roll(x, 1)": np.roll(d.x, 1),
    "x.groupby(patient).shift(1)": d.x.groupby(d.patient).shift(1),
    "x.groupby(patient).cumcount()": d.x.groupby(d.patient).cumcount(),
    "x.groupby(patient).transform('first')": d.x.groupby(d.patient).transform("first"),
    "np.arange(len(x))": d.index,
    "np.arange(x.size)": d.index,
    "y.shift(1)": d.y.shift(1),
    "center(x.shift(1))": d.x.shift(1),
    "I(x.shift(1) - x.shift(1).mean())": d.x.shift(1),
    "x.index.to_series()": d.index,
}


@pytest.mark.parametrize("term", OTHER_ROWS)
@pytest.mark.parametrize("beside", ["weight", "gappy"])
def test_terms_that_look_at_other_rows(term, beside):
    check(f"y ~ {term} + {beside}", d, d.y, [OTHER_ROWS[term], d[beside]], "as a column first|index a column")


def test_lag_does_not_pass_over_rows_without_weight():
    with pytest.raises(analysis.AnalysisError, match="order of the rows"):
        analysis.fit("y ~ x.shift(1)", d, weights="arm")


@pytest.mark.parametrize("term", ["I(x / len(x))", "I(x / x.shape[0])", "I(x / x.count())", "I(x / np.size(x))"])
def test_number_of_rows_is_that_of_the_fit(term):
    model = analysis.fit(f"y ~ {term}", d)
    assert close(model.predict(d.head(3)), np.polyval(np.polyfit(d.x, d.y, 1), d.x[:3]))


SOUND = {
    "(x + arm) * (x + arm)": [d.x, d.arm, d.x * d.arm],
    "(x + weight + arm) * arm": [d.x, d.weight, d.arm, d.x * d.arm, d.weight * d.arm],
    "pain / x": [d.pain, d.x, d.pain * d.x],
    "arm / x": [d.arm, d.arm * d.x],
    "x + arm - arm": [d.x],
    "I(gappy > 3)": [(d.gappy > 3).where(d.gappy.notna())],
    "np.where(gappy > 3, 1, 0)": [(d.gappy > 3).where(d.gappy.notna())],
    "np.where(gappy > 8, np.nan, gappy)": [d.gappy.where(d.gappy <= 8)],
    "gappy.where(arm == 1)": [d.gappy.where(d.arm == 1)],
    "I(gappy - np.nanmean(gappy))": [d.gappy],
    "x.fillna(0) + gappy": [d.x, d.gappy],
    "x.shift(1) + x.shift(2)": [d.x.shift(1), d.x.shift(2)],
    "I((visits & 1) == 1)": [d.visits % 2],
    "I(x - x.groupby(patient).transform('mean'))": [d.x - d.x.groupby(d.patient).transform("mean")],
    "C(often, Poly, levels=['never', 'sometimes', 'always'])": [d.often == "never", d.often == "always"],
    "C(often, Treatment(1))": [d.often == "never", d.often == "always"],
    "I((often + 's').str.index('s'))": [(d.often + "s").str.index("s")],
}


@pytest.mark.parametrize("right", SOUND)
def test_sound_formulas_are_not_refused(right):
    assert is_fit_on(analysis.fit(f"y ~ {right}", d), d.y, *SOUND[right])


def test_quartiles_are_those_of_the_rows_used():
    assert analysis.fit("y ~ pd.qcut(x, 4) + gappy", d).nobs == d.gappy.count()


@pytest.mark.parametrize("labels", [["a", "b", "c"], ["1_low", "2_mid", "3_high"], ["10 mg", "20 mg", "40 mg"]])
def test_trend_over_labels_that_show_their_order(labels):
    means = d.y.groupby(d.visits % 3).mean()
    data = d.assign(dose=(d.visits % 3).map(dict(enumerate(labels))))
    model = without_complaint(lambda: analysis.fit("y ~ C(dose, Poly)", data))
    assert close(model.params.iloc[1], (means[2] - means[0]) / np.sqrt(2))
