"""The one exception, the one warning, and the wording that their messages share."""

import contextlib
import difflib
import importlib
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

_PACKAGE = str(Path(__file__).parent)
_FILTERS = threading.RLock()


class AnalysisError(ValueError):
    """Bad input, or a question that the fit cannot answer. The message names the cause and the remedy."""


class AnalysisWarning(UserWarning):
    """Something in the data that changes how the results may be read."""


def warn(message: str) -> None:
    """Raise an `AnalysisWarning` that points at the caller's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, AnalysisWarning, stacklevel=level)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Keep other libraries' warnings from the user. Threads take turns, since the warning filters are global."""
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("always", AnalysisWarning)
        yield


def listing(values: Iterable[Any], most: int = 8, *, quote: bool = True) -> str:
    """Values for a message, cut short when there are many.

    >>> listing(["a", "b", "c"]), listing(range(9), most=2)
    ("'a', 'b' and 'c'", '0, 1 and 7 more')
    """
    values = list(values)
    words = [repr(value) if quote and isinstance(value, str) else str(value) for value in values[:most]]
    words = [word if len(word) <= 200 else word[:200] + "…" for word in words]
    if len(values) > most:
        words.append(f"{len(values) - most:,} more")
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(number: float, noun: str) -> str:
    """A whole number with its noun.

    >>> counted(1, "row"), counted(1200.0, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggestion(name: object, choices: Iterable[Any]) -> str:
    """A sentence that offers the nearest choice, or nothing where none is near.

    >>> suggestion("Agee", ["age", "sex"])
    " Did you mean 'age'?"
    """
    spellings = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
    return f" Did you mean {listing([spellings[nearest[0]]])}?" if nearest else ""


def check_choice(option: str, value: object, choices: Iterable[Any]) -> None:
    """Refuse a value that is not among an option's choices."""
    choices = list(choices)
    if not isinstance(value, str | None) or value not in choices:
        named = [choice for choice in choices if choice is not None]
        raise AnalysisError(f"Unknown {option}={value!r}.{suggestion(value, named)} The choices are {listing(named)}.")


def check_fraction(option: str, value: object, example: float) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, float) or not 0 < value < 1:
        raise AnalysisError(f"{option} must lie strictly between 0 and 1, such as {option}={example}; got {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AnalysisError(
            f'This needs the {extra!r} extra. In a clone of the package, run: pip install ".[{extra}]"'
        ) from error
