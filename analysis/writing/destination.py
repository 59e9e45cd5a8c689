"""Whether a path may be written to.

Two paths are compared by the file that they lead to and never by their spelling, so a trailing slash, `..`, a link or
another letter case cannot hide that an output would replace an input.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from analysis.errors import AnalysisError
from analysis.messages import listing

PathLike = str | os.PathLike[str]


def check_destination(
    path: PathLike, suffixes: Sequence[str], *, sources: Iterable[PathLike] = (), other_formats: str | None = None
) -> Path:
    """The path with `~` expanded, or a refusal if nothing can or should be written there.

    The name must end in one of `suffixes`; `other_formats` is the advice for one that does not. `sources` are the
    files that the job reads.
    """
    example = f"result{suffixes[0]}"
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise AnalysisError(f"The path must be a file name, such as {example!r}; got {path!r}.")
    name = os.fspath(path)
    file = real_path(path)
    with explaining_failure(path):
        _refuse_source(name, sources)
        if file.is_dir():
            raise AnalysisError(f"{name!r} is a folder.", f"Name a file in it, such as {example!r}.")
        if os.path.basename(name) in ("", os.curdir):
            raise AnalysisError(f"{name!r} is written as a folder.", f"End it with a file's name, such as {example!r}.")
        if Path(name).suffix.lower() not in suffixes:
            endings = listing(suffixes, quote=False)
            raise AnalysisError(f"Cannot write {name!r}: the name must end in one of {endings}.", other_formats)
        _refuse_obstacle(name, file)
    return Path(os.path.expanduser(path))


def real_path(path: PathLike) -> Path:
    """Where a path leads once `~`, `..` and links are followed. The file need not exist."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Whether both paths lead to one existing file."""
    try:
        return real_path(first).samefile(real_path(second))
    except OSError:
        return False


def _refuse_source(name: str, sources: Iterable[PathLike]) -> None:
    if not real_path(name).exists():
        return
    for source in sources:
        if is_same_file(name, source):
            raise AnalysisError(
                f"Writing {name!r} would overwrite the data, {os.fspath(source)!r}.", "Give the output another name."
            )


def _refuse_obstacle(name: str, file: Path) -> None:
    """A rename would replace a device or a read-only file without complaint, so those are refused here."""
    if file.is_symlink():  # every link has been followed, unless it leads round in a circle
        raise AnalysisError(f"Cannot write {name!r}: it is a link that leads to itself.", "Remove the link.")
    if not file.exists():
        nearest = next(folder for folder in file.parents if folder.exists())
        if not nearest.is_dir():
            raise AnalysisError(f"Cannot write {name!r}: {nearest.name!r} is a file.", "Choose another folder.")
    elif not file.is_file():
        raise AnalysisError(f"Cannot write {name!r}: it is a pipe or a device.", "Name an ordinary file.")
    elif not os.access(file, os.W_OK):
        raise AnalysisError(f"Cannot write {name!r}: it is read-only.", "Make it writable, or choose another name.")


@contextlib.contextmanager
def explaining_failure(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to write into an `AnalysisError`."""
    try:
        yield
    except OSError as error:
        reason = (error.strerror or type(error).__name__).lower()
        if isinstance(error, FileExistsError | IsADirectoryError) and error.filename:
            reason = f"{reason} ({Path(error.filename).name!r})"
        remedy = "Clear the cause, or choose another path."
        if isinstance(error, PermissionError):  # as Windows says of a file that Word or Excel holds open
            remedy = "Close the file if a program has it open, check the folder's permissions, or choose another path."
        raise AnalysisError(f"Cannot write {os.fspath(path)!r}: {reason}. Nothing was changed.", remedy) from error
