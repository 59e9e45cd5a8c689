"""Why a crude and an adjusted odds ratio differ (Greenland, Robins and Pearl 1999)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.design.variables import Variable
from analysis.effects.arguments.value_choice import contrast_label, values_to_compare
from analysis.effects.arguments.variable_choice import partners, settable
from analysis.effects.crude import crude_fit
from analysis.effects.related.moving_together import with_related_columns
from analysis.effects.standardisation.link_scale import columns_at
from analysis.effects.standardisation.population import Population
from analysis.effects.uncertainty.delta_method import LOG_ODDS_RATIO, Pairs, uncertainty_of_pairs
from analysis.effects.uncertainty.estimate_rows import EstimateRows, Means, joined
from analysis.model.estimates import Estimates, labelled
from analysis.model.linearised import Linearised
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_PREVALENCE_CORRECTED, BINARY_FAMILY, LOG_ODDS, POOLED

QUANTITIES = ("crude", "marginal", "conditional", "confounding", "noncollapsibility")


@dataclass(frozen=True, eq=False, kw_only=True)
class Adjustment(Estimates):
    """The `QUANTITIES`, for each later value that the variable was set `at` against the first."""

    at: tuple[Any, ...]
    interacts_with: tuple[str, ...]

    def attrs(self) -> dict[str, Any]:
        return {"interacts_with": self.interacts_with}


@question(BINARY_FAMILY, LOG_ODDS, ABSOLUTE_RISKS, serves=ALSO_PREVALENCE_CORRECTED + POOLED)
def explain_adjustment(model: Model, variable: str, values: Any = None, level: float = 0.95) -> Adjustment:
    """Split the gap between the crude and the adjusted log odds ratio into confounding and noncollapsibility.

    The index is `(contrast, quantity)`, and every estimate is on the log scale:

    - `crude`: from the variable's own terms alone, on the same rows.
    - `marginal`: from the standardised risks.
    - `conditional`: with the other variables held equal; under an interaction, its average over the rows.
    - `confounding`: crude − marginal. It compares two fits, and has no standard error.
    - `noncollapsibility`: conditional − marginal, which is not zero even in a randomised trial. It is NaN where the
      variable interacts with others, which `attrs["interacts_with"]` names: there is then no one conditional odds
      ratio, and the gap also comes from averaging those that differ.

    `values` is as in `risk_effects`.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> cells = {"t": [0, 1, 0, 1], "z": [0, 0, 1, 1], "ill": [20, 50, 50, 80], "n": 100}
    >>> model = fit("ill ~ t + z", pd.DataFrame(cells), trials="n")
    >>> explain_adjustment(model, "t").loc["1 - 0", "estimate"].round(2).abs().tolist()
    [1.24, 1.24, 1.39, 0.0, 0.15]
    """
    model = with_related_columns(model)
    chosen = settable(model, variable)
    at = tuple(values_to_compare(model, chosen, values))
    pairs = Pairs.against_first(len(at))
    interacts_with = tuple(partners(model, chosen.name))

    risks = Means.of(Population(model), chosen, at).averages
    marginal = pairs.difference(LOG_ODDS_RATIO.function(risks.values))
    crude = _log_odds_ratios(crude_fit(model, [chosen]), chosen, at)
    conditional = _log_odds_ratios(model, chosen, at)
    unknown = np.full_like(marginal, np.nan)
    if interacts_with:
        noncollapsibility = EstimateRows(unknown, unknown, conditional.df)
    else:
        uncertainty = uncertainty_of_pairs(risks, pairs, LOG_ODDS_RATIO, less=conditional)
        noncollapsibility = EstimateRows(conditional.values - marginal, *uncertainty)
    quantities = [
        EstimateRows(crude.values, crude.errors, crude.df),
        EstimateRows(marginal, *uncertainty_of_pairs(risks, pairs, LOG_ODDS_RATIO)),
        EstimateRows(conditional.values, conditional.errors, conditional.df),
        EstimateRows(crude.values - marginal, unknown, crude.df),
        noncollapsibility,
    ]
    rows = joined(quantities, interleaved=True)
    labels = [(contrast_label(value, at[0]), quantity) for value in at[1:] for quantity in QUANTITIES]
    return Adjustment(
        index=labelled(labels, ["contrast", "quantity"]),
        values=rows.values.ravel(),
        errors=rows.errors.ravel(),
        df=rows.df.ravel(),
        level=level,
        at=at,
        interacts_with=interacts_with,
    )


def _log_odds_ratios(model: Model, variable: Variable, at: Sequence[Any]) -> Linearised:
    """From the coefficients, for each later value against the first, as (1, 1, contrasts)."""
    columns = columns_at(model, {variable: at})
    return model.linear((columns[1:] - columns[0])[None, None])
