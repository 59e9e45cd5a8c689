"""One number from each side, their difference, and the tolerance within which they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.crosscheck.reference.reference_fit import ReferenceFit
from analysis.messages import Text
from analysis.model.model import FittedModel, Model

COEFFICIENT_TOLERANCE = 1e-4  # in standard errors: the distance from the maximum at which a fit is accepted
ERROR_TOLERANCE = 1e-5  # relative
LIKELIHOOD_TOLERANCE = 1e-6  # absolute, or as below where that is more
# The integral over a random intercept is only as exact as it needs to be.
_QUADRATURE_TOLERANCE = 1e-3  # of coefficients and of their errors, in standard errors
_QUADRATURE_PER_GROUP = 2e-7  # of the log-likelihood
_SUMMING = 1e-11  # relative error of a summed log-likelihood
_SAFETY = 10  # A tolerance is at least this many times the estimated rounding error.
_COMPOUNDING = 10  # A standard error has several sources of rounding, which compound.
_LOGARITHM_ROUNDING = 1e-9  # so that an exact power of ten is not rounded up to the next


@dataclass(frozen=True)
class Comparison:
    """A row of the cross-check's table."""

    quantity: str
    term: Text
    statsmodels: float
    irls: float
    difference: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        return bool(self.difference <= self.tolerance)


def tolerance_for(least: float, rounding: float) -> float:
    """A power of ten, so that a report can print it as a bound that is the same on every machine."""
    needed = max(least, _SAFETY * rounding)
    if not math.isfinite(needed):
        return math.inf
    return 10.0 ** math.ceil(math.log10(needed) - _LOGARITHM_ROUNDING)


def _least(usual: float, theirs: ReferenceFit) -> float:
    return _QUADRATURE_TOLERANCE if theirs.integrated_groups else usual


def compare_coefficients(ours: Sequence[Model], theirs: ReferenceFit) -> list[Comparison]:
    """`ours` begins with the IRLS fit. Where statsmodels made the reported one, that follows and must agree too."""
    names = ours[0].label_texts
    values = np.array([model.coefficients.values for model in ours])
    gaps = np.abs(values - theirs.params).max(axis=0)
    differences = np.where(gaps == 0, 0.0, gaps / theirs.model_errors)
    tolerance = tolerance_for(_least(COEFFICIENT_TOLERANCE, theirs), theirs.rounding)
    return [
        Comparison("coefficient", names[j], theirs.params[j], values[0, j], differences[j], tolerance)
        for j in np.flatnonzero(np.isfinite(values).any(axis=0))
    ]


def compare_errors(ours: Sequence[Model], theirs: ReferenceFit) -> list[Comparison]:
    """They are compared through the variances, since a robust error that is truly zero is the root of mere noise."""
    names = ours[0].label_texts
    errors = np.array([model.coefficients.errors for model in ours])
    gaps = np.abs(errors**2 - theirs.variances).max(axis=0)
    differences = np.where(gaps == 0, 0.0, gaps / (2 * np.maximum(theirs.variances, theirs.model_errors**2)))
    tolerance = tolerance_for(_least(ERROR_TOLERANCE, theirs), _COMPOUNDING * theirs.rounding)
    tolerance += ours[0].covariance.approximation
    return [
        Comparison("std_error", names[j], np.sqrt(theirs.variances[j]), errors[0, j], differences[j], tolerance)
        for j in np.flatnonzero(np.isfinite(errors).any(axis=0))
    ]


def loglik_tolerance(model: FittedModel, theirs: ReferenceFit) -> float:
    mean_weight = model.totals.weight / model.totals.subjects
    summed = abs(theirs.loglik) + abs(model.likelihood_constant)
    least = max(LIKELIHOOD_TOLERANCE * mean_weight, _SUMMING * summed, _QUADRATURE_PER_GROUP * theirs.integrated_groups)
    if model.options.firth:  # The likelihood is not at its own maximum, so it follows the coefficients.
        least = max(least, COEFFICIENT_TOLERANCE)
    return tolerance_for(least, theirs.rounding * mean_weight * math.sqrt(model.nobs))


def compare_loglik(ours: Sequence[FittedModel], theirs: ReferenceFit) -> list[Comparison]:
    model = ours[0]
    if model.family.is_least_squares and np.isnan(theirs.loglik):  # An exact fit has no finite likelihood.
        return []
    difference = np.max([abs(each.llf - theirs.loglik) for each in ours])
    return [Comparison("log-likelihood", "", theirs.loglik, model.llf, difference, loglik_tolerance(model, theirs))]


def compare_shape(model: FittedModel, theirs: ReferenceFit) -> list[Comparison]:
    """The shape of a family that has one. The difference is in standard errors, as that of a coefficient is."""
    if theirs.shape is None:
        return []
    ((name, ours),) = model.family.extra_estimates.items()
    cancelled = np.spacing(model.totals.means[0])  # Terms as large as the counts cancel in the score.
    tolerance = tolerance_for(COEFFICIENT_TOLERANCE, theirs.rounding + cancelled)
    return [Comparison(name, "", theirs.shape.shape, ours, theirs.shape.distance, tolerance)]


def compare_conditions(theirs: ReferenceFit) -> list[Comparison]:
    return [Comparison("condition", name, value, 0.0, value, tolerance) for name, value, tolerance in theirs.conditions]
