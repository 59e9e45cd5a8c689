"""Claims: published numbers, each with what it takes to compute it a second way.

A report first computes what it will print, then has the cross-check verify these claims, and only then writes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.crosscheck.comparisons import COEFFICIENT_TOLERANCE, Comparison, loglik_tolerance, tolerance_for
from analysis.crosscheck.handover import specify, specify_other
from analysis.crosscheck.reference.predictions import standardised_means
from analysis.crosscheck.reference.reference_fit import ReferenceFit, fit_reference
from analysis.crosscheck.reference.specification import Unresolved
from analysis.design.model_design import Design
from analysis.effects.related.moving_together import follower
from analysis.messages import Joined, Level, Message, Text
from analysis.model.model import FittedModel
from analysis.model.refitting import change_of_constant, restrict_problem, solve

_RATIO_ALLOWANCE = 10  # A likelihood ratio is twice a difference of two log-likelihoods, each with its own error.


@dataclass(frozen=True)
class Maxima:
    """The greatest log-likelihood of one design, by each side."""

    statsmodels: float
    irls: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class BothFits:
    """A fit and its second computation. Each other design that a claim needs is fitted once."""

    model: FittedModel
    by_irls: FittedModel  # the same fit, unless statsmodels made that one
    reference: ReferenceFit
    _maxima: dict[frozenset[Any], Maxima] = field(default_factory=dict)

    def maxima(self, design: Design) -> Maxima:
        terms = frozenset(tuple((code, design.factors[code]) for code in term) for term in design.coding.terms)
        if terms not in self._maxima:
            self._maxima[terms] = self._fit(design)
        return self._maxima[terms]

    def _fit(self, design: Design) -> Maxima:
        """Our estimate for the design, and statsmodels' likelihood there plus all that its next step would gain."""
        model = self.model
        merged = design.distinct_size < design.size and not model.family.extra_parameters  # Those need every row.
        if design is model.design and not merged:
            return Maxima(self.reference.loglik, self.by_irls.solution.loglik, loglik_tolerance(model, self.reference))
        if not design.coding.names:
            raise Unresolved(Message("It has no model without columns."))
        problem, start = restrict_problem(model, design, model.problem.target)
        problem, solution = solve(design, problem, start=start)
        if not solution.maximum.converged:
            raise Unresolved(Message("One of the two models did not converge."))
        theirs = fit_reference(specify_other(model, design, problem, solution, merged=merged), may_refit=False)
        gain_in_shape = 0.0 if theirs.shape is None else theirs.shape.distance**2 / 2
        ours = solution.loglik + change_of_constant(model, problem.family)
        return Maxima(theirs.loglik + gain_in_shape, ours, loglik_tolerance(model, theirs))


class Claim(ABC):
    """A published number, or several that belong together. `label` names them for a reader."""

    label: Text

    @abstractmethod
    def verify(self, fits: BothFits) -> list[Comparison]:
        """Compute the numbers a second way. It raises `Unresolved` where statsmodels cannot."""


@dataclass(frozen=True, eq=False)
class LikelihoodRatio(Claim):
    """The `statistic` of a test of the `smaller` design against the `larger`, both on the rows of the fit."""

    label: Text
    statistic: float
    smaller: Design
    larger: Design

    def verify(self, fits: BothFits) -> list[Comparison]:
        if fits.model.options.firth:
            raise Unresolved(Message("It has no penalised likelihood ratio."))
        smaller = fits.maxima(self.smaller)
        larger = fits.maxima(self.larger)
        theirs = 2 * (larger.statsmodels - smaller.statsmodels)
        if not np.isfinite(theirs):
            raise Unresolved(Message("One of the two likelihoods is not finite."))
        ours = [self.statistic]
        if fits.model.engine != "irls" and not fits.model.family.is_least_squares:
            ours.append(2 * (larger.irls - smaller.irls))  # statsmodels gave the published one, so IRLS must agree too.
        furthest = max(ours, key=lambda statistic: abs(statistic - theirs))
        tolerance = _RATIO_ALLOWANCE * max(smaller.tolerance, larger.tolerance)
        return [Comparison("likelihood ratio", self.label, theirs, furthest, abs(furthest - theirs), tolerance)]


@dataclass(frozen=True, eq=False)
class StandardisedMeans(Claim):
    """The `means` when everyone has the `variable` at each of the `values`: (groups, outcomes, values).

    They are averages within each of the `groups` of the variable `by`, or else over all the rows as one group.
    """

    label: Text
    means: Array
    variable: str
    values: Sequence[Any]
    by: str | None = None
    groups: Sequence[Any] = ()

    def verify(self, fits: BothFits) -> list[Comparison]:
        model = fits.model
        specification = specify(model, merged=True)
        follow = follower(model.design, self.variable)
        theirs = standardised_means(
            specification, fits.reference.theta, self.variable, self.values, follow, self.by, self.groups
        )
        # The two estimates may differ by a small share of a standard error, and that of a mean is below one row's.
        row_error = np.sqrt(model.problem.target.loglik_scale * model.totals.subjects / model.totals.weight)
        differences = np.abs(self.means - theirs) / np.maximum(np.abs(theirs), row_error)
        tolerance = tolerance_for(COEFFICIENT_TOLERANCE, fits.reference.rounding)
        return [
            Comparison(
                "standardised mean",
                self._name(model, *place),
                theirs[place],
                self.means[place],
                differences[place],
                tolerance,
            )
            for place in map(tuple, np.argwhere(np.isfinite(self.means)))
        ]

    def _name(self, model: FittedModel, group: int, outcome: int, value: int) -> Text:
        parts = [Level(self.variable, self.values[value])]
        if self.by is not None:
            parts.append(Level(self.by, self.groups[group]))
        if model.outcome.is_multiclass:
            parts.append(Level(model.outcome.name, model.outcome.levels[outcome]))
        return Joined(parts, ", ")


@dataclass(frozen=True, eq=False)
class WithoutCounterpart(Claim):
    """A published number that statsmodels has no way to compute. It is listed, so that nobody takes it as checked."""

    label: Text
    reason: Message

    def verify(self, fits: BothFits) -> list[Comparison]:
        raise Unresolved(self.reason)
