"""How a factor's levels are compared: patsy's coding schemes as plain values, checked against the levels in use.

patsy's own contrast objects refuse pickling. It accepts a function that makes one, so that is what these values are.
"""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import patsy

from analysis.arrays import Array
from analysis.errors import AnalysisError, warn
from analysis.messages import Message, listing
from analysis.rows.columns import level_text


@dataclass(frozen=True, eq=False)
class Scheme:
    """One of patsy's schemes, by `name`. `level` is the one that Treatment or Sum leaves out; `scores` are Poly's."""

    name: str
    level: Any = None
    scores: Any = None

    @property
    def reference(self) -> Any:
        return self.level if self.name == "Treatment" else None

    def __call__(self) -> Any:
        arguments = [each for each in (self.level, self.scores) if each is not None]
        return getattr(patsy, self.name)(*arguments)


@dataclass(frozen=True, eq=False)
class NamedContrast:
    """A patsy `ContrastMatrix`: a row for each level, and a suffix to name each column."""

    matrix: Array
    suffixes: list[str]

    def __call__(self) -> Any:
        return patsy.ContrastMatrix(self.matrix, self.suffixes)


_PATSYS_SCHEMES = (patsy.Treatment, patsy.Sum, patsy.Poly, patsy.Helmert, patsy.Diff)


def plain_contrast(contrast: Any) -> Any:
    """The second argument of `C` as a `Scheme`, a `NamedContrast` or a matrix. A scheme of the user's own stays."""
    if isinstance(contrast, type) and contrast in _PATSYS_SCHEMES:
        return Scheme(contrast.__name__)
    if type(contrast) in _PATSYS_SCHEMES:
        level = getattr(contrast, "reference", getattr(contrast, "omit", None))
        return Scheme(type(contrast).__name__, level, getattr(contrast, "scores", None))
    if isinstance(contrast, patsy.ContrastMatrix):
        return NamedContrast(np.array(contrast.matrix, dtype=float), list(contrast.column_suffixes))
    if isinstance(contrast, np.ndarray | pd.DataFrame | list | tuple):
        return np.array(contrast, dtype=float)
    if isinstance(contrast, str | numbers.Number):
        raise TypeError(f"{contrast!r} is no coding scheme. For a reference level, write C(x, Treatment({contrast!r}))")
    return contrast


def fit_to_levels(contrast: Any, code: str, levels: tuple[Any, ...], declared: Sequence[Any]) -> Any:
    """The contrast of the term `code` for the `levels` in use, which may be only some of those `declared`."""
    if isinstance(contrast, Scheme) and contrast.level is not None:
        return replace(contrast, level=_named_level(contrast.level, code, levels))
    if isinstance(contrast, NamedContrast):
        return replace(contrast, matrix=fit_to_levels(contrast.matrix, code, levels, declared))
    if not isinstance(contrast, np.ndarray):
        return contrast
    if contrast.ndim == 2 and len(contrast) == len(declared):
        return contrast[[list(declared).index(level) for level in levels]]
    if contrast.ndim != 2 or len(contrast) != len(levels):
        raise AnalysisError(f"The contrast matrix of {code} needs one row for each of {listing(levels)}.")
    return contrast


def _named_level(value: Any, code: str, levels: tuple[Any, ...]) -> Any:
    """The level that `Treatment(value)` means: the one equal to it, or spelt like it, or else at that position."""
    if value in levels:
        return levels[levels.index(value)]
    spelt_alike = [level for level in levels if _plain_spelling(level) == _plain_spelling(value)]
    if len(spelt_alike) == 1:
        return spelt_alike[0]
    if isinstance(value, int) and -len(levels) <= value < len(levels):
        # Among levels that hold digits, such as "1_low" or "ward 2", a number is more likely a slip than a position.
        has_digits = any(character.isdigit() for level in levels for character in str(level))
        if value < 0 or not has_digits:
            return levels[value]
    raise AnalysisError(
        f"The term {code} names {value!r}, but the levels in the rows used are {listing(levels)}.",
        "Name one of them, as it is written here.",
    )


def _plain_spelling(level: Any) -> str:
    """One text for 2, 2.0, "2" and "02"."""
    try:
        return level_text(float(str(level)))
    except ValueError:
        return str(level)


def with_reference(contrast: Any, code: str, reference: Any) -> Scheme:
    """Treatment coding against the level that the option `reference` names, unless the term says otherwise."""
    is_treatment = isinstance(contrast, Scheme) and contrast.name == "Treatment"
    if contrast is None or (is_treatment and contrast.level in (None, reference)):
        return Scheme("Treatment", reference)
    raise AnalysisError(
        Message("{reference=} and the term {code} each set its coding.", code=code), "Keep one of them."
    )


def check_order_is_meant(contrast: Any, code: str, levels: tuple[Any, ...]) -> None:
    """Refuse a trend or successive differences over text that is merely in alphabetical order.

    Helmert's scheme is also used for levels that have no order, so it gets a warning.
    """
    if not isinstance(contrast, Scheme) or contrast.name not in ("Poly", "Diff", "Helmert"):
        return
    is_alphabetical = all(isinstance(level, str) for level in levels) and list(levels) == sorted(levels)
    if not is_alphabetical or _are_numbered(levels):
        return
    cause = (
        f"The term {code} depends on the order of its levels, and they are in alphabetical order: {listing(levels)}."
    )
    remedy = f"List them from low to high, as in C(x, {contrast.name}, levels=['low', 'medium', 'high'])."
    if contrast.name != "Helmert":
        raise AnalysisError(cause, remedy)
    warn(f"{cause} {remedy}")


def _are_numbered(labels: tuple[str, ...]) -> bool:
    """Whether sorted labels show their own order: a, b, c, or rising numbers in the same place, as in "1_low"."""
    if all(len(label) == 1 for label in labels) and all(ord(b) - ord(a) == 1 for a, b in pairwise(labels)):
        return True
    found = [re.match(r"(\D*)(\d+(?:\.\d+)?)(.*)", label) for label in labels]
    parts = [each.groups() for each in found if each is not None]
    if len(parts) < len(labels) or len({prefix for prefix, _, _ in parts}) > 1:
        return False
    values = [float(number) for _, number, _ in parts]
    # "1 year" sorts before "6 months". So unless the numbers simply count, they must all have the same unit.
    are_counting = all(later - earlier == 1 for earlier, later in pairwise(values))
    units = {"".join(filter(str.isalpha, suffix)).removesuffix("s") for _, _, suffix in parts}
    return are_counting or (len(units) == 1 and all(earlier < later for earlier, later in pairwise(values)))
