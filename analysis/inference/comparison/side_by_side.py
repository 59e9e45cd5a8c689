"""Several models' coefficients side by side, as a table of text like those that papers print."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.inference.comparison.model_comparison import models_by_name
from analysis.inference.constraints import flat_names
from analysis.inference.linear_combinations import coefficients
from analysis.inference.statistics import fit_statistics
from analysis.model.estimates import Estimates
from analysis.model.model import Model
from analysis.model.public import Fit

_MOST_DECIMALS = 6  # beyond which a small number takes an exponent
_LARGEST_PLAIN = 1e9  # from which a large number does
_MOST_DIGITS = 15  # significant digits that a float holds
_NEAREST_TO_ONE = 1e-10  # the least logarithm of a ratio that is written out in decimals
_COLON_BETWEEN_FACTORS = re.compile(r":(?![^\[]*\])")  # and not within a level's brackets
# The label and the format of each fit statistic under the coefficients.
_FOOTER = {"nobs": ("Observations", ",.0f"), "events": ("Events", ",.0f"), "r2": ("R²", ".3f"), "aic": ("AIC", ",.1f")}


def compare_estimates(
    models: Mapping[Any, Fit] | Sequence[Fit],
    exponentiate: bool = False,
    interval: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Several models' coefficients side by side, as papers print them: a table of text with a column for each model.

    A cell reads "3.01 (1.45 to 6.23)". It is empty where the model lacks the term, and "not estimable" where the
    coefficient is aliased or diverges. The last rows give each model's observations, and its events, R² and AIC
    where it has them. The models may rest on different rows. The options are those of `coefficients`, and
    `attrs["numbers"]` maps each model and term to its estimate and limits.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> models = {"none": fit("ill ~ 1", table, counts="n"), "smoke": fit("ill ~ smoke", table, counts="n")}
    >>> compare_estimates(models, exponentiate=True).loc["smoke"].to_dict()
    {'none': '', 'smoke': '6.00 (2.45 to 14.68)'}
    """
    named = models_by_name(models, "compare_estimates")
    row_names: dict[Hashable, str] = {}
    numbers = {}
    cells = []
    for name, model in named.items():
        estimates = coefficients.answer(model, exponentiate, interval, level)
        # `a:x` in one model is `x:a` in another, so each row keeps the spelling of the first model that has it.
        terms = [row_names.setdefault(_identity(label), text) for label, text in zip(model.labels, flat_names(model))]
        rows = estimates.table()[["estimate", "conf_low", "conf_high"]].to_numpy().tolist()
        numbers[name] = dict(zip(terms, rows))
        cells.append(dict(zip(terms, _cells(estimates, rows))))
    footers = [_footer(model) for model in named.values()]

    terms = list(dict.fromkeys(row_names.values()))
    labels = [label for label, _ in _FOOTER.values() if any(label in footer for footer in footers)]
    body = [[column.get(term, "") for column in cells] for term in terms]
    body += [[footer.get(label, "") for footer in footers] for label in labels]
    columns = pd.Index(list(named), name="model", tupleize_cols=False)
    result = pd.DataFrame(body, pd.Index([*terms, *labels], name="term"), columns)
    result.attrs["numbers"] = numbers
    return result


def _identity(label: str | tuple[Any, str]) -> Hashable:
    """What tells a coefficient from all others, whatever the order of its factors."""
    outcome, term = (None, label) if isinstance(label, str) else label
    return outcome, tuple(sorted(_COLON_BETWEEN_FACTORS.split(term)))


def _cells(estimates: Estimates, rows: list[list[float]]) -> list[str]:
    """The text of each row. A ratio too near to 1 for its digits to show is written as a power of e."""
    is_ratio = bool(estimates.is_ratio)
    limits = estimates.inference()
    cells = []
    for row, *logarithms in zip(rows, estimates.values, limits.low, limits.high):
        if is_ratio and 0 < max(map(abs, logarithms)) < _NEAREST_TO_ONE:
            cells.append("exp({:.3g}) (exp({:.3g}) to exp({:.3g}))".format(*logarithms))
        else:
            cells.append(_cell(*row, is_ratio=is_ratio))
    return cells


def _footer(model: Model) -> dict[str, str]:
    statistics = fit_statistics.answer(model).values
    return {
        label: format(statistics[name], style)
        for name, (label, style) in _FOOTER.items()
        if not math.isnan(statistics.get(name, math.nan))
    }


def _cell(estimate: float, low: float, high: float, *, is_ratio: bool) -> str:
    """An estimate and its limits, with enough digits to show how far apart the limits are.

    >>> _cell(3.0119, 1.4532, 6.2301, is_ratio=True), _cell(-0.0163, -0.0297, -0.0028, is_ratio=False)
    ('3.01 (1.45 to 6.23)', '-0.016 (-0.030 to -0.003)')
    >>> _cell(1.000000052, 1.000000034, 1.00000007, is_ratio=True)
    '1.000000052 (1.000000034 to 1.000000070)'
    """
    if not math.isfinite(estimate) or (is_ratio and estimate == 0):
        return "not estimable"
    if not (math.isfinite(high - low) and high > low):
        no_effect = 1.0 if is_ratio else 0.0
        return format(estimate, _style(abs(estimate), detail=abs(estimate - no_effect) or 1.0))
    size = max(abs(estimate), abs(low), abs(high))
    style = _style(size, detail=high - low, smallest=low if is_ratio and low > 0 else math.inf)
    return f"{estimate:{style}} ({low:{style}} to {high:{style}})"


def _style(size: float, detail: float, smallest: float = math.inf) -> str:
    """The format that shows two digits of `detail`, and of the `smallest` ratio, in numbers up to this size."""
    finest = min(detail, smallest)
    decimals = max(1 - math.floor(math.log10(finest)), 2 if finest < 10 else 0)
    if decimals <= _MOST_DECIMALS and size < _LARGEST_PLAIN:
        return f"z,.{decimals}f"
    digits = math.floor(math.log10(size)) - math.floor(math.log10(detail)) + 2
    return "z.3g" if digits <= 3 else f"z#.{min(digits, _MOST_DIGITS)}g"
