"""Recalibration: a fit's linear predictor η becomes a + bη, with a and b estimated on new data."""

from dataclasses import replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import AnalysisError
from analysis.families.links import Link
from analysis.messages import Message
from analysis.model.kinds.corrections import Recalibrated
from analysis.model.kinds.loaded import LoadedModel
from analysis.model.model import Correction, Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, BINARY_FAMILY, LOADED, UNBOUNDED_LINK
from analysis.prediction.calibration import ScoreFactors, is_contradicted, outcomes_overlap, regress, regression_error
from analysis.prediction.scored_rows import CERTAIN, OutcomeWeights, score_rows


@question(BINARY_FAMILY, UNBOUNDED_LINK, serves=ALSO_CORRECTED + LOADED)
def recalibrate(model: Model, data: Any) -> Model:
    """A new fit whose risks suit `data`: the intercept is moved, and every other coefficient scaled by one factor.

    The two numbers come from a regression of the outcomes of `data` on the fit's linear predictor, under its link
    (logistic recalibration; Steyerberg, 2019). The ranking, and so the AUC, does not change. `correction.slope` is
    the factor. Standard errors join the uncertainty of both samples, taking them as independent.

    The result predicts and can be judged on further data, but it maximises no likelihood, so likelihood tests are
    refused. For a case-control fit, `data` must be a sample of the population.

    >>> import analysis, pandas as pd
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> model = recalibrate(analysis.fit("ill ~ smoke", table, counts="n"), table.assign(n=[90, 10, 75, 25]))
    >>> model.predict(pd.DataFrame({"smoke": [0, 1]})).round(2).tolist()
    [0.1, 0.25]
    """
    problem = model.problem
    if data is None:
        raise AnalysisError("recalibrate needs new data: on its own rows a fit is calibrated already.")
    if problem.constant is None:
        raise AnalysisError("recalibrate moves the intercept, and this model has none.", "Refit with an intercept.")
    scored = score_rows(model, data, "recalibrate")
    eta = scored.eta[0]
    if is_contradicted(eta, scored.weights):
        raise AnalysisError(
            "The fit is separated, and a risk that it puts at exactly 0 or 1 is wrong in the new data, which no "
            "intercept and slope can mend.",
            Message('Refit with {penalty="firth"} or {ridge=} first.'),
        )
    used = np.abs(eta) < CERTAIN
    x = np.array([np.ones(len(eta)), eta * used])
    line = _fit_line(x, OutcomeWeights(scored.weights.events * used, scored.weights.others * used), model.link)
    slope = line[1]
    factors = ScoreFactors.at(line @ x, used, model.link)

    # The new θ is a·(the constant) + b·θ. An error in the old θ carries over, less the part that a and b take up.
    directions = np.column_stack([problem.constant, model.predicting_theta])
    weighted_x = x * (factors.information * (scored.weights.events + scored.weights.others))
    block = replace(problem.matrix.layout, expanded=False).block(scored.rows)
    taken_up = np.linalg.solve(weighted_x @ x.T, problem.likelihood.score(block, weighted_x[None]))
    carried_over = slope * (np.eye(problem.size) - directions @ taken_up)
    from_old_sample = carried_over @ model.covariance.matrix @ carried_over.T
    from_new_sample = directions @ regression_error(scored, x, factors).covariance @ directions.T
    covariance = replace(model.covariance, matrix=from_old_sample + from_new_sample)

    earlier_slope = model.correction.slope if model.correction else 1.0
    correction = Correction(slope=float(slope * earlier_slope))
    if isinstance(model, LoadedModel):
        return model.corrected(directions @ line, covariance, correction)
    return Recalibrated.of(model, directions @ line, covariance, correction)


def _fit_line(x: Array, weights: OutcomeWeights, link: Link) -> Array:
    """The intercept a and the slope b."""
    share = weights.events.sum() / (weights.events + weights.others).sum()
    line = regress(x[None], weights, np.array([link.function(share), 0.0]), link=link)[0]
    if not outcomes_overlap(x[1], weights) or not line[1] > 0:
        raise AnalysisError(
            "The new data give no positive, finite slope: there the predictions are constant, run against the "
            "outcome, or separate it perfectly.",
            "Recalibrate on more rows, or fit a new model to them.",
        )
    return line
