"""Find 0/1 columns that are the dummies of one factor: no row has two of them, and chance cannot explain that."""

import math
from collections.abc import Sequence

import numpy as np

from analysis.arrays import Array
from analysis.design.model_design import Design
from analysis.design.variables import Variable
from analysis.rows.rows import Rows

_FALSE_ALARMS = 1e-3  # the chance that any two independent columns of a model are taken for dummies


def find_dummy_sets(design: Design, sampled: Rows) -> list[tuple[Variable, ...]]:
    """Each set of two or more such columns."""
    indicators = [each for each in design.variables.values() if each.levels == (0, 1) and not each.derived]
    if len(indicators) < 2:
        return []
    threshold = math.log(_FALSE_ALARMS / math.comb(len(indicators), 2))
    apart_in_sample = _count_together(indicators, sampled) == 0
    indicators = [variable for variable, is_apart in zip(indicators, apart_in_sample.any(axis=1)) if is_apart]
    if not indicators:
        return []

    together, subjects = design.distinct.total(lambda rows: (_count_together(indicators, rows), rows.subjects.sum()))
    sizes = together.diagonal()
    remaining = np.argsort(-sizes, kind="stable").tolist()
    sets = []
    while remaining:
        members = [remaining.pop(0)]
        for other in remaining:
            if not together[other, members].any():
                members.append(other)
        # A rare column may miss the others by chance, so each must be apart from all the rest more than chance allows.
        while len(members) > 1:
            rest = sizes[members[:-1]].sum()
            if _log_chance_apart(sizes[members[-1]], rest, subjects) < threshold:
                sets.append(tuple(indicators[member] for member in sorted(members)))
                remaining = [other for other in remaining if other not in members]
                break
            members.pop()
    return sets


def _count_together(indicators: Sequence[Variable], rows: Rows) -> Array:
    """The subjects who have both of each pair of indicators."""
    codes = np.array([variable.codes(rows) for variable in indicators], dtype=float)
    return np.dot(codes * rows.subjects, codes.T)


def _log_chance_apart(first: float, second: float, subjects: float) -> float:
    """Of two random sets of these sizes having no subject in common, by the hypergeometric distribution."""
    neither = max(subjects - first - second, 0)
    return (
        math.lgamma(subjects - first + 1)
        + math.lgamma(subjects - second + 1)
        - math.lgamma(subjects + 1)
        - math.lgamma(neither + 1)
    )
