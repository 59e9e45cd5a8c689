"""The chance that just these rows of a set are its cases, given how many are, and its derivatives.

A set has m cases among rows with linear predictors η. The chance is exp(Σ yη) / B, where B is the sum of exp(Σ η) over
every choice of m rows. With one case that is a softmax. With more, the choices are too many to list.

Adding a constant α to a set's η changes nothing. So let each row be a case independently, with the risk
p = expit(η + α), and choose α to make the expected number of cases m. The chance is then the ordinary logistic
likelihood divided by P(S = m), where S is the number of cases. That is S's likeliest value, so it never underflows.

S has the characteristic function φ(t) = Π (q + p·eⁱᵗ). The mean of φ(t)·e⁻ⁱᵐᵗ over N evenly spaced frequencies is
P(S = m) + P(S = m ± N) + …, which is P(S = m) itself once m ± N is impossible, or rarer than rounding. And φ falls
below rounding within about 30 of those frequencies. So the work is linear in the rows, however large a set is.

Each frequency has a share ω of that mean, and log(1 + exp(η + α + it)) has the derivatives p + δ, with
δ = pq(eⁱᵗ − 1)/(q + p·eⁱᵗ), and then pq·eⁱᵗ/(q + p·eⁱᵗ)². Those of log P(S = m) follow as for any mixture. They are
multiples of pq, so they keep their digits where a row's outcome is almost certain.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.rows.groups import Groups

MOST_FREQUENCIES = 30  # which the bounds in `_frequencies` never exceed
_NEGLIGIBLE_LOG = 40.0  # exp(−40) is below the rounding of 1.
_NEAR_ENOUGH = 0.1  # cases, by which the expected number may miss m; any α gives the same answer
_MOST_STEPS = 200  # towards α, which is enough for bisection alone


class SetTerms(NamedTuple):
    """The log-likelihood of some sets and its derivatives."""

    loglik: float
    residuals: Array  # each row's cases less those expected, which is its score in η
    information: Array  # in the coefficients of the columns


def set_terms(sets: Groups, eta: Array, y: Array, count: Array, x: Array) -> SetTerms:
    """Each row stands for `count` rows, and every set needs a case and a control. `x` is (columns, rows)."""
    cases = sets.sum(count * y)
    if (cases == 1).all():
        return _one_case_each(sets, eta, y, count, x)
    return _several_cases(sets, eta, y, count, x, cases)


def _one_case_each(sets: Groups, eta: Array, y: Array, count: Array, x: Array) -> SetTerms:
    eta = eta - sets.repeat(sets.max(eta))
    odds = count * np.exp(eta)
    total_odds = sets.sum(odds)
    chance = odds / sets.repeat(total_odds)
    deviations = x - sets.repeat(sets.sum(x * chance))
    # The case's residual is the chance of all the controls, which unlike 1 − chance keeps its digits.
    residuals = np.where(y > 0, sets.repeat(sets.sum((1 - y) * chance)), -chance)
    loglik = np.dot(y, eta) - np.log(total_odds).sum()
    return SetTerms(loglik, residuals, np.dot(deviations * chance, deviations.T))


def _several_cases(sets: Groups, eta: Array, y: Array, count: Array, x: Array, cases: Array) -> SetTerms:
    subjects = sets.sum(count)
    eta = eta + sets.repeat(_intercepts(sets, eta, count, cases, subjects))
    p = special.expit(eta)
    q = special.expit(-eta)
    variance = p * q
    frequencies = _frequencies(sets.sum(count * variance), np.maximum(cases, subjects - cases))

    # The frequency 0 comes first: its φ is 1 and its δ is 0. The sums are divided by the `total` at the end.
    total = np.ones(len(sets))
    first_derivative = np.zeros(len(eta))
    second_derivative = variance.copy()
    shares_and_gradients = []
    for t, is_used in zip(frequencies.angles, frequencies.is_used):
        turn_less_one = sets.repeat(np.expm1(1j * t))
        factor = 1 + p * turn_less_one  # q + p·eⁱᵗ
        log_size = np.log1p(2 * variance * turn_less_one.real) / 2
        log_term = sets.sum(count * log_size) + 1j * (sets.sum(count * np.angle(factor)) - cases * t)
        share = np.where(is_used, 2 * np.exp(log_term), 0)  # The frequency −t adds the conjugate.
        delta = variance * turn_less_one / factor
        share_by_row = sets.repeat(share)
        total += share.real
        first_derivative += (share_by_row * delta).real
        second_derivative += (share_by_row * variance * (1 + turn_less_one) / factor**2).real
        shares_and_gradients.append((share, sets.sum(x * (count * delta))))

    total_by_row = sets.repeat(total)
    first_derivative *= count / total_by_row
    mean_gradient = sets.sum(x * first_derivative)
    information = np.dot(x * (count * second_derivative / total_by_row), x.T) - np.dot(mean_gradient, mean_gradient.T)
    for share, gradient in shares_and_gradients:
        information += np.dot(gradient * (share / total), gradient.T).real
    independent_loglik = np.dot(count, special.log_expit(np.where(y > 0, eta, -eta)))
    loglik = independent_loglik - np.log(total / frequencies.period).sum()
    return SetTerms(loglik, count * (y * q - (1 - y) * p) - first_derivative, information)


def _intercepts(sets: Groups, eta: Array, count: Array, cases: Array, subjects: Array) -> Array:
    """The α at which each set expects its own number of cases, by Newton's method inside a bracket."""
    log_odds = special.logit(cases / subjects)
    low = log_odds - sets.max(eta)
    high = log_odds - sets.min(eta)
    alpha = log_odds - sets.sum(count * eta) / subjects
    for _ in range(_MOST_STEPS):
        p = special.expit(eta + sets.repeat(alpha))
        excess = sets.sum(count * p) - cases
        is_far = np.abs(excess) > _NEAR_ENOUGH
        if not is_far.any():
            break
        low = np.where(excess < 0, alpha, low)
        high = np.where(excess > 0, alpha, high)
        newton = alpha - excess / sets.sum(count * p * (1 - p))
        following = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        alpha = np.where(is_far, following, alpha)
    return alpha


class _Frequencies(NamedTuple):
    """Each set's N, and those of its frequencies between 0 and π that matter, as (frequencies, sets)."""

    period: Array
    angles: Array
    is_used: Array


def _frequencies(variance: Array, farthest: Array) -> _Frequencies:
    """For sets in which S has this variance, and can lie at most so far from m."""
    # By Bernstein's inequality, S lies N above its mean with a chance of at most exp(−N² / (2·variance + 2N/3)).
    third = _NEGLIGIBLE_LOG / 3
    too_rare = third + np.sqrt(third**2 + 2 * _NEGLIGIBLE_LOG * variance)
    # An odd N leaves out the frequency π, at which q + p·eⁱᵗ can be zero.
    half = np.ceil(np.fmin(farthest, too_rare) / 2)
    period = 2 * half + 1
    # |φ(t)| is at most exp(−variance·(1 − cos t)).
    highest = np.arccos(np.fmax(1 - _NEGLIGIBLE_LOG / variance, -1))
    needed = np.minimum(half, np.ceil(highest * period / (2 * np.pi)))
    multiples = np.arange(1, needed.max() + 1)[:, None]
    is_used = multiples <= needed
    return _Frequencies(period, np.where(is_used, 2 * np.pi * multiples / period, 0), is_used)
