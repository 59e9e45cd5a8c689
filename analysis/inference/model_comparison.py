"""Several fits set against each other: a test between two, their fit statistics, their estimates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import AnalysisError, warn
from analysis.inference.constraints import flat_names
from analysis.inference.linear_combinations import coefficients
from analysis.inference.nested_tests import likelihood_ratio, method_of, one_test, restriction, tester
from analysis.inference.same_rows import same_offset, same_rows, transplant
from analysis.inference.statistics import fit_statistics
from analysis.model.model import Model
from analysis.model.public import Fit
from analysis.model.question import model_of
from analysis.model.requirements import LIKELIHOOD_TESTS
from analysis.rows.threads import computing


def _kind(model: Model) -> str:
    penalty = " and Firth's penalty" if model.options.firth else ""
    return f"{model.family.name} with the {model.link.name} link{penalty}"


def _same_direction(smaller: Model, larger: Model) -> bool:
    """Whether the order of the outcomes is the same, as far as the likelihood depends on it."""
    first, second = smaller.outcome.levels, larger.outcome.levels
    symmetric = smaller.link.is_symmetric and not smaller.options.offset
    return bool(smaller.equations) or first == second or (symmetric and first == second[::-1])


def lr_test(smaller: Fit, larger: Fit) -> pd.Series:
    """Whether the larger of two nested models fits better, by the likelihood ratio.

    The result holds `statistic, df, p_value`. The statistic is twice the gain in log-likelihood, and chi-squared.
    For gaussian fits the test takes its exact form, F, and adds `df_resid`. Under Firth's penalty both models take
    the larger one's penalty, as in R's logistf. `attrs["test"]` says which.

    Both must be fitted to the very same rows. Nesting is judged by the space that the columns span, not by their
    names: `dose` is nested in `C(dose)`, and a coarse grouping in a finer one.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> lr_test(fit("ill ~ 1", table, counts="n"), fit("ill ~ smoke", table, counts="n")).round(2).to_dict()
    {'statistic': 17.26, 'df': 1.0, 'p_value': 0.0}
    """
    return _lr_test(model_of(smaller, "lr_test"), model_of(larger, "lr_test"))


def _lr_test(smaller: Model, larger: Model) -> pd.Series:
    LIKELIHOOD_TESTS.check(smaller)
    LIKELIHOOD_TESTS.check(larger)
    with computing():
        pairs = same_rows(smaller, larger, ("The smaller model", "the larger"))
        if _kind(smaller) != _kind(larger):
            raise AnalysisError(
                f"The models are not nested: one is {_kind(smaller)}, the other {_kind(larger)}. "
                "Fit both alike, or use compare_models."
            )
        if not same_offset(pairs) or not _same_direction(smaller, larger):
            raise AnalysisError("The models are not nested. Give both the same offset=, event= and order=.")
        design = transplant(smaller.design, larger.design, pairs)
        df = larger.problem.size - smaller.problem.size
        if df < 0 or restriction(larger, design) is None:
            raise AnalysisError(
                f"{smaller.formula!r} is not nested in {larger.formula!r}: it has columns that those of the second do "
                "not span. Give the smaller model first; for models that are not nested, use compare_models."
            )
        if df == 0:
            raise AnalysisError(
                f"{smaller.formula!r} and {larger.formula!r} are the same model, since their columns span the same "
                "space, so there is nothing to test. Add a term to the second."
            )
        if method_of(larger) != "likelihood ratio":
            return one_test(larger, tester(larger)(design, larger.design))
        high, low = (each.source.solution.value if each.maximum.converged else np.nan for each in (larger, smaller))
        return one_test(larger, likelihood_ratio(high, low, df))


def _named(models: Mapping[Any, Fit] | Sequence[Fit], question: str) -> dict[Any, Model]:
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise AnalysisError(f'{question} takes models by name, as in {question}({{"crude": one, "adjusted": other}}).')
    if isinstance(models, Mapping):
        return {name: model_of(model, question) for name, model in models.items()}
    listed = [model_of(model, question) for model in models]
    formulas = [model.formula for model in listed]
    return dict(zip(formulas if len(set(formulas)) == len(listed) else range(1, len(listed) + 1), listed))


def compare_models(models: Mapping[Any, Fit] | Sequence[Fit]) -> pd.DataFrame:
    """The `fit_statistics` of several models of the same rows and outcome, which need not be nested.

    `models` maps names to fits; in a list they are named by their formulas. The index is `model`. The last column,
    `delta_aic`, is each AIC less the lowest.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> models = {"none": fit("ill ~ 1", table, counts="n"), "smoke": fit("ill ~ smoke", table, counts="n")}
    >>> compare_models(models)["delta_aic"].round(1).to_dict()
    {'none': 15.3, 'smoke': 0.0}
    """
    named = _named(models, "compare_models")
    (name, first), *others = named.items()
    with computing():
        for other_name, other in others:
            same_rows(first, other, (f"Model {name!r}", f"model {other_name!r}"))
    index = pd.Index(list(named), name="model", tupleize_cols=False)
    table = pd.DataFrame([fit_statistics(model).to_dict() for model in named.values()], index)
    table["delta_aic"] = table["aic"] - table["aic"].min()
    if len({model.family.is_least_squares for model in named.values()}) > 1:
        table["delta_aic"] = np.nan
        warn(
            "A gaussian likelihood is a density and the others are probabilities, so llf, aic and bic cannot be "
            "compared between them. Compare these models by their predictions."
        )
    return table


def _cell(estimate: float, low: float, high: float, *, null: float, ratio: bool) -> str:
    """An estimate and its limits, with enough decimals to show how far apart the limits are.

    >>> _cell(3.0119, 1.4532, 6.2301, null=1, ratio=True), _cell(-0.0163, -0.0297, -0.0028, null=0, ratio=False)
    ('3.01 (1.45 to 6.23)', '-0.016 (-0.030 to -0.003)')
    """
    if not math.isfinite(estimate) or (ratio and estimate == 0):
        return "not estimable"
    bounded = math.isfinite(high - low) and high > low
    width = min(high - low, low if ratio and low > 0 else math.inf) if bounded else abs(estimate - null) or 1
    decimals = max(1 - math.floor(math.log10(width)), 2 if width < 10 else 0)
    size = max(abs(estimate), abs(low), abs(high)) if bounded else abs(estimate)
    form = f"z,.{decimals}f" if decimals <= 6 and size < 1e9 else "z.3g"
    return f"{estimate:{form}} ({low:{form}} to {high:{form}})" if bounded else f"{estimate:{form}}"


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
    named = _named(models, "compare_estimates")
    footer = {
        "nobs": ("Observations", ",.0f"),
        "events": ("Events", ",.0f"),
        "r2": ("R²", ".3f"),
        "aic": ("AIC", ",.1f"),
    }
    numbers, cells, facts = {}, [], []
    for name, model in named.items():
        table = coefficients(model, exponentiate, interval, level)[["estimate", "conf_low", "conf_high"]]
        numbers[name] = rows = dict(zip(flat_names(model), table.to_numpy().tolist()))
        cells.append({term: _cell(*row, null=float(exponentiate), ratio=exponentiate) for term, row in rows.items()})
        found = fit_statistics(model).dropna()
        facts.append({label: format(found[key], form) for key, (label, form) in footer.items() if key in found})
    terms = list(dict.fromkeys(term for each in cells for term in each))
    labels = [label for label, _ in footer.values() if any(label in each for each in facts)]
    body = [[each.get(row, "") for each in part] for part, rows in ((cells, terms), (facts, labels)) for row in rows]
    columns = pd.Index(list(named), name="model", tupleize_cols=False)
    result = pd.DataFrame(body, pd.Index([*terms, *labels], name="term"), columns)
    result.attrs["numbers"] = numbers
    return result
