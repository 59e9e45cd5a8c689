"""The directions in which a separated likelihood keeps rising, and what they do to a linear function of θ.

They are d = z·`null`, for every z with `inequalities`·z ≥ 0. The likelihood nears its supremum only as the left side
of each inequality grows without bound. So, by Farkas's lemma, f·θ tends to +∞ exactly when f is a non-negative
combination of the inequalities, and to −∞ when −f is. It stays finite when no such direction moves it. Otherwise the
data leave its sign open.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.engines.separation.combinations import Combinations

ROUNDING = NEGLIGIBLE / 100  # an entry of a direction of unit size that is set to zero
# The operations that may be spent on deciding signs.
FOR_COEFFICIENTS = 2e10  # enough for every coefficient when 250 directions diverge
FOR_ROWS = 1e9  # for each chunk of rows


@dataclass(frozen=True, eq=False)
class Separation:
    null: Array  # (directions, θ)
    inequalities: Array  # (inequalities, directions), each of unit length
    inside: Array  # a z at which every inequality is strict
    free: Array  # the coordinates of θ that are identified once the others are held
    scale: Array  # the size of each coordinate's column

    @property
    def direction(self) -> Array:
        """One direction of θ along which the likelihood reaches its supremum."""
        return self.inside @ self.null

    def components(self, functions: Array) -> Array:
        """Rows of linear functions of θ, as functions of z."""
        components = functions @ self.null.T
        rounding = NEGLIGIBLE * (np.abs(functions) @ (1 / self.scale))
        return np.where(np.abs(components) > rounding[:, None], components, 0)

    def signs(self, components: Array, effort: float = FOR_COEFFICIENTS) -> Array:
        """For each row: 0 if it stays finite, +1 or −1 if it diverges that way, NaN if the sign is open.

        A sign is given only with a proof. Where finding one takes more operations than `effort`, it stays NaN too.
        """
        lengths = np.linalg.norm(components, axis=1)
        moving = np.flatnonzero(lengths)
        units = components[moving] / lengths[moving, None]
        candidates = np.where(units @ self.inside < 0, -1.0, 1.0)  # If there is a sign, it is that along `inside`.
        is_proved = self._combinations.include(units * candidates[:, None], effort)
        signs = np.zeros(len(components))
        signs[moving] = np.where(is_proved, candidates, np.nan)
        return signs

    @cached_property
    def _combinations(self) -> Combinations:
        return Combinations(self.inequalities, self.inside)
