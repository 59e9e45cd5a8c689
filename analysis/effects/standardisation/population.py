"""Whom an effect is averaged over: the rows of the fit, perhaps in groups, or one person at their means."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block, Dense
from analysis.design.matrix.layout import lay_out
from analysis.design.model_design import Design
from analysis.design.variables import Variable
from analysis.effects.arguments.variable_choice import measured
from analysis.effects.standardisation.counterfactuals import DERIVATIVE, Alter, Part, Setting, setting_of
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.rows.rows import Rows, ones
from analysis.rows.summaries import tally
from analysis.rows.table import CHUNK_ROWS, add_up, sample


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some rows, with the weight of each in the population. `fitted` says that they are as the fit saw them."""

    rows: Rows
    fitted: bool = False

    def block(self, part: Part, alter: Alter | None = None) -> Block:
        return part.layout.block(self.rows if alter is None else alter(self.rows))


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtMeans(RowBlock):
    """One row with each number at its mean. Its columns are averaged over the `shares` of each factor's levels."""

    design: Design
    shares: Sequence[tuple[Variable, Array]]

    def block(self, part: Part, alter: Alter | None = None) -> Block:
        columns = []
        for subterm in part.subterms:
            codes = {piece.factor.removeprefix(DERIVATIVE) for piece in subterm}
            mixed = {variable: each for variable, each in self.shares if codes & set(variable.factors)}
            cells = list(itertools.product(*(variable.levels for variable in mixed)))
            weights = np.prod(list(itertools.product(*mixed.values())), axis=1)
            setting = setting_of(self.design, dict(zip(mixed, zip(*cells))))
            rows = setting.apply(np.arange(len(cells)), self.rows[np.zeros(len(cells), np.intp)])
            columns.append(lay_out([subterm]).block(rows if alter is None else alter(rows)).tdot(weights[None])[0])
        return Dense(np.concatenate(columns)[:, None])


@dataclass(frozen=True, eq=False)
class Population:
    """The rows of a fit in each group of `by`, with the variables of `setting` set, or `at_means`."""

    model: Model
    by: Variable | None = None
    setting: Setting | None = None
    at_means: bool = False

    @property
    def groups(self) -> tuple[Any, ...]:
        """The levels of `by`, or one None."""
        return (None,) if self.by is None else self.by.levels

    @property
    def outcomes(self) -> tuple[Any, ...]:
        """The outcomes that have a probability each, or one None."""
        return tuple(self.model.outcome.levels) if self.model.outcome.is_multiclass else (None,)

    def average(self, function: Callable[[RowBlock], tuple[Array, ...]], chunk: int = CHUNK_ROWS) -> tuple[Array, ...]:
        """The weighted sums that `function` gives for at most `chunk` rows, as means with a first axis of groups."""
        if self.at_means:
            return tuple(map(np.array, zip(*map(function, self._at_means()))))
        by, setting, factors = self.by, self.setting, self.model.population_weights

        def of_chunk(rows: Rows) -> tuple[Array, ...]:
            row_block = RowBlock(rows, True) if setting is None else RowBlock(setting.apply(0, rows))
            return rows.weight.sum(), *function(row_block)

        def sums(rows: Rows) -> dict[int, Any]:
            groups = _groups(_reweighed(replace(rows, index=None), factors), by)
            return {group: add_up(map(of_chunk, part.chunks(chunk))) for group, part in groups}

        totals = self.model.design.distinct.total(sums, chunk * (1 if by is None else min(len(by.levels), 8)))
        means = ([each / weight for each in found] for _, (weight, *found) in sorted(totals.items()))
        return tuple(map(np.array, zip(*means)))

    def _at_means(self) -> Iterator[RowBlock]:
        design, variables = self.model.design, measured(self.model)

        def sums(row_block: RowBlock) -> tuple[Array, ...]:
            rows = row_block.rows
            offset = np.zeros(()) if rows.offset is None else rows.weight @ rows.offset
            return offset, *(
                tally(each.codes(rows), rows.weight, len(each.levels))
                if each.levels
                else rows.weight @ each.values(rows)
                for each in variables
            )

        one = replace(sample(design.distinct, 1)[:1], weight=ones(1))
        for offset, *means in zip(*replace(self, at_means=False).average(sums)):
            found = list(zip(variables, means))
            row = setting_of(design, {each: [mean] for each, mean in found if not each.levels}).apply(0, one)
            row = replace(row, offset=None if one.offset is None else np.array([offset]))
            yield _AtMeans(row, design=design, shares=[(each, shares) for each, shares in found if each.levels])

    def index(self, labels: Sequence[tuple[Any, ...]], names: Sequence[str], outcomes: Sequence[Any] = ()) -> Any:
        """The index of a table whose rows run over the groups, then the `outcomes` if any, then the labels."""
        outer: list[tuple[str, Sequence[Any]]] = [] if self.by is None else [(self.by.name, self.by.levels)]
        outer += [("outcome", outcomes)] if outcomes else []
        rows = [(*first, *label) for first in itertools.product(*(each for _, each in outer)) for label in labels]
        return labelled(rows, [*(name for name, _ in outer), *names])


def _groups(rows: Rows, by: Variable | None) -> Iterator[tuple[int, Rows]]:
    if by is None:
        yield 0, rows
        return
    codes = by.codes(rows)
    for group, positions in enumerate(np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))):
        if len(positions):
            yield group, rows[positions]


def _reweighed(rows: Rows, factors: tuple[float, float] | None) -> Rows:
    if factors is None:
        return rows
    case, control = factors
    return replace(rows, weight=rows.weight * (control + (case - control) * rows.y))
