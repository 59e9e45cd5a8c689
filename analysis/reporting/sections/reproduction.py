"""The end of the Appendix: versions, a checksum of the data, and the command or calls that repeat the report."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.messages import Message
from analysis.model.model import Model
from analysis.model.options import Options
from analysis.model.pooling.pooled_model import PooledModel
from analysis.presentation.wording.labels import series
from analysis.reporting.output.markdown import code_block
from analysis.reporting.page import Markdown, Page
from analysis.reporting.request import Request
from analysis.rows.columns import Coded, Values
from analysis.rows.rows import Rows
from analysis.study import Propensity
from analysis.terminal import CONTROL_CHARACTER
from analysis.version import VERSION

_LIBRARIES = ("statsmodels", "patsy", "pandas", "numpy", "scipy", "matplotlib")
_TABLES = ("test_data", "data")  # These options are written by their names.
_CHECKSUM_DIGITS = 16
# Control characters, and the stand-ins that Python uses for bytes of a file's name that are not UTF-8.
_UNPRINTABLE = re.compile(f"((?:{CONTROL_CHARACTER.pattern}|[\udc80-\udcff])+)")


def reproduction(page: Page, request: Request, seed: int | None) -> None:
    """Add the section. `seed` is that of the bootstrap, if one was run."""
    model = request.model
    versions = series([f"analysis {VERSION}", *(f"{name} {metadata.version(name)}" for name in _LIBRARIES)])
    randomness = Message("No estimate rests on random numbers.")
    if seed is not None:
        randomness = Message("The bootstrap's seed is {seed}.", seed=seed)
    if isinstance(model, PooledModel):
        randomness = Message("The imputations were made elsewhere.")
        if model.method is not None:
            randomness = Message("The imputations' seed is {seed}.", seed=model.options.seed)
    page.heading(Message("Reproduction"), 3)
    page.say(
        Message("Made with {versions}.", versions=versions),
        Message("The estimates come from {engine}.", engine="IRLS" if model.engine == "irls" else model.engine),
        randomness,
        Message("The checksum of the values analysed, in any order of the rows, is {sum}.", sum=_checksum(model)),
    )
    if request.command is None:
        page.add(Markdown(code_block(_python(request), "python")))
    else:
        page.add(Markdown(code_block(" ".join(map(_shell_word, request.command)), "sh")))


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
    """The calls that fit the model, correct it if it was corrected, and write the report."""
    model = request.model
    lines = _fitting("model", model.formula, model.options)
    if isinstance(model, PooledModel) and model.method is None:
        lines[-1] = f"model = analysis.pool([{lines[-1].removeprefix('model = ')} for data in tables])"
    if model.correction is not None:
        prevalence = model.correction.prevalence
        if prevalence is None:
            lines.append("model = analysis.recalibrate(model, new_data)")
        else:
            lines.append(f"model = analysis.correct_for_prevalence(model, {_literal(prevalence)})")
    report_options = {name: _literal(value) for name, value in request.given().items() if name not in _TABLES}
    report_options |= {name: name for name in _TABLES if getattr(request, name) is not None}
    lines.append(_call("report", ["model"], report_options))
    return "\n".join(lines)


def _fitting(name: str, formula: str, options: Options) -> list[str]:
    """The call that gives a fit this name, after those that compute its weights."""
    lines = []
    literals = {option: _literal(value) for option, value in options.given().items()}
    weights = options.row_weights
    if isinstance(weights, Propensity):
        lines += _fitting("treatment", weights.treatment_model.formula, weights.treatment_model.options)
        lines.append("weights = " + _call("propensity", ["treatment"], {"estimand": _literal(weights.estimand)}))
        literals["weights"] = "weights"
    return [*lines, f"{name} = " + _call("fit", [repr(formula), "data"], literals)]


def _call(function: str, positional: list[str], options: Mapping[str, str]) -> str:
    keywords = [f"{name}={value}" for name, value in options.items()]
    return f"analysis.{function}({', '.join(positional + keywords)})"


def _literal(value: Any) -> str:
    """An option's value as plain Python, which needs no import."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, Mapping):
        items = [f"{_literal(key)}: {_literal(each)}" for key, each in value.items()]
        return "{" + ", ".join(items) + "}"
    if np.iterable(value):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return repr(str(value))


def _checksum(model: Model) -> str:
    """A checksum of the values that the fit used. It sums over rows, so their order and partitions do not matter."""
    names = sorted(model.design.columns)

    def sum_of_row_hashes(rows: Rows) -> int:
        columns = [rows.y, rows.weight, rows.count, *(rows.variables[name] for name in names)]
        if rows.offset is not None:
            columns.append(rows.offset)
        row_hashes = np.zeros(len(rows), np.uint64)
        for values in columns:
            row_hashes = pd.util.hash_array(row_hashes + _hashes(values))
        return int(row_hashes.sum())

    total = model.design.rows.total(sum_of_row_hashes) % 2**64  # as each chunk's own sum has wrapped round
    return hashlib.sha256(str(total).encode()).hexdigest()[:_CHECKSUM_DIGITS]


def _hashes(values: Values) -> Array:
    """A 64-bit hash of each value, which does not depend on how the column is stored."""
    if isinstance(values, Coded):
        levels = np.array([str(level) for level in values.levels], dtype=object)
        return pd.util.hash_array(levels)[values.codes]
    if values.dtype.kind == "M":
        return pd.util.hash_array(values.astype("datetime64[s]").astype(np.int64))
    # Single precision, since the last bits of a derived column, such as a logarithm, differ between machines.
    # Adding 0 turns -0.0 into 0.0.
    return pd.util.hash_array(values.astype(np.float32) + 0)
