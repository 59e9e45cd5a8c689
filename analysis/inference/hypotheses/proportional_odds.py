"""Whether one slope serves every threshold of an ordinal model.

The larger model gives some columns a slope of their own at each threshold. Its cumulative probabilities can cross,
which gives a category that a row does not have a negative probability, and a likelihood too good to be true. Where
they do, the maximum is taken over the coefficients for which they do not.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import Array
from analysis.design.formula.expansion import Term
from analysis.design.formula.parser import term_name
from analysis.design.matrix.blocks import Block
from analysis.engines.boundary import follow_barrier
from analysis.engines.problem import Problem
from analysis.engines.stopping_rule import LIKELIHOOD_ONLY
from analysis.errors import AnalysisError
from analysis.inference.hypotheses.answers import HypothesisTest, Method, NestedDesigns, TermTests
from analysis.inference.hypotheses.nested_designs import fitted_maximum, likelihood_test, usual_method
from analysis.inference.hypotheses.score_test import is_sparse, score_statistic
from analysis.inference.hypotheses.term_tests import ingredients
from analysis.inference.hypotheses.wald_tests import wald_of
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.refitting import refit, restrict_problem
from analysis.model.requirements import ALSO_CORRECTED, NO_RIDGE, ORDERED_CATEGORIES
from analysis.progress import progress
from analysis.rows.rows import Rows


@question(ORDERED_CATEGORIES, NO_RIDGE, serves=ALSO_CORRECTED)
def proportional_odds_test(model: Model) -> TermTests:
    """Whether the slopes of an ordinal model differ from one threshold to the next. A small p-value says they do.

    The index is `term`, with a last row `overall`, and the columns are `statistic, df, p_value`. Each row is a
    likelihood-ratio test against the model in which that term's slopes, or all of them, vary by threshold, as
    `nominal_test` in R's package ordinal. With a robust covariance or weights it is a Wald test in that model, and
    for a sparse factor a score test; `attrs` are as in `anova`. The test serves the probit link too.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"arm": list("aaabbb"), "pain": [1, 2, 3] * 2, "n": [20, 10, 10, 5, 30, 5]})
    >>> model = fit("pain ~ arm", table, family="ordinal", counts="n")
    >>> proportional_odds_test(model).loc["overall", "df"].item()
    1.0
    """
    terms = [term for term in model.design.coding.terms if term]
    if not terms:
        raise AnalysisError("The model has no predictors, so it has no slopes to test.", "Add one to the formula.")
    tests = [_test(model, [term], _varying_columns(model, term)) for term in progress(terms, "Testing slopes")]
    overall = tests[0] if len(terms) == 1 else _test(model, terms, np.arange(len(model.design.coding.names)))
    return TermTests([*map(term_name, terms), "overall"], [*tests, overall], usual_method(model))


def _varying_columns(model: Model, term: Term) -> Array:
    """The term's columns, and those of the terms that complete it to a slope for every cell of its factors."""
    design = model.design
    whole = ingredients(design, term)
    all_columns = np.arange(len(design.coding.names))
    columns = []
    for other, place in design.coding.terms.items():
        part = ingredients(design, other)
        if part <= whole and all(is_categorical for _, is_categorical in whole - part):
            columns.append(all_columns[place])
    return np.concatenate(columns)


def _test(model: Model, terms: list[Term], columns: Array) -> HypothesisTest:
    """Test the model against that in which these columns, which belong to the terms, vary by threshold."""
    compared = NestedDesigns(model.design, model.design, varying=columns)
    larger, warm_start = restrict_problem(model, model.design, model.problem.target, varying=columns)
    df = larger.size - model.problem.size
    method = usual_method(model)
    untested = replace(likelihood_test(model, compared, np.nan, np.nan, df), method=method)
    if df == 0 or not model.maximum.converged:
        return untested
    if method is Method.WALD:
        refitted = refit(model, varying=columns)
        if not refitted.maximum.converged:
            return untested
        added = np.eye(larger.size)[~np.isin(larger.basis.places, model.problem.basis.places)]
        return replace(wald_of(refitted, added @ refitted.theta, added), compared=compared)
    if is_sparse(model, model.design, terms, every_category=True):
        statistic, score_df = score_statistic(model.problem, model.theta, larger)
        if score_df > 0 and np.isfinite(statistic):
            return HypothesisTest(method=Method.SCORE, statistic=statistic, df=score_df, compared=compared)
    maximum = _maximum_without_crossing(model, larger, larger.start if warm_start is None else warm_start)
    return likelihood_test(model, compared, maximum, fitted_maximum(model), df)


def _maximum_without_crossing(model: Model, larger: Problem, start: Array) -> float:
    run = larger.maximise(start, tolerance=LIKELIHOOD_ONLY, stop_if_diverging=True)
    if run.converged[0] and not _thresholds_cross(larger, run.theta[0]):
        return float(run.value[0])
    run = follow_barrier(larger, larger.start)
    value = float(larger.objective(run.theta).value[0])
    # Under separation the last of the barrier can cost more than the slopes gain.
    return max(value, fitted_maximum(model)) if run.converged[0] else value


def _thresholds_cross(problem: Problem, theta: Array) -> bool:
    likelihood = problem.likelihood

    def count_crossings(block: Block, rows: Rows) -> int:
        thresholds = likelihood.linear(block, theta[None])[1:]
        return int((np.diff(thresholds, axis=0) < 0).sum())

    return bool(problem.matrix.total(count_crossings))
