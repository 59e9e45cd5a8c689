"""Profile-likelihood limits of linear functions f·θ, and their likelihood-ratio tests.

A limit is the value of f·θ at which the likelihood, maximised over all else, has fallen by z²/2. Newton's method
finds that value and the other coefficients together (Venzon and Moolgavkar's method): each step goes to where the
quadratic approximation has its limit. All limits and tests advance as one batch, which shares each pass over the
data. The few that this does not settle, as under separation or on a boundary, are bracketed and found one by one.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from analysis.arrays import Array
from analysis.engines.irls import Solution, supremum
from analysis.engines.newton import direction
from analysis.engines.problem import Problem
from analysis.engines.stopping_rule import LIKELIHOOD_ONLY
from analysis.model.covariance.scores import embedded
from analysis.model.model import Model
from analysis.progress import progress

_SETTLED = 1e-3  # squared length of a last step, in standard errors; the error left is a twelfth of its cube at most
_FIRTH_ERROR = 2e-5  # what Firth's approximate curvature may add to the log-likelihood over that step
_BATCH_DEPTH = 400  # working values for each row, which shortens chunks until a batch of about 60 stays in cache
_MOST_PRODUCTS = 8_000_000  # products of two columns that those chunks may keep
_MOST_STEPS = 25
_MOST_STAGES = 30
_MOST_DOUBLINGS = 60
_ROOT_TOLERANCE = 1e-7  # as a share of the bracket


def profile(model: Model, functions: Array, values: Array, nulls: Array, critical: float) -> tuple[Array, Array, Array]:
    """For functions of θ with these `values`: the lower limits, the upper, and signed roots against the `nulls`."""
    solution, count = model.source.solution, len(values)
    sides, finite = np.repeat([-1.0, 1.0, 0.0], count), np.tile(np.isfinite(values), 3)
    found = np.full(3 * count, np.nan)  # limits, and where the side is 0 the maximum under the null
    if not solution.maximum.converged:
        return found[:count], found[:count], found[:count]
    target, quick = solution.value - critical**2 / 2, np.flatnonzero(finite & (solution.maximum.boundary is None))
    problem, settled = _for_batches(model.problem, len(quick)), _settled_length(model)
    size = problem.batch
    for start in progress(range(0, len(quick), size), "Profiling"):
        members = quick[start : start + size]
        rows = members % count
        theta = _quadratic_guess(solution, functions[rows], sides[members], nulls[rows], target)
        found[members] = _together(problem, solution.value, theta, functions[rows], sides[members], target, settled)
    for member in progress(np.flatnonzero(np.isnan(found)).tolist(), "Profiling"):
        row = member % count
        found[member] = _alone(model, functions[row], values[row], sides[member], nulls[row], target)
    low, high, restricted = found.reshape(3, count)
    return low, high, np.sign(values - nulls) * np.sqrt(2 * np.maximum(solution.value - restricted, 0))


def _for_batches(problem: Problem, members: int) -> Problem:
    """The problem in short chunks, where that lets many more members share each pass."""
    matrix = problem.matrix
    pays = matrix.layout.dense and matrix.size * matrix.layout.width**2 <= 2 * _MOST_PRODUCTS
    if members <= problem.batch or not pays:
        return problem
    return replace(problem, matrix=replace(matrix, depth=max(matrix.depth, _BATCH_DEPTH)))


def _settled_length(model: Model) -> float:
    """What Firth's curvature leaves out is, as a share, at most the largest variance of a row's linear predictor."""
    if not model.problem.target.firth:
        return _SETTLED
    inverse = embedded(model.problem.likelihood, model.source.solution.inverse)
    largest = max(model.problem.matrix.total(lambda block, rows: [block.quadratic(inverse).max()]))
    return min(_SETTLED, _FIRTH_ERROR / min(largest, 1))


def _quadratic_guess(solution: Solution, functions: Array, sides: Array, nulls: Array, target: float) -> Array:
    """Where each member would end if the log-likelihood were quadratic."""
    tangent = functions @ solution.inverse
    variance = (tangent * functions).sum(axis=1)
    reach = sides * np.sqrt(2 * (solution.value - target) * variance)
    move = np.where(sides == 0, nulls - functions @ solution.theta, reach)
    return solution.theta + tangent * (move / variance)[:, None]


def _together(
    problem: Problem, top: float, theta: Array, functions: Array, sides: Array, target: float, settled: float
) -> Array:
    """The limit on each side, or for side 0 the maximum at the present value. NaN where the steps do not settle."""
    free = problem.free
    found, active = np.full(len(sides), np.nan), np.arange(len(sides))
    for _ in range(_MOST_STEPS):
        state = problem.objective(theta)
        gradient, curvature = state.gradient[:, free], state.information[:, free][:, :, free]
        usable = np.isfinite(state.value + curvature.sum(axis=(1, 2)))
        if not usable.all():
            curvature[~usable] = np.eye(gradient.shape[1])
        try:
            step, tangents = direction(gradient, curvature, functions[:, None, free])
        except np.linalg.LinAlgError:
            break
        assert tangents is not None
        gain, slope = (gradient * step).sum(axis=1), (gradient * tangents[:, :, 0]).sum(axis=1)
        bend, value = (tangents * (curvature @ tangents)).sum(axis=(1, 2)), state.value + gain / 2
        room = slope**2 + 2 * bend * (value - target)
        root = sides * np.sqrt(np.maximum(room, 0))  # of the two forms of the solution, each avoids a cancellation
        move = np.where(root * slope < 0, 2 * (value - target) / (root - slope), sides**2 * (slope + root) / bend)
        theta[:, free] += step + tangents[:, :, 0] * move[:, None]
        # Far out the curvature vanishes, and then only the slope shows that a move is long.
        along = np.maximum(np.abs(bend), slope**2 / (2 * (top - target))) * move**2
        length = np.where(usable, np.abs(gain) + along, np.nan)
        length /= np.clip(2 * (top - value), _SETTLED, 1)  # a small fall needs as many digits as a large
        done = (length < settled) & ((room > 0) | (sides == 0))
        found[active[done]] = np.where(sides == 0, value, (functions * theta).sum(axis=1))[done]
        going = (length >= settled) & np.isfinite(length)
        if not going.any():
            break
        theta, functions, sides, active = theta[going], functions[going], sides[going], active[going]
    return found


@dataclass(eq=False)
class _Path:
    """The maxima with `function`·θ held at one value after another. Each starts from its nearest neighbours."""

    problem: Problem
    function: Array
    origin: Array
    tangent: Array
    maxima: dict[float, Array] = field(default_factory=dict)
    heights: dict[float, float] = field(default_factory=dict)

    def _starts(self, at: float) -> list[Array]:
        nearest = sorted(self.maxima, key=lambda place: abs(place - at))[:2]
        starts = [self.maxima[place] + self.tangent * (at - place) for place in nearest[:1]]
        if len(nearest) == 2:
            first, second = (self.maxima[place] for place in nearest)
            starts.insert(0, first + (second - first) * (at - nearest[0]) / (nearest[1] - nearest[0]))
        return [*starts, self.origin + self.tangent * (at - self.function @ self.origin)]

    def height(self, at: float) -> float:
        """The maximum at one value. Where no start serves, as when thresholds cross, it is approached in stages."""
        goal = at
        for _ in range(_MOST_STAGES):
            if goal in self.heights:
                return self.heights[goal]
            if not np.isnan(height := self._maximise(at)):
                self.heights[at], at = height, goal
            elif self.maxima:
                at = (at + min(self.maxima, key=lambda place: abs(place - goal))) / 2
            else:
                break
        return self.heights.get(goal, np.nan)

    def _maximise(self, at: float) -> float:
        starts, constraints = self._starts(at), self.function[None]
        if self.problem.family.is_bounded:
            return supremum(self.problem, starts[0], constraints)
        for start in starts:
            run = self.problem.maximise(start, tolerance=LIKELIHOOD_ONLY, constraints=constraints[None])
            if run.converged[0]:
                self.maxima[at] = run.theta[0]
                return float(run.value[0])
        return np.nan


def _alone(model: Model, function: Array, value: float, side: float, null: float, target: float) -> float:
    """One limit, or for side 0 the maximum at the null, whatever the shape of the likelihood."""
    finite = bool(np.isfinite(value))
    if not finite and (side == 0 or not side * value < 0):  # the likelihood never falls on that side
        return side * np.inf if side else np.nan
    problem = model.problem if finite else model.problem.with_likelihood(separation=None)
    # The curvature of the model without predictors is a sound yardstick even where the fit's own is not.
    inside = problem.with_likelihood(separation=None).log_likelihood(problem.start[None], expected=True).information
    free = problem.free
    curvature = inside[:, free][:, :, free] if np.isfinite(inside).all() else np.diag(problem.scale[free] ** 2)[None]
    tangent = np.zeros(len(function))
    tangent[free] = direction(0 * curvature[:, 0], curvature, function[None, None, free])[1][0, :, 0]  # type: ignore[index]
    stride = float(tangent[free] @ curvature[0] @ tangent[free]) ** -0.5
    path = _Path(problem, function, model.theta if finite else problem.start, tangent)
    here = float(function @ path.origin)
    if finite:
        path.maxima[here], path.heights[here] = path.origin, model.source.solution.value
    return _crossing(path, here, side * stride, target, model.source.solution.value) if side else path.height(null)


def _crossing(path: _Path, here: float, stride: float, target: float, top: float) -> float:
    """Where the profile passes `target`. It falls in the direction of `stride`."""
    from scipy.optimize import brentq

    def excess(at: float) -> float:  # on the scale of the signed root, which is nearly straight
        drop = np.clip(top - path.height(at), 0, 100 * (top - target))
        return float(np.sqrt(top - target) - np.sqrt(drop))

    above = excess(here) > 0
    stride = stride if above else -stride
    for _ in range(_MOST_DOUBLINGS):
        there = here + stride
        if np.isnan(excess(there)):
            break
        if (excess(there) > 0) == above:
            here, stride = there, 2 * stride
            continue
        try:
            return float(brentq(excess, here, there, xtol=_ROOT_TOLERANCE * abs(stride)))
        except (ValueError, RuntimeError):  # a maximum inside the bracket could not be found
            break
    return np.nan
