"""The maximum over the region where every fitted probability lies in [0, 1], for the log and identity links.

A logarithmic barrier is the same as a few extra successes and failures in every row, so the ordinary Newton loop
follows it as it fades. Rows that end on the edge are then held exactly there for a last climb.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.rank import dense_rank
from analysis.engines.newton import Run
from analysis.engines.problem import Problem
from analysis.families.binomial import SLACK
from analysis.rows.rows import Rows

_BARRIERS = 10.0 ** -np.arange(1, 14.5, 1.5)
_CLOSE = 1e-10  # room left to the nearest row, at which the barrier has done its work
_ACTIVE = 1e-7  # room below which a row is then taken to lie on the edge
_ROOM_USED = 0.9  # by one step, at most
_ROWS_A_CHUNK = 200
_COST_OF_MOVING = 1e-6  # keeps a start from going far into the region, where the likelihood is flat


def _nearest_rows(problem: Problem, theta: Array, within: float) -> tuple[Array, Array, Array]:
    """Constraints c·θ ≤ b of the rows with the least room at θ, up to `within`; and that room."""
    likelihood, layout, (low, high) = problem.likelihood, problem.matrix.layout, problem.family.link.bounds
    mixture = np.random.default_rng(0).uniform(1, 2, (1, likelihood.size)) / problem.scale  # tells distinct rows apart

    def nearest(block: Block, rows: Rows) -> list[Array]:
        eta = likelihood.linear_predictors(block, rows, theta[None])[0, 0]
        room = np.minimum(high - eta, eta - low)
        probe = likelihood.linear(block, mixture)[0, 0]
        near = np.flatnonzero((room < within) & ((probe != 0) | (room < 0)))
        near = near[np.argsort(room[near])]
        near = near[np.sort(np.unique(probe[near], return_index=True)[1])][: _ROWS_A_CHUNK + 2 * likelihood.size]
        x = (
            likelihood.linear(layout.block(rows[near]), np.eye(likelihood.size))[0].T
            if len(near)
            else np.empty((0, likelihood.size))
        )
        upper = high - eta[near] <= eta[near] - low
        bound = np.where(upper, high, low) - (0 if rows.offset is None else rows.offset[near])
        return [np.column_stack([np.column_stack([x, bound]) * np.where(upper, 1, -1)[:, None], room[near]])]

    found = np.concatenate(problem.matrix.total(nearest))
    return found[:, :-2], found[:, -2], found[:, -1]


def touches_edge(problem: Problem, theta: Array, within: float = _ACTIVE) -> bool:
    return len(_nearest_rows(problem, theta, within)[2]) > 0


def interior_point(problem: Problem, theta: Array, constraints: Array | None = None) -> Array | None:
    """A point strictly inside the region and near θ, with the same `constraints`·θ as θ; None where there is none."""
    sides, bounds, point, wanted = np.empty((0, len(theta))), np.empty(0), theta, _ACTIVE
    fixed = np.empty((0, len(theta))) if constraints is None else constraints / problem.scale
    for _ in range(100):
        more, limits, _ = _nearest_rows(problem, point, wanted)
        if not len(more):
            return point
        sides, bounds = np.vstack([sides, more / problem.scale]), np.append(bounds, limits - more @ theta)
        move, room = _roomiest_move(sides, bounds, fixed)
        if room < _CLOSE:
            return None
        point, wanted = theta + move / problem.scale, room / 2
    return None


def _roomiest_move(sides: Array, bounds: Array, fixed: Array) -> tuple[Array, float]:
    """The move d, with `fixed`·d = 0, that leaves the most room in `sides`·d ≤ `bounds`; and that room.

    The unknowns are the positive part of d, its negative part, and the room.
    """
    from scipy.optimize import linprog

    size, fixed = sides.shape[1], fixed / np.abs(fixed).max(axis=1, keepdims=True)
    found = linprog(
        np.append(np.full(2 * size, _COST_OF_MOVING), -1),
        np.column_stack([sides, -sides, np.ones(len(sides))]),
        bounds,
        np.column_stack([fixed, -fixed, np.zeros(len(fixed))]),
        np.zeros(len(fixed)),
        [(0, None)] * (2 * size) + [(0, 0.25)],
    )
    return (np.zeros(size), 0.0) if found.x is None else (found.x[:size] - found.x[size:-1], found.x[-1])


def _short_of_the_edge(problem: Problem, theta: Array, step: Array) -> Array:
    """The share of each step that leaves every row some of its room, which spares a long run of halvings."""
    likelihood, (low, high) = problem.likelihood, problem.family.link.bounds

    def fastest(block: Block, rows: Rows) -> list[Array]:
        eta, move = likelihood.linear_predictors(block, rows, theta)[0], likelihood.linear(block, step)[0]
        return [np.maximum(move / (high + SLACK - eta), move / (low - SLACK - eta)).max(axis=1)]

    return _ROOM_USED / np.maximum(np.max(problem.matrix.total(fastest), axis=0), _ROOM_USED)


def follow_barrier(problem: Problem, theta: Array, constraints: Array | None = None) -> Run:
    """Maximise from an interior point as the barrier fades."""
    typical = problem.matrix.table.total(lambda rows: rows.weight.sum()) / problem.matrix.size
    longest = partial(_short_of_the_edge, problem) if problem.family.is_bounded else None
    for barrier in _BARRIERS:
        family = replace(problem.family, barrier=barrier * typical)  # type: ignore[type-var]
        stage = problem.with_likelihood(family=family)
        tolerance = 1e-3 * barrier * typical / problem.target.loglik_scale
        run = stage.maximise(
            theta, tolerance=tolerance, constraints=None if constraints is None else constraints[None], longest=longest
        )
        theta = run.theta[0]
        if barrier < 1e-7 and (not problem.family.is_bounded or touches_edge(problem, theta, _CLOSE)):
            break
    return run


def maximise_within(problem: Problem, theta: Array) -> tuple[Array, Array | None, bool]:
    """From an interior point: the maximum, the independent rows of X that lie on the edge, and whether it converged."""
    run = follow_barrier(problem, theta)
    theta, edge, converged = run.theta[0], None, bool(run.converged[0])
    free = problem.free
    while True:  # a row that touches the edge without pressing on it arrives only in the last climb
        sides, bounds, _ = _nearest_rows(problem, theta, _ACTIVE)
        independent = dense_rank((sides / problem.scale).T).kept if len(sides) else np.empty(0, np.intp)
        if len(independent) <= (0 if edge is None else len(edge)):
            return theta, edge, converged
        edge, on_edge = sides[independent], theta.copy()
        shift = np.linalg.lstsq((edge / problem.scale)[:, free], bounds[independent] - edge @ theta)[0]
        on_edge[free] += shift / problem.scale[free]
        last = problem.maximise(on_edge, constraints=edge[None])
        if not last.value[0] >= problem.objective(theta[None]).value[0] - 1e-9 * problem.target.loglik_scale:
            return theta, edge, converged
        theta, converged = last.theta[0], converged or bool(last.converged[0])
