import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis.prediction.resampling.bootstrap import Bootstrap

COMPARED = ["auc", "brier", "calibration_slope"]


def assert_same_optimism(table, expected, resamples, names=COMPARED):
    """Within 3.5 standard errors of the difference between two bootstraps."""
    errors = pd.Series(table.attrs["monte_carlo_error"])[names] * np.sqrt(1 + table.attrs["resamples"] / resamples)
    assert (np.abs(table["optimism"][names] - expected) < 3.5 * errors).all()


def test_pure_noise_matches_rms():
    """rms 6.8.1, validate(lrm(y ~ .), B = 2000). The AUC is Dxy / 2 + 0.5."""
    rng = np.random.default_rng(6)
    noise = pd.DataFrame(rng.normal(size=(200, 20))).add_prefix("x")
    table = analysis.validate(analysis.fit("y ~ " + " + ".join(noise), noise.assign(y=rng.integers(0, 2, 200))), 2000)
    assert_allclose(table["apparent"][COMPARED], [0.433143314 / 2 + 0.5, 0.215787748, 1], rtol=1e-6)
    assert_same_optimism(table, [0.220767305 / 2, -0.049143872, 0.505761384], 2000)
    assert_allclose(table["corrected"], table["apparent"] - table["optimism"])


def test_sparse_levels_match_rms_although_many_resamples_separate():
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 0.4, 15)
    for size in (20_000, 300):
        g, x = rng.integers(0, 15, size), rng.normal(size=size)
        data = pd.DataFrame({"g": g, "x": x, "y": rng.logistic(size=size) < -1 + effects[g] + 0.7 * x})
    table = analysis.validate(analysis.fit("y ~ C(g) + x", data), 1000)
    assert table.attrs["separated"] > 100
    assert_allclose(table["corrected"][COMPARED], [0.6801495, 0.2032969, 0.6857913], rtol=0.025)


def test_births_match_rms(births):
    table = analysis.validate(analysis.fit("low ~ age + lwt + race + smoke + ptl + ht + ui", births), 2000)
    assert_allclose(table["apparent"][COMPARED], [0.492177314 / 2 + 0.5, 0.179434725, 1], rtol=1e-6)
    assert_same_optimism(table, [0.0894492113 / 2, -0.0203520800, 0.2461897242], 15_000)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("g + x", {}),
        ("g * I(x > 0)", {"link": "probit"}),
        ("g + x", {"link": "log"}),
        ("g + x", {"penalty": "firth"}),
        ("g + x", {"ridge": 5.0}),
        ("g + x", {"offset": "shift"}),
        ("g + x", {"weights": "w"}),
        ("g + x", {"cluster": "site"}),
        ("g + x", {"trials": "total"}),
    ],
)
def test_each_resample_is_a_refit_judged_twice(study, terms, options, monkeypatch):
    """With the draws fixed, the result is that of `fit` and `performance` on the resampled rows."""
    study["site"] = pd.factorize(study["site"], sort=True)[0]
    copies = np.random.default_rng(0).integers(0, 3, (2, 40 if "cluster" in options else len(study)))
    monkeypatch.setattr(Bootstrap, "copies", lambda self, rng, size: copies * 1.0)
    if "I(x" in terms:  # weights keep the rows from being merged, so that a draw is of rows
        study, options = study.assign(one=1.0), options | {"weights": "one"}
    formula = f"{'successes' if 'trials' in options else 'y'} ~ {terms}"
    gaps = []
    for drawn in copies:
        resample = study.loc[study.index.repeat(drawn[study["site"]] if "cluster" in options else drawn)]
        refit = analysis.fit(formula, resample, **options)
        gaps.append(analysis.performance(refit, None, 0.4) - analysis.performance(refit, study, 0.4))
    expected = (sum(gaps) / 2)["estimate"].drop("baseline_accuracy").dropna()
    table = analysis.validate(analysis.fit(formula, study, **options), 2, threshold=0.4)
    assert_allclose(table["optimism"][expected.index], expected, atol=2e-4)


def test_counts_resample_subjects(study, expand):
    counted = analysis.validate(analysis.fit("y ~ C(many) + x", study, counts="copies"), 500)
    expanded = analysis.validate(analysis.fit("y ~ C(many) + x", expand(study)), 500, seed=1)
    assert_same_optimism(counted, expanded["optimism"][COMPARED], 500)


def test_copies_within_a_cluster_hide_no_optimism(study):
    once = analysis.validate(analysis.fit("y ~ C(many) + x", study), 500)
    copied = pd.concat([study.assign(subject=study.index)] * 4)
    table = analysis.validate(analysis.fit("y ~ C(many) + x", copied, cluster="subject"), 500, seed=1)
    assert table.attrs["unit"] == "clusters"
    assert_same_optimism(table, once["optimism"][COMPARED], 500)


def test_lost_levels_and_separation_are_counted(study):
    """A level of one event and one non-event is lost with chance e⁻², and separated with chance 2e⁻¹(1 − e⁻¹)."""
    study.loc[[study["y"].idxmin(), study["y"].idxmax()], "g"] = "0 rare"
    table = analysis.validate(analysis.fit("y ~ g + x", study), 500)
    assert table.attrs["lost_level"] / 500 == pytest.approx(np.exp(-2), abs=0.05)
    assert table.attrs["separated"] / 500 == pytest.approx(2 * np.exp(-1) * (1 - np.exp(-1)), abs=0.07)
    assert table.attrs["resamples"] == 500
    assert np.isfinite(table).all(axis=None)


def test_resamples_with_one_outcome_are_left_out():
    data = pd.DataFrame({"x": np.arange(30), "y": np.arange(30) == 12})
    attrs = analysis.validate(analysis.fit("y ~ x", data), 300).attrs
    assert attrs["failed"] / 300 == pytest.approx((29 / 30) ** 30, abs=0.09)
    assert attrs["failed"] + attrs["resamples"] == 300


def test_case_control_keeps_its_cases_and_gives_the_auc():
    data = pd.DataFrame({"x": np.arange(30), "y": np.isin(np.arange(30), [9, 20])})
    table = analysis.validate(analysis.fit("y ~ x", data, design="case-control"), 100)
    assert (list(table.index), table.attrs["failed"]) == (["auc"], 0)


def test_the_seed_decides_the_result(study):
    model = analysis.fit("y ~ g + x", study)
    first, again, other = (analysis.validate(model, 20, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("options", [{"resamples": 0}, {"resamples": 2.5}, {"resamples": 10**9}, {"seed": -1}])
def test_bad_options(study, options):
    with pytest.raises(analysis.AnalysisError, match=next(iter(options))):
        analysis.validate(analysis.fit("y ~ x", study), **options)


def noise(seed, rows, columns, share):
    rng = np.random.default_rng(seed)
    names = [f"x{column}" for column in range(columns)]
    data = pd.DataFrame(rng.normal(size=(rows, columns)), columns=names).assign(y=rng.random(rows) < share)
    return "y ~ " + " + ".join(names), data


@pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")
@pytest.mark.parametrize(
    ("sample", "threshold", "options"),
    [
        (noise(2, 200, 4, 0.12), 0.5, {}),  # the sensitivity would be below 0
        (noise(3, 150, 8, 0.1), 0.5, {}),
        (noise(4, 200, 6, 0.9), 0.5, {}),  # the specificity
        (noise(5, 120, 6, 0.15), 0.45, {"link": "probit"}),  # the predictive values
        (noise(6, 40, 10, 0.3), 0.9, {"penalty": "firth"}),
    ],
)
def test_corrected_metrics_stay_in_their_range(sample, threshold, options):
    table = analysis.validate(analysis.fit(*sample, **options), resamples=30, threshold=threshold)
    assert table["corrected"].iloc[:-2].dropna().between(0, 1).all()
    assert table["corrected"][["sensitivity", "specificity", "auc", "brier"]].notna().all()
    assert_allclose(table["apparent"] - table["optimism"], table["corrected"], atol=1e-12)
