"""A column that was computed from others moves with them, as it would if the formula had computed it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import analysis
from analysis import effects
from tests.inside import inner
from tests.support import close, newton, people

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


@pytest.fixture
def cohort():
    data = people(9)
    return data.assign(
        sex=np.where(data.z > 0, "f", "m"),
        smokes=(np.arange(600) % 3 == 0).astype(int),
        height=1.7 + 0.1 * data.z,
        mass=70 + 10 * data.x,
        race=np.array(list("wwwbo"))[np.arange(600) % 5],
    )


def test_square_made_beforehand_is_not_held_fixed():
    data = people(8).assign(agesq=lambda frame: frame.age**2)
    beta, _ = newton(data.y, data.age, data.agesq)
    younger, older = expit(np.polyval(beta[::-1], [35, 65]))
    table = analysis.risk_effects(analysis.fit("y ~ age + agesq", data), "age", values=(35, 65))
    assert close(table.estimate.iloc[0], older - younger)


@pytest.mark.parametrize(
    ("terms", "code"),
    [
        ("made + age + arm", "(age - 50.5)**2 / 100"),
        ("age + made + arm", "np.log(age)"),
        ("age + made + arm", "np.sqrt(age)"),
        ("age + I(age**2) + made", "age**3"),
        ("arm + x + made", "arm * x"),
        ("arm + smokes + made + x", "arm * smokes"),
        ("sex + age + made", "(sex == 'f') * age"),
        ("mass + height + made", "mass / height**2"),
        ("x + made * arm", "x**2"),
    ],
)
def test_effects_are_those_of_the_formula_that_computes_the_column(cohort, terms, code):
    data = cohort.assign(made=eval(code, {"np": np}, dict(cohort)))
    made, written = (analysis.fit(f"y ~ {each}", data) for each in (terms, terms.replace("made", f"I({code})")))
    for ask in (analysis.marginal_effects, analysis.effects_table, lambda fit: analysis.marginal_effects(fit, "means")):
        assert_frame_equal(ask(made), ask(written), rtol=1e-5, atol=1e-8)


def test_logarithm_that_a_file_rounded_is_found(cohort):
    made = analysis.fit("y ~ age + log_age", cohort.assign(log_age=np.log(cohort.age).round(4)))
    written = analysis.fit("y ~ age + np.log(age)", cohort)
    assert_allclose(analysis.marginal_effects(made).estimate, analysis.marginal_effects(written).estimate, 1e-2)


def test_product_of_a_square_follows_it(cohort):
    made = analysis.fit("y ~ arm + x + x2 + arm_x2", cohort.eval("x2 = x**2").eval("arm_x2 = arm * x2"))
    written = analysis.fit("y ~ arm + x + I(x**2) + arm:I(x**2)", cohort)
    assert_allclose(analysis.marginal_effects(made), analysis.marginal_effects(written), 1e-5)


def test_boolean_product_follows_its_parts(cohort):
    data = cohort.astype({"arm": bool, "smokes": bool}).eval("both = arm & smokes")
    made, written = analysis.fit("y ~ arm + smokes + both", data), analysis.fit("y ~ arm * smokes", data)
    assert_allclose(analysis.marginal_effects(made), analysis.marginal_effects(written), 1e-6)


def test_computed_column_is_refused_with_the_term_to_write(cohort):
    model = analysis.fit("y ~ age + agesq", cohort.eval("agesq = age**2"))
    with pytest.raises(analysis.AnalysisError, match=r"'agesq' is computed from 'age'.*I\(age\*\*2\)"):
        analysis.risk_effects(model, "agesq")
    assert "agesq" in analysis.describe(model).index.get_level_values("variable")


@pytest.mark.parametrize("dtype", [int, bool])
def test_dummies_are_compared_with_the_level_that_has_none(cohort, dtype):
    data = cohort.assign(b=(cohort.race == "b").astype(dtype), o=(cohort.race == "o").astype(dtype))
    made, written = analysis.fit("y ~ b + o + x", data), analysis.fit("y ~ race + x", data, reference={"race": "w"})
    assert_allclose(analysis.marginal_effects(made), analysis.marginal_effects(written), 1e-6)
    assert_allclose(
        analysis.effects_table(made).loc["b"], analysis.effects_table(written).loc["race"].loc[["w", "b"]], 1e-6
    )


def test_relations_are_found_on_partitions(cohort):
    dd = pytest.importorskip("dask.dataframe")
    data = cohort.eval("agesq = age**2")
    tables = [
        analysis.marginal_effects(analysis.fit("y ~ age + agesq + arm", each))
        for each in (data, dd.from_pandas(data, 4))
    ]
    assert_frame_equal(*tables, rtol=1e-7)


@pytest.mark.parametrize(
    "made",
    [
        lambda data: data.age**2 + np.sin(np.arange(600)) * 50,
        lambda data: (data.age**2).mask(data.index == 311, 100),
        lambda data: ((data.index % 100 == 1) & (data.smokes == 0)).astype(int),
    ],
    ids=["nearly a square", "a square in all rows but one", "a rare trait that misses another by chance"],
)
def test_columns_that_are_only_alike_stay_apart(cohort, made):
    assert not effects.related_columns(inner(analysis.fit("y ~ age + smokes + made", cohort.assign(made=made))))


@pytest.mark.parametrize("exposure", [None, "age", "b"])
def test_report_is_written_and_says_so(cohort, exposure):
    data = cohort.assign(agesq=cohort.age**2, b=(cohort.race == "b") * 1, o=(cohort.race == "o") * 1)
    report = analysis.report(analysis.fit("y ~ age + agesq + b + o", data), exposure=exposure)
    assert "agesq is computed from age" in report
    assert "No row has more than one of b and o" in report
    assert "computations agree" in report


class TestOffset:
    @pytest.fixture
    def firms(self):
        rng = np.random.default_rng(23)
        data = pd.DataFrame({"log_size": rng.uniform(0, 2, 600), "years": rng.uniform(1, 3, 600)})
        data["size"] = np.exp(data.log_size)
        return data.assign(events=rng.poisson(np.exp(0.7 * data.log_size)))

    def test_predictor_that_is_also_the_offset_moves_in_both_places(self, firms):
        beta, mean = newton(firms.events, firms.log_size, poisson=True)
        table = analysis.marginal_effects(analysis.fit("events ~ log_size", firms, family="poisson", offset="log_size"))
        assert close(table.estimate, [beta[1] * mean.mean()])

    @pytest.mark.parametrize(
        ("terms", "name", "offset"),
        [
            ("np.log(size)", "size", "log(size)"),
            ("log_size + years", "log_size", "log_size - log(1000)"),
            ("np.log(size) + np.log(years)", "size", "log(size * years)"),
            ("log_size + years", "years", "log_size + years"),
        ],
    )
    def test_offset_that_the_terms_absorb_changes_no_effect(self, firms, terms, name, offset):
        data = firms.eval(f"at_risk = {offset}")
        fits = [
            analysis.fit(f"events ~ {terms}", data, family="poisson", **each) for each in ({"offset": "at_risk"}, {})
        ]
        for ask in (
            analysis.marginal_effects,
            lambda fit: analysis.marginal_effects(fit, at="means"),
            lambda fit: analysis.marginal_effects(fit, at={name: 1.5}),
            lambda fit: analysis.level_means(fit, name),
        ):
            assert_frame_equal(*map(ask, fits), rtol=1e-5, atol=1e-8)
