"""What Firth's penalty and the ridge add to the score and the information, computed a second way."""

import numpy as np

from analysis.arrays import Array
from analysis.crosscheck.reference.likelihoods import GLMLikelihood
from analysis.crosscheck.reference.specification import Specification
from analysis.crosscheck.reference.sums import EvaluatedRows, total_at


def firth_gradient(specification: Specification, theta: Array, inverse: Array) -> Array:
    """The gradient of ½ log det ZᵀWZ, which is ½ Σ w′ (zᵀ·inverse·z) z over the rows."""
    likelihood = specification.likelihood.of_rows
    assert isinstance(likelihood, GLMLikelihood)

    def gradient(block: EvaluatedRows) -> Array:
        slope = likelihood.information_slope(block.eta[0], block.rows.y)
        return (block.rows.weight * slope * block.predictor_covariance(inverse, 0, 0) / 2) @ block.z[0]

    return total_at(specification, theta, gradient)


def ridge_matrix(specification: Specification) -> Array:
    """The second derivative of the ridge penalty in θ."""
    columns = specification.columns
    has_intercept = () in columns.design.terms
    shrunk = columns.to_params[np.flatnonzero(columns.param_columns >= has_intercept)]
    return specification.ridge * (shrunk.T @ shrunk).toarray()
