"""Newton's method with step halving, for a batch of concave problems at once.

For a GLM a Newton step is one round of iteratively reweighted least squares. The stopping rule is the Newton
decrement gᵀH⁻¹g: twice the gain that the next step promises, and the squared distance to the maximum in standard
errors. A single fit is a batch of one; profile limits and resamples are larger batches, which share each pass over
the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.engines.cholesky import solve

EXACT = 1e-16  # decrement at which estimates and standard errors have eight digits
LIKELIHOOD_ONLY = 1e-10  # enough where only the maximised value is wanted
# Under quadratic convergence, the ratio of two successive decrements is the relative error left in the standard errors.
_NEARLY_EXACT, _SETTLED_CURVATURE = 1e-12, 2e-9
_ROUNDING = 1e-9  # a decrement below this that no longer falls has reached the limit of the arithmetic
NOISE = 1e-13  # relative error of a summed log-likelihood
_CRAWL = 0.05  # below this, a decrement that falls only linearly suggests a maximum at infinity
_MOST_EVALUATIONS = 400
_IMPATIENT_HALVINGS = 8


class State(NamedTuple):
    """The objective at a batch of points: (batch,), (batch, size), minus the Hessian, and the unpenalised value."""

    value: Array
    gradient: Array
    information: Array
    loglik: Array


Objective = Callable[[Array, Array], State]  # points, and which members of the batch they belong to


@dataclass(frozen=True, eq=False)
class Run:
    """Where each member stopped. `state` belongs to `theta`, from which `step` is the next Newton step."""

    theta: Array
    state: State
    step: Array
    decrement: Array
    converged: Array
    evaluations: int

    @property
    def best(self) -> Array:
        """`theta` after the last, negligible step."""
        return self.theta + np.where(self.converged[:, None], self.step, 0)

    @property
    def value(self) -> Array:
        return self.state.value + np.where(self.converged, self.decrement / 2, 0)


def direction(gradient: Array, curvature: Array, constraints: Array | None = None) -> tuple[Array, Array | None]:
    """The Newton step that leaves `constraints`·θ as it is; `constraints` is (batch, constraints, size).

    Also how the constrained maximum moves as each held value changes, (batch, size, constraints).
    """
    if gradient.shape[1] == 0:
        return gradient.copy(), None
    diagonal = np.einsum("bjj->bj", curvature)
    scale = np.where(diagonal > 1e-200, diagonal, 1.0) ** -0.5
    unit = curvature * scale[:, :, None]
    unit *= scale[:, None, :]
    np.einsum("bjj->bj", unit)[:] = 1
    right = (gradient * scale)[:, :, None]
    if constraints is None:
        return solve(unit, right)[:, :, 0] * scale, None
    normals = constraints * scale[:, None, :]
    lengths = np.sqrt((normals**2).sum(axis=2, keepdims=True))
    normals /= lengths
    across = normals.transpose(0, 2, 1)
    # Neither change moves the answer. They keep a direction that is held from making the system singular.
    right = right - across @ (normals @ right) / normals.shape[1]
    solved = solve(unit + across @ normals, np.concatenate([right, across], axis=2))
    inner = normals @ solved[:, :, 1:]
    tangent = solved[:, :, 1:] / inner if constraints.shape[1] == 1 else solved[:, :, 1:] @ np.linalg.pinv(inner)
    step = solved[:, :, :1] - tangent @ (normals @ solved[:, :, :1])
    return step[:, :, 0] * scale, tangent * scale[:, :, None] / lengths.transpose(0, 2, 1)


def maximise(
    objective: Objective,
    start: Array,
    *,
    unit: float = 1.0,
    tolerance: float = EXACT,
    free: Array | None = None,
    constraints: Array | None = None,
    stop_if_diverging: bool = False,
    longest: Callable[[Array, Array], Array] | None = None,
) -> Run:
    """Climb from `start`, (batch, size), moving only the `free` coordinates and keeping `constraints`·θ fixed.

    `unit` is the size of one observation's log-likelihood. An `stop_if_diverging` run gives up on a member that
    crawls or keeps overshooting, so that the caller can look for separation or a boundary. `longest` gives the
    share of each step, from points and their steps, that is worth trying first.
    """
    batch = len(start)
    theta, active = start.copy(), np.arange(batch)
    state = objective(theta, active)
    step, length = np.zeros_like(theta), np.ones(batch)
    decrement, converged, halvings = np.full(batch, np.inf), np.zeros(batch, bool), np.zeros(batch, int)
    active = moved = active[np.isfinite(state.value)]
    stopped = np.zeros(batch, bool)
    for evaluations in range(1, _MOST_EVALUATIONS):  # noqa: B007
        if len(moved):
            pick = slice(None) if len(moved) == batch else moved
            step[pick] = _step(
                state.gradient[pick], state.information[pick], free, None if constraints is None else constraints[pick]
            )
            before, now = decrement[pick] / unit, np.abs((state.gradient[pick] * step[pick]).sum(axis=1)) / unit
            done = (now <= tolerance) | ((now < min(_ROUNDING, 1e7 * tolerance)) & (now > 0.9 * before))
            done |= (now < _NEARLY_EXACT) & (now < _SETTLED_CURVATURE * before) & np.isfinite(before)
            if tolerance == LIKELIHOOD_ONLY:  # once convergence is quadratic, the promised gain is itself accurate
                done |= (now < 1e-6) & (now < 1e-3 * before) & np.isfinite(before)
            crawls = (now < _CRAWL) & (now > 0.2 * before) if stop_if_diverging else False
            converged[pick], stopped[pick] = done, done | crawls | ~np.isfinite(now)
            decrement[pick], length[pick] = now * unit, 1.0 if longest is None else longest(theta[pick], step[pick])
        active = active[~stopped[active]]
        if not len(active):
            break
        pick = slice(None) if len(active) == batch else active
        trial = theta[pick] + length[pick, None] * step[pick]
        found, old = objective(trial, active), state.value[pick]
        better = (found.value >= old - NOISE * (np.abs(old) + unit)) & np.isfinite(found.gradient.sum(axis=1))
        moved = active[better]
        if len(moved) == batch:
            theta, state = trial, found
            continue
        theta[moved] = trial[better]
        for kept, new in zip(state, found):
            kept[moved] = new[better]
        failed = active[~better]
        halvings[failed] += 1
        length[failed] *= np.where(length[failed] > 0.01, 0.5, 0.05)
        converged[failed] = (decrement[failed] < _ROUNDING * unit) & np.isfinite(found.value[~better])
        stuck = (length[failed] < 1e-40) | (stop_if_diverging & (halvings[failed] > _IMPATIENT_HALVINGS))
        stopped[failed] = converged[failed] | stuck
    return Run(theta, state, step, decrement, converged, evaluations)


def _step(gradient: Array, curvature: Array, free: Array | None, constraints: Array | None) -> Array:
    if free is None:
        return direction(gradient, curvature, constraints)[0]
    step, inner = np.zeros_like(gradient), curvature.take(free, axis=1).take(free, axis=2)
    step[:, free] = direction(gradient[:, free], inner, None if constraints is None else constraints[:, :, free])[0]
    return step
