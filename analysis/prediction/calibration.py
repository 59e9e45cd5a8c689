"""Small binary regressions of what happened on what was predicted, for a batch of predictions at once."""

from typing import Any, NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.engines.cholesky import invert
from analysis.engines.newton import State, direction, maximise
from analysis.families.binomial import Binomial
from analysis.families.links import LOGIT
from analysis.prediction.scored_rows import CERTAIN, Scored
from analysis.rows.table import CHUNK_ROWS, add_up
from analysis.rows.threads import in_parallel

PRECISE = 1e-10  # decrement, after which one more step leaves rounding alone
REMOTE = 20.0  # log odds at which a prediction is as good as certain
_GLANCE = 1_000  # rows that usually show the outcomes to overlap
_MILD = 0.5  # a first step, in intercept or slope, that cannot overshoot


class Bins(NamedTuple):
    """Bins of the log odds, some of them empty: the mean and the amounts in each, and each row's bin."""

    centres: Array
    events: Array
    others: Array
    codes: Array


def narrow_bins(log_odds: Array, events: Array, others: Array, count: int) -> Bins:
    """Merge near neighbours at their mean, which changes a regression on them only in the second order."""
    low, high = np.clip([log_odds.min(), log_odds.max()], -REMOTE, REMOTE)
    codes = np.empty(len(log_odds), np.intp)

    def sums(start: int) -> Array:
        part = slice(start, start + CHUNK_ROWS)
        values, weight = log_odds[part].clip(low, high), events[part] + others[part]
        codes[part] = (values - low) * ((count - 1 + 1e-6) / max(high - low, 1e-3))
        return np.array([np.bincount(codes[part], each, count) for each in (events[part], weight, weight * values)])

    cases, totals, moment = add_up(in_parallel(sums, range(0, len(log_odds), CHUNK_ROWS)))
    return Bins(moment / np.maximum(totals, 1e-300), cases, np.maximum(totals - cases, 0), codes)


def regress(
    x: Array, offset: Any, events: Array, others: Array, start: Array, *, family: Binomial, tolerance: float = PRECISE
) -> Array:
    """Coefficients (batch, k) on the columns x, (batch, k, rows); NaN for a member that does not converge.

    `offset`, if any, and the amounts of each outcome are (batch, rows), or (rows,) where the members share them. The
    amounts must be on the scale of subjects, since the tolerance is.
    """
    weight = events + others
    share = events / np.maximum(weight, 1e-300)

    def objective(theta: Array, members: Array) -> State:
        own, known, y, w = (
            each[members] if np.ndim(each) > 1 and len(members) < len(x) else each
            for each in (x, offset, share, weight)
        )
        eta = np.einsum("bk,bkn->bn", theta, own)
        found = family.derivatives((eta if known is None else eta + known)[None], y, w)
        curvature = np.vecdot((own * found.weights[0, :, None])[:, None], own[:, :, None])
        return State(found.loglik, np.vecdot(own, found.score[0, :, None]), curvature, found.loglik)

    run = maximise(objective, np.atleast_2d(start), tolerance=tolerance)
    return np.where(run.converged[:, None], run.best, np.nan)


def intercept_and_slope(log_odds: Array, events: Array, others: Array, tolerance: float = PRECISE) -> Array:
    """For log odds (batch, rows): the intercept with the slope held at 1, then a free line.

    A certain prediction says nothing of either and is left out.
    """
    if max(log_odds.max(), -log_odds.min()) > CERTAIN:
        log_odds, events, others = (
            np.where(np.abs(log_odds) > CERTAIN, 0, each) for each in (log_odds, events, others)
        )
    x = np.ones((len(log_odds), 2, log_odds.shape[1]))
    x[:, 1] = log_odds
    # Both regressions start from the predictions as they are, so they share their first Newton step.
    risk = LOGIT.mean(log_odds)
    expected = risk * (events + others)
    gradient = np.vecdot(x, (events - expected)[:, None])
    curvature = (x * (expected * (1 - risk))[:, None]) @ x.transpose(0, 2, 1)
    shift, turn = gradient[:, :1] / curvature[:, :1, 0], direction(gradient, curvature)[0]
    shift, turn = (np.where(np.abs(each).max(axis=1, keepdims=True) < _MILD, each, 0) for each in (shift, turn))
    level = regress(x[:, :1], log_odds, events, others, shift, family=Binomial(), tolerance=tolerance)
    line = regress(x, None, events, others, turn + np.array([0, 1]), family=Binomial(), tolerance=tolerance)
    level[(events.sum(axis=-1) == 0) | (others.sum(axis=-1) == 0)] = np.nan
    line[~overlap(log_odds, events, others)] = np.nan
    return np.hstack([level, line])


def contradicted(log_odds: Array, events: Array, others: Array) -> bool:
    """Whether an outcome occurred that was predicted to be impossible."""
    return bool(events[log_odds < -CERTAIN].any() or others[log_odds > CERTAIN].any())


def overlap(log_odds: Array, events: Array, others: Array) -> Array:
    """Whether neither outcome's predictions all lie at or above the other's, so that a finite slope exists."""

    def exceeds(first: Array, second: Array, step: int) -> Array:
        highest = np.where(first[..., ::step] > 0, log_odds[..., ::step], -np.inf).max(axis=-1)
        return highest > np.where(second[..., ::step] > 0, log_odds[..., ::step], np.inf).min(axis=-1) + 1e-9

    found = exceeds(events, others, step := 1 + log_odds.shape[-1] // _GLANCE) & exceeds(others, events, step)
    return found if found.all() else exceeds(events, others, 1) & exceeds(others, events, 1)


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
