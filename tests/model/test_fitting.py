"""What `fit` promises of its options and of the data it is given."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import analysis
from tests.inside import inner

FORMULA = "low ~ race + lwt"


def assert_same(first, second, rtol=1e-7):
    assert_allclose(first.params, second.params, rtol=rtol, atol=1e-10)
    assert_allclose(first.bse, second.bse, rtol=rtol)
    assert first.nobs == second.nobs


class TestOutcome:
    @pytest.mark.parametrize(
        "pair", [(0.0, 1.0), (-1, 1), (False, True), ("no", "yes"), ("N", "Y"), ("No", "Yes"), ("FALSE", "TRUE")]
    )
    @pytest.mark.parametrize("backwards", [False, True])
    def test_the_event_is_the_yes_of_a_pair(self, births, pair, backwards):
        low = births["low"].map(dict(enumerate(pair)))
        low = pd.Categorical(low, pair[::-1], ordered=True) if backwards else low
        model = analysis.fit(FORMULA, births.assign(low=low))
        assert (model.family, model.link, model.event) == ("binomial", "logit", pair[1])
        assert_same(model, analysis.fit(FORMULA, births))

    def test_the_family_follows_the_outcome(self, births):
        data = births.assign(ranked=births["race"].cat.as_ordered())
        families = [analysis.fit(f"{name} ~ age", data).family for name in ("ftv", "race", "ranked", "C(ftv)")]
        assert families == ["gaussian", "multinomial", "ordinal", "multinomial"]
        assert analysis.fit("I(bwt < 2500) ~ age", data).event is True

    @pytest.mark.parametrize(("family", "cov"), [("gaussian", "CR2"), ("poisson", "CR2")])
    def test_a_binary_outcome_outside_the_binomial_family_gets_robust_errors(self, births, family, cov):
        words = births.assign(low=births["low"].map({0: "no", 1: "yes"}))
        assert_same(analysis.fit(FORMULA, words, family=family), analysis.fit(FORMULA, births, family=family, cov=cov))

    @pytest.mark.parametrize("engine", ["irls", "statsmodels"])
    def test_a_tiny_spread_about_a_large_mean(self, births, engine):
        model = analysis.fit("I(2**20 + bwt / 2**28) ~ race + lwt", births, engine=engine)
        plain = analysis.fit("bwt ~ race + lwt", births)
        assert not model.findings
        # The last bit of this outcome is worth 1/16 g, or 0.03% of the smaller difference between races.
        assert_allclose(model.params[1:] * 2**28, plain.params[1:], rtol=5e-3)


class TestRows:
    @pytest.mark.parametrize(
        "formula",
        [
            "low ~ standardize(lwt)",
            "bwt ~ bs(lwt, df=5)",
            "race ~ I(lwt - lwt.median())",
            "low ~ cr(lwt, df=3, constraints='center')",
        ],
    )
    def test_counts_are_repeated_rows_even_for_centres_and_knots(self, births, formula):
        counted = analysis.fit(formula, births, counts="ftv")
        repeated = analysis.fit(formula, births.loc[births.index.repeat(births["ftv"])])
        assert_same(counted, repeated)
        assert_allclose([counted.llf, counted.df_resid], [repeated.llf, repeated.df_resid])

    @pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "age"}])
    @pytest.mark.parametrize("outcome", ["low", "bwt", "ptl", "race"])
    def test_merging_identical_rows_changes_nothing(self, births, outcome, options):
        options = {"family": "poisson" if outcome == "ptl" else None} | options
        if outcome == "race" and "cov" in options:
            options["cov"] = "HC1"
        model = analysis.fit(f"{outcome} ~ smoke + lwt", pd.concat([births] * 40), **options)
        counted = analysis.fit(f"{outcome} ~ smoke + lwt", births.assign(n=40), counts="n", **options)
        assert inner(model).design.distinct_size < 189
        assert_same(model, counted)
        assert_allclose(model.llf, counted.llf)

    def test_trials_are_the_expanded_data(self, births):
        cells = births.groupby(["race", "smoke"], observed=True)["low"].agg(low="sum", n="size").reset_index()
        grouped, rows = (
            analysis.fit("low ~ race + smoke", cells, trials="n"),
            analysis.fit("low ~ race + smoke", births),
        )
        assert_same(grouped, rows)
        assert_allclose(grouped.llf, rows.llf)

    @pytest.mark.parametrize("engine", ["irls", "statsmodels"])
    @pytest.mark.parametrize("unit", [1e-9, 1e9])
    @pytest.mark.parametrize("options", [{"link": "probit"}, {"family": "gaussian", "cluster": "ftv"}])
    def test_weights_have_no_unit_and_rows_of_zero_weight_are_absent(self, births, options, unit, engine):
        model = analysis.fit(FORMULA, births.assign(w=births["ftv"] * unit), weights="w", engine=engine, **options)
        assert_same(model, analysis.fit(FORMULA, births.query("ftv > 0"), weights="ftv", engine="irls", **options))
        assert np.isfinite(model.llf)

    def test_a_row_without_a_cluster_is_missing_and_unused_clusters_do_not_count(self, births):
        births["clinic"] = pd.Categorical(births["age"].where(births["age"] > 17), range(100))
        model = analysis.fit(FORMULA, births, cluster="clinic")
        assert_same(model, analysis.fit(FORMULA, births.query("age > 17"), cluster="age"))
        assert model.findings[0].terms == ("clinic",)

    @pytest.mark.parametrize("options", [{"family": "gaussian"}, {"family": "poisson", "weights": "age"}])
    def test_a_robust_error_with_no_residuals_to_learn_from_is_nan(self, births, options):
        births.loc[births["race"] == "white", "low"] = 1
        assert list(analysis.fit("low ~ race", births, **options).bse.isna()) == [True, False, False]

    def test_clusters_of_one_row_give_hc0_times_the_usual_factor(self, births):
        model = analysis.fit(FORMULA, births.reset_index(), cluster="index", cov="CR1")
        assert_allclose(model.bse, analysis.fit(FORMULA, births, cov="HC0").bse * np.sqrt(189 / 188))

    @pytest.mark.parametrize("term", ["center(x)", "bs(x, df=4)", "cr(x, df=3, constraints='center')", "I(x > 120)"])
    def test_a_missing_value_drops_its_own_row_only(self, births, term):
        data = births.assign(x=births["lwt"].where(births.index != 4))
        assert_same(analysis.fit(f"low ~ {term}", data), analysis.fit(f"low ~ {term}", data.dropna()))

    def test_a_row_where_a_term_is_undefined_goes_before_anything_is_learnt(self, births):
        formula = "low ~ center(np.log(age - 17.5)) + center(lwt)"
        assert_same(analysis.fit(formula, births), analysis.fit(formula, births.query("age > 17")))

    def test_the_callers_frame_and_the_fit_are_independent(self, births):
        births = births.astype({"lwt": float})
        before, model = births.copy(), analysis.fit(FORMULA, births)
        pd.testing.assert_frame_equal(births, before)
        births.loc[:, "lwt"], births.loc[:, "race"] = 0.0, "white"
        assert_allclose(model.predict(), model.predict(before))


class TestColumns:
    @pytest.mark.parametrize("dtype", [int, "Int64", "int8", "category", object, "int64[pyarrow]"])
    def test_whole_numbers_name_their_levels_plainly(self, births, dtype):
        model = analysis.fit("low ~ C(ui)", births.astype({"ui": "Int64"}).astype({"ui": dtype}))
        assert list(model.params.index) == ["Intercept", "C(ui)[T.1]"]

    def test_reference_keeps_the_form_of_the_names(self, births):
        model = analysis.fit("low ~ race + C(ui)", births, reference={"race": "other", "ui": 1})
        assert list(model.params.index) == ["Intercept", "race[T.white]", "race[T.black]", "C(ui)[T.0]"]
        assert_same(model, analysis.fit("low ~ C(race, Treatment('other')) + C(ui, Treatment(1))", births))

    @pytest.mark.parametrize("name", ["C", "I", "Sum", "Q", "np", "center", "키", "µg"])
    def test_a_column_may_have_any_name(self, births, name):
        formula = "low ~ C(race, Sum) + {0} + I({0}**2) + center(Q('age')) + np.sqrt(ftv)"
        model = analysis.fit(formula.format(name), births.rename(columns={"lwt": name}))
        assert_same(model, analysis.fit(formula.format("lwt"), births))

    def test_the_callers_variable_c_leaves_the_function_usable(self, births):
        C = 3  # noqa: F841
        assert_same(analysis.fit("low ~ C(race) + lwt", births), analysis.fit(FORMULA, births))

    def test_the_callers_array_loses_the_same_rows(self, births):
        weight = births["lwt"].to_numpy()  # noqa: F841
        births.loc[:9, "race"] = np.nan
        assert_same(analysis.fit("low ~ race + weight", births), analysis.fit(FORMULA, births))

    @pytest.mark.parametrize("term", ["lwt.apply(lambda age: age.real)", "I([lwt for lwt in lwt])"])
    def test_a_local_name_in_a_term_is_not_a_column(self, births, term):
        assert_same(analysis.fit(f"low ~ race + {term}", births), analysis.fit(FORMULA, births))

    @pytest.mark.parametrize(("dtype", "unit"), [("UInt64", 2**56), (object, 10**20)])
    def test_integers_beyond_63_bits_keep_their_values(self, births, dtype, unit):
        data = births.assign(lwt=pd.Series([weight * unit for weight in births["lwt"].tolist()], dtype=dtype))
        assert_allclose(analysis.fit(FORMULA, data).predict(), analysis.fit(FORMULA, births).predict())

    def test_a_fourth_power_of_a_large_integer_does_not_overflow(self, births):
        data = births.assign(x=births["lwt"] * 1000)
        assert_allclose(analysis.fit("low ~ I(x**4)", data).llf, analysis.fit("low ~ I(lwt**4)", data).llf)

    @pytest.mark.parametrize("engine", ["irls", "statsmodels"])
    @pytest.mark.parametrize("outcome", ["low", "bwt", "race"])
    def test_a_raw_cubic_in_the_calendar_year_keeps_its_rank(self, births, outcome, engine):
        formula = f"{outcome} ~ year + I(year**2) + I(year**3)"
        raw = analysis.fit(formula, births.assign(year=births["age"] + 1980), engine=engine)
        centred = analysis.fit(formula, births.assign(year=births["age"] - 25))
        assert_allclose(raw.predict(), centred.predict(), rtol=1e-6, atol=1e-9)
        assert_allclose([raw.params.iloc[-1], raw.bse.iloc[-1]], [centred.params.iloc[-1], centred.bse.iloc[-1]], 1e-6)

    def test_a_date_enters_through_a_number_or_a_period(self, births):
        data = births.assign(seen=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(births["lwt"] - 80, "D"))
        model = analysis.fit("low ~ race + I((seen - seen.min()).dt.days)", data)
        assert_same(model, analysis.fit("low ~ race + I(lwt - 80)", data))
        assert_allclose(model.predict(data[:3]), model.predict()[:3])
        assert [each.kind for each in inner(model).design.variables.values() if each.listed] == ["factor", "number"]
        assert analysis.fit("low ~ C(seen.dt.quarter)", data).params.index[1] == "C(seen.dt.quarter)[T.2]"


class TestPenalties:
    def test_gaussian_ridge_has_a_closed_form(self, births):
        x = np.asarray(patsy.dmatrix("race + lwt", births))
        penalty = np.diag([0.0, 1, 1, 1])
        penalty[1:3, 1:3] -= 1 / 3  # the sum of squares of the three races' effects about their mean
        expected = np.linalg.solve(x.T @ x + 5 * penalty, x.T @ births["bwt"])
        assert_allclose(analysis.fit("bwt ~ race + lwt", births, ridge=5).params, expected)

    def test_ridge_shares_a_coefficient_between_twins_and_its_errors_use_the_penalised_information(self, births):
        model = analysis.fit("low ~ smoke + twin", births.assign(twin=births["smoke"]), ridge=2.0)
        x, risk, penalty = np.asarray(patsy.dmatrix("smoke + I(smoke)", births)), model.predict(), np.diag([0, 2, 2])
        assert_allclose(x.T @ (births["low"] - risk), penalty @ model.params, atol=1e-9)
        assert_allclose(model.cov_params(), np.linalg.inv((x.T * (risk * (1 - risk)).to_numpy()) @ x + penalty))
        assert_allclose(model.llf, stats.bernoulli.logpmf(births["low"], risk).sum())

    def test_ordinal_ridge_leaves_the_thresholds_alone(self, births):
        def loss(theta):
            below = special.expit(np.array([-np.inf, *theta[1:], np.inf]) - theta[0] * births[["smoke"]].to_numpy())
            return 3 / 2 * theta[0] ** 2 - np.log(np.diff(below)[births.index, births["race"].cat.codes]).sum()

        best = optimize.minimize(loss, [0, -1, 1], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-13})
        model = analysis.fit("race ~ smoke", births, order=["white", "black", "other"], ridge=3.0)
        assert_allclose(model.params, best.x, atol=1e-6)

    def test_firth_does_not_depend_on_coding_aliasing_or_origin(self, births):
        plain = analysis.fit("ht ~ race + lwt", births, penalty="firth")
        other = analysis.fit("ht ~ C(race, Sum) + I(lwt + 1e7) + I(2 * lwt)", births, penalty="firth")
        assert_allclose(other.predict(), plain.predict(), rtol=1e-7)


def survey(seed, outcomes):
    rng, size = np.random.default_rng(seed), 150
    data = pd.DataFrame({"x": rng.normal(size=size), "g": rng.choice(list("abc"), size), "n": rng.integers(1, 4, size)})
    latent = data["x"] * rng.normal() + rng.logistic(size=size)
    return data.assign(y=pd.qcut(latent, outcomes, labels=False), site=rng.integers(0, 25, size))


SEEDS = st.integers(0, 2**32)
OPTIONS = st.sampled_from([{}, {"counts": "n"}, {"weights": "n"}, {"cluster": "site"}, {"cov": "HC1"}])


class TestSeveralOutcomes:
    @given(SEEDS, OPTIONS)
    def test_with_two_outcomes_they_are_the_binomial_fit(self, seed, options):
        data = survey(seed, 2)
        for family, link in [("multinomial", "logit"), ("ordinal", "logit"), ("ordinal", "probit")]:
            model = analysis.fit("y ~ g + x", data, family=family, link=link, **options)
            binomial = analysis.fit("y ~ g + x", data, link=link, **options)
            slopes = slice(None, -1) if family == "ordinal" else slice(1, None)
            assert_allclose(model.params[slopes], binomial.params[1:], atol=1e-7)
            assert_allclose(model.llf, binomial.llf)
            assert_allclose(model.predict()[1], binomial.predict(), atol=1e-8)
            if link == "logit":  # where observed and expected information coincide
                assert_allclose(model.bse[slopes], binomial.bse[1:], rtol=1e-6)

    @given(SEEDS, st.integers(3, 5), OPTIONS)
    def test_another_baseline_changes_no_prediction(self, seed, outcomes, options):
        data = survey(seed, outcomes)
        first, other = (analysis.fit("y ~ g + x", data, baseline=level, **options) for level in (0, 2))
        assert_allclose(first.predict(), other.predict(), atol=1e-8)
        assert_allclose(first.predict().sum(axis=1), 1)
        assert_allclose(first.params[2], -other.params[0], atol=1e-7)
        assert_allclose(first.bse[2], other.bse[0], rtol=1e-6)

    @given(SEEDS, st.integers(3, 5), OPTIONS, st.sampled_from(["logit", "probit"]))
    def test_reversing_the_order_negates_the_slopes(self, seed, outcomes, options, link):
        data, order = survey(seed, outcomes), list(range(outcomes))
        up, down = (analysis.fit("y ~ g + x", data, order=each, link=link, **options) for each in (order, order[::-1]))
        assert_allclose(up.params[:3], -down.params[:3], atol=1e-7)
        assert_allclose(up.params[3:], -down.params[3:][::-1], atol=1e-7)
        assert_allclose(up.predict(), down.predict()[order], atol=1e-8)
        assert_allclose(up.predict().sum(axis=1), 1)

    @given(SEEDS, OPTIONS.filter(lambda options: "cov" not in options))
    def test_one_vs_rest_is_a_logit_for_each_outcome(self, seed, options):
        data = survey(seed, 3)
        model = analysis.fit("y ~ g + x", data, family="one-vs-rest", **options)
        logits = [analysis.fit(f"I(y == {k}) ~ g + x", data, **options) for k in range(3)]
        assert_allclose(model.params, pd.concat(each.params for each in logits), atol=1e-7)
        assert_allclose(model.bse, pd.concat(each.bse for each in logits), rtol=1e-6)
        risks = np.column_stack([each.predict() for each in logits])
        assert_allclose(model.predict(), risks / risks.sum(axis=1, keepdims=True), atol=1e-8)

    def test_an_ordinal_model_needs_no_intercept_and_aliases_a_constant(self):
        data = survey(0, 3).assign(one=1.0)
        plain = analysis.fit("y ~ g + x", data, family="ordinal")
        assert_same(analysis.fit("y ~ 0 + g + x", data, family="ordinal"), plain)
        assert analysis.fit("y ~ x + one", data, family="ordinal").aliased == ["one"]
