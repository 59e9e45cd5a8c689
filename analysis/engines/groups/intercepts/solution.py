"""The fit of a model with a random intercept, by whichever of the two likelihoods its family has."""

from dataclasses import dataclass

from analysis.engines.groups.intercepts.integrated import IntegratedTarget, RandomIntercept, solve_integrated
from analysis.engines.groups.intercepts.linear import solve_linear
from analysis.engines.groups.intercepts.posterior import Posterior, find_posterior
from analysis.engines.irls import Solution
from analysis.engines.problem import Problem, Target


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedSolution(Solution):
    posterior: Posterior
    residual_variance: float  # within groups, under least squares; and otherwise 1


def mixed_target(of_independent_rows: Target) -> Target:
    """Under least squares no mean depends on σ, so θ needs no place for it and the target stays as it is."""
    if of_independent_rows.family.is_least_squares:
        return of_independent_rows
    return IntegratedTarget.of(of_independent_rows, RandomIntercept())


def solve_mixed(problem: Problem) -> MixedSolution:
    """The maximum of a problem that was made from `mixed_target`. It raises `UnboundedVariance` if σ has none."""
    if problem.family.is_least_squares:
        solution, posterior, residual_variance = solve_linear(problem)
    else:
        solution = solve_integrated(problem)
        posterior = find_posterior(problem.with_likelihood(separation=solution.maximum.separation), solution.theta)
        residual_variance = 1.0
    return MixedSolution(**vars(solution), posterior=posterior, residual_variance=residual_variance)
