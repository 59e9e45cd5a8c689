"""Iteratively reweighted least squares, one step at a time, to show how a fit is reached or why it is not."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from analysis.engines.irls import Solution, make_solution
from analysis.engines.newton import NOISE
from analysis.engines.problem import Problem
from analysis.errors import AnalysisError
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel
from analysis.model.question import question

_STEPS_IF_SEPARATED, _STEPS = 25, 200
_STILL = 1e-9  # a step this small, against the linear predictor, changes no printed digit
_MOST_HALVINGS = 60


def _scoring(problem: Problem) -> Iterator[Solution]:
    """Fisher scoring from zero. A step that would lower the likelihood is halved."""
    feasible = not problem.family.is_ordinal and not problem.family.is_bounded
    theta = np.zeros(problem.size) if feasible else problem.start
    state = problem.objective(theta[None])
    solution = make_solution(problem, theta, state, True)
    while np.isfinite(step := solution.inverse @ state.gradient[0]).all():
        for _ in range(_MOST_HALVINGS):
            state = problem.objective((theta + step)[None])
            if state.value[0] >= solution.value - NOISE * abs(solution.value):
                break
            step = step / 2
        else:
            return
        theta = theta + step
        yield (solution := make_solution(problem, theta, state, True))
        if np.abs(step) @ problem.scale <= _STILL * max(np.abs(theta) @ problem.scale, _STILL**0.5):
            return


@question()
def iteration_trace(model: FittedModel, steps: int | None = None) -> pd.DataFrame:
    """The coefficients after each step of iteratively reweighted least squares, starting from zero.

    The index is `iteration`, from 1, and then that of `params`. The columns are `estimate`, `std_error` (from the
    inverse information at that estimate, whatever covariance the fit has) and `llf`. The trace ends when the
    estimates stop moving, or after `steps`. Under separation they never stop, and 25 steps are shown by default.

    Where zero gives no valid probabilities (ordinal models, and the binomial log and identity links) the start is
    the model without predictors. A step that would lower the likelihood is halved.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> trace = iteration_trace(fit("ill ~ smoke", table, counts="n"), steps=3)
    >>> trace["estimate"].xs("smoke", level="term").round(3).tolist()
    [1.6, 1.782, 1.792]
    """
    if steps is None:
        steps = _STEPS if model.maximum.separation is None else _STEPS_IF_SEPARATED
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise AnalysisError(f"steps must be a whole number of at least 1, such as steps=10; got {steps!r}.")
    problem, places = model.problem.with_likelihood(separation=None), model.places
    basis, gaussian = problem.basis, model.family.is_least_squares
    absent, rows = np.where(model.in_basis, 0, np.nan), []
    for solution in islice(_scoring(problem), steps):
        variances = basis.expand(basis.expand(solution.inverse).T).diagonal() * model.covariance.dispersion
        llf = model.llf if gaussian else solution.loglik + model.likelihood_constant
        estimates, errors = basis.expand(solution.theta)[places] + absent, np.sqrt(variances[places]) + absent
        rows.append(np.column_stack([estimates, errors, np.full(len(places), llf)]))
    labels = [label if isinstance(label, tuple) else (label,) for label in model.labels]
    index = labelled(
        [(n + 1, *label) for n in range(len(rows)) for label in labels], ["iteration", *model.labels.names]
    )
    return pd.DataFrame(np.reshape(rows, (-1, 3)), index, ["estimate", "std_error", "llf"])
