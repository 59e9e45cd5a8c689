"""A fit on a Dask DataFrame is the fit on the same rows in memory, however they are partitioned."""

import pickle
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import analysis
from analysis.rows import partitions
from tests.inside import inner

SIZE = 300
MODELS = [
    ("amount", {}),
    ("count", {"family": "poisson"}),
    ("count", {"trials": "total"}),
    ("ill", {"family": "gaussian"}),
    *(("ill", {"link": link}) for link in ("logit", "probit", "cloglog", "log", "identity")),
    ("grade", {}),
    ("grade", {"family": "one-vs-rest"}),
    ("grade", {"order": ["low", "mid", "high"]}),
]
OPTIONS = [
    {},
    {"counts": "copies"},
    {"weights": "weight"},
    {"offset": "shift"},
    {"cov": "HC1"},
    {"cov": "HC3"},
    {"cluster": "clinic"},
    {"penalty": "firth"},
    {"ridge": 1.0},
    {"reference": {"ward": "b"}},
]
FORMULAS = [
    "ward + x",
    "ward * flag + center(x)",
    "C(ward, Sum) + C(dose, Poly) + standardize(x)",
    "ward + bs(x, knots=[0], degree=1, lower_bound=-6, upper_bound=6) + I(x > 0.5)",
    "ward + x + I(2 * x) + np.log(x + 2)",
    "ward + cr(x, knots=[0], constraints='center') + dose",
    "ward + I((x - x.mean()) / x.std()) + I(dose / dose.max())",
]


def table(seed, separated=False):
    """Sorted by ward, so that many partitions hold one level."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "ward": np.sort(rng.choice(list("abc"), SIZE)).astype(object),
            "x": np.where(np.arange(SIZE) // 10 == 7, np.nan, rng.normal(size=SIZE)),
            "flag": rng.random(SIZE) < 0.5,
            "dose": rng.integers(1, 4, SIZE),
            "amount": rng.normal(size=SIZE),
            "count": rng.binomial(4, 0.3, SIZE),
            "total": rng.integers(4, 7, SIZE),
            "ill": rng.choice(["no", "no", "yes"], SIZE),
            "grade": rng.choice(["low", "mid", "high"], SIZE),
            "copies": rng.integers(0, 4, SIZE),
            "weight": rng.uniform(0.5, 2, SIZE),
            "shift": rng.uniform(-0.05, 0, SIZE),
            "clinic": rng.choice([f"clinic {number}" for number in range(40)], SIZE),
        }
    )
    if separated:
        data.loc[data["ward"] == "c", ["count", "ill", "grade"]] = 0, "no", "low"
    return data


def split(data, cuts):
    edges = [0, *sorted(cuts), len(data)]
    parts = [dask.delayed(data.iloc[start:stop]) for start, stop in pairwise(edges)]
    return dd.from_delayed(parts, meta=data.iloc[:0], verify_meta=False)


def findings_of(model):
    """The findings, without the one piece of advice that only a fit in memory can follow."""
    advice = "simulate_bias shows by how much. "
    return [(each.code, each.severity, each.terms, str(each.message).replace(advice, "")) for each in model.findings]


def assert_same_fit(found, expected):
    assert found.params.index.equals(expected.params.index)
    assert_allclose(found.params, expected.params, rtol=1e-8, atol=1e-10)
    assert_allclose(found.bse, expected.bse, rtol=1e-8)
    assert_allclose([found.llf, found.nobs], [expected.llf, expected.nobs], rtol=1e-10)
    assert findings_of(found) == findings_of(expected)


def is_refused(outcome, terms, options):
    """Whether one of these options does not suit the model. Every other fit must be made."""
    is_multiclass = outcome == "grade"
    is_gaussian = outcome == "amount" or options.get("family") == "gaussian"
    if "penalty" in options:
        return is_multiclass or is_gaussian or options.get("link") in ("log", "identity")
    if "reference" in options:
        return "C(ward, Sum)" in terms
    if "offset" in options:
        return is_multiclass and "order" not in options
    return is_multiclass and options.get("cov") == "HC3"


def refusal(formula, data, options):
    with pytest.raises(analysis.AnalysisError) as caught:
        analysis.fit(formula, data, **options)
    return str(caught.value)


CUTS = st.lists(st.integers(0, SIZE) | st.sampled_from([0, 70, 71, 80, SIZE]), max_size=5)


@settings(max_examples=2 * settings().max_examples)
@given(
    st.sampled_from(MODELS), st.sampled_from(OPTIONS), st.sampled_from(FORMULAS), CUTS, st.booleans(), st.integers(0)
)
def test_any_partitioning_gives_the_same_fit(model, options, terms, cuts, separated, seed):
    data, formula, options = table(seed, separated), f"{model[0]} ~ {terms}", model[1] | options
    if is_refused(model[0], terms, options):
        assert refusal(formula, split(data, cuts), options) == refusal(formula, data, options | {"engine": "irls"})
        return
    expected = analysis.fit(formula, data, **options, engine="irls")
    found = analysis.fit(formula, split(data, cuts), **options)
    assert_same_fit(found, expected)
    assert_allclose(found.predict().compute(), expected.predict(), atol=1e-8)
    assert_allclose(found.predict(split(data, cuts)).compute(), expected.predict(data), atol=1e-8)


@pytest.mark.parametrize(("outcome", "options"), [("ill", {"cluster": "clinic"}), ("grade", {"counts": "copies"})])
def test_data_too_large_to_keep_are_read_again_on_each_pass(monkeypatch, outcome, options):
    monkeypatch.setattr(partitions, "KEPT_BYTES", 0)
    data, formula = table(0, separated=True), f"{outcome} ~ ward + center(x)"
    model = analysis.fit(formula, split(data, [0, 70, 80, 200]), **options)
    assert isinstance(inner(model).design.rows, partitions.Partitions)
    assert_same_fit(model, analysis.fit(formula, data, **options))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(data), model.predict(data))


def test_each_partition_may_have_its_own_categories():
    data = table(0)
    unknown = split(data, [50, 150, 250]).astype({"ward": "category", "grade": "category", "clinic": "category"})
    expected = analysis.fit("grade ~ ward + x", data, cluster="clinic")
    assert_same_fit(analysis.fit("grade ~ ward + x", unknown, cluster="clinic"), expected)


def test_known_categories_keep_their_order():
    data = table(0).astype({"ward": pd.CategoricalDtype(list("zcba"))})
    data["grade"] = pd.Categorical(data["grade"], ["low", "mid", "high"], ordered=True)
    assert_same_fit(analysis.fit("grade ~ ward", dd.from_pandas(data, 7)), analysis.fit("grade ~ ward", data))


def test_whole_numbers_that_one_partition_holds_as_floats_are_the_same_levels():
    data = table(0)
    parts = [dask.delayed(data[:100]), dask.delayed(data[100:].astype({"dose": float}))]
    mixed = dd.from_delayed(parts, meta=data[:0], verify_meta=False)
    assert_same_fit(analysis.fit("ill ~ C(dose)", mixed), analysis.fit("ill ~ C(dose)", data))


def test_a_column_of_numbers_in_one_partition_and_text_in_another_is_refused():
    data = table(0)
    parts = [dask.delayed(data[:100]), dask.delayed(data[100:].assign(dose="high"))]
    with dask.config.set({"dataframe.convert-string": False}), pytest.raises(analysis.AnalysisError, match="'dose'"):
        analysis.fit("ill ~ dose", dd.from_delayed(parts, meta=data[:0], verify_meta=False))


@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("ill ~ bs(x, df=4)", {}, "knots="),
        ("ill ~ cr(x, df=4)", {}, "knots="),
        ("ill ~ pd.qcut(x, 3)", {}, "as a column first"),
        ("ill ~ I(x - x.median())", {}, "as a column first"),
        ("ill ~ x", {"engine": "statsmodels"}, "in one place"),
        ("ill ~ wart", {}, "Did you mean 'ward'"),
        ("ill ~ x", {"counts": "shift"}, "not negative"),
    ],
)
def test_what_needs_all_the_rows_or_is_wrong_is_refused(formula, options, remedy):
    with pytest.raises(analysis.AnalysisError, match=remedy):
        analysis.fit(formula, split(table(0), [100]), **options)


def test_a_table_whose_partitions_are_all_empty_is_refused():
    with pytest.raises(analysis.AnalysisError, match="No rows"):
        analysis.fit("ill ~ ward", split(table(0)[:0], [0]))


@pytest.mark.parametrize("processes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_on_a_cluster_that_shrinks_and_then_closes(processes):
    data = table(1, separated=True)
    limit = 0.3  # noqa: F841
    formula = "ill ~ ward + center(x) + I(x > limit)"
    expected = analysis.fit(formula, data, cluster="clinic")
    # Port 0 is any free one. With no address for its dashboard, Dask still serves HTTP on port 8787.
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, processes=processes, **place) as client:
        model = analysis.fit(formula, dd.from_pandas(data, 4), cluster="clinic")
        assert_same_fit(model, expected)
        client.cluster.scale(1)
        assert_allclose(model.predict().compute(), expected.predict(), atol=1e-9)
        with pytest.raises(analysis.AnalysisError, match="not negative"):
            analysis.fit("ill ~ x", dd.from_pandas(data, 4), counts="shift")
    assert_allclose(model.predict(data), expected.predict(data), atol=1e-9)
    with pytest.raises(analysis.AnalysisError, match="cluster"):
        model.predict().compute()
