"""The directions in which a separated likelihood keeps rising, and what they do to a linear function of θ.

These directions form a cone: d = z·`null`, with `margins`·z ≥ 0. The likelihood nears its supremum only as every one
of those margins grows without bound. So f·θ tends to +∞ exactly when f is a positive combination of the margins
(Farkas's lemma), to −∞ when −f is, and stays finite when f is orthogonal to the cone. Otherwise its sign is open.
"""

from dataclasses import dataclass

import numpy as np

from analysis.design.rank import NEGLIGIBLE
from analysis.families.links import Array

_INSIDE = 1e-8  # distance, for vectors of unit length, at which one counts as a combination of the margins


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
        from scipy.optimize import nnls

        answer, waiting = np.zeros(len(units), bool), np.arange(len(units))
        while len(waiting):  # each answer comes with a proof, which usually settles many other rows too
            shares, _ = nnls(self.margins.T, units[waiting[0]], maxiter=30 * len(self.margins) + 100)
            residual = units[waiting[0]] - shares @ self.margins
            if (distance := np.linalg.norm(residual)) > _INSIDE:
                settled = units[waiting] @ residual > distance * max(_INSIDE, 1e-14 / distance)
            else:
                used = self.margins[shares > 0]
                mixes = units[waiting] @ np.linalg.pinv(used)
                settled = np.linalg.norm(np.maximum(mixes, 0) @ used - units[waiting], axis=1) < _INSIDE
                answer[waiting[0]] = answer[waiting[settled]] = True
            settled[0] = True
            waiting = waiting[~settled]
        return answer
