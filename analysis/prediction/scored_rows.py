"""Predictions beside what happened, and the standard errors of anything averaged over them.

A statistic is described by its influence: to first order its error is the weighted sum of one value for each subject.
Its variance is then the sum of those squared, within whichever units are independent.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import lay_out
from analysis.design.model_design import prepare
from analysis.design.tables import as_table
from analysis.errors import AnalysisError, warn
from analysis.families.base import weighted_sum
from analysis.families.links import FAR, EffectScale, Link
from analysis.messages import Joined, listing
from analysis.model.model import Model
from analysis.model.requirements import ALSO_CORRECTED, ROWS_IN_ONE_PLACE, Requirements
from analysis.model.row_predictions import linear_predictors_of, over_chunks
from analysis.rows.columns import as_coded
from analysis.rows.rows import Rows, is_ones
from analysis.rows.table import all_rows

TIE = 1e-10  # predictions nearer than this differ by rounding alone
CERTAIN = FAR / 2  # log odds beyond which a prediction is a limit, and not a finite number
_OWN_ROWS_IN_ONE_PLACE = replace(
    ROWS_IN_ONE_PLACE, remedy=Joined([ROWS_IN_ONE_PLACE.remedy, "Or give a pandas DataFrame of test rows as data=."])
)


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows with their linear predictors `eta`, (K, rows), and how they were sampled. Sampling weights average 1.

    `units` numbers each row's cluster. Without clusters the subjects are independent, or if `by_row` the rows.
    `shift` multiplies the weights of events and of the others, where they were sampled separately.
    """

    rows: Rows
    eta: Array
    attrs: dict[str, Any]
    tie: float
    robust: bool = False
    units: Array | None = None
    by_row: bool = False
    shift: tuple[float, float] | None = None

    def amounts(self) -> tuple[Array, Array]:
        """The weight of events and of the others in each row."""
        events = self.rows.y if is_ones(self.rows.weight) else self.rows.weight * self.rows.y
        others = self.rows.weight - events
        return (events, others) if self.shift is None else (events * self.shift[0], others * self.shift[1])

    @property
    def df(self) -> float:
        return np.inf if self.units is None else float(self.units.max())

    def covariance(self, *kinds: tuple[Array, Array]) -> Array:
        """Of some statistics. Each kind of subject comes as its weight in each row, and values (statistics, rows)."""
        rows, shift = self.rows, self.shift or (1.0,) * len(kinds)
        if self.shift is not None:  # the number of each kind was fixed by design
            kinds = tuple((amount, values - (values @ amount)[:, None] / amount.sum()) for amount, values in kinds)
        if self.units is None and not self.by_row:
            each = rows.weight / rows.subjects
            parts = [(values * (amount * each * by)) @ values.T for (amount, values), by in zip(kinds, shift)]
            return np.sum(parts, axis=0)
        totals = np.sum([values * amount for amount, values in kinds], axis=0)
        if self.units is None:
            return (totals / rows.count) @ totals.T
        totals = np.array([np.bincount(self.units, each) for each in totals])
        return totals @ totals.T * np.divide(self.df + 1, self.df)


def log_odds_of(link: Link, eta: Array) -> Array:
    """The predicted log odds under any link, ±FAR for a risk of 1 or 0."""
    if link.effect_scale is EffectScale.LOG_ODDS:
        return eta
    log_mean, log_rest, _ = link.logs(np.clip(eta, *link.bounds))
    log_odds = np.clip(log_mean - log_rest, -FAR, FAR)
    low, high = link.bounds
    return np.where(eta > high - 1e-8, FAR, np.where(eta < low + 1e-8, -FAR, log_odds))


def resolution(model: Model) -> float:
    """The gap up to which two log odds are a tie. It grows with the terms that cancel in them, as in a raw cubic."""
    return max(TIE, 1e-14 * float(np.abs(model.predictor.beta[0]) @ model.problem.rank.scale))


def has_risks(model: Model, data: Any) -> bool:
    """Whether absolute risks can be judged: not on a case-control sample, unless its prevalence is known."""
    if not model.options.case_control:
        return True
    return model.correction is not None and (data is not None or model.correction.prevalence is not None)


def score_rows(model: Model, data: Any, question: str) -> Scored:
    """The fit's own rows, or the complete rows of new data that it can predict, for the public `question`."""
    design, robust = model.design, model.covariance.is_robust
    by_row = robust and model.outcome.trials
    if data is None:
        Requirements(f"{question} without data=", (_OWN_ROWS_IN_ONE_PLACE,), ALSO_CORRECTED).check(model)
        merged = not (model.options.weights or design.clusters or by_row)
        rows = all_rows(design.distinct if merged else design.rows, "Apparent performance")
    else:
        rows = _test_rows(model, data)
    predictor = model.predictor

    def predictors(block: Block, chunk: Rows) -> Array:
        return linear_predictors_of(predictor, block, chunk, fitted=data is None)

    eta = over_chunks(rows, lay_out(design.coding.subterms), predictors, len(predictor.beta))
    dropped = 0
    if data is not None:
        rows, eta = _predictable(model, rows, eta)
        dropped = len(data) - len(rows)
    attrs = {
        "basis": "apparent" if data is None else "on new data",
        "n": model.nobs if data is None else round(rows.subjects.sum()),
        "dropped": dropped,
    }
    if model.outcome.is_binary:
        attrs["events"] = round(float(weighted_sum(rows.y, rows.subjects)))
    if model.options.weights:
        rows = replace(rows, weight=rows.weight * (rows.subjects.sum() / rows.weight.sum()))
    units = None if rows.cluster is None else pd.factorize(rows.cluster)[0]
    scored = Scored(rows, eta, attrs, resolution(model), robust, units, by_row)
    if data is not None or model.population_weights is None:
        return scored
    return replace(scored, robust=True, shift=model.population_weights)


def _test_rows(model: Model, data: Any) -> Rows:
    data = as_table(data)
    if not isinstance(data, pd.DataFrame):
        raise AnalysisError(
            "Test data must be in memory, not a Dask DataFrame.", "Draw a sample with data.sample(frac=0.01).compute()."
        )
    special_columns = model.design.special_columns
    special_columns = (
        special_columns if special_columns.cluster in data.columns else replace(special_columns, cluster=None)
    )
    rows = prepare(model.design, data, special_columns, outcome=True)[0]
    if not len(rows):
        raise AnalysisError("The test data have no complete row. Check for missing predictors and outcomes.")
    rows = model.outcome.attach(rows)
    return (
        replace(rows, cluster=as_coded(rows.variables[special_columns.cluster]).codes)
        if special_columns.cluster
        else rows
    )


def _predictable(model: Model, rows: Rows, eta: Array) -> tuple[Rows, Array]:
    outcome, unknown = model.outcome, np.isnan(eta).any(axis=0)
    if unknown.all():
        raise AnalysisError("The fit predicts no row of the test data, being aliased or separated. Simplify the model.")
    if unknown.any():
        warn(
            f"{unknown.sum():,} of {len(rows):,} test rows were left out, because aliasing or separation leaves their "
            "prediction open. The figures describe the other rows."
        )
        rows, eta = rows[np.flatnonzero(~unknown)], eta[:, ~unknown]
    if (rows.y == rows.y[0]).all() and not (outcome.trials and 0 < rows.y[0] < 1):
        only = f"{rows.y[0]:g}"
        if outcome.levels or outcome.trials:
            only = listing([(outcome.levels or ("a failure", "a success"))[int(rows.y[0])]], quote=not outcome.trials)
        raise AnalysisError(
            f"The outcome {outcome.name!r} is {only} in every usable row of the test data, so predictions cannot be "
            "judged on them. Use test data that hold more than one outcome."
        )
    low, high = outcome.family.link.bounds if model.family.is_binary else (-np.inf, np.inf)
    if outside := np.count_nonzero((eta < low - 1e-8) | (eta > high + 1e-8)):
        warn(
            f"Under the {model.link.name} link {outside:,} of {len(rows):,} test rows have a predicted risk "
            "outside 0 to 1, and are scored at the nearer end. The logit link has no such rows."
        )
    return rows, eta
