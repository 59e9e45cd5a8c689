"""Generalised linear models: one linear predictor, and a variance V(μ) that follows from the mean.

The score of a row is (y − μ)·μ′/V and its expected information is μ′²/V, so a new family needs only its
log-likelihood, its variance and a way to draw from it. The built-in ones override what has a faster or more accurate
closed form.

The log-likelihood of a GLM is linear in y, apart from its constant. That is what allows rows with the same
predictors to be merged into one row with their mean outcome.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from analysis.arrays import Array
from analysis.families.base import (
    ZERO,
    Derivatives,
    Family,
    Inequality,
    InvalidOutcome,
    MeanKind,
    OutcomeType,
    weighted_sum,
)
from analysis.families.links import LOG, Link
from analysis.messages import Message


class Residuals(NamedTuple):
    """What each row of weight one shows of the fit."""

    mean: Array
    information: Any  # expected, in η
    pearson: Array
    deviance: Array


class JeffreysTerms(NamedTuple):
    """What Firth's penalty needs of each row of weight one, whose expected information in η is W."""

    information: Array  # W
    excess: Any  # the observed information less W
    log_slope: Any  # (log W)′
    log_curvature: Any  # (log W)″


@dataclass(frozen=True)
class GLM(Family):
    link: Link

    @classmethod
    def under(cls, link: Link, categories: int = 0, baseline: int = 0) -> Self:
        return cls(link)

    @property
    def prediction_rule(self) -> Message:
        return Message("The prediction is {formula}.", formula=self.link.formula)

    @abstractmethod
    def row_loglik(self, y: Array, mean: Array) -> Array:
        """Each row's log-likelihood, without the terms that hold no parameter. It must allow y = mean = 0."""

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """V(μ)."""

    @abstractmethod
    def variance_slope(self, mean: Array) -> Array:
        """V′(μ)."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, mean: Array, subjects: Array) -> Array:
        """Draw the total outcome of so many `subjects` with this mean. The result has the shape of `subjects`."""

    def _score_factor(self, eta: Array, mean: Array) -> Array:
        """μ′/V, by which the residual is multiplied in the score. It is 0 for a mean at the end of its range."""
        variance = self.variance(mean)
        return np.where(variance > 0, self.link.slope(eta) / variance, 0.0)

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        mean = self.mean(eta)
        factor = self._score_factor(eta, mean)
        score = (y - mean) * factor
        information = self.link.slope(eta) * factor
        if not expected:
            information = information - score * (self.link.relative_curvature(eta) - self.variance_slope(mean) * factor)
        return Derivatives(weighted_sum(self.row_loglik(y, mean)[0], w), score * w, information * w)

    @property
    def standard_errors_need_expected(self) -> bool:
        return True

    def null_predictors(self, means: Array) -> Array:
        return self.link.function(means)

    def null_loglik(self, means: Array) -> float:
        return float(self.row_loglik(means, means)[0])

    def mean(self, eta: Array) -> Array:
        return self.link.mean(eta)

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        return self.mean(eta), self.link.slope(eta)[None]

    def mean_second_derivative(self, eta: Array, move: Array) -> Array:
        return (self.link.slope(eta) * self.link.relative_curvature(eta) * move)[None]

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        """Twice the log-likelihood that a row loses against a model that fits it exactly."""
        return 2 * (self.row_loglik(y, y) - self.row_loglik(y, mean))

    def residuals(self, eta: Array, y: Array) -> Residuals:
        """For the rows of a single fit, whose η is (rows,)."""
        mean = self.mean(eta)
        information = self.link.slope(eta) * self._score_factor(eta, mean)
        return scaled_residuals(mean, information, y - mean, self.variance(mean), self.unit_deviance(y, mean))

    def jeffreys(self, eta: Array, y: Array) -> JeffreysTerms:
        """Only a family that lists the option `penalty` is asked for this."""
        raise NotImplementedError(f"The {self.name} family takes a penalty but does not define jeffreys().")


def scaled_residuals(mean: Array, information: Any, residual: Array, variance: Array, deviance: Array) -> Residuals:
    """Pearson's and the deviance residuals, from the raw one. A row that is fitted with certainty has none."""
    pearson = np.where(residual == 0, 0.0, residual / np.sqrt(variance))
    return Residuals(mean, information, pearson, np.copysign(np.sqrt(np.maximum(deviance, 0)), residual))


@dataclass(frozen=True)
class CountFamily(GLM):
    """A GLM for counts, under the log link. Its maximum lies at infinity where a mean can go to 0."""

    outcome_type = OutcomeType.NUMBER
    mean_kind = MeanKind.COUNT
    default_link = LOG
    options = frozenset({"event", "offset", "time"})

    link: Link = LOG

    def check_outcome(self, y: Array, *, robust: bool) -> InvalidOutcome | None:
        invalid = y < 0 if robust else (y < 0) | (y != np.floor(y))
        if not invalid.any():
            return None
        row = int(invalid.argmax())
        remedy = Message('Correct it, or use {family="gaussian"}.')
        if y[row] >= 0:
            remedy = Message(
                "For a rate, make the number of events the outcome, and name the time at risk with {time=}. For other "
                'amounts use {family="poisson"} with {cov="CR2"}.'
            )
        return InvalidOutcome(row, Message("counts"), remedy)

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        mean = self.mean(eta[0])
        factor = w * self._score_factor(eta[0], mean)
        positive = np.flatnonzero(y > 0)
        rising = Inequality(0, ZERO, positive, (factor * y)[positive])
        falling = Inequality(ZERO, 0, np.arange(len(y)), factor * mean)
        return [rising, falling]
