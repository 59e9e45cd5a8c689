"""`fit`: the path from a formula and a table to a fitted model."""

import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analysis.design.build import build
from analysis.design.contrasts import check_size
from analysis.design.formula.parser import parse
from analysis.design.model_design import Design
from analysis.engines import choice
from analysis.engines.coordinates import LARGEST_SQUARE
from analysis.engines.problem import Target
from analysis.errors import AnalysisError, warn
from analysis.families.base import MeanKind
from analysis.messages import listing
from analysis.model.findings.collection import collect_findings
from analysis.model.model import FittedModel
from analysis.model.options import Options
from analysis.model.outcome import Outcome, learn_outcome
from analysis.model.public import Fit
from analysis.model.refitting import make_fit, out_of_scale, problem_for
from analysis.model.totals import Totals, sum_outcome
from analysis.rows.summaries import moments
from analysis.rows.threads import computing

_RESOLVED = 1e-6  # a spread below this share of the mean would set tolerances finer than the outcome's own rounding


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    event: Any = None,
    baseline: Any = None,
    order: Sequence[Any] | None = None,
    reference: Mapping[str, Any] | None = None,
    counts: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    offset: str | None = None,
    cov: str | None = None,
    cluster: str | None = None,
    penalty: str | None = None,
    ridge: float = 0.0,
    design: str | None = None,
    missing: str = "drop",
    engine: str = "auto",
) -> Fit:
    """Fit a regression model to a pandas or Dask DataFrame.

    - `formula`: a patsy formula, with `np` and the caller's names in reach.
    - `family`: "gaussian", "binomial", "poisson", "multinomial", "ordinal" or "one-vs-rest". Left out, two values
      give binomial, other numbers gaussian, an ordered Categorical ordinal, and other text multinomial.
    - `link`: for binomial "logit", "probit", "cloglog", "log" or "identity"; for ordinal "logit" or "probit".
    - `event`: the outcome value whose probability is modelled. It may be left out for 0/1, True/False and yes/no.
    - `baseline`, `order`: the multinomial reference outcome; the ordinal outcomes from low to high.
    - `reference`: the reference level of factors, as in `{"city": "Seoul"}`.
    - `counts`: a column of how many identical rows each row stands for.
    - `trials`: a column of totals, of which the outcome is the number of successes.
    - `weights`: a column of sampling weights. Standard errors are then robust, and likelihood tests are refused.
    - `offset`: a column added to the linear predictor.
    - `cov`, `cluster`: "model" or "HC0" to "HC3"; or the column that names each row's cluster.
    - `penalty`, `ridge`: "firth"; or λ, to subtract λ/2·Σβ² (the intercept left out) from the log-likelihood.
    - `design`: "case-control" if the rows were sampled by outcome.
    - `missing`: "drop" incomplete rows and report them, or "raise".
    - `engine`: "statsmodels", "irls", or "auto" for statsmodels on small ordinary designs and IRLS otherwise.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> np.exp(fit("ill ~ smoke", table, counts="n").params).round(2).to_dict()
    {'Intercept': 0.25, 'smoke': 6.0}
    """
    if isinstance(order, str | set | frozenset) or not (order is None or np.iterable(order)):
        raise AnalysisError('order= takes a list of the outcomes from low to high, such as order=["low", "high"].')
    if not isinstance(reference, Mapping | None):
        raise AnalysisError('reference= takes a level for each factor, such as reference={"city": "Seoul"}.')
    order, reference = None if order is None else tuple(order), dict(reference) if reference else None
    options = Options(
        family, link, event, baseline, order, reference, counts, trials, weights, offset, cov, cluster, penalty,
        ridge, design, missing, engine,
    )  # fmt: skip
    frame = sys._getframe(1)
    with computing():
        model = fit_quietly(formula, data, options, ChainMap(dict(frame.f_locals), frame.f_globals))
    for finding in model.findings:
        if finding.severity == "warning":
            warn(finding.message)
    return Fit(model)


def fit_quietly(formula: str, data: Any, options: Options, caller: Mapping[str, Any]) -> FittedModel:
    """`fit` without raising its findings as warnings. It must run under `computing`."""
    options.check()
    design = build(parse(formula), data, caller, options.special_columns, options.reference or {})
    if options.missing == "raise" and design.dropped_rows.dropped:
        lacking = listing(
            (f"{name!r} ({size:,.0f})" for name, size in design.dropped_rows.missing.items()), quote=False
        )
        raise AnalysisError(f'Values are missing in {lacking}. Fill them in, or use missing="drop" to drop those rows.')
    outcome = learn_outcome(design, options)
    if outcome.family.is_ordinal and () not in design.coding.terms:  # the thresholds are its intercepts
        design = design.with_terms([(), *design.coding.terms])
    if not design.coding.names:
        raise AnalysisError("The formula has neither predictors nor an intercept. Write 'y ~ 1' for the mean alone.")
    if not outcome.family.is_ordinal:
        check_size(len(design.coding.names) * outcome.family.n_predictors, "Each outcome has its own coefficients.")
    # Under sampling weights a merged row's mean outcome is weighted, and would no longer count its events.
    apart = outcome.is_multiclass or (options.weights is not None and outcome.mean_kind is not MeanKind.NUMBER)
    design = design.with_outcome(design.rows.map(outcome.attach), categorical=apart)
    totals = sum_outcome(design, outcome)
    problem = problem_for(design, _target(design, outcome, totals, options))
    model = make_fit(options, outcome, totals, design, problem, choice.solve(problem, options.engine))
    return replace(model, findings=collect_findings(model))


def _target(design: Design, outcome: Outcome, totals: Totals, options: Options) -> Target:
    unit = totals.weight / totals.subjects
    if outcome.family.is_least_squares:
        found = moments(design.rows, lambda part: part.y)
        if not 1 / LARGEST_SQUARE < found.variance < LARGEST_SQUARE:
            raise out_of_scale(outcome.name)
        unit *= max(found.variance, (_RESOLVED * found.mean) ** 2)
    return Target(outcome.family, totals.means, unit, options.firth, float(options.ridge))
