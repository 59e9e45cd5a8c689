"""A loaded model must say what the fit says, and `equation` what `predict` says."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import analysis
from analysis import AnalysisError, AnalysisWarning
from tests.saving.kinds import KINDS, table

DATA = table(1)
NEW = table(2, 80)
SEVERAL_OUTCOMES = ("multinomial", "one-vs-rest", "ordinal", "nonproportional")
TERMS = [
    "x",
    "center(x) + I(center(x)**2)",
    "standardize(z):h",
    "np.log(z) + np.sqrt(z)",
    "bs(x, df=5)",
    "bs(z, knots=[2], degree=1)",
    "bs(x, df=3):h",
    "bs(x, df=3):bs(z, df=2, degree=1)",
    "cr(z, df=4, constraints='center')",
    "cr(x, df=3)",
    "rcs(x, 4)",
    "rcs(np.log(z), [0, 0.5, 1]) * h",
    "cc(z, df=3, constraints='center')",
    "I((x > 0) + (z > 2))",
    "I((x > 0) & ~(h == 'u'))",
    "I(x - x.mean()) + I(z / z.std())",
    "I(-2 ** x) + I((-1) * abs(x))",
    "np.maximum(z - 2, 0) + x.clip(upper=1)",
    "C(year // 10)",
    "C(k) + k.isin([1, 3]):x",
    "x.between(-1, 1) + I((z > 2).astype(int)) + round(z)",
    "pd.cut(z, [0, 1.5, 3, 5], right=False, labels=['low', 'mid', 'high'])",
    "C(pd.cut(x, [-2, 0, 1, 2], labels=False, include_lowest=True))",
    "np.where(x > 0, 'up', 'down')",
    "year + I(year**2)",
]
CODINGS = ["g", "C(g, Sum)", "C(g, Helmert)", "C(g, Diff)", "C(g, Treatment('b'))", "0 + g", "g * h", "g / x"]
FAMILIES = [
    ("y", {}),
    ("y", {"link": "probit"}),
    ("y", {"link": "cloglog", "offset": "off"}),
    ("y", {"penalty": "firth"}),
    ("y", {"family": "poisson"}),
    ("hits", {"trials": "n"}),
    ("amount", {}),
    ("np.log(share)", {}),
    ("falls", {"time": "w"}),
    ("falls", {"family": "negative-binomial"}),
    ("grade", {"family": "multinomial"}),
    ("grade", {"family": "ordinal"}),
]
OPTIONS = [{}, {"cluster": "site"}, {"cov": "HC0"}, {"cov": "CR2"}, {"counts": "k"}, {"ridge": 1.5}]


def reloaded(fit, folder):
    analysis.save(fit, folder / "model.json")
    return analysis.load(folder / "model.json")


def evaluated(text, data):
    names = {"np": np, "scipy": scipy, "Q": data.__getitem__}
    with np.errstate(over="ignore"):
        return np.asarray(eval(text, {name: data[name] for name in data} | names), dtype=float)


def assert_same_model(loaded, fit, data, limits=1e-6):
    assert_series_equal(loaded.params, fit.params)
    assert_series_equal(loaded.bse, fit.bse)
    assert_frame_equal(analysis.coefficients(loaded), analysis.coefficients(fit))
    for scale in ("response", "link"):
        assert_allclose(loaded.predict(data, scale), fit.predict(data, scale), rtol=1e-9, atol=1e-12)
    for level in (0.95, 0.8):
        expected = analysis.predictions(fit, data, level).drop(columns="p_value")
        assert_frame_equal(analysis.predictions(loaded, data, level).drop(columns="p_value"), expected, rtol=limits)


def assert_equation_predicts(fit, data):
    predicted = fit.predict(data).dropna()
    assert len(predicted) > len(data) / 2
    assert_allclose(evaluated(analysis.equation(fit), data.loc[predicted.index]), predicted, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_comes_back_the_same(kind, tmp_path):
    fit = KINDS[kind](DATA)
    loaded = reloaded(fit, tmp_path)
    assert_same_model(loaded, fit, NEW)
    assert_frame_equal(loaded.cov_params(), fit.cov_params())
    for name in ("formula", "family", "link", "event", "nobs", "df_resid", "cov", "aliased", "correction"):
        assert getattr(loaded, name) == getattr(fit, name)
    assert fit.formula in repr(loaded)
    assert_same_model(pickle.loads(pickle.dumps(loaded)), fit, NEW)
    assert_same_model(reloaded(loaded, tmp_path), fit, NEW)
    if kind not in SEVERAL_OUTCOMES and "|" not in fit.formula:  # An average over groups has no such expression.
        assert_equation_predicts(fit, NEW)
        assert_equation_predicts(loaded, NEW)


@given(st.sampled_from(FAMILIES), st.sampled_from(CODINGS), st.sampled_from(TERMS), st.sampled_from(OPTIONS))
def test_any_family_coding_term_and_option(tmp_path_factory, family, coding, term, options):
    outcome, of_family = family
    if "penalty" in of_family and "ridge" in options:
        options = {}
    fit = analysis.fit(f"{outcome} ~ {coding} + {term}", DATA, **of_family, **options)
    # Beyond 24 parameters the fit's own degrees of freedom of CR2 are only within 1% of the exact ones.
    limits = 1e-6 if len(fit.params) <= 24 else 0.02
    assert_same_model(reloaded(fit, tmp_path_factory.mktemp("model")), fit, NEW, limits)
    if outcome != "grade":
        assert_equation_predicts(fit, NEW)


@pytest.mark.parametrize("term", TERMS)
def test_every_listed_term(term, tmp_path):
    fit = analysis.fit(f"amount ~ {term}", DATA)
    wider = NEW if "bs(" in term else NEW.assign(z=NEW["z"] ** 1.2, x=NEW["x"] * 1.2)
    assert_allclose(reloaded(fit, tmp_path).predict(wider), fit.predict(wider), rtol=1e-9)
    assert_equation_predicts(fit, wider)


def test_dates_ordered_levels_small_integers_and_awkward_names(tmp_path):
    data = DATA.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA["year"] * 13 % 700, "D"),
        dose=pd.Categorical(DATA["g"], ["c", "a", "b"], ordered=True),
        small=(DATA["k"] * 40).astype("int8"),
        **{"monthly fee": DATA["z"], "np": DATA["x"], "도시": DATA["h"] + "')\n\"", "flag": DATA["n"] > 2},
    )
    formula = "y ~ I((day - day.min()).dt.days) + C(day.dt.quarter) + I(dose > 'a') + I(small * small) + `monthly fee`"
    fit = analysis.fit(formula + " + np + 도시 + flag", data)
    assert_same_model(reloaded(fit, tmp_path), fit, data)
    assert_equation_predicts(fit, data)
    assert_equation_predicts(reloaded(fit, tmp_path), data)


def test_an_equation_of_thousands_of_levels_compiles():
    data = pd.DataFrame({"shop": np.repeat(np.arange(1200), 2).astype(str), "y": np.arange(2400.0) ** 0.5})
    assert_equation_predicts(analysis.fit("y ~ C(shop)", data, cov="model"), data[::50])


@pytest.mark.parametrize("kind", ["logit", "firth", "clusters", "survey", "prevalence-corrected"])
def test_a_loaded_model_is_judged_and_recalibrated_on_new_data(kind, tmp_path):
    fit = KINDS[kind](DATA)
    loaded = reloaded(fit, tmp_path)
    new = table(3, 600)
    for question in (
        analysis.performance,
        analysis.roc_curve,
        analysis.calibration_curve,
        analysis.gains,
        analysis.decision_curve,
    ):
        assert_frame_equal(question(loaded, new), question(fit, new))
    mended = analysis.recalibrate(loaded, new)
    assert_same_model(reloaded(mended, tmp_path), analysis.recalibrate(fit, new), NEW)


def test_a_new_group_gets_the_average_and_a_group_of_one_row_no_limits(tmp_path):
    fit = KINDS["random-intercept"](DATA.assign(site=["ward 9", *DATA["site"][1:]]))
    loaded = reloaded(fit, tmp_path)
    assert_same_model(loaded, fit, NEW.assign(site="new"))
    assert_same_model(loaded, fit, NEW.drop(columns="site"))
    alone = analysis.predictions(loaded, NEW.assign(site="ward 9"))
    assert_allclose(alone["estimate"], fit.predict(NEW.assign(site="ward 9")))
    assert alone["conf_low"].isna().all()


def test_what_needs_the_rows_is_refused(tmp_path):
    loaded = reloaded(KINDS["logit"](DATA), tmp_path)
    without_arguments = [
        *(analysis.anova, analysis.marginal_effects, analysis.fit_statistics, analysis.cross_check, analysis.describe),
        *(analysis.performance, analysis.predictions, analysis.roc_curve, analysis.validate, analysis.influence),
        *(analysis.report, analysis.effects_table, analysis.Fit.predict, analysis.Fit.to_statsmodels),
        *(getattr(analysis.plot, name) for name in ("roc", "calibration", "forest", "residuals")),
        lambda model: analysis.level_means(model, "g"),
        lambda model: analysis.lr_test(model, model),
        lambda model: analysis.compare_models([model, model]),
        lambda model: analysis.coefficients(model, interval="profile"),
    ]
    for question in without_arguments:
        with pytest.raises(AnalysisError, match="saved model holds none"):
            question(loaded)


def test_firths_profile_limits_are_kept_only_at_their_level(tmp_path):
    fit = KINDS["firth"](DATA)
    loaded = reloaded(fit, tmp_path)
    for options in ({"exponentiate": True}, {"interval": "wald", "level": 0.9}):
        assert_frame_equal(analysis.coefficients(loaded, **options), analysis.coefficients(fit, **options))
    with pytest.raises(AnalysisError, match=r"only at level=0\.95"):
        analysis.coefficients(loaded, level=0.9)


def test_fits_to_partitions_are_saved_and_partitions_are_scored(tmp_path):
    loaded = reloaded(analysis.fit("never_in_c ~ g + center(x)", dd.from_pandas(DATA, 3)), tmp_path)
    fit = analysis.fit("never_in_c ~ g + center(x)", DATA)
    found = analysis.predictions(loaded, dd.from_pandas(NEW, 2)).compute()
    assert_allclose(found, analysis.predictions(fit, NEW), rtol=1e-5)


def count_values(value):
    if isinstance(value, dict | list):
        return sum(map(count_values, value.values() if isinstance(value, dict) else value))
    return 1


@pytest.mark.parametrize("kind", ["logit", "clusters", "weights", "separated", "separated-by-numbers", "boundary"])
def test_the_file_holds_no_rows(kind, tmp_path):
    counts = []
    for size in (150, 1500):
        analysis.save(KINDS[kind](table(4, size)), tmp_path / "model.json")
        text = (tmp_path / "model.json").read_text(encoding="utf-8")
        counts.append(count_values(json.loads(text, parse_constant=pytest.fail)))
        assert "site 1" not in text
    assert counts[1] <= counts[0] + 20


def test_a_separation_that_rests_on_most_rows_is_not_saved(tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12)), columns=list("abcdefghijkl"))
    fit = analysis.fit("y ~ .", data.assign(y=data.sum(axis=1) > 0))
    with pytest.raises(AnalysisError, match="many single rows"):
        analysis.save(fit, tmp_path / "model.json")


def test_a_wide_small_fit_keeps_limits_that_are_no_narrower(tmp_path):
    fit = analysis.fit("amount ~ C(year) + g * h * C(k)", DATA, cov="CR2")
    with pytest.warns(AnalysisWarning, match="lower bound"):
        loaded = reloaded(fit, tmp_path)
    assert_frame_equal(analysis.coefficients(loaded), analysis.coefficients(fit))
    assert (analysis.predictions(loaded, NEW)["conf_high"] >= analysis.predictions(fit, NEW)["conf_high"]).all()


def halved(values):
    return values / 2


@pytest.mark.parametrize(
    "term",
    ["halved(x)", "x.apply(lambda v: v * v)", "pd.qcut(x, 3)", "g.str.upper()", "I(k & 1)", "I(g + h)", "x.rank()"],
)
def test_other_terms_are_refused_with_the_remedy(term, tmp_path):
    fit = analysis.fit(f"y ~ {term}", DATA)
    with pytest.raises(AnalysisError, match="Compute it as a column first") as refusal:
        analysis.save(fit, tmp_path / "model.json")
    assert term.removeprefix("I(")[:4] in str(refusal.value)
    assert not list(tmp_path.iterdir())
