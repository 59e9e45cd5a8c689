"""The end of the Appendix: versions, a checksum of the data, and the command or calls that repeat the report."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from analysis.model.model import Model
from analysis.presentation.labels import series
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import code_block
from analysis.reporting.request import Request
from analysis.rows.columns import Coded
from analysis.rows.rows import Rows
from analysis.terminal import CONTROL_CHARACTER
from analysis.version import VERSION

_LIBRARIES = ("statsmodels", "patsy", "pandas", "numpy", "scipy", "matplotlib")
# Control characters, and the stand-ins that Python uses for bytes of a file's name that are not UTF-8.
_UNPRINTABLE = re.compile(f"((?:{CONTROL_CHARACTER.pattern}|[\udc80-\udcff])+)")


def reproduction(document: Document, request: Request, seed: int | None) -> None:
    model = request.model
    versions = series([f"analysis {VERSION}", *(f"{name} {metadata.version(name)}" for name in _LIBRARIES)])
    document.heading("Reproduction", 3)
    document.say(
        f"Made with {versions}.",
        f"The estimates come from {'IRLS' if model.engine == 'irls' else model.engine}.",
        "No estimate rests on random numbers." if seed is None else f"The bootstrap's seed is {seed}.",
        f"The checksum of the values analysed, in any order of the rows, is {_checksum(model)}.",
    )
    if request.command is None:
        document.add(code_block(_python(request), "python"))
    else:
        document.add(code_block(" ".join(map(_shell_word, request.command)), "sh"))


def _shell_word(word: str) -> str:
    r"""A word as a POSIX shell reads it. What a document cannot hold is left to `printf`.

    >>> print(_shell_word("my data.csv"), _shell_word("a\x07"))
    'my data.csv' a"$(printf '\007')"
    """
    # Under an ASCII locale, Python leaves even the sound letters of a file's name undecoded.
    decoded = word.encode(errors="surrogateescape").decode(errors="surrogateescape")
    quoted = []
    for piece in _UNPRINTABLE.split(decoded):
        if _UNPRINTABLE.fullmatch(piece):
            octal = "".join(f"\\{byte:03o}" for byte in piece.encode(errors="surrogateescape"))
            quoted.append(f"\"$(printf '{octal}')\"")
        elif piece:
            quoted.append(shlex.quote(piece))
    return "".join(quoted) or "''"


def _python(request: Request) -> str:
    model = request.model
    options = {name: _literal(value) for name, value in request.given().items() if name != "test_data"}
    options |= {"test_data": "test_data"} if request.test_data is not None else {}
    fitting = {name: _literal(value) for name, value in model.options.given().items()}
    corrections = []
    if correction := model.correction:
        known = f"correct_for_prevalence(model, {_literal(correction.prevalence)})"
        corrections.append(f"model = analysis.{known if correction.prevalence else 'recalibrate(model, new_data)'}")
    fitted = _call("model = analysis.fit", [repr(model.formula), "data"], fitting)
    return "\n".join([fitted, *reversed(corrections), _call("analysis.report", ["model"], options)])


def _call(function: str, first: list[str], options: Mapping[str, str]) -> str:
    return f"{function}({', '.join([*first, *(f'{name}={value}' for name, value in options.items())])})"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(each)}" for key, each in value.items()) + "}"
    if np.iterable(value) and not isinstance(value, str):
        return f"[{', '.join(map(_literal, value))}]"
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value if isinstance(value, str | int | float | None) else str(value))


def _checksum(model: Model) -> str:
    """Of the values that the fit used. It is a sum over rows, so their order and partitions do not matter."""

    def hashed(values: Any) -> Any:
        if isinstance(values, Coded):
            return pd.util.hash_array(np.array(list(map(str, values.levels)), dtype=object))[values.codes]
        # Single precision, since the last bits of a derived column, such as a logarithm, differ between machines.
        values = values.astype("M8[s]").astype(np.int64) if values.dtype.kind == "M" else values.astype(np.float32) + 0
        return pd.util.hash_array(values)

    def total(rows: Rows) -> int:
        columns = [rows.y, rows.weight, rows.count, *(rows.variables[name] for name in sorted(model.design.columns))]
        state = np.zeros(len(rows), np.uint64)
        for values in columns if rows.offset is None else [*columns, rows.offset]:
            state = pd.util.hash_array(state + hashed(values))
        return int(state.sum())

    return hashlib.sha256(str(model.design.rows.total(total) % 2**64).encode()).hexdigest()[:16]
