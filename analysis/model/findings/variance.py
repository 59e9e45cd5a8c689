"""Whether counts vary more than their family allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.families.base import MeanKind
from analysis.families.glm import GLM
from analysis.findings import Finding, Topic
from analysis.messages import Message
from analysis.model.covariance.scores import by_row
from analysis.model.model import FittedModel, Model
from analysis.rows.rows import Rows

OVERDISPERSION = Topic("overdispersion", Message("Overdispersion"))

_OVERDISPERSED = 1.5  # Standard errors are then a fifth too small.
_MUCH_OVERDISPERSED = 2.0
_CLEARLY = 0.01  # the p-value below which it is no accident


class Dispersion(NamedTuple):
    """Pearson's chi-squared over its degrees of freedom, and its test."""

    ratio: float
    df: float
    p_value: float


def dispersion(model: Model) -> Dispersion | None:
    """The dispersion of counts, or of successes out of several trials. None for any other outcome."""
    family = model.family
    df = model.totals.units - model.problem.size
    has_several_trials = model.totals.subjects > model.totals.units
    is_counted = has_several_trials or model.outcome.mean_kind is MeanKind.COUNT
    if not isinstance(family, GLM) or not is_counted or df <= 0 or model.options.weights:
        return None

    def pearson(block: Block, rows: Rows) -> Array:
        mean = model.fitted_mean(block, rows)
        variance = family.variance(mean)
        return rows.weight @ np.where(variance > 0, (rows.y - mean) ** 2 / variance, 0)

    statistic = by_row(model.design, model.problem).total(pearson)
    return Dispersion(statistic / df, df, float(special.chdtrc(df, statistic)))


def overdispersed(model: FittedModel) -> Iterator[Finding]:
    found = None if model.covariance.is_robust else dispersion(model)
    if found is None or not (found.ratio > _OVERDISPERSED and found.p_value < _CLEARLY):
        return
    yield OVERDISPERSION.found(
        Message(
            "The outcome varies {ratio:,.1f} times as much as the {family} model allows, so standard errors are too "
            "small by a factor of about {factor:,.1f}, and p-values too small.",
            ratio=found.ratio,
            family=model.family.name,
            factor=found.ratio**0.5,
        ),
        Message('Refit with {cov="HC3"}, or with {cluster=} if rows share a subject.'),
        serious=found.ratio > _MUCH_OVERDISPERSED,
    )
