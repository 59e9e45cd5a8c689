"""Which covariance a fit gets when `cov=` names none.

| Fit | Covariance |
| --- | --- |
| A survey with strata | The design's |
| Clusters, sampling weights, a fraction, or a 0/1 outcome under a family of numbers | CR2 |
| One categorical outcome for each subject | The model's, whose variance cannot be wrong |
| Numbers, counts, or successes out of several trials | The model's, unless the data contradict it; then CR2 |

The last is the *switch*. It needs a test to reject the model's variance, and the two covariances to differ by enough
to matter.
"""

from dataclasses import replace

import numpy as np

from analysis.families.base import MeanKind
from analysis.families.glm import GLM
from analysis.families.shape import ShapedFamily
from analysis.messages import Message
from analysis.model.covariance.estimators import CR2, ESTIMATORS, DesignBased, ModelBased
from analysis.model.covariance.matrix import SINGULAR, Covariance, estimate_covariance
from analysis.model.covariance.scores import Solved
from analysis.model.covariance.variance_tests import (
    against_equal_variances,
    against_one_shape,
    against_the_familys_variance,
)
from analysis.model.options import Options
from analysis.model.outcome import Outcome

_FEWEST_RESIDUALS = 10  # degrees of freedom; with fewer, a sandwich is mostly noise and lack of fit
_SAME_ERRORS = 1.1  # Two standard errors within this ratio are as good as each other.
_NO_VARIANCE = 1e-9  # a robust variance, against the model's, that shows a direction to have no residuals


def choose_covariance(solved: Solved, options: Options, outcome: Outcome) -> Covariance:
    """The covariance that the options name, or else the one that suits the fit."""
    if options.cov is not None:
        return estimate_covariance(solved, ESTIMATORS[options.cov].for_columns(options.special_columns))
    if options.strata:
        return estimate_covariance(solved, DesignBased.for_columns(options.special_columns))
    is_binary_as_number = outcome.has_two_values and outcome.family.mean_kind is not MeanKind.RISK
    if options.cluster or options.weights or is_binary_as_number or outcome.family.is_quasi_likelihood:
        return estimate_covariance(solved, CR2.for_columns(options.special_columns))
    model_based = estimate_covariance(solved, ModelBased())
    if not _can_be_tested(solved):
        return model_based
    if contradiction := _contradiction(solved):
        robust = estimate_covariance(solved, CR2())
        if _differ(robust, model_based):
            return replace(robust, switch=contradiction)
    return replace(model_based, passed_test=True)


def _can_be_tested(solved: Solved) -> bool:
    """Whether the outcome is free to vary in other ways than the model says, and has the residuals to show it.

    Those of a ridge, or of a fit that did not converge, also hold its bias.
    """
    family = solved.problem.family
    has_several_trials = solved.subjects > solved.observations
    is_free = isinstance(family, GLM) and (family.mean_kind is not MeanKind.RISK or has_several_trials)
    is_at_maximum = solved.solution.maximum.converged and not solved.problem.target.ridge
    return is_free and is_at_maximum and solved.residual_df >= _FEWEST_RESIDUALS


def _contradiction(solved: Solved) -> Message | None:
    if solved.problem.family.is_least_squares:
        return against_equal_variances(solved)
    contradiction = against_the_familys_variance(solved)
    if contradiction is None and isinstance(solved.problem.family, ShapedFamily):
        return against_one_shape(solved)
    return contradiction


def _differ(robust: Covariance, model_based: Covariance) -> bool:
    """Whether any combination of the coefficients has standard errors that differ by enough to matter.

    The ratios of its two variances range over the eigenvalues of one matrix against the other, whatever the coding.
    """
    variances = model_based.matrix.diagonal()
    errors = np.sqrt(np.where(variances > 0, variances, 1))
    scale = errors * errors[:, None]
    sizes, axes = np.linalg.eigh(model_based.matrix / scale)
    moves = sizes > SINGULAR  # Separation and a boundary hold some directions still.
    whitening = axes[:, moves] / np.sqrt(sizes[moves])
    ratios = np.linalg.eigvalsh(whitening.T @ (robust.matrix / scale) @ whitening)
    ratios = ratios[ratios > _NO_VARIANCE]
    return bool((ratios > _SAME_ERRORS**2).any() or (ratios < _SAME_ERRORS**-2).any())
