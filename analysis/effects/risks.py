"""Differences and ratios of standardised risks, and the same from a bare cross table."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.effects.answers import Comparisons
from analysis.effects.arguments.value_choice import contrast_label, values_to_compare
from analysis.effects.arguments.variable_choice import grouping_variable, settable
from analysis.effects.levels import means_at
from analysis.effects.standardisation.population import Population
from analysis.errors import AnalysisError, warn
from analysis.messages import listing
from analysis.model.covariance.matrix import Covariance
from analysis.model.family_choice import NotBinary
from analysis.model.fitting import fit_quietly
from analysis.model.linearised import Linearised, join
from analysis.model.model import Model
from analysis.model.options import Options
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED, RISKS
from analysis.model.totals import tally_cells
from analysis.rows.threads import computing


def _compare(means: Linearised, count: int) -> tuple[Linearised, Any]:
    """Each later mean against the first on the first `count` scales, along a new last axis; and which are ratios."""
    scales = [means, means.log(), means.logit()][:count]
    found = join([each[:, :, 1:] - each[:, :, :1] for each in scales], 3, new_axis=True)
    return found, np.broadcast_to(np.arange(count) > 0, found.values.shape).ravel()


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def comparisons(
    model: Model, variable: str, by: str | None = None, values: Any = None, level: float = 0.95
) -> Comparisons:
    """`risk_effects` for any outcome: a gaussian mean has a `difference`, and a poisson mean a `ratio` too."""
    chosen = settable(model, variable)
    population, values = (
        Population(model, grouping_variable(model, by, chosen)),
        values_to_compare(model, chosen, values),
    )
    measures = model.outcome.mean_kind.measures
    found, ratio = _compare(means_at(population, chosen, values), len(measures))
    labels = [(contrast_label(value, values[0]), measure) for value in values[1:] for measure in measures]
    return found.estimates_as(
        Comparisons,
        population.index(labels, ["contrast", "measure"], model.outcome.levels if model.outcome.is_multiclass else ()),
        level,
        is_ratio=ratio,
        at=tuple(values),
        measures=measures,
        groups=population.groups,
        outcomes=population.outcomes,
    )


@question(RISKS, ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def risk_effects(
    model: Model, variable: str, by: str | None = None, values: Any = None, level: float = 0.95
) -> Comparisons:
    """The risk difference, risk ratio and marginal odds ratio of each level against the reference.

    All three compare the standardised risks of `level_means`. For a number, `values=(8, 16)` names the points, by
    default its lower and upper quartile; for a factor it picks levels, the first being the reference. The index is
    `(contrast, measure)`, after `by` and, with several outcomes, `outcome`. In the rows of ratios, `std_error` and
    `statistic` belong to the logarithm. A comparison with a risk of exactly 0 or 1 has no standard error.

    `by` averages within each level of another variable. Unless the two interact in the formula, the groups differ
    only through their baseline risks.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> risk_effects(fit("ill ~ smoke", table, counts="n"), "smoke").loc["1 - 0", "estimate"].round(2).to_dict()
    {'risk_difference': 0.4, 'risk_ratio': 3.0, 'marginal_odds_ratio': 6.0}
    """
    return comparisons.answer(model, variable, by, values, level)


def two_by_two(
    data: Any,
    outcome: str,
    exposure: str,
    *,
    event: Any = None,
    counts: str | None = None,
    reference: Any = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The risk difference, risk ratio and odds ratio from the cross table of two columns, with Wald limits.

    The exposure's second level is compared with its first, or the other with `reference`; `attrs["contrast"]` says
    which. `event` and `counts` are as in `fit`, and rows with a missing value are left out. A ratio that a zero cell
    breaks is NaN: no half is added.

    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> two_by_two(table, "ill", "smoke", counts="n")["estimate"].round(2).to_dict()
    {'risk_difference': 0.4, 'risk_ratio': 3.0, 'odds_ratio': 6.0}
    """
    if not isinstance(outcome, str) or not isinstance(exposure, str) or outcome == exposure:
        raise AnalysisError('two_by_two takes the names of two columns, as in two_by_two(data, "ill", "smoke").')
    references = None if reference is None else {exposure: reference}
    options = Options("binomial", event=event, reference=references, counts=counts, engine="irls")
    model = _fit_cross_table(data, outcome, exposure, options)
    variable = model.design.variable(exposure)
    for finding in model.findings:
        if finding.code == "rows-dropped" and finding.severity == "warning":
            warn(finding.message)
    values = values_to_compare(model, variable, None)
    size, events = tally_cells(model.design, model.outcome, (exposure,))[:, list(map(variable.levels.index, values))]
    risks = events.round() / size
    variances = risks * (1 - risks) / size
    jacobian = np.where(variances[:, None] > 0, np.eye(2), np.nan)
    with np.errstate(all="ignore"):
        found, ratio = _compare(Linearised(risks, jacobian, Covariance(np.diag(variances)))[None, None], 3)
        found.values[np.isinf(found.values)] = np.nan
        table = found.estimates(
            pd.Index(["risk_difference", "risk_ratio", "odds_ratio"], name="measure"), level, is_ratio=ratio
        ).table()
    table.attrs.update(contrast=contrast_label(*values[::-1]), n=model.nobs, dropped=model.design.dropped_rows.dropped)
    return table


def _fit_cross_table(data: Any, outcome: str, exposure: str, options: Options) -> Model:
    """The saturated model, whose intake checks and counts the two columns as that of any fit does."""
    try:
        with computing():
            model = fit_quietly(f"Q({outcome!r}) ~ C(Q({exposure!r}))", data, options, {})
    except NotBinary:
        raise AnalysisError(
            f"A two-by-two table needs an outcome with two values, and {outcome!r} has more. "
            "Derive a yes/no column from it, or fit a model of several outcomes and use risk_effects."
        ) from None
    if len(levels := model.design.variable(exposure).levels) != 2:
        raise AnalysisError(
            f"A two-by-two table needs an exposure with two values, and {exposure!r} has {listing(levels)}. "
            "Keep two of them, or fit a model and use risk_effects."
        )
    return model
