"""Links, each given by its inverse: the mean μ(η) and what the likelihood needs of its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from analysis.arrays import Array

FAR = 800.0  # a linear predictor at which every mean has reached its limit exactly, yet arithmetic stays finite
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Link:
    """`slope` is μ′ and `bend` is μ″/μ′. `logs` gives log μ, log(1 − μ) and log μ′ without cancellation.

    `bend_slope` is the derivative of `bend`, which only Firth's penalty needs. `bounds` are the linear predictors
    between which the mean is a probability.
    """

    name: str
    mean: Callable[[Array], Array]
    function: Callable[[Any], Any]
    slope: Callable[[Array], Array]
    bend: Callable[[Array], Any]
    bend_slope: Callable[[Array], Any]
    logs: Callable[[Array], tuple[Array, Array, Any]]
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __reduce__(self) -> tuple[Any, ...]:
        return link_named, (self.name,)


def _logistic(eta: Array) -> Array:
    result = np.exp(-eta)  # several times as fast as scipy's expit
    result += 1
    return np.reciprocal(result, out=result)


def _logistic_slope(eta: Array) -> Array:
    tail = np.exp(-np.abs(eta))
    return tail / (1 + tail) ** 2


def _logistic_logs(eta: Array) -> tuple[Array, Array, Array]:
    log_mean = np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))
    return log_mean, log_mean - eta, 2 * log_mean - eta


def _normal_logs(eta: Array) -> tuple[Array, Array, Array]:
    size = np.abs(eta)
    tail = special.ndtr(-size)
    small, large = np.log(tail), np.log1p(-tail)
    if (remote := size > 30).any():
        small[remote] = special.log_ndtr(-size[remote])
    positive = eta > 0
    return np.where(positive, large, small), np.where(positive, small, large), -0.5 * eta**2 - _LOG_ROOT_TWO_PI


def _hazard(eta: Array) -> Array:
    return np.exp(np.minimum(eta, 20))  # the risk is 1 long before this


def _cloglog_logs(eta: Array) -> tuple[Array, Array, Array]:
    hazard = _hazard(eta)
    return np.where(eta < -35, eta, np.log(-np.expm1(-hazard))), -hazard, np.minimum(eta, 20) - hazard


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            mean=_logistic,
            function=special.logit,
            slope=_logistic_slope,
            bend=lambda eta: -np.tanh(eta / 2),
            bend_slope=lambda eta: -2 * _logistic_slope(eta),
            logs=_logistic_logs,
        ),
        Link(
            "probit",
            mean=special.ndtr,
            function=special.ndtri,
            slope=lambda eta: np.exp(-0.5 * eta**2 - _LOG_ROOT_TWO_PI),
            bend=np.negative,
            bend_slope=lambda eta: -1.0,
            logs=_normal_logs,
        ),
        Link(
            "cloglog",
            mean=lambda eta: -np.expm1(-_hazard(eta)),
            function=lambda mean: np.log(-np.log1p(-mean)),
            slope=lambda eta: np.exp(np.minimum(eta, 20) - _hazard(eta)),
            bend=lambda eta: 1 - _hazard(eta),
            bend_slope=lambda eta: -_hazard(eta),
            logs=_cloglog_logs,
        ),
        Link(
            "log",
            mean=np.exp,
            function=np.log,
            slope=np.exp,
            bend=lambda eta: 1.0,
            bend_slope=lambda eta: 0.0,
            logs=lambda eta: (eta, np.log(-np.expm1(eta)), eta),
            bounds=(-np.inf, 0.0),
        ),
        Link(
            "identity",
            mean=lambda eta: eta,
            function=lambda mean: mean,
            slope=np.ones_like,
            bend=lambda eta: 0.0,
            bend_slope=lambda eta: 0.0,
            logs=lambda eta: (np.log(eta), np.log1p(-eta), 0.0),
            bounds=(0.0, 1.0),
        ),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]
