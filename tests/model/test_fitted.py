"""The `Fit`: predictions, pickling, display, and the same model as statsmodels' object."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy import special

import analysis

ORDER = ["white", "black", "other"]


class TestPredict:
    def test_without_data_it_has_the_index_of_the_rows_used(self, births):
        births = births.set_index(["ftv", "bwt"]).assign(age=lambda frame: frame["age"].where(frame["age"] > 18))
        assert analysis.fit("low ~ age", births).predict().index.equals(births.dropna().index)

    @pytest.mark.parametrize("term", ["age", "I(age > 25)", "C(age > 25)", "bs(age, df=4)", "C(age)", "np.log(age)"])
    @pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
    def test_a_missing_predictor_gives_nan(self, births, term, gap):
        model = analysis.fit(f"bwt ~ race + {term}", births)
        new = pd.DataFrame({"age": [gap, 19, 19], "race": ["black", "black", gap]}, dtype=object)
        assert_allclose(model.predict(new), [np.nan, model.predict()[0], np.nan])
        assert model.predict(new[:1]).isna().all()
        assert model.predict(new[:0]).empty

    @pytest.mark.parametrize(
        "term",
        [
            "center(lwt)",
            "patsy.center(lwt)",
            "I(lwt - lwt.mean())",
            "I(lwt / np.max(lwt))",
            "I(lwt > lwt.median())",
            "te(cr(lwt, df=3), cr(age, df=3), constraints='center')",
            "pd.cut(lwt, [0, 120, 300])",
            "race.str[:1]",
        ],
    )
    def test_new_data_are_transformed_as_the_fitted_data_were(self, births, term):
        model = analysis.fit(f"bwt ~ {term}", births)
        assert_allclose(model.predict(births[3:5]), model.predict()[3:5])

    def test_a_term_that_depends_on_other_rows_is_never_recomputed(self, births):
        model = analysis.fit("bwt ~ pd.qcut(lwt, 4)", births)
        with pytest.raises(analysis.AnalysisError, match="depends on the other rows"):
            model.predict(births[:50])

    def test_new_data_may_store_the_levels_differently(self, births):
        model = analysis.fit("low ~ race + C(ui)", births)
        new = births.assign(race=births["race"].cat.set_categories(["x", *ORDER[::-1]]), ui=births["ui"] * 1.0)
        assert_allclose(model.predict(new), model.predict())

    def test_the_link_scale(self, births):
        probit = analysis.fit("low ~ lwt", births, link="probit", offset="ui")
        assert_allclose(probit.predict(scale="link"), special.ndtri(probit.predict()))
        multinomial = analysis.fit("race ~ lwt", births, baseline="black")
        logs = np.log(multinomial.predict())
        pd.testing.assert_frame_equal(multinomial.predict(scale="link"), logs[["white", "other"]].sub(logs["black"], 0))
        ordinal = analysis.fit("race ~ lwt", births, order=ORDER)
        assert_allclose(ordinal.predict(scale="link"), births["lwt"] * ordinal.params["lwt"])

    def test_a_cell_that_the_data_never_had_is_nan(self, births):
        model = analysis.fit("bwt ~ race * smoke", births.query("race != 'black' or smoke == 0"))
        new = pd.DataFrame({"race": "black", "smoke": [0, 1]})
        assert_allclose(model.predict(new), [births.query("race == 'black' and smoke == 0")["bwt"].mean(), np.nan])

    def test_inside_the_gap_of_separated_data_the_risk_is_open(self):
        model = analysis.fit("y ~ x", pd.DataFrame({"x": [1, 2, 4, 5], "y": [0, 0, 1, 1]}))
        new = pd.DataFrame({"x": [-9, 2, 3, 4, 9]})
        assert_allclose(model.predict(new), [0, 0, np.nan, 1, 1])
        assert_allclose(model.predict(new, scale="link"), [-np.inf, -np.inf, np.nan, np.inf, np.inf])

    def test_a_case_control_fit_has_no_absolute_risk(self, births):
        with pytest.raises(analysis.AnalysisError, match="correct_for_prevalence"):
            analysis.fit("low ~ smoke", births, design="case-control").predict()


class TestValue:
    def test_nothing_that_it_hands_out_can_change_it(self, births):
        model = analysis.fit("low ~ lwt", births)
        before = repr(model), model.predict().tolist(), model.cov_params().to_numpy().tolist()
        for table in (model.params, model.bse, model.cov_params(), model.predict()):
            table.iloc[:], table.index.name = 0.0, "changed"
        assert (repr(model), model.predict().tolist(), model.cov_params().to_numpy().tolist()) == before
        with pytest.raises(dataclasses.FrozenInstanceError):
            model.findings = ()

    def test_statsmodels_habits_are_told_where_to_look(self, births):
        model = analysis.fit("low ~ lwt", births)
        with pytest.raises(AttributeError, match=r"analysis\.coefficients"):
            model.conf_int()
        assert not hasattr(model, "nonsense")

    def test_it_pickles_with_the_callers_values(self, births, tmp_path):
        knots, limit, steps = np.array([110.0, 140.0]), 25, patsy.ContrastMatrix([[0], [1], [3]], ["step"])

        def older(age):
            return age > limit

        formula = "low ~ bs(lwt, knots=knots, degree=1) + older(age) + C(race, steps) + special.expit(center(ftv))"
        model = analysis.fit(formula, births)
        expected, knots[:] = model.predict(births), 120
        assert model.params.index[2] == f"C(race, steps){steps.column_suffixes[0]}"
        assert_allclose(copy.deepcopy(model).predict(births), expected)
        (tmp_path / "saved").write_bytes(pickle.dumps((model, births)))
        script = "import pickle, sys; m, data = pickle.load(open(sys.argv[1], 'rb')); print(*m.predict(data))"
        printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "saved"], text=True)
        assert_allclose(np.array(printed.split(), float), expected)

    @pytest.mark.parametrize("options", [{}, {"link": "log"}, {"link": "identity"}, {"family": "multinomial"}])
    def test_a_fit_at_its_limit_pickles(self, births, options):
        model = analysis.fit("ht ~ C(ui, Poly) + C(race, Sum)", births, **options)
        again = pickle.loads(pickle.dumps(model))
        assert repr(again) == repr(model)
        assert_allclose(again.predict(births), model.predict())


class TestDisplay:
    def test_the_terminal_shows_what_was_modelled_the_table_and_the_findings(self, capsys):
        table = pd.DataFrame({"smoke": [0, 0, 1, 1, None], "ill": ["no", "yes"] * 2 + ["no"], "n": [40, 10, 20, 30, 1]})
        print(analysis.fit("ill ~ smoke + I(2 * smoke)", table, counts="n"))
        shown = " ".join(capsys.readouterr().out.split())
        assert shown.startswith("ill ~ smoke")  # nothing else was printed
        assert "Binomial model (logit link) of the probability of ill = 'yes' 100 observations, 40 events" in shown
        assert (
            "smoke 1.792 0.4564 3.926 <0.001 0.8972 2.686 I(2 * smoke) not estimable" in shown
        )  # log 6, Woolf's error
        assert "Warning (aliased)" in shown
        assert "Note (rows-dropped)" in shown

    def test_a_notebook_shows_levels_as_text(self, births):
        births["race"] = births["race"].cat.rename_categories(["<script>", "a & b", "<SCRIPT>"])
        for formula in ("low ~ race + I(age < 20)", "race ~ age"):
            shown = analysis.fit(formula, births)._repr_html_()
            assert "<script" not in shown.lower()
            assert "a &amp; b" in shown
            assert "<table" in shown

    def test_long_names_are_shown_whole(self, births):
        name = "a" * 80
        model = analysis.fit(f"low ~ {name}", births.rename(columns={"age": name}))
        assert repr(model).count(name) == model._repr_html_().count(name) == 2


class TestToStatsmodels:
    @pytest.mark.parametrize(
        ("outcome", "options"),
        [
            ("bwt", {}),
            ("bwt", {"counts": "ftv", "offset": "age", "family": "gaussian", "cov": "model"}),
            ("bwt", {"cluster": "age", "weights": "lwt", "cov": "CR1"}),
            ("low", {"offset": "ui"}),
            ("low", {"link": "probit", "cov": "HC3"}),
            ("ui", {"link": "log", "counts": "age"}),
            ("ftv", {"trials": "age", "cov": "model"}),
            ("ftv", {"family": "poisson", "cluster": "age", "cov": "CR1"}),
            ("race", {"baseline": "black", "counts": "ftv"}),
            ("race", {"cov": "HC0"}),
        ],
    )
    def test_it_shows_the_same_numbers(self, births, outcome, options):
        model = analysis.fit(f"{outcome} ~ smoke + I(2 * smoke) + lwt", births, **options)
        results, table = model.to_statsmodels(), analysis.coefficients(model).dropna()
        assert results.model.exog_names == ["Intercept", "smoke", "lwt"]
        for column, found in {"estimate": results.params, "std_error": results.bse, "p_value": results.pvalues}.items():
            assert_allclose(np.asarray(found).ravel("F"), table[column], rtol=1e-5, atol=1e-9)
        if "weights" not in options:
            assert_allclose(results.llf, model.llf)

    def test_under_cr2_it_has_the_same_errors_and_no_smaller_p_value(self, births):
        model = analysis.fit("bwt ~ smoke + lwt", births, cluster="age")
        results = model.to_statsmodels()
        assert_allclose(results.bse, model.bse)
        assert_allclose((results.pvalues / analysis.coefficients(model)["p_value"]).min(), 1, rtol=1e-6)

    def test_ordinal_and_one_vs_rest(self, births):
        ordinal = analysis.fit("race ~ smoke + lwt", births, order=ORDER)
        assert_allclose(ordinal.to_statsmodels().predict(), ordinal.predict(), atol=1e-6)
        separate = analysis.fit("race ~ smoke", births, family="one-vs-rest")
        assert_allclose(separate.to_statsmodels()["black"].params, separate.params["black"])

    @pytest.mark.parametrize(("options", "reason"), [({}, "infinity"), ({"penalty": "firth"}, "Firth")])
    def test_what_statsmodels_would_get_wrong_is_refused(self, births, options, reason):
        with pytest.raises(analysis.AnalysisError, match=reason):
            analysis.fit("ht ~ ui", births, **options).to_statsmodels()
