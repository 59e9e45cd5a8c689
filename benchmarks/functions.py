"""The time of every public function, and of the command line and make, at three sizes."""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

import analysis as an
from benchmarks.jobs import simulated
from benchmarks.timing import duration

SIZES = (500, 50_000, 1_000_000)
TERMS = "g0 + g1 + x0 + x1 + x2"
FORMULA = f"y ~ {TERMS}"


def _shell(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def calls(rows: int, folder: Path) -> dict[str, Callable[[], object]]:
    data = simulated(rows, (6, 2), 3).data
    data["grade"] = pd.qcut(data["latent"], 4)
    file = folder / "table.csv"
    data[["y", *TERMS.split(" + ")]].round(4).to_csv(file, index=False)
    model, smaller, ordinal = (an.fit(each, data) for each in (FORMULA, "y ~ g0 + x0", f"grade ~ {TERMS}"))
    both = {"small": smaller, "large": model}
    plain = (
        "coefficients predictions fit_statistics anova compare_links null_space minimum_norm is_estimable "
        "marginal_effects describe effects_table propensity performance roc_curve calibration_curve validate "
        "influence collinearity simulate_bias iteration_trace cross_check"
    )
    of_factor = "level_means level_effects level_contrasts compare_codings risk_effects explain_adjustment"
    program = [sys.executable, "-m", "analysis"]
    return {
        "read_table": partial(an.read_table, file),
        "fit": partial(an.fit, FORMULA, data),
        "fit, Firth": partial(an.fit, FORMULA, data, penalty="firth"),
        "fit, log link": partial(an.fit, FORMULA, data, link="log"),
        "fit, ordinal": partial(an.fit, f"grade ~ {TERMS}", data),
        "fit, multinomial": partial(an.fit, f"grade ~ {TERMS}", data, family="multinomial"),
        "predict": partial(model.predict, data),
        "to_statsmodels": model.to_statsmodels,
        **{name: partial(getattr(an, name), model) for name in plain.split()},
        **{name: partial(getattr(an, name), model, "g0") for name in of_factor.split()},
        "coefficients, profile": partial(an.coefficients, model, interval="profile"),
        "lr_test": partial(an.lr_test, smaller, model),
        "wald_test": partial(an.wald_test, model, "x0 = 0, x1 = 0"),
        "joint_test": partial(an.joint_test, model, ["g0", "g1"]),
        "contrast": partial(an.contrast, model, "x0 - x1"),
        "compare_models": partial(an.compare_models, both),
        "compare_estimates": partial(an.compare_estimates, both),
        "linearity_test": partial(an.linearity_test, model, "x0"),
        "effect_curve": partial(an.effect_curve, model, "x0"),
        "two_by_two": partial(an.two_by_two, data, "y", "g1"),
        "correct_for_prevalence": partial(an.correct_for_prevalence, model, 0.1),
        "recalibrate": partial(an.recalibrate, model, data),
        "proportional_odds_test": partial(an.proportional_odds_test, ordinal),
        "report": partial(an.report, model, folder / "report.md", exposure="g1"),
        "analysis fit": partial(_shell, *program, "fit", file, FORMULA),
        "analysis report": partial(_shell, *program, "report", file, FORMULA, "-o", folder / "report.md"),
        "make report": partial(_shell, "make", "report", f"DATA={file}", f"FORMULA={FORMULA}", f"OUT={folder}/make.md"),
    }


def best(call: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < 0.3 or (len(times) < 2 and sum(times) < 10):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        times = [{name: best(call) for name, call in calls(rows, Path(folder)).items()} for rows in SIZES]
    print("| function |", *(f"{rows:,} rows |" for rows in SIZES), "\n| --- |", *["--: |"] * len(SIZES))
    for name in times[0]:
        print(f"| {name} |", *(f"{duration(each[name])} |" for each in times))
    return 0
