"""What happens to the columns of the design when some variables are set, or when one is nudged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.contrasts import Factor, Piece, Subterm, subterm_width
from analysis.design.matrix.layout import Layout, lay_out
from analysis.design.model_design import Design, evaluate_factors
from analysis.design.variables import Variable
from analysis.effects.standardisation.derivatives import differentiate
from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.model.model import Model
from analysis.rows.columns import Values, is_missing, level_text, repeat_like
from analysis.rows.rows import Rows, ones
from analysis.rows.summaries import moments

Alter = Callable[[Rows], Rows]

DERIVATIVE = "∂"  # before a factor's code, names its derivative


@dataclass(frozen=True, eq=False)
class Part:
    """Some subterms, and the `places` of their columns in the design."""

    subterms: tuple[Subterm, ...]
    places: Array

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.subterms)

    def add_to(self, all_columns: Array, own_columns: Array) -> None:
        """Add values for this part's columns to those for the whole design, along the last axis."""
        if len(np.unique(self.places)) == len(self.places):
            all_columns[..., self.places] += own_columns
        else:  # The product rule gives one column several summands.
            np.add.at(all_columns.T, self.places, own_columns.T)


def _placed(design: Design) -> Iterator[tuple[Subterm, range]]:
    start = 0
    for subterm in design.coding.subterms:
        yield subterm, range(start, start := start + subterm_width(subterm))


def _part(placed: Sequence[tuple[Subterm, range]]) -> Part:
    places = np.array([place for _, places in placed for place in places], np.intp)
    return Part(tuple(subterm for subterm, _ in placed), places)


def all_columns(design: Design) -> Part:
    return Part(design.coding.subterms, np.arange(len(design.coding.names)))


@dataclass(frozen=True, eq=False)
class Setting:
    """`size` scenarios, each of which gives some variables one value for everyone.

    `fixed` are the factors that those values settle. The `open` ones also use variables that are left as they are.
    """

    size: int
    variables: dict[str, Values]
    fixed: dict[str, Array]
    open: dict[str, Factor]

    def apply(self, scenario: Any, rows: Rows) -> Rows:
        """The rows under one scenario, or under an array that has a scenario for each row."""
        pick = np.full(len(rows), scenario)
        variables = rows.variables | {name: values[pick] for name, values in self.variables.items()}
        factors = {code: values[pick] for code, values in self.fixed.items()} | evaluate_factors(self.open, variables)
        return replace(rows, variables=variables, factors=rows.factors | factors)


def setting_of(design: Design, values: Mapping[Variable, Sequence[Any]]) -> Setting:
    columns = {
        variable.name: repeat_like(design.examples[variable.name], each)
        for variable, each in values.items()
        if not variable.derived
    }
    given = {}
    for variable, each in values.items():
        if variable.derived:
            position = {level: code for code, level in enumerate(variable.levels)}
            given[variable.name] = np.array([position[level] for level in each] if position else each)
    touched = {
        code: factor
        for code, factor in design.factors.items()
        if code not in given and columns.keys() & set(factor.expression.variables)
    }
    settled = {code: factor for code, factor in touched.items() if columns.keys() >= set(factor.expression.variables)}
    fixed = evaluate_factors(settled, columns)
    for code, found in fixed.items():
        if (undefined := found < 0 if settled[code].is_categorical else is_missing(found * 0.0)).any():
            at = (f"{each.name} = {level_text(values[each][int(undefined.argmax())])}" for each in values)
            raise AnalysisError(f"The term {code} has no value at {listing(at, quote=False)}. Choose other values.")
    size = len(next(iter(values.values()), [None]))
    return Setting(size, columns, fixed | given, {code: touched[code] for code in touched.keys() - settled.keys()})


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """The columns in `part` take new values in each scenario; for a `slope`, they are differentiated.

    Where those values are the same for everyone they are `constant`, (scenarios, columns). Otherwise each of `alters`
    gives rows the factors of one scenario. `unit` is a typical move of the variable whose slope is taken.
    """

    part: Part
    constant: Array | None
    alters: Sequence[Alter] = ()
    slope: bool = False
    unit: float = 1.0


def setting_change(design: Design, values: Mapping[Variable, Sequence[Any]]) -> Counterfactual:
    """One scenario for each position in the lists of values. With no variables, the rows as they are."""
    setting = setting_of(design, values)
    moved = setting.fixed.keys() | setting.open.keys()
    part = _part([pair for pair in _placed(design) if any(piece.factor in moved for piece in pair[0])])
    if any(piece.factor not in setting.fixed for subterm in part.subterms for piece in subterm):
        return Counterfactual(part, None, [partial(setting.apply, scenario) for scenario in range(setting.size)])
    columns = [_constant_columns(subterm, setting) for subterm in part.subterms]
    return Counterfactual(part, np.hstack([np.empty((setting.size, 0)), *columns]))


def _constant_columns(subterm: Subterm, setting: Setting) -> Array:
    columns = ones(setting.size)[:, None]
    for piece in subterm:
        values = setting.fixed[piece.factor]
        own = values.reshape(setting.size, -1) if piece.contrast is None else piece.contrast[values]
        columns = (own[:, :, None] * columns[:, None, :]).reshape(setting.size, -1)
    return columns


def slope_change(model: Model, variable: Variable) -> Counterfactual:
    """The derivative of the columns in a number, by the product rule. Groupings derived from it stay as they are."""
    design = model.design
    numeric = {code: design.factors[code] for code in variable.factors if not design.factors[code].is_categorical}
    curved = {code: each for code, each in numeric.items() if each.expression.column is None and not variable.derived}
    placed = []
    for subterm, places in _placed(design):
        for j, piece in enumerate(subterm):
            if piece.factor in numeric:
                derivative = [Piece(DERIVATIVE + piece.factor, piece.width)] if piece.factor in curved else []
                placed.append(((*subterm[:j], *derivative, *subterm[j + 1 :]), places))
    part = _part(placed)
    spread = moments(design.distinct, variable.values) if curved or model.aliased or model.maximum.separation else None
    unit = 1.0 if spread is None else float(np.sqrt(spread.variance) or abs(spread.mean) or 1.0)
    if not any(part.subterms):
        return Counterfactual(part, np.ones((1, len(part.places))), slope=True, unit=unit)

    def with_derivatives(rows: Rows) -> Rows:
        if spread is None:
            return rows
        found = {
            DERIVATIVE + code: differentiate(factor, rows.variables, variable.name, spread)
            for code, factor in curved.items()
        }
        return replace(rows, factors=rows.factors | found)

    return Counterfactual(part, None, [with_derivatives], slope=True, unit=unit)
