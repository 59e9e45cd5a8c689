"""Which engine fits. statsmodels' answer is accepted only after our own score shows it to be a finite maximum."""

from dataclasses import replace

import numpy as np

from analysis.engines import irls
from analysis.engines.irls import Solution
from analysis.engines.problem import Problem
from analysis.engines.statsmodels import Arrays, has_model, needs_repeated_rows
from analysis.errors import AnalysisError
from analysis.messages import Message
from analysis.rows.rows import is_ones
from analysis.rows.table import Local, all_rows

SMALL_CELLS = 25_000  # rows × columns up to which statsmodels takes a few milliseconds
MOST_CELLS = 250_000_000  # a dense matrix of 2 GB, of which statsmodels makes several copies
MOST_REPEATED = 1_000_000  # subjects, for the models that take no weights; they then need about a minute
_AGREES = 1e-8  # decrement at statsmodels' answer: within 1e-4 standard errors of the maximum
# Near the edge of [0, 1] its scoring creeps, and standard errors change fast with the estimate.
_AGREES_IF_BOUNDED = 1e-14


def solve(problem: Problem, engine: str) -> Solution:
    if engine == "statsmodels" or (engine == "auto" and _suits_statsmodels(problem)):
        solution = _by_statsmodels(problem)
        if solution is not None:
            return solution
    return irls.solve(problem)


def solve_like(solution: Solution, problem: Problem) -> Solution | None:
    """statsmodels' fit of a smaller problem, if it gave this `solution` of the larger one and can give that too."""
    return _by_statsmodels(problem) if solution.engine == "statsmodels" and problem.size else None


def _suits_statsmodels(problem: Problem) -> bool:
    table, target = problem.matrix.table, problem.target
    ordinary = has_model(problem.family) and not problem.family.is_multiclass and not target.firth and not target.ridge
    small = problem.matrix.size * problem.size <= SMALL_CELLS
    return ordinary and small and isinstance(table, Local) and not table.partitioned


def _arrays(problem: Problem) -> Arrays:
    """The problem with dense columns of unit size, which statsmodels' absolute tolerances assume."""
    rows, family, used = (
        all_rows(problem.matrix.table, 'engine="statsmodels"'),
        problem.family,
        problem.likelihood.columns[0],
    )
    if not has_model(family):
        raise AnalysisError(
            f"statsmodels has no model of the {family.name} family under the {family.link.name} link.",
            Message('Use {engine="irls"} or "auto".'),
        )
    repeated = needs_repeated_rows(family)
    if repeated and (rows.weight % 1).any():
        raise AnalysisError(f'statsmodels\' {family.name} model ignores weights. Use engine="irls" or "auto".')
    if repeated and rows.weight.sum() > MOST_REPEATED:
        raise AnalysisError(
            f"statsmodels' {family.name} model needs a row for each subject, and the limit is {MOST_REPEATED:,}. "
            'Use engine="irls" or "auto".'
        )
    if (rows.weight.sum() if repeated else len(rows)) * len(used) > MOST_CELLS:
        raise AnalysisError(
            f'engine="statsmodels" needs a dense matrix, limited to {MOST_CELLS:,} cells. Use engine="irls" or "auto".'
        )
    picks = np.eye(problem.likelihood.width)[used] / problem.scale[: len(used), None]
    x = problem.matrix.layout.block(rows).dot(picks).T
    weight = None if is_ones(rows.weight) else rows.weight if repeated else rows.weight / rows.weight.mean()
    return Arrays(family, x, rows.y, weight, rows.offset)


def _by_statsmodels(problem: Problem) -> Solution | None:
    """None where statsmodels fails, or where the maximum is not an ordinary one."""
    arrays = _arrays(problem)
    try:
        theta = (
            arrays.coefficients(problem.start * problem.scale if problem.family.is_bounded else None) / problem.scale
        )
    except (ValueError, ArithmeticError, IndexError, np.linalg.LinAlgError):
        return None
    run = problem.maximise(theta, tolerance=np.inf)
    if (
        not run.decrement[0]
        < (_AGREES_IF_BOUNDED if problem.family.is_bounded else _AGREES) * problem.target.loglik_scale
    ):
        return None
    solution = irls.make_solution(problem, theta, run.state, True)
    return replace(solution, engine="statsmodels") if irls.is_ordinary(problem, solution, run.decrement) else None
