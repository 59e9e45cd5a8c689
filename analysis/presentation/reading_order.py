"""Tables of effects, arranged as a reader goes through them. A report's tables, figures and summary all read these."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from analysis import effects
from analysis.arrays import Array
from analysis.effects import Row
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.presentation.formats import Style, is_estimable
from analysis.presentation.labels import Words
from analysis.rows.summaries import level_counts

MOST_LEVELS = 20  # of a factor with more, a reader is shown only the commonest
COMMONEST = 12
_MOST_REFERENCES = 3  # tried in place of one that is separated

Estimate = Mapping[str, float]  # a row of a table of estimates


def shown_levels(model: Model, name: str) -> tuple[Any, ...]:
    """A variable's levels; of very many, the reference and the commonest, in their own order."""
    variable = model.design.variable(name)
    if len(variable.levels) <= MOST_LEVELS:
        return variable.levels
    sizes = level_counts(model.design.distinct, variable.values)
    kept = sorted(variable.levels, key=lambda level: (level != variable.reference, -sizes.get(level, 0)))[:COMMONEST]
    return tuple(level for level in variable.levels if level in kept)


def records(table: pd.DataFrame, *shape: int) -> Array:
    """A table's rows, in an array with an axis for each level of its index."""
    rows = [dict(zip(table.columns, row)) for row in table.to_numpy(float).tolist()]
    return np.array(rows, dtype=object).reshape(shape)


def outcomes_of(model: Model) -> Sequence[Any]:
    """The outcomes that have a probability each, or one None."""
    return model.outcome.levels if model.outcome.is_multiclass else [None]


def steps(model: Model, per: Mapping[str, float] | None) -> dict[str, Any]:
    """The user's step for each number, or a round one."""
    if not isinstance(per, Mapping | None):
        raise AnalysisError("per= takes a step for each number, such as per={'age': 10}.")
    numbers = (each.name for each in effects.variables(model) if each.kind == "number")
    return {name: effects.round_step(model, name) for name in numbers if name not in (per or {})} | dict(per or {})


@dataclass(frozen=True, eq=False)
class Line:
    """One comparison. `crude` belongs to the effects table, and the standardised `mean` to marginal effects."""

    row: Row
    adjusted: Estimate
    crude: Estimate | None = None
    mean: Estimate | None = None

    @property
    def is_reference(self) -> bool:
        return self.row.kind == "reference"

    def label(self, words: Words) -> str:
        row = self.row
        if not row.step:
            return words.level(row.variable, row.value)
        unit = "" if words.units(row.variable) else " unit" if row.step == 1 else " units"
        return f"per {words.level(row.variable, row.step)}{unit}"


@dataclass(frozen=True, eq=False)
class Block:
    """The lines of one variable, for one outcome and one setting of its partners; and how many are `hidden`.

    A `second` block compares the levels again, because their reference is separated.
    """

    outcome: Any
    lines: tuple[Line, ...]
    hidden: int = 0
    second: bool = False

    @property
    def compared(self) -> list[Line]:
        return [line for line in self.lines if not line.is_reference]

    @property
    def variable(self) -> str:
        return self.lines[0].row.variable

    @property
    def where(self) -> dict[str, Any]:
        return self.lines[0].row.where

    @property
    def is_step(self) -> bool:
        return self.lines[0].row.kind == "step"

    def qualifier(self, words: Words) -> str:
        """What follows the variable's name: ", per 10 years, where sex = male"."""
        step = f", {self.lines[0].label(words)}" if self.is_step else ""
        step += f", against {self.lines[0].label(words)}" if self.second else ""
        return f"{step}, where {words.settings(self.where)}" if self.where else step


def link_blocks(model: Model, table: pd.DataFrame) -> list[Block]:
    """The blocks of an `effects_table`. Where a reference is separated, its other levels are compared as well."""
    style: Style = "ratio" if table.attrs["ratio"] else "number"

    def has_estimate(block: Block) -> bool:
        return any(is_estimable(line.adjusted["estimate"], style) for line in block.compared)

    @cache
    def among(variable: str, values: tuple[Any, ...]) -> list[Block]:
        return _blocks(model, effects.effects_table(model, variable=variable, values=values))

    def second(block: Block) -> Iterator[Block]:
        values = [line.row.value for line in block.compared]
        mixed = [line.row.value for line in block.compared if line.adjusted["events"] not in (0, line.adjusted["n"])]
        for reference in mixed[:_MOST_REFERENCES]:
            for other in among(block.variable, tuple(sorted(values, key=lambda value: value != reference))):
                if (other.outcome, other.where) == (block.outcome, block.where) and has_estimate(other):
                    yield replace(other, second=True)
                    return

    blocks = []
    for block in _blocks(model, table):
        stranded = model.maximum.separation is not None and len(block.lines) > 2 and not has_estimate(block)
        blocks += [block, *(second(block) if stranded else ())]
    return blocks


def _blocks(model: Model, table: pd.DataFrame) -> list[Block]:
    rows: Sequence[Row] = table.attrs["rows"]
    outcomes = model.equations if table.index.names[0] == "outcome" else [None]
    kept = {name: shown_levels(model, name) for name in {name for row in rows for name in (row.variable, *row.where)}}

    def is_shown(name: str, value: Any) -> bool:
        return not kept[name] or value in kept[name]

    blocks = []
    for outcome, found in zip(outcomes, records(table, len(outcomes), len(rows), 2)):
        lines = [Line(row, adjusted, crude) for row, (crude, adjusted) in zip(rows, found)]
        for (name, where), group in itertools.groupby(lines, lambda line: (line.row.variable, line.row.where)):
            if all(is_shown(*each) for each in where.items()):
                every = list(group)
                some = [line for line in every if len(every) <= MOST_LEVELS or is_shown(name, line.row.value)]
                blocks.append(Block(outcome, tuple(some), len(every) - len(some)))
    return blocks


def marginal_blocks(model: Model, per: Mapping[str, Any]) -> list[Block]:
    """Average marginal effects, per step of each number, with the standardised mean of each level."""
    outcomes = outcomes_of(model)
    found = records(effects.marginal_effects(model), len(outcomes), -1)
    by_variable, start = [], 0
    for variable in effects.variables(model):
        size = max(len(variable.levels) - 1, 1)
        own, start = found[:, start : start + size], start + size
        if variable.levels:
            by_variable.append(list(_level_blocks(model, variable.name, own)))
            continue
        step = float(per[variable.name])
        row = Row(variable.name, "slope", "step", None, None, step, {})
        by_variable.append([Block(each, (Line(row, _times(slope, step)),)) for each, (slope,) in zip(outcomes, own)])
    return [block for blocks in zip(*by_variable) for block in blocks]


def _times(slope: Estimate, step: float) -> Estimate:
    return {**slope, **{key: slope[key] * step for key in ("estimate", "std_error", "conf_low", "conf_high")}}


def _level_blocks(model: Model, name: str, differences: Array) -> Iterator[Block]:
    variable, kept = model.design.variables[name], shown_levels(model, name)
    others = [level for level in variable.levels if level != variable.reference]
    means = records(effects.level_means(model, name, values=kept), -1, len(kept))
    for outcome, own, mean in zip(outcomes_of(model), differences, means):
        difference, lines = dict(zip(others, own)), []
        for level, each in zip(kept, mean):
            row = Row(name, level, "level" if level in difference else "reference", level, variable.reference, None, {})
            lines.append(Line(row, difference.get(level, {"estimate": 0.0, "p_value": math.nan}), mean=each))
        yield Block(outcome, tuple(lines), len(variable.levels) - len(kept))


@dataclass(frozen=True, eq=False)
class Means:
    """`level_means` as `estimates[group, outcome, value]`. The first value is the reference."""

    variable: str
    by: str | None
    groups: Sequence[Any]
    values: Sequence[Any]
    estimates: Array

    @classmethod
    def of(cls, model: Model, variable: str, by: str | None = None, values: Any = None) -> "Means":
        if values is None and (levels := shown_levels(model, variable)):
            values = sorted(levels, key=lambda level: level != model.design.variables[variable].reference)
        table = effects.level_means(model, variable, by, values)
        values, groups = table.attrs["values"], [None] if by is None else list(table.index.unique(0))
        return cls(variable, by, groups, values, records(table, len(groups), len(outcomes_of(model)), len(values)))

    def shown_groups(self, model: Model) -> list[int]:
        kept = shown_levels(model, self.by) if self.by else ()
        return [place for place, group in enumerate(self.groups) if not kept or group in kept]

    def heading(self, words: Words, group: int, outcome: int) -> str:
        """What sets some of the means apart from the others; nothing where there are no others."""
        parts = [words.setting(self.by, self.groups[group])] if self.by else []
        if words.model.outcome.is_multiclass:
            parts.append(words.setting(words.model.outcome.name, words.model.outcome.levels[outcome]))
        return ": ".join(parts)
