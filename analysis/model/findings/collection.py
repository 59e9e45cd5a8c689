"""Every check that a fit makes of itself, in the order in which their findings are shown."""

from analysis.findings import Finding
from analysis.model.findings import estimation, integer_codes, sample_size, separation, suspect_values, variance
from analysis.model.model import FittedModel

_CHECKS = (
    suspect_values.missing_codes,
    suspect_values.unlogged_offset,
    estimation.not_converged,
    separation.separated,
    estimation.on_boundary,
    estimation.aliased,
    sample_size.rows_dropped,
    sample_size.few_events,
    variance.overdispersed,
    estimation.risks_out_of_range,
    sample_size.few_clusters,
    suspect_values.similar_levels,
    sample_size.sparse_levels,
    integer_codes.integer_coded,
)


def collect_findings(model: FittedModel) -> tuple[Finding, ...]:
    return tuple(finding for check in _CHECKS for finding in check(model))
