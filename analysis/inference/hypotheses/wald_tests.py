"""Wald tests under the fit's own covariance, as typed answers that say why a statistic is missing."""

from dataclasses import replace

import numpy as np

from analysis.arrays import Array
from analysis.inference.hypotheses.answers import HypothesisTest, Method
from analysis.inference.wald import diverges, wald
from analysis.messages import Message
from analysis.model.model import Model

DIVERGES = Message("It involves a coefficient that diverges, because the data are separated, so it has no Wald test.")
_SINGULAR = Message(
    "Its covariance is singular or unknown, so it has no Wald test. That happens with more constraints than clusters, "
    "a level of one row, or a fit on a boundary."
)


def wald_of(model: Model, values: Array, jacobian: Array, *, each_outcome: bool = False) -> HypothesisTest:
    """Test that some linear functions of θ are all zero. `each_outcome` says that they repeat for every outcome."""
    statistic, df, df_resid = wald(model, values, jacobian, each_outcome=each_outcome)
    why_missing = None
    if np.isnan(statistic):
        why_missing = DIVERGES if diverges(model, jacobian) else _SINGULAR
    return HypothesisTest(method=Method.WALD, statistic=statistic, df=df, df_resid=df_resid, why_missing=why_missing)


def wald_between(model: Model, smaller: Array, larger: Array) -> HypothesisTest:
    """Test the part of a smaller design's restriction that is uncorrelated with a larger one's, as R's car does."""

    def test(functions: Array) -> HypothesisTest:
        return wald_of(model, functions @ model.theta, functions, each_outcome=True)

    if len(larger) == 0:
        return test(smaller)
    outer = test(larger)
    if np.isnan(outer.statistic) or diverges(model, smaller):
        inner = test(smaller)
        return replace(inner, statistic=np.nan, df=inner.df - outer.df, why_missing=inner.why_missing or _SINGULAR)
    # The covariance of separate logits is singular, so their own information measures the correlation instead.
    metric = model.covariance.matrix if model.family.has_joint_likelihood else model.source.solution.inverse
    errors = np.sqrt(((smaller @ metric) * smaller).sum(axis=1))
    standardised = smaller / np.where(errors > 0, errors, 1)[:, None]
    uncorrelated = np.linalg.qr(standardised @ metric @ larger.T, mode="complete").Q[:, len(larger) :]
    return test(uncorrelated.T @ standardised)
