"""`analysis fit` gives what the library gives, under every option."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis.cli.flags import FLAGS
from analysis.model.options import CHOICES

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

SMOKERS = "smoke,ill,n\n0,0,40\n0,1,10\n1,0,20\n1,1,30\n"


def test_every_keyword_of_the_library_has_a_flag():
    functions = (analysis.fit, analysis.read_table, analysis.report)
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    given_by_the_command_itself = {"command", "data"}
    keywords = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert keywords - given_by_the_command_itself <= set(FLAGS)


def test_json_of_a_two_by_two_table_is_the_closed_form(run, tmp_path):
    (tmp_path / "table.csv").write_text(SMOKERS)
    fit = run("fit", "table.csv", "ill ~ smoke", "--counts", "n", "--json").json
    assert (fit["nobs"], fit["event"], fit["findings"], fit["warnings"]) == (100, 1, [], [])
    assert_allclose(fit["llf"], np.dot([40, 10, 20, 30], np.log([0.8, 0.2, 0.4, 0.6])))
    smoke = fit["coefficients"]["smoke"]
    assert_allclose([smoke["estimate"], smoke["std_error"] ** 2], [np.log(6), 1 / 40 + 1 / 10 + 1 / 20 + 1 / 30], 1e-6)


@pytest.mark.parametrize(
    ("formula", "words", "options"),
    [
        ("ill ~ ward + dose", ["--link", "probit"], {"link": "probit"}),
        ("ill ~ dose", ["--family", "gaussian", "--cov", "HC3"], {"family": "gaussian", "cov": "HC3"}),
        ("state ~ dose", ["--event", "doing well"], {"event": "doing well"}),
        ("ill ~ dose", ["--event", "0"], {"event": 0}),
        ("pain ~ dose", ["--baseline", "mid"], {"baseline": "mid"}),
        ("pain ~ dose", ["--family=one-vs-rest"], {"family": "one-vs-rest"}),
        ("pain ~ dose", ["--order", "low", "mid", "high"], {"order": ["low", "mid", "high"]}),
        ("pain ~ dose", ["--order", "low, mid, high"], {"order": ["low", "mid", "high"]}),
        ("copies ~ dose", ["--order", "3,2,1"], {"order": [3, 2, 1]}),
        (
            "ill ~ ward + C(copies)",
            ["--reference", "ward=west", "--reference", "copies=2"],
            {"reference": {"ward": "west", "copies": 2}},
        ),
        ("ill ~ dose", ["--counts", "copies"], {"counts": "copies"}),
        ("hits ~ dose", ["--trials", "copies"], {"trials": "copies"}),
        ("ill ~ dose", ["--weights", "weight", "--cluster", "doctor"], {"weights": "weight", "cluster": "doctor"}),
        ("falls ~ dose", ["--family", "poisson", "--offset", "log_time"], {"family": "poisson", "offset": "log_time"}),
        ("ill ~ dose", ["--penalty", "firth"], {"penalty": "firth"}),
        ("ill ~ dose", ["--ridge", "2.5"], {"ridge": 2.5}),
        ("ill ~ np.log(age) + bs(Q('dose'), df=3)", ["--engine", "irls", "--missing", "raise"], {"engine": "irls"}),
    ],
)
def test_flag_means_what_its_keyword_means(run, clinic, formula, words, options):
    fit, model = run("fit", "clinic.csv", formula, *words, "--json").json, analysis.fit(formula, clinic, **options)
    assert (fit["nobs"], fit["family"], fit["engine"]) == (model.nobs, model.family, model.engine)
    rows = fit["coefficients"].values()
    assert_allclose([row["estimate"] for row in rows], model.params, rtol=1e-9)
    assert_allclose([row["std_error"] for row in rows], model.bse, rtol=1e-9)


def test_prevalence_moves_only_the_intercept(run, tmp_path):
    (tmp_path / "table.csv").write_text(SMOKERS)
    words = ["--counts", "n", "--design", "case-control", "--prevalence", "0.01", "--json"]
    estimates = run("fit", "table.csv", "ill ~ smoke", *words).estimates
    assert_allclose(list(estimates.values()), np.log([10 / 40 * (1 / 99) / (40 / 60), 6]), rtol=1e-6)


def test_several_outcomes_are_named_in_json(run, clinic):
    row = run("fit", "clinic.csv", "pain ~ 1", "--json").json["coefficients"]["low: Intercept"]
    sizes = clinic["pain"].value_counts()
    assert (row["outcome"], row["term"]) == ("low", "Intercept")
    assert_allclose(row["estimate"], np.log(sizes["low"] / sizes["high"]), rtol=1e-6)


def test_json_spells_out_what_is_not_a_number(run):
    dose = np.arange(1.0, 9.0)
    pd.DataFrame({"dose": dose, "twice": 2 * dose, "ill": dose > 4}).to_csv("few.csv", index=False)
    result = run("fit", "few.csv", "ill ~ dose + twice", "--json")
    assert result.estimates == {"Intercept": "-inf", "dose": "inf", "twice": None}
    assert result.json["coefficients"]["dose"]["std_error"] is None
    assert {"separation", "aliased"} <= {finding["code"] for finding in result.json["findings"]}
    assert "analysis: warning: The data are separated" in result.err


def test_table_gives_each_finding_once_with_flags(run, clinic):
    result = run("fit", "clinic.csv", "ill ~ I(hits * 0 + ill * 1)")
    assert (result.status, result.err) == (0, "")
    assert "--penalty firth" in " ".join(result.out.split())
    assert "penalty=" not in result.out


def test_options_may_come_first(run, clinic):
    words = ["--order", "low,mid,high", "--json"]
    first = run("fit", "--na", "-9,-8", *words[:2], "clinic.csv", "pain ~ dose", "--json")
    assert first.json == run("fit", "clinic.csv", "pain ~ dose", *words).json


def test_where_may_use_a_column_that_the_formula_does_not(run, clinic):
    fit = run("fit", "clinic.csv", "ill ~ 1", "--where", "age >= 50 and ward != 'east'", "--json").json
    chosen = clinic["ill"][(clinic["age"] >= 50) & (clinic["ward"] != "east")]
    assert fit["nobs"] == len(chosen)
    assert_allclose(fit["coefficients"]["Intercept"]["estimate"], np.log(chosen.sum() / (1 - chosen).sum()), 1e-6)


def test_cross_check_is_run_on_request(run, clinic):
    assert run("fit", "clinic.csv", "ill ~ dose", "--json").json["cross_check"] is None
    assert run("fit", "clinic.csv", "ill ~ dose", "--json", "--cross-check").json["cross_check"] == "agrees"
    assert "Cross-check: agrees" in run("fit", "clinic.csv", "ill ~ dose", "--cross-check").out


def test_help_lists_the_choices_of_the_registry(run, monkeypatch):
    monkeypatch.setitem(CHOICES, "link", [*CHOICES["link"], "cauchit"])
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("fit", "--help").out
    assert "identity, cauchit" in shown and "drop (default), raise" in shown
    for keyword, choices in CHOICES.items():
        line = next(line for line in shown.splitlines() if line.startswith(f"  --{keyword} "))
        assert all(choice in line for choice in choices if choice)
