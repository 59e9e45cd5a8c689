"""Effects and curves with other variables set to named values, against predictions for the changed rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError, plot


@pytest.fixture
def model(births):
    return analysis.fit("low ~ smoke * age + age * lwt", births)


def test_risk_effects_at_a_value(model, births):
    risks = [model.predict(births.assign(age=30, smoke=smoke)).mean() for smoke in (0, 1)]
    effects = analysis.risk_effects(model, "smoke", at={"age": 30}).loc["1 - 0"]
    assert_allclose(effects["estimate"][:2], [risks[1] - risks[0], risks[1] / risks[0]])
    assert "set to age = 30" in analysis.risk_effects(model, "smoke", at={"age": 30})._repr_html_()


@pytest.mark.parametrize(
    ("options", "weights"), [({"at": {"lwt": [100, 150]}}, [100, 150]), ({"by": "lwt"}, [110, 121, 140])]
)
def test_curves_at_named_values_or_quartiles_of_a_number(model, births, options, weights):
    curves = analysis.effect_curve(model, "age", **options)["estimate"]
    assert curves.index.unique("lwt").tolist() == weights
    for (weight, age), risk in curves[::20].items():
        assert risk == pytest.approx(model.predict(births.assign(age=age, lwt=weight)).mean(), rel=1e-5)
    assert len(plot.effect_curve(model, "age", **options, ax=plot.new_axes()).get_legend().get_texts()) == len(weights)


def test_odds_ratios_of_a_case_control_sample_follow_the_interaction(births):
    model = analysis.fit("low ~ age * lwt", births, design="case-control")
    curves = analysis.effect_curve(model, "age", at={"lwt": [100, 150]})
    weight, age = (curves.index.get_level_values(name).to_numpy(float) for name in ("lwt", "value"))
    slopes = model.params["age"] + model.params["age:lwt"] * weight
    assert_allclose(curves["estimate"], np.exp(slopes * (age - curves.attrs["against"])))


@pytest.mark.parametrize("at", [{"age": 20}, {"lwt": []}, {"lwt": [1, 2], "smoke": [0, 1]}, {"lwt": "heavy"}, "means"])
def test_bad_values_are_refused(model, at):
    with pytest.raises(AnalysisError):
        analysis.effect_curve(model, "age", at=at)


@pytest.mark.parametrize(("exposure", "partners"), [("smoke", ["smoke"]), ("age", ["smoke", "lwt"])])
def test_a_report_draws_each_interaction_of_its_exposure(model, tmp_path, exposure, partners):
    text = analysis.report(model, tmp_path / "report.md", exposure=exposure)
    assert text.count("-curve.svg") == len(partners)
    assert all(f"by age and {partner}," in text for partner in partners)
