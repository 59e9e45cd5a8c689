"""Directions of full leverage, such as that of a level with one row. The fit follows them exactly, leaving no residual.

The sandwich so learns nothing of their variance. With D their information and M the inverse of all the information,
CR2 gives them the model's own, MDM, at the fit's dispersion. That is only an assumption, so an estimate that owes much
of its variance to them gets no standard error. The standardised means of another variable owe them very little.

The share is judged as if each unit had a random effect, which multiplies its variance by its *size*: the information
that it holds about its linear predictors. The model's own variance would not do. By that, the mean of one large cluster
is almost known, and a comparison of it with a few small clusters would seem to rest on those alone.
"""

from typing import Any, NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.model.covariance.scores import Solved, times_count
from analysis.model.covariance.units import Clusters, ClusterTotals, Units
from analysis.rows.rows import Rows

# Were the assumed variance of this share only half the truth, a 95% interval would still cover 91%.
SMALL_SHARE = 0.3
ROUNDING_SHARE = 1e-8


class FullLeverage(NamedTuple):
    """The `information` D of the directions, and the greatest share of an estimate's variance that they may have."""

    information: Array
    most_share: float = ROUNDING_SHARE

    def assumed_meat(self, solved: Solved, meat: Array) -> Array:
        """D times the dispersion: the mean ratio of the `meat` to the information elsewhere, or the model's if more."""
        inverse = solved.solution.inverse
        other_directions = solved.parameters - round((inverse * self.information).sum())
        dispersion = (inverse * meat).sum() / max(other_directions, 1)
        return max(dispersion, solved.variance_scale) * self.information

    def excess(self, solved: Solved, units: Units) -> Array:
        """A matrix whose quadratic form is positive for the functions of θ that owe them more than `most_share`."""
        inverse = solved.solution.inverse
        by_size = _information_by_size(solved, units) @ inverse
        by_size *= solved.variance_scale * len(inverse) / by_size.trace()  # This gives it the scale of a covariance.
        excess = (inverse @ self.information @ inverse - self.most_share * inverse) @ by_size
        return (excess + excess.T) / 2


def _information_by_size(solved: Solved, units: Units) -> Array:
    """The sum of each unit's information times its size."""
    at_estimate = solved.at_estimate
    likelihood = at_estimate.likelihood
    pairs = likelihood.family.pairs
    is_diagonal = np.array([j == k for j, k in pairs])
    cluster_sizes = None
    if isinstance(units, Clusters):
        count = units.count(solved)

        def sizes(block: Block, rows: Rows) -> ClusterTotals:
            of_rows = times_count(at_estimate.terms(block, rows).information[is_diagonal].sum(axis=0), rows)
            return ClusterTotals.of(rows, count, lambda codes, size: np.bincount(codes, of_rows, size)[:, None])

        cluster_sizes = solved.matrix.total(sizes).table()[:, 0]

    def sums(block: Block, rows: Rows) -> Any:
        information = at_estimate.terms(block, rows).information
        size = information[is_diagonal].sum(axis=0) if cluster_sizes is None else cluster_sizes[rows.cluster]
        return likelihood.information(block, times_count(information * size, rows)[:, None], pairs)

    return likelihood.assemble(solved.matrix.layout, solved.matrix.total(sums), pairs)[0]
