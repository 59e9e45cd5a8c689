"""Which estimator a fit gets when `cov=` names none."""

from analysis.families.base import MeanKind
from analysis.model.covariance.estimators import CR1, CR2, ESTIMATORS, HC0, HC1, Estimator, ModelBased
from analysis.model.covariance.matrix import Covariance, estimate_covariance
from analysis.model.covariance.scores import Solved
from analysis.model.options import Options
from analysis.model.outcome import Outcome


def choose_covariance(solved: Solved, options: Options, outcome: Outcome) -> Covariance:
    """The covariance that the options name, or else the one that suits the fit."""
    return estimate_covariance(solved, _estimator(options, outcome).for_columns(options.special_columns))


def _estimator(options: Options, outcome: Outcome) -> type[Estimator]:
    if options.cov is not None:
        return ESTIMATORS[options.cov]
    if options.cluster:
        return CR1
    if outcome.family.is_quasi_likelihood:
        return CR2
    if options.weights:
        return HC0
    if outcome.is_binary and outcome.family.mean_kind is not MeanKind.RISK:
        return HC1 if outcome.family.is_least_squares else HC0
    return ModelBased
