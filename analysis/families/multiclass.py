"""Families for an outcome with J categories, coded 0 to J − 1 in the order of its levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.families.base import ZERO, Derivatives, Family, Inequality, Sign, weighted, weighted_sum
from analysis.families.glm import Binomial
from analysis.families.links import FAR, LINKS, Link


def _softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=0))
    return shares / shares.sum(axis=0)


def _softmax_slope(shares: Array) -> Array:
    """∂Pⱼ/∂sₖ = Pⱼ(δⱼₖ − Pₖ)."""
    slope = -shares[:, None] * shares
    slope[np.diag_indices(len(shares))] += shares
    return slope


def _softmax_curvature(shares: Array, move: Array) -> Array:
    change = shares * (move - (shares * move).sum(axis=0))
    curvature = -change[:, None] * shares - shares[:, None] * change
    curvature[np.diag_indices(len(shares))] += change
    return curvature


def _indicators(y: Array, categories: Array) -> Array:
    return (y == categories[:, None]).astype(float)[:, None, :]


@dataclass(frozen=True)
class Multinomial(Family):
    """One predictor for each category but the `baseline`: the log odds of that category against it."""

    name = "multinomial"
    outcomes: int
    baseline: int = 0
    link: Link = LINKS["logit"]

    @property
    def n_predictors(self) -> int:
        return self.outcomes - 1

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(j, k) for j in range(self.n_predictors) for k in range(j, self.n_predictors)]

    @cached_property
    def _others(self) -> Array:
        return np.flatnonzero(np.arange(self.outcomes) != self.baseline)

    def _predictor(self, category: int) -> int:
        return ZERO if category == self.baseline else category - (category > self.baseline)

    def _scores(self, eta: Array) -> Array:
        return np.insert(eta, self.baseline, 0.0, axis=0)

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        top = np.maximum(eta.max(axis=0), 0)
        shares = np.exp(eta - top)
        total = shares.sum(axis=0) + np.exp(-top)
        shares /= total
        observed = _indicators(y, self._others)
        loglik = weighted_sum((observed * eta).sum(axis=0) - top - np.log(total), w)
        weights, start = np.empty((len(self.pairs), *top.shape)), 0
        for j, share in enumerate(weighted(-shares, w)):
            stop = start + self.n_predictors - j
            np.multiply(share, shares[j:], out=weights[start:stop])
            weights[start] -= share
            start = stop
        return Derivatives(loglik, weighted(observed - shares, w), weights)

    def null_predictors(self, means: Array) -> Array:
        return np.log(means[self._others] / means[self.baseline])

    def mean(self, eta: Array) -> Array:
        return _softmax(self._scores(eta))

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        shares = self.mean(eta)
        return shares, _softmax_slope(shares)[:, self._others]

    def mean_second_derivative(self, eta: Array, move: Array) -> Array:
        return _softmax_curvature(self.mean(eta), self._scores(np.broadcast_to(move, eta.shape)))[:, self._others]

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        pulls, inequalities = self.mean(eta) * w, []
        for own in range(self.outcomes):
            rows = np.flatnonzero(y == own)
            others = (other for other in range(self.outcomes) if other != own)
            inequalities += [Inequality(self._predictor(own), self._predictor(j), rows, pulls[j, rows]) for j in others]
        return inequalities

    def limit(self, eta: Array, sign: Sign) -> Array:
        """A category that another outruns has probability 0. Those left must stay a finite distance apart."""
        pairs = [(j, k) for j in range(self.outcomes) for k in range(j)]
        signs = [sign(self._predictor(j), self._predictor(k)) for j, k in pairs]
        beaten = np.zeros((self.outcomes, *eta.shape[1:]), bool)
        for (j, k), direction in zip(pairs, signs):
            beaten[j] |= direction < 0
            beaten[k] |= direction > 0
        scores = self._scores(eta)
        scores = np.where(beaten, -FAR, scores - np.where(beaten, -np.inf, scores).max(axis=0))
        for (j, k), direction in zip(pairs, signs):
            scores[:, np.isnan(direction) & ~beaten[j] & ~beaten[k]] = np.nan
        return scores[self._others] - scores[self.baseline]


@dataclass(frozen=True)
class OneVsRest(Family):
    """A separate logit for each category. Their probabilities are scaled to sum to 1: a softmax of their logs."""

    name = "one-vs-rest"
    outcomes: int
    link: Link = LINKS["logit"]

    @property
    def n_predictors(self) -> int:
        return self.outcomes

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        return Binomial().derivatives(eta, _indicators(y, np.arange(self.outcomes)), w)

    def null_predictors(self, means: Array) -> Array:
        return self.link.function(means)

    def mean(self, eta: Array) -> Array:
        risks = self.link.mean(eta)
        return risks / risks.sum(axis=0)

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        shares = self.mean(eta)
        return shares, _softmax_slope(shares) * self.link.mean(-eta)

    def mean_second_derivative(self, eta: Array, move: Array) -> Array:
        shares, rest = self.mean(eta), self.link.mean(-eta)
        return _softmax_curvature(shares, rest * move) * rest - _softmax_slope(shares) * self.link.slope(eta) * move

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        inequalities = []
        for k in range(self.outcomes):
            rise, fall = Binomial().inequalities(eta[k : k + 1], (y == k).astype(float), w)
            inequalities += [rise._replace(up=k), fall._replace(down=k)]
        return inequalities

    def score_covariance(self, eta: Array, w: Array) -> Array:
        """Between the separate logits' scores, (K, K, rows): their own variances, and multinomial correlations."""
        shares = self.mean(eta)
        spread = np.sqrt(self.link.slope(eta) * w)
        lean = spread * np.nan_to_num(np.sqrt(shares / (1 - shares)), posinf=0)
        covariance = -lean[:, None] * lean
        covariance[np.diag_indices(self.outcomes)] = spread**2
        return covariance


@dataclass(frozen=True)
class Ordinal(Family):
    """P(Y < k) = F(η[k] − η[0]) for k from 1 to J − 1: predictor 0 holds the slopes, the others the thresholds.

    Giving the thresholds columns of their own relaxes proportional odds. A `barrier` then keeps them from crossing,
    by adding that much of every category to each row.
    """

    name = "ordinal"
    outcomes: int
    link: Link = LINKS["logit"]
    barrier: float = 0.0

    @property
    def n_predictors(self) -> int:
        return self.outcomes

    @property
    def pairs(self) -> list[tuple[int, int]]:
        cuts = range(1, self.outcomes)
        return [(0, 0), *((0, k) for k in cuts), *((k, k) for k in cuts), *((k, k + 1) for k in cuts[:-1])]

    def _between(self, lower: Array, upper: Array) -> Array:
        """F(upper) − F(lower), taken in the nearer tail: both links are symmetric."""
        side = np.copysign(1.0, -lower)
        return side * (self.link.mean(side * upper) - self.link.mean(side * lower))

    def _cuts(self, eta: Array) -> Array:
        cuts = np.empty((self.outcomes + 1, *eta.shape[1:]))
        cuts[0], cuts[-1] = -2 * FAR, 2 * FAR
        np.subtract(eta[1:], eta[0], out=cuts[1:-1])
        return cuts

    def _own(self, eta: Array, y: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The cuts below and above each row's category, its probability, and the pull on each cut."""
        cuts, step = self._cuts(eta).ravel(), eta[0].size
        place = np.arange(step).reshape(eta.shape[1:]) + y.astype(np.intp) * step
        lower, upper = cuts.take(place), cuts.take(place + step)
        share = self._between(lower, upper)
        return lower, upper, share, self.link.slope(lower) / share, self.link.slope(upper) / share

    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        if not self.barrier:
            return self._derivatives(eta, y, w)
        added = (
            self._derivatives(eta, np.full_like(y, j), np.full(len(y), self.barrier)) for j in range(self.outcomes)
        )
        return Derivatives(*(np.sum(parts, axis=0) for parts in zip(self._derivatives(eta, y, w), *added)))

    def _derivatives(self, eta: Array, y: Array, w: Array) -> Derivatives:
        lower, upper, share, fall, rise = self._own(eta, y)
        loglik = weighted_sum(np.log(share), w)
        on_upper = weighted(rise * (rise - self.link.bend(upper)), w)
        on_lower = weighted(fall * (fall + self.link.bend(lower)), w)
        across = weighted(-rise * fall, w)
        rise, fall = weighted(rise, w), weighted(fall, w)
        observed = _indicators(y, np.arange(self.outcomes))
        below, above = observed[:-1], observed[1:]  # rows for which each threshold is the upper cut, and the lower
        score = np.concatenate([(fall - rise)[None], below * rise - above * fall])
        weights = [
            (on_upper + on_lower + 2 * across)[None],
            below * -(on_upper + across) - above * (on_lower + across),
            below * on_upper + above * on_lower,
            above[:-1] * across,
        ]
        return Derivatives(loglik, score, np.concatenate(weights))

    def null_predictors(self, means: Array) -> Array:
        return np.concatenate([[0.0], self.link.function(np.cumsum(means)[:-1])])

    def mean(self, eta: Array) -> Array:
        cuts = self._cuts(eta)
        return self._between(cuts[:-1], cuts[1:])

    def _spread(self, density: Array) -> Array:
        """Derivatives of the categories' probabilities, from those of F at each threshold."""
        result, cuts = np.zeros((self.outcomes, self.outcomes, *density.shape[1:])), np.arange(1, self.outcomes)
        result[cuts - 1, cuts], result[cuts, cuts] = density, -density
        result[:-1, 0] -= density
        result[1:, 0] += density
        return result

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        return self.mean(eta), self._spread(self.link.slope(eta[1:] - eta[0]))

    def mean_second_derivative(self, eta: Array, move: Array) -> Array:
        cuts = eta[1:] - eta[0]
        return self._spread(self.link.slope(cuts) * self.link.bend(cuts) * (move[1:] - move[0]))

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        _, _, _, fall, rise = self._own(eta, y)
        inequalities = []
        for k in range(1, self.outcomes):
            below, above = np.flatnonzero(y == k - 1), np.flatnonzero(y == k)
            inequalities += [Inequality(k, 0, below, (w * rise)[below]), Inequality(0, k, above, (w * fall)[above])]
        return inequalities

    def limit(self, eta: Array, sign: Sign) -> Array:
        signs = np.array([np.broadcast_to(sign(k, 0), eta.shape[1:]) for k in range(1, self.outcomes)])
        return np.concatenate([eta[:1], np.where(signs == 0, eta[1:], eta[0] + signs * FAR)])
