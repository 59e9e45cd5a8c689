"""Why a crude and an adjusted odds ratio differ (Greenland, Robins and Pearl 1999)."""

from typing import Any

import numpy as np

from analysis.effects.arguments.value_choice import contrast_label, values_to_compare
from analysis.effects.arguments.variable_choice import settable
from analysis.effects.crude import crude_fit
from analysis.effects.levels import means_at
from analysis.effects.standardisation.link_scale import columns_at
from analysis.effects.standardisation.population import Population
from analysis.model.estimates import Estimates, labelled
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_PREVALENCE_CORRECTED, BINARY_FAMILY, LOG_ODDS

_QUANTITIES = ("crude", "marginal", "conditional", "confounding", "noncollapsibility")


@question(BINARY_FAMILY, LOG_ODDS, ABSOLUTE_RISKS, serves=ALSO_PREVALENCE_CORRECTED)
def explain_adjustment(model: Model, variable: str, values: Any = None, level: float = 0.95) -> Estimates:
    """Split the gap between the crude and the adjusted log odds ratio into confounding and noncollapsibility.

    The index is `(contrast, quantity)`, and every estimate is on the log scale:

    - `crude`: from the variable's own terms alone, on the same rows.
    - `marginal`: from the standardised risks.
    - `conditional`: with the other variables held equal; under an interaction, its average over the rows.
    - `confounding`: crude − marginal. It has no standard error, since it lies in the imbalance of the covariates,
      which the delta method holds fixed.
    - `noncollapsibility`: conditional − marginal, which is not zero even in a randomised trial.

    `values` is as in `risk_effects`.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> cells = {"t": [0, 1, 0, 1], "z": [0, 0, 1, 1], "ill": [20, 50, 50, 80], "n": 100}
    >>> model = fit("ill ~ t + z", pd.DataFrame(cells), trials="n")
    >>> explain_adjustment(model, "t").loc["1 - 0", "estimate"].round(2).abs().tolist()
    [1.24, 1.24, 1.39, 0.0, 0.15]
    """
    chosen = settable(model, variable)
    values = values_to_compare(model, chosen, values)
    log_odds = means_at(Population(model), chosen, values)[0, 0].logit()
    marginal = log_odds[1:] - log_odds[:1]
    on_link = []
    for each in (crude_fit(model, [chosen]), model):
        columns = columns_at(each, {chosen: values})
        on_link.append(each.linear(columns[1:] - columns[0]))
    crude, conditional = on_link
    gap = conditional - marginal
    confounding = crude.values - marginal.values
    estimates = [crude.values, marginal.values, conditional.values, confounding, gap.values]
    errors = [crude.errors, marginal.errors, conditional.errors, np.nan * confounding, gap.errors]
    labels = [(contrast_label(value, values[0]), quantity) for value in values[1:] for quantity in _QUANTITIES]
    index = labelled(labels, ["contrast", "quantity"])
    return Estimates(
        index=index, values=np.ravel(estimates, "F"), errors=np.ravel(errors, "F"), df=model.covariance.df, level=level
    )
