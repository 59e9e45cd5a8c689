"""Changing several files as one: all of them change, or none does.

Each new file is first written under a hidden name in its own folder. Only renames remain after that, and they can be
undone. For a report with one figure they are, in order:

    report.md                  ->  .report.md.1f3a.old
    figures/1.svg              ->  figures/.1.svg.9c2e.old
    figures/.1.svg.77b0.new    ->  figures/1.svg
    .report.md.d410.new        ->  report.md

The main file leaves first and arrives last. So even a process that is killed outright never leaves a main file beside
the figures of another version. Meanwhile a lock keeps other writers out, and requests to stop are put off.
"""

import contextlib
import io
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from analysis.errors import AnalysisError
from analysis.writing.destination import PathLike, explaining_failure, real_path
from analysis.writing.locks import lock_file_of, try_lock
from analysis.writing.signals import stopping_postponed

_PATIENCE_SECONDS = 30  # a writer needs its lock for a moment, so one that holds it this long has been suspended
_SECONDS_BETWEEN_TRIES = 0.02
_LETTERS_KEPT = 40  # of a name in its hidden form, which must fit the usual limit of 255 bytes


class _Rename(NamedTuple):
    source: Path
    destination: Path


class Transaction:
    """The changes to a main file and to those that it links to. None takes effect before `transaction` ends."""

    def __init__(self, main: Path) -> None:
        self.main = main
        self._staged: dict[Path, Path] = {}  # for each file to write, the hidden file that holds its new content
        self._removed: list[Path] = []
        self._new_folders: list[Path] = []

    def write(self, file: Path, content: bytes | IO[bytes]) -> None:
        """Create or replace a file. One that is replaced keeps its permissions."""
        self._make_folder(file.parent)
        # An ordinary file gets the access that its folder grants. Those of `tempfile` are for their owner alone.
        self._staged[file] = _hidden_name(file, "new")
        with self._staged[file].open("xb") as stream:
            if file.exists():
                shutil.copymode(file, self._staged[file])
            shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, stream)
            stream.flush()
            os.fsync(stream.fileno())  # or a power cut could leave an empty file under the final name

    def remove(self, file: Path) -> None:
        """Remove a file, and its folder if that is then empty."""
        self._removed.append(file)

    def _make_folder(self, folder: Path) -> None:
        self._new_folders += [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)

    def _commit(self) -> None:
        linked = [file for file in self._staged if file != self.main]
        if not linked and not self._removed:
            os.replace(self._staged[self.main], self.main)
            return
        existing = [file for file in (self.main, *linked, *self._removed) if file.exists()]
        departures = [_Rename(file, _hidden_name(file, "old")) for file in existing]
        arrivals = [_Rename(self._staged[file], file) for file in (*linked, self.main)]
        _rename_all(departures + arrivals)
        for departure in departures:
            _discard(departure.destination)

    def _tidy_up(self) -> None:
        """Remove what is still staged, and the folders that we made or emptied unless something is in them."""
        for file in self._staged.values():
            _discard(file)
        folders = {*self._new_folders, *(file.parent for file in self._removed)}
        for folder in sorted(folders, reverse=True):  # a folder comes before the one that holds it
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def transaction(path: PathLike) -> Iterator[Transaction]:
    """Wait for the turn to write `path`, collect changes in the block, and then make them all.

    The block must write `Transaction.main`, the file to which `path` leads. It should be brief, since it cannot be
    interrupted: make the contents beforehand.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        changes = Transaction(real_path(path))
        with stopping_postponed(), explaining_failure(path), contextlib.ExitStack() as afterwards:
            afterwards.callback(changes._tidy_up)
            try:
                changes._make_folder(changes.main.parent)
                is_our_turn = afterwards.enter_context(try_lock(lock_file_of(changes.main)))
            except FileNotFoundError:  # a run that failed has just removed the empty folder that it had made
                is_our_turn = False
            if is_our_turn:
                yield changes
                changes._commit()
                return
        time.sleep(_SECONDS_BETWEEN_TRIES)
    raise AnalysisError(
        f"Cannot write {os.fspath(path)!r}: another run is still writing it, or its folder takes no new files.",
        "Let that run end, or choose another path.",
    )


def write_file(path: PathLike, content: bytes) -> None:
    """Create or replace one file, which at every moment holds either its old content or the new."""
    with transaction(path) as changes:
        changes.write(changes.main, content)


def _hidden_name(file: Path, suffix: str) -> Path:
    return file.with_name(f".{file.name[:_LETTERS_KEPT]}.{secrets.token_hex(6)}.{suffix}")


def _rename_all(renames: list[_Rename]) -> None:
    """Make the renames in order. If one fails, undo those before it."""
    begun: list[_Rename] = []
    try:
        for rename in renames:
            begun.append(rename)
            os.replace(rename.source, rename.destination)
    except BaseException:
        _undo(begun)
        raise


def _undo(renames: list[_Rename]) -> None:
    for rename in reversed(renames):
        if rename.source.exists():  # this one was never made
            continue
        try:
            os.rename(rename.destination, rename.source)
        except OSError as error:
            raise AnalysisError(
                f"Writing failed, and {str(rename.source)!r} could not be put back ({error.strerror}).",
                "The earlier files are kept in their folders, under hidden names that end in .old.",
            ) from error


def _discard(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink()
