"""Writing several files as one: all of them change, or none does."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.plot.canvas import as_svg

HTML = (".html", ".htm")
MARKDOWN = (".md", ".markdown", ".txt")

PathLike = str | os.PathLike[str]


def check_path(path: PathLike, suffixes: Sequence[str] = MARKDOWN + HTML) -> Path:
    """Refuse a path to which nothing can be written, before any work is done."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise AnalysisError(f"The path must be a file name, such as 'report{suffixes[0]}'; got {path!r}.")
    target = Path(os.path.expanduser(path))
    with _explained(target):
        if target.is_dir():
            raise AnalysisError(f"{str(path)!r} is a folder. Name a file in it, such as 'report{suffixes[0]}'.")
        if target.suffix.lower() not in suffixes:
            raise AnalysisError(
                f"Cannot write {str(path)!r}: the name must end in one of {listing(suffixes, quote=False)}."
                + " For Word or PDF, write .html, then paste or print it." * (".html" in suffixes)
            )
        nearest = next(folder for folder in target.absolute().parents if folder.exists())
        if not nearest.is_dir():
            raise AnalysisError(f"Cannot write {str(path)!r}: {nearest.name!r} is a file. Choose another folder.")
    return target


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = (error.strerror or type(error).__name__).lower()
        name = Path(error.filename).name if isinstance(error, FileExistsError | IsADirectoryError) else ""
        raise AnalysisError(
            f"Cannot write {str(path)!r}: {reason}{f' ({name!r})' if name else ''}. Nothing was changed. "
            "Clear the cause, or choose another path."
        ) from error


def write_together(main: Path, content: bytes, others: Mapping[Path, bytes | None]) -> None:
    """Write a file and those that it links to; None removes one.

    Everything is first written under temporary names. The renames then follow, the main file last, and are undone
    if one of them fails.
    """
    files = {**others, Path(os.path.realpath(main)): content}
    with _explained(main), contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
        stages: dict[Path, Path] = {}
        for folder in dict.fromkeys(path.parent for path in files):
            for missing in reversed([each for each in (folder, *folder.parents) if not each.is_dir()]):
                missing.mkdir()
                undo.callback(shutil.rmtree, missing, ignore_errors=True)
            stages[folder] = Path(tempfile.mkdtemp(prefix=".writing-", dir=folder))
            cleanup.callback(shutil.rmtree, stages[folder], ignore_errors=True)
        moves = [_stage(path, data, stages[path.parent] / str(n)) for n, (path, data) in enumerate(files.items())]
        for path, new, old in moves:
            undo.callback(_restore, path, old)
            if new is None:
                path.unlink(missing_ok=True)
            else:
                os.replace(new, path)
        undo.pop_all()


def _stage(path: Path, content: bytes | None, new: Path) -> tuple[Path, Path | None, Path | None]:
    """Put the new content, and a copy of the old, where they can be renamed into place."""
    old = Path(shutil.copy2(path, new.with_suffix(".old"))) if path.exists() else None
    if content is None:
        return path, None, old
    new.write_bytes(content)
    if old is not None:
        shutil.copymode(old, new)
    return path, new, old


def _restore(path: Path, old: Path | None) -> None:
    with contextlib.suppress(OSError):
        if old is None:
            path.unlink(missing_ok=True)
        else:
            os.replace(old, path)


def save_figure(drawing: Any, path: PathLike) -> None:
    """Save a matplotlib Figure, or the figure of some Axes, as SVG with the same bytes every time."""
    write_together(check_path(path, (".svg",)), as_svg(drawing), {})
