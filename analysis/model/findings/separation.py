"""The finding of a separated fit, in the user's words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.design.matrix.blocks import Block
from analysis.families.base import MeanKind
from analysis.families.links import FAR, EffectScale
from analysis.findings import Finding
from analysis.messages import counted, listing
from analysis.model.model import Model
from analysis.model.totals import tally_cells
from analysis.rows.rows import Rows

_MOST_CAUSES = 5


def _term_variables(model: Model, term: tuple[str, ...]) -> tuple[str, ...]:
    variables = model.design.variables.values()
    return tuple(each.name for each in variables if each.listed and set(each.factors) & set(term))


def pure_cells(model: Model, terms: list[tuple[str, ...]]) -> Iterator[tuple[dict[str, Any], str]]:
    """The levels, or combinations of levels, in which an outcome never or always occurs; and which of the two."""
    variables, seen = model.design.variables, list[dict[str, Any]]()
    for names in dict.fromkeys(_term_variables(model, term) for term in sorted(terms, key=len)):
        if not names or not all(variables[name].levels for name in names):
            continue
        table = tally_cells(model.design, model.outcome, names)
        decisive = table[1:] if not model.family.is_ordinal else table[[1, -1]]
        none = (decisive < 1e-9) & (not model.family.is_ordinal)
        every = (decisive > table[0] - 1e-9) & (
            model.family.mean_kind is not MeanKind.COUNT and model.link.effect_scale is not EffectScale.LOG_MEAN
        )
        for place in np.argwhere((none | every).any(axis=0) & (table[0] > 0)):
            cell = {name: variables[name].levels[code] for name, code in zip(names, place)}
            if not any(earlier.items() <= cell.items() for earlier in seen):
                seen.append(cell)
                yield cell, _what_happens(model, table[(slice(None), *place)])


def _what_happens(model: Model, counts: Any) -> str:
    rows = counted(counts[0], "row")
    if not model.outcome.is_multiclass:
        return f"{'no' if counts[1] < 1e-9 else 'only'} events in {rows}"
    present = [level for level, size in zip(model.outcome.levels, counts[1:]) if size]
    absent = [level for level in model.outcome.levels if level not in present]
    return f"only {listing(present)} in {rows}" if len(present) == 1 else f"no {listing(absent, 3)} in {rows}"


def penalty_for(model: Model) -> str:
    """The penalty that this kind of fit allows, as the option to write."""
    no_firth = model.outcome.is_multiclass or model.family.is_bounded or model.options.weights
    return "a ridge penalty (ridge=)" if no_firth else 'penalty="firth"'


def _by_combination(model: Model, names: list[str]) -> str:
    likelihood, theta = model.problem.likelihood, model.theta[None]

    def certain(block: Block, rows: Rows) -> Any:
        return rows.subjects @ (np.abs(likelihood.linear_predictors(block, rows, theta)[:, 0]) > FAR / 2).any(axis=0)

    verb, rest = "predict", "the outcome perfectly"
    if model.outcome.is_multiclass:
        verb, rest = "rule", "out at least one outcome"
    elif model.link.effect_scale is EffectScale.LOG_MEAN:
        verb, rest = "rule", "out any event"
    verb, count = f"together {verb}" if len(names) > 1 else f"{verb}s", model.problem.matrix.total(certain)
    return f"{listing(names, quote=False)} {verb} {rest} in {count:,.0f} of {model.nobs:,} rows"


def separation_finding(model: Model) -> Iterator[Finding]:
    if model.maximum.separation is None:
        return
    coding, finite = model.design.coding, np.isfinite(model.coefficients.values)
    diverges = ~finite & model.in_basis
    columns = model.places[diverges] % len(coding.names)
    terms = [term for term, place in coding.terms.items() if ((columns >= place.start) & (columns < place.stop)).any()]
    names = list(dict.fromkeys(name for term in terms for name in _term_variables(model, term)))
    cells = list(pure_cells(model, terms))
    causes = [
        f"{' with '.join(f'{name} = {listing([level])}' for name, level in cell.items())} has {what}"
        for cell, what in cells[:_MOST_CAUSES]
    ]
    causes += [f"and so on for {counted(len(cells) - _MOST_CAUSES, 'more group')}"] if len(cells) > _MOST_CAUSES else []
    if not cells or set(names) - {name for cell, _ in cells for name in cell}:
        causes.append(_by_combination(model, names))
    labels = [model.label_texts[place] for place in np.flatnonzero(diverges)]
    effect = "So no coefficient has a finite estimate"
    if finite.any():
        effect = (
            f"So {counted(len(labels), 'coefficient')} {'have' if len(labels) > 1 else 'has'} no finite estimate, and "
            f"ratios that involve {'them' if len(labels) > 1 else 'it'} are not estimable; the other estimates stand"
        )
    remedy = "Merge such levels with others" if cells else "Use fewer predictors"
    yield Finding(
        "separation",
        "warning",
        f"The data are separated: {'; '.join(causes)}. {effect}. {remedy}, remove a predictor that restates the "
        f"outcome, or refit with {penalty_for(model)}.",
        tuple(labels),
    )
