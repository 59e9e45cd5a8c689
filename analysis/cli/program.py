"""`main`: what goes to which stream, and the exit status."""

import atexit
import contextlib
import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence

from analysis.cli.arguments import parse_arguments
from analysis.cli.spelling import with_flags
from analysis.errors import AnalysisError, AnalysisWarning
from analysis.terminal import printable

SUCCESS, BAD_INPUT, DISAGREEMENT, INTERRUPTED = 0, 2, 3, 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second


def main(argv: Sequence[str] | None = None) -> int:
    """Run `analysis` with these arguments, or those of the process, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # files and pipes get UTF-8; a terminal, whatever it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    if argv is None:  # the process is ours, and much of a small job would go on collecting among imported modules
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except AnalysisError as error:
        _tell(f"error: {with_flags(str(error))}")
    except MemoryError:
        _tell(
            "error: The job does not fit in memory. Choose fewer rows with --where, or save the data as a folder of "
            "Parquet files, which is read a part at a time."
        )
    except KeyboardInterrupt:
        return INTERRUPTED
    return BAD_INPUT


def _run(argv: list[str]) -> int:
    try:
        arguments = parse_arguments(argv)
    except SystemExit:  # argparse has printed the help or the version
        _show("")
        return SUCCESS
    from analysis.cli import commands

    with _warnings_told() as told:
        result = commands.run(arguments, told)
    _show(result.text)
    if result.disagrees:
        _tell("error: The two computations of the cross-check disagree, so the estimates cannot be trusted.")
    return DISAGREEMENT if result.disagrees else SUCCESS


@contextlib.contextmanager
def _warnings_told() -> Iterator[list[str]]:
    """Print each of our warnings once, as it arises and without a source line, and keep a list of them."""
    told: list[str] = []

    def show(message: Warning | str, category: type[Warning], *place: object, **more: object) -> None:
        if issubclass(category, AnalysisWarning) and (text := with_flags(str(message))) not in told:
            told.append(text)
            _tell(f"warning: {text}")

    with warnings.catch_warnings(action="always", category=AnalysisWarning):
        warnings.showwarning = show
        yield told


def _show(text: str) -> None:
    try:
        print(printable(text), end="", flush=True)
    except OSError as error:
        _discard(sys.stdout.fileno())
        if error.errno not in _CLOSED_PIPE:  # a reader such as `head` may stop when it has enough
            raise AnalysisError(f"Cannot write the output: {error.strerror}.") from error


def _tell(message: str) -> None:
    try:
        if sys.stderr is not None:
            print(f"analysis: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr.fileno())


def _discard(descriptor: int) -> None:
    """Python flushes the streams again on exit, and would print the same failure as a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
