"""The directions in which a separated likelihood keeps rising, and what they do to a linear function of θ.

These directions form a cone: d = z·`null`, with `margins`·z ≥ 0. The likelihood nears its supremum only as every one
of those margins grows without bound. So f·θ tends to +∞ exactly when f is a positive combination of the margins
(Farkas's lemma), to −∞ when −f is, and stays finite when f is orthogonal to the cone. Otherwise its sign is open.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.design.rank import NEGLIGIBLE
from analysis.families.links import Array

_INSIDE = 1e-8  # distance, for vectors of unit length, at which one counts as a combination of the margins
_MANY_PER_DIMENSION = 10  # rows from which it pays to settle the easy ones all at once
_OPENINGS = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_WORKING_PER_DIMENSION = 4  # margins, the tightest ones, with which a search begins
_NEIGHBOURS = 256  # rows on which each proof is tried, so that the work grows no faster than the rows


@dataclass(frozen=True, eq=False)
class Cone:
    """`inside` is a z with every margin positive. Holding the other coordinates makes the `free` ones identified."""

    null: Array
    margins: Array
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

    def signs(self, components: Array) -> Array:
        """For each row: 0 if it stays finite, +1 or −1 if it diverges that way, NaN if the sign is open."""
        signs, lengths = np.zeros(len(components)), np.linalg.norm(components, axis=1)
        moving = np.flatnonzero(lengths)
        units = components[moving] / lengths[moving, None]
        lean = np.where(units @ self.inside < 0, -1.0, 1.0)
        signs[moving] = np.where(self._are_combinations(units * lean[:, None]), lean, np.nan)
        return signs

    def _are_combinations(self, units: Array) -> Array:
        if len(self.margins) == len(self.null):
            return np.linalg.solve(self.margins.T, units.T).min(axis=0) > -_INSIDE
        answer = np.isin(fingerprints(units), self._fingerprints)  # a row of the fit is a margin itself
        if (~answer).sum() > _MANY_PER_DIMENSION * len(self.null):
            along = units @ self._axis
            answer |= np.abs(units - along[:, None] * self._axis).sum(axis=1) < self._opening * along
        answer[~answer] = self._prove(units[~answer])
        return answer

    @cached_property
    def _fingerprints(self) -> Array:
        return fingerprints(self.margins)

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
            if self._prove(corners[:2]).all() and self._prove(corners).all():
                return opening
        return 0.0

    def _prove(self, units: Array) -> Array:
        """Decide each row by its nearest combination. Each answer comes with a proof, which often settles others."""
        answer, waiting = np.zeros(len(units), bool), np.arange(len(units))
        working = np.argsort(self.margins @ self.inside)[: _WORKING_PER_DIMENSION * len(self.null)]
        while len(waiting):
            used, residual, working = self._nearest(units[waiting[0]], working)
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

    def _nearest(self, unit: Array, working: Array) -> tuple[Array, Array, Array]:
        """The margins in the nearest combination, and the residual. Few margins matter: `working` grows to hold them."""
        from scipy.optimize import nnls

        while True:
            margins = self.margins[working]
            shares, _ = nnls(margins.T, unit, maxiter=30 * len(margins) + 100)
            residual = unit - shares @ margins
            if (distance := np.linalg.norm(residual)) <= _INSIDE:
                return margins[shares > 0], residual, working
            gains = self.margins @ residual
            gains[working] = 0
            if not len(useful := np.flatnonzero(gains > 1e-12 * distance)):
                return margins[shares > 0], residual, working
            working = np.append(working, useful[np.argsort(-gains[useful])[: len(unit)]])


def fingerprints(units: Array) -> Array:
    """A number for each row, which is the same only for rows that agree to rounding."""
    return np.round(units @ np.random.default_rng(0).uniform(1, 2, (units.shape[1], 2)), 11) @ [1, 1j]
