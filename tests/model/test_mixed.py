"""Random intercepts, through every question. Values from R are those of lme4 2.0-6 and pbkrtest 0.5."""

import inspect
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from scipy import special, stats

import analysis
from analysis.engines.groups.intercepts.quadrature import GaussHermite
from analysis.rows import partitions
from tests.support import without_complaint

FORMULA = "y ~ arm + job + x + (1 | centre)"
FAMILIES = {
    "logit": {"family": "binomial"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "poisson": {"family": "poisson"},
    "rates": {"time": "years"},
    "ordinal": {"family": "ordinal"},
    "gaussian": {"family": "gaussian"},
}
# Gauss and Hermite's nodes for a standard normal intercept, which are many enough for these data.
Z, SHARES = np.polynomial.hermite_e.hermegauss(60)
SHARES /= SHARES.sum()


def centres(kind="logit", seed=0, rows=600, groups=30, sd=1.0):
    """Groups of any size in no order, with gaps. `arm` is given to whole groups."""
    rng = np.random.default_rng(seed)
    own = rng.integers(0, groups, rows)
    data = pd.DataFrame({"centre": [f"c{each:02}" for each in own], "x": rng.normal(size=rows), "arm": own % 2})
    data["job"] = rng.choice(list("abc"), rows)
    data["years"] = rng.uniform(0.5, 2, rows)
    eta = 0.5 * data.x + 0.5 * data.arm + rng.normal(-0.5, sd, groups)[own]
    latent = eta + rng.logistic(size=rows)
    outcomes = {
        "poisson": rng.poisson(np.exp(eta)),
        "rates": rng.poisson(np.exp(eta) * data.years),
        "ordinal": np.digitize(latent, [-1, 1]),
        "gaussian": latent,
    }
    data["y"] = outcomes.get(kind, (latent > 0).astype(int))
    data.loc[::41, "x"] = np.nan
    data.loc[::67, "centre"] = None
    return data


@pytest.fixture(params=FAMILIES)
def kind(request):
    return request.param


@pytest.fixture
def sleep(dataset):
    """Unequal groups, and a variable that differs only between them."""
    data = dataset("lme4", "sleepstudy")
    data["arm"] = (pd.factorize(data["Subject"])[0] + 1) % 2
    return data.drop(np.r_[0:6, 10:13, 24:30, 57:60, 100:108])


def codes(model):
    return {finding.code for finding in model.findings}


def degrees_of_freedom(row):
    """Those that a row's limits imply."""
    critical = (row["conf_high"] - row["estimate"]) / row["std_error"]
    candidates = np.geomspace(1, 1e4, 20_000)
    return candidates[np.abs(stats.t.isf(0.025, candidates) - critical).argmin()]


def assert_same_answers(model, other):
    assert_allclose(model.llf, other.llf, rtol=1e-8)
    for ask in (
        analysis.coefficients,
        analysis.group_effects,
        analysis.marginal_effects,
        analysis.anova,
        lambda fit: analysis.level_means(fit, "job"),
        lambda fit: analysis.level_means(fit, "centre"),
    ):
        pd.testing.assert_frame_equal(ask(model), ask(other), rtol=1e-4, atol=1e-7)


# The formula.


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ (1|centre) + x",
        "y ~ x+( 1 | `centre` )",
        "y ~ x + (1 | Q('centre'))",
        "y ~ . - arm - job - years + (1 | centre)",
        "y ~ x + arm + (1 | centre) - arm",
    ],
)
def test_the_term_may_stand_anywhere(formula):
    data = centres()
    assert analysis.fit(formula, data).params.equals(analysis.fit("y ~ x + (1 | centre)", data).params)


def test_the_term_leaves_the_intercept_and_other_bars_alone():
    data = centres()
    assert list(analysis.fit("y ~ (1 | centre)", data).params.index) == ["Intercept"]
    assert list(analysis.fit("y ~ 0 + x + (1 | centre)", data).params.index) == ["x"]
    either = analysis.fit("y ~ I((x > 1) | (job == 'a|b')) + (1 | centre)", data)
    assert_allclose(either.params, analysis.fit("y ~ I(x > 1) + (1 | centre)", data).params)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | centre) + (1 | job)", {}, r"more than one grouping.*C\(centre\)"),
        ("y ~ x + (1 | job/centre)", {}, "more than one grouping"),
        ("y ~ x + (x | centre)", {}, "random slope.*cluster="),
        ("y ~ (x + 1 | centre)", {}, "random slope"),
        ("y ~ x + (1 + x || centre)", {}, "random slope"),
        ("y ~ x:(1 | centre)", {}, "term of its own"),
        ("y ~ x + (1 | job:centre)", {}, "name of one column"),
        ("y ~ x + 1 | centre", {}, "without its brackets"),
        ("y ~ x + (1 | center)", {}, "'centre'"),
        ("y ~ x + (1 | one)", {}, "single value"),
        ("y ~ x + (1 | years)", {}, "single row"),
        ("x ~ y + (1 | years)", {}, "single row"),
        ("y ~ centre + (1 | centre)", {}, "already tell every value"),
        ("x ~ arm + (1 | arm)", {}, "already tell every value"),
        ("arm ~ x + (1 | centre)", {}, "hardly varies within"),
        ("number ~ x + (1 | centre)", {}, "hardly varies within"),
        ("job ~ x + (1 | centre)", {}, "multinomial family.*cluster="),
        ("I(years / 2) ~ x + (1 | centre)", {"family": "binomial"}, "no random intercept"),
        ("number ~ x + (1 | job)", {"family": "negative-binomial"}, "no random intercept"),
        ("job ~ x + (1 | centre)", {"order": list("abc"), "nonproportional": ["x"]}, "nonproportional="),
        (FORMULA, {"link": "log"}, "no random intercept"),
        (FORMULA, {"family": "poisson"}, "two values"),
        (FORMULA, {"weights": "years"}, "weights=.*cluster="),
        (FORMULA, {"strata": "job"}, "strata="),
        (FORMULA, {"penalty": "firth"}, "penalty"),
        (FORMULA, {"ridge": 1.0}, "ridge"),
        (FORMULA, {"cluster": "job"}, "outer level"),
        (FORMULA, {"cov": "HC0"}, "cov="),
        (FORMULA, {"matched": "job"}, "matched="),
        (FORMULA, {"design": "case-control"}, "matched="),
        (FORMULA, {"engine": "statsmodels"}, "engine="),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_remedy(formula, options, words):
    data = centres().dropna()
    data = data.assign(one="all", number=data["centre"].str[1:].astype(int))
    with pytest.raises(analysis.AnalysisError, match=words):
        analysis.fit(formula, data, **options)


def test_a_count_in_each_row_identifies_its_own_intercept():
    model = without_complaint(lambda: analysis.fit("y ~ x + (1 | years)", centres("poisson"), family="poisson"))
    assert analysis.fit_statistics(model)["group_sd"] == pytest.approx(1, abs=0.25)


# Estimates and their limits.


def test_unequal_groups_as_in_r(sleep):
    model = analysis.fit("Reaction ~ Days + arm + (1 | Subject)", sleep)
    assert_allclose(model.params, [257.403927352, 10.952775350, -9.710896254], rtol=1e-6)
    assert_allclose(model.bse, [14.0279081879, 0.8688342768, 19.2088791052], rtol=1e-6)
    assert analysis.fit_statistics(model)["aic"] == pytest.approx(1535.684396)
    kenward_roger = [18.164408, 138.67652, 15.951896]
    assert_allclose(analysis.coefficients(model).apply(degrees_of_freedom, axis=1), kenward_roger, rtol=0.005)
    test = analysis.lr_test(analysis.fit("Reaction ~ Days + (1 | Subject)", sleep), model)
    assert_allclose(test, [0.28843, 1, 0.59123], rtol=1e-4)


def test_equal_groups_are_compared_as_their_means_are(dataset):
    data = dataset("lme4", "sleepstudy")
    data["site"] = (pd.factorize(data["Subject"])[0] % 3).astype(str)
    model = analysis.fit("Reaction ~ site + (1 | Subject)", data)
    of_means = analysis.fit("Reaction ~ site", data.groupby(["Subject", "site"], as_index=False).mean(), cov="model")
    pd.testing.assert_frame_equal(analysis.coefficients(model), analysis.coefficients(of_means), rtol=1e-6)
    pd.testing.assert_frame_equal(analysis.anova(model), analysis.anova(of_means), rtol=1e-6)


def test_what_varies_between_groups_has_their_degrees_of_freedom(kind):
    model = analysis.fit(FORMULA, centres(kind, groups=10), **FAMILIES[kind])
    df = analysis.coefficients(model).apply(degrees_of_freedom, axis=1)
    assert 7 < df["arm"] < 10
    assert df["x"] > 200


def test_no_variation_between_groups_is_an_ordinary_result():
    data = pd.DataFrame(
        {"centre": np.repeat(np.arange(12), 6), "x": [0, 0, 0, 1, 1, 1] * 12, "y": [0, 0, 1, 0, 1, 1] * 12}
    )
    model = without_complaint(lambda: analysis.fit("y ~ x + (1 | centre)", data))
    plain = analysis.fit("y ~ x", data)
    assert codes(model) == {"zero-variance"}
    assert_allclose([model.params, model.bse], [plain.params, plain.bse], rtol=1e-6)
    assert (analysis.group_effects(model)["estimate"] == 0).all()
    assert analysis.lr_test(plain, model).tolist() == [0, 1, 1]
    assert analysis.cross_check(model).status == "agrees"


def test_the_intercept_itself_is_tested_at_its_boundary(kind):
    data = centres(kind, sd=0.35).dropna()
    model = analysis.fit(FORMULA, data, **FAMILIES[kind])
    plain = analysis.fit("y ~ arm + job + x", data, cov="model", **FAMILIES[kind])
    statistic = 2 * (model.llf - plain.llf)
    assert_allclose(analysis.lr_test(plain, model), [statistic, 1, stats.chi2.sf(statistic, 1) / 2], rtol=1e-6)
    with pytest.raises(analysis.AnalysisError, match="not nested"):
        analysis.lr_test(model, plain)


def test_anova_compares_likelihoods_and_allows_for_few_groups():
    data = centres(groups=10)
    model = analysis.fit(FORMULA, data)
    test = analysis.lr_test(analysis.fit("y ~ job + x + (1 | centre)", data), model)
    df = degrees_of_freedom(analysis.coefficients(model).loc["arm"])
    expected = [test["statistic"], 1, stats.f.sf(test["statistic"], 1, df)]
    assert_allclose(analysis.anova(model).loc["arm"], expected, rtol=1e-3)


@pytest.mark.parametrize("sd", [0, 1])
def test_a_profile_limit_is_where_the_likelihood_has_fallen(sd):
    data = centres(seed=3, groups=10, sd=sd)
    model = analysis.fit(FORMULA, data)
    assert ("zero-variance" in codes(model)) == (sd == 0)
    high = analysis.coefficients(model, interval="profile").loc["arm", "conf_high"]
    held = analysis.fit("y ~ job + x + (1 | centre)", data.assign(held=high * data.arm), offset="held")
    critical = stats.t.isf(0.025, degrees_of_freedom(analysis.coefficients(model).loc["arm"]))
    assert 2 * (model.llf - held.llf) == pytest.approx(critical**2, rel=1e-3)


def test_a_level_without_events_diverges_and_leaves_the_rest_alone():
    data = centres().dropna()
    data.loc[data.job == "c", "y"] = 0
    model = analysis.fit(FORMULA, data)
    rest = analysis.fit(FORMULA, data[data.job != "c"])
    assert "separation" in codes(model)
    assert model.params["job[T.c]"] == -np.inf
    assert_allclose([model.params.drop("job[T.c]"), model.bse.drop("job[T.c]")], [rest.params, rest.bse], rtol=1e-4)
    assert model.llf == pytest.approx(rest.llf)
    high = analysis.coefficients(model, interval="profile").loc["job[T.c]", "conf_high"]
    in_c = data.assign(is_b=data.job == "b", held=high * (data.job == "c"))
    held = analysis.fit("y ~ arm + is_b + x + (1 | centre)", in_c, offset="held")
    assert 2 * (model.llf - held.llf) == pytest.approx(3.84, rel=0.01)
    risk = analysis.level_means(model, "job").loc["c"]
    assert risk["estimate"] == 0
    assert 3.84 / (data.job == "c").sum() < risk["conf_high"] < 0.1  # It is wider than Wilson's for independent rows.
    assert (model.predict(data[data.job == "c"].drop(columns="centre")) == 0).all()
    assert analysis.cross_check(model).status == "agrees"


def test_complete_separation_leaves_no_estimate():
    data = centres().dropna()
    model = analysis.fit("y ~ x + (1 | centre)", data.assign(y=data.x > 0))
    assert "separation" in codes(model)
    assert model.params["x"] == np.inf


@pytest.mark.parametrize("size", [1e6, 1e9])
def test_vast_counts_are_compared_as_the_logarithms_of_their_groups_means(size):
    rng = np.random.default_rng(0)
    centre = np.repeat(np.arange(20), 10)
    data = pd.DataFrame({"centre": centre, "arm": centre % 2})
    data["y"] = rng.poisson(size * np.exp(rng.normal(size=20))[centre])
    model = analysis.fit("y ~ arm + (1 | centre)", data, family="poisson")
    of_means = analysis.fit("np.log(y) ~ arm", data.groupby("centre").mean(), cov="model")
    assert_allclose([model.params, model.bse], [of_means.params, of_means.bse * np.sqrt(18 / 20)], rtol=2e-3)


def test_counts_that_vary_too_much_within_groups_are_noticed():
    data = centres("poisson")
    assert "overdispersion" not in codes(analysis.fit(FORMULA, data, family="poisson"))
    assert "overdispersion" in codes(analysis.fit(FORMULA, data.assign(y=4 * data.y), family="poisson"))


# Means and predictions.


def test_a_risk_averages_over_the_intercepts_with_the_error_of_their_variance(dataset):
    model = analysis.fit("resp ~ 1 + (1 | id)", dataset("geepack", "ohio"))
    sd = analysis.fit_statistics(model)["group_sd"]
    new = analysis.predictions(model, pd.DataFrame({"id": [-1]})).iloc[0]
    assert new["estimate"] == pytest.approx(SHARES @ special.expit(model.params["Intercept"] + sd * Z), rel=1e-6)
    # In equal groups that is the mean of the groups' own shares, whose error needs no model.
    shares = dataset("geepack", "ohio").groupby("id")["resp"].mean()
    assert_allclose(new[["estimate", "std_error"]], [shares.mean(), shares.sem()], rtol=0.02)


def test_a_standardised_mean_is_the_mean_prediction_for_new_groups(kind):
    data = centres(kind).dropna()
    model = analysis.fit("y ~ job + (1 | centre)", data, **FAMILIES[kind])
    new = analysis.predictions(model, pd.DataFrame({"job": list("abc"), "years": 1.0}))
    means = analysis.level_means(model, "job")
    assert_allclose(means[["estimate", "std_error"]], new[["estimate", "std_error"]], rtol=1e-5)


def test_a_slope_is_that_of_the_averaged_prediction():
    data = centres().dropna()
    model = analysis.fit(FORMULA, data)
    new = data.drop(columns="centre")
    slope = (model.predict(new.assign(x=new.x + 1e-4)) - model.predict(new.assign(x=new.x - 1e-4))).mean() / 2e-4
    assert analysis.marginal_effects(model).loc["x", "estimate"].item() == pytest.approx(slope, rel=1e-6)


def test_a_prediction_uses_the_intercept_of_a_group_that_it_knows():
    model = analysis.fit("y ~ x + (1 | centre)", centres())
    new = pd.DataFrame({"x": [1, 1, 1, np.nan], "centre": ["c03", "elsewhere", None, "c03"]})
    eta = model.params.sum()
    own = eta + analysis.group_effects(model).loc["c03", "estimate"]
    averaged = SHARES @ special.expit(eta + analysis.fit_statistics(model)["group_sd"] * Z)
    assert_allclose(model.predict(new), [special.expit(own), averaged, averaged, np.nan])
    assert_allclose(model.predict(new, scale="link"), [own, eta, eta, np.nan])
    assert_allclose(analysis.predictions(model, new)["estimate"], model.predict(new))


def test_groups_of_another_type_are_not_taken_for_new_ones(sleep):
    model = analysis.fit("Reaction ~ Days + (1 | Subject)", sleep)
    assert_allclose(model.predict(sleep.astype({"Subject": float})), model.predict())
    with pytest.raises(analysis.AnalysisError, match="same type"):
        model.predict(sleep.astype({"Subject": str}))


def test_each_groups_mean_is_that_of_everyone_placed_in_it(kind):
    data = centres(kind).dropna()
    model = analysis.fit(FORMULA, data, **FAMILIES[kind])
    predicted = model.predict(data.assign(centre="c07")).sum() / (data.years.sum() if kind == "rates" else len(data))
    means = analysis.level_means(model, "centre", values=["c07"])
    assert_allclose(means["estimate"], predicted, rtol=1e-8)
    assert ((means["conf_low"] < means["estimate"]) & (means["estimate"] < means["conf_high"])).all()


def test_a_groups_error_is_that_of_hendersons_equations(sleep):
    model = analysis.fit("Reaction ~ Days + (1 | Subject)", sleep)
    between, within = analysis.fit_statistics(model)[["group_sd", "residual_sd"]]
    columns = np.column_stack([np.ones(len(sleep)), sleep["Days"], pd.get_dummies(sleep["Subject"])]).astype(float)
    inverse = np.linalg.inv(columns.T @ columns / within**2 + np.diag([0, 0] + [between**-2] * 18))
    effects = analysis.group_effects(model)
    assert_allclose(effects["std_error"], np.sqrt(inverse.diagonal()[2:]))
    assert effects["n"].tolist() == sleep.groupby("Subject").size().tolist()


# The same fit, from rows that are held in other ways.


def test_counts_are_repeated_rows(kind):
    data = centres(kind, rows=300, groups=15).assign(n=np.arange(300) % 3)
    repeated = data.loc[data.index.repeat(data.n)]
    options = FAMILIES[kind]
    assert_same_answers(analysis.fit(FORMULA, data, counts="n", **options), analysis.fit(FORMULA, repeated, **options))


def test_where_chooses_the_rows():
    data = centres()
    assert_same_answers(analysis.fit(FORMULA, data, where="x > -1"), analysis.fit(FORMULA, data[data.x > -1]))


def test_trials_are_rows_of_one_trial():
    data = centres().dropna().assign(x=lambda rows: rows.x > 0)
    cells = data.groupby(["centre", "arm", "job", "x"], as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    assert_same_answers(analysis.fit(FORMULA, cells, trials="n"), analysis.fit(FORMULA, data))


def test_time_is_an_offset_of_its_logarithm():
    data = centres("rates")
    by_offset = analysis.fit(FORMULA, data.assign(log_years=np.log(data.years)), family="poisson", offset="log_years")
    model = analysis.fit(FORMULA, data, time="years")
    assert_allclose([model.params, model.bse], [by_offset.params, by_offset.bse])
    ratio = analysis.risk_effects(model, "arm")["estimate"].iloc[1]
    assert ratio == pytest.approx(np.exp(model.params["arm"]))


def test_groups_scattered_over_partitions(kind, monkeypatch):
    data = centres(kind)
    monkeypatch.setattr(partitions, "KEPT_BYTES", 0 if kind == "logit" else partitions.KEPT_BYTES)
    model = analysis.fit(FORMULA, dd.from_pandas(data, npartitions=3), **FAMILIES[kind])
    in_memory = analysis.fit(FORMULA, data, **FAMILIES[kind])
    assert_allclose([model.params, model.bse], [in_memory.params, in_memory.bse], rtol=1e-6)
    assert_same_answers(model, in_memory)
    assert_allclose(model.predict().compute(), in_memory.predict(), rtol=1e-6)


@pytest.mark.slow
def test_groups_scattered_over_a_cluster():
    data = centres()
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **place):
        model = analysis.fit(FORMULA, dd.from_pandas(data, npartitions=5))
        assert_same_answers(model, analysis.fit(FORMULA, data))
        assert analysis.cross_check(model).status == "agrees"


def test_a_fit_survives_pickling(kind):
    data = centres(kind)
    model = analysis.fit(FORMULA, data, **FAMILIES[kind])
    predicted = model.predict(data)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(data), predicted)
    assert "30 groups" in str(model)


def test_neither_an_aliased_nor_a_distant_column_changes_the_fit(kind):
    data = centres(kind)
    model = analysis.fit("y ~ x + I(x**2) + (1 | centre)", data, **FAMILIES[kind])
    other = analysis.fit("y ~ z + I(z**2) + I(2 * z) + (1 | centre)", data.assign(z=data.x + 2000), **FAMILIES[kind])
    assert other.llf == pytest.approx(model.llf)
    assert_allclose(analysis.predictions(other), analysis.predictions(model), rtol=1e-4, atol=1e-9)


# Every question.


def test_the_cross_check_agrees(kind):
    check = analysis.cross_check(analysis.fit(FORMULA, centres(kind), **FAMILIES[kind]))
    assert check.status == "agrees"
    assert {"likelihood ratio", "standardised mean"} <= set(check.table.index.get_level_values("quantity"))


@pytest.mark.parametrize(
    ("kind", "target", "fault"),
    [
        ("logit", "analysis.engines.groups.intercepts.integrated.RULES", (GaussHermite(4),)),
        ("logit", "analysis.model.mixed.mixed_model.averaged_over_groups", lambda family, sd: family),
        ("gaussian", "analysis.engines.groups.intercepts.linear._best_ratio", lambda *arguments: 0.1),
    ],
)
def test_the_cross_check_finds_a_fault(kind, target, fault, monkeypatch):
    monkeypatch.setattr(target, fault)
    model = analysis.fit(FORMULA, centres(kind, groups=150, sd=1.5), **FAMILIES[kind])
    assert analysis.cross_check(model).status != "agrees"


ANSWERED = {
    "anova": (),
    "coefficients": (),
    "collinearity": (),
    "contrast": ("x + arm",),
    "cross_check": (),
    "describe": (),
    "effect_curve": ("x",),
    "effects_table": (),
    "fit_statistics": (),
    "group_effects": (),
    "is_estimable": (),
    "joint_test": (["x", "arm"],),
    "level_contrasts": ("job",),
    "level_effects": ("job",),
    "level_means": ("job",),
    "linearity_test": ("x",),
    "marginal_effects": (),
    "minimum_norm": (),
    "null_space": (),
    "predictions": (),
    "risk_effects": ("arm",),
    "save": ("model.json",),
    "subgroups": ("arm", "job"),
    "wald_test": ("x = 0",),
}


@pytest.mark.parametrize("name", [name for name in analysis.__all__ if hasattr(getattr(analysis, name), "refusal")])
def test_every_question_answers_or_says_why_not(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    question = getattr(analysis, name)
    model = analysis.fit(FORMULA, centres())
    if name in ANSWERED:
        without_complaint(lambda: question(model, *ANSWERED[name]))
        return
    needed = [each for each in inspect.signature(question).parameters.values() if each.default is each.empty]
    with pytest.raises(analysis.AnalysisError, match="random intercept"):
        question(model, *["x"] * (len(needed) - 1))
