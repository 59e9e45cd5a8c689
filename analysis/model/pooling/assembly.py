"""From the fits of the completed tables to one `PooledModel`, with its findings.

The fits pass by one at a time, and only a `Summary` of each is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.engines.maximum import Maximum
from analysis.engines.problem import Basis
from analysis.families.base import Family
from analysis.families.shape import ShapedFamily
from analysis.findings import Finding, Topic
from analysis.messages import Joined, Message, Name, Plural, Series, listing
from analysis.model.covariance.degrees import Degrees
from analysis.model.covariance.estimators import Estimator
from analysis.model.covariance.matrix import estimate_covariance
from analysis.model.estimates import Estimates
from analysis.model.findings.collection import collect_findings
from analysis.model.model import FittedModel, Model
from analysis.model.pooling.pooled_covariance import PooledCovariance, PooledDegrees
from analysis.model.pooling.pooled_model import Changed, ImputationMethod, Imputations, PooledModel

IMPUTED = Topic("imputed", Message("Missing values"))
IMPUTATIONS_DIFFER = Topic("imputations-differ", Message("Estimable in some imputations only"))
MUCH_IMPUTED = Topic("much-imputed", Message("Much missing information"))

_MUCH_MISSING_INFORMATION = 0.7  # Beyond this fraction, an estimate rests mostly on the imputation model.


@dataclass(frozen=True, eq=False)
class Choice:
    """The `estimator` of a fit's covariance, and why the package made a `switch` to it, if it did."""

    estimator: Estimator
    switch: Message | None

    def applied_to(self, model: FittedModel) -> FittedModel:
        covariance = model.covariance
        if covariance.estimator.name != self.estimator.name:
            covariance = estimate_covariance(model.solved, self.estimator)
        return replace(model, covariance=replace(covariance, switch=self.switch))


@dataclass(frozen=True, eq=False)
class Summary:
    """What pooling needs of one fit. It holds no rows."""

    theta: Array
    covariance: Array
    basis: Basis
    maximum: Maximum
    family: Family
    choice: Choice
    intercept_shift: float
    coefficients: Estimates
    is_estimable: Array  # for each coefficient: whether it is the same however the aliasing is resolved

    @property
    def trouble(self) -> tuple[bool, bool, bool, int]:
        """A key that sorts the fits from the soundest to the most troubled."""
        maximum = self.maximum
        aliased = self.basis.size - len(self.theta)
        return not maximum.converged, maximum.separation is not None, maximum.boundary is not None, aliased

    @classmethod
    def of(cls, model: Model) -> "Summary":
        covariance = model.covariance
        is_estimable = np.ones(len(model.places), bool)
        if model.aliased:
            is_estimable = model.is_estimable(np.eye(model.problem.basis.size)[model.places])
        return cls(
            model.theta,
            covariance.matrix,
            model.problem.basis,
            model.maximum,
            model.family,
            Choice(covariance.estimator, covariance.switch),
            model.intercept_shift,
            model.coefficients,
            is_estimable,
        )


def common_choice(choices: Sequence[Choice]) -> Choice:
    """The covariance that most of the imputations chose. A tie goes to the robust one."""
    switched = [choice for choice in choices if choice.switch is not None]
    if 2 * len(switched) >= len(choices):
        return switched[0]
    return next(choice for choice in choices if choice.switch is None)


def pool_fits(
    imputations: Imputations, summaries: Sequence[Summary], method: ImputationMethod | None = None
) -> PooledModel:
    """The pooled model. The `imputations` share one covariance, which a summary may still lack."""
    choice = common_choice([each.choice for each in summaries])
    summaries = [
        each if each.choice.estimator.name == choice.estimator.name else Summary.of(imputations.fit(number))
        for number, each in enumerate(summaries)
    ]
    model = _pool(imputations, summaries, method)
    own_findings = [finding for check in _CHECKS for finding in check(model, summaries)]
    model = replace(model, findings=(*own_findings, *collect_findings(model.source)))
    return replace(model, after_shift=changed(model, attrgetter("for_predictions"))) if model.intercept_shift else model


def changed(model: PooledModel, change: Callable[[Any], Model]) -> PooledModel:
    """The pooled model of the same imputations, after a change to the fit of each."""
    imputations = Changed(model.imputations, change)
    return replace(_pool(imputations, list(map(Summary.of, imputations)), model.method), findings=model.findings)


def _pool(imputations: Imputations, summaries: Sequence[Summary], method: ImputationMethod | None) -> PooledModel:
    one_fit = imputations.fit(max(range(len(summaries)), key=lambda number: summaries[number].trouble))
    theta, covariance = _pooled_parameters(one_fit, imputations, summaries)
    return PooledModel(
        options=one_fit.options,
        outcome=replace(one_fit.outcome, family=_pooled_family([each.family for each in summaries])),
        totals=one_fit.totals,
        design=one_fit.design,
        problem=one_fit.problem,
        covariance=covariance,
        intercept_shift=float(np.mean([each.intercept_shift for each in summaries])),
        imputations=imputations,
        method=method,
        one_fit=one_fit,
        pooled_theta=theta,
        pooled_coefficients=_pooled_coefficients(summaries, share_columns=covariance.share_columns),
        is_regular=covariance.share_columns and one_fit.maximum.separation is None,
    )


def _pooled_parameters(
    one_fit: Model, imputations: Imputations, summaries: Sequence[Summary]
) -> tuple[Array, PooledCovariance]:
    """The pooled θ and its covariance, in the coordinates of `one_fit`."""
    basis = one_fit.problem.basis
    share_columns = all(np.array_equal(each.basis.places, basis.places) for each in summaries)
    # Each takes the θ of one imputation, as a row, to the coordinates of `one_fit`.
    changes = [basis.contract(each.basis.expand(np.eye(len(each.theta)))) for each in summaries]
    thetas = np.array([each.theta @ change for each, change in zip(summaries, changes)])
    within = np.mean([change.T @ each.covariance @ change for each, change in zip(summaries, changes)], axis=0)
    total = within + (1 + 1 / len(summaries)) * np.atleast_2d(np.cov(thetas, rowvar=False))
    own = one_fit.covariance
    degrees = PooledDegrees(own.df, complete=own.degrees, within=within, total=total, imputations=len(summaries))
    covariance = PooledCovariance(
        **vars(replace(own, matrix=total, degrees=degrees, influence=None)),
        within=replace(own, matrix=within, degrees=Degrees()),
        complete=own.degrees,
        imputations=imputations,
        to_own=tuple(change.T for change in changes),
        separations=tuple(each.maximum.separation for each in summaries),
        share_columns=share_columns,
    )
    return thetas.mean(axis=0), covariance


def _pooled_family(families: Sequence[Family]) -> Family:
    """A shape is pooled as its reciprocal, which is finite even where the extra variation vanishes."""
    first = families[0]
    if not isinstance(first, ShapedFamily):
        return first
    reciprocals = [1 / each.shape for each in families if isinstance(each, ShapedFamily)]
    return first.with_shape(float(1 / np.mean(reciprocals)))


def _pooled_coefficients(summaries: Sequence[Summary], *, share_columns: bool) -> Estimates:
    """Unless the imputations `share_columns`, a coefficient that aliasing touches has no one meaning in all."""
    each_own = [each.coefficients for each in summaries]
    if not share_columns:
        each_own = [
            replace(own, values=np.where(each.is_estimable, own.values, np.nan))
            for own, each in zip(each_own, summaries)
        ]
    return each_own[0].pooled(each_own)


def _imputed(model: PooledModel, summaries: Sequence[Summary]) -> Iterator[Finding]:
    cells = model.design.imputed or {}
    if not cells:
        return
    counts = [Message("{name} ({size:,})", name=Name(name), size=len(rows)) for name, rows in cells.items()]
    statement = Plural(
        "In {count:,} row, missing values of {counts} were imputed {imputations} times, and the results are pooled.",
        "In {count:,} rows, missing values of {counts} were imputed {imputations} times, and the results are pooled.",
        count=model.incomplete_rows,
        counts=Series(counts),
        imputations=len(summaries),
    )
    assumption = Message("That assumes that whether a value is missing depends only on what was observed.")
    yield IMPUTED.found(Joined([statement, assumption]), terms=tuple(cells), serious=False)


def _imputations_differ(model: PooledModel, summaries: Sequence[Summary]) -> Iterator[Finding]:
    has_value = np.isfinite([each.coefficients.values for each in summaries]).any(axis=0)
    lost = np.flatnonzero(has_value & np.isnan(model.coefficients.values))
    if len(lost):
        names = [model.label_texts[place] for place in lost]
        statement = Message(
            "Some of the imputations leave {names} without a finite estimate, because a level or a cell has no rows or "
            "only one outcome in them. Pooling the others alone would be biased, so there is no pooled estimate.",
            names=listing(names, quote=False),
        )
        remedy = Message("Merge sparse levels, or drop an interaction.")
        if "penalty" in model.family.options and model.maximum.separation is not None:
            remedy = Message('Merge sparse levels, or refit with {penalty="firth"}.')
        yield IMPUTATIONS_DIFFER.found(statement, remedy, terms=tuple(names))


def _much_imputed(model: PooledModel, summaries: Sequence[Summary]) -> Iterator[Finding]:
    fractions = model.coefficients.missing_information
    assert fractions is not None
    places = np.flatnonzero(fractions > _MUCH_MISSING_INFORMATION)
    if len(places):
        names = [model.label_texts[place] for place in places]
        statement = Message(
            "Up to {share:.0%} of the information on {names} is missing, so these estimates rest mostly on the "
            "imputations.",
            share=fractions[places].max(),
            names=listing(names, quote=False),
        )
        remedy = Message("Name columns that predict the missing values in {auxiliary=}, if there are any.")
        yield MUCH_IMPUTED.found(statement, remedy, terms=tuple(names), serious=False)


_CHECKS: tuple[Callable[[PooledModel, Sequence[Summary]], Iterator[Finding]], ...] = (
    _imputations_differ,
    _imputed,
    _much_imputed,
)
