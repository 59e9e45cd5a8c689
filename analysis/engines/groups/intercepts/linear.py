"""The linear model with a random intercept, whose likelihood has a closed form.

Write γ for the variance between groups over that within them. A group of n rows whose mean is m then counts as its
deviations from m, plus m itself with the weight d = n / (1 + nγ). So one pass over the rows gives all that is needed:
the cross-products within groups, and each group's means.

At a given γ, generalised least squares gives the coefficients, the information A and the sum of squares Q. What is
left is to minimise, over γ alone,

    N·log Q + Σ log(1 + nγ)                        for maximum likelihood, and
    (N − p)·log Q + Σ log(1 + nγ) + log det A      for REML, which allows for the p coefficients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines.cholesky import invert
from analysis.engines.groups.intercepts.integrated import UnboundedVariance, columns_of
from analysis.engines.groups.intercepts.posterior import Posterior
from analysis.engines.irls import Solution
from analysis.engines.maximum import Maximum
from analysis.engines.problem import Problem
from analysis.families.base import times_weight
from analysis.rows.groups import Groups
from analysis.rows.rows import Rows

# The criterion may have more than one minimum, so its slope is first found on a grid of γ, which is 0 and then
# geometric. Its ends are given as nγ for the largest group, and as γ.
_FIRST_ON_GRID = 0.1
_LAST_ON_GRID = 1e3
_GRID_RATIO = 5.0
_LARGEST_RATIO = 1e11  # The grid goes on while the criterion falls. Beyond this, rounding hides the variance within.
_ROOT_TOLERANCE = 1e-9  # relative
_FLAT = 1e-6  # a slope, against that of Σ log(1 + nγ), that is only rounding
_CANCELLED = 1e-4  # a share of a sum of squares, left by subtraction, that has lost too many digits


class LinearFit(NamedTuple):
    """REML's estimates. The solution's `inverse` is A⁻¹, and its value is the greatest log-likelihood in full."""

    solution: Solution
    posterior: Posterior
    residual_variance: float


class _AtRatio(NamedTuple):
    """Generalised least squares at one γ, and the parts of the criteria with their slopes in γ."""

    coefficients: Array
    inverse: Array
    squares: float
    squares_slope: float
    log_variances: float
    log_variances_slope: float
    log_determinant: float
    log_determinant_slope: float


class _BySize(NamedTuple):
    """Groups of one size have the same weight. So the means of many give way to a few with the same cross-products."""

    sizes: Array
    counts: Array  # of the groups of each size
    means: Array
    size_of_mean: Array  # a position among the `sizes`


@dataclass(frozen=True, eq=False)
class _Summary:
    """The columns, and then the residual from the coefficients at the `origin`.

    `within` holds their cross-products within groups, and `means` is (columns, groups).
    """

    origin: Array
    within: Array
    means: Array
    sizes: Array

    @cached_property
    def _by_size(self) -> _BySize:
        order = np.argsort(self.sizes)
        sizes, starts, counts = np.unique(self.sizes[order], return_index=True, return_counts=True)
        parts = np.split(self.means.T[order], starts[1:])
        roots = [np.linalg.qr(part, mode="r") if len(part) > 2 * len(self.means) else part for part in parts]
        return _BySize(sizes, counts, np.vstack(roots).T, np.repeat(np.arange(len(sizes)), list(map(len, roots))))

    def at(self, ratio: float) -> _AtRatio:
        sizes, counts, means, size_of_mean = self._by_size
        weights = sizes / (1 + sizes * ratio)
        weighted_means = means * weights[size_of_mean]
        products = self.within + weighted_means @ means.T
        products_slope = -(weighted_means @ weighted_means.T)
        inverse = invert(products[:-1, :-1])
        coefficients = inverse @ products[:-1, -1]
        residual = np.append(-coefficients, 1)  # as a combination of the columns and the outcome
        return _AtRatio(
            coefficients=coefficients,
            inverse=inverse,
            squares=residual @ products @ residual,
            squares_slope=residual @ products_slope @ residual,
            log_variances=float(counts @ np.log1p(sizes * ratio)),
            log_variances_slope=float(counts @ weights),
            log_determinant=np.linalg.slogdet(products[:-1, :-1]).logabsdet,
            log_determinant_slope=(inverse * products_slope[:-1, :-1]).sum(),
        )

    def posterior(self, ratio: float, coefficients: Array, variance: float) -> Posterior:
        """What `find_posterior` would give, without another pass over the rows."""
        residual = np.append(-coefficients, 1)
        mean_residuals = residual @ self.means
        modes = mean_residuals * self.sizes * ratio / (1 + self.sizes * ratio) + 0.0  # which is never −0
        totals = self.means[:-1] * self.sizes
        squares = residual @ self.within @ residual + self.sizes @ (mean_residuals - modes) ** 2
        return Posterior(
            sd=float(np.sqrt(ratio * variance)),
            modes=modes,
            weights=self.sizes / variance,
            totals=totals.T / variance,
            information=(self.within[:-1, :-1] + totals @ self.means[:-1].T) / variance,
            pearson=squares / variance,
        )


@dataclass(frozen=True)
class _Criterion:
    """Minus twice a log-likelihood, apart from its constant. `df` is N, or N − p where it is `restricted`."""

    df: float
    restricted: bool

    def value(self, at: _AtRatio) -> float:
        value = self.df * np.log(at.squares) + at.log_variances
        return value + at.log_determinant if self.restricted else value

    def slope(self, at: _AtRatio) -> float:
        slope = self.df * at.squares_slope / at.squares + at.log_variances_slope
        return slope + at.log_determinant_slope if self.restricted else slope


def solve_linear(problem: Problem) -> LinearFit:
    """The fit of a least-squares problem whose rows are sorted by group."""
    summary = _summarise(problem, problem.start)
    at = cache(summary.at)
    if not at(0.0).squares > _CANCELLED * summary.within[-1, -1]:  # Residuals from a closer fit keep their digits.
        summary = _summarise(problem, summary.origin + at(0.0).coefficients)
        at = cache(summary.at)
    rows = summary.sizes.sum()

    restricted = _Criterion(rows - problem.size, restricted=True)
    ratio = _best_ratio(restricted, at, summary.sizes.max())
    variance = float(at(ratio).squares / restricted.df)
    full = _Criterion(rows, restricted=False)
    deviance = full.value(at(_best_ratio(full, at, summary.sizes.max()))) + rows * (1 + np.log(2 * np.pi / rows))
    solution = Solution(
        theta=summary.origin + at(ratio).coefficients,
        inverse=at(ratio).inverse,
        value=float(-deviance / 2),
        loglik=float(-deviance / 2),
        maximum=Maximum(converged=bool(np.isfinite(deviance))),
    )
    return LinearFit(solution, summary.posterior(ratio, at(ratio).coefficients, variance), variance)


def _best_ratio(criterion: _Criterion, at: Callable[[float], _AtRatio], largest_group: float) -> float:
    from scipy.optimize import brentq

    def slope(ratio: float) -> float:
        return criterion.slope(at(ratio))

    def still_falls(ratio: float) -> bool:
        return not slope(ratio) >= -_FLAT * at(ratio).log_variances_slope

    minima = [0.0]
    low = 0.0
    high = _FIRST_ON_GRID / largest_group
    while low < _LAST_ON_GRID or still_falls(low):
        if low > _LARGEST_RATIO:
            raise UnboundedVariance
        if slope(low) < 0 <= slope(high):
            minima.append(brentq(slope, low, high, xtol=_ROOT_TOLERANCE * high))
        low = high
        high *= _GRID_RATIO
    return min(minima, key=lambda ratio: criterion.value(at(ratio)))


def _summarise(problem: Problem, origin: Array) -> _Summary:
    likelihood = problem.likelihood

    def sums(block: Block, rows: Rows) -> tuple[Array, list[Array], list[Array]]:
        (x,) = columns_of(likelihood, block)
        fitted = origin @ x if rows.offset is None else origin @ x + rows.offset
        columns = np.vstack([x, rows.y - fitted])
        groups = Groups.of(rows.group)
        sizes = groups.sum(rows.weight)
        means = groups.sum(times_weight(columns, rows.weight)) / sizes
        columns -= groups.repeat(means)
        return np.dot(times_weight(columns, rows.weight), columns.T), [means], [sizes]

    within, means, sizes = problem.matrix.total(sums)
    return _Summary(origin, within, np.hstack(means), np.concatenate(sizes))
