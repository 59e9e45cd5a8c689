"""The table of likelihoods: what statsmodels says of each row, given its linear predictors.

Linear predictors come as `eta`, of shape (K, rows). Under separation, `drift` has the same shape and says how each of
them changes along the diverging direction; a row that drifts is taken at its limit. Without separation it is zero.

A new family needs a `Counterpart` in the statsmodels engine, and an entry in `LIKELIHOODS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from analysis.arrays import Array
from analysis.engines import statsmodels as engine

DRIFTS = 1e-9  # a drift that rounding cannot explain
_RESOLVED = 1e-9  # probability of an observed outcome down to which statsmodels keeps seven digits of its logarithm
_SMALLEST_MEAN = 1e-15  # statsmodels clips means just below this, and its derivatives then stop matching each other
_LARGEST_EXPONENT = 700.0  # exp overflows soon after
_NUDGE = 1e-5  # the step of a central difference, whose error is then near 1e-10
_COMPLEX_STEP = 1e-10  # Nothing is subtracted, so it can be this small.
_ONE = np.ones(1)  # the coefficient of a model whose only column is η


@dataclass(frozen=True, eq=False)
class RowTerms:
    """Each row's part in the likelihood, for a weight of one."""

    loglik: Array
    score: Array  # (K, rows)
    information: Callable[[int, int], Array | None]  # in the predictors j ≤ k; None where it is always zero
    is_unresolved: Array  # The outcome is too improbable for statsmodels' arithmetic.
    is_clipped: Array  # statsmodels has rounded the mean to an end of its range.
    contradicts_separation: Array  # The drift lowers the row's likelihood.


@dataclass(frozen=True)
class RowLikelihood(ABC):
    has_thresholds: ClassVar[bool] = False  # whether the predictors after the first are thresholds
    is_least_squares: ClassVar[bool] = False  # whether `loglik` is −½ the squared residual, whose variance is estimated

    counterpart: Any

    @property
    def cancelling_size(self) -> float:
        """The size of any large terms that cancel in a row's log-likelihood, and leave their rounding behind."""
        return 0.0

    @abstractmethod
    def evaluate(self, eta: Array, y: Array, drift: Array) -> RowTerms:
        """The log-likelihood and its derivatives. The information of a GLM is the expected one."""

    @abstractmethod
    def means(self, eta: Array, drift: Array) -> Array:
        """The mean of the outcome, or the probability of each category: (J, rows)."""


def _at_limit(eta: Array, drift: Array) -> Array:
    return np.where(np.abs(drift) > DRIFTS, np.copysign(np.inf, drift), eta)


class GLMLikelihood(RowLikelihood):
    """The derivatives come from a statsmodels `GLM` whose one column is η. Its constructor would decompose many."""

    mean_range: ClassVar[tuple[float, float]]  # within which statsmodels does not clip

    @abstractmethod
    def _loglik(self, family: Any, eta: Array, y: Array, mean: Array) -> tuple[Array, Array]:
        """Each row's log-likelihood under statsmodels' family, and whether it is unresolved."""

    def _is_clipped(self, mean: Array) -> Array:
        return np.zeros(len(mean), bool)

    def _contradicts(self, y: Array, drift: Array) -> Array:
        return np.abs(drift) > DRIFTS

    def _model(self, eta: Array, y: Array) -> Any:
        family = self.counterpart.glm_family()
        low, high = sorted(family.link(end) if np.isfinite(end) else end for end in self.mean_range)
        return engine.glm_class()(y, np.clip(eta, low, high)[:, None], family=family, hasconst=False)

    def evaluate(self, eta: Array, y: Array, drift: Array) -> RowTerms:
        model = self._model(eta[0], y)
        mean = model.predict(_ONE)
        stays = np.abs(drift[0]) <= DRIFTS
        loglik, is_unresolved = self._loglik(model.family, eta[0], y, mean)
        score = model.score_factor(_ONE, scale=1.0) * stays
        information = model.hessian_factor(_ONE, scale=1.0, observed=False) * stays
        return RowTerms(
            loglik=np.where(stays, loglik, 0),
            score=score[None],
            information=lambda j, k: information,
            is_unresolved=is_unresolved & stays,
            is_clipped=self._is_clipped(mean),
            contradicts_separation=self._contradicts(y, drift[0]),
        )

    def means(self, eta: Array, drift: Array) -> Array:
        return self.counterpart.glm_family().fitted(_at_limit(eta, drift))

    def information_slope(self, eta: Array, y: Array) -> Array:
        """The derivative of the expected information in η, from which Firth's term follows."""
        above = self._model(eta + _NUDGE, y).hessian_factor(_ONE, scale=1.0, observed=False)
        below = self._model(eta - _NUDGE, y).hessian_factor(_ONE, scale=1.0, observed=False)
        return (above - below) / (2 * _NUDGE)


class GaussianLikelihood(GLMLikelihood):
    is_least_squares = True
    mean_range = (-np.inf, np.inf)

    def _loglik(self, family: Any, eta: Array, y: Array, mean: Array) -> tuple[Array, Array]:
        return -(family.resid_dev(y, mean) ** 2) / 2, np.zeros(len(y), bool)


class PoissonLikelihood(GLMLikelihood):
    mean_range = (_SMALLEST_MEAN, np.inf)

    def _loglik(self, family: Any, eta: Array, y: Array, mean: Array) -> tuple[Array, Array]:
        return family.loglike_obs(y, mean), (y > 0) & self._is_clipped(mean)

    def _is_clipped(self, mean: Array) -> Array:
        return mean < 2 * _SMALLEST_MEAN

    def _contradicts(self, y: Array, drift: Array) -> Array:
        return (drift > DRIFTS) | ((drift < -DRIFTS) & (y > 0))


class NegativeBinomialLikelihood(PoissonLikelihood):
    @property
    def cancelling_size(self) -> float:
        alpha = self.counterpart.alpha
        return abs(np.log(alpha)) / alpha if alpha else 0.0  # log Γ(θ), which it subtracts from log Γ(y + θ)

    def alpha_scores(self, eta: Array, y: Array, drift: Array) -> Array:
        """Each row's score in α = 1/θ, by a complex step through the likelihood of statsmodels' discrete model."""
        stays = np.abs(drift) <= DRIFTS
        eta = np.maximum(eta, np.log(_SMALLEST_MEAN))
        alpha = self.counterpart.alpha
        if not alpha:  # That model has no value at α = 0, where the score has this limit (Cameron and Trivedi, 1986).
            return ((y - self.counterpart.glm_family().fitted(eta)) ** 2 - y) / 2 * stays
        model = engine.discrete_models().NegativeBinomial(y, eta[:, None], hasconst=False, check_rank=False)
        log_alpha = np.log(alpha) + 1j * _COMPLEX_STEP  # Until it is fitted, the model takes the logarithm.
        return model.loglikeobs(np.array([1, log_alpha])).imag / _COMPLEX_STEP / alpha * stays


class BinomialLikelihood(GLMLikelihood):
    mean_range = (_SMALLEST_MEAN, 1 - _SMALLEST_MEAN)

    def _loglik(self, family: Any, eta: Array, y: Array, mean: Array) -> tuple[Array, Array]:
        if self.counterpart.link == "logit":  # from the two tails, so that even an extreme outlier is exact
            risk = family.link.inverse(np.maximum(eta, -_LARGEST_EXPONENT))
            complement = family.link.inverse(np.maximum(-eta, -_LARGEST_EXPONENT))
            return y * np.log(risk) + (1 - y) * np.log(complement), np.zeros(len(y), bool)
        # Successes and failures are taken apart, which leaves out the binomial coefficients.
        loglik = y * family.loglike_obs(1.0, mean) + (1 - y) * family.loglike_obs(0.0, mean)
        return loglik, self._is_clipped(mean) & np.where(mean < 0.5, y > 0, y < 1)

    def _is_clipped(self, mean: Array) -> Array:
        return (mean < 2 * _SMALLEST_MEAN) | (1 - mean < _RESOLVED)

    def _contradicts(self, y: Array, drift: Array) -> Array:
        risk_can_pass_one = self.counterpart.glm_family().fitted(_LARGEST_EXPONENT * _ONE) > 1
        return ((drift < -DRIFTS) & (y > 0)) | ((drift > DRIFTS) & ((y < 1) | risk_can_pass_one))


class OneVsRestLikelihood(RowLikelihood):
    def evaluate(self, eta: Array, y: Array, drift: Array) -> RowTerms:
        binary = BinomialLikelihood(self.counterpart.binary)
        logits = [binary.evaluate(eta[[k]], (y == k).astype(float), drift[[k]]) for k in range(len(eta))]
        return RowTerms(
            loglik=np.sum([logit.loglik for logit in logits], axis=0),
            score=np.concatenate([logit.score for logit in logits]),
            information=lambda j, k: logits[j].information(0, 0) if j == k else None,
            is_unresolved=np.any([logit.is_unresolved for logit in logits], axis=0),
            is_clipped=np.any([logit.is_clipped for logit in logits], axis=0),
            contradicts_separation=np.any([logit.contradicts_separation for logit in logits], axis=0),
        )

    def means(self, eta: Array, drift: Array) -> Array:
        risks = BinomialLikelihood(self.counterpart.binary).means(eta, drift)
        return risks / risks.sum(axis=0)


class MultinomialLikelihood(RowLikelihood):
    def _with_baseline(self, values: Array) -> Array:
        return np.insert(values, self.counterpart.baseline, 0, axis=0)

    def _probabilities(self, eta: Array, drift: Array, anchor: Array) -> Array:
        """Of every category, with each row's `anchor` as its baseline, since the drift may rule out any other."""
        categories = len(eta)
        anchor_first = (anchor + np.arange(categories)[:, None]) % categories
        eta = np.take_along_axis(eta, anchor_first, axis=0)
        drift = np.take_along_axis(drift, anchor_first, axis=0)
        log_odds = np.where(drift[1:] - drift[0] < -DRIFTS, -np.inf, eta[1:] - eta[0])
        model = engine.discrete_models().MNLogit(np.arange(2), np.ones((2, 1)), check_rank=False)
        probabilities = np.empty_like(eta)
        np.put_along_axis(probabilities, anchor_first, model.cdf(log_odds.T).T, axis=0)
        return probabilities

    def evaluate(self, eta: Array, y: Array, drift: Array) -> RowTerms:
        outcome = y.astype(np.intp)
        rows = np.arange(len(y))
        drift = self._with_baseline(drift)
        probabilities = self._probabilities(self._with_baseline(eta), drift, anchor=outcome)
        of_outcome = probabilities[outcome, rows]
        modelled = np.array(self.counterpart.equation_categories)
        shares = probabilities[modelled]
        return RowTerms(
            loglik=np.log(of_outcome),
            score=(outcome == modelled[:, None]) - shares,
            information=lambda j, k: shares[j] * ((j == k) - shares[k]),
            is_unresolved=~(of_outcome > 0),
            is_clipped=probabilities.min(axis=0) < _SMALLEST_MEAN,
            contradicts_separation=drift.max(axis=0) - drift[outcome, rows] > DRIFTS,
        )

    def means(self, eta: Array, drift: Array) -> Array:
        eta = self._with_baseline(eta)
        drift = self._with_baseline(drift)
        survives = drift >= drift.max(axis=0) - DRIFTS
        return self._probabilities(eta, drift, anchor=np.where(survives, eta, -np.inf).argmax(axis=0))


class OrdinalLikelihood(RowLikelihood):
    """A row's probability is F(upper) − F(lower), where each cut is a threshold less the first predictor."""

    has_thresholds = True

    def _model(self) -> Any:
        return engine.ordered_model_class()(np.arange(2), None, distr=self.counterpart.distribution())

    @staticmethod
    def _cuts(values: Array) -> Array:
        infinity = np.full((1, values.shape[1]), np.inf)
        return np.concatenate([-infinity, values[1:] - values[0], infinity])

    def evaluate(self, eta: Array, y: Array, drift: Array) -> RowTerms:
        model = self._model()
        outcome = y.astype(np.intp)
        rows = np.arange(len(y))
        cuts = self._cuts(eta)
        cut_drifts = self._cuts(drift)
        lower_drift = cut_drifts[outcome, rows]
        upper_drift = cut_drifts[outcome + 1, rows]
        lower = np.where(lower_drift < -DRIFTS, -np.inf, cuts[outcome, rows])
        upper = np.where(upper_drift > DRIFTS, np.inf, cuts[outcome + 1, rows])
        mirrored = lower > 0  # The distribution is symmetric, and its lower tail is the accurate one.
        probability = model.prob(np.where(mirrored, -upper, lower), np.where(mirrored, -lower, upper))

        def density_slope(cut: Array) -> Array:
            return (model.pdf(cut + _NUDGE) - model.pdf(cut - _NUDGE)) / (2 * _NUDGE)

        # The score and the information in the two cuts.
        lower_score = -model.pdf(lower) / probability
        upper_score = model.pdf(upper) / probability
        in_lower = lower_score**2 + density_slope(lower) / probability
        in_upper = upper_score**2 - density_slope(upper) / probability
        between = lower_score * upper_score
        # The derivatives of each row's two cuts in each predictor.
        lower_by: list[Any] = [-1.0, *(outcome == k for k in range(1, len(eta)))]
        upper_by: list[Any] = [-1.0, *(outcome == k - 1 for k in range(1, len(eta)))]

        def information(j: int, k: int) -> Array | None:
            if j > 0 and k > j + 1:  # Only neighbouring thresholds meet in a row.
                return None
            through_lower = in_lower * lower_by[k] + between * upper_by[k]
            through_upper = between * lower_by[k] + in_upper * upper_by[k]
            return lower_by[j] * through_lower + upper_by[j] * through_upper

        return RowTerms(
            loglik=np.log(probability),
            score=np.array([lower_score * lower_by[k] + upper_score * upper_by[k] for k in range(len(eta))]),
            information=information,
            is_unresolved=~(probability > 0),
            is_clipped=probability < _RESOLVED,
            contradicts_separation=(lower_drift > DRIFTS) | (upper_drift < -DRIFTS),
        )

    def means(self, eta: Array, drift: Array) -> Array:
        cuts = _at_limit(self._cuts(eta), self._cuts(drift))
        return self._model().prob(cuts[:-1], cuts[1:])


LIKELIHOODS: dict[str, type[RowLikelihood]] = {
    "gaussian": GaussianLikelihood,
    "binomial": BinomialLikelihood,
    "poisson": PoissonLikelihood,
    "negative-binomial": NegativeBinomialLikelihood,
    "multinomial": MultinomialLikelihood,
    "ordinal": OrdinalLikelihood,
    "one-vs-rest": OneVsRestLikelihood,
}
