"""Links. A link g ties the mean μ to the linear predictor η: g(μ) = η.

Each link is one `Link` value. Its functions are named, and not lambdas, so that a fit can be pickled.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.messages import Message, Text

# A linear predictor at which every mean has reached its limit exactly, while arithmetic on it stays finite.
# A separated row, whose η is infinite, is given this value.
FAR = 800.0
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_DEEP_NORMAL_TAIL = 30.0  # Φ(−η) nears underflow beyond this, so its logarithm is computed directly.
_CERTAIN_HAZARD = 20.0  # The log hazard is cut off here, long after the risk has become 1.
_TINY_HAZARD = -35.0  # Below this log hazard the risk equals the hazard to the last digit.


class EffectScale(enum.Enum):
    """What a difference between two linear predictors is. The value names the scale of η itself."""

    MEAN = "mean"  # a difference of means or risks
    LOG_MEAN = "log mean"  # the logarithm of a ratio of means or risks
    LOG_ODDS = "log odds"  # the logarithm of an odds ratio
    LOG_HAZARD = "log hazard"  # the logarithm of a ratio of cumulative hazards
    LATENT = "latent"  # a shift on a scale of which only the direction is easily read

    @property
    def is_ratio(self) -> bool:
        """Whether tables give effects as ratios, by exponentiating them."""
        return self in (EffectScale.LOG_MEAN, EffectScale.LOG_ODDS)

    @property
    def is_readable(self) -> bool:
        """Whether an effect on this scale can stand as an answer. If not, reports lead with differences of risk."""
        return self.is_ratio or self is EffectScale.MEAN


class Logs(NamedTuple):
    """log μ, log(1 − μ) and log μ′, each computed so that it keeps its digits in both tails."""

    mean: Array
    complement: Array
    slope: Any


@dataclass(frozen=True)
class Link:
    """A link, with the derivatives of its inverse μ(η) that likelihoods need, and the words for it.

    Every function must stay finite, or take its limit, at η = ±`FAR`.
    """

    name: str
    function: Callable[[Any], Any]  # g, from the mean to η: R's `linkfun`
    mean: Callable[[Array], Array]  # g⁻¹, from η to the mean: R's `linkinv`
    slope: Callable[[Array], Array]  # μ′: R's `mu.eta`
    relative_curvature: Callable[[Array], Any]  # μ″/μ′
    relative_curvature_slope: Callable[[Array], Any]  # the derivative of μ″/μ′, for Firth's penalty
    logs: Callable[[Array], Logs]
    regression: Text  # what a binomial model under this link is called
    formula: str  # the mean in terms of η, as a report prints it
    python: str | None = None  # the same as a template of Python, for an η in brackets
    effect_scale: EffectScale = EffectScale.LATENT
    bounds: tuple[float, float] = (-np.inf, np.inf)  # the η between which the mean is a probability
    symmetric_distribution: Text | None = None  # the distribution whose function μ is, where μ(−η) = 1 − μ(η)
    steepness: float = 2.0  # how many times as fast as the logit's the mean can change, at most
    is_log_concave: bool = False  # whether μ′ is a density on the whole line whose logarithm is concave
    latent_variance: float = np.nan  # the variance of that density

    @property
    def is_bounded(self) -> bool:
        """Whether some linear predictors give a mean that is no probability."""
        return bool(np.isfinite(self.bounds).any())

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the two outcomes only changes the sign of η."""
        return self.symmetric_distribution is not None


def _zero(eta: Array) -> float:
    return 0.0


def _one(eta: Array) -> float:
    return 1.0


def _minus_one(eta: Array) -> float:
    return -1.0


def _logistic(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta))  # This is several times as fast as scipy's expit.


def _logistic_slope(eta: Array) -> Array:
    smaller_odds = np.exp(-np.abs(eta))
    return smaller_odds / (1 + smaller_odds) ** 2


def _logistic_curvature(eta: Array) -> Array:
    return -np.tanh(eta / 2)


def _logistic_curvature_slope(eta: Array) -> Array:
    return -2 * _logistic_slope(eta)


def _logistic_logs(eta: Array) -> Logs:
    log_mean = np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))
    log_complement = log_mean - eta
    return Logs(log_mean, log_complement, log_mean + log_complement)


LOGIT = Link(
    "logit",
    function=special.logit,
    mean=_logistic,
    slope=_logistic_slope,
    relative_curvature=_logistic_curvature,
    relative_curvature_slope=_logistic_curvature_slope,
    logs=_logistic_logs,
    regression=Message("logistic regression"),
    formula="1 / (1 + exp(−η))",
    python="1 / (1 + np.exp(-{}))",
    effect_scale=EffectScale.LOG_ODDS,
    symmetric_distribution=Message("logistic"),
    steepness=1.0,
    is_log_concave=True,
    latent_variance=np.pi**2 / 3,
)


def _log_normal_density(eta: Array) -> Array:
    return -0.5 * eta**2 - _LOG_ROOT_TWO_PI


def _normal_density(eta: Array) -> Array:
    return np.exp(_log_normal_density(eta))


def _normal_logs(eta: Array) -> Logs:
    distance = np.abs(eta)
    tail = special.ndtr(-distance)
    log_tail = np.log(tail)
    log_body = np.log1p(-tail)
    deep = distance > _DEEP_NORMAL_TAIL
    if deep.any():
        log_tail[deep] = special.log_ndtr(-distance[deep])
    positive = eta > 0
    log_mean = np.where(positive, log_body, log_tail)
    log_complement = np.where(positive, log_tail, log_body)
    return Logs(log_mean, log_complement, _log_normal_density(eta))


PROBIT = Link(
    "probit",
    function=special.ndtri,
    mean=special.ndtr,
    slope=_normal_density,
    relative_curvature=np.negative,
    relative_curvature_slope=_minus_one,
    logs=_normal_logs,
    regression=Message("probit regression"),
    formula="Φ(η)",
    python="scipy.special.ndtr{}",
    symmetric_distribution=Message("standard normal"),
    is_log_concave=True,
    latent_variance=1.0,
)


def _hazard(eta: Array) -> Array:
    return np.exp(np.minimum(eta, _CERTAIN_HAZARD))


def _cloglog(mean: Array) -> Array:
    return np.log(-np.log1p(-mean))


def _cloglog_mean(eta: Array) -> Array:
    return -np.expm1(-_hazard(eta))


def _cloglog_slope(eta: Array) -> Array:
    return np.exp(np.minimum(eta, _CERTAIN_HAZARD) - _hazard(eta))


def _cloglog_curvature(eta: Array) -> Array:
    return 1 - _hazard(eta)


def _cloglog_curvature_slope(eta: Array) -> Array:
    return -_hazard(eta)


def _cloglog_logs(eta: Array) -> Logs:
    hazard = _hazard(eta)
    log_mean = np.where(eta < _TINY_HAZARD, eta, np.log(-np.expm1(-hazard)))
    return Logs(log_mean, -hazard, np.minimum(eta, _CERTAIN_HAZARD) - hazard)


CLOGLOG = Link(
    "cloglog",
    function=_cloglog,
    mean=_cloglog_mean,
    slope=_cloglog_slope,
    relative_curvature=_cloglog_curvature,
    relative_curvature_slope=_cloglog_curvature_slope,
    logs=_cloglog_logs,
    regression=Message("complementary log-log regression"),
    formula="1 − exp(−exp(η))",
    python="-np.expm1(-np.exp{})",
    effect_scale=EffectScale.LOG_HAZARD,
    is_log_concave=True,
    latent_variance=np.pi**2 / 6,
)


def _exponential_logs(eta: Array) -> Logs:
    return Logs(eta, np.log(-np.expm1(eta)), eta)


LOG = Link(
    "log",
    function=np.log,
    mean=np.exp,
    slope=np.exp,
    relative_curvature=_one,
    relative_curvature_slope=_zero,
    logs=_exponential_logs,
    regression=Message("log-binomial regression"),
    formula="exp(η)",
    python="np.exp{}",
    effect_scale=EffectScale.LOG_MEAN,
    bounds=(-np.inf, 0.0),
    steepness=1.0,
)


def _unchanged(values: Array) -> Array:
    return values


def _identity_logs(eta: Array) -> Logs:
    return Logs(np.log(eta), np.log1p(-eta), 0.0)


IDENTITY = Link(
    "identity",
    function=_unchanged,
    mean=_unchanged,
    slope=np.ones_like,
    relative_curvature=_zero,
    relative_curvature_slope=_zero,
    logs=_identity_logs,
    regression=Message("binomial regression with the identity link"),
    formula="η",
    python="{}",
    effect_scale=EffectScale.MEAN,
    bounds=(0.0, 1.0),
    steepness=1.0,
)
