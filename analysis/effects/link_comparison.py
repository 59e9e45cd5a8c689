"""One binomial model under every link."""

import pandas as pd

from analysis.effects.marginal import marginal_effects
from analysis.effects.variable_choice import variables
from analysis.errors import AnalysisError
from analysis.families.registry import LINKS
from analysis.inference import fit_statistics
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.refitting import refit
from analysis.model.requirements import BINARY_FAMILY, SAMPLE_OF_A_POPULATION

_STATISTICS = ["nobs", "llf", "aic", "bic", "mcfadden_r2"]


@question(BINARY_FAMILY, SAMPLE_OF_A_POPULATION)
def compare_links(model: FittedModel) -> pd.DataFrame:
    """The model under the logit, probit, cloglog, log and identity links, with its average marginal effects.

    The index is `link`. The columns are fit statistics, a `note` that names a boundary, separation or the reason for
    an empty row, and then one effect each, such as "age: slope". Coefficients cannot be compared between links, but
    these effects can, and they usually agree closely.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> compare_links(fit("ill ~ smoke", table, counts="n"))["smoke: 1 - 0"].round(2).to_dict()
    {'logit': 0.4, 'probit': 0.4, 'cloglog': 0.4, 'log': 0.4, 'identity': 0.4}
    """
    rows: list[dict[str, object]] = []
    for link in LINKS:
        try:
            other = model if link == model.link.name else refit(model, link=link)
        except AnalysisError as error:
            rows.append({"note": str(error).partition(". ")[0]})
        else:
            rows.append(_summary(other))
    table = pd.DataFrame(rows, pd.Index(list(LINKS), name="link"))
    return table[[*_STATISTICS, *table.columns.drop(_STATISTICS, errors="ignore")]]


def _summary(model: Model) -> dict[str, object]:
    if not model.maximum.converged:
        return dict.fromkeys(_STATISTICS, float("nan")) | {"note": "not-converged"}
    notes = ["separation"] * (model.maximum.separation is not None) + ["boundary"] * (
        model.maximum.boundary is not None
    )
    effects = marginal_effects(model)["estimate"].items() if variables(model) else ()
    row = fit_statistics(model)[_STATISTICS].to_dict() | {"note": ", ".join(notes)}
    return row | {f"{variable}: {contrast}": value for (variable, contrast), value in effects}
