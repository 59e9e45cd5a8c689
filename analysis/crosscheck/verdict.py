"""The cross-check: statsmodels on patsy's matrix, beside the hand-written IRLS on the compact design."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from analysis.crosscheck.reference.reference_fit import ReferenceFit, Unresolved, fit_reference
from analysis.crosscheck.reference.reference_sums import ReferenceSums
from analysis.engines.statsmodels import has_model
from analysis.messages import listing
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.refitting import refit
from analysis.model.requirements import ALSO_CORRECTED, LIKELIHOOD_TESTS

COEFFICIENT_TOLERANCE = 1e-4  # in standard errors: the distance from the maximum at which a fit is accepted
ERROR_TOLERANCE = 1e-5  # relative
LIKELIHOOD_TOLERANCE = 1e-6  # absolute, or as below where that is more
_SUMMING = 1e-11  # relative error of a summed log-likelihood
_MARGIN = 10  # a tolerance is at least this many times the estimated rounding error
_USELESS = 0.1  # a tolerance in standard errors at which agreement would mean nothing
_COLUMNS = ["statsmodels", "irls", "difference", "tolerance"]

_Row = tuple[str, str, float, float, float, float]  # the quantity, the term, and the columns above


@dataclass(frozen=True, eq=False)
class CrossCheck:
    """The outcome of `cross_check`. `method` says in a sentence what was compared, or why nothing could be."""

    status: Literal["agrees", "disagrees", "not checkable"]
    method: str
    table: pd.DataFrame

    def __repr__(self) -> str:
        shown = self.table[~self.table["agrees"]] if self.status == "disagrees" else self.table
        heading = f"Cross-check: {self.status}. {self.method}"
        return f"{heading}\n\n{shown.to_string(max_rows=60)}" if len(shown) else heading


@question(serves=ALSO_CORRECTED)
def cross_check(model: Model) -> CrossCheck:
    """Compute the fit a second way, and say whether the two agree. That confirms the arithmetic, not the model.

    A small model is refitted by statsmodels, from its own start and on patsy's own matrix. For a large or partitioned
    one, statsmodels' score and information are summed at our estimate; its coefficients are then ours plus the Newton
    step that those ask for. Firth and ridge fits, boundaries and separation are held to their conditions of
    optimality under statsmodels' likelihood. A corrected fit is checked as it was before the correction.

    `status` is "agrees", "disagrees" or "not checkable". `table` has the index `(quantity, term)` and the columns
    `statsmodels`, `irls`, `difference`, `tolerance` and `agrees`. Coefficients differ in units of their model-based
    standard errors, standard errors relatively, and likelihoods absolutely. What is not estimable has no row.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> cross_check(analysis.fit("ill ~ smoke", table, counts="n")).status
    'agrees'
    """
    check = _check(model.source)
    if model.correction is None:
        return check
    return CrossCheck(check.status, f"{check.method} The fit was checked before its correction.", check.table)


def _check(model: FittedModel) -> CrossCheck:
    if not has_model(model.family):
        return _not_checkable(f"statsmodels has no {model.family.name} model under the {model.link.name} link.")
    if not model.maximum.converged:
        return _not_checkable("The fit did not converge, so it has no maximum to check.")
    reference_sums = ReferenceSums.of(model)
    if reference_sums.design.names != model.design.coding.names:
        row = ("condition", "columns that patsy names otherwise", 1.0, 0.0, 1.0, 0.1)
        return CrossCheck("disagrees", "patsy's columns were compared with those of the fit.", _table([row]))
    try:
        theirs = fit_reference(model, reference_sums)
        tolerance = _tolerance(COEFFICIENT_TOLERANCE, theirs)
        if tolerance >= _USELESS:
            raise Unresolved("rounding is too coarse for these columns. Centre the predictors and the outcome")
    except Unresolved as error:
        return _not_checkable(f"statsmodels cannot compute this fit: {error}.")
    ours = [model] if model.engine == "irls" else [refit(model), model]
    conditions = [
        ("condition", name, value, 0.0, value, allowed) for name, (value, allowed) in theirs.conditions.items()
    ]
    table = _table([*_estimates(ours, theirs), *_likelihoods(ours, theirs), *conditions])
    return CrossCheck("agrees" if table["agrees"].all() else "disagrees", _method(model, theirs), table)


def _not_checkable(reason: str) -> CrossCheck:
    return CrossCheck("not checkable", reason, _table([]))


def _table(rows: Sequence[_Row]) -> pd.DataFrame:
    index = labelled([row[:2] for row in rows], ["quantity", "term"])
    table = pd.DataFrame(np.array([row[2:] for row in rows], dtype=float).reshape(-1, 4), index, _COLUMNS)
    return table.assign(agrees=table["difference"] <= table["tolerance"])


def _tolerance(least: float, theirs: ReferenceFit, rounding: float = 1.0) -> float:
    """A power of ten, so that a report can print it as a bound that is the same on every machine."""
    needed = max(least, _MARGIN * theirs.rounding * rounding)
    return 10.0 ** math.ceil(math.log10(needed) - 1e-9) if math.isfinite(needed) else math.inf


def _estimates(ours: list[FittedModel], theirs: ReferenceFit) -> Iterator[_Row]:
    """`ours` begins with the IRLS fit. Where statsmodels gave the reported one, that must agree as well."""
    names = ours[0].label_texts
    values, errors = np.array([(each.coefficients.values, each.coefficients.errors) for each in ours]).transpose(
        1, 0, 2
    )
    gaps = np.abs(values - theirs.params).max(axis=0) / theirs.yardsticks
    tolerance = _tolerance(COEFFICIENT_TOLERANCE, theirs)
    for j in np.flatnonzero(np.isfinite(values).any(axis=0)):
        yield (
            "coefficient",
            names[j],
            theirs.params[j],
            values[0, j],
            _gap(gaps[j], values[:, j], theirs.params[j]),
            tolerance,
        )
    # Through the variances, since a robust error that is truly zero is the square root of rounding noise.
    gaps = np.abs(errors**2 - theirs.variances).max(axis=0) / (2 * np.maximum(theirs.variances, theirs.yardsticks**2))
    tolerance = _tolerance(ERROR_TOLERANCE, theirs, 10)  # its sources of rounding compound
    for j in np.flatnonzero(np.isfinite(errors).any(axis=0)):
        error = np.sqrt(theirs.variances[j])
        yield "std_error", names[j], error, errors[0, j], _gap(gaps[j], errors[:, j], error), tolerance


def _gap(gap: float, ours: Any, theirs: float) -> float:
    return 0.0 if (ours == theirs).all() else gap


def _likelihoods(ours: list[FittedModel], theirs: ReferenceFit) -> Iterator[_Row]:
    model = ours[0]
    if np.isnan(theirs.loglik) and model.family.name == "gaussian":  # an exact fit has no finite likelihood
        return
    unit = model.totals.weight / model.totals.subjects
    least = max(LIKELIHOOD_TOLERANCE * unit, _SUMMING * (abs(theirs.loglik) + abs(model.likelihood_constant)))
    if model.options.firth:  # the likelihood is not at its own maximum, so it follows the coefficients
        least = max(least, COEFFICIENT_TOLERANCE)
    tolerance = _tolerance(least, theirs, unit * math.sqrt(model.nobs))
    gap = np.max([abs(each.llf - theirs.loglik) for each in ours])
    yield "log-likelihood", "", theirs.loglik, model.llf, gap, tolerance
    if (
        model.options.firth
        or not LIKELIHOOD_TESTS.are_met(model)
        or model.problem.constant is None
        or not model.design.factors
    ):
        return
    null = refit(model, model.design.with_terms([()]))
    try:
        statistic = 2 * (theirs.loglik - fit_reference(null, ReferenceSums.of(null)).loglik)
    except Unresolved:
        return
    own = 2 * (model.llf - null.llf)
    if null.maximum.converged and np.isfinite(statistic):
        yield "likelihood ratio", "", statistic, own, abs(own - statistic), 10 * tolerance


def _method(model: FittedModel, theirs: ReferenceFit) -> str:
    solution, options = model.solution, model.options
    special = {
        "with Firth's penalty": options.firth,
        "with the ridge penalty": options.ridge,
        "on the boundary of [0, 1]": solution.maximum.boundary is not None,
        "in the limit of the separation": solution.maximum.separation is not None,
    }
    robust = "" if not model.covariance.is_robust else " Robust errors were rebuilt from statsmodels' scores."
    if theirs.refitted:
        return f"The model was fitted twice: by statsmodels on patsy's design matrix, and by IRLS on ours.{robust}"
    if held := [words for words, holds in special.items() if holds]:
        return (
            f"The optimality conditions of the IRLS estimate, {listing(held, quote=False)}, were checked under "
            f"statsmodels' likelihood on patsy's design matrix.{robust}"
        )
    return (
        "The score and information of statsmodels were evaluated at the IRLS estimate, block by block on patsy's "
        f"design matrix.{robust}"
    )
