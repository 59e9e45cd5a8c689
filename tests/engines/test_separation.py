"""The verdict and the diverging coefficients, against a plain linear program for each coefficient."""

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import analysis

KINDS = {
    "logit": {},
    "probit": {"link": "probit"},
    "cloglog": {"link": "cloglog"},
    "log": {"link": "log"},
    "poisson": {"family": "poisson"},
    "multinomial": {"family": "multinomial"},
    "ordinal": {"family": "ordinal"},
}
FORMULAS = ["a + b", "a + b + c", "g + a", "C(g, Sum) + a + b", "g * b", "g + h + c", "g * h", "a + b + twin + g"]


def draw(seed):
    """A small data set, about half the time separated. `twin` is aliased."""
    rng = np.random.default_rng(seed)
    kind, size = list(KINDS)[seed % len(KINDS)], rng.integers(10, 50)
    data = pd.DataFrame({"a": rng.normal(size=size).round(2), "b": rng.integers(0, 2, size) * 1.0})
    data = data.assign(c=rng.integers(-2, 3, size) * 1.0, twin=data["a"] - 2 * data["b"])
    data = data.assign(g=rng.permutation(np.resize(list("pqqrrrr"), size)), h=np.resize(list("uv"), size))
    eta = data[["a", "b", "c"]].to_numpy() @ rng.normal(size=3) + (data["g"] == "p").to_numpy() * rng.normal()
    eta = eta * rng.choice([0.5, 2, 5, 20, 100, 100])
    if kind == "poisson":
        y = rng.poisson(np.exp(np.minimum(eta - 1, 2)))
    elif kind in ("multinomial", "ordinal"):
        y = np.digitize(eta + rng.logistic(size=size), [-0.7, 0.7])
    else:
        y = rng.binomial(1, special.expit(eta))
    return (kind, rng.choice(FORMULAS), data.assign(y=y)) if len(set(y)) > 1 else draw(seed + 7_000_000)


def inequalities(kind, x, y):
    """A, such that the likelihood never falls along d exactly when Ad ≥ 0."""
    y = np.unique(y, return_inverse=True)[1] if kind in ("multinomial", "ordinal") else y
    if kind in ("poisson", "log"):
        return np.vstack([x[y > 0], -x])
    if kind == "multinomial":
        own = np.eye(y.max() + 1)[:, 1:]
        return np.array([np.kron(own[k] - other, row) for row, k in zip(x, y) for other in own])
    if kind == "ordinal":
        cuts = np.eye(y.max())
        below = [np.append(-row[1:], cuts[k]) for row, k in zip(x, y) if k < y.max()]
        return np.array(below + [np.append(row[1:], -cuts[k - 1]) for row, k in zip(x, y) if k > 0])
    return x * (2 * y - 1)[:, None]


def limits_by_linear_programs(a):
    """For each coefficient: 0 if it stays finite, ±inf if it diverges that way, NaN if it may go either way."""

    def gain(direction):
        return -optimize.linprog(-direction, -a, np.zeros(len(a)), bounds=(-1, 1)).fun > 1e-7

    if not gain(a.sum(axis=0)):
        return np.zeros(a.shape[1])
    outcomes = {(False, False): 0, (True, False): np.inf, (False, True): -np.inf, (True, True): np.nan}
    return np.array([outcomes[gain(unit), gain(-unit)] for unit in np.eye(a.shape[1])])


def check(seed):
    kind, formula, data = draw(seed)
    scales = 10.0 ** np.random.default_rng(seed).uniform(-9, 9, 4)
    scaled = data.assign(**dict(zip(["a", "b", "c", "twin"], (data[["a", "b", "c", "twin"]] * scales).T.to_numpy())))
    model = analysis.fit(f"y ~ {formula}", scaled, **KINDS[kind])
    x = patsy.dmatrix(formula, data, return_type="dataframe")
    ranks = [np.linalg.matrix_rank(x.iloc[:, : j + 1]) for j in range(x.shape[1])]
    assert model.aliased == list(x.columns[np.diff(ranks, prepend=0) == 0]), seed
    expected = limits_by_linear_programs(
        inequalities(kind, x.drop(columns=model.aliased).to_numpy(), data["y"].to_numpy())
    )
    found = model.params[~model.params.index.get_level_values("term").isin(model.aliased)].to_numpy()
    codes = {finding.code for finding in model.findings}
    assert ("separation" in codes) == expected.any(), seed
    assert_array_equal(np.where(np.isfinite(found), 0, found), expected, err_msg=f"seed {seed}")
    return expected.any(), "not-converged" in codes


@pytest.mark.parametrize("count", [70, pytest.param(2000, marks=pytest.mark.slow)])
def test_verdict_and_signs_are_those_of_linear_programs_whatever_the_units(count):
    separated, unconverged = np.mean([check(seed) for seed in range(count)], axis=0)
    assert 0.35 < separated < 0.65
    assert unconverged < 0.003  # a probit maximum can be finite, yet flat to the last digit


@pytest.mark.parametrize("options", [{}, {"cov": "HC0"}, {"cov": "HC3"}, {"cluster": "ftv"}, {"weights": "age"}])
@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog", "poisson"])
def test_the_limit_is_the_fit_without_the_separated_level(births, kind, options):
    births.loc[births["race"] == "black", "low"] = 0
    model = analysis.fit("low ~ race + lwt", births, **KINDS[kind], **options)
    rest = analysis.fit("low ~ race + lwt", births.query("race != 'black'"), **KINDS[kind], **options)
    assert model.params["race[T.black]"] == -np.inf
    assert np.isnan(model.bse["race[T.black]"])
    assert_allclose(model.params.drop("race[T.black]"), rest.params, rtol=1e-7)
    assert_allclose(model.llf, rest.llf)
    assert_allclose(model.predict(), rest.predict().reindex(births.index, fill_value=0), rtol=1e-7)
    if "cluster" not in options:  # the number of clusters differs
        assert_allclose(model.bse.drop("race[T.black]"), rest.bse, rtol=1e-6)


def test_an_overlap_of_one_part_in_a_million_is_not_separation():
    data = pd.DataFrame({"x": [-2, -1, 1e-6, -1e-6, 1, 2], "y": [0, 0, 0, 1, 1, 1]})
    model = analysis.fit("y ~ x", data)
    slope = optimize.brentq(
        lambda b: special.expit(-b) + 2 * special.expit(-2 * b) - 1e-6 * special.expit(b / 1e6), 1, 50
    )
    assert_allclose(model.params, [0, slope], atol=1e-5)


def test_a_cone_on_which_scipys_nnls_goes_wrong():
    assert check(852) == (True, False)


def test_the_identity_link_never_separates(births):
    births.loc[births["race"] == "black", "low"] = 0
    model = analysis.fit("low ~ 0 + race", births, link="identity")
    assert_allclose(model.params, births.groupby("race", observed=True)["low"].mean(), atol=1e-9)
    assert [finding.code for finding in model.findings] == ["boundary"]


def test_new_rows_are_certain_only_where_every_separating_plane_agrees():
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame(rng.normal(size=(size, 4)), columns=list("abcd")) for size in (150, 120))
    old["y"] = old["a"] + old["b"] > 0
    a = inequalities("logit", np.asarray(patsy.dmatrix("a + b + c + d", old)), old["y"].to_numpy())

    def reaches(row):
        return -optimize.linprog(-row, -a, np.zeros(len(a)), bounds=(-1, 1)).fun > 1e-7

    sides = [(reaches(row), reaches(-row)) for row in np.asarray(patsy.dmatrix("a + b + c + d", new))]
    expected = [np.nan if up and down else float(up) for up, down in sides]
    assert np.isnan(expected).any()
    assert_array_equal(analysis.fit("y ~ a + b + c + d", old).predict(new), expected)


def test_signs_of_many_levels_beside_a_perfect_predictor():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.arange(450) % 45, "x": rng.normal(size=450)})
    data["y"] = (data["x"] + np.sin(data["site"]) > 0) * 1
    y = data["y"].to_numpy()
    expected = limits_by_linear_programs(inequalities("logit", np.asarray(patsy.dmatrix("C(site) + x", data)), y))
    assert min(np.isnan(expected).sum(), np.isinf(expected).sum()) > 5
    assert_array_equal(analysis.fit("y ~ C(site) + x", data).params, expected)


def test_many_empty_levels_of_two_factors_keep_every_standardised_risk():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"site": np.arange(4000) % 400, "kind": rng.integers(0, 4, 4000), "y": rng.integers(0, 2, 4000)}
    )
    data["y"] *= (data["site"] < 100) & (data["kind"] < 3)
    rest = data.query("site < 100 and kind < 3")
    found = analysis.level_means(analysis.fit("y ~ C(site) + C(kind)", data), "kind")["estimate"]
    plain = analysis.fit("y ~ C(site) + C(kind)", rest)
    risks = [plain.predict(pd.DataFrame({"site": range(100), "kind": kind})).sum() / 400 for kind in range(3)]
    assert_allclose(found, [*risks, 0], atol=1e-8)


def test_a_perfect_predictor_beside_many_levels_gives_no_made_up_effect():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.arange(6000) % 200, "x": rng.normal(size=6000), "y": rng.integers(0, 2, 6000)})
    model = analysis.fit("y ~ C(site) + x + leak", data.assign(leak=data["y"]))
    assert model.params["leak"] == np.inf
    assert_array_equal(model.predict(data.assign(leak=data["y"])), data["y"])
    assert analysis.marginal_effects(model)["std_error"].isna().all()
