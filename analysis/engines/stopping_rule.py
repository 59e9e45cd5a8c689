"""When Newton's method stops.

The measure is the Newton decrement, scoreᵀ·information⁻¹·score. It is twice the gain that the next step promises, and
also the squared distance to the maximum in standard errors. Unlike a change in the deviance or in the coefficients,
it does not depend on the units of the columns. Every threshold below is a decrement unless it says otherwise.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array

# The two tolerances that callers ask for.
EXACT = 1e-16  # Estimates and standard errors then have eight digits.
LIKELIHOOD_ONLY = 1e-10  # enough where only the maximised value is wanted

# Under quadratic convergence the step that is still to be taken settles the estimate, and the ratio of two successive
# decrements is the relative error left in the standard errors. That often spares the last pass over the data.
_NEARLY_EXACT = 1e-12
_SETTLED_RATIO = 2e-9
# Where only the value is wanted, the promised gain is accurate much sooner.
_ACCURATE_GAIN = 1e-6
_QUADRATIC_RATIO = 1e-3

# A small decrement that no longer falls has reached the limit of the arithmetic.
_ROUNDING = 1e-9
_STALLED_RATIO = 0.9
_MOST_SHORTFALL = 1e7  # the factor by which such a decrement may miss the tolerance

# Towards a maximum at infinity the decrement falls only linearly, by a factor near 1/e at each step.
_SMALL = 0.05
_LINEAR_RATIO = 0.2
_MOST_HALVINGS_IF_WATCHED = 8  # More than these suggest that the steps keep crossing a boundary.

_SUMMING = 1e-13  # the relative error of a summed log-likelihood
_SHORTEST_STEP = 1e-40  # as a share of Newton's step
MOST_EVALUATIONS = 400  # of one fit's objective, halvings included


@dataclass(frozen=True)
class StoppingRule:
    """`unit` is the size of one observation's log-likelihood, in which decrements are measured.

    With `stop_if_diverging` a fit is given up early, so that the caller can look for separation or a boundary.
    Each method judges a batch of fits at once.
    """

    tolerance: float = EXACT
    unit: float = 1.0
    stop_if_diverging: bool = False

    def has_converged(self, decrement: Array, previous: Array) -> Array:
        """`previous` is the decrement one step earlier, and NaN at the start."""
        ratio = decrement / previous
        decrement = decrement / self.unit
        is_within_tolerance = decrement <= self.tolerance
        is_settled = (decrement < _NEARLY_EXACT) & (ratio < _SETTLED_RATIO)
        if self.tolerance == LIKELIHOOD_ONLY:
            is_settled = (decrement < _ACCURATE_GAIN) & (ratio < _QUADRATIC_RATIO)
        is_stalled = (decrement < min(_ROUNDING, _MOST_SHORTFALL * self.tolerance)) & (ratio > _STALLED_RATIO)
        return is_within_tolerance | is_settled | is_stalled

    def gives_up(self, decrement: Array, previous: Array) -> Array:
        """Whether the step cannot be computed, or the fit seems to diverge."""
        has_failed = ~np.isfinite(decrement)
        if not self.stop_if_diverging:
            return has_failed
        return has_failed | ((decrement < _SMALL * self.unit) & (decrement > _LINEAR_RATIO * previous))

    def accepts(self, value: Array, previous: Array) -> Array:
        """Whether a step did not lower the objective by more than rounding."""
        return value >= previous - _SUMMING * (np.abs(previous) + self.unit)

    def is_lost_in_rounding(self, decrement: Array) -> Array:
        """Whether a step that was not accepted promised too little for the arithmetic to show. That is convergence."""
        return decrement < _ROUNDING * self.unit

    def gives_up_halving(self, length: Array, halvings: Array) -> Array:
        """`length` is the share of the step that would be tried next, and `halvings` counts those of the whole fit."""
        is_too_short = length < _SHORTEST_STEP
        return is_too_short | (halvings > _MOST_HALVINGS_IF_WATCHED) if self.stop_if_diverging else is_too_short
