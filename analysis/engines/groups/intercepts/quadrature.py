"""Adaptive quadrature: nodes that are centred on each group's mode and spaced by its scale (Liu and Pierce, 1994).

The number of nodes is each group's own. An exact integral would not change if its nodes were moved or spread, and by
parts the two rates of change are E[h′] and 1 + E[(z − mode)·h′], with the expectation over the group's posterior. Both
come free with the score. So they measure a rule's error, and a group in which either is too large gets the next rule.

The first rules are Gauss and Hermite's. Those converge slowly where σ is large and a group's outcomes are all alike,
since its integrand is then a normal curve that ends at a cliff. The later rules are trapezoidal, which suits a cliff.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.engines.groups.intercepts.integrand import Integrand, Modes
from analysis.families.base import Derivatives

# The two rates are about ten times the error in a group's log-likelihood. Held to this, they leave the estimates
# within a thousandth of a standard error of the exact maximum, even with a million groups.
TOLERANCE = 1e-6
_ROUNDING = 1e-14  # of a group's log-likelihood, which no rule can better
_FARTHEST = 7.0  # from the mode, in z; the integrand is there below 1e-10 of its height
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Nodes(NamedTuple):
    """∫f is about Σ exp(`log_weights`)·f(mode + `offsets`). Both are (nodes, groups)."""

    offsets: Array
    log_weights: Array


@dataclass(frozen=True)
class GaussHermite:
    count: int

    def nodes(self, scale: Array) -> Nodes:
        points, weights = _hermite(self.count)
        return Nodes(points * scale, np.log(weights) + points**2 / 2 + np.log(scale))


@cache
def _hermite(count: int) -> tuple[Array, Array]:
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return points[:, None], weights[:, None]


@dataclass(frozen=True)
class Trapezoid:
    """Even steps in t, where the offset is scale·sinh(t): close about the mode, and wide in the tails."""

    count: int

    def nodes(self, scale: Array) -> Nodes:
        end = np.arcsinh(_FARTHEST / scale)
        t = np.linspace(-1, 1, self.count)[:, None] * end
        spacing = 2 * end / (self.count - 1)
        return Nodes(scale * np.sinh(t), np.log(spacing * scale * np.cosh(t)))


Rule = GaussHermite | Trapezoid

RULES: tuple[Rule, ...] = (
    *(GaussHermite(count) for count in (9, 15, 25)),
    *(Trapezoid(count) for count in (64, 128, 256, 512, 1024, 2048, 4096)),
)


class Integrals(NamedTuple):
    """One rule's work on some groups. `z`, `posterior` and `score` are (nodes, groups)."""

    loglik: Array  # each group's integrated log-likelihood
    is_accurate: Array
    z: Array
    posterior: Array  # each node's share of its group's integral
    score: Array  # the derivative of the group's log-likelihood in its intercept
    by_row: Derivatives


def integrate(integrand: Integrand, modes: Modes, rule: Rule) -> Integrals:
    """Each group's integral by one rule. One that cannot be computed is NaN, and counts as accurate."""
    offsets, log_weights = rule.nodes(modes.scale)
    z = modes.z + offsets
    by_row = integrand.by_row(z)
    log_terms = integrand.groups.sum(by_row.loglik) - z**2 / 2 + log_weights
    score = integrand.groups.sum(by_row.score[0])
    if not np.isfinite(score).all():  # At a far node a probability has underflowed. That node has no weight.
        for values in (score, by_row.score, by_row.weights):
            values[~np.isfinite(values)] = 0
    largest = log_terms.max(axis=0)
    terms = np.exp(log_terms - largest)
    total = terms.sum(axis=0)
    posterior = terms / total
    loglik = largest + np.log(total) - _LOG_ROOT_TWO_PI

    weighted_slope = posterior * (integrand.sd * score - z)
    if_moved = modes.scale * weighted_slope.sum(axis=0)
    if_spread = 1 + (weighted_slope * offsets).sum(axis=0)
    is_inaccurate = np.hypot(if_moved, if_spread) > TOLERANCE + _ROUNDING * np.abs(loglik)
    return Integrals(loglik, ~is_inaccurate, z, posterior, score, by_row)
