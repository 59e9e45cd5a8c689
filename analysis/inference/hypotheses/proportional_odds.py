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
from analysis.engines.boundary import follow_barrier
from analysis.engines.problem import Problem
from analysis.engines.stopping_rule import LIKELIHOOD_ONLY
from analysis.errors import AnalysisError
from analysis.families.partial_odds import columns_of, terms_made_of
from analysis.inference.hypotheses.answers import HypothesisTest, Method, NestedDesigns, TermTests
from analysis.inference.hypotheses.nested_designs import fitted_maximum, likelihood_test, usual_method
from analysis.inference.hypotheses.score_test import is_sparse, score_statistic
from analysis.inference.hypotheses.term_tests import ingredients
from analysis.inference.hypotheses.wald_tests import wald_of
from analysis.messages import Message
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.refitting import refit, restrict_problem
from analysis.model.requirements import ALSO_CORRECTED, NO_RIDGE, ORDERED_CATEGORIES
from analysis.model.specification.nonproportional import count_crossings
from analysis.progress import progress

# With so many thresholds the larger model's curves nearly always cross. Its maximum then lies on a boundary, where the
# likelihood ratio is not chi-squared and takes hundreds of fits to find. The score test needs no larger fit.
MANY_OUTCOMES = 20


@question(ORDERED_CATEGORIES, NO_RIDGE, serves=ALSO_CORRECTED)
def proportional_odds_test(model: Model) -> TermTests:
    """Whether the slopes of an ordinal model differ from one threshold to the next. A small p-value says they do.

    The index is `term`, with a last row `overall`, and the columns are `statistic, df, p_value`. Each row is a
    likelihood-ratio test against the model in which that term's slopes, or all of them, vary by threshold, as
    `nominal_test` in R's package ordinal. With a robust covariance or weights it is a Wald test in that model, and
    for a sparse factor or 20 or more outcomes a score test; `attrs` are as in `anova`. The test serves the probit link
    too. A term that already has a slope for each threshold has no row.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"arm": list("aaabbb"), "pain": [1, 2, 3] * 2, "n": [20, 10, 10, 5, 30, 5]})
    >>> model = fit("pain ~ arm", table, family="ordinal", counts="n")
    >>> proportional_odds_test(model).loc["overall", "df"].item()
    1.0
    """
    if not model.design.factors:
        raise AnalysisError(
            Message("The model has no predictors, so it has no slopes to test."), "Add one to the formula."
        )
    terms = terms_with_one_slope(model)
    if not terms:
        raise AnalysisError(
            Message("Every term already has a slope for each threshold."),
            Message("To test that, give lr_test this fit and the one without {nonproportional=}."),
        )
    tests = [_test(model, [term], _varying_columns(model, term)) for term in progress(terms, "Testing slopes")]
    overall = tests[0] if len(terms) == 1 else _test(model, terms, np.arange(len(model.design.coding.names)))
    return TermTests([*map(term_name, terms), "overall"], [*tests, overall], usual_method(model))


def terms_with_one_slope(model: Model) -> list[Term]:
    """The terms whose slopes are taken to be the same at every threshold."""
    own_terms = model.family.own_terms(model.design)
    return [term for term in model.design.coding.terms if term and term not in own_terms]


def equal_slopes_test(model: Model, variable: str) -> HypothesisTest:
    """The test of the model against that in which this variable too is `nonproportional`."""
    terms = terms_made_of(model.design, [*(model.options.nonproportional or ()), variable])
    return _test(model, terms, columns_of(model.design, terms))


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
    if len(model.outcome.levels) >= MANY_OUTCOMES or is_sparse(model, model.design, terms, every_category=True):
        statistic, score_df = score_statistic(model.problem, model.theta, larger)
        if score_df > 0 and np.isfinite(statistic):
            return HypothesisTest(method=Method.SCORE, statistic=statistic, df=score_df, compared=compared)
    maximum = _maximum_without_crossing(model, larger, larger.start if warm_start is None else warm_start)
    return likelihood_test(model, compared, maximum, fitted_maximum(model), df)


def _maximum_without_crossing(model: Model, larger: Problem, start: Array) -> float:
    run = larger.maximise(start, tolerance=LIKELIHOOD_ONLY, stop_if_diverging=True)
    if run.converged[0] and not count_crossings(larger, run.theta[0]):
        return float(run.value[0])
    run = follow_barrier(larger, larger.start)
    value = float(larger.objective(run.theta).value[0])
    # Under separation the last of the barrier can cost more than the slopes gain.
    return max(value, fitted_maximum(model)) if run.converged[0] else value
