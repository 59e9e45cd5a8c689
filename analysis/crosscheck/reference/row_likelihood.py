"""statsmodels' side of the cross-check: its own fit, and its likelihood row by row.

Nothing here uses the arithmetic of `families` or of the Newton loop; a `Family` serves only as a label. Linear
predictors come as (K, rows). Under separation a `push` of the same shape says where each of them is heading, and
rows are taken at their limit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from analysis.arrays import Array
from analysis.engines.statsmodels import Arrays, glm_family, load
from analysis.errors import silenced
from analysis.families.base import Family
from analysis.families.binomial import Binomial
from analysis.families.gaussian import Gaussian
from analysis.families.multinomial import Multinomial
from analysis.families.one_vs_rest import OneVsRest
from analysis.families.ordinal import Ordinal
from analysis.families.poisson import Poisson

MOVING = 1e-9  # a push that rounding cannot explain
_RESOLVED = 1e-9  # probability of an observed outcome down to which statsmodels keeps seven digits of its logarithm
_SMALLEST = 1e-15  # statsmodels clips means just below this, and its derivatives then stop matching each other
_NUDGE = 1e-5  # of a central difference, whose error is then near 1e-10


@dataclass(frozen=True, eq=False)
class Evidence:
    """What statsmodels says of each row, for a weight of one.

    `information(j, k)` is minus the second derivative in two predictors, or None where that is zero. `beyond` marks
    rows whose outcome is too improbable for statsmodels' arithmetic, `clipped` those whose mean it has rounded to
    an end of its range, and `contrary` those that the push harms.
    """

    loglik: Array
    score: Array
    information: Callable[[int, int], Array | None]
    beyond: Array
    clipped: Array
    contrary: Array


def evidence(family: Family, eta: Array, y: Array, push: Array) -> Evidence:
    if isinstance(family, Multinomial):
        return _multinomial(family, eta, y.astype(np.intp), push)
    if isinstance(family, Ordinal):
        return _ordinal(family, eta, y.astype(np.intp), push)
    if not isinstance(family, OneVsRest):
        return _glm(family, eta[0], y, push[0])
    logits = [_glm(Binomial(), eta[k], (y == k) * 1.0, push[k]) for k in range(family.outcomes)]
    return Evidence(
        np.sum([each.loglik for each in logits], axis=0),
        np.concatenate([each.score for each in logits]),
        lambda j, k: logits[j].information(0, 0) if j == k else None,
        np.any([each.beyond for each in logits], axis=0),
        np.any([each.clipped for each in logits], axis=0),
        np.any([each.contrary for each in logits], axis=0),
    )


def _on_predictor(family: Family, eta: Array, y: Array) -> Any:
    """A GLM whose one column is the linear predictor. With many columns its constructor would decompose them."""
    theirs, glm = glm_family(family), load("genmod.generalized_linear_model").GLM
    if not isinstance(family, Gaussian):
        eta = np.clip(
            eta, theirs.link(_SMALLEST), np.inf if isinstance(family, Poisson) else theirs.link(1 - _SMALLEST)
        )
    with silenced():
        return glm(y, eta[:, None], family=theirs, hasconst=False)


def _glm(family: Family, eta: Array, y: Array, push: Array) -> Evidence:
    model, one = _on_predictor(family, eta, y), np.ones(1)
    mean, density = model.predict(one), model.family.loglike_obs
    beyond = np.zeros(len(y), bool)
    low, high = mean < 2 * _SMALLEST, (1 - mean < _RESOLVED) & isinstance(family, Binomial)
    if isinstance(family, Gaussian):
        loglik = -(model.family.resid_dev(y, mean) ** 2) / 2
    elif isinstance(family, Poisson):
        loglik, beyond = density(y, mean), (y > 0) & low
    elif family.link.name == "logit":  # from the two tails, so that even an extreme outlier is exact
        inverse = model.family.link.inverse
        loglik = y * np.log(inverse(np.maximum(eta, -700))) + (1 - y) * np.log(inverse(np.maximum(-eta, -700)))
    else:  # as successes and failures, which leaves out the binomial coefficients
        loglik = y * density(1.0, mean) + (1 - y) * density(0.0, mean)
        beyond = ((y > 0) & low) | ((y < 1) & high)
    up, down = push > MOVING, push < -MOVING
    stays = ~(up | down)
    score = model.score_factor(one, scale=1.0) * stays
    information = model.hessian_factor(one, scale=1.0, observed=False) * stays
    contrary = (down & (y > 0)) | (up & ((y < 1) | (family.link.name == "log")))
    clipped = (low | high) & (not isinstance(family, Gaussian))
    return Evidence(
        np.where(stays, loglik, 0), score[None], lambda j, k: information, beyond & stays, clipped, contrary
    )


def information_slope(family: Family, eta: Array, y: Array) -> Array:
    """The derivative of a GLM's expected information in η, from which Firth's term follows."""
    above, below = (
        _on_predictor(family, eta + nudge, y).hessian_factor(np.ones(1), scale=1.0, observed=False)
        for nudge in (_NUDGE, -_NUDGE)
    )
    return (above - below) / (2 * _NUDGE)


def _multinomial(family: Multinomial, eta: Array, y: Array, push: Array) -> Evidence:
    with silenced():
        model = load("discrete.discrete_model").MNLogit(np.arange(2), np.ones((2, 1)), check_rank=False)
    # Each row's own outcome serves as its baseline, since the push may rule out any other.
    order = (y + np.arange(family.outcomes)[:, None]) % family.outcomes
    scores, pushes = (np.take_along_axis(np.insert(each, family.baseline, 0, axis=0), order, 0) for each in (eta, push))
    lead = pushes[1:] - pushes[0]
    rivals = np.where(lead < -MOVING, -np.inf, scores[1:] - scores[0])
    found = model.cdf(rivals.T).T
    shares = np.empty_like(found)
    np.put_along_axis(shares, order, found, 0)
    score = np.delete((y == np.arange(family.outcomes)[:, None]) - shares, family.baseline, axis=0)
    shares = np.delete(shares, family.baseline, axis=0)
    return Evidence(
        np.log(found[0]),
        score,
        lambda j, k: shares[j] * ((j == k) - shares[k]),
        ~(found[0] > 0),
        found.min(axis=0) < _SMALLEST,
        (lead > MOVING).any(axis=0),
    )


def _ordinal(family: Ordinal, eta: Array, y: Array, push: Array) -> Evidence:
    with silenced():
        model = load("miscmodels.ordinal_model").OrderedModel(np.arange(2), None, distr=family.link.name)
    rows, far = np.arange(len(y)), np.full((1, len(y)), np.inf)
    cuts, moves = (np.concatenate([-far, each[1:] - each[0], far]) for each in (eta, push))
    sinks, rises = moves[y, rows], moves[y + 1, rows]
    low = np.where(sinks < -MOVING, -np.inf, cuts[y, rows])
    high = np.where(rises > MOVING, np.inf, cuts[y + 1, rows])
    flip = low > 0  # both links are symmetric, and the lower tail is the accurate one
    share = model.prob(np.where(flip, -high, low), np.where(flip, -low, high))
    fall, rise = model.pdf(low) / share, model.pdf(high) / share
    bends = [(model.pdf(cut + _NUDGE) - model.pdf(cut - _NUDGE)) / (2 * _NUDGE * share) for cut in (low, high)]
    on_low, on_high, across = fall**2 + bends[0], rise**2 - bends[1], -fall * rise

    def moved(k: int) -> tuple[Any, Any]:
        """How the lower and the upper cut of each row move with a predictor."""
        return (-1.0, -1.0) if k == 0 else (y == k, y == k - 1)

    def information(j: int, k: int) -> Array | None:
        if j and k > j + 1:
            return None
        (a, b), (c, d) = moved(j), moved(k)
        return on_low * a * c + on_high * b * d + across * a * d + across * b * c

    score = np.array([rise * upper - fall * lower for lower, upper in map(moved, range(family.outcomes))])
    contrary = (sinks > MOVING) | (rises < -MOVING)
    return Evidence(np.log(share), score, information, ~(share > 0), share < _RESOLVED, contrary)


def refit(family: Family, x: Array, y: Array, weight: Array | None, offset: Array | None) -> Array | None:
    """statsmodels' estimates from its own start, in the order of θ; None where it says that it failed.

    It gets an orthogonal basis of the columns, because its tolerances are absolute. An ordinal `x` begins with ones.
    """
    if isinstance(family, OneVsRest):
        logits = [refit(Binomial(), x, (y == k) * 1.0, weight, None) for k in range(family.outcomes)]
        found = [each for each in logits if each is not None]
        return np.concatenate(found) if len(found) == len(logits) else None
    q, r = np.linalg.qr(x)
    q, r = q * np.sqrt(len(x)), r / np.sqrt(len(x))
    try:
        results = Arrays(family, q[:, 1:] if isinstance(family, Ordinal) else q, y, weight, offset).fit()
    except (ValueError, ArithmeticError, IndexError):
        return None
    params = np.asarray(results.params)
    converged = getattr(results, "converged", getattr(results, "mle_retvals", {}).get("converged", True))
    if not converged or not np.isfinite(params).all():
        return None
    if not isinstance(family, Ordinal):
        return linalg.solve_triangular(r, params).ravel("F")
    slopes = linalg.solve_triangular(r, np.append(0, params[: x.shape[1] - 1]))
    return np.append(slopes[1:], results.model.transform_threshold_params(params)[1:-1] - slopes[0])
