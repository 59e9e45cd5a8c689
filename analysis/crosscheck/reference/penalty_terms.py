"""What Firth's penalty and the ridge add to the score and the information, computed a second way."""

import numpy as np
from scipy import linalg

from analysis.arrays import Array
from analysis.crosscheck.reference.likelihoods import GLMLikelihood
from analysis.crosscheck.reference.specification import Specification
from analysis.crosscheck.reference.sums import EvaluatedRows, total_at

_DEPENDENT = 1e-11  # singular value, against the largest, that is zero but for rounding


def firth_gradient(specification: Specification, theta: Array, inverse: Array) -> Array:
    """The gradient of ½ log det ZᵀWZ, which is ½ Σ w′ (zᵀ·inverse·z) z over the rows."""
    likelihood = specification.likelihood.of_rows
    assert isinstance(likelihood, GLMLikelihood)

    def gradient(block: EvaluatedRows) -> Array:
        slope = likelihood.information_slope(block.eta[0], block.rows.y)
        return (block.rows.weight * slope * block.predictor_covariance(inverse, 0, 0) / 2) @ block.z[0]

    return total_at(specification, theta, gradient)


def ridge_matrix(specification: Specification) -> Array:
    """The second derivative of the ridge penalty in θ.

    The penalty is the least sum of squares of coefficients γ, one for each cell of each term, that give the same
    predictions as β. That is a least-squares problem, here solved by brute force on a row for every cell.
    """
    columns = specification.columns
    coded, indicators = columns.design.on_every_cell()
    if () in columns.design.terms:  # The intercept is free, so only departures from the mean need any γ.
        coded = coded - coded.mean(axis=0)
        indicators = indicators - indicators.mean(axis=0)
    to_cells = linalg.lstsq(indicators, coded, cond=_DEPENDENT, lapack_driver="gelsy")[0]
    pattern = to_cells.T @ to_cells
    redundant = _redundant_directions(pattern, skipped=int(() in columns.design.terms))
    pattern += redundant @ redundant.T

    if columns.has_thresholds:
        in_params = linalg.block_diag(pattern[1:, 1:], np.zeros((columns.n_predictors - 1,) * 2))
    else:
        in_params = np.kron(np.eye(columns.n_predictors), pattern)
    return specification.ridge * (columns.to_params.T @ in_params @ columns.to_params)


def _redundant_directions(pattern: Array, skipped: int) -> Array:
    """Those along which a contrast with too many columns changes no prediction. The first columns are `skipped`."""
    sizes, axes = np.linalg.eigh(pattern[skipped:, skipped:])
    return np.pad(axes[:, sizes < _DEPENDENT * sizes.max(initial=0)], [(skipped, 0), (0, 0)])
