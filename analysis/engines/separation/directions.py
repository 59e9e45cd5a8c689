"""The directions in which a separated likelihood keeps rising, and what they do to a linear function of θ.

They form a cone: d = z·`null`, with `inequalities`·z ≥ 0. The likelihood nears its supremum only as every one
of those margins grows without bound. So f·θ tends to +∞ exactly when f is a positive combination of the margins
(Farkas's lemma), to −∞ when −f is, and stays finite when f is orthogonal to the cone. Otherwise its sign is open.
"""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE, dense_rank

FOR_COEFFICIENTS = 2e10  # operations; enough for every coefficient of a cone of 250 dimensions
FOR_ROWS = 1e9  # for each chunk of rows

_INSIDE = 1e-8  # distance, for vectors of unit length, at which one counts as a combination of the margins
_OPTIMAL = 1e-11  # the slope, along any margin, that rounding leaves at the nearest combination
_MANY_PER_DIMENSION = 10  # rows from which it pays to settle the easy ones all at once
_OPENINGS = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_JOINING = 64  # margins with which a search begins; their number doubles in each round
_NARROW = 32  # dimensions up to which every sign is decided, whatever the effort
_MOST_CONDITION = 1e6  # of a basis among the margins, so that rounding stays far below _INSIDE
_NEIGHBOURS = 256  # rows on which each proof is tried, so that the work grows no faster than the rows


@dataclass(frozen=True, eq=False)
class Separation:
    """`inside` is a z with every margin positive. Holding the other coordinates makes the `free` ones identified."""

    null: Array
    inequalities: Array
    inside: Array
    free: Array
    scale: Array

    @property
    def direction(self) -> Array:
        return self.inside @ self.null

    def components(self, functions: Array) -> Array:
        """Rows of linear functions of θ, as functions of z."""
        along = functions @ self.null.T
        return np.where(np.abs(along) > NEGLIGIBLE * (np.abs(functions) @ (1 / self.scale))[:, None], along, 0)

    def signs(self, components: Array, effort: float = FOR_COEFFICIENTS) -> Array:
        """For each row: 0 if it stays finite, +1 or −1 if it diverges that way, NaN if the sign is open.

        A sign is given only with a proof. Where finding one takes more operations than `effort`, it stays NaN too.
        """
        signs, lengths = np.zeros(len(components)), np.linalg.norm(components, axis=1)
        moving = np.flatnonzero(lengths)
        units = components[moving] / lengths[moving, None]
        lean = np.where(units @ self.inside < 0, -1.0, 1.0)
        signs[moving] = np.where(self._are_combinations(units * lean[:, None], effort), lean, np.nan)
        return signs

    def _are_combinations(self, units: Array, effort: float) -> Array:
        inverse, complete = self._corner
        answer = (units @ inverse).min(axis=1, initial=0) > -_INSIDE if len(inverse) else np.zeros(len(units), bool)
        if complete:
            return answer
        prints, known = fingerprints(units), self._fingerprints  # a row of the fit is a margin itself
        answer |= known[np.searchsorted(known[:-1], prints)] == prints
        size, along = len(self.null), units @ self._axis
        if size <= _NARROW and (~answer).sum() > _MANY_PER_DIMENSION * size:
            answer |= np.abs(units - along[:, None] * self._axis).sum(axis=1) < self._opening * along
        waiting = np.flatnonzero(~answer)
        searches = len(waiting) if size <= _NARROW else int(effort / (size**2 * len(self._tightest)))
        if len(waiting) <= searches * _NEIGHBOURS:
            waiting = waiting[np.argsort(-along[waiting], kind="stable")] if searches < len(waiting) else waiting
            answer[waiting] = self._prove(units[waiting], searches)
        return answer

    @cached_property
    def _corner(self) -> tuple[Array, bool]:
        """The inverse of some independent margins, if the tightest hold enough; and whether they imply all the rest.

        They do when levels are separated one by one, however many those are.
        """
        size, candidates = len(self.null), self.inequalities[self._tightest]
        basis = (
            candidates if len(candidates) == size else candidates[: 2 * size][dense_rank(candidates[: 2 * size].T).kept]
        )
        if len(basis) != size or (len(candidates) > size and np.linalg.cond(basis, 1) > _MOST_CONDITION):
            return basis[:0], False
        inverse = np.linalg.inv(basis)
        return inverse, all((each @ inverse).min() > -_INSIDE for each in (candidates[-1:], self.inequalities))

    @cached_property
    def _fingerprints(self) -> Array:
        return np.sort(fingerprints(self.inequalities))

    @cached_property
    def _compact(self) -> Any:
        """The margins, as a sparse matrix where they are mostly zeros."""
        return (
            sparse.csr_array(self.inequalities)
            if np.count_nonzero(self.inequalities) < self.inequalities.size / 5
            else self.inequalities
        )

    @cached_property
    def _tightest(self) -> Array:
        """Dense margins are nearly all implied by these few."""
        return np.argsort(self.inequalities @ self.inside)[: _JOINING + 4 * len(self.null)]

    @cached_property
    def _axis(self) -> Array:
        return self.inside / np.linalg.norm(self.inside)

    @cached_property
    def _opening(self) -> float:
        """An s such that axis + w is a combination of the margins for every w across the axis with ‖w‖₁ ≤ s.

        By convexity it is enough to try the corners. Many separated rows leave a thin cone, and so a large s.
        """
        across = np.eye(len(self._axis)) - np.outer(self._axis, self._axis)
        for opening in _OPENINGS:
            corners = self._axis + opening * np.vstack([across, -across])
            corners /= np.linalg.norm(corners, axis=1, keepdims=True)
            if self._prove(corners[:2], 2).all() and self._prove(corners, len(corners)).all():
                return opening
        return 0.0

    def _prove(self, units: Array, searches: int) -> Array:
        """Decide each row by its nearest combination. Each answer comes with a proof, which often settles others."""
        answer, waiting = np.zeros(len(units), bool), np.arange(len(units))
        for _ in range(searches):
            if not len(waiting):
                break
            used, residual = self._nearest(units[waiting[0]])
            near = waiting[:_NEIGHBOURS]
            if (distance := np.linalg.norm(residual)) > _INSIDE:
                settled = units[near] @ residual > distance * max(_INSIDE, 1e-14 / distance)
            else:
                mixes = np.linalg.solve(used @ used.T + 1e-14 * np.eye(len(used)), used @ units[near].T).T
                settled = np.linalg.norm(np.maximum(mixes, 0) @ used - units[near], axis=1) < _INSIDE
                answer[near[0]] = answer[near[settled]] = True
            settled[0] = True
            waiting = np.append(near[~settled], waiting[_NEIGHBOURS:])
        return answer

    def _nearest(self, unit: Array) -> tuple[Array, Array]:
        """The margins in the nearest combination, and the residual. Margins join the search only when they help."""
        working = self._tightest if self._compact is self.inequalities else self._helpful(unit, np.empty(0, np.intp))
        used, residual = self.inequalities[:0], unit
        while len(working):
            inequalities = self.inequalities[working]
            touched = inequalities.any(axis=0)
            shares = nonnegative_shares(inequalities[:, touched], unit[touched])
            used, residual = inequalities[shares > 0], unit - shares @ inequalities
            if np.linalg.norm(residual) <= _INSIDE or not len(more := self._helpful(residual, working)):
                break
            working = np.append(working, more)
        return used, residual

    def _helpful(self, residual: Array, working: Array) -> Array:
        """The other margins that would shorten the residual most."""
        gains = self._compact @ residual
        gains[working] = 0
        useful = np.flatnonzero(gains > 1e-12 * np.linalg.norm(residual))
        most = max(_JOINING, len(working))
        return useful if len(useful) <= most else useful[np.argpartition(-gains[useful], most)[:most]]


def nonnegative_shares(inequalities: Array, target: Array) -> Array:
    """The non-negative combination nearest to the target.

    On degenerate problems scipy's fast `nnls` now and then returns a wrong answer, so that is checked for optimality.
    """
    from scipy.optimize import lsq_linear, nnls

    with contextlib.suppress(RuntimeError, np.linalg.LinAlgError):
        shares = nnls(inequalities.T, target, maxiter=30 * len(inequalities) + 100)[0]
        gains = inequalities @ (target - shares @ inequalities)
        if np.where(shares > 0, np.abs(gains), gains).max() < _OPTIMAL:
            return shares
    return lsq_linear(inequalities.T, target, (0, np.inf), method="bvls", tol=1e-14).x


def fingerprints(units: Array) -> Array:
    """A number for each row, which is the same only for rows that agree to rounding."""
    return np.round(units @ np.random.default_rng(0).uniform(1, 2, (units.shape[1], 2)), 11) @ [1, 1j]
