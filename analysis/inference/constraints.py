"""Linear functions of the coefficients, from text in patsy's constraint syntax."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.formula.parser import linear_constraints
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.rows.columns import level_text


@dataclass(frozen=True, eq=False)
class Constraints:
    """`functions`·β = `constants`, on the flattened β. `each_outcome`: they were repeated for every outcome."""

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
    functions[:, model.places] = rows
    return functions


def respelt(design: Design, text: str) -> str:
    """The text with each factor spaced and quoted as patsy prints it: `I(x**2)` becomes `I(x ** 2)`."""
    for code in design.factors:
        if " " in code or "'" in code or '"' in code:
            tokens = re.findall(r"""'[^']*'|"[^"]*"|\w+|\S""", code)
            patterns = (
                f"""['"]{re.escape(each[1:-1])}['"]""" if each[0] in "'\"" else re.escape(each) for each in tokens
            )
            text = re.sub(r"\s*".join(patterns), code.replace("\\", r"\\"), text)
    return text


def read_constraints(model: Model, text: str | list[str]) -> Constraints:
    texts = [text] if isinstance(text, str) else text
    if (
        not isinstance(texts, list | tuple)
        or not texts
        or not all(isinstance(each, str) and each.strip() for each in texts)
    ):
        raise AnalysisError(f'Give the coefficients as text, such as "{flat_names(model)[-1]} = 0"; got {text!r}.')
    written, texts = texts, [respelt(model.design, each) for each in texts]
    names, repeated = flat_names(model), model.labels.nlevels > 1
    if repeated:
        try:
            rows, constants = linear_constraints(list(model.design.coding.names), texts)
            names = list(model.design.coding.names)
        except AnalysisError:
            repeated = False
    if not repeated:
        rows, constants = linear_constraints(names, texts)
    if not (np.isfinite(rows).all() and np.isfinite(constants).all()):
        raise AnalysisError(f"The constraint {text!r} holds a number that is not finite. Check it for a division by 0.")
    labels = list(written) if len(texts) == len(rows) else [_written(names, *each) for each in zip(rows, constants)]
    if not repeated:
        return Constraints(of_coefficients(model, rows), constants, pd.Index(labels, name="contrast"), False)
    outcomes = model.equations
    index = labelled([(outcome, label) for outcome in outcomes for label in labels], ["outcome", "contrast"])
    return Constraints(np.kron(np.eye(len(outcomes)), rows), np.tile(constants, len(outcomes)), index, True)


def _written(names: list[str], row: Array, constant: float) -> str:
    """One constraint as text.

    >>> _written(["a", "b", "c"], np.array([1, 0, -2.0]), 3)
    'a - 2 * c = 3'
    """
    parts = [
        f"{'-' if row[j] < 0 else '+'} {'' if abs(row[j]) == 1 else f'{abs(row[j]):g} * '}{names[j]}"
        for j in np.flatnonzero(row)
    ]
    return " ".join(parts).removeprefix("+ ") + (f" = {constant:g}" if constant else "")
