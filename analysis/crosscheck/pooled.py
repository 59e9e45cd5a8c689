"""The cross-check of a fit that is pooled over imputations.

Each completed table is checked as any fit is. Rubin's rules are then applied again, to statsmodels' numbers and by the
few lines here, and the result is compared with the pooled fit. The imputations are random draws, and are not checked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from analysis.arrays import Array
from analysis.crosscheck.claims import BothFits
from analysis.crosscheck.reference.predictions import Scenarios
from analysis.crosscheck.reference.reference_fit import ReferenceFit
from analysis.model.pooling.pooled_model import Imputations


def pool_references(references: Sequence[ReferenceFit]) -> ReferenceFit:
    """The first, with the pooled coefficients and variances in place of its own."""
    count = len(references)
    params = sum(each.params for each in references) / count
    within = sum(each.variances for each in references) / count
    between = sum((each.params - params) ** 2 for each in references) / (count - 1)
    return replace(
        references[0],
        params=np.asarray(params),
        variances=np.asarray(within + between + between / count),
        model_errors=np.mean([each.model_errors for each in references], axis=0),
        rounding=max(each.rounding for each in references),
    )


@dataclass(eq=False, kw_only=True)
class EveryImputation(BothFits):
    """Both sides' fits to every completed table, for the claims about pooled means."""

    imputations: Imputations
    references: Sequence[ReferenceFit] = field(repr=False)

    @property
    def tables(self) -> int:
        return len(self.imputations)

    def _compute_means(self, scenarios: Scenarios) -> Array:
        each_own = [
            BothFits(fit.source, fit.source, theirs).means(scenarios)
            for fit, theirs in zip(self.imputations, self.references)
        ]
        return np.concatenate(each_own)
