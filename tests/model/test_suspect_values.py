"""Values that are not what they seem: codes for unknown, unlogged offsets, codes fitted as numbers, far-off rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import analysis
from tests.support import (
    assert_right_or_refused,
    assert_right_or_warned,
    close,
    least_squares,
    newton,
    people,
    without_complaint,
)


def follow_up():
    """One rate of events, and a shorter follow-up in one arm."""
    rng = np.random.default_rng(18)
    data = pd.DataFrame({"arm": rng.integers(0, 2, 600)})
    data["years"] = rng.uniform(0.1, 1, 600) * np.where(data.arm == 1, 0.4, 1)
    return data.assign(events=rng.poisson(3 * data.years))


def test_stray_code_does_not_make_a_binary_outcome_linear():
    data = people(10)
    data["y"] = data.y.mask(data.index % 40 == 0, 99)
    known = data[data.y != 99]
    assert_right_or_refused(
        lambda: analysis.fit("y ~ arm + x", data),
        lambda model: close(model.params, newton(known.y, known.arm, known.x)[0]),
        r"\b99\b",
    )


def test_code_far_from_the_other_values_of_a_predictor_is_noticed():
    data = people(12)
    data["bmi"] = (26 + 4 * data.x).round(1).mask(data.index % 25 == 0, 999)
    known = data[data.bmi != 999]
    assert_right_or_warned(
        lambda: analysis.fit("y ~ bmi", data),
        lambda model: close(model.params, newton(known.y, known.bmi)[0]),
        r"\b999\b",
    )


def test_offset_that_looks_unlogged_is_noticed():
    data = follow_up()
    expected, _ = newton(data.events, data.arm, offset=np.log(data.years), poisson=True)
    assert_right_or_warned(
        lambda: analysis.fit("events ~ arm", data, family="poisson", offset="years"),
        lambda model: close(model.params, expected),
        r"(?is)(?=.*offset)(?=.*(\blog|time=))",
    )


def test_prediction_far_outside_the_fitted_range_is_warned_of():
    model = analysis.fit("y ~ age + x", people(16))
    with pytest.warns(analysis.AnalysisWarning, match=r"(?s)(?=.*\bage\b)(?=.*(range|outside|beyond))"):
        model.predict(pd.DataFrame({"age": [45, 540], "x": [0.0, 0.0]}))


@pytest.mark.parametrize("family", [None, "poisson"])
def test_count_of_zero_one_or_two_is_no_stray_code(family):
    data = people(50)
    data["falls"] = data.y + (data.z > 1.3)
    beta = newton(data.falls, data.x, poisson=True)[0] if family else least_squares(data.falls, data.x)
    assert close(without_complaint(lambda: analysis.fit("falls ~ x", data, family=family)).params, beta)


def test_large_true_maximum_is_no_code():
    data = people(51)
    data["income"] = np.exp(10.5 + 0.9 * data.z).round()
    data.loc[7, "income"] = 2_437_118
    model = without_complaint(lambda: analysis.fit("y ~ income", data))
    assert close(model.predict(), newton(data.y, data.income)[1])


def test_ninety_nine_among_its_neighbours_is_no_code():
    data = people(52)
    data["pulse"] = (85 + 12 * data.x).round()
    assert (data.pulse == 99).sum() > 5
    assert close(without_complaint(lambda: analysis.fit("y ~ pulse", data)).params, newton(data.y, data.pulse)[0])


@pytest.mark.parametrize("unit", [1, 365], ids=["years", "days"])
def test_logged_offset_is_taken_as_it_is(unit):
    data = follow_up().assign(at_risk=lambda frame: np.log(unit * frame.years))
    model = without_complaint(lambda: analysis.fit("events ~ arm", data, family="poisson", offset="at_risk"))
    assert close(model.params, newton(data.events, data.arm, offset=data.at_risk, poisson=True)[0])


def test_prediction_just_outside_the_fitted_range_is_ordinary():
    data = people(54)
    (intercept, slope), _ = newton(data.y, data.age)
    predicted = without_complaint(lambda: analysis.fit("y ~ age", data).predict(pd.DataFrame({"age": [19, 82]})))
    assert close(predicted, expit(intercept + slope * np.array([19, 82])))


def findings(model):
    return {finding.code: finding for finding in model.findings}


def with_codes(values, codes, every=20):
    """The values, with every so-manyth replaced by the codes in turn."""
    values = np.array(values, dtype=float)
    values[::every] = np.resize(codes, len(values[::every]))
    return values


@pytest.mark.parametrize("family", [None, "binomial"])
@pytest.mark.parametrize(
    ("shift", "codes"), [(0, [9]), (0, [-1]), (0, [-99]), (0, [98, 99]), (1, [7, 9]), (1, [-9, -8]), (0, [999])]
)
def test_yes_or_no_with_codes_is_refused_by_name(shift, codes, family):
    data = people(60)
    data["y"] = with_codes(data.y + shift, codes)
    with pytest.raises(analysis.AnalysisError, match=rf"{codes[0]}\b.*code.*na_values"):
        analysis.fit("y ~ x", data, family=family)


def test_named_family_takes_the_amounts_and_warns():
    data = people(61)
    data["y"] = with_codes(data.y, [99])
    model = analysis.fit("y ~ x", data, family="gaussian")
    assert close(model.params, least_squares(data.y, data.x))
    assert findings(model)["missing-code"].terms == ("y",)


def test_scale_from_minus_one_to_one_is_no_code():
    data = people(62)
    data["y"] = np.digitize(data.x + data.z, [-0.6, 0.6]) - 1
    assert close(without_complaint(lambda: analysis.fit("y ~ x", data)).params, least_squares(data.y, data.x))


CODED = {
    "age": (lambda d: d.age.round(), [99]),
    "age, two codes": (lambda d: d.age.round(), [998, 999]),
    "answers": (lambda d: np.digitize(d.z, [-1, -0.3, 0.3, 1]) + 1, [9]),
    "answers, refused and unknown": (lambda d: np.digitize(d.z, [-1, -0.3, 0.3, 1]) + 1, [8, 9]),
    "answers, negative": (lambda d: np.digitize(d.z, [-1, -0.3, 0.3, 1]) + 1, [-9]),
    "flag": (lambda d: d.arm, [99]),
    "income": (lambda d: np.exp(10 + d.z).round(), [-1]),
    "income, all nines": (lambda d: np.exp(10 + d.z / 2).round(), [9_999_999]),
    "temperature": (lambda d: (10 * d.z).round(1), [-999.9]),
    "days": (lambda d: np.abs(8 * d.z).round(), [77, 88, 99]),
    "both ends": (lambda d: d.age.round(), [-9, 999]),
}


@pytest.mark.parametrize("term", ["v", "center(v)", "arm * v"])
@pytest.mark.parametrize("case", CODED)
def test_codes_in_a_predictor_are_named(case, term):
    data = people(63)
    values, codes = CODED[case]
    assert "missing-code" not in findings(analysis.fit(f"y ~ {term}", data.assign(v=values(data))))
    data["v"] = with_codes(values(data), codes)
    found = findings(analysis.fit(f"y ~ {term}", data))["missing-code"]
    assert found.severity == "warning"
    assert f"{len(data[::20])} of" in found.message
    assert all(str(code) in found.message for code in codes)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "ordinal"])
def test_code_in_a_graded_outcome_is_named(family):
    data = people(64)
    data["y"] = with_codes(np.digitize(data.z, [-1, 0, 1]), [99])
    assert "99" in findings(analysis.fit("y ~ x", data, family=family))["missing-code"].message


def test_single_row_and_single_precision_are_enough():
    data = people(65)
    data["bmi"] = with_codes(26 + 4 * data.z, [999.9], every=len(data)).astype(np.float32)
    assert "is 999.9 in 1 of" in findings(analysis.fit("y ~ bmi", data))["missing-code"].message


def test_code_that_the_formula_deals_with_is_left_alone():
    data = people(66)
    data["v"] = with_codes(data.age, [999])
    without_complaint(lambda: analysis.fit("y ~ I(v * (v != 999)) + I(v == 999)", data))


def test_codes_are_counted_alike_under_counts():
    data = people(67).assign(v=lambda d: with_codes(d.age.round(), [999]))
    table = data.groupby(["y", "v"]).size().reset_index(name="n")
    counted = findings(analysis.fit("y ~ v", table, counts="n"))["missing-code"]
    assert counted == findings(analysis.fit("y ~ v", data))["missing-code"]


@given(st.integers(0, 10**6), st.integers(60, 400), st.sampled_from([3, 9, 12, 99, 120, 999]))
def test_evenly_filled_scale_never_holds_a_code(seed, size, top):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"y": rng.normal(size=size), "v": np.append(rng.integers(0, top + 1, size - 1), top)})
    assert "missing-code" not in findings(analysis.fit("y ~ v", data))


def test_counts_with_an_offset_must_name_their_family():
    data = follow_up().assign(at_risk=lambda d: np.log(d.years))
    with pytest.raises(analysis.AnalysisError, match=r'family="poisson"'):
        analysis.fit("events ~ arm", data, offset="at_risk")
    score = analysis.fit("events ~ arm", data, offset="at_risk", family="gaussian")
    assert close(score.params, least_squares(data.events - data.at_risk, data.arm))


@pytest.mark.parametrize(
    "exposure",
    [
        lambda rng: rng.uniform(0.5, 6, 400),
        lambda rng: rng.integers(1, 13, 400),
        lambda rng: rng.integers(30, 366, 400),
        lambda rng: rng.integers(0, 6, 400),
    ],
    ids=["years", "months", "days", "some without exposure"],
)
def test_exposure_is_told_from_its_logarithm(exposure):
    rng = np.random.default_rng(68)
    data = pd.DataFrame({"time": exposure(rng), "x": rng.normal(size=400)})
    data["events"] = rng.poisson(2 * data.time / data.time.mean() * np.exp(0.3 * data.x))
    assert "unlogged-offset" in findings(analysis.fit("events ~ x", data, family="poisson", offset="time"))
    logged = data[data.time > 0].assign(time=lambda d: np.log(100 * d.time))
    without_complaint(lambda: analysis.fit("events ~ x", logged, family="poisson", offset="time"))


def test_unlogged_offset_of_a_cloglog_model_is_noticed():
    rng = np.random.default_rng(69)
    data = pd.DataFrame({"time": rng.uniform(0.2, 5, 800), "x": rng.normal(size=800)})
    data["died"] = (rng.exponential(4, 800) < data.time) * 1
    assert "unlogged-offset" in findings(analysis.fit("died ~ x", data, link="cloglog", offset="time"))


def stepped(effects, size=1500):
    rng = np.random.default_rng(70)
    data = pd.DataFrame({"code": rng.integers(1, len(effects) + 1, size), "site": rng.integers(0, 60, size)})
    eta = np.array(effects)[data.code - 1]
    latent = eta + rng.logistic(size=size)
    return data.assign(
        binomial=(latent > 0) * 1,
        gaussian=1000 * (eta + rng.normal(size=size)),
        poisson=rng.poisson(np.exp(eta)),
        ordinal=np.digitize(latent, [-1, 1]),
        multinomial=np.digitize(latent, [-1, 1]),
    )


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}], ids=["plain", "clustered"])
@pytest.mark.parametrize("family", ["binomial", "gaussian", "poisson", "ordinal", "multinomial"])
@pytest.mark.parametrize(
    ("effects", "severity"), [([0, 1.2, -0.5, 0.4], "warning"), ([-0.6, -0.2, 0.2, 0.6], "note"), ([0, 0, 0], "note")]
)
def test_codes_are_a_warning_only_against_equal_steps(effects, severity, family, options):
    model = analysis.fit(f"{family} ~ code", stepped(effects), family=family, **options)
    assert findings(model)["integer-coded"].severity == severity


def test_slight_bend_in_a_large_sample_stays_a_note():
    data = stepped([0, 0.55, 1], size=200_000)
    model = analysis.fit("gaussian ~ code", data)
    assert analysis.linearity_test(model, "code")["p_value"] < 1e-6
    assert findings(model)["integer-coded"].severity == "note"


@pytest.mark.parametrize("ask", [analysis.Fit.predict, analysis.predictions])
def test_far_rows_are_counted_by_column_in_one_warning(ask):
    model = analysis.fit("y ~ np.log(age) + x", people(71))
    with pytest.warns(analysis.AnalysisWarning, match=r"age reaches 0.5, and in 2 rows.* x is 50 in 1 row") as caught:
        ask(model, pd.DataFrame({"age": [0.5, 1, 40, np.nan], "x": [0, 0, 50, 0]}))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("given", "advice"),
    [(["arm", "y"], "outer one"), (("arm",), "Write cluster='arm'"), (np.arange(600), "Add it to the data")],
)
def test_several_cluster_columns_get_true_advice(given, advice):
    with pytest.raises(analysis.AnalysisError, match=advice):
        analysis.fit("y ~ x", people(72), cluster=given)


def test_printed_fit_names_its_offset():
    data = people(21).assign(old_score=lambda frame: 0.6 * frame.x)
    assert "old_score" in str(analysis.fit("y ~ arm", data, offset="old_score"))
