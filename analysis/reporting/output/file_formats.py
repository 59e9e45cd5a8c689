"""The forms of a document on disk. The suffix chooses one, so a new form is a function and an entry in `_WRITERS`."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from analysis.errors import AnalysisError, warn
from analysis.messages import listing
from analysis.reporting.output.figure_files import FigureFolder
from analysis.reporting.output.finished import Contents
from analysis.reporting.output.html import as_page
from analysis.writing import PathLike, check_destination, transaction, write_file
from analysis.writing.destination import explaining_failure, real_path


def _write_markdown(contents: Contents, path: Path) -> str:
    """The text, with its figures in a folder beside it."""
    folder = FigureFolder(path)
    figures = contents.svg_figures()
    with transaction(path) as changes:
        names = {usual: folder.free_name(usual) for usual in contents.figures}
        for usual, name in names.items():
            changes.write(folder.path / name, folder.sealed(name, figures[usual]))
        for file in folder.own_files():
            if file.name not in names.values():
                changes.remove(file)
        addresses = {usual: quote(os.fsencode(f"{folder.path.name}/{name}")) for usual, name in names.items()}
        text = contents.markdown(addresses)
        changes.write(changes.main, text.encode(errors="replace"))
    displaced = {usual: name for usual, name in names.items() if name != usual}
    if displaced:
        warn(
            f"The folder {folder.path.name!r} holds files that were edited or are not from this report: "
            f"{listing(displaced)}. They are kept, and the report shows {listing(displaced.values())}. "
            "Move or delete them to free their names."
        )
    return text


def _write_html(contents: Contents, path: Path) -> str:
    """One page, with its figures inside it."""
    markdown = contents.markdown({name: name for name in contents.figures})
    page = as_page(contents.title, markdown, contents.svg_figures(), contents.language)
    write_file(path, page.encode(errors="replace"))
    return contents.markdown({})


def _write_word(contents: Contents, path: Path) -> str:
    from analysis.reporting.output.word.writer import as_word  # python-docx is slow to import

    write_file(path, as_word(contents))
    return contents.markdown({})


_WRITERS = {
    ".md": _write_markdown,
    ".markdown": _write_markdown,
    ".txt": _write_markdown,
    ".html": _write_html,
    ".htm": _write_html,
    ".docx": _write_word,
}


def write_document(contents: Contents, path: Path) -> str:
    """Write to a path that `check_path` has given, and return the markdown."""
    return _WRITERS[path.suffix.lower()](contents, path)


def check_path(path: PathLike, *, sources: Iterable[PathLike] = ()) -> Path:
    """Refuse a path to which no document should be written, such as one of the `sources` of its data."""
    advice = "For a PDF, write .docx or .html, and print that."
    checked = check_destination(path, list(_WRITERS), sources=sources, other_formats=advice)
    with explaining_failure(path):
        if _may_hold_data(checked):
            raise AnalysisError(
                f"{os.fspath(path)!r} holds something other than a report, and may be data.",
                "Choose another name, or delete the file first.",
            )
    return checked


def _may_hold_data(path: Path) -> bool:
    """Whether the file exists, is of a kind that holds data, and does not open as a document does.

    A DataFrame does not say which file it came from, so this is what protects the data of a Python program.
    """
    file = real_path(path)
    has_name_of_document = file.suffix.lower() in _WRITERS.keys() - {".txt"}
    if has_name_of_document or not file.exists() or file.stat().st_size == 0:
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        first_line = stream.readline()
        second_line = stream.readline()
    opens_with_title = first_line.startswith("# ") and not second_line.strip()
    return not (opens_with_title or first_line.startswith("<!DOCTYPE html>"))
