"""One model under several codings of one variable, which shows what a coding changes and what it leaves alone."""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.contrasts import SCHEMES
from analysis.design.matrix.layout import Layout, lay_out
from analysis.errors import AnalysisError
from analysis.inference.constraints import flat_names
from analysis.inference.hypotheses.recoding import MOST_LEVELS, as_levels, level_scores, with_contrast
from analysis.inference.statistics import fit_statistics
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.refitting import refit
from analysis.model.scoring.predictor import Predictor
from analysis.model.scoring.row_predictions import linear_predictors_of
from analysis.progress import progress
from analysis.rows.columns import level_text
from analysis.rows.rows import Rows

_SHOWN_STATISTICS = ("parameters", "llf", "aic", "r2", "rss", "mcfadden_r2")


@question()
def compare_codings(model: FittedModel, variable: str) -> pd.DataFrame:
    """The model with one variable as integer codes, under Treatment coding with each reference, and under Sum coding.

    There is a column for each coding: `integer`, `Treatment(level)` and `Sum`. The index is `(part, term)`. Part
    `coefficient` has the coefficients, NaN where a coding lacks one. Part `fit` has the `fit_statistics` that can
    differ, and `prediction_change`: the most that a fitted value differs from that of `model`. Treatment and Sum
    coding change the coefficients and nothing else; integer codes force equal steps, which `linearity_test` tests.

    The integer codes count the levels from 0; a variable fitted as a number keeps its values. It may have up to
    50 levels.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "y": [1, 2, 9, 10, 4, 5]})
    >>> compare_codings(fit("y ~ city", data), "city").loc[("fit", "r2")].round(2).to_dict()
    {'integer': 0.13, 'Treatment(a)': 0.98, 'Treatment(b)': 0.98, 'Treatment(c)': 0.98, 'Sum': 0.98}
    """
    design, code = as_levels(model.design, variable)
    levels = design.factors[code].levels
    if len(levels) > MOST_LEVELS:
        raise AnalysisError(
            f"{variable!r} has {len(levels):,} levels, and compare_codings shows up to {MOST_LEVELS}.",
            "Use level_contrasts to compare its levels, or merge some.",
        )
    contrasts = {"integer": level_scores(model.design, variable, levels)}
    for level in levels:
        contrasts[f"Treatment({level_text(level)})"] = SCHEMES["Treatment"](level)
    contrasts["Sum"] = SCHEMES["Sum"]

    columns = []
    for contrast in progress(list(contrasts.values()), "Recoding"):
        recoded = refit(model, with_contrast(design, code, contrast))
        columns.append(_column(model, recoded, code, variable))
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = sorted(labels, key=lambda label: label[0])  # The coefficients come before the fit.
    values = [[column.get(row, np.nan) for column in columns] for row in rows]
    return pd.DataFrame(values, labelled(rows, ["part", "term"]), pd.Index(list(contrasts), name="coding"))


def _column(model: Model, recoded: Model, code: str, variable: str) -> dict[tuple[str, str], float]:
    """The coefficients and the fit under one coding. The factor `code` is called by its variable's name."""
    column = {}
    for name, value in zip(flat_names(recoded), recoded.coefficients.values):
        plain_name = name.replace(f"{code}[custom0]", variable).replace(f"{code}[", f"{variable}[")
        column["coefficient", plain_name] = value
    statistics = fit_statistics.answer(recoded).values
    for name in _SHOWN_STATISTICS:
        if name in statistics:
            column["fit", name] = statistics[name]
    column["fit", "prediction_change"] = _largest_change(model, recoded)
    return column


def _largest_change(model: Model, other: Model) -> float:
    """The greatest difference between two fits' predictions for one of their rows."""
    sides = [(each.predictor, lay_out(each.design.coding.subterms)) for each in (model, other)]

    def largest(rows: Rows) -> list[float]:
        first, second = (_fitted_means(predictor, layout, rows) for predictor, layout in sides)
        return [np.abs(first - second).max()]

    return float(np.max(other.design.distinct.total(largest)))


def _fitted_means(predictor: Predictor, layout: Layout, rows: Rows) -> Array:
    return predictor.family.mean(linear_predictors_of(predictor, layout.block(rows), rows, fitted=True))
