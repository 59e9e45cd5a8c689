"""Families with one linear predictor. Their log-likelihoods leave out the terms that hold no parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.families.base import ZERO, Derivatives, Family, Inequality, weighted, weighted_sum
from analysis.families.links import LINKS, Link

_LARGEST_EXPONENT = 700.0
# Under the log and identity links the edge of [0, 1] is moved out by this much, so that logarithms stay finite on it.
SLACK = 1e-13
EDGE = 1e-8  # a linear predictor this close to its bound lies on it


@dataclass(frozen=True)
class Gaussian(Family):
    """With unit variance: the log-likelihood is minus half the residual sum of squares."""

    name = "gaussian"
    link: Link = LINKS["identity"]

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        residual = y - eta
        loglik = -0.5 * weighted_sum(residual[0] ** 2, w)
        return Derivatives(loglik, weighted(residual, w), weighted(np.ones_like(eta), w))

    def null_predictors(self, means: Array) -> Array:
        return means

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"
    link: Link = LINKS["log"]

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        mean = np.exp(eta)
        return Derivatives(weighted_sum(y * eta[0] - mean[0], w), weighted(y - mean, w), weighted(mean, w))

    def null_predictors(self, means: Array) -> Array:
        return np.log(means)

    def variance(self, mean: Array) -> Array:
        return mean

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        positive = np.flatnonzero(y > 0)
        return [
            Inequality(0, ZERO, positive, (w * y)[positive]),
            Inequality(ZERO, 0, np.arange(len(y)), w * np.exp(eta[0])),
        ]

    def jeffreys(self, eta: Array, y: Array) -> tuple[Array, Any, Any, Any]:
        return np.exp(eta), 0.0, 1.0, 0.0


@dataclass(frozen=True)
class Binomial(Family):
    """y is the share of successes. A `barrier` adds that many successes and failures to each row that could leave
    [0, 1], which is the logarithmic barrier of an interior-point method.

    With a = μ′/μ and b = μ′/(1 − μ), the score is ya − (1 − y)b and the expected information is ab.
    """

    name = "binomial"
    link: Link = LINKS["logit"]
    barrier: float = 0.0

    @property
    def bounded(self) -> bool:
        return self.link.bounds[1] < np.inf

    def _ratios(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """log μ, log(1 − μ), a and b."""
        if self.bounded:
            eta = eta - SLACK if self.link.name == "log" else SLACK + eta * (1 - 2 * SLACK)
        log_mean, log_rest, log_slope = self.link.logs(eta)
        return log_mean, log_rest, np.exp(log_slope - log_mean), np.exp(log_slope - log_rest)

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        if self.link.name == "logit":
            return _logistic_derivatives(eta, y, w)
        log_mean, log_rest, a, b = self._ratios(eta)
        successes, failures = w * y, w * (1 - y)
        if self.barrier:
            successes, failures = successes + self.barrier * (self.link.name == "identity"), failures + self.barrier
        loglik = weighted_sum(log_mean[0], successes) + weighted_sum(log_rest[0], failures)
        rise, fall = successes * a, failures * b
        if expected:
            information = np.where(self.on_edge(eta), 0, a * b) if self.bounded else a * b
            return Derivatives(loglik, rise - fall, weighted(information, w))
        bend = self.link.bend(eta)
        return Derivatives(loglik, rise - fall, np.maximum(rise * (a - bend) + fall * (b + bend), 0))

    def null_predictors(self, means: Array) -> Array:
        return self.link.function(means)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def on_edge(self, eta: Array) -> Array:
        low, high = self.link.bounds
        return (np.abs(eta - low) < EDGE) | (np.abs(eta - high) < EDGE)

    def mean(self, eta: Array) -> Array:
        mean = self.link.mean(eta)
        return np.where(self.on_edge(eta), np.round(mean), mean) if self.bounded else mean

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        if self.link.name == "identity":
            return []
        if self.link.name == "logit":
            odds = np.exp(np.minimum(eta[0], _LARGEST_EXPONENT))
            a = 1 / (1 + odds)
            b = odds * a
        else:
            _, _, a, b = self._ratios(eta[0])
        some, not_all = np.flatnonzero(y > 0), np.flatnonzero(y < 1)
        return [Inequality(0, ZERO, some, (w * y * a)[some]), Inequality(ZERO, 0, not_all, (w * (1 - y) * b)[not_all])]

    def jeffreys(self, eta: Array, y: Array) -> tuple[Array, Any, Any, Any]:
        """What Firth's penalty needs: the expected information w, observed minus expected, (log w)′ and (log w)″."""
        if self.link.name == "logit":
            odds = np.exp(np.minimum(eta, _LARGEST_EXPONENT))
            rest = np.reciprocal(odds + 1)
            odds *= rest
            information = odds * rest
            rest -= odds
            return information, 0.0, rest, -2 * information
        _, _, a, b = self._ratios(eta)
        bend = self.link.bend(eta)
        on_success, on_failure = a * (a - bend), b * (b + bend)
        excess = y * on_success + (1 - y) * on_failure - a * b
        return a * b, excess, 2 * bend - a + b, 2 * self.link.bend_slope(eta) + on_success + on_failure


def _logistic_derivatives(eta: Array, y: Array, w: Array) -> Derivatives:
    """The commonest case in one exponential and one logarithm, with small residuals kept to full precision."""
    eta = np.minimum(eta, _LARGEST_EXPONENT)
    odds = np.exp(eta)
    rest = odds + 1
    eta *= y
    eta -= np.log(rest)
    np.reciprocal(rest, out=rest)
    odds *= rest
    score = odds * (y - 1)
    score += y * rest
    odds *= rest
    return Derivatives(
        weighted_sum(eta.sum(axis=0) if len(eta) > 1 else eta[0], w), weighted(score, w), weighted(odds, w)
    )


GLM = Gaussian | Poisson | Binomial
