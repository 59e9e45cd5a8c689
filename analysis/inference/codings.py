"""One variable under other codings: as equal steps, as free levels against any reference, or as a spline."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.contrasts import SCHEMES, Factor
from analysis.design.formula.expressions import Expression
from analysis.design.formula.parser import Term
from analysis.design.formula.transforms import Bends
from analysis.design.matrix.layout import lay_out
from analysis.design.model_design import Design
from analysis.errors import AnalysisError, warn
from analysis.inference.constraints import flat_names
from analysis.inference.nested_tests import one_test, tester
from analysis.inference.same_rows import has_own_matrix
from analysis.inference.statistics import fit_statistics
from analysis.messages import listing
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.refitting import refit
from analysis.model.row_predictions import linear_predictors_of
from analysis.progress import progress
from analysis.rows.columns import Coded, find_level, level_text
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts, quantiles
from analysis.rows.table import all_rows_or_sample

FEW_VALUES = 10  # a number with more distinct values is taken as continuous
MOST_CODINGS = 50  # levels, each of which costs `compare_codings` a fit and a column
_KNOT_SHARES = (0.05, 0.35, 0.65, 0.95)
_KNOT_ROWS = 100_000  # the sample of a partitioned table that places the knots


def _own_factors(design: Design, name: str) -> list[str]:
    """The codes of the factors that depend on this variable alone."""
    variable = design.variable(name)
    codes = [
        code for code in variable.factors if variable.derived or len(design.factors[code].expression.variables) == 1
    ]
    if not codes:
        raise AnalysisError(
            f"{name!r} enters the model only together with other columns, in {listing(variable.factors, quote=False)}, "
            "so it has no coding of its own. Compute that term as a column first."
        )
    return codes


def _substituted(terms: Sequence[Term], old: Sequence[str], new: str | None) -> list[Term]:
    """The terms that hold any of the `old` factors, with `new` in their place, or with nothing."""
    changed = (tuple(new if code in old else code for code in term) for term in terms if set(term) & set(old))
    return [tuple(code for code in dict.fromkeys(term) if code is not None) for term in changed]


def _distinct(terms: Sequence[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return sorted(found.values(), key=bool)


def _as_levels(design: Design, name: str, codes: list[str], most: int) -> tuple[Design, str]:
    """The design with the variable as one categorical factor, and that factor's code."""
    variable, first = design.variable(name), design.factors[codes[0]]
    if len(codes) == 1 and first.is_categorical and (variable.derived or first.expression.column):
        return design, codes[0]
    counts = level_counts(design.distinct, lambda part: part.variables[name], most)
    if not counts:
        raise AnalysisError(
            f"{name!r} has more than {most} different values, too many to treat as levels. "
            "Group it first, or see linearity_test for a continuous variable."
        )
    code, terms = f"C({name})", list(design.coding.terms)
    factor = Factor(Expression.of_column(code, name, categorical=True), counts)
    swapped = [each for term in terms for each in _substituted([term], codes, code) or [term]]
    return design.with_factors({code: factor}, _distinct(swapped)), code


def _recoded(design: Design, code: str, contrast: Any) -> Design:
    """The design with another contrast for one factor. Scores are one column, so their margins must be added."""
    terms = list(design.coding.terms)
    if isinstance(contrast, np.ndarray):
        terms = _distinct([*terms, *_substituted(terms, [code], None)])
    factors = design.factors | {code: replace(design.factors[code], contrast=contrast)}
    return replace(design, factors=factors).with_terms(terms)


def _scores(design: Design, name: str, levels: tuple[Any, ...], given: Any) -> Array:
    """The number that stands for each level, as a contrast matrix of one column."""
    if given is None:
        given = levels if design.variable(name).kind == "number" else range(len(levels))
    elif isinstance(given, Mapping):
        given = {find_level(levels, level, "scores=", name): score for level, score in given.items()}
        given = [given.get(level) for level in levels]
    given = list(given) if np.iterable(given) else []
    if len(given) != len(levels) or not all(isinstance(each, numbers.Real) and math.isfinite(each) for each in given):
        raise AnalysisError(f"scores= needs one number for each level of {name!r}: {listing(levels, 20)}.")
    if len(set(given)) < 2:
        raise AnalysisError("scores= gives every level the same number, which is no line. Make them differ.")
    return np.array(given, dtype=float)[:, None]


def _with_spline(design: Design, code: str) -> tuple[Design, Array]:
    """The design with a spline beside the numeric factor `code`, wherever that stands; and the knots."""
    rows = all_rows_or_sample(design.rows, _KNOT_ROWS)
    values = rows.factors[code]
    knots = np.unique(quantiles(values, rows.subjects, _KNOT_SHARES))
    if len(knots) < len(_KNOT_SHARES):  # most rows share a few values
        knots = np.unique(np.quantile(np.unique(values).astype(float), _KNOT_SHARES))
    if len(knots) < 3:
        raise AnalysisError(f"{code} takes too few values to bend. Test the variable that it was made from.")
    line, bent, terms = design.factors[code].expression, f"bends({code})", list(design.coding.terms)
    constants = line.constants | {"_bends": Bends(knots)}
    factor = Factor(
        replace(line, code=bent, source=f"_bends({line.source})", constants=constants), width=len(knots) - 2
    )
    return design.with_factors({bent: factor}, [*terms, *_substituted(terms, [code], bent)]), knots


def _line_and_curve(design: Design, name: str, codes: list[str]) -> tuple[Design, Design, dict[str, Any]]:
    first, terms = design.factors[codes[0]], list(design.coding.terms)
    if len(codes) == 1 and first.width == 1 and not first.is_categorical:
        curve, knots = _with_spline(design, codes[0])
        return curve.with_terms(terms), curve, {"against": "spline", "knots": knots.tolist()}
    if design.variable(name).kind == "date" or design.variable(name).derived:
        raise AnalysisError(f"{name!r} is made from dates. Compute a number from them as a column, and test that.")
    code = next((each for each in codes if design.factors[each].expression.column), name)
    straight = _substituted(terms, codes, code) + _substituted(terms, codes, None) * (code not in codes)
    added = {code: Factor(Expression.of_column(code, name))} if code not in codes else {}
    curve = design.with_factors(added, _distinct([*terms, *straight]))
    line = curve.with_terms(_distinct([*(term for term in terms if not set(term) & set(codes)), *straight]))
    return line, curve, {"against": "fitted curve"}


def _steps_and_levels(design: Design, name: str, codes: list[str], given: Any) -> tuple[Design, Design, dict[str, Any]]:
    free, code = _as_levels(design, name, codes, MOST_CODINGS)
    factor, example = free.factors[code], design.examples.get(name)
    if len(factor.levels) < 3:
        raise AnalysisError(
            f"{name!r} has only the values {listing(factor.levels)}, and a line through two points always fits. "
            "Use anova to test whether it matters."
        )
    if given is None and isinstance(example, Coded) and example.dtype is None and factor.expression.levels is None:
        warn(
            f"The levels of {name!r} are text, and are taken in alphabetical order: {listing(factor.levels)}. "
            "If that is not their order, give each its place in scores=, or make the column a Categorical."
        )
    scores = _scores(design, name, factor.levels, given)
    line = _recoded(free, code, scores - scores.mean())
    facts = {"against": "levels", "scores": dict(zip(factor.levels, scores[:, 0].tolist()))}
    return line, _recoded(free, code, None) if has_own_matrix(factor) else free, facts


@question()
def linearity_test(
    model: FittedModel, variable: str, scores: Mapping[Any, float] | Sequence[float] | None = None
) -> pd.Series:
    """Whether a straight line, on the scale of the link, is enough for a variable. A small p-value says it is not.

    - A factor: equal steps from each level to the next, against a free effect for each level. `scores` gives the
      levels other places on the line, such as their doses.
    - A number with at most 10 values: the line in those values, against a free effect for each.
    - A continuous number: the line against a restricted cubic spline with knots at its 5th, 35th, 65th and 95th
      percentiles. For a term such as `np.log(x)` the line is in that term.
    - A number that the model already bends, by a spline or powers: a line against that curve.

    The variable is replaced in its interactions too. The result holds `statistic, df, p_value`, by the test that
    `anova` uses (`attrs["test"]`); F adds `df_resid`. `attrs["against"]` is "levels", "spline" or "fitted curve".

    >>> from analysis import fit
    >>> data = pd.DataFrame({"grade": [1, 1, 2, 2, 3, 3], "y": [1, 2, 2, 3, 9, 10]})
    >>> linearity_test(fit("y ~ grade", data), "grade").round(3).to_dict()
    {'statistic': 24.0, 'df': 1.0, 'p_value': 0.016, 'df_resid': 3.0}
    """
    design = model.design
    codes = _own_factors(design, variable)
    bare = len(codes) == 1 and design.factors[codes[0]].expression.column
    stepped = bool(design.variable(variable).levels) or scores is not None
    if stepped or (bare and level_counts(design.distinct, lambda part: part.variables[variable], FEW_VALUES)):
        line, curve, facts = _steps_and_levels(design, variable, codes, scores)
    else:
        line, curve, facts = _line_and_curve(design, variable, codes)
    larger = model if curve is design else refit(model, curve)
    test = tester(larger)(line, larger.design)
    if test[1] <= 0:
        raise AnalysisError(
            f"The other terms of the model already give {variable!r} every bend that could be tested. "
            "Remove those that are made from it."
        )
    result = one_test(larger, test)
    result.attrs.update(facts)
    return result


def _largest_change(model: Model, other: Model) -> float:
    """The greatest difference between two fits' predictions for one of their rows."""
    sides = [(each.predictor, lay_out(each.design.coding.subterms)) for each in (model, other)]

    def largest(rows: Rows) -> list[float]:
        first, second = (
            predictor.family.mean(linear_predictors_of(predictor, layout.block(rows), rows, fitted=True))
            for predictor, layout in sides
        )
        return [np.abs(first - second).max()]

    return float(np.max(other.design.distinct.total(largest)))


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
    design, code = _as_levels(model.design, variable, _own_factors(model.design, variable), MOST_CODINGS)
    levels = design.factors[code].levels
    if len(levels) > MOST_CODINGS:
        raise AnalysisError(
            f"{variable!r} has {len(levels):,} levels, and compare_codings shows up to {MOST_CODINGS}. "
            "Use level_contrasts to compare its levels, or merge some."
        )
    contrasts = {"integer": _scores(model.design, variable, levels, None)}
    contrasts |= {f"Treatment({level_text(level)})": SCHEMES["Treatment"](level) for level in levels}
    contrasts["Sum"] = SCHEMES["Sum"]
    columns = []
    for contrast in progress(list(contrasts.values()), "Recoding"):
        recoded = refit(model, _recoded(design, code, contrast))
        names = [
            name.replace(f"{code}[custom0]", variable).replace(f"{code}[", f"{variable}[")
            for name in flat_names(recoded)
        ]
        shown = fit_statistics(recoded).filter(["parameters", "llf", "aic", "r2", "rss", "mcfadden_r2"]).to_dict()
        shown["prediction_change"] = _largest_change(model, recoded)
        column = {("coefficient", name): value for name, value in zip(names, recoded.coefficients.values)}
        columns.append(column | {("fit", name): value for name, value in shown.items()})
    rows = sorted(dict.fromkeys(row for column in columns for row in column), key=lambda row: row[0])
    values = [[column.get(row, np.nan) for column in columns] for row in rows]
    return pd.DataFrame(values, labelled(rows, ["part", "term"]), pd.Index(list(contrasts), name="coding"))
