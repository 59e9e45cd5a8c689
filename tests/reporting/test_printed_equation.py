"""The equation in a report's appendix gives the model's predictions, as a reader would recompute them."""

import re

import numpy as np
from numpy.testing import assert_allclose

import analysis


def test_the_printed_equation_has_the_centred_spline_and_flics_intercept(births):
    model = analysis.fit("low ~ race + center(lwt) + cr(age, df=3, constraints='center')", births, penalty="firth")
    (printed,) = re.findall(r"the prediction is:\n\n```\n(.*?)\n```", analysis.report(model), re.DOTALL)
    risks = eval(printed, {"np": np, **births})
    assert_allclose(risks, model.predict(), rtol=1e-8)
    assert_allclose(risks.mean(), births["low"].mean())


def test_a_term_of_the_users_own_code_leaves_the_report_without_an_equation(births):
    text = analysis.report(analysis.fit("low ~ smoke + age.apply(lambda years: years / 10)", births))
    assert "### Coefficients" in text
    assert "the prediction is:" not in text
