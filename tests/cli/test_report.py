"""`analysis report`: its options, its files, the command that it records, and exit status 3."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import analysis
from analysis.design.matrix import layout
from analysis.engines.statsmodels import BinomialCounterpart
from analysis.families.binomial import Binomial

FORMULA = "ill ~ ward + dose + age"
REPORT = ["report", "clinic.csv", FORMULA]


def findings_of(markdown):
    """All that comes before the recorded command, with no row numbers, which a file counts from one."""
    return re.sub(r"row \d+", "", markdown.partition("### Reproduction")[0])


def recorded_command(markdown):
    return shlex.split(re.search(r"(?ms)^`{3,}\w*\n(analysis report .*?)\n`{3,}$", markdown)[1].replace("\\\n", ""))


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["--exposure", "dose", "--values", "-1,1.5"], {"exposure": "dose", "values": (-1, 1.5)}),
        (["--exposure", "dose", "--by", "ward"], {"exposure": "dose", "by": "ward"}),
        (["--exposure", "ward", "--values", "west", "east"], {"exposure": "ward", "values": ("west", "east")}),
        (
            ["--label", "ill=a fever, or worse", "dose=x = y", "--per", "age=7"],
            {"labels": {"ill": "a fever, or worse", "dose": "x = y"}, "per": {"age": 7}},
        ),
        (["--purpose", "predict", "--threshold", "0.3"], {"purpose": "predict", "threshold": 0.3}),
    ],
)
def test_flag_means_what_its_keyword_means(run, clinic, words, options):
    result = run(*REPORT, *words)
    assert (result.status, result.err) == (0, "")
    assert findings_of(result.out) == findings_of(analysis.report(analysis.fit(FORMULA, clinic), **options))


@pytest.mark.parametrize(("words", "tested"), [([], "age < 50"), (["--test-where", "age >= 50"], "age >= 50")])
def test_where_chooses_the_test_rows_unless_they_have_their_own_query(run, clinic, words, tested):
    clinic[100:].to_parquet("later.parquet")
    result = run(*REPORT, "--purpose", "predict", "--where", "age < 50", "--test-data", "later.parquet", *words)
    model = analysis.fit(FORMULA, clinic, where="age < 50")
    expected = analysis.report(model, purpose="predict", test_data=clinic[100:].query(tested))
    assert findings_of(result.out) == findings_of(expected)


def test_unseen_level_in_the_test_data(run, clinic):
    words = [
        "--purpose",
        "predict",
        "--where",
        "ward != 'west'",
        "--test-data",
        "clinic.csv",
        "--test-where",
        "age > 0",
    ]
    assert "'west'" in run(*REPORT, *words).refusal


def test_recorded_command_writes_the_same_report_and_has_no_absolute_path(run, clinic, tmp_path):
    clinic.rename(columns={"dose": "$ `dose`"}).replace({"west": "it's <서울>"}).to_csv("my data.csv")
    words = ["--reference", "ward=it's <서울>", "--no-dayfirst", "--na", "-9", "-o", tmp_path / "out/a b.md"]
    result = run("report", tmp_path / "my data.csv", "ill ~ ward + Q('$ `dose`')", *words)
    assert (result.status, result.err) == (0, "")
    first = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    markdown = first[Path("out/a b.md")].decode()
    assert len(first) > 1
    assert str(tmp_path) not in markdown
    for path in first:
        path.unlink()
    assert run(*recorded_command(markdown)[1:]).status == 0
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == first


def test_html_is_one_file_and_json_may_go_with_it(run, clinic):
    assert run(*REPORT, "-o", "out/a.html", "--json").json["cross_check"] == "agrees"
    assert [path.name for path in Path("out").iterdir()] == ["a.html"]
    assert "<table" in Path("out/a.html").read_text("utf-8")


def test_failure_leaves_the_earlier_report(run, clinic):
    Path("a.md").write_text("earlier")
    assert "'sex'" in run(*REPORT, "--exposure", "sex", "-o", "a.md").refusal
    assert Path("a.md").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["a.md", "clinic.csv"]


def test_report_on_many_parquet_files(run, clinic):
    clinic.to_parquet("parts", partition_cols=["ward"])
    many, one = (run("report", path, FORMULA, "--exposure", "ward").out for path in ("parts", "clinic.csv"))
    assert many.partition("## Data")[0] == one.partition("## Data")[0] != ""


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Binomial, "derivatives", lambda right: lambda self, eta, y, w, **more: right(self, eta, 0.99 * y, w, **more)),
        (BinomialCounterpart, "estimates", lambda right: lambda *arguments: right(*arguments) / 1.01),
        (layout, "_cells", lambda right: lambda group, rows: np.roll(right(group, rows), 1)),
    ],
    ids=["irls", "statsmodels", "compact design"],
)
def test_fault_gives_status_3_and_withholds_the_answer(run, clinic, monkeypatch, owner, name, fault):
    assert "percentage points" in run(*REPORT, "--exposure", "ward").out.split("\n## ")[1]
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    result = run(*REPORT, "--exposure", "ward", "-o", "a.md")
    summary = Path("a.md").read_text("utf-8").split("\n## ")[1]
    assert (result.status, "disagree" in result.err) == (3, True)
    assert "disagree" in summary
    assert "percentage points" not in summary
    assert run("fit", "clinic.csv", FORMULA, "--cross-check").status == 3
