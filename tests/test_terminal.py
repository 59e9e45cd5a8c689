"""What a level holds never steers the terminal, and a reader that stops early is no error."""

import errno
import json
import re
import sys
import warnings

import pytest

import analysis
from analysis.cli import main
from tests.support import grouped

LEVEL = "c\x1b]0;title\x07\x9b2J\x08\x7f\r\u202ez"
OBEYED = re.compile("[\x1b\x07\x9b\x08\x7f\r\u202e]")


@pytest.fixture
def wards():
    """The awkward level is separated, so findings and warnings name it."""
    return grouped("ward", {"a": 0.3, "b": 0.5, LEVEL: 0})


def test_printed_fit_findings_and_warnings(wards):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = analysis.fit("y ~ ward", wards)
    assert caught and model.findings
    for shown in (model, *model.findings, *(each.message for each in caught)):
        assert not OBEYED.search(str(shown) + repr(shown))
    assert f"ward[T.{LEVEL}]" in model.params  # the data themselves are not changed


def test_finding_that_names_a_coefficient(wards):
    findings = analysis.fit("y ~ copy + ward", wards.assign(copy=wards["ward"])).findings
    assert "aliased" in [finding.code for finding in findings]
    assert not OBEYED.search("".join(map(str, findings)))


def test_error_that_quotes_the_formula(wards):
    with pytest.raises(analysis.AnalysisError) as refusal:
        analysis.fit("y ~ ward + (\x1b[31m", wards)
    assert not OBEYED.search(str(refusal.value))


def test_printed_report(wards):
    model = analysis.fit("y ~ ward", wards)
    assert not OBEYED.search(analysis.report(model, exposure="ward", values=["a", LEVEL]))


@pytest.mark.parametrize(
    "words", [["fit", "y ~ ward"], ["fit", "ward ~ y"], ["report", "y ~ ward"], ["fit", "y ~ ward", "--\x1b[2J"]]
)
def test_command_line(wards, tmp_path, capsys, words):
    wards.to_parquet(tmp_path / "d.parquet")
    main([words[0], str(tmp_path / "d.parquet"), *words[1:]])
    shown = "".join(capsys.readouterr())
    assert shown and not OBEYED.search(shown)


def test_json_reads_back_as_the_level(wards, tmp_path, capsys):
    wards.to_parquet(tmp_path / "d.parquet")
    assert main(["fit", str(tmp_path / "d.parquet"), "y ~ ward", "--json"]) == 0
    shown = capsys.readouterr().out
    assert not OBEYED.search(shown)
    assert f"ward[T.{LEVEL}]" in json.loads(shown)["coefficients"]


@pytest.mark.parametrize(("code", "status"), [(errno.EINVAL, 0), (errno.EPIPE, 0), (errno.ENOSPC, 2)])
def test_only_a_closed_pipe_is_no_error(tmp_path, monkeypatch, code, status):
    def flush():
        raise OSError(code, "as the system words it")

    with (tmp_path / "out").open("w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", type("Pipe", (), {"write": file.write, "fileno": file.fileno})())
        sys.stdout.flush = flush
        assert main(["--version"]) == status
