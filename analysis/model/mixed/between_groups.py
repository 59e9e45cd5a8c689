"""The covariance of a fit with a random intercept: the model's own, with Satterthwaite's degrees of freedom.

The variance V of an estimate depends on σ², which is itself estimated from the groups. Its degrees of freedom are
2 / Var(log V), by the delta method. They are found in the linear model that `engines.groups.intercepts.posterior`
describes, with REML's expected information. So a comparison between G equal groups has G less the coefficients that
vary between them, even where σ is estimated as 0, and a comparison within groups has nearly all the rows'.

With d = w / (1 + σ²w) and b = a / (1 + σ²w) for each group, the coefficients have the covariance
M = (XᵀWX − σ² Σ b aᵀ)⁻¹, which rises with σ² at the rate M (Σ b bᵀ) M. The information about σ² is half the trace of
the square of P = diag(d) − B M Bᵀ, where B has a row b for each group.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines.cholesky import invert
from analysis.engines.groups.intercepts.solution import MixedSolution
from analysis.errors import AnalysisError
from analysis.messages import Message, Name
from analysis.model.covariance.degrees import Degrees, JointTest
from analysis.model.covariance.estimators import ModelBased
from analysis.model.covariance.matrix import quadratic_forms
from analysis.model.covariance.sandwiches import Sandwich
from analysis.model.covariance.scores import Solved
from analysis.model.covariance.units import ClusterInfluence, Clusters
from analysis.model.linearised import Linearised
from analysis.rows.rows import Rows

_NOTHING_LEFT = 1e-7  # of Σd: a trace of P that is only rounding


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupDegrees(Degrees):
    """`df` is that of the rows, which no estimate exceeds."""

    variance: Array  # M, and the variance of σ if θ ends with it
    variance_slope: Array  # its derivative in σ²
    variance_of_sd_squared: float
    # Under least squares the variance within groups is estimated too, and every V is proportional to it.
    variance_of_log_scale: float = 0.0
    neutral_slope: float = 0.0  # the slope of log V at which the errors of the two variances are uncorrelated

    @property
    def varies(self) -> bool:
        return True

    def _from_slopes(self, log_slopes: Array) -> Array:
        log_variance = self.variance_of_log_scale + (log_slopes - self.neutral_slope) ** 2 * self.variance_of_sd_squared
        return np.fmax(np.fmin(2 / log_variance, self.df), 1)

    def of_each(self, jacobian: Array) -> Array:
        slopes = quadratic_forms(jacobian, self.variance_slope)
        return self._from_slopes(slopes / quadratic_forms(jacobian, self.variance))

    def of_averages(self, of_theta: Array, own_share: Array, effective_units: float) -> Array:
        """Satterthwaite's for the sum of the two parts, but no more than those of θ's part, which holds σ."""
        combined = 1 / ((1 - own_share) ** 2 / of_theta + own_share**2 / max(effective_units - 1, 1))
        return np.minimum(combined, of_theta)

    def joint_test(self, wald: float, jacobian: Array) -> JointTest:
        """F, on the harmonic mean of the degrees of freedom of uncorrelated functions. The coding does not move it."""
        count = len(jacobian)
        if count == 0 or np.isnan(wald):
            return JointTest(np.nan, count, np.nan)
        log_slopes = linalg.eigvalsh(*(jacobian @ each @ jacobian.T for each in (self.variance_slope, self.variance)))
        return JointTest(wald / count, count, float(1 / np.mean(1 / self._from_slopes(log_slopes))))


def with_own_variance(estimates: Linearised, own_variance: Array) -> tuple[Array, Array]:
    """The errors and degrees of freedom of estimates that also have a variance given θ, as a group's own do."""
    variance = estimates.errors**2 + own_variance
    own_share = np.nan_to_num(own_variance / variance)
    return np.sqrt(variance), np.minimum(estimates.df / (1 - own_share) ** 2, estimates.covariance.df)


class _GroupInfluence(ClusterInfluence):
    """Whole groups are sampled. Under the model their scores are uncorrelated with their predictors, so count as 0."""

    def summand(self) -> Callable[[Block, Rows, Array], Any]:
        of_clusters = super().summand()
        return lambda block, rows, values: of_clusters(block, replace(rows, cluster=rows.group), values)


class BetweenGroups(ModelBased):
    """The inverse of the observed information in all the parameters, or under least squares REML's covariance."""

    @property
    def label(self) -> Message:
        assert isinstance(self.units, Clusters)
        return Message("model-based, with a random intercept for {column}", column=self.units.name)

    def dispersion(self, solved: Solved) -> float:
        assert isinstance(solved.solution, MixedSolution)
        return solved.solution.residual_variance

    def sandwich(self, solved: Solved) -> Sandwich:
        assert isinstance(solved.solution, MixedSolution) and isinstance(self.units, Clusters)
        no_scores = sparse.csr_array((len(solved.solution.posterior.modes), solved.problem.size))
        degrees = _degrees(solved, solved.solution, self.units.name)
        return Sandwich(None, _GroupInfluence(self.units, no_scores), degrees)


def _degrees(solved: Solved, solution: MixedSolution, column: Name) -> GroupDegrees:
    posterior = solution.posterior
    size = solved.problem.size
    coefficients = len(posterior.information)
    free = np.arange(size)[solved.problem.free]
    free = free[free < coefficients]
    d = posterior.weights * posterior.shrinkage
    a = posterior.totals[:, free]
    b = a * posterior.shrinkage[:, None]
    m = invert(posterior.information[np.ix_(free, free)] - posterior.sd**2 * b.T @ a)

    explained = m @ (b.T @ b)
    trace = d.sum() - np.trace(explained)
    trace_of_square = d @ d - 2 * d @ quadratic_forms(b, m) + (explained * explained.T).sum()
    is_completely_separated = len(free) == 0
    if trace <= _NOTHING_LEFT * d.sum() and not is_completely_separated:
        raise AnalysisError(
            Message("The predictors already tell every value of {column} from the others.", column=column),
            Message(
                "No variation is left for a random intercept: leave out either that or the predictors that are "
                "constant within groups. A comparison between groups needs more than one group on a side."
            ),
        )

    variance = np.zeros((size, size))
    variance_slope = np.zeros((size, size))
    variance[np.ix_(free, free)] = m
    variance_slope[np.ix_(free, free)] = explained @ m
    if size > coefficients:  # σ is learnt wholly between groups.
        variance[-1, -1] = solution.inverse[-1, -1]
        variance_slope[-1, -1] = variance[-1, -1] * np.divide(trace_of_square, trace)

    residual_df = solved.subjects - coefficients
    scale_df = residual_df if solved.problem.family.is_least_squares else np.inf
    return GroupDegrees(
        df=max(residual_df, 1),
        variance=variance,
        variance_slope=variance_slope,
        variance_of_sd_squared=np.divide(2, abs(trace_of_square - trace**2 / scale_df)),
        variance_of_log_scale=2 / scale_df,
        neutral_slope=trace / scale_df,
    )
