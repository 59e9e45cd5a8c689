"""Small binary regressions of what happened on what was predicted, for a batch of predictions at once."""

from typing import Any

import numpy as np

from analysis.diagnostics.scoring import CERTAIN, Scored
from analysis.engines.newton import State, invert, maximise
from analysis.families.glm import Binomial
from analysis.families.links import Array

PRECISE = 1e-10  # decrement, after which one more step leaves rounding alone
DIVERGING = 0.02  # a last Newton step in η that only a maximum at infinity leaves


def regress(
    x: Array, offset: Any, events: Array, others: Array, start: Array, *, family: Binomial, tolerance: float = PRECISE
) -> Array:
    """Coefficients (batch, k) on the columns x, (batch, k, rows); NaN for a member without a finite maximum.

    `offset` and the amounts of each outcome are (batch, rows), or (rows,) where the members share them.
    """
    weight = events + others
    share = np.divide(events, weight, out=np.zeros_like(weight), where=weight > 0)
    unit = min(1.0, float(weight.mean()))

    def objective(theta: Array, members: Array) -> State:
        own, *rest = (each[members] if np.ndim(each) > 1 and len(members) < len(x) else each for each in given)
        found = family.derivatives((theta[:, None] @ own).transpose(1, 0, 2) + rest[0], rest[1], rest[2])
        gradient = (own @ found.score[0, :, :, None])[:, :, 0]
        curvature = (own * found.weights[0, :, None]) @ own.transpose(0, 2, 1)
        return State(found.loglik, gradient, curvature, found.loglik)

    given = x, offset, share, weight
    run = maximise(objective, np.tile(start, (len(x), 1)), unit=unit, tolerance=tolerance)
    # Where the last step still moves the rows that carry the information, the fit is walking to infinity.
    pace = np.einsum("bj,bjk,bk->b", run.step, run.state.curvature, run.step) / run.state.curvature[:, 0, 0]
    return np.where((run.converged & (pace < DIVERGING**2))[:, None], run.best, np.nan)


def intercept_and_slope(odds: Array, events: Array, others: Array, tolerance: float = PRECISE) -> Array:
    """For log odds (batch, rows): the intercept with the slope held at 1, then a free intercept and slope.

    A certain prediction says nothing of either and is left out.
    """
    if (certain := np.abs(odds) > CERTAIN).any():
        odds, events, others = (np.where(certain, 0, each) for each in (odds, events, others))
    x = np.ones((len(odds), 2, odds.shape[1]))
    x[:, 1] = odds
    level = regress(x[:, :1], odds, events, others, np.zeros(1), family=Binomial(), tolerance=tolerance)
    line = regress(x, 0.0, events, others, np.array([0.0, 1.0]), family=Binomial(), tolerance=tolerance)
    line[~overlap(odds, events, others)] = np.nan
    return np.hstack([level, line])


def contradicted(odds: Array, events: Array, others: Array) -> bool:
    """Whether an outcome occurred that was predicted to be impossible."""
    return bool(events[odds < -CERTAIN].any() or others[odds > CERTAIN].any())


def overlap(odds: Array, events: Array, others: Array) -> Array:
    """Whether neither outcome's predictions all lie at or above the other's, so that a finite slope exists."""

    def exceeds(first: Array, second: Array) -> Array:
        return np.where(first > 0, odds, -np.inf).max(axis=-1) > np.where(second > 0, odds, np.inf).min(axis=-1) + 1e-9

    return exceeds(events, others) & exceeds(others, events)


def covariance_of(scored: Scored, x: Array, eta: Array, family: Binomial, used: Any = True) -> tuple[Array, Array]:
    """For a regression on x, (k, rows), of the rows `used`: the covariance, and each row's expected information."""
    events, others = scored.amounts()
    log_mean, log_rest, log_slope = family.link.logs(eta)
    rise, fall = (np.where(used, np.exp(log_slope - each), 0) for each in (log_mean, log_rest))
    information = (events + others) * rise * fall
    inverse = invert((x * information) @ x.T)
    if not scored.robust:
        return inverse, information
    return inverse @ scored.covariance((events, x * rise), (others, x * -fall)) @ inverse, information
