"""Recalibration: a fit's linear predictor η becomes a + bη, with a and b estimated on new data."""

from dataclasses import replace
from typing import Any

import numpy as np

from analysis.errors import AnalysisError
from analysis.families.binomial import Binomial
from analysis.model.corrections import Recalibrated
from analysis.model.model import Correction, Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, BINARY_FAMILY, UNBOUNDED_LINK
from analysis.prediction.calibration import contradicted, covariance_of, overlap, regress
from analysis.prediction.scored_rows import CERTAIN, score_rows


@question(BINARY_FAMILY, UNBOUNDED_LINK, serves=ALSO_CORRECTED)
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
    problem, family = model.problem, Binomial(model.family.link)
    if data is None:
        raise AnalysisError("recalibrate needs new data: on its own rows a fit is calibrated already.")
    if problem.constant is None:
        raise AnalysisError("recalibrate moves the intercept, and this model has none. Refit with an intercept.")
    scored = score_rows(model, data, "recalibrate")
    eta, (events, others) = scored.eta[0], scored.amounts()
    if contradicted(eta, events, others):
        raise AnalysisError(
            "The fit is separated, and a risk that it puts at exactly 0 or 1 is wrong in the new data, which no "
            'intercept and slope can mend. Refit with penalty="firth" or ridge= first.'
        )
    used = np.abs(eta) < CERTAIN
    x, events, others = np.array([np.ones(len(eta)), eta * used]), events * used, others * used
    start = np.array([family.link.function(events.sum() / (events + others).sum()), 0.0])
    intercept, slope = regress(x[None], None, events, others, start, family=family)[0]
    if not overlap(eta, events, others) or not slope > 0:
        raise AnalysisError(
            "The new data give no positive, finite slope: there the predictions are constant, run against the "
            "outcome, or separate it perfectly. Recalibrate on more rows, or fit a new model to them."
        )
    covariance, information = covariance_of(scored, x, intercept + slope * x[1], family, used)

    # An error in the old coefficients carries over, less the part that a and b take up.
    block = replace(problem.matrix.layout, expanded=False).block(scored.rows)
    taken_up = np.linalg.solve((x * information) @ x.T, problem.likelihood.score(block, (x * information)[None]))
    directions = np.column_stack([problem.constant, model.theta])
    carried = slope * (np.eye(len(directions)) - directions @ taken_up)
    matrix = carried @ model.covariance.matrix @ carried.T + directions @ covariance @ directions.T
    factor = float(slope * (model.correction.slope if model.correction else 1.0))
    theta = directions @ [intercept, slope]
    return Recalibrated.of(model, theta, replace(model.covariance, matrix=matrix), Correction(slope=factor))
