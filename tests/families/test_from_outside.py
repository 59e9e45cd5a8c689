"""A family and a link that are defined outside the package get the right answer to every question, or a refusal.

The family is a negative binomial with a known θ, checked against statsmodels' own. The link is the log-log, under which
a model of y is the complementary log-log model of 1 − y with every sign turned.
"""

import inspect
import pickle
import tempfile
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import analysis
from analysis import AnalysisError
from analysis.errors import silenced
from analysis.families import FAMILIES, LINKS, register_family, register_link
from analysis.families.glm import CountFamily
from analysis.families.links import CLOGLOG, Link, Logs
from analysis.messages import Message

THETA = 2.0


@dataclass(frozen=True)
class Overdispersed(CountFamily):
    name = "overdispersed"
    regression = Message("overdispersed count regression")

    def row_loglik(self, y, mean):
        return special.xlogy(y, mean / (mean + THETA)) - THETA * np.log1p(mean / THETA)

    def likelihood_constant(self, y, w):
        return float(w @ (special.gammaln(y + THETA) - special.gammaln(THETA) - special.gammaln(y + 1)))

    def variance(self, mean):
        return mean + mean**2 / THETA

    def variance_slope(self, mean):
        return 1 + 2 * mean / THETA

    def sample(self, rng, mean, subjects):
        return rng.negative_binomial(THETA * subjects, THETA / (THETA + mean))


def mirrored_logs(eta):
    logs = CLOGLOG.logs(-eta)
    return Logs(logs.complement, logs.mean, logs.slope)


LOGLOG = Link(
    "loglog",
    function=lambda mean: -np.log(-np.log(mean)),
    mean=lambda eta: np.exp(mirrored_logs(eta).mean),
    slope=lambda eta: CLOGLOG.slope(-eta),
    relative_curvature=lambda eta: -CLOGLOG.relative_curvature(-eta),
    relative_curvature_slope=lambda eta: CLOGLOG.relative_curvature_slope(-eta),
    logs=mirrored_logs,
    regression="log-log regression",
    formula="exp(−exp(−η))",
)


@pytest.fixture(autouse=True)
def registered():
    register_family(Overdispersed)
    register_link(LOGLOG)
    register_link(replace(LOGLOG, name="unheard-of"))
    yield
    del FAMILIES["overdispersed"], LINKS["loglog"], LINKS["unheard-of"]


@pytest.fixture
def data():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"g": rng.choice(list("abc"), 400), "x": rng.normal(size=400)})
    mean = np.exp(0.5 + 0.4 * table.x + 0.5 * (table.g == "b"))
    visits = rng.negative_binomial(THETA, THETA / (THETA + mean))
    return table.assign(visits=visits, ill=(visits > 1) * 1, well=(visits <= 1) * 1)


def reference(formula, data):
    with silenced():
        import statsmodels.api as sm

        return sm.GLM.from_formula(formula, data, family=sm.families.NegativeBinomial(alpha=1 / THETA)).fit(tol=1e-13)


def counts(formula, data, **options):
    return analysis.fit(formula, data, **{"family": "overdispersed", "cov": "model", "covariates": "fixed"} | options)


def standardised(results, data, level):
    return results.predict(data.assign(g=level)).mean()


def check_statistics(model, full, data):
    found, null = analysis.fit_statistics(model), reference("visits ~ 1", data)
    assert_allclose(found[["llf", "llnull", "aic"]], [full.llf, null.llf, full.aic])
    assert_allclose(found[["mcfadden_r2", "lr_statistic"]], [1 - full.llf / null.llf, 2 * (full.llf - null.llf)])


def check_coefficients(model, full, data):
    table = analysis.coefficients(model)
    assert_allclose(table[["estimate", "std_error"]].T, [full.params, full.bse], rtol=1e-6)
    assert_allclose(table[["conf_low", "conf_high"]], full.conf_int(), rtol=1e-5)
    # At a profile limit the likelihood has fallen by z²/2.
    limit = analysis.coefficients(model, interval="profile").loc["x", "conf_high"]
    held = counts("visits ~ g", data.assign(known=limit * data.x), offset="known")
    assert_allclose(2 * (full.llf - held.llf), stats.chi2.ppf(0.95, 1), rtol=1e-4)


def check_term_test(ask):
    def check(model, full, data):
        assert_allclose(ask(model, data)["statistic"], 2 * (full.llf - reference("visits ~ x", data).llf), rtol=1e-7)

    return check


def check_linearity(model, full, data):
    graded = data.assign(x=np.digitize(data.x, [-1, 0, 1]))
    expected = 2 * (reference("visits ~ C(x)", graded).llf - reference("visits ~ x", graded).llf)
    assert_allclose(analysis.linearity_test(counts("visits ~ x", graded), "x")["statistic"], expected, rtol=1e-6)


def check_predictions(model, full, data):
    expected = full.get_prediction(data).summary_frame()
    assert_allclose(analysis.predictions(model).drop(columns=["statistic", "p_value"]), expected, rtol=1e-5)


def check_rows(ask):
    def check(model, full, data):
        table, hat = ask(model), full.get_hat_matrix_diag(observed=False)
        assert_allclose(table["leverage"], hat, rtol=1e-5)
        assert_allclose(
            table[["pearson_residual", "deviance_residual"]].T, [full.resid_pearson, full.resid_deviance], atol=1e-6
        )

    return check


def check_bins(model, full, data):
    by_group = counts("visits ~ g", data)
    groups = data.groupby("g").visits.agg(["mean", "size"]).sort_values("mean")
    limit = 2 * np.sqrt((groups["mean"] + groups["mean"] ** 2 / THETA) / groups["size"])
    assert_allclose(analysis.binned_residuals(by_group)["limit"], limit, rtol=1e-6)


def check_report(model, full, data):
    text = analysis.report(model, exposure="g")
    assert "overdispersed count regression" in text
    assert f"{standardised(full, data, 'b'):.2f}" in text.split("## ")[1]
    assert "Poisson" not in text
    assert "computations agree" not in text


def equals(found, expected):
    return lambda model, full, data: assert_allclose(found(model, data), expected(full, data), rtol=1e-5)


def means(full, data):
    return np.array([standardised(full, data, level) for level in "abc"])


def slopes(full, data):
    return np.array([0, full.params["g[T.b]"], full.params["g[T.c]"]])


def check_saved(model, full, data):
    with tempfile.TemporaryDirectory() as folder:
        analysis.save(model, f"{folder}/model.json")
        assert_allclose(analysis.load(f"{folder}/model.json").predict(data), full.predict(data), rtol=1e-5)


ANSWERED = {
    "save": check_saved,
    "equation": equals(lambda m, d: eval(analysis.equation(m), {"np": np, **d}), lambda r, d: r.predict(d)),
    "coefficients": check_coefficients,
    "fit_statistics": check_statistics,
    "anova": check_term_test(lambda m, d: analysis.anova(m).loc["g"]),
    "joint_test": check_term_test(lambda m, d: analysis.joint_test(m, "g")),
    "lr_test": check_term_test(lambda m, d: analysis.lr_test(counts("visits ~ x", d), m)),
    "linearity_test": check_linearity,
    "predictions": check_predictions,
    "influence": check_rows(lambda m: analysis.influence(m)),
    "residuals": check_rows(lambda m: analysis.residuals(m)),
    "binned_residuals": check_bins,
    "report": check_report,
    "contrast": equals(lambda m, d: analysis.contrast(m, "2 * x").std_error, lambda r, d: 2 * r.bse["x"]),
    "wald_test": equals(lambda m, d: analysis.wald_test(m, "x = 0").statistic, lambda r, d: r.tvalues["x"] ** 2),
    "compare_models": equals(lambda m, d: analysis.compare_models([m]).aic, lambda r, d: r.aic),
    "compare_codings": equals(
        lambda m, d: analysis.compare_codings(m, "g").loc[("fit", "llf"), "Sum"], lambda r, d: r.llf
    ),
    "compare_estimates": equals(
        lambda m, d: analysis.compare_estimates({"m": m}).attrs["numbers"]["m"]["x"][0], lambda r, d: r.params["x"]
    ),
    "iteration_trace": equals(lambda m, d: analysis.iteration_trace(m).llf.iloc[-1], lambda r, d: r.llf),
    "minimum_norm": equals(lambda m, d: analysis.minimum_norm(m), lambda r, d: r.params),
    "null_space": equals(lambda m, d: analysis.null_space(m).shape, lambda r, d: (4, 0)),
    "is_estimable": equals(lambda m, d: analysis.is_estimable(m).sum(), lambda r, d: 4),
    "level_means": equals(lambda m, d: analysis.level_means(m, "g").estimate, means),
    "level_contrasts": equals(
        lambda m, d: analysis.level_contrasts(m, "g").estimate["c - b"], lambda r, d: np.diff(means(r, d))[1]
    ),
    "level_effects": equals(
        lambda m, d: analysis.level_effects(m, "g").estimate, lambda r, d: slopes(r, d) - slopes(r, d).mean()
    ),
    "marginal_effects": equals(
        lambda m, d: analysis.marginal_effects(m).estimate["x", "slope"],
        lambda r, d: r.params["x"] * r.predict().mean(),
    ),
    "effect_curve": equals(
        lambda m, d: analysis.effect_curve(m, "x").estimate.iloc[0],
        lambda r, d: r.predict(d.assign(x=d.x.quantile(0.005))).mean(),
    ),
    "effects_table": equals(
        lambda m, d: analysis.effects_table(m).estimate["x", "per 1", "crude"],
        lambda r, d: np.exp(reference("visits ~ x", d).params["x"]),
    ),
    "describe": equals(lambda m, d: analysis.describe(m).overall["visits", "", "mean"], lambda r, d: d.visits.mean()),
    "validate": equals(
        lambda m, d: analysis.validate(m, resamples=5).apparent["rmse"],
        lambda r, d: np.sqrt(np.mean((d.visits - r.predict()) ** 2)),
    ),
    "subgroups": equals(
        lambda m, d: analysis.subgroups(m, "x", "g", values=(0, 1)).xs("ratio", level="measure").estimate,
        lambda r, d: np.exp(reference("visits ~ g + g:x", d).params.filter(like=":x")),
    ),
    "collinearity": equals(
        lambda m, d: analysis.collinearity(m).gvif["x"],
        lambda r, d: (lambda v: v[-1, -1] * np.linalg.inv(v)[-1, -1])(r.cov_params().to_numpy()[1:, 1:]),
    ),
}
# The arguments after the fit, for each question that does not apply to counts or needs what this family lacks.
REFUSED = {
    "calibration_curve": (),
    "compare_links": (),
    "correct_for_prevalence": (0.1,),
    "decision_curve": (),
    "explain_adjustment": ("g",),
    "gains": (),
    "performance": (),
    "group_effects": (),
    "propensity": (),
    "proportional_odds_test": (),
    "recalibrate": (None,),
    "risk_effects": ("g",),
    "roc_curve": (),
    "simulate_bias": (),
}


def test_every_question_is_tried():
    functions = {name: getattr(analysis, name) for name in analysis.__all__}
    first = {
        name: next(iter(inspect.signature(each).parameters))
        for name, each in functions.items()
        if inspect.isfunction(each)
    }
    questions = {name for name, parameter in first.items() if parameter in ("model", "models", "smaller")}
    assert questions == {*ANSWERED, *REFUSED, "completed_data", "cross_check"}


@pytest.mark.parametrize("question", ANSWERED)
def test_family_is_answered_rightly(question, data):
    ANSWERED[question](counts("visits ~ g + x", data), reference("visits ~ g + x", data), data)


@pytest.mark.parametrize("question", REFUSED)
def test_family_is_refused_where_a_question_does_not_apply(question, data):
    with pytest.raises(AnalysisError, match="does not apply"):
        getattr(analysis, question)(counts("visits ~ g + x", data), *REFUSED[question])


def test_family_is_never_passed_off_as_one_of_statsmodels(data):
    model = counts("visits ~ g + x", data)
    assert model.engine == "irls"
    assert analysis.cross_check(model).status == "not checkable"
    with pytest.raises(AnalysisError, match="overdispersed"):
        model.to_statsmodels()
    with pytest.raises(AnalysisError, match="overdispersed"):
        counts("visits ~ g + x", data, engine="statsmodels")


def test_family_checks_its_outcome_and_its_options(data):
    with pytest.raises(AnalysisError, match="overdispersed family needs counts"):
        counts("x ~ g", data)
    with pytest.raises(AnalysisError, match="penalty= does not apply"):
        counts("visits ~ g", data, penalty="firth")


def test_family_separates_exactly(data):
    emptied = data.assign(visits=data.visits * (data.g != "c"))
    model = counts("visits ~ g + x", emptied)
    assert model.params["g[T.c]"] == -np.inf
    assert_allclose(model.params.drop("g[T.c]"), reference("visits ~ g + x", data[data.g != "c"]).params, rtol=1e-6)


def test_family_has_a_sandwich(data):
    full = reference("visits ~ g + x", data)
    scores, bread = full.model.score_obs(full.params), full.cov_params().to_numpy()
    assert_allclose(
        counts("visits ~ g + x", data, cov="HC0").cov_params(), bread @ scores.T @ scores @ bread, rtol=1e-5
    )


# What each question gives under the log-log link, from what it gives for the mirrored model.
MIRRORED = {
    "coefficients": (lambda m: analysis.coefficients(m).estimate, np.negative),
    "errors": (lambda m: m.bse, np.positive),
    "profile": (lambda m: np.abs(analysis.coefficients(m, interval="profile").iloc[:, -2:]).sum(axis=1), np.positive),
    "fit_statistics": (lambda m: analysis.fit_statistics(m).drop("events"), np.positive),
    "anova": (analysis.anova, np.positive),
    "linearity_test": (lambda m: analysis.linearity_test(m, "x"), np.positive),
    "predictions": (lambda m: analysis.predictions(m).estimate, lambda risks: 1 - risks),
    "level_means": (lambda m: analysis.level_means(m, "g").estimate, lambda risks: 1 - risks),
    "risk_effects": (lambda m: analysis.risk_effects(m, "g").xs("risk_difference", level=1).statistic, np.negative),
    "marginal_effects": (lambda m: analysis.marginal_effects(m).statistic, np.negative),
    "effects_table": (lambda m: analysis.effects_table(m).estimate, np.negative),
    "influence": (lambda m: analysis.influence(m).abs(), np.positive),
    "collinearity": (analysis.collinearity, np.positive),
    "performance": (lambda m: analysis.performance(m).loc[["auc", "brier", "calibration_slope"]].estimate, np.positive),
    "validate": (lambda m: analysis.validate(m, resamples=20).loc[["auc", "brier"]], np.positive),
}


@pytest.mark.parametrize("link", ["loglog", "unheard-of"])
@pytest.mark.parametrize("question", MIRRORED)
def test_link_mirrors_the_complementary_one(question, link, data):
    ask, mirror = MIRRORED[question]
    found = ask(analysis.fit("ill ~ g + x", data, link=link))
    assert_allclose(found, mirror(ask(analysis.fit("well ~ g + x", data, link="cloglog"))), rtol=1e-4, atol=1e-6)


def test_link_takes_firths_penalty(data):
    found = analysis.fit("ill ~ g + x", data, link="loglog", penalty="firth")
    assert_allclose(
        found.params, -analysis.fit("well ~ g + x", data, link="cloglog", penalty="firth").params, rtol=1e-6
    )


@pytest.mark.parametrize(("link", "status"), [("loglog", "agrees"), ("unheard-of", "not checkable")])
def test_link_is_reported_in_its_own_words(link, status, data):
    model = analysis.fit("ill ~ g + x", data, link=link)
    text = analysis.report(model, exposure="g")
    assert analysis.cross_check(model).status == status
    assert "by log-log regression" in text
    assert LOGLOG.formula in text
    assert "Adjusted odds ratio" not in text
    assert_allclose(analysis.compare_links(model).loc[link, "llf"], model.llf)


def test_link_is_refused_where_it_does_not_fit(data):
    model = analysis.fit("ill ~ g + x", data, link="loglog")
    with pytest.raises(AnalysisError, match="logit"):
        analysis.explain_adjustment(model, "g")
    with pytest.raises(AnalysisError, match="does not suit the ordinal"):
        analysis.fit("visits ~ x", data, family="ordinal", link="loglog")


def test_built_in_links_travel_with_a_pickled_fit(data):
    for name in ("logit", "probit", "cloglog"):
        model = analysis.fit("ill ~ g + x", data, link=name)
        assert_allclose(analysis.anova(pickle.loads(pickle.dumps(model))), analysis.anova(model))
