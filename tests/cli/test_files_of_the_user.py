"""The report never takes the place of its data, and the command that it records can be run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import analysis

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and a POSIX shell")


@pytest.fixture
def data(run, clinic):
    """Data that only their path shows to be data: they have the name of a document."""
    Path("in").mkdir()
    return Path(shutil.copy("clinic.csv", "in/d.md"))


@posix_only
class TestDataAreKept:
    @pytest.mark.parametrize("as_test_data", [False, True])
    @pytest.mark.parametrize(
        "output", ["in/d.md/.", "in//d.md", "new/../in/d.md", "~/in/d.md", "soft.md", "hard.md", "door/d.md"]
    )
    def test_by_any_spelling(self, run, data, monkeypatch, output, as_test_data):
        monkeypatch.setenv("HOME", str(Path.cwd()))
        os.symlink(data, "soft.md"), os.link(data, "hard.md"), os.symlink("in", "door")
        files = ["clinic.csv", "ill ~ dose", "--test-data", data] if as_test_data else [data, "ill ~ dose"]
        assert "overwrite the data" in run("report", *files, "-o", output).refusal
        assert data.read_bytes() == Path("clinic.csv").read_bytes()

    @pytest.mark.parametrize("source", ["parts", "parts/", "parts/*/*.parquet", "p?rts"])
    def test_in_a_folder_or_glob(self, run, clinic, source):
        clinic.to_parquet("parts", partition_cols=["ward"])
        os.symlink(min(Path("parts").rglob("*.parquet")), "r.md")
        assert "overwrite the data" in run("report", source, "ill ~ dose", "-o", "r.md").refusal

    def test_report_may_stand_in_the_folder_of_its_data(self, run, clinic):
        clinic.to_parquet("parts", partition_cols=["ward"])
        Path("parts/r.html").write_text("earlier")
        assert run("report", "parts", "ill ~ dose", "-o", "parts/r.html").status == 0

    @pytest.mark.parametrize("output", ["d.txt", "link.md"])
    def test_from_python(self, run, clinic, output):
        shutil.copy("clinic.csv", "d.txt"), os.symlink("d.txt", "link.md")
        with pytest.raises(analysis.AnalysisError, match="may be data"):
            analysis.report(analysis.fit("ill ~ dose", analysis.read_table("d.txt")), output)
        assert Path("d.txt").read_bytes() == Path("clinic.csv").read_bytes()

    def test_pipe_is_not_replaced(self, run, clinic):
        os.mkfifo("r.md")
        assert "pipe" in run("report", "clinic.csv", "ill ~ dose", "-o", "r.md").refusal

    def test_link_that_leads_to_itself_is_refused(self, run, clinic):
        os.symlink("r.html", "r.html")
        assert "r.html" in run("report", "clinic.csv", "ill ~ dose", "-o", "r.html").refusal


def words_for_the_shell(markdown):
    """The arguments that a real shell makes of the recorded command."""
    command = re.search(r"(?ms)^(`{3,})sh\nanalysis (.*?)\n\1$", markdown)[2]
    return os.fsdecode(subprocess.check_output(["sh", "-c", rf"printf '%s\0' {command}"])).split("\0")[:-1]


@posix_only
class TestRecordedCommand:
    @pytest.mark.parametrize("name", ["~/d.csv", "--json", "it's $a `b`\n```.csv", "a\x1b[1m\r.csv", "caf\udce9.csv"])
    def test_runs_for_an_awkward_file(self, run, clinic, name):
        Path(name).parent.mkdir(exist_ok=True)
        first = run("report", shutil.copy("clinic.csv", Path(name).absolute()), "ill ~ dose")
        assert run(*words_for_the_shell(first.out)).out == first.out != ""

    @pytest.mark.parametrize(
        "words",
        [
            ["ill ~ ward", "--reference", "ward=w\x07\x9b"],
            ["ill ~ dose", "--link", "probit", "--link", "probit"],
            ["ill ~ dose", "--label=dose=-x", "--na=-", "--na=-9"],
            ["ill ~ dose +\n age", "--where", "ward != '--'"],
        ],
    )
    def test_runs_for_awkward_words(self, run, clinic, words):
        clinic.replace({"west": "w\x07\x9b"}).to_csv("d.csv", index=False)
        first = run("report", "d.csv", *words)
        assert run(*words_for_the_shell(first.out)).out == first.out != ""

    @pytest.mark.parametrize(
        ("train", "test", "expected"),
        [
            ("work/d.csv", "other/d.csv", ["d.csv", "other/d.csv"]),
            ("2023/raw/d.csv", "2024/raw/d.csv", ["2023/raw/d.csv", "2024/raw/d.csv"]),
            ("a/d.csv", "b/D.CSV", ["a/d.csv", "b/D.CSV"]),
            ("a/d.csv", "a/d.csv", ["d.csv", "d.csv"]),
            ("a/d.csv", "a/later.csv", ["d.csv", "later.csv"]),
        ],
    )
    def test_different_files_get_different_names(self, run, clinic, tmp_path, monkeypatch, train, test, expected):
        for name in (train, test):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy("clinic.csv", name)
        Path("work").mkdir(exist_ok=True)
        monkeypatch.chdir("work")
        words = words_for_the_shell(run("report", tmp_path / train, "ill ~ dose", "--test-data", tmp_path / test).out)
        assert [words[1], words[-1]] == expected
