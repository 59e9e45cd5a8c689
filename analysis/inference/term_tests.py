"""Type II tests: each term, given all the others that do not contain it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from analysis.design.formula.parser import Term, term_name
from analysis.design.model_design import Design
from analysis.errors import AnalysisError, suggestion
from analysis.inference.constraints import respelt
from analysis.inference.nested_tests import Test, one_test, table_of_tests, tester
from analysis.messages import listing
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.progress import progress


def ingredients(design: Design, term: Term) -> frozenset[tuple[str, bool]]:
    """What a term is made of, apart from coding: each factor's name, and whether it is categorical."""
    return frozenset((design.factors[code].name, design.factors[code].is_categorical) for code in term)


def _chosen(design: Design, names: str | Sequence[str | Term] | None) -> list[Term]:
    terms = {term_name(term): term for term in design.coding.terms if term}
    if names is None:
        return list(terms.values())
    known = {":".join(design.factors[code].name for code in term): term for term in terms.values()} | terms
    given = names if isinstance(names, list | tuple | pd.Index) else [names]
    spelt: list[Any] = [term_name(name) if isinstance(name, tuple) else name for name in given]
    spelt = [respelt(design, name) if isinstance(name, str) and name not in known else name for name in spelt]
    for name in spelt:
        if not isinstance(name, str) or name not in known:
            held = f"Its terms are {listing(terms, 20)}." if terms else "It has no predictors."
            raise AnalysisError(f"{name!r} is not a term of the model.{suggestion(name, known)} {held}")
    return list(dict.fromkeys(known[name] for name in spelt))


def _type_two(model: Model, groups: list[list[Term]]) -> list[Test]:
    """Test each group of terms in the model without the terms that contain one of them."""
    design, test = model.design, tester(model)
    parts = {term: ingredients(design, term) for term in design.coding.terms}

    @cache
    def without(dropped: frozenset[Term]) -> Design:
        return design.without_terms(dropped) if dropped else design

    tests = []
    for group in progress(groups, "Testing terms"):
        dropped = frozenset(other for term in group for other in parts if parts[term] < parts[other]).union(group)
        tests.append(test(without(dropped), without(dropped.difference(group))))
    return tests


@question()
def anova(model: FittedModel, terms: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Whether each term matters: type II tests, which do not depend on the coding or the order of the terms.

    A term is added to the model of all the terms that do not contain it, so a main effect is tested without its
    interactions. `terms` picks some, by patsy's names or by their variables (`"city"` for `C(city, Sum)`).

    The index is `term`, and the columns are `statistic, df, p_value`. `attrs["test"]` names the test:

    - "likelihood ratio", as a rule;
    - "F" for a gaussian fit, with `attrs["df_resid"]`;
    - "penalised likelihood ratio" under Firth's penalty, which stays that of the full model;
    - "Wald" with a robust covariance, weights, a ridge or one-vs-rest: F for a gaussian fit, otherwise chi-squared.

    The degrees of freedom are differences of rank, so they are right under nesting, empty cells and aliasing. A term
    that adds nothing has `df` 0 and no test. The results are those of `Anova` in R's package car.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "y": [1, 2, 4, 5, 9, 10]})
    >>> anova(fit("y ~ city", data)).loc["city"].round(3).to_dict()
    {'statistic': 65.333, 'df': 2.0, 'p_value': 0.003}
    """
    chosen = _chosen(model.design, terms)
    return table_of_tests(model, list(map(term_name, chosen)), _type_two(model, [[term] for term in chosen]))


@question()
def joint_test(model: FittedModel, terms: str | Sequence[str | Term]) -> pd.Series:
    """Whether several terms matter, taken together: a variable with all its interactions, or a block of predictors.

    `terms` are named as in `anova`, whose method this shares (`attrs["test"]`). Other terms that contain one of them
    are left out of both models. The result holds `statistic, df, p_value`; F adds `df_resid`.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "x": [0, 1, 0, 1, 0, 1], "y": [1, 2, 4, 6, 9, 10]})
    >>> joint_test(fit("y ~ city + x", data), ["city", "x"])[["df", "df_resid"]].tolist()
    [3.0, 2.0]
    """
    if not (chosen := _chosen(model.design, terms)):
        raise AnalysisError('joint_test needs at least one term, as in joint_test(model, ["age", "sex"]).')
    return one_test(model, _type_two(model, [chosen])[0])
