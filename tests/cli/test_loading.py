"""Every way of storing the rows gives the same fit."""

import socket
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

FORMULA = "ill ~ ward + age + dose"


@pytest.fixture
def expected(run, clinic):
    return pytest.approx(run("fit", "clinic.csv", FORMULA, "--json").estimates, rel=1e-6)


@pytest.fixture
def parts(run, clinic):
    Path("parts").mkdir()
    for ward, rows in clinic.groupby("ward"):
        rows.to_parquet(f"parts/{ward}.parquet", index=False)
    return "parts"


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.xlsx", lambda data, path: data.to_excel(path, index=False, sheet_name="2024"), ["--sheet", "2024"]),
        ("a.parquet", lambda data, path: data.to_parquet(path), []),
        ("a.dta", lambda data, path: data.astype({"ward": "category"}).to_stata(path), []),
        ("a.sav", pyreadstat.write_sav, []),
        ("a.xpt", pyreadstat.write_xport, []),
        ("a.csv", lambda data, path: data.to_csv(path, sep=";", decimal=","), ["--sep", ";", "--decimal", ","]),
        ("a.txt", lambda data, path: data.to_csv(path, sep="\t", encoding="utf-16"), ["--encoding", "utf-16"]),
        ("a.csv", lambda data, path: Path(path).write_text("Ward 4\n" + data.to_csv()), ["--header", "1"]),
        ("a.csv", lambda data, path: data.rename(columns=str.upper).to_csv(path), []),
        ("a.csv", lambda data, path: data.to_csv(path), ["--columns", "ill,ward,age,dose"]),
    ],
)
def test_format_does_not_change_the_fit(run, clinic, expected, name, write, words):
    write(clinic, name)
    assert run("fit", name, FORMULA, *words, "--json").estimates == expected


def test_file_without_names(run, clinic):
    clinic[["ill", "dose"]].to_csv("a.csv", index=False, header=False)
    assert "--header none" in run("fit", "a.csv", "V1 ~ V2").refusal
    assert run("fit", "a.csv", "V1 ~ V2", "--header", "none", "--json").json["nobs"] == 300


def test_columns_that_the_job_does_not_name_are_not_read(run, clinic):
    clinic.assign(city=["Seoul", "SEOUL", "Seoul"] * 100).to_csv("a.csv")
    assert run("fit", "a.csv", FORMULA, "--json").json["warnings"] == []
    result = run("fit", "a.csv", "ill ~ dose", "--where", "city == 'Seoul'", "--json")
    assert result.json["nobs"] == 300
    assert "Pass --keep-case to" in result.json["warnings"][0]
    assert run("fit", "a.csv", "ill ~ dose", "--where", "city == 'Seoul'", "--keep-case", "--json").json["nobs"] == 200


@pytest.mark.parametrize(
    ("words", "lost"),
    [
        (["--na", "-9"], 3),
        (["--na", "-9", "999"], 7),
        (["--na", "-9,999"], 7),
        (["--na", "age=-9"], 1),
        (["--na", "age=-9", "--na", "age=999"], 5),
        (["--na", "999", "dose=-9"], 6),
    ],
)
def test_codes_for_missing_hold_where_they_are_named(run, clinic, words, lost):
    clinic.loc[[0], "age"], clinic.loc[[1, 2], "dose"], clinic.loc[[3, 4, 5, 6], "age"] = -9, -9, 999
    clinic.to_csv("a.csv", index=False)
    assert run("fit", "a.csv", FORMULA, *words, "--json").json["nobs"] == 300 - lost


def test_code_with_a_decimal_comma_is_not_guessed(run, clinic):
    clinic.loc[0, "dose"] = 9.5
    clinic.to_csv("a.csv", sep=";", decimal=",")
    assert "one code or two" in run("fit", "a.csv", FORMULA, "--decimal", ",", "--na", "9,5").refusal
    assert run("fit", "a.csv", FORMULA, "--decimal", ",", "--na", '"9,5"', "--json").json["nobs"] == 299


def test_text_makes_a_factor_of_numbers(run, clinic):
    estimates = run("fit", "clinic.csv", "ill ~ copies", "--text", "copies", "--json").estimates
    assert list(estimates) == ["Intercept", "copies[T.2]", "copies[T.3]"]


def test_order_of_day_and_month_decides_the_rows(run, clinic):
    clinic.assign(seen=["01/02/2024", "01/03/2024", "04/01/2024"] * 100).to_csv("a.csv")
    words = ["fit", "a.csv", "ill ~ dose", "--where", "seen >= '2024-02-01'", "--json"]
    assert "Pass --dayfirst if the day comes first, or --no-dayfirst" in run(*words).refusal
    assert [run(*words, flag).json["nobs"] for flag in ("--dayfirst", "--no-dayfirst")] == [200, 100]


@pytest.mark.parametrize("path", ["parts", "parts/*.parquet"])
def test_many_parquet_files_give_the_fit_of_one(run, expected, parts, path):
    assert run("fit", path, FORMULA, "--json").estimates == expected


def test_where_chooses_rows_of_many_files(run, clinic, parts):
    assert run("fit", parts, FORMULA, "--where", "falls > 0", "--json").json["nobs"] == (clinic["falls"] > 0).sum()


def test_cluster_gives_the_local_fit(run, clinic, expected, parts):
    from distributed import LocalCluster

    clinic.to_parquet("all[1].parquet")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        for path in (parts, "all[1].parquet"):
            assert run("fit", path, FORMULA, "--scheduler", address, "--json").estimates == expected
        assert cluster.scheduler.n_tasks > 0
        assert "Leave out --scheduler" in run("fit", "clinic.csv", FORMULA, "--scheduler", address).refusal


def test_unreachable_scheduler(run, parts):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert (
            f"Cannot reach a Dask scheduler at '{address}'"
            in run("fit", parts, FORMULA, "--scheduler", address).refusal
        )


def test_folder_without_parquet_files(run):
    Path("empty").mkdir()
    assert "no Parquet files" in run("fit", "empty", FORMULA).refusal
    assert "no Parquet files" in run("fit", "empty/*.parquet", FORMULA).refusal


def test_parquet_files_whose_columns_differ(run, parts):
    pd.DataFrame({"ill": [1], "years": [3]}).to_parquet("parts/other.parquet")
    assert "different columns" in run("fit", parts, FORMULA).refusal


def test_reading_flags_are_not_ignored_for_many_files(run, parts):
    assert "Leave out --na" in run("fit", parts, FORMULA, "--na", "99").refusal


def test_misspelt_column_of_many_files_gets_a_suggestion(run, parts):
    assert "Did you mean 'dose'?" in run("fit", parts, "ill ~ dosee").refusal
