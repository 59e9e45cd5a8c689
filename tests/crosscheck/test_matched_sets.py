"""The cross-check of conditional logistic regression agrees with sound fits, and sees a fault in ours."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.design import model_design
from analysis.engines.groups import conditional


def sets_of(size, sets, seed=0):
    rng = np.random.default_rng(seed)
    own = rng.permutation(size * sets) % sets
    data = pd.DataFrame({"set": own, "x": rng.normal(size=len(own)), "job": rng.choice(list("abc"), len(own))})
    data["y"] = (rng.logistic(size=len(own)) < data.x + rng.normal(size=sets)[own]).astype(int)
    return data.assign(born=1.6e9 + own, n=rng.integers(1, 3, len(own)), o=rng.normal(size=len(own)))


FITS = {
    "small": lambda: analysis.fit("y ~ x + job", sets_of(4, 60), matched="set"),
    "counts and an offset": lambda: analysis.fit("y ~ x", sets_of(3, 60), matched="set", counts="n", offset="o"),
    "aliased": lambda: analysis.fit("y ~ x + born + I(x + born)", sets_of(3, 60).round(), matched="set"),
    "many pairs": lambda: analysis.fit("y ~ bs(x, 4) + job", sets_of(2, 3000), matched="set"),
    "large sets": lambda: analysis.fit("y ~ x + job", sets_of(300, 3), matched="set"),
    "separated": lambda: analysis.fit("y ~ x + I(x * y > 1)", sets_of(5, 60), matched="set"),
    "partitioned": lambda: analysis.fit("y ~ x * job", dd.from_pandas(sets_of(5, 80), 4), matched="set"),
}


@pytest.mark.parametrize("name", FITS)
def test_a_sound_fit_agrees(name):
    check = analysis.cross_check(FITS[name]())
    assert check.status == "agrees", check
    assert {"coefficient", "std_error", "log-likelihood", "likelihood ratio"} <= set(check.table.index.levels[0])


def test_statsmodels_itself_fits_a_small_model():
    assert "fitted twice" in analysis.cross_check(FITS["small"]()).method


FAULTS = {
    "likelihood": lambda terms: terms._replace(loglik=terms.loglik * 1.001),
    "information": lambda terms: terms._replace(information=terms.information * 1.001),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("fault", [*FAULTS, "linear predictor"])
def test_a_fault_in_our_likelihood_is_seen(name, fault, monkeypatch):
    sound = conditional.set_terms

    def faulty(sets, eta, y, count, x):
        if fault in FAULTS:
            return FAULTS[fault](sound(sets, eta, y, count, x))
        return sound(sets, eta + 0.01 * y, y, count, x)

    monkeypatch.setattr(conditional, "set_terms", faulty)
    assert analysis.cross_check(FITS[name]()).status == "disagrees"


def test_a_fault_in_finding_the_sets_is_seen(monkeypatch):
    sound = model_design.sort_by_group

    def merging_neighbours(table, codes, *rest):
        return sound(table, lambda part: codes(part) // 2, *rest)

    monkeypatch.setattr(model_design, "sort_by_group", merging_neighbours)
    assert analysis.cross_check(FITS["small"]()).status == "disagrees"


def test_sets_too_large_for_the_recursion_are_not_checkable():
    table = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [4e8, 6e8, 3e8, 7e8], "set": 1})
    check = analysis.cross_check(analysis.fit("y ~ x", table, counts="n", matched="set"))
    assert check.status == "not checkable"
    assert "too large" in check.method
