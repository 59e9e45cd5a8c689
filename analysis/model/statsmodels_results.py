"""A fit as statsmodels' own results object."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.design.matrix.layout import lay_out
from analysis.engines.choice import MOST_CELLS, MOST_REPEATED
from analysis.engines.statsmodels import Arrays, Counterpart, counterpart_of, replace_covariance
from analysis.errors import AnalysisError
from analysis.messages import Message
from analysis.model.model import Model
from analysis.model.requirements import NO_FIRTH, NO_RIDGE, ROWS_IN_ONE_PLACE, Requirements
from analysis.rows.rows import is_ones
from analysis.rows.table import all_rows
from analysis.rows.threads import computing

_REQUIREMENTS = Requirements("to_statsmodels", (NO_RIDGE, NO_FIRTH, ROWS_IN_ONE_PLACE))


def to_statsmodels(model: Model) -> Any:
    """The results of statsmodels' fit of the same model. Separate logits give a dictionary of them, by outcome."""
    _REQUIREMENTS.check(model)
    counterpart = counterpart_of(model.family)
    if counterpart is None:
        raise _refusal(f"it has no {model.family.name} model under the {model.link.name} link")
    _check_possible(model, counterpart)
    has_estimate = ~np.isnan(model.coefficients.values)
    with computing():
        results = counterpart.fit(_arrays(model, counterpart), start=model.coefficients.values[has_estimate])
    if not model.family.has_joint_likelihood:
        return dict(zip(model.outcome.levels, results))
    if model.covariance.is_robust:  # statsmodels' own sandwiches differ from R's, and some silently fall back to HC0.
        matrix = model.coefficient_covariance()[np.ix_(has_estimate, has_estimate)]
        # statsmodels holds one number of degrees of freedom, and the fewest overstates no coefficient's precision.
        df = np.min(model.coefficients.df, where=np.isfinite(model.coefficients.errors), initial=model.covariance.df)
        replace_covariance(results, matrix, model.covariance.estimator.name, df)
    return results


def _refusal(reason: str) -> AnalysisError:
    cause = Message("statsmodels cannot hold this fit: {reason}.", reason=reason)
    return AnalysisError(cause, Message("Use coefficients() and the other questions."))


def _check_possible(model: Model, counterpart: Counterpart) -> None:
    if model.family.parameters.own_columns:
        raise _refusal("it has no ordinal model with a slope for each threshold")
    if not model.maximum.is_ordinary:
        raise _refusal("the maximum lies at infinity or on a boundary, where statsmodels prints numbers that are wrong")
    if model.problem.rank.orthogonalised_columns:
        raise _refusal("some columns are too nearly collinear for it. Centre or rescale the predictors")
    if model.covariance.is_robust and not counterpart.takes_covariance:
        raise _refusal(f"its {model.family.name} model has no weights or robust errors")
    if model.options.weights and not counterpart.takes_weights:
        raise _refusal(f"its {model.family.name} model ignores weights")
    repeats_rows = _repeats_rows(model, counterpart)
    length = model.nobs if repeats_rows else model.design.size
    if length * len(model.design.coding.names) > MOST_CELLS:
        raise _refusal(f"its dense matrix would have over {MOST_CELLS:,} cells")
    if repeats_rows and not counterpart.takes_weights and length > MOST_REPEATED:
        raise _refusal(f"it needs a row for each subject, and the limit is {MOST_REPEATED:,}")


def _repeats_rows(model: Model, counterpart: Counterpart) -> bool:
    return model.options.counts is not None and not counterpart.weights_count_subjects


def _arrays(model: Model, counterpart: Counterpart) -> Arrays:
    """The rows of the fit, with the names of the columns and the index of the data."""
    rows = all_rows(model.design.rows, "to_statsmodels")
    y = rows.y
    weight = None if is_ones(rows.weight) else rows.weight
    if _repeats_rows(model, counterpart):
        rows = rows[np.repeat(np.arange(len(rows)), rows.count.astype(np.intp))]
        y = rows.y
        weight = rows.weight / rows.count if model.options.weights else None
    elif model.outcome.trials:  # as successes and failures, so that the likelihood has no binomial coefficients
        weight = np.concatenate([rows.weight * y, rows.weight * (1 - y)])
        y = np.repeat([1.0, 0.0], len(rows))
        rows = rows[np.tile(np.arange(len(rows)), 2)]

    coding = model.design.coding
    kept = model.problem.rank.kept
    if model.family.parameters.thresholds:  # They take the place of the intercept.
        kept = kept[1:]
    columns = lay_out(coding.subterms).block(rows).dot(np.eye(len(coding.names))[kept]).T
    x = pd.DataFrame(columns, rows.index, [coding.names[column] for column in kept])
    outcome = y if model.outcome.is_multiclass else pd.Series(y, rows.index, name=model.outcome.name)
    return Arrays(x, outcome, weight, rows.offset)
