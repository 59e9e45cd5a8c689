"""What a table of effects calls a quartile, a crude estimate or noncollapsibility is that, and a refusal says why."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import analysis
from analysis import AnalysisError, effects
from tests.inside import inner
from tests.support import assert_right_or_refused, close, grouped, newton, people, skewed

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

HOSPITALS = {("Alder", 0): 0.15, ("Alder", 1): 0.45, ("Birch", 0): 0.68, ("Birch", 1): 0.56}


class TestQuartiles:
    def test_default_comparison_is_between_the_quartiles(self):
        data = skewed(2, centre=3, spread=2)
        (intercept, slope), _ = newton(data.y, np.log(data.load))
        low, high = expit(intercept + slope * np.log(data.load.quantile([0.25, 0.75])))
        table = analysis.risk_effects(analysis.fit("y ~ np.log(load)", data), "load")
        assert close(table.estimate.iloc[0], high - low, rtol=0.05), table.index[0]

    @pytest.mark.parametrize(
        "reshape",
        [
            lambda load: load**2 / 1e9,
            lambda load: -load,
            lambda load: 1e6 + load,
            lambda load: (
                np.where(load < load.median(), 7.3 + np.log(load) / 1e3, load).clip(7.2) - 50 * (load == load.min())
            ),
        ],
        ids=["tiny", "skewed to the left", "far from zero", "two humps"],
    )
    def test_rounded_quartiles_still_cut_the_rows_into_quarters(self, reshape):
        data = skewed(7, centre=3, spread=1.5).assign(load=lambda frame: reshape(frame.load))
        found = effects.quartiles(inner(analysis.fit("y ~ load", data)), "load")
        assert_allclose([(data.load <= value).mean() for value in found], [0.25, 0.5, 0.75], atol=0.035)

    def test_values_that_a_report_calls_quartiles_are_the_quartiles(self):
        data = skewed(3, centre=1.45, spread=1.2).round()
        report = analysis.report(analysis.fit("y ~ np.log1p(load)", data))
        text = re.split(r"\n#+ ", report.partition("# Associations\n")[2])[0]
        shown = [float(cell.replace(",", "")) for cell in re.findall(r"^\|[ *]*(\d[\d,.]*)", text, re.MULTILINE)]
        assert "quartile" in text
        assert close(shown, data.load.quantile([0.25, 0.5, 0.75]), rtol=0.1), shown


class TestNoncollapsibility:
    @pytest.mark.parametrize(
        ("terms", "partners"),
        [
            ("arm * age", ("age",)),
            ("arm + x + I(arm * x)", ("x",)),
            ("arm + x + arm_x", ("x",)),
            ("C(age > 50) / arm", ("C(age > 50)",)),
        ],
    )
    def test_interaction_is_not_called_so(self, terms, partners):
        table = analysis.explain_adjustment(analysis.fit(f"y ~ {terms}", people(1).eval("arm_x = arm * x")), "arm")
        assert table.loc[("1 - 0", "noncollapsibility")].isna().all()
        assert table.loc["1 - 0", "estimate"].iloc[:4].notna().all()
        assert table.attrs["interacts_with"] == partners

    def test_interaction_among_the_others_leaves_it(self):
        table = analysis.explain_adjustment(analysis.fit("y ~ arm + x * age", people(1)), "arm").loc[
            "1 - 0", "estimate"
        ]
        assert_allclose(table["noncollapsibility"], table["conditional"] - table["marginal"])


class TestCrudeEstimates:
    @pytest.fixture
    def stores(self):
        """The odds ratio of b against a is (25/15)/(10/30) = 5."""
        return grouped("store", {"a": 10 / 40, "b": 25 / 40, "c": 18 / 40}, n=40).assign(x=np.sin(np.arange(120)))

    @pytest.mark.parametrize(
        ("terms", "options", "expected"),
        [
            ("store + x", {}, 5),
            ("store", {}, 5),
            ("C(store, Sum) + x", {}, 5),
            ("store + x", {"family": "gaussian"}, 15 / 40),
        ],
    )
    def test_those_of_a_ridge_fit_are_those_of_the_counts(self, stores, terms, options, expected):
        row = analysis.effects_table(analysis.fit(f"y ~ {terms}", stores, ridge=5, **options)).loc[
            "store", "b", "crude"
        ]
        assert close(row.estimate, expected)
        assert row.conf_low < expected < row.conf_high

    def test_ridge_report_calls_nothing_else_the_crude_odds_ratio(self, stores):
        report = analysis.report(analysis.fit("y ~ store + x", stores, ridge=5), exposure="store")
        stated = re.findall(r"crude odds ratio (?:was|is|of) (\d[\d.]*\d)", report)[:1]
        for table in report.split("\n\n"):
            header, *body = (line.split("|") for line in table.split("\n"))
            for row in (row for row in body if row[1:2] == ["b"]):
                stated += [cell.split()[0] for name, cell in zip(header, row) if "crude odds ratio" in name.lower()]
        assert {float(each) for each in stated} == {5}

    def test_explained_adjustment_starts_from_the_counts(self, stores):
        table = analysis.explain_adjustment(analysis.fit("y ~ store + x", stores, ridge=5), "store")
        assert close(table.estimate["b - a", "crude"], np.log(5))


def test_links_are_compared_for_a_ridge_fit_without_an_intercept():
    data = people(23).assign(prior=lambda frame: 0.2 * frame.z)
    model = analysis.fit("y ~ 0 + x + age", data, offset="prior", ridge=2)
    assert_right_or_refused(
        lambda: analysis.compare_links(model), lambda table: "probit" in table.index, r"ridge|intercept"
    )


class TestSlopeOverManyMagnitudes:
    def test_logarithm(self):
        data = skewed(29, centre=0, spread=2.5)
        beta, risk = newton(data.y, np.log(data.load))
        table = analysis.marginal_effects(analysis.fit("y ~ np.log(load)", data))
        assert close(table.estimate, [np.mean(risk * (1 - risk) * beta[1] / data.load)], rtol=1e-4)

    @pytest.mark.parametrize(
        ("term", "derivative", "zeros"),
        [
            ("np.log10(load)", lambda load: 1 / (load * np.log(10)), 0),
            ("np.log1p(load)", lambda load: 1 / (1 + load), 30),
            ("I(load**0.1)", lambda load: 0.1 * load**-0.9, 0),
            ("np.arcsinh(load)", lambda load: 1 / np.hypot(1, load), 30),
        ],
    )
    def test_other_transforms(self, term, derivative, zeros):
        data = skewed(30, centre=2, spread=5)
        data.loc[data.index < zeros, "load"] = 0
        model = analysis.fit(f"y ~ {term}", data)
        risk = model.predict()
        expected = np.mean(risk * (1 - risk) * model.params.iloc[1] * derivative(data.load))
        assert_allclose(analysis.marginal_effects(model).estimate, [expected], rtol=1e-4)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: analysis.risk_effects(model, "x", by=["arm", "hospital"]),
        lambda model: analysis.marginal_effects(model, by=("arm",), at={"x": 0}),
        lambda model: analysis.describe(model, by=pd.Index(["arm", "hospital"])),
        lambda model: analysis.level_means(model, ["arm", "hospital"]),
    ],
)
def test_several_names_are_not_told_to_join_the_formula(ask):
    model = analysis.fit("y ~ arm + hospital + x", grouped("hospital arm", HOSPITALS).assign(x=np.sin(np.arange(400))))
    with pytest.raises(AnalysisError, match="one variable") as refusal:
        ask(model)
    assert "not a variable" not in str(refusal.value)


class TestDeviationsOfSeparatedLevels:
    @pytest.mark.parametrize(
        ("risks", "options"),
        [
            ({"a": 0.0, "b": 0.4, "c": 1.0}, {}),
            ({"a": 0.3, "b": 0.0, "c": 0.5}, {"link": "probit"}),
            ({"a": 0.3, "b": 0.0, "c": 0.5}, {"family": "poisson"}),
        ],
    )
    def test_refusal_gives_the_reason(self, risks, options):
        with pytest.raises(AnalysisError, match=r"'ward' are separated.*level_means"):
            analysis.level_effects(analysis.fit("y ~ ward", grouped("ward", risks), **options), "ward")

    def test_one_separated_outcome_is_warned_of(self):
        cells = pd.DataFrame({"ward": list("aaabbbcc"), "y": list("pqrpqrpq"), "n": [5, 6, 7, 8, 9, 4, 3, 8]})
        model = analysis.fit("y ~ ward", cells, counts="n", baseline="p")
        with pytest.warns(analysis.AnalysisWarning, match="'ward' are separated"):
            table = analysis.level_effects(model, "ward")
        log_odds = np.log([6 / 5, 9 / 8, 8 / 3])
        assert_allclose(table.loc["q", "estimate"], log_odds - log_odds.mean(), 1e-6)


def test_levels_are_compared_among_themselves_where_the_reference_is_separated():
    model = inner(analysis.fit("y ~ ward", grouped("ward", {"a": 0.0, "b": 0.2, "c": 0.5})))
    other = effects.against_another_reference(model, effects.effects_table.answer(model), None, "ward", {})
    assert_allclose(other.table().loc[("ward", "c", "adjusted"), "estimate"], 4, 1e-6)
    assert effects.against_another_reference(model, other, None, "ward", {}) is None
