"""The ridge acts on an indicator for every level, whatever the coding."""

import numpy as np
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import analysis

CODINGS = ["{}", "C({}, Sum)", "C({}, Helmert)", "C({}, Treatment(-1))", "C({}, Diff)"]
# The terms of each formula, as the ridge is to see them.
MODELS = {
    "{g} + x": ["g", "x"],
    "{g} * {h}": ["g", "h", "g:h"],
    "{g}:{h}": ["g:h"],
    "{g} + {h}:{g}": ["g", "g:h"],
    "{g} * x + {h}:x": ["g", "x", "g:x", "h:x"],
    "0 + {g} + {h}": ["g", "h"],
    "{g}:{h}:bs(x, df=3)": ["g:h:bs(x, df=3)"],
}


@given(model=st.sampled_from(list(MODELS)), first=st.sampled_from(CODINGS), second=st.sampled_from(CODINGS))
def test_a_linear_ridge_predicts_as_one_on_every_indicator(study, model, first, second):
    data = study.assign(h=np.resize(list("pqqrsr"), len(study)))
    fitted = data[(data["g"] != "a") | (data["h"] != "p")]  # The empty cell is predicted too.
    formula = model.format(g=first.format("g"), h=second.format("h"))
    fit = analysis.fit(f"amount ~ {formula}", fitted, ridge=3.0)

    designs = [patsy.dmatrix(f"0 + {term}", fitted).design_info for term in MODELS[model]]
    has_intercept = not model.startswith("0")

    def indicators(frame):
        return np.hstack([np.ones((len(frame), int(has_intercept))), *patsy.build_design_matrices(designs, frame)])

    x = indicators(fitted)
    penalty = 3.0 * np.diag(np.arange(x.shape[1]) >= has_intercept)
    coefficients = np.linalg.solve(x.T @ x + penalty, x.T @ fitted["amount"])
    new = data.assign(x=data["x"].clip(fitted["x"].min(), fitted["x"].max()))
    assert_allclose(fit.predict(new), indicators(new) @ coefficients, atol=1e-8)
    assert analysis.cross_check(fit).status == "agrees"


@pytest.mark.parametrize("family", ["poisson", "multinomial", "ordinal", "one-vs-rest"])
def test_the_reference_level_changes_no_prediction(study, family):
    fits = [analysis.fit("grade ~ g * x", study, family=family, ridge=5.0, reference={"g": level}) for level in "ab"]
    assert_allclose(fits[0].predict(), fits[1].predict(), atol=1e-8)
    assert analysis.cross_check(fits[1]).status == "agrees"


def test_a_contrast_with_a_column_too_many_predicts_alike(study):
    every_level = np.eye(study["g"].nunique())  # noqa: F841
    fit = analysis.fit("y ~ C(g, every_level) + x", study, ridge=2.0)
    assert_allclose(fit.predict(), analysis.fit("y ~ g + x", study, ridge=2.0).predict(), atol=1e-8)
    assert analysis.cross_check(fit).status == "agrees"
