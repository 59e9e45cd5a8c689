"""A fit as statsmodels' own results object."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.design.matrix.layout import lay_out
from analysis.engines.choice import MOST_CELLS, MOST_REPEATED
from analysis.engines.statsmodels import Arrays, has_model
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.requirements import NO_FIRTH, NO_RIDGE, ROWS_IN_ONE_PLACE, Requirements
from analysis.rows.rows import is_ones
from analysis.rows.table import all_rows
from analysis.rows.threads import computing

_REQUIREMENTS = Requirements("to_statsmodels", (NO_RIDGE, NO_FIRTH, ROWS_IN_ONE_PLACE))


def to_statsmodels(model: Model) -> Any:
    _REQUIREMENTS.check(model)
    _check_possible(model)
    with computing():
        arrays = _arrays(model)
        if model.family.name == "one-vs-rest":
            return {level: arrays.binary(k).fit() for k, level in enumerate(model.outcome.levels)}
        params = model.coefficients.values[~np.isnan(model.coefficients.values)]
        results = arrays.fit(params if model.family.name in ("binomial", "poisson") else None)
    if model.covariance.is_robust:
        _lend_covariance(model, results._results)
    return results


def _check_possible(model: Model) -> None:
    robust, reason = model.covariance.is_robust, None
    if not has_model(model.family):
        reason = f"it has no {model.family.name} model under the {model.link.name} link"
    elif not model.maximum.is_ordinary:
        reason = "the maximum lies at infinity or on a boundary, where statsmodels prints numbers that are wrong"
    elif len(model.problem.basis.orthogonalised):
        reason = "some columns are too nearly collinear for it. Centre or rescale the predictors"
    elif robust and model.family.name in ("ordinal", "one-vs-rest"):
        reason = f"its {model.family.name} model has no weights or robust errors"
    elif model.options.weights and model.family.name == "multinomial":
        reason = "its multinomial model ignores weights"
    elif (model.nobs if _repeats_rows(model) else model.design.size) * len(model.design.coding.names) > MOST_CELLS:
        reason = f"its dense matrix would have over {MOST_CELLS:,} cells"
    elif model.outcome.is_multiclass and _repeats_rows(model) and model.nobs > MOST_REPEATED:
        reason = f"it needs a row for each subject, and the limit is {MOST_REPEATED:,}"
    if reason:
        raise AnalysisError(f"statsmodels cannot hold this fit: {reason}. Use coefficients() and the other questions.")


def _repeats_rows(model: Model) -> bool:
    return model.family.name in ("gaussian", "multinomial", "ordinal") and model.options.counts is not None


def _arrays(model: Model) -> Arrays:
    rows, coding = all_rows(model.design.rows, "to_statsmodels"), model.design.coding
    weight, y = None if is_ones(rows.weight) else rows.weight, rows.y
    if _repeats_rows(model):  # WLS would count each row once
        rows = rows[np.repeat(np.arange(len(rows)), rows.count.astype(np.intp))]
        weight, y = rows.weight / rows.count if model.options.weights else None, rows.y
    elif model.outcome.trials:  # as successes and failures, so that the likelihood has no binomial coefficients
        weight = np.concatenate([rows.weight * y, rows.weight * (1 - y)])
        rows, y = rows[np.tile(np.arange(len(rows)), 2)], np.repeat([1.0, 0.0], len(rows))
    kept = model.problem.rank.kept[int(model.family.name == "ordinal") :]
    columns = lay_out(coding.subterms).block(rows).dot(np.eye(len(coding.names))[kept]).T
    x = pd.DataFrame(columns, rows.index, [coding.names[j] for j in kept])
    outcome = y if model.outcome.is_multiclass else pd.Series(y, rows.index, name=model.outcome.name)
    return Arrays(model.family, x, outcome, weight, rows.offset)


def _lend_covariance(model: Model, results: Any) -> None:
    """statsmodels' own sandwiches differ from R's, and some silently fall back to HC0, so it gets ours."""
    kept = np.isfinite(model.coefficients.values)
    results.cov_params_default = model.coefficient_covariance()[np.ix_(kept, kept)]
    results.cov_type, results.cov_kwds = model.covariance.kind, {"description": "Robust standard errors."}
    results.use_t = bool(np.isfinite(model.covariance.df))
    if results.use_t:
        results.df_resid_inference = model.covariance.df
    for stale in ("bse", "tvalues", "pvalues"):
        results._cache.pop(stale, None)
