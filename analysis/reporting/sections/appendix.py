"""The Appendix: what a reviewer needs to recompute the predictions and to trust the arithmetic."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis import inference
from analysis.crosscheck import CrossCheck
from analysis.families.links import EffectScale
from analysis.model.model import Model
from analysis.presentation import formats
from analysis.presentation.formats import NOT_ESTIMABLE, count, fixed, number, p_value
from analysis.presentation.labels import capital
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import code, escape
from analysis.rows.summaries import moments

_PREDICTOR_DECIMALS = 5  # to which each term of a linear predictor can be recomputed
_MOST_COMPARED = 8  # rows of each quantity in the cross-check's table
_COUNTED = 0.1  # the tolerance of a condition that counts offending rows
_STATISTICS = {
    "nobs": ("Observations", count),
    "events": ("Events", count),
    "parameters": ("Parameters", count),
    "llf": ("Log-likelihood", lambda value: fixed(value, 2)),
    "llnull": ("Log-likelihood without predictors", lambda value: fixed(value, 2)),
    "lr_statistic": ("Likelihood-ratio statistic", lambda value: fixed(value, 2)),
    "lr_df": ("Its degrees of freedom", count),
    "lr_p_value": ("Its p-value", p_value),
    "f_statistic": ("F statistic", number),
    "f_p_value": ("Its p-value", p_value),
    "aic": ("AIC", lambda value: fixed(value, 1)),
    "bic": ("BIC", lambda value: fixed(value, 1)),
    "r2": ("R²", lambda value: fixed(value, 3)),
    "adjusted_r2": ("Adjusted R²", lambda value: fixed(value, 3)),
    "mcfadden_r2": ("McFadden's R²", lambda value: fixed(value, 3)),
    "nagelkerke_r2": ("Nagelkerke's R²", lambda value: fixed(value, 3)),
    "tjur_r2": ("Tjur's R²", lambda value: fixed(value, 3)),
}
_QUANTITIES = {
    "coefficient": "Coefficient",
    "std_error": "Standard error",
    "log-likelihood": "Log-likelihood",
    "likelihood ratio": "Likelihood-ratio statistic",
    "condition": "Condition",
}


def coefficients(document: Document, model: Model) -> None:
    table, rows = inference.coefficients(model), []
    sizes = model.problem.rank.scale[model.places % len(model.design.coding.names)]
    spread = moments(model.design.rows, lambda part: part.y).variance ** 0.5 if model.family.is_least_squares else 1.0
    for label, size, row in zip(table.index, sizes, table.to_dict("records")):
        # Enough decimals that the coefficient times its column keeps its digits, whatever the column's unit.
        decimals = _PREDICTOR_DECIMALS + round(math.log10(size / spread))
        estimate = fixed(row["estimate"], max(decimals, 0)).replace(",", "")
        if not math.isfinite(row["estimate"]):
            aliased = (label[-1] if isinstance(label, tuple) else label) in model.aliased
            estimate = f"{NOT_ESTIMABLE} ({'redundant' if aliased else 'diverges'})"
        error = number(row["std_error"]) if row["std_error"] > 10.0 ** -(decimals + 3) else ""
        names = label if isinstance(label, tuple) else (label,)
        limits = formats.limits(row, "number") if error or not math.isfinite(row["estimate"]) else ""
        rows.append([*map(escape, names), estimate, error, limits, p_value(row["p_value"]) if error else ""])
    header = [*map(capital, table.index.names), "Coefficient", "Standard error", "95% CI", "p"]
    document.heading("Coefficients", 3)
    scale = (
        "the outcome's own scale"
        if model.link.effect_scale is EffectScale.MEAN
        else f"the scale of the {model.link.name} link"
    )
    caption = f"Coefficients of {code(model.formula)}, on {scale}."
    document.table(caption, header, rows, left=table.index.nlevels)
    document.say(*_recipe(model))
    learnt = (
        f"- {code(name)}: " + escape("; ".join(f"{what} {_constants(value)}" for what, value in constants))
        for name, factor in model.design.factors.items()
        if (constants := factor.expression.learnt)
    )
    document.add("\n".join(learnt))


def _recipe(model: Model) -> list[str]:
    offset = f", plus {model.options.offset}" if model.options.offset else ""
    predictor = f"the sum of each coefficient times its column, as patsy codes it{offset}."
    if model.options.case_control and model.correction is None:
        return ["The intercept reflects how many cases and controls were sampled, so it gives no risks."]
    rule = f"{str(model.family.prediction_rule).removesuffix('.')}, where η is"
    if model.link.effect_scale is EffectScale.MEAN:
        rule = "The prediction is"
    return [f"{rule} {predictor}", "A redundant coefficient counts as zero." * bool(model.aliased)]


def _constants(value: Any) -> str:
    values = np.ravel(value)
    return ", ".join(f"{each:.10g}" if isinstance(each, float) else str(each) for each in values.tolist()) or "none"


def statistics(document: Document, model: Model) -> None:
    found = inference.fit_statistics(model)
    rows = [
        [name, write(found[key])]
        for key, (name, write) in _STATISTICS.items()
        if math.isfinite(found.get(key, math.nan))
        and (key != "lr_df" or math.isfinite(found["lr_statistic"]))
        and not (model.options.weights and key.endswith("_r2") and not model.family.is_least_squares)
    ]
    document.heading("Fit statistics", 3)
    document.table("Size and fit of the model, on the fitted rows.", ["Statistic", "Value"], rows)


def cross_check(document: Document, model: Model, check: CrossCheck) -> None:
    document.heading("Cross-check", 3)
    verdicts = {
        "agrees": "The two agree, which confirms the arithmetic and says nothing of whether the model suits the data.",
        "disagrees": "The two disagree.",
    }
    document.say(check.method, verdicts.get(check.status, ""))
    if check.table.empty:
        return
    rows, quantities = [], check.table.index.get_level_values("quantity")
    errors = {term: row["irls"] for (kind, term), row in check.table.iterrows() if kind == "std_error"}
    for quantity in dict.fromkeys(quantities):
        part = check.table[quantities == quantity].sort_values("agrees", kind="stable")
        name = _QUANTITIES.get(quantity, capital(quantity))
        name = "Weighted criterion" if model.options.weights and quantity == "log-likelihood" else name
        listed = _MOST_COMPARED + (len(part) == _MOST_COMPARED + 1)
        for (_, term), row in part.iloc[:listed].iterrows():
            rows.append([name, escape(term), *_sides(quantity, row, errors.get(term, 0.0)), _difference(row)])
        if len(rest := part.iloc[listed:]):
            worst = {"agrees": rest["agrees"].all(), **rest[["difference", "tolerance"]].max()}
            rows.append([name, f"the other {count(len(rest))}", "", "", _difference(worst)])
    caption = (
        "The two computations. The difference between coefficients is in units of their standard error, that between "
        "standard errors is relative, and the others are absolute. One within its tolerance is shown as that bound."
    )
    document.table(caption, ["Quantity", "Term", "statsmodels", "IRLS", "Difference"], rows, left=2)


def _sides(quantity: str, row: pd.Series, error: float) -> list[str]:
    """Each engine's value, to the digits that rounding cannot touch."""
    values = [row["statsmodels"], row["irls"]]
    if quantity == "condition":
        return ["", ""]
    if quantity not in ("coefficient", "std_error"):
        return [fixed(each, 3) for each in values]
    if not 1e-10 < error < math.inf:
        return [number(round(each, 10), 4) for each in values]
    return [fixed(each, max(3 - math.floor(math.log10(error) + 1e-6), 0)) for each in values]


def _difference(row: Any) -> str:
    if row["agrees"] and row["tolerance"] == _COUNTED and row["difference"] == 0:
        return "none"
    if row["agrees"]:
        return f"<{row['tolerance']:.8f}".rstrip("0").rstrip(".") if row["tolerance"] >= 1e-8 else "<0.00000001"
    return f"**{number(row['difference'], 2)}: disagrees**" if math.isfinite(row["difference"]) else "**disagrees**"
