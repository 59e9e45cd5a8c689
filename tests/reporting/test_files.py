import os
import pickle
import re
import subprocess
import sys

import pytest

import analysis
from analysis import plot
from analysis.errors import silenced
from analysis.reporting import Document, save_figure

with silenced():  # older releases warn as they load
    import matplotlib


@pytest.fixture
def model(births):
    return analysis.fit("low ~ smoke + race + age", births)


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def document(*figures, draw=plot.new_axes):
    made = Document("Title")
    for name in figures:
        made.figure(name, draw, name, name)
    return made


def test_every_figure_is_linked_numbered_and_described(model, tmp_path):
    path = tmp_path / "new folder" / "my (first) 보고서.md"
    text = analysis.report(model, path, exposure="age", purpose="predict")
    assert text == path.read_text("utf-8")
    figures = re.findall(
        r"!\[.+\]\(my%20%28first%29%20[%\w]+-figures/(\d)-(\w+)\.svg\)\n\n\*\*Figure \1\.\*\* \w", text
    )
    names = ["comparison", "calibration", "roc", "gains", "decision", "curve", "residuals", "influence"]
    assert [name for _, name in figures] == names
    assert sorted(contents(path.with_name(f"{path.stem}-figures"))) == [f"{n}-{name}.svg" for n, name in figures]
    assert str(tmp_path) not in text


def test_same_input_gives_the_same_bytes_in_another_process_and_style(model, tmp_path):
    script = "import analysis, pickle, sys; analysis.report(pickle.load(sys.stdin.buffer), sys.argv[1])"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    command = [sys.executable, "-c", script, tmp_path / "a" / "r.md"]
    subprocess.run(command, input=pickle.dumps(model), env=environment, check=True)
    with matplotlib.rc_context({"font.size": 20, "lines.linewidth": 5, "svg.fonttype": "path"}):
        analysis.report(model, tmp_path / "b" / "r.md")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_rounding_in_the_estimates_does_not_reach_the_figures(births, tmp_path):
    for engine in ("irls", "statsmodels"):
        model = analysis.fit("low ~ smoke + race + age", births, engine=engine)
        analysis.report(model, tmp_path / engine / "r.md", exposure="age")
    assert contents(tmp_path / "irls" / "r-figures") == contents(tmp_path / "statsmodels" / "r-figures")


def test_html_is_one_file_that_needs_nothing_else(model, tmp_path):
    analysis.report(model, tmp_path / "r.html", exposure="smoke")
    assert list(contents(tmp_path)) == ["r.html"]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{19})', page) == ["data:image/svg+xml;"] * 3
    assert ">3.01 (1.45 to 6.23)</td>" in page


def test_rewriting_removes_its_own_stale_figures_and_nothing_else(tmp_path):
    document("a", "b").write(tmp_path / "r.md")
    (tmp_path / "r-figures" / "9-mine.svg").write_text("mine")
    (tmp_path / "r.md").chmod(0o600)
    document("c").write(tmp_path / "r.md")
    assert sorted(contents(tmp_path / "r-figures")) == ["1-c.svg", "9-mine.svg"]
    assert (tmp_path / "r.md").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("failing", range(3))
def test_failure_at_any_rename_leaves_everything_as_it_was(tmp_path, monkeypatch, failing, earlier):
    if earlier:
        document("a", "b").write(tmp_path / "out" / "r.md")
    before, calls, rename = contents(tmp_path), iter(range(100)), os.replace

    def replace(source, target):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(analysis.AnalysisError, match="no space left"):
        document("a", "c", draw=lambda: plot.new_axes(3, 3)).write(tmp_path / "out" / "r.md")
    assert contents(tmp_path) == before


def test_failure_to_draw_writes_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        document("a", draw=lambda: 1 / 0).write(tmp_path / "out" / "r.md")
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is a folder"), ("r.pdf", r"write \.docx or \.html"), ("data.csv", r"\.md"), ("data.csv/r.md", "is a file")],
)
def test_unusable_path_is_refused(model, tmp_path, name, message):
    (tmp_path / "data.csv").write_text("kept")
    with pytest.raises(analysis.AnalysisError, match=message):
        analysis.report(model, tmp_path / name)
    assert contents(tmp_path) == {"data.csv": b"kept"}


def test_file_in_place_of_the_figures_folder_is_kept(tmp_path):
    (tmp_path / "r-figures").write_text("kept")
    with pytest.raises(analysis.AnalysisError, match="r-figures"):
        document("a").write(tmp_path / "r.md")
    assert contents(tmp_path) == {"r-figures": b"kept"}


def test_saved_figure_has_no_date_or_maker(model, tmp_path):
    save_figure(plot.roc(model, ax=plot.new_axes()), tmp_path / "roc.svg")
    svg = (tmp_path / "roc.svg").read_text("utf-8")
    assert ">AUC 0.63, apparent</text>" in svg
    assert not re.search("date|Matplotlib", svg)


class TestFilesOfTheUserAmongTheFigures:
    @pytest.fixture
    def figure(self, tmp_path):
        document("a").write(tmp_path / "r.md")
        return tmp_path / "r-figures" / "1-a.svg"

    @pytest.mark.parametrize("later", [["a"], ["b"], []])
    def test_figure_that_was_retouched_is_kept(self, tmp_path, figure, later):
        retouched = figure.read_bytes().replace(b"#ffffff", b"#ffeeee")
        figure.write_bytes(retouched)
        document(*later).write(tmp_path / "r.md")
        assert figure.read_bytes() == retouched

    def test_new_figure_takes_another_name_and_says_so(self, tmp_path, figure):
        figure.write_text("mine")
        for _ in range(2):
            with pytest.warns(analysis.AnalysisWarning, match="'1-a.svg'.*'1-a-2.svg'"):
                assert "(r-figures/1-a-2.svg)" in document("a").write(tmp_path / "r.md")
        assert sorted(contents(figure.parent)) == ["1-a-2.svg", "1-a.svg"]

    def test_copy_of_a_figure_is_kept(self, tmp_path, figure):
        figure.with_name("2-best.svg").write_bytes(figure.read_bytes())
        document().write(tmp_path / "r.md")
        assert list(contents(figure.parent)) == ["2-best.svg"]

    @pytest.mark.skipif(os.name != "posix", reason="needs links")
    def test_link_is_kept_even_if_it_leads_nowhere(self, tmp_path, figure):
        figure.unlink()
        figure.symlink_to("elsewhere.svg")
        document("a").write(tmp_path / "r.md")
        assert figure.is_symlink() and not figure.exists()

    def test_reports_that_share_the_folder_keep_their_own_figures(self, tmp_path, figure):
        before = figure.read_bytes()
        for _ in range(2):
            document("a", draw=lambda: plot.new_axes(3, 3)).write(tmp_path / "r.txt")
        assert figure.read_bytes() == before

    def test_own_figure_is_known_without_its_report_and_with_other_line_ends(self, tmp_path, figure):
        (tmp_path / "r.md").unlink()
        figure.write_bytes(figure.read_bytes().replace(b"\n", b"\r\n"))
        document().write(tmp_path / "r.md")
        assert list(contents(tmp_path)) == ["r.md"]
