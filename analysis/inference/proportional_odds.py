"""Whether one slope serves every threshold of an ordinal model.

The larger model gives some columns a slope of their own at each threshold. Its cumulative probabilities can cross,
which gives a category that a row does not have a negative probability, and a likelihood too good to be true. Where
they do, the maximum is taken over the coefficients for which they do not.
"""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.formula.parser import Term, term_name
from analysis.design.matrix.blocks import Block
from analysis.engines.boundary import follow_barrier
from analysis.engines.newton import LIKELIHOOD_ONLY
from analysis.engines.problem import Problem
from analysis.errors import AnalysisError
from analysis.inference.nested_tests import Test, likelihood_ratio, method_of, table_of_tests
from analysis.inference.term_tests import ingredients
from analysis.inference.wald import wald
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.refitting import refit, restrict_problem
from analysis.model.requirements import ALSO_CORRECTED, NO_RIDGE, ORDERED_CATEGORIES
from analysis.progress import progress
from analysis.rows.rows import Rows


def _crosses(problem: Problem, theta: Array) -> bool:
    likelihood = problem.likelihood

    def count(block: Block, rows: Rows) -> int:
        return int((np.diff(likelihood.linear(block, theta[None])[1:], axis=0) < 0).sum())

    return bool(problem.matrix.total(count))


def _varying_columns(model: Model, term: Term) -> Array:
    """The term's columns, and those of the terms that complete it to a slope for every cell of its factors."""
    design, parts = model.design, ingredients(model.design, term)
    columns = np.arange(len(design.coding.names))
    within = [
        columns[place]
        for other, place in design.coding.terms.items()
        if (own := ingredients(design, other)) <= parts and all(categorical for _, categorical in parts - own)
    ]
    return np.concatenate(within)


def _test(model: Model, columns: Array) -> Test:
    fitted, solution = model.problem, model.source.solution
    problem, warm = restrict_problem(model, model.design, fitted.target, varying=columns)
    df = problem.size - fitted.size
    if not df or not solution.maximum.converged:
        return np.nan, df
    start = problem.start if warm is None else warm
    if method_of(model) == "Wald":
        larger = refit(model, varying=columns)
        added = np.eye(len(start))[~np.isin(problem.basis.places, fitted.basis.places)]
        return wald(larger, added @ larger.theta, added) if larger.maximum.converged else (np.nan, df)
    run = problem.maximise(start, tolerance=LIKELIHOOD_ONLY, stop_if_diverging=True)
    value = run.value[0]
    if not run.converged[0] or _crosses(problem, run.theta[0]):
        run = follow_barrier(problem, problem.start)
        value = problem.objective(run.theta).value[0]
        if run.converged[0]:  # under separation the last of the barrier can cost more than the slopes gain
            value = max(value, solution.value)
    return likelihood_ratio(float(value), solution.value, df)


@question(ORDERED_CATEGORIES, NO_RIDGE, serves=ALSO_CORRECTED)
def proportional_odds_test(model: Model) -> pd.DataFrame:
    """Whether the slopes of an ordinal model differ from one threshold to the next. A small p-value says they do.

    The index is `term`, with a last row `overall`, and the columns are `statistic, df, p_value`. Each row is a
    likelihood-ratio test against the model in which that term's slopes, or all of them, vary by threshold, as
    `nominal_test` in R's package ordinal. With a robust covariance or weights it is a Wald test in that model;
    `attrs["test"]` says which. The test serves the probit link too.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"arm": list("aaabbb"), "pain": [1, 2, 3] * 2, "n": [20, 10, 10, 5, 30, 5]})
    >>> model = fit("pain ~ arm", table, family="ordinal", counts="n")
    >>> proportional_odds_test(model).loc["overall", "df"].item()
    1.0
    """
    terms = [term for term in model.design.coding.terms if term]
    if not terms:
        raise AnalysisError("The model has no predictors, so it has no slopes to test. Add one to the formula.")
    groups = [_varying_columns(model, term) for term in terms]
    groups += [np.arange(len(model.design.coding.names))] if len(terms) > 1 else []
    tests = [_test(model, columns) for columns in progress(groups, "Testing slopes")]
    return table_of_tests(model, [*map(term_name, terms), "overall"], tests if len(terms) > 1 else tests * 2)
