"""The package's columns and statistics as a reader sees them: their titles, and the text of their values."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from analysis.messages import Message, Text
from analysis.presentation import formats
from analysis.presentation.wording.labels import Capitalised, capital
from analysis.reporting.standalone.reader_table import Cell, Number
from analysis.rows.columns import level_text

_TITLES = {
    "adjusted_r2": "Adjusted R²",
    "aic": "AIC",
    "auc": "AUC",
    "bic": "BIC",
    "brier": "Brier score",
    "conf_high": "Upper limit",
    "conf_low": "Lower limit",
    "cooks_distance": "Cook's distance",
    "delta_aic": "AIC less the lowest",
    "df": "Degrees of freedom",
    "df_resid": "Residual degrees of freedom",
    "ess": "Explained sum of squares",
    "f_p_value": "p of the F test",
    "gvif": "Generalised VIF",
    "irls": "IRLS",
    "llf": "Log-likelihood",
    "llnull": "Log-likelihood without predictors",
    "lr_df": "Degrees of freedom",
    "lr_p_value": "p of the likelihood ratio",
    "lr_statistic": "Likelihood-ratio statistic",
    "mcfadden_r2": "McFadden's R²",
    "n": "n",
    "nagelkerke_r2": "Nagelkerke's R²",
    "nobs": "Observations",
    "npv": "Negative predictive value",
    "p_interaction": "p for interaction",
    "p_value": "p",
    "ppv": "Positive predictive value",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "rss": "Residual sum of squares",
    "se_inflation": "Inflation of the standard error",
    "statsmodels": "statsmodels",
    "std_error": "Standard error",
    "tjur_r2": "Tjur's R²",
    "tss": "Total sum of squares",
}
_LIKELIHOODS = ("aic", "bic", "delta_aic", "llf", "llnull")  # Only differences matter, so they keep a decimal.


def title(name: Any) -> str:
    """The title of one of the package's columns or statistics, such as "Standard error" for `std_error`."""
    text = str(name)
    if text in _TITLES:
        return _TITLES[text]
    return capital(text.replace("_", " ")) if text.isidentifier() and text.islower() else text


def limits_title(measure: Text, level: float | None) -> Text:
    """Such as "Odds ratio (95% CI)". No level is claimed where none is known."""
    if level is None:
        return Message("{measure} (confidence interval)", measure=Capitalised(measure))
    return Message("{measure} ({level:g}% CI)", measure=Capitalised(measure), level=100 * level)


def label_text(label: Any) -> str:
    """A label of a row or a column, or a value that is no number."""
    if isinstance(label, tuple):
        return ", ".join(filter(None, map(label_text, label)))
    if pd.isna(label) is True:
        return ""
    if isinstance(label, float):
        return f"{label:.12g}"
    return level_text(label)


def value_cells(name: Any, values: Iterable[Any]) -> list[Cell]:
    """The cells of a column of this name. Where all its numbers are whole, none has decimals."""
    values = list(values)
    are_whole = all(float(value).is_integer() for value in values if _is_number(value) and math.isfinite(value))
    return [_cell(str(name), value, are_whole) for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _cell(name: str, value: Any, is_whole: bool) -> Cell:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not _is_number(value):
        return label_text(value)
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return formats.NOT_ESTIMABLE if name == "estimate" else f"{value:+}".replace("inf", "∞").replace("-", "−")
    if name.endswith("p_value") or name == "p_interaction":
        return Number(formats.p_value(value), value)
    if name in _LIKELIHOODS:
        return Number(formats.fixed(value, 1), value)
    return Number(formats.count(value) if is_whole else formats.number(value), value)
