"""Wald's statistic for several linear functions of θ at once: vᵀ(JVJᵀ)⁻¹v."""

import numpy as np
from scipy import linalg

from analysis.arrays import Array
from analysis.model.model import Model

_SINGULAR = 1e-11  # share of a variance that the other functions leave unexplained, below which it is rounding


def denominator_df(model: Model) -> float | None:
    """The residual degrees of freedom of a gaussian fit, whose tests are F. None where they are chi-squared."""
    return model.covariance.df if model.family.is_least_squares else None


def diverges(model: Model, jacobian: Array) -> bool:
    separation = model.maximum.separation
    return separation is not None and bool(separation.components(jacobian).any())


def wald(model: Model, values: Array, jacobian: Array, *, each_outcome: bool = False) -> tuple[float, int]:
    """The statistic, as F or chi-squared, and its degrees of freedom. It is NaN where the covariance is singular.

    `each_outcome` says that the functions are the same for every outcome. Probabilities sum to 1, so among the K
    logits of a one-vs-rest fit only K − 1 sets of them are free.
    """
    covariance, df = model.covariance, len(values)
    if each_outcome and not model.family.has_joint_likelihood:
        df -= df // model.family.n_predictors
    if not df or diverges(model, jacobian) or (covariance.kind == "cluster" and df > covariance.df):
        return np.nan, df
    spread = jacobian @ covariance.matrix @ jacobian.T
    if not np.isfinite(spread).all() or covariance.is_unknown(jacobian, spread.diagonal()).any():
        return np.nan, df
    if df < len(values):
        return _along_widest(values, spread, jacobian @ model.source.solution.inverse @ jacobian.T, df), df
    errors = np.sqrt(spread.diagonal())
    factor, failed = linalg.lapack.dpotrf(spread / errors / errors[:, None], lower=1)
    if failed or not factor.diagonal().min() ** 2 > _SINGULAR:
        return np.nan, df
    whitened = linalg.solve_triangular(factor, values / errors, lower=True, check_finite=False)
    return float(whitened @ whitened) / (df if model.family.is_least_squares else 1), df


def _along_widest(values: Array, spread: Array, metric: Array, count: int) -> float:
    """The statistic within the `count` directions of largest variance, measured in a metric that no coding changes."""
    variances, directions = linalg.eigh(spread, metric)
    variances, along = variances[-count:], values @ directions[:, -count:]
    return float(along**2 @ (1 / variances)) if variances[0] > _SINGULAR * variances[-1] else np.nan
