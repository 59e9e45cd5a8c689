"""The maximum over the region where every fitted probability lies in [0, 1], for the log and identity links.

A logarithmic barrier is the same as a few extra successes and failures in every row, so the ordinary Newton loop
follows it as it fades. Rows that end on the boundary are then held exactly there for a last maximisation.

Each row gives an inequality normal·θ ≤ limit. Its *slack* is how far its η lies from the nearer bound.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.rank import dense_rank
from analysis.engines.linear_programs import minimise
from analysis.engines.newton import Run
from analysis.engines.problem import Problem
from analysis.families.binomial import SLACK
from analysis.messages import Message
from analysis.rows.rows import Rows

_BARRIERS = 10.0 ** -np.arange(1, 14.5, 1.5)  # the extra successes and failures, as shares of a row's weight
_FADED = 1e-7  # a barrier that no longer moves the estimate by a digit that is printed
_STAGE_TOLERANCE = 1e-3  # of each stage's decrement, as a share of its barrier
_NO_SLACK = 1e-10  # at which the barrier has done its work, and a region has no interior
_ON_BOUNDARY = 1e-7  # slack below which a row is then taken to lie on the boundary
_SLACK_USED = 0.9  # by one step, at most
_AMPLE_SLACK = 0.25  # A start needs no more.
_COST_OF_MOVING = 1e-6  # keeps a start from going far into the region, where the likelihood is flat
_ROWS_PER_BLOCK = 200  # whose inequalities are collected at a time, beside two for each coordinate
_MOST_ROUNDS = 100  # of collecting the inequalities that a start violates
_NO_LOSS = 1e-9  # of the log-likelihood, which rounding explains


class _Inequalities(NamedTuple):
    normals: Array
    limits: Array


class ConstrainedMaximum(NamedTuple):
    theta: Array
    constraints: Array | None  # the independent rows of X that lie on the boundary
    converged: bool


def _tightest(problem: Problem, theta: Array, most_slack: float) -> _Inequalities:
    """The distinct inequalities with the least slack at θ, among those with less than `most_slack`."""
    likelihood = problem.likelihood
    layout = problem.matrix.layout
    low, high = problem.family.link.bounds
    mixture = np.random.default_rng(0).uniform(1, 2, (1, likelihood.size)) / problem.scale

    def of_block(block: Block, rows: Rows) -> list[_Inequalities]:
        eta = likelihood.linear_predictors(block, rows, theta[None])[0, 0]
        slack = np.minimum(high - eta, eta - low)
        fingerprint = likelihood.linear(block, mixture)[0, 0]  # It tells distinct rows apart.
        matters = (fingerprint != 0) | (slack < 0)  # θ cannot move a row of zeros.
        near = np.flatnonzero((slack < most_slack) & matters)
        if not len(near):
            return []
        near = near[np.argsort(slack[near])]
        _, first_of_each = np.unique(fingerprint[near], return_index=True)
        near = near[np.sort(first_of_each)][: _ROWS_PER_BLOCK + 2 * likelihood.size]

        x = likelihood.linear(layout.block(rows[near]), np.eye(likelihood.size))[0].T
        is_upper = high - eta[near] <= eta[near] - low
        limits = np.where(is_upper, high, low)
        if rows.offset is not None:
            limits = limits - rows.offset[near]
        outward = np.where(is_upper, 1, -1)
        return [_Inequalities(x * outward[:, None], limits * outward)]

    found = [_Inequalities(np.empty((0, likelihood.size)), np.empty(0)), *problem.matrix.total(of_block)]
    return _Inequalities(*map(np.concatenate, zip(*found)))


def touches_boundary(problem: Problem, theta: Array, most_slack: float = _ON_BOUNDARY) -> bool:
    return len(_tightest(problem, theta, most_slack).limits) > 0


def interior_point(problem: Problem, theta: Array, constraints: Array | None = None) -> Array | None:
    """A point strictly inside the region and near θ, with the same `constraints`·θ as θ; None where there is none.

    The inequalities that a point violates are added to a linear program, whose solution is the next point.
    """
    normals = np.empty((0, len(theta)))  # in scaled coordinates
    limits = np.empty(0)  # of the move from θ
    held = np.empty((0, len(theta))) if constraints is None else constraints / problem.scale
    point = theta
    wanted_slack = _ON_BOUNDARY
    for _ in range(_MOST_ROUNDS):
        violated = _tightest(problem, point, wanted_slack)
        if not len(violated.limits):
            return point
        normals = np.vstack([normals, violated.normals / problem.scale])
        limits = np.append(limits, violated.limits - violated.normals @ theta)
        move, slack = _move_with_most_slack(normals, limits, held)
        if slack < _NO_SLACK:
            return None
        point = theta + move / problem.scale
        wanted_slack = slack / 2
    return None


def _move_with_most_slack(normals: Array, limits: Array, held: Array) -> tuple[Array, float]:
    """The move d, with `held`·d = 0, that leaves the most slack in `normals`·d ≤ `limits`; and that slack.

    The unknowns are the positive part of d, its negative part, and the slack. That may be negative, so the program
    always has a solution, and an empty region cannot be mistaken for a failure of the solver.
    """
    size = normals.shape[1]
    held = held / np.abs(held).max(axis=1, keepdims=True, initial=0)
    solution = minimise(
        np.append(np.full(2 * size, _COST_OF_MOVING), -1),
        purpose=Message("whether every fitted probability can lie inside (0, 1)"),
        A_ub=np.column_stack([normals, -normals, np.ones(len(normals))]),
        b_ub=limits,
        A_eq=np.column_stack([held, -held, np.zeros(len(held))]),
        b_eq=np.zeros(len(held)),
        bounds=[(0, None)] * (2 * size) + [(None, _AMPLE_SLACK)],
    )
    return solution[:size] - solution[size:-1], solution[-1]


def _short_of_the_boundary(problem: Problem, theta: Array, step: Array) -> Array:
    """The share of each step that leaves every row some of its slack, which spares a long run of halvings."""
    likelihood = problem.likelihood
    low, high = problem.family.link.bounds

    def slack_used(block: Block, rows: Rows) -> list[Array]:
        eta = likelihood.linear_predictors(block, rows, theta)[0]
        move = likelihood.linear(block, step)[0]
        return [np.maximum(move / (high + SLACK - eta), move / (low - SLACK - eta)).max(axis=1)]

    by_whole_step = np.max(problem.matrix.total(slack_used), axis=0)
    return _SLACK_USED / np.maximum(by_whole_step, _SLACK_USED)


def follow_barrier(problem: Problem, theta: Array, constraints: Array | None = None) -> Run:
    """Maximise from an interior point as the barrier fades. The family must have the field `barrier`."""
    is_bounded = problem.family.is_bounded
    mean_weight = problem.matrix.table.total(lambda rows: rows.weight.sum()) / problem.matrix.size
    for barrier in _BARRIERS:
        family = replace(problem.family, barrier=barrier * mean_weight)  # type: ignore[type-var]
        run = problem.with_likelihood(family=family).maximise(
            theta,
            tolerance=_STAGE_TOLERANCE * barrier * mean_weight / problem.target.loglik_scale,
            constraints=None if constraints is None else constraints[None],
            longest=partial(_short_of_the_boundary, problem) if is_bounded else None,
        )
        theta = run.theta[0]
        if barrier < _FADED and (not is_bounded or touches_boundary(problem, theta, _NO_SLACK)):
            break
    return run


def maximise_within(problem: Problem, start: Array) -> ConstrainedMaximum:
    """The maximum over the region, from an interior point."""
    run = follow_barrier(problem, start)
    theta = run.theta[0]
    converged = bool(run.converged[0])
    constraints = None
    while True:  # A row that touches the boundary without pressing on it arrives only once the others are held.
        normals, limits = _tightest(problem, theta, _ON_BOUNDARY)
        independent = dense_rank((normals / problem.scale).T).kept if len(normals) else np.empty(0, np.intp)
        if len(independent) <= (0 if constraints is None else len(constraints)):
            break
        constraints = normals[independent]
        held = problem.maximise(
            _projected(problem, theta, constraints, limits[independent]), constraints=constraints[None]
        )
        before = problem.objective(theta[None]).value[0]
        if not held.value[0] >= before - _NO_LOSS * problem.target.loglik_scale:
            break
        theta = held.theta[0]
        converged = converged or bool(held.converged[0])
    return ConstrainedMaximum(theta, constraints, converged)


def _projected(problem: Problem, theta: Array, normals: Array, limits: Array) -> Array:
    """The nearest point at which these inequalities hold with equality."""
    free = problem.free
    shift = np.linalg.lstsq((normals / problem.scale)[:, free], limits - normals @ theta)[0]
    projected = theta.copy()
    projected[free] += shift / problem.scale[free]
    return projected
