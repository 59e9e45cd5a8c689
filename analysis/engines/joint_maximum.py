"""The maximum over the coefficients and a family's shape together, such as the negative binomial's θ.

The fit with an infinite shape comes first. It finds any separation, which is the same at every shape, and gives the
start. Newton's method then climbs in the coefficients and the logarithm of the shape. The likelihood is not concave
in the shape, and can have one maximum at infinity and another inside, so the higher of the two is taken.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines import irls
from analysis.engines.irls import Solution
from analysis.engines.newton import Run, State, direction, maximise
from analysis.engines.problem import Problem
from analysis.engines.stopping_rule import StoppingRule
from analysis.families.shape import OutcomeTally, ShapedFamily
from analysis.rows.rows import Rows

_LARGEST_START = 10.0  # From a larger shape the climb could pass by a maximum that lies further in.
_SMALLEST_START = 0.1  # The moment estimate can be far too small, when a few counts are extreme.
_LONGEST_STEP = 2.0  # in the logarithm of the shape


class SolvedProblem(NamedTuple):
    """A `problem`, whose family has its estimated shape if it has one, and the `solution` at that shape."""

    problem: Problem
    solution: Solution


def solve_with_shape(problem: Problem, family: ShapedFamily, tally: OutcomeTally) -> SolvedProblem:
    """The maximum, whatever shape the problem's `family` has so far."""
    limit = _at_shape(problem, family, np.inf)
    at_limit = irls.solve(limit)
    joint = _JointLikelihood(limit.with_likelihood(separation=at_limit.maximum.separation), family, tally)

    rough_shape = joint.moment_shape(at_limit.theta)
    start = np.append(at_limit.theta, np.log(np.clip(rough_shape, _SMALLEST_START, _LARGEST_START)))
    run = joint.maximise(start, stop_if_diverging=rough_shape == np.inf)
    is_finished = run.converged[0] or rough_shape == np.inf
    is_no_higher = StoppingRule(unit=problem.target.loglik_scale).accepts(np.array(at_limit.value), run.state.value[0])
    if at_limit.maximum.converged and is_finished and is_no_higher:
        return SolvedProblem(limit, at_limit)
    if not run.converged[0]:
        run = joint.maximise(run.theta[0], stop_if_diverging=False)

    theta = run.best[0, :-1]
    fitted = _at_shape(joint.problem, family, float(np.exp(run.best[0, -1])))
    solution = irls.make_solution(fitted, theta, fitted.objective(theta[None]), bool(run.converged[0]))
    return SolvedProblem(fitted.with_likelihood(separation=None), solution)


def _at_shape(problem: Problem, family: ShapedFamily, shape: float) -> Problem:
    family = family.with_shape(shape)
    return replace(problem.with_likelihood(family=family), target=replace(problem.target, family=family))


class _JointLikelihood(NamedTuple):
    """The objective of the `problem` as a function of its coordinates followed by the logarithm of the shape."""

    problem: Problem
    family: ShapedFamily
    tally: OutcomeTally

    def constant(self, shape: float) -> float:
        """The family's constant, less that at an infinite shape, so that values compare with those of that fit."""
        at_shape, at_limit = (
            self.family.with_shape(each).likelihood_constant(self.tally.values, self.tally.weights)
            for each in (shape, np.inf)
        )
        return at_shape - at_limit

    def moment_shape(self, theta: Array) -> float:
        family = self.family
        likelihood = self.problem.likelihood

        def sums(block: Block, rows: Rows) -> Array:
            return family.moment_sums(likelihood.linear_predictors(block, rows, theta[None])[0, 0], rows.y, rows.weight)

        return family.moment_shape(self.problem.matrix.total(sums), self.tally)

    @property
    def free(self) -> Array:
        """The coordinates that move: all but those that stand for a separation."""
        size = self.problem.size
        return np.append(np.arange(size)[self.problem.free], size)

    def maximise(self, start: Array, *, stop_if_diverging: bool) -> Run:
        return maximise(
            lambda points, _: self.evaluate(points[0]),
            start[None],
            unit=self.problem.target.loglik_scale,
            free=self.free,
            stop_if_diverging=stop_if_diverging,
        )

    def evaluate(self, point: Array) -> State:
        theta = point[None, :-1]
        shape = float(np.exp(point[-1]))
        family = self.family.with_shape(shape)
        likelihood = self.problem.likelihood

        def sums(block: Block, rows: Rows) -> tuple[Array, Array]:
            eta = likelihood.linear_predictors(block, rows, theta)[0, 0]
            own, between = family.shape_derivatives(eta, rows.y, rows.weight)
            return np.array(own), likelihood.score(block, between[None, None])[0]

        held = _at_shape(self.problem, family, shape).objective(theta)
        own, between = self.problem.matrix.total(sums)
        shape_score, shape_information = own + family.constant_derivatives(self.tally)
        shape_information = max(shape_information, self._least_information(held, between, shape_score))
        information = np.block([[held.information[0], between[:, None]], [between, shape_information]])
        constant = self.constant(shape)
        gradient = np.append(held.gradient[0], shape_score)
        return State(held.value + constant, gradient[None], information[None], held.loglik + constant)

    def _least_information(self, held: State, between: Array, shape_score: float) -> float:
        """The information in the shape below which Newton's step in it would be too long, or go downhill."""
        if not np.isfinite(held.information).all():  # Such a point is rejected anyway.
            return 0.0
        free = self.free[:-1]
        response, _ = direction(between[None, free], held.information[:, free][:, :, free])
        profile_score = shape_score - response[0] @ held.gradient[0, free]
        return float(response[0] @ between[free] + abs(profile_score) / _LONGEST_STEP)
