"""Linear functions of the coefficients, from text in patsy's constraint syntax."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.formula.parser import linear_constraints
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.rows.columns import level_text

_QUOTES = "'\""
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+|\S""")
_MOST_REORDERED = 5  # factors of an interaction that may be named in any order; there are 120 such orders


@dataclass(frozen=True, eq=False)
class Constraints:
    """`functions`·β = `constants`, on the flattened β. `each_outcome` says that they are repeated for every outcome."""

    functions: Array
    constants: Array
    index: pd.Index
    each_outcome: bool


def flat_names(model: Model) -> list[str]:
    """One name for each coefficient: `outcome:term` where each outcome has its own."""
    return [label if isinstance(label, str) else f"{level_text(label[0])}:{label[1]}" for label in model.labels]


def of_coefficients(model: Model, rows: Array) -> Array:
    """Functions of `params`, as functions of the flattened β."""
    functions = np.zeros((len(rows), model.problem.basis.size))
    functions[:, model.places] = rows * model.signs
    return functions


def respelt(design: Design, text: str) -> str:
    """The text with each factor spaced and quoted as patsy prints it: `I(x**2)` becomes `I(x ** 2)`."""
    for code in design.factors:
        if any(character in code for character in " " + _QUOTES):
            pattern = r"\s*".join(_in_either_quotes(token) for token in _TOKEN.findall(code))
            text = re.sub(pattern, code.replace("\\", r"\\"), text)
    return text


def _in_either_quotes(token: str) -> str:
    if token[0] in _QUOTES:
        return f"[{_QUOTES}]{re.escape(token[1:-1])}[{_QUOTES}]"
    return re.escape(token)


def _reordered(names: Sequence[str], text: str) -> str:
    """The text with the factors of each interaction in the order that the coefficients' names have.

    >>> _reordered(["x", "arm[T.b]:x"], "x + x:arm[T.b] = 0")
    'x + arm[T.b]:x = 0'
    """
    if ":" not in text:
        return text
    name_of = {name: name for name in names if name in text}
    for name in names:
        pieces = name.split(":")
        if len(pieces) <= _MOST_REORDERED and all(piece in text for piece in pieces):
            for order in permutations(pieces):
                name_of.setdefault(":".join(order), name)
    if not name_of:
        return text
    longest_first = "|".join(map(re.escape, sorted(name_of, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{longest_first})(?![\w\[])", lambda match: name_of[match[0]], text)


def _as_texts(model: Model, text: str | list[str]) -> list[str]:
    written = [text] if isinstance(text, str) else text
    is_list = isinstance(written, list | tuple) and len(written) > 0
    if not is_list or not all(isinstance(each, str) and each.strip() for each in written):
        raise AnalysisError(f'Give the coefficients as text, such as "{flat_names(model)[-1]} = 0"; got {text!r}.')
    return list(written)


def read_constraints(model: Model, text: str | list[str]) -> Constraints:
    """The constraints in one text or several."""
    written = _as_texts(model, text)
    column_names = list(model.design.coding.names)
    texts = [_reordered(column_names, respelt(model.design, each)) for each in written]

    each_outcome = bool(model.equations) and _uses_only(column_names, texts)
    names = column_names if each_outcome else flat_names(model)
    rows, constants = linear_constraints(names, texts)
    if not (np.isfinite(rows).all() and np.isfinite(constants).all()):
        raise AnalysisError(
            f"The constraint {text!r} holds a number that is not finite.", "Check it for a division by 0."
        )
    labels = written
    if len(labels) != len(rows):  # One text held several constraints.
        labels = [_as_text(names, row, constant) for row, constant in zip(rows, constants)]
    if not each_outcome:
        return Constraints(of_coefficients(model, rows), constants, pd.Index(labels, name="contrast"), False)
    outcomes = model.equations
    index = labelled([(outcome, label) for outcome in outcomes for label in labels], ["outcome", "contrast"])
    return Constraints(np.kron(np.eye(len(outcomes)), rows), np.tile(constants, len(outcomes)), index, True)


def _uses_only(names: list[str], texts: list[str]) -> bool:
    try:
        linear_constraints(names, texts)
    except AnalysisError:
        return False
    return True


def _as_text(names: list[str], row: Array, constant: float) -> str:
    """One constraint as text.

    >>> _as_text(["a", "b", "c"], np.array([1, 0, -2.0]), 3)
    'a - 2 * c = 3'
    """
    parts = []
    for place in np.flatnonzero(row):
        sign = "-" if row[place] < 0 else "+"
        size = abs(row[place])
        parts.append(f"{sign} {names[place]}" if size == 1 else f"{sign} {size:g} * {names[place]}")
    left_side = " ".join(parts).removeprefix("+ ")
    return f"{left_side} = {constant:g}" if constant else left_side
