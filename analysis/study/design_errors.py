"""The standard errors of a survey's weighted means and shares, as R's `svyby` with `svymean` gives them.

A group's mean is a ratio of two weighted sums. To first order it errs by the weighted sum of (value − mean) over the
group's rows, divided by the group's weight. The other rows stay in the design.
"""

from collections.abc import Callable

import numpy as np

from analysis.arrays import Array
from analysis.design.survey import Survey
from analysis.model.covariance.stratified import variances_of_sums
from analysis.rows.rows import Rows
from analysis.rows.table import CHUNK_ROWS, Table
from analysis.study.balance import Membership

_MOST_VALUES = 32 * CHUNK_ROWS  # that one chunk holds, for all the groups and levels


def errors_of_means(
    survey: Survey, table: Table, membership: Membership, values: Callable[[Rows], Array], means: Array
) -> Array:
    """Those of the `means`, (groups, levels), of some `values`, (levels, rows)."""
    group_weights = table.total(lambda rows: membership(rows) @ rows.weight)

    def deviations(rows: Rows) -> Array:
        return (membership(rows)[:, None] * (values(rows) - means[..., None])).reshape(means.size, -1)

    variances = variances_of_sums(survey, table, deviations, chunk=max(1, _MOST_VALUES // means.size))
    return np.sqrt(np.maximum(variances, 0)).reshape(means.shape) / group_weights[:, None]
