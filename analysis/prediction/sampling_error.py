"""The sampling error of statistics that are computed from predictions and outcomes.

To first order such a statistic errs by the weighted sum of one value for each subject, its influence. The variance is
the sum of the squared totals of that within each independent unit. The fit's estimator says what the units are.

The totals were made to add up to zero, so they are too small, and most so for a large cluster. Where the estimator
corrects for leverage, each is divided by √(1 − h) for the unit's share h of the information, and the degrees of
freedom are Bell and McCaffrey's. Both are exact for a weighted mean.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.survey import Survey
from analysis.model.covariance.estimators import Estimator
from analysis.model.covariance.scores import FULL_LEVERAGE
from analysis.model.covariance.stratified import stratified_products
from analysis.model.covariance.units import Clusters
from analysis.rows.rows import Rows, is_ones


class Contribution(NamedTuple):
    """What one kind of subject, such as the events, adds to some statistics."""

    weight: Array  # of that kind in each row
    influence: Array  # (statistics, rows)
    information: Array | float = 1.0  # in proportion to what such a subject is expected to add to the variance


class SamplingError(NamedTuple):
    covariance: Array
    df: float = np.inf

    @property
    def variance(self) -> float:
        """That of the first statistic, where there is only one."""
        return float(self.covariance[0, 0])


@dataclass(frozen=True, eq=False)
class Sampling:
    """How some rows were sampled. Without clusters each subject is a unit, unless `trials_together` makes each row one.

    `population_weights` multiply the weights of the events and of the others, where those were sampled separately.
    Contributions then come in that order.
    """

    rows: Rows
    estimator: Estimator
    trials_together: bool = False
    population_weights: tuple[float, float] | None = None
    survey: Survey | None = None

    @property
    def is_robust(self) -> bool:
        """Whether a regression on these rows needs a sandwich."""
        return self.estimator.is_robust or self.population_weights is not None

    @property
    def subjects_are_units(self) -> bool:
        return self._clusters is None and self.survey is None and not self.trials_together

    def error(self, *contributions: Contribution) -> SamplingError:
        """The covariance of some statistics, and the degrees of freedom that they share."""
        if self.population_weights is not None:  # The number of each kind was fixed by design.
            contributions = tuple(map(_centred, contributions))
        if self.subjects_are_units:
            return SamplingError(self.covariances_by_kind(*contributions).sum(axis=0))

        by_row = np.sum([each.influence * each.weight for each in contributions], axis=0)
        totals = np.column_stack([self._unit_totals(values) for values in by_row])
        if self.survey is not None:
            covariance = stratified_products(self.survey, self._strata, totals, totals, self._copies)
            return SamplingError(covariance, self.survey.df)
        if self.estimator.corrects_leverage:
            leverages = self._shares(np.sum([each.weight * each.information for each in contributions], axis=0))
            if not leverages.max() < FULL_LEVERAGE:  # One unit holds all the information.
                return SamplingError(np.full((len(by_row), len(by_row)), np.nan))
            corrected = totals / np.sqrt(1 - leverages)[:, None]
            return SamplingError(self._products(corrected), _bell_mccaffrey_df(leverages, self._copies))
        units = self.estimator.units
        if self._clusters is None or not isinstance(units, Clusters):
            return SamplingError(self._products(totals))
        factor = units.small_sample_factor(len(totals)) if len(totals) > 1 else np.nan
        return SamplingError(factor * self._products(totals), len(totals) - 1)

    def covariances_by_kind(self, *contributions: Contribution) -> Array:
        """What each kind of subject adds to the covariance, where the subjects are the units."""
        return np.array(
            [
                (each.influence * self._squared_weights(each.weight, kind)) @ each.influence.T
                for kind, each in enumerate(contributions)
            ]
        )

    def effective_units(self, *weights: Array) -> float:
        """Kish's (Σw)² / Σw² over the independent units, from the weight of the events and then that of the others."""
        if not self.subjects_are_units:
            return 1 / np.sum(self._copies * self._shares(np.sum(weights, axis=0)) ** 2)
        total = sum(weight.sum() for weight in weights)
        return total**2 / sum(self._squared_weights(weight, kind).sum() for kind, weight in enumerate(weights))

    @cached_property
    def _clusters(self) -> Array | None:
        """Each row's cluster, numbered among those that these rows hold."""
        codes = self.estimator.units.codes(self.rows)
        return None if codes is None else pd.factorize(codes)[0]

    @property
    def _strata(self) -> Array:
        """The stratum of each unit of a survey."""
        assert self.rows.stratum is not None
        if self._clusters is None:
            return self.rows.stratum
        _, first_rows = np.unique(self._clusters, return_index=True)
        return self.rows.stratum[first_rows]

    @property
    def _copies(self) -> Array | float:
        """How many times each unit occurs."""
        return self.rows.count if self._clusters is None else 1.0

    def _squared_weights(self, weight: Array, kind: int) -> Array:
        """Each row's sum of the squared weights of its subjects of one kind, whose weights add up to `weight`."""
        if self.population_weights is not None:
            weight = weight * self.population_weights[kind]
        return weight if is_ones(self.rows.weight) else weight * (self.rows.weight / self.rows.subjects)

    def _unit_totals(self, values: Array) -> Array:
        """From each row's total, that of one copy of each unit."""
        return values / self.rows.count if self._clusters is None else np.bincount(self._clusters, values)

    def _shares(self, values: Array) -> Array:
        return self._unit_totals(values) / values.sum()

    def _products(self, totals: Array) -> Array:
        units = self.estimator.units
        if self._clusters is not None and isinstance(units, Clusters):
            return units.products(totals, totals)
        return (totals.T * self._copies) @ totals


def _centred(contribution: Contribution) -> Contribution:
    mean = contribution.influence @ contribution.weight / contribution.weight.sum()
    return contribution._replace(influence=contribution.influence - mean[:, None])


def _bell_mccaffrey_df(leverages: Array, copies: Array | float) -> float:
    """Satterthwaite's degrees of freedom of the corrected variance of a mean. Equal units give their number less one.

    >>> round(_bell_mccaffrey_df(np.full(10, 0.1), 1.0), 6)
    9.0
    """
    shared = leverages**2 / (1 - leverages)
    within_units = np.sum(copies * leverages**2)
    between_units = np.sum(copies * shared) ** 2 - np.sum(copies * shared**2)
    return float(1 / (within_units + between_units))
