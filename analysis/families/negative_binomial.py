"""Negative binomial regression: counts with the mean μ = exp(η) and the variance μ + μ²/θ.

θ is the family's shape, and an infinite θ gives the Poisson model. With p = μ/(θ + μ), a row's log-likelihood is

    yη − (y + θ)·log(1 + μ/θ)  +  log Γ(y + θ) − log Γ(θ) − y·log θ − log y!

Its score in η is y − (y + θ)p, its observed information (y + θ)p(1 − p), and its expected information θp.

The gamma functions nearly cancel where θ is large. So they are written by Stirling's formula, with its remainder δ:

    log Γ(y + θ) − log Γ(θ) − y·log θ = (y + θ − ½)·log(1 + y/θ) − y + δ(y + θ) − δ(θ)
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.families.base import Derivatives, InvalidOutcome, weighted_sum
from analysis.families.glm import CountFamily
from analysis.families.poisson import Poisson
from analysis.families.shape import OutcomeTally, ShapeDerivatives, ShapedFamily
from analysis.messages import Message

_POISSON = Poisson()
_SERIES_FROM = 30.0  # From here on, four terms of Stirling's series are exact to rounding.
_SERIES_COEFFICIENTS = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680])
_SERIES_POWERS = np.array([-1.0, -3.0, -5.0, -7.0])


@dataclass(frozen=True)
class NegativeBinomial(CountFamily, ShapedFamily):
    name = "negative-binomial"

    @property
    def regression(self) -> Message:
        return Message("negative binomial regression")

    @property
    def extra_parameters(self) -> tuple[str, ...]:
        return ("theta",)

    @property
    def limiting_family(self) -> Poisson:
        return _POISSON

    @property
    def _is_poisson(self) -> bool:
        return self.shape == np.inf

    def check_outcome(self, y: Array, *, robust: bool) -> InvalidOutcome | None:
        """θ comes from the distribution of whole counts, whatever the standard errors."""
        return super().check_outcome(y, robust=False)

    def row_loglik(self, y: Array, mean: Array) -> Array:
        if self._is_poisson:
            return _POISSON.row_loglik(y, mean)
        return special.xlogy(y, mean) - (y + self.shape) * np.log1p(mean / self.shape)

    def likelihood_constant(self, y: Array, w: Array) -> float:
        tally = OutcomeTally.of(y, w)
        counts = tally.values
        factorials = _POISSON.likelihood_constant(counts, tally.weights)
        if self._is_poisson:
            return factorials
        theta = self.shape
        gammas = (counts + theta - 0.5) * np.log1p(counts / theta) - counts + _remainder_change(counts, theta)[0]
        return factorials + float(tally.weights @ gammas)

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.shape

    def variance_slope(self, mean: Array) -> Array:
        return 1 + 2 * mean / self.shape

    def sample(self, rng: np.random.Generator, mean: Array, subjects: Array) -> Array:
        if self._is_poisson:
            return _POISSON.sample(rng, mean, subjects)
        return rng.poisson(rng.gamma(subjects * self.shape, mean / self.shape))

    def _score_factor(self, eta: Array, mean: Array) -> Array:
        return 1 / (1 + mean / self.shape)

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        if self._is_poisson:
            return _POISSON.derivatives(eta, y, w)
        mean = np.exp(eta)
        excess = mean / self.shape
        q = 1 / (1 + excess)  # 1 − p
        loglik = y * eta - (y + self.shape) * np.log1p(excess)
        information = mean * q
        if not expected:
            information *= (1 + y / self.shape) * q
        return Derivatives(weighted_sum(loglik[0], w), (y - mean) * q * w, information * w)

    @property
    def standard_errors_need_expected(self) -> bool:
        return not self._is_poisson

    def shape_derivatives(self, eta: Array, y: Array, w: Array) -> tuple[ShapeDerivatives, Array]:
        theta = self.shape
        excess = np.exp(eta) / theta
        q = 1 / (1 + excess)
        p = excess * q
        score = float(w @ ((y + theta) * p - theta * np.log1p(excess)))
        between = p * (theta * p - y * q)
        information = float(w @ (p * (y * (1 + q) - theta * p))) - score
        return ShapeDerivatives(score, information), between * w

    def constant_derivatives(self, tally: OutcomeTally) -> ShapeDerivatives:
        theta = self.shape
        y = tally.values
        share = y / (y + theta)
        logarithm = theta * np.log1p(y / theta)
        _, slope, curvature = _remainder_change(y, theta)
        score = logarithm - y + share / 2 + theta * slope
        second = logarithm - theta * share - share * (1 - share) / 2 + theta * slope + theta**2 * curvature
        return ShapeDerivatives(float(tally.weights @ score), -float(tally.weights @ second))

    def moment_sums(self, eta: Array, y: Array, w: Array) -> Array:
        mean = np.exp(eta)
        return np.array([w @ (mean * mean), w @ (mean * y)])

    def moment_shape(self, sums: Array, tally: OutcomeTally) -> float:
        """Σμ² over Σ((y − μ)² − y). The latter is twice the slope of the log-likelihood in 1/θ at the Poisson fit."""
        squared_means, products = sums
        excess = tally.weights @ (tally.values * (tally.values - 1)) - 2 * products + squared_means
        return float(squared_means / excess) if excess > 0 else np.inf


def _remainder_change(y: Array, theta: float) -> Array:
    """δ(y + θ) − δ(θ), and its first two derivatives in θ: (3, values)."""
    remainders = _stirling_remainder(np.append(y + theta, theta))
    return remainders[:, :-1] - remainders[:, -1:]


def _stirling_remainder(x: Array) -> Array:
    """δ(x) = log Γ(x) − (x − ½)·log x + x − ½·log 2π, and its first two derivatives: (3, values)."""
    powers = _SERIES_POWERS
    terms = _SERIES_COEFFICIENTS * x[:, None] ** powers
    by_series = [terms.sum(axis=1), terms @ powers / x, terms @ (powers * (powers - 1)) / x**2]
    directly = [
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi),
        special.digamma(x) - np.log(x) + 0.5 / x,
        special.zeta(2, x) - 1 / x - 0.5 / x**2,
    ]
    return np.where(x >= _SERIES_FROM, by_series, directly)
