"""What is integrated for each group: exp h(z), where h(z) = Σ log p(y | η + σz) − z²/2 and the sum is over its rows.

Every family that takes a random intercept has a concave log-likelihood in η. So h″ ≤ −1: h has one mode, and falls
away from it at least as fast as the logarithm of the standard normal density.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.families.base import Derivatives, Family
from analysis.rows.groups import Groups

_MOST_STEPS = 200
_FIRST_LONGEST_STEP = 2.0  # in η. It doubles at each step, so that a distant mode is soon reached.


class Modes(NamedTuple):
    """Each group's most likely `z`, and the `scale` (−h″)^−½ of the normal curve that matches h there."""

    z: Array
    scale: Array


@dataclass(frozen=True, eq=False)
class Integrand:
    """That of some whole groups. `eta`, (K, rows), holds the linear predictors without the groups' intercepts."""

    family: Family
    eta: Array
    y: Array
    weight: Array
    groups: Groups
    sd: float

    def of_some(self, is_chosen: Array) -> tuple["Integrand", Array]:
        """That of the chosen groups, and the positions of their rows."""
        rows = np.flatnonzero(self.groups.repeat(is_chosen))
        sizes = self.groups.sizes[is_chosen]
        groups = Groups(np.cumsum(sizes) - sizes, sizes)
        return Integrand(self.family, self.eta[:, rows], self.y[rows], self.weight[rows], groups, self.sd), rows

    def predictors(self, z: Array) -> Array:
        """η with the intercepts, (K, nodes, rows), for some values of each group's z, (nodes, groups)."""
        first = self.groups.repeat(self.sd * z)
        first += self.eta[0]
        if len(self.eta) == 1:
            return first[None]
        others = np.broadcast_to(self.eta[1:, None], (len(self.eta) - 1, *first.shape))
        return np.concatenate([first[None], others])

    def by_row(self, z: Array) -> Derivatives:
        """Each row's log-likelihood and its derivatives in η, at those values."""
        return self.family.derivatives_by_row(self.predictors(z), self.y, self.weight)

    def modes(self, tolerance: float) -> Modes:
        """By Newton's method, until its step is within `tolerance` scales. That last step is still taken.

        Since h″ ≤ −1, the mode lies between z and z + h′(z). A step that leaves what is known of it bisects instead.
        """
        z = np.zeros(len(self.groups))
        low = np.full_like(z, -np.inf)
        high = np.full_like(z, np.inf)
        longest = np.divide(_FIRST_LONGEST_STEP, abs(self.sd))
        for _ in range(_MOST_STEPS):
            rows = self.family.derivatives(self.predictors(z[None]), self.y, self.weight)
            slope = self.sd * self.groups.sum(rows.score[0, 0]) - z
            curvature = self.sd**2 * self.groups.sum(rows.weights[0, 0]) + 1
            step = slope / curvature
            scale = curvature**-0.5
            is_far = np.abs(step) > tolerance * scale
            if not is_far.any():
                break
            low = np.maximum(low, np.minimum(z, z + slope))
            high = np.minimum(high, np.maximum(z, z + slope))
            proposed = z + step.clip(-longest, longest)
            # A step of over half the bracket may be one of a cycle, or creep down the steep side of an exponential.
            is_sound = (np.abs(proposed - z) <= (high - low) / 2) | (curvature < 2) | ~is_far
            z = np.where(is_sound & (low <= proposed) & (proposed <= high), proposed, (low + high) / 2)
            longest *= 2
        return Modes(z + step, scale)
