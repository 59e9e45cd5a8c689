"""The finding of a separated fit, in the user's words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.design.blocks import Block
from analysis.design.rows import Rows
from analysis.errors import listing
from analysis.findings import Finding
from analysis.model.fitted import Fit
from analysis.model.totals import tally_cells

_MOST_CAUSES = 5


def _term_variables(model: Fit, term: tuple[str, ...]) -> tuple[str, ...]:
    variables = model.design.variables.values()
    return tuple(each.name for each in variables if each.listed and set(each.factors) & set(term))


def pure_cells(model: Fit, terms: list[tuple[str, ...]]) -> Iterator[tuple[dict[str, Any], str]]:
    """The levels, or combinations of levels, in which an outcome never or always occurs; and which of the two."""
    variables, seen = model.design.variables, list[dict[str, Any]]()
    for names in dict.fromkeys(_term_variables(model, term) for term in sorted(terms, key=len)):
        if not names or not all(variables[name].levels for name in names):
            continue
        table = tally_cells(model.design, model.outcome, names)
        counted = table[1:] if model.family != "ordinal" else table[[1, -1]]
        none = (counted < 1e-9) & (model.family != "ordinal")
        every = (counted > table[0] - 1e-9) & (model.family != "poisson" and model.link != "log")
        for place in np.argwhere((none | every).any(axis=0) & (table[0] > 0)):
            cell = {name: variables[name].levels[code] for name, code in zip(names, place)}
            if not any(earlier.items() <= cell.items() for earlier in seen):
                seen.append(cell)
                yield cell, _what_happens(model, table[(slice(None), *place)])


def _what_happens(model: Fit, counts: Any) -> str:
    rows = f"{counts[0]:,.0f} row{'s' * bool(counts[0] != 1)}"
    if not model.outcome.several:
        return f"{'no' if counts[1] < 1e-9 else 'only'} events in {rows}"
    present = [level for level, size in zip(model.outcome.levels, counts[1:]) if size]
    absent = [level for level in model.outcome.levels if level not in present]
    return f"only {listing(present)} in {rows}" if len(present) == 1 else f"no {listing(absent, 3)} in {rows}"


def separation_finding(model: Fit) -> Iterator[Finding]:
    if model.solution.cone is None:
        return
    coding, kernel, theta = model.design.coding, model.problem.kernel, model.solution.theta[None]
    diverges = ~np.isfinite(model.coefficient_arrays[0]) & np.isin(model.places, model.problem.basis.places)
    columns = model.places[diverges] % len(coding.names)
    terms = [term for term, place in coding.terms.items() if ((columns >= place.start) & (columns < place.stop)).any()]
    names = list(dict.fromkeys(name for term in terms for name in _term_variables(model, term)))
    cells = list(pure_cells(model, terms))
    causes = [
        f"{' with '.join(f'{name} = {listing([level])}' for name, level in cell.items())} has {what}"
        for cell, what in cells[:_MOST_CAUSES]
    ]
    causes += [f"{len(cells) - _MOST_CAUSES:,} more groups are like these"] if len(cells) > _MOST_CAUSES else []
    if not cells or set(names) - {name for cell, _ in cells for name in cell}:

        def certain(block: Block, rows: Rows) -> Any:
            return rows.subjects @ (np.abs(kernel.predictors(block, rows, theta)[:, 0]) > 400).any(axis=0)

        verb = "together rule" if len(names) > 1 else "rules"
        count = model.problem.matrix.total(certain)
        causes.append(f"{listing(names, quote=False)} {verb} out an outcome in {count:,.0f} of {model.nobs:,} rows")
    labels = [label if isinstance(label, str) else f"{label[0]}: {label[1]}" for label in model.labels[diverges]]
    firth = not model.outcome.several and not (model.family == "binomial" and model.link == "log")
    penalty = 'penalty="firth"' if firth and not model.options.weights else "a ridge="
    yield Finding(
        "separation",
        "warning",
        f"The data are separated: {'; '.join(causes)}. So {len(labels):,} "
        f"coefficient{'s have' if len(labels) > 1 else ' has'} no finite estimate, and ratios that involve "
        f"{'them' if len(labels) > 1 else 'it'} are not estimable; the other estimates stand. Merge sparse levels, "
        f"remove a predictor that restates the outcome, or refit with {penalty}.",
        tuple(labels),
    )
