"""A paper's Table 2: each variable's crude and adjusted association with the outcome, whatever its coding."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.effects.conditional import columns_at, crude_fit
from analysis.effects.standardisation.averages import equations_of, in_each_equation
from analysis.effects.variable_choice import Quartiles, partners, settable, value_of, values_of, variables
from analysis.errors import AnalysisError
from analysis.families.base import MeanKind
from analysis.inference.linear_combinations import choose_interval, linear_estimates
from analysis.model.estimates import COLUMNS, labelled
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_PREVALENCE_CORRECTED
from analysis.model.totals import tally_cells
from analysis.rows.columns import level_text

_MOST_COMBINATIONS = 16  # of several partners' values; beyond it they are taken one at a time
_STRAIGHT = 1e-9  # second difference, against the first, that rounding can explain
_UNEVEN = np.array([0, 0.07, 0.31, 0.5, 0.83, 1])  # points across a range, at which a curve cannot look straight


@dataclass(frozen=True)
class Row:
    """What a row compares: `value` with `against`, or one `step` of a number, with its partners as in `where`."""

    variable: str
    label: Any
    kind: Literal["reference", "level", "step"]
    value: Any
    against: Any
    step: float | None
    where: dict[str, Any]

    def __deepcopy__(self, memo: Any) -> "Row":  # pandas copies a table's attrs in every operation on it
        return self


@question(serves=ALSO_PREVALENCE_CORRECTED)
def effects_table(
    model: Model,
    per: Mapping[str, float] | None = None,
    level: float = 0.95,
    *,
    variable: str | None = None,
    values: Any = None,
) -> pd.DataFrame:
    """Each variable's crude and adjusted effect on the link's natural scale, with `n` and `events`.

    The estimates are ratios under the logit and log links (`attrs["ratio"]`), and differences otherwise. The index is
    `(variable, level, model)`, after `outcome` where each outcome has its own coefficients; `model` is "crude" or
    "adjusted". Crude estimates come from the variable's own terms alone, on the same rows.

    - A factor has a row for each level. That of the reference has the estimate 1 or 0 and no error.
    - A number that enters in a straight line has the row "per 1"; `per={"age": 10}` gives "per 10".
    - A curve, such as a spline or a logarithm, has no one step: its quartiles are compared with the lowest.
    - A variable in an interaction has such rows for each level or quartile of its partner, as in "yes, sex = male".
      Where several partners have over 16 combinations, each is set in turn and the others are averaged over.

    `variable` keeps only its rows, and `values` then names the levels or numbers to compare with the first of them.
    `attrs["rows"]` holds a `Row` for each variable and level. Limits are Wald, or profile limits for a Firth fit.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> effects_table(fit("ill ~ smoke", table, counts="n")).loc[("smoke", 1, "crude"), ["estimate", "n"]].round(2)
    estimate     6.0
    n           50.0
    Name: (smoke, 1, crude), dtype: float64
    """
    steps, quartiles = _steps(model, per), Quartiles(model)
    ratio, rows, blocks = model.link.effect_scale.is_ratio, list[Row](), []
    if variable is None and values is not None:
        raise AnalysisError("values= needs variable=, to say whose values they are.")
    for name in [each.name for each in variables(model)] if variable is None else [variable]:
        chosen = settable(model, name)
        compared = _compared(model, chosen, values, quartiles)
        for others in _partner_sets(model, chosen, quartiles):
            own = list(_rows(chosen, *compared, others, steps.get(name, 1.0)))
            fits = (crude_fit(model, [chosen, *others]), model)
            found = np.stack([_estimates(each, chosen, own, others, level, ratio, quartiles) for each in fits], 2)
            counts = np.repeat(_counts(model, chosen, own, others)[:, :, None], 2, axis=2)
            rows += own
            blocks.append(np.concatenate([found, counts], axis=3))
    outcomes: list[tuple[Any, ...]] = [(each,) for each in equations_of(model)] or [()]
    labels = [
        (*each, row.variable, row.label, kind) for each in outcomes for row in rows for kind in ("crude", "adjusted")
    ]
    index = labelled(labels, [*["outcome"] * len(outcomes[0]), "variable", "level", "model"])
    cells = np.concatenate(blocks, axis=1) if blocks else np.empty(0)
    table = pd.DataFrame(cells.reshape(len(labels), len(COLUMNS) + 2), index, [*COLUMNS, "n", "events"])
    table.attrs.update(rows=tuple(rows), ratio=ratio, interval=choose_interval(model, None))
    return table


def _steps(model: Model, per: Any) -> dict[str, float]:
    if not isinstance(per, Mapping | None):
        raise AnalysisError('per= takes a step for each number, such as per={"age": 10}.')
    steps = {}
    for name, step in (per or {}).items():
        if (variable := settable(model, name)).levels:
            raise AnalysisError(f"per= names {name!r}, which has levels and so no unit. Name only numbers.")
        steps[name] = value_of(variable, step, "per=")
        if steps[name] <= 0:
            raise AnalysisError(f"per= gives {step!r} for {name!r}. A step must be above 0.")
    return steps


def _partner_sets(model: Model, variable: Variable, quartiles: Quartiles) -> list[dict[Variable, Sequence[Any]]]:
    others = (settable(model, name) for name in partners(model, variable.name))
    values: dict[Variable, Sequence[Any]] = {other: other.levels or quartiles.of(other) for other in others}
    if math.prod(map(len, values.values())) <= _MOST_COMBINATIONS:
        return [values]
    return [{other: each} for other, each in values.items()]


def _is_straight(model: Model, variable: Variable, quartiles: Quartiles) -> bool:
    """Whether each unit of a number moves the columns by the same amount."""
    factors = model.design.factors
    if len(variable.factors) == 1 and (variable.derived or factors[variable.factors[0]].expression.column):
        return True
    low, high = quartiles.range(variable)
    columns = columns_at(model, {variable: np.minimum(low + _UNEVEN * (high - low), high).tolist()})
    moves = columns - columns[0]
    return bool((np.abs(moves - _UNEVEN[:, None] * moves[-1]) <= _STRAIGHT * np.abs(columns).max(axis=0)).all())


def _compared(model: Model, variable: Variable, values: Any, quartiles: Quartiles) -> tuple[Sequence[Any], Any]:
    """The values that get a row, and their reference; none for a number that has one step."""
    if values is None and variable.levels:
        return variable.levels, variable.reference
    if values is None and _is_straight(model, variable, quartiles):
        return (), None
    values = quartiles.of(variable) if values is None else values_of(model, variable, values, least=2)
    return values, values[0]


def _rows(
    variable: Variable, values: Sequence[Any], against: Any, others: Mapping[Variable, Sequence[Any]], step: float
) -> Iterator[Row]:
    for combination in itertools.product(*others.values()):
        where = {other.name: value for other, value in zip(others, combination)}
        tail = "".join(f", {name} = {level_text(value)}" for name, value in where.items())
        if not values:
            yield Row(variable.name, f"per {level_text(step)}{tail}", "step", None, None, step, where)
        for value in values:
            label = value if variable.levels and not tail else level_text(value) + tail
            yield Row(variable.name, label, "reference" if value == against else "level", value, against, None, where)


def _estimates(
    model: Model,
    variable: Variable,
    rows: Sequence[Row],
    others: Mapping[Variable, Any],
    level: float,
    ratio: bool,
    quartiles: Quartiles,
) -> Array:
    """The standard columns, as (equations, rows, columns)."""
    compared = [row for row in rows if row.kind != "reference"]
    ends, scale = [[row.value for row in compared], [row.against for row in compared]], 1.0
    if compared and compared[0].step:  # measured across the range of the data, where every term has a value
        low, high = quartiles.range(variable)
        high = high if high > low else low + 1
        ends, scale = [[high] * len(compared), [low] * len(compared)], compared[0].step / (high - low)
    setting = {other: [row.where[other.name] for row in compared] * 2 for other in others}
    result = np.full((len(equations_of(model)) or 1, len(rows), len(COLUMNS)), np.nan)
    result[..., 0] = float(ratio)
    if compared:
        upper, lower = np.split(columns_at(model, {variable: ends[0] + ends[1]} | setting), 2)
        functions = in_each_equation(model, (upper - lower)[None] * scale).reshape(len(result) * len(compared), -1)
        table = linear_estimates(model, functions, pd.RangeIndex(len(functions)), level, ratio=ratio).table()
        result[:, [row.kind != "reference" for row in rows]] = table.to_numpy().reshape(len(result), len(compared), -1)
    return result


def _counts(model: Model, variable: Variable, rows: Sequence[Row], others: Mapping[Variable, Any]) -> Array:
    """The subjects and events in each row's cell of the factors, as (equations, rows, 2)."""
    factors = [each for each in (variable, *others) if each.levels]
    cells = np.append(model.totals.subjects, model.totals.outcomes)[:, None].repeat(len(rows), axis=1)
    if factors:
        codes: list[Any] = [slice(None)]
        for each in factors:
            position = {level: code for code, level in enumerate(each.levels)}
            codes.append([position[row.where.get(each.name, row.value)] for row in rows])
        cells = tally_cells(model.design, model.outcome, tuple(each.name for each in factors))[tuple(codes)]
    events = (
        cells[1:2]
        if model.outcome.is_binary or model.family.mean_kind is MeanKind.COUNT
        else np.full((1, len(rows)), np.nan)
    )
    if equations := equations_of(model):
        events = cells[[1 + model.outcome.levels.index(each) for each in equations]]
    return np.stack([np.broadcast_to(cells[0], events.shape), events], axis=2).round(6)
