"""What a fit says of each group, from a normal curve about the mode of its intercept u = σz.

About the modes the model is a linear one with a weight for each row. Write w for a group's total weight, and a for its
weighted total of the columns. Given θ, its intercept has the variance σ² / (1 + σ²w), and its mode falls by that times
a as the coefficients rise. Under the gaussian family all this is exact.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines.groups.intercepts.integrand import Integrand
from analysis.engines.groups.intercepts.integrated import columns_of, information_of_rows, totals_of_columns
from analysis.engines.problem import Problem
from analysis.families.glm import GLM
from analysis.rows.groups import Groups
from analysis.rows.rows import Rows

_EXACT_MODE = 1e-4  # in scales, before a last step that squares it


@dataclass(frozen=True, eq=False)
class Posterior:
    """Each array of groups is in the order of their codes."""

    sd: float
    modes: Array  # of u
    weights: Array  # w
    totals: Array  # a, as (groups, coefficients)
    information: Array  # XᵀWX, which the coefficients would have if every u were known
    pearson: float  # the sum of the rows' squared Pearson residuals about the modes; 0 without a variance function

    @property
    def shrinkage(self) -> Array:
        """The share of a group's own deviation that is taken for noise."""
        return 1 / (1 + self.sd**2 * self.weights)

    @property
    def variances(self) -> Array:
        """Those of the intercepts, given θ."""
        return self.sd**2 * self.shrinkage

    def jacobian(self, size: int) -> Array:
        """How each mode moves with a θ of this size, which may end with σ."""
        jacobian = np.zeros((len(self.modes), size))
        coefficients = self.totals.shape[1]
        jacobian[:, :coefficients] = -self.variances[:, None] * self.totals
        if size > coefficients and self.sd > 0:
            jacobian[:, -1] = 2 * self.modes * self.shrinkage / self.sd
        return jacobian


def find_posterior(problem: Problem, theta: Array) -> Posterior:
    """One pass over the groups. θ ends with σ."""
    likelihood = problem.likelihood
    family = likelihood.family
    coefficients = theta[None, :-1]
    sd = float(theta[-1])

    def sums(block: Block, rows: Rows) -> tuple[Any, ...]:
        groups = Groups.of(rows.group)
        eta = likelihood.linear_predictors(block, rows, coefficients)[:, 0]
        integrand = Integrand(family, eta, rows.y, rows.weight, groups, sd)
        z = integrand.modes(_EXACT_MODE).z
        at_modes = integrand.predictors(z[None])
        weights = family.derivatives(at_modes, rows.y, rows.weight).weights[:, 0]
        columns = columns_of(likelihood, block)
        totals = totals_of_columns(likelihood, columns, groups, weights)
        pearson = 0.0
        if isinstance(family, GLM):
            mean = family.mean(at_modes)[0, 0]
            pearson = np.nansum(rows.weight * (rows.y - mean) ** 2 / family.variance(mean))
        information = information_of_rows(likelihood, columns, weights)
        return [sd * z], [groups.sum(weights[0])], [totals], information, pearson

    modes, weights, totals, information, pearson = problem.matrix.total(sums)
    modes = np.concatenate(modes) + 0.0  # which is never −0
    return Posterior(sd, modes, np.concatenate(weights), np.vstack(totals), information, pearson)
