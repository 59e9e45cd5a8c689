"""The fits to the package's own imputations, each rebuilt when it is wanted.

Only one design is stored, and for each imputation its donors and its maximum. So memory grows with the imputations by
little more than the imputed cells, and knots, centres and levels cannot differ between them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.model_design import Design, evaluate_factors
from analysis.engines.irls import Solution
from analysis.engines.problem import Problem, Target
from analysis.families.base import Family
from analysis.imputation.gaps import Donors, filled
from analysis.model.model import FittedModel
from analysis.model.options import Options
from analysis.model.outcome import Outcome
from analysis.model.pooling.assembly import Choice
from analysis.model.pooling.pooled_model import Imputations
from analysis.model.refitting import make_fit, problem_for, solve
from analysis.model.totals import Totals
from analysis.rows.columns import Coded, Values
from analysis.rows.summaries import tally
from analysis.rows.table import Local


@dataclass(frozen=True, eq=False)
class Template:
    """What all imputations share. The `design` has the rows of the user's table at the positions `analysed`."""

    options: Options
    outcome: Outcome
    totals: Totals
    design: Design
    target: Target
    analysed: Array

    def completed(self, donors: Donors) -> Design:
        """The design of one imputation."""
        design = self.design
        assert design.imputed is not None
        (rows,) = design.rows.parts
        variables = dict(rows.variables)
        for name, cells in design.imputed.items():
            # The analysed rows come first among the recipients, and they hold all the donors.
            sources = np.searchsorted(self.analysed, donors[name][: len(cells)])
            variables[name] = _with_cells(variables[name], cells, sources)
        changed = {
            code: factor
            for code, factor in design.factors.items()
            if design.imputed.keys() & factor.expression.variables
        }
        values = evaluate_factors(changed, variables)
        rows = replace(rows, variables=variables, factors=rows.factors | values)
        factors = {code: _with_sizes(factor, values[code], rows.subjects) for code, factor in changed.items()}
        return replace(design, factors=design.factors | factors).with_rows(Local([rows]))

    def fit(self, donors: Donors, start: Array | None) -> FittedModel:
        """The fit to one imputation. `start` holds coefficients that are near its own, as a flattened β."""
        design = self.completed(donors)
        problem = problem_for(design, self.target)
        engine = "statsmodels" if self.options.engine == "statsmodels" else "irls"
        is_warm = start is not None and not len(problem.rank.aliased)
        problem, solution = solve(design, problem, engine, problem.basis.contract(start) if is_warm else None)  # type: ignore[arg-type]
        return self.make_fit(design, problem, solution)

    def make_fit(self, design: Design, problem: Problem, solution: Solution, like: Choice | None = None) -> FittedModel:
        return make_fit(self.options, self.outcome, self.totals, design, problem, solution, like)


def _with_cells(values: Values, cells: Array, sources: Array) -> Values:
    if isinstance(values, Coded):
        return replace(values, codes=_with_cells(values.codes, cells, sources))  # type: ignore[arg-type]
    values = values.copy()
    values[cells] = values[sources]
    return values


def _with_sizes(factor: Factor, codes: Array, subjects: Array) -> Factor:
    if not factor.is_categorical:
        return factor
    return replace(factor, level_sizes=dict(zip(factor.levels, tally(codes, subjects, len(factor.levels)).tolist())))


@dataclass(frozen=True, eq=False)
class Completion:
    """One imputation, and the maximum of its fit. The `family` holds any shape that was estimated with it."""

    donors: Donors
    solution: Solution
    family: Family


@dataclass(frozen=True, eq=False)
class Completions(Imputations):
    """`recipients` holds, for each column of the `incomplete` table, the rows that get a value."""

    template: Template
    completions: tuple[Completion, ...]
    choice: Choice
    incomplete: pd.DataFrame
    recipients: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.completions)

    def fit(self, number: int) -> FittedModel:
        completion = self.completions[number]
        design = self.template.completed(completion.donors)
        problem = problem_for(design, replace(self.template.target, family=completion.family))
        return self.template.make_fit(design, problem, completion.solution, like=self.choice)

    def table(self, number: int) -> pd.DataFrame:
        return filled(self.incomplete.copy(), self.recipients, self.completions[number].donors)
