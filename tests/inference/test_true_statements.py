"""What a table of estimates or a test says is true, whatever the scale of the data or the spelling of a term."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy import log as ln  # noqa: F401 - a formula uses it
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError
from tests.support import assert_right_or_refused, close, grouped, people, without_complaint

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


def equal_limits(text):
    return re.findall(r"\((\S+) to \1\)", text)


def wages():
    """The geometric mean is 1.5 times as high in arm 1."""
    return pd.DataFrame({"arm": [0, 0, 1, 1], "wage": [2.0, 8.0, 3.0, 12.0]})


class TestExponents:
    @pytest.mark.parametrize("link", ["probit", "identity"])
    def test_exponent_that_is_no_ratio_is_not_given_as_one(self, link):
        model = analysis.fit("y ~ arm", grouped("arm", {0: 0.2, 1: 0.5}), link=link)
        with pytest.raises(AnalysisError, match=link):
            analysis.coefficients(model, exponentiate=True)

    @pytest.mark.parametrize(("link", "ratio"), [("logit", 4), ("log", 2.5), ("cloglog", np.log(0.5) / np.log(0.8))])
    def test_exponent_that_is_a_ratio_is_given(self, link, ratio):
        model = analysis.fit("y ~ arm", grouped("arm", {0: 0.2, 1: 0.5}), link=link)
        assert close(without_complaint(lambda: analysis.coefficients(model, exponentiate=True)).estimate["arm"], ratio)

    def test_contrast_of_an_ordinal_probit_is_no_ratio(self):
        data = people(1).assign(grade=lambda frame: np.digitize(frame.x + frame.z, [-1, 1]))
        with pytest.raises(AnalysisError, match="probit"):
            analysis.contrast(analysis.fit("grade ~ x", data, family="ordinal", link="probit"), "x", exponentiate=True)

    def test_one_linear_model_in_a_table_of_ratios_is_refused(self):
        models = [analysis.fit("y ~ arm", people(2), family=family) for family in ("binomial", "gaussian")]
        with pytest.raises(AnalysisError, match="identity"):
            analysis.compare_estimates(models, exponentiate=True)

    @pytest.mark.parametrize("outcome", ["np.log10(wage)", "I(np.log(wage) * 100)", "np.sqrt(wage)", "wage"])
    def test_outcome_that_is_no_natural_logarithm_gives_no_ratio(self, outcome):
        with pytest.raises(AnalysisError, match=r"np\.log"):
            analysis.coefficients(analysis.fit(f"{outcome} ~ arm", wages()), exponentiate=True)

    @pytest.mark.parametrize("outcome", ["np.log(wage)", "ln(wage)", "I(np.log(wage / 10))", "np.log1p(wage - 1)"])
    def test_logged_outcome_gives_a_ratio_of_geometric_means(self, outcome):
        table = analysis.coefficients(analysis.fit(f"{outcome} ~ arm", wages()), exponentiate=True)
        assert table.estimate["arm"] == pytest.approx(1.5)

    def test_exponentiate_of_a_contrast_must_be_true_or_false(self):
        with pytest.raises(AnalysisError, match="True or False"):
            analysis.contrast(analysis.fit("y ~ arm", people(3)), "arm", exponentiate="no")


class TestRounding:
    @staticmethod
    def shown(cell):
        return [float(number) for number in re.findall(r"-?\d[-+.\de]*", cell.replace(",", ""))]

    def assert_shows_its_numbers(self, table, term):
        estimate, low, high = next(iter(table.attrs["numbers"].values()))[term]
        assert_allclose(self.shown(table.loc[term].iloc[0]), [estimate, low, high], rtol=0, atol=(high - low) / 15)

    def test_table_of_models_does_not_round_an_effect_to_one(self):
        data = people(11).assign(won=lambda frame: 5e7 + 1e7 * frame.x)
        table = analysis.compare_estimates([analysis.fit("y ~ won + arm", data)], exponentiate=True)
        assert not equal_limits(table.to_string())

    @pytest.mark.parametrize("unit", [-1e9, 3e8])
    def test_ratio_next_to_one_keeps_its_digits(self, unit):
        model = analysis.fit("y ~ size", people(4).assign(size=lambda frame: unit * frame.x))
        self.assert_shows_its_numbers(analysis.compare_estimates([model], exponentiate=True), "size")

    @pytest.mark.parametrize("unit", [1e12, 1e18])
    def test_ratio_nearer_to_one_than_decimals_can_show_is_a_power(self, unit):
        model = analysis.fit("y ~ size", people(4).assign(size=lambda frame: unit * frame.x))
        cell = analysis.compare_estimates([model], exponentiate=True).loc["size"].iloc[0]
        logarithms = analysis.coefficients(model).loc["size", ["estimate", "conf_low", "conf_high"]]
        assert cell.count("exp(") == 3
        assert_allclose(self.shown(cell), logarithms, rtol=5e-3)

    @pytest.mark.parametrize(("centre", "noise"), [(3e12, 1e3), (2e-9, 1e-13)])
    def test_narrow_limits_of_a_large_or_small_number_stay_apart(self, centre, noise):
        model = analysis.fit("total ~ 1", people(5).assign(total=lambda frame: centre + noise * frame.z))
        self.assert_shows_its_numbers(analysis.compare_estimates([model]), "Intercept")

    def test_single_finite_profile_limit_is_not_mistaken_for_an_estimate(self):
        model = analysis.fit("y ~ ward", grouped("ward", {"a": 0.3, "b": 0}))
        table = analysis.compare_estimates([model], exponentiate=True, interval="profile")
        assert table.loc["ward[T.b]"].iloc[0] == "not estimable"


class TestVeryLargeCounts:
    @staticmethod
    def table(size):
        """The likelihood-ratio statistic of `arm` is 4 to many digits, whatever the size."""
        gap = np.sqrt(2 * size)
        return pd.DataFrame({"arm": [0, 1], "count": np.round([size - gap, size + gap])})

    def test_profile_limits_hold_for_very_large_counts(self):
        data = people(17, n=200).assign(spent=lambda frame: np.round(3e12 + 5e11 * frame.z))
        model = analysis.fit("spent ~ arm", data, family="poisson", cov="model")
        width = 2 * 1.959964 * np.sqrt(np.sum(1 / data.groupby("arm").spent.sum()))
        assert_right_or_refused(
            lambda: analysis.coefficients(model, interval="profile").loc["arm"],
            lambda row: close((row.conf_high - row.conf_low) / width, 1, rtol=0.01),
            r"(?i)large|precision|rounding",
        )

    @pytest.mark.parametrize("size", [1e6, 1e9, 1e10, 1e11, 1e13, 1e15])
    def test_profile_of_a_contrast_is_right_or_refused(self, size):
        model = analysis.fit("count ~ arm", self.table(size), family="poisson", cov="model")
        assert_right_or_refused(
            lambda: analysis.contrast(model, "arm", interval="profile").iloc[0],
            lambda row: close([row.statistic, (row.conf_high - row.conf_low) / row.std_error], [2, 3.92], rtol=2e-3),
            "rounding",
        )

    @pytest.mark.parametrize("size", [1e6, 1e10, 1e13, 1e15])
    def test_anova_is_right(self, size):
        model = analysis.fit("count ~ arm", self.table(size), family="poisson", cov="model")
        assert analysis.anova(model).statistic["arm"] == pytest.approx(4, rel=2e-3)

    @pytest.mark.parametrize("size", [1e6, 1e10, 1e13, 1e15])
    def test_likelihood_ratios_are_right_or_missing(self, size):
        null, model = (
            analysis.fit(f"count ~ {right}", self.table(size), family="poisson", cov="model") for right in ("1", "arm")
        )
        assert_right_or_refused(
            lambda: analysis.lr_test(null, model), lambda test: close(test.statistic, 4, rtol=2e-3), "rounding"
        )
        statistic = analysis.fit_statistics(model)["lr_statistic"]
        assert statistic == pytest.approx(4, rel=2e-3) or (size > 1e10 and np.isnan(statistic))

    def test_default_limits_of_a_firth_fit_hold_for_very_many_trials(self):
        table = pd.DataFrame({"arm": [0, 1], "ill": [2e14, 3e14], "n": 1e15})
        row = analysis.coefficients(analysis.fit("ill ~ arm", table, trials="n", penalty="firth")).loc["arm"]
        error = np.sqrt(1 / 2e14 + 1 / 8e14 + 1 / 3e14 + 1 / 7e14)
        assert (row.conf_high - row.conf_low) / error == pytest.approx(3.92, rel=0.01)

    def test_f_test_of_an_outcome_far_from_zero(self):
        data = people(6, n=60)
        near, far = (analysis.fit("v ~ arm + x", data.assign(v=data.z + shift), cov="model") for shift in (0, 1e9))
        assert_allclose(analysis.anova(far), analysis.anova(near), rtol=1e-3)


class TestOrderOfAnInteraction:
    @pytest.fixture
    def data(self):
        return people(22).assign(time=np.tile(["09:00", "00:09", "12:30"], 200), site=np.tile(["p", "q"], 300))

    def test_interaction_is_one_row_in_either_order(self, data):
        table = analysis.compare_estimates([analysis.fit(each, data) for each in ("y ~ arm * x", "y ~ x * arm + age")])
        (cells,) = table[["arm" in term and "x" in term for term in table.index]].to_numpy()
        assert all(cells)

    def test_three_factors_and_levels_with_colons_match_in_any_order(self, data):
        formulas = ["y ~ time * site * x", "y ~ x * site * time"]
        table = analysis.compare_estimates([analysis.fit(each, data) for each in formulas])
        assert table.iloc[:, 0].tolist() == table.iloc[:, 1].tolist()

    def test_coefficients_whose_names_share_their_pieces_stay_apart(self):
        data = people(7).assign(slot=np.tile(["0", "a:b:c:d", "a:c:b:d"], 200))
        model = analysis.fit("y ~ slot", data)
        assert list(analysis.compare_estimates([model]).index[:3]) == list(model.params.index)

    def test_interaction_of_each_outcome_is_one_row(self, data):
        models = [analysis.fit(f"time ~ {right}", data, family="multinomial") for right in ("arm * x", "x * arm")]
        table = analysis.compare_estimates(models)
        assert len(table.attrs["numbers"]["time ~ x * arm"]) == 8
        assert table.iloc[:, 0].tolist() == table.iloc[:, 1].tolist()

    def test_term_is_tested_in_either_order(self, data):
        model = analysis.fit("y ~ C(site, Sum) * x", data)
        expected = analysis.anova(model).iloc[-1]
        for name in ("x:site", "x : C(site,Sum)"):
            assert_allclose(analysis.joint_test(model, name), expected)

    def test_coefficient_is_named_in_either_order(self, data):
        model = analysis.fit("y ~ time * x", data)
        found = analysis.contrast(model, "x + x:time[T.12:30]")["estimate"].item()
        assert found == pytest.approx(model.params["x"] + model.params["time[T.12:30]:x"])
        assert analysis.wald_test(model, "x:time[T.09:00] = 0, x:time[T.12:30] = 0")["df"] == 2
