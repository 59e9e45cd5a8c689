"""Expected values are those of R's car::vif."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analysis


def gvif(*args, **options):
    return analysis.collinearity(analysis.fit(*args, **options))["gvif"]


def test_probit_with_an_interaction(births):
    found = gvif("low ~ race * smoke + age + lwt", births, link="probit")
    expected = {"race": 4.33116198, "smoke": 2.69686214, "age": 1.10694919, "lwt": 1.13505545, "race:smoke": 3.75590638}
    assert found.to_dict() == pytest.approx(expected, rel=1e-6)


def test_ordinal(dataset):
    found = gvif("Sat ~ Infl + Type + Cont", dataset("MASS", "housing"), counts="Freq", order=["Low", "Medium", "High"])
    assert_allclose(found, [1.02204198, 1.03596756, 1.04306968], rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"ridge": 5.0}])
def test_raw_square_of_the_year(births, options):
    found = gvif("bwt ~ year + I(year**2) + lwt", births.assign(year=births["age"] + 1980), **options)
    assert_allclose(found, [280202.0526009, 280202.2412627, 1.0335144], rtol=1e-6)


@pytest.mark.parametrize("family", ["multinomial", "one-vs-rest"])
def test_several_outcomes_use_the_plain_correlation(study, family):
    study["near"] = study["x"] + 3 * study["shift"]
    assert_allclose(gvif("grade ~ x + near", study, family=family), 1 / (1 - study["x"].corr(study["near"]) ** 2))


def test_an_aliased_term_has_no_factor(study):
    table = analysis.collinearity(analysis.fit("y ~ x + I(2 * x) + w", study))
    assert np.isnan(table["gvif"]["I(2 * x)"])
    assert list(table["df"]) == [1, 0, 1]
    assert_allclose(table["gvif"].dropna(), gvif("y ~ x + w", study))


def test_the_mean_alone_has_no_rows(study):
    assert gvif("y ~ 1", study).empty
