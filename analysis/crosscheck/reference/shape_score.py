"""Whether a family's shape, such as the negative binomial's θ, stands at the maximum of statsmodels' likelihood.

The coefficients are checked at our shape, and the shape here at those coefficients. Both scores must be zero.
"""

from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.crosscheck.reference.likelihoods import NegativeBinomialLikelihood
from analysis.crosscheck.reference.specification import Specification
from analysis.crosscheck.reference.sums import EvaluatedRows, total_at


class ShapeScore(NamedTuple):
    """The `shape` after one step along its score, and the `distance` of that step in standard errors."""

    shape: float
    distance: float


def shape_score(specification: Specification, theta: Array) -> ShapeScore | None:
    """None for a family without a shape. The rows must not be merged."""
    of_rows = specification.likelihood.of_rows
    if not isinstance(of_rows, NegativeBinomialLikelihood):
        return None

    def sums(block: EvaluatedRows) -> Array:
        scores = of_rows.alpha_scores(block.eta[0], block.rows.y, block.drift[0])
        return np.array([scores, scores**2]) @ block.rows.weight

    score, information = total_at(specification, theta, sums)
    alpha = max(of_rows.counterpart.alpha + score / information, 0.0)  # α = 1/θ cannot go below zero.
    step = alpha - of_rows.counterpart.alpha
    return ShapeScore(np.divide(1, alpha), abs(step) * np.sqrt(information / specification.sample.mean_weight))
