"""What kind of maximum a fit reached: an ordinary one, one at infinity, one on a boundary, or none."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.engines.separation.directions import Separation


@dataclass(frozen=True, eq=False)
class Boundary:
    """A maximum at which some fitted risks are exactly 0 or 1, as the log and identity links allow."""

    constraints: Array  # the independent rows of X that lie on the boundary
    tangent: Array  # a random mixture of the directions in which θ can move and stay on the boundary
    scale: Array  # the size of each coordinate's column

    def fixes(self, jacobian: Array) -> Array:
        """Which functions of θ the boundary holds still, so that they have no standard error."""
        return np.abs(jacobian @ self.tangent) <= NEGLIGIBLE * (np.abs(jacobian) @ (1 / self.scale))


@dataclass(frozen=True, eq=False)
class Maximum:
    """Under the log link a maximum can be separated and on a boundary at once."""

    converged: bool
    separation: Separation | None = None
    boundary: Boundary | None = None

    @property
    def is_interior(self) -> bool:
        """Whether every coefficient is finite and no boundary holds the fit."""
        return self.separation is None and self.boundary is None

    @property
    def is_ordinary(self) -> bool:
        """Whether the usual theory applies: the score is zero at a finite θ."""
        return self.converged and self.is_interior
