import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import analysis


def test_risks_are_those_of_rs_regression_on_the_linear_predictor(diabetes):
    model, new = diabetes
    updated = pickle.loads(pickle.dumps(analysis.recalibrate(model, new)))
    expected = special.expit(-0.086692545 + 0.955453962 * model.predict(new, scale="link"))
    assert_allclose(updated.predict(new), expected, rtol=1e-6)
    assert_allclose(analysis.performance(updated, new)["estimate"][-2:], [0, 1], atol=1e-8)
    with pytest.raises(analysis.AnalysisError, match="corrected"):
        analysis.lr_test(model, updated)


@pytest.mark.parametrize(
    "options", [{}, {"link": "probit"}, {"weights": "w", "cov": "HC0"}, {"cluster": "site", "cov": "CR1"}]
)
def test_with_one_predictor_it_is_a_fit_to_the_new_data(study, options):
    updated = analysis.recalibrate(analysis.fit("y ~ x", study.head(150), **options), study.tail(250))
    fresh = analysis.fit("y ~ x", study.tail(250), **options)
    assert_allclose(updated.params, fresh.params, rtol=1e-6)
    assert_allclose(updated.bse, fresh.bse, rtol=1e-6)


def test_an_offset_is_scaled_too_and_twice_is_as_once(study):
    model, new = analysis.fit("y ~ g + x", study.head(200), offset="shift"), study.tail(200)
    once = analysis.recalibrate(model, new)
    assert_allclose(analysis.performance(once, new)["estimate"][-2:], [0, 1], atol=1e-8)
    assert_allclose(analysis.recalibrate(analysis.recalibrate(model, study), new).predict(new), once.predict(new))


def test_predictions_that_run_backwards_are_refused(study):
    with pytest.raises(analysis.AnalysisError, match="slope"):
        analysis.recalibrate(analysis.fit("y ~ x", study), study.assign(y=1 - study["y"]))


@pytest.mark.slow
def test_standard_errors_match_the_spread_over_both_samples():
    def draw(size, slope):
        x = rng.normal(size=(size, 2))
        return pd.DataFrame(x, columns=["a", "b"]).assign(y=rng.binomial(1, special.expit(slope * x @ [1, 0.5])))

    rng = np.random.default_rng(0)
    fits = [analysis.recalibrate(analysis.fit("y ~ a + b", draw(800, 1.0)), draw(1500, 0.7)) for _ in range(500)]
    assert_allclose(np.mean([each.bse for each in fits], 0), np.std([each.params for each in fits], 0), rtol=0.1)
