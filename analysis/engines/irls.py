"""The hand-written engine: Newton's method, then the exact treatment of a maximum at infinity or on a boundary."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.rank import dense_rank
from analysis.engines.boundary import follow_barrier, interior_point, maximise_within, touches_edge
from analysis.engines.cholesky import invert
from analysis.engines.maximum import Boundary, Maximum
from analysis.engines.newton import LIKELIHOOD_ONLY, State
from analysis.engines.problem import Problem
from analysis.engines.separation.detection import find_separation, ruled_out
from analysis.errors import AnalysisError
from analysis.families.poisson import Poisson

_ROUGH = 1e-2  # a pilot fit need only come nearer than its own sampling error


@dataclass(frozen=True, eq=False)
class Solution:
    """A maximum, or under separation the finite part of the limit, with its `separation`.

    `inverse` is the inverse information, and zero along directions that diverge or are pinned by the `edge`.
    `value` includes the penalty, and `loglik` does not; both leave out the family's constant.
    """

    theta: Array
    inverse: Array
    value: float
    loglik: float
    maximum: Maximum
    engine: str = "irls"


def can_diverge(problem: Problem) -> bool:
    penalised = problem.target.firth or problem.target.ridge
    return not penalised and problem.family.can_separate


def movable(problem: Problem, edge: Array | None) -> Array:
    """A row for each direction that neither diverges nor leaves the edge."""
    span = np.eye(problem.size)[problem.free]
    return span if edge is None else dense_rank(edge @ span.T).null @ span


def make_solution(problem: Problem, theta: Array, state: State, converged: bool, edge: Array | None = None) -> Solution:
    """Wrap up a maximum. Standard errors use the expected information of a GLM, with a ridge but not Firth's term."""
    information, loglik, family, separation = (
        state.information[0],
        state.loglik[0],
        problem.family,
        problem.likelihood.separation,
    )
    if problem.target.firth or family.standard_errors_need_expected:
        expected = problem.log_likelihood(theta[None], expected=True)
        information = (
            expected.information[0] if problem.ridge_matrix is None else expected.information[0] + problem.ridge_matrix
        )
        loglik = expected.loglik[0]
    if separation is None and edge is None:
        inverse = invert(information)
    else:
        span = movable(problem, edge)
        inverse = span.T @ invert(span @ information @ span.T) @ span
    converged = converged and not np.isnan(inverse[:1]).any()
    maximum = Maximum(converged, separation, None if edge is None else _boundary(problem, edge))
    return Solution(theta, inverse, float(state.value[0]), float(loglik), maximum)


def _boundary(problem: Problem, edge: Array) -> Boundary:
    span = movable(problem, edge)
    span = span / (np.abs(span) @ problem.scale)[:, None]
    return Boundary(edge, np.random.default_rng(0).uniform(1, 2, len(span)) @ span, problem.scale)


def is_ordinary(problem: Problem, solution: Solution, decrement: Array) -> bool:
    """Whether a solution is a maximum that is certainly finite and off the boundary."""
    if problem.family.is_bounded and touches_edge(problem, solution.theta):
        return False
    variances = solution.inverse.diagonal()[None]
    return solution.maximum.converged and (
        not can_diverge(problem) or bool(ruled_out(problem, decrement, variances)[0])
    )


def _first_guess(problem: Problem) -> Array:
    if problem.pilot is None or problem.family.is_bounded or problem.family.is_least_squares:
        return problem.start
    run = replace(problem, matrix=problem.pilot).maximise(problem.start, tolerance=_ROUGH)
    # A rare level may be separated in the pilot alone, and would then be a poor start.
    settled = run.converged[0] and (np.abs(run.step[0]) * problem.scale < 0.3).all()
    return run.best[0] if settled and run.evaluations <= 8 else problem.start


def solve(problem: Problem, start: Array | None = None) -> Solution:
    bounded = problem.family.is_bounded
    theta = _first_guess(problem) if start is None or bounded else start
    run = problem.maximise(theta, stop_if_diverging=bounded or can_diverge(problem))
    if run.converged[0]:
        solution = make_solution(problem, run.best[0], run.state, True)
        if is_ordinary(problem, solution, run.decrement):
            return solution
    if bounded:
        return _solve_bounded(problem)
    if not np.isfinite(run.state.value[0]):
        if theta is not problem.start:
            return solve(replace(problem, pilot=None))
        raise AnalysisError(
            "The likelihood cannot be computed: the outcome or the offset is too large. Rescale the outcome, and "
            "give an offset on the scale of the link, such as the logarithm of the exposure."
        )
    if can_diverge(problem):
        problem = problem.with_likelihood(separation=find_separation(problem, run.theta[0], run.step[0]))
    run = problem.maximise(run.theta[0])
    return make_solution(problem, run.best[0], run.state, bool(run.converged[0]))


def _feasible_start(problem: Problem) -> Array:
    start = interior_point(problem, problem.start)
    if start is None:
        raise AnalysisError(
            f"No coefficients keep every fitted probability inside (0, 1) under the {problem.family.link.name} link. "
            "Give the model an intercept, check the offset, or use the logit link."
        )
    return start


def _solve_bounded(problem: Problem) -> Solution:
    start = _feasible_start(problem)
    if can_diverge(problem):  # only a risk that goes to 0 can diverge, exactly as a Poisson mean does
        problem = problem.with_likelihood(
            separation=solve(problem.with_likelihood(family=Poisson())).maximum.separation
        )
    theta, edge, converged = maximise_within(problem, start)
    return make_solution(problem, theta, problem.objective(theta[None]), converged, edge)


def supremum(problem: Problem, start: Array | None = None, constraints: Array | None = None) -> float:
    """The least upper bound of the objective, with `constraints`·θ kept as it is at `start`; −∞ if nothing is feasible.

    A separated likelihood needs no special care here: Newton's method walks along the cone until the gain is spent.
    """
    theta = problem.start if start is None else start
    run = problem.maximise(
        theta,
        tolerance=LIKELIHOOD_ONLY,
        constraints=None if constraints is None else constraints[None],
        stop_if_diverging=problem.family.is_bounded,
    )
    if run.converged[0]:
        return float(run.value[0])
    if not problem.family.is_bounded:
        return supremum(problem) if constraints is None and start is not None else float("nan")
    inside = interior_point(problem, theta if constraints is not None else problem.start, constraints)
    if inside is None:
        return -np.inf
    return float(problem.objective(follow_barrier(problem, inside, constraints).theta).value[0])
