"""Generalised variance inflation factors (Fox and Monette, 1992).

With V the covariance of the slopes and S its inverse, a term's factor is det(Vₜₜ)·det(Sₜₜ): the volume of its
confidence region, squared, against that with the other terms uncorrelated with it.
"""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.formula.parser import term_name
from analysis.engines.cholesky import invert
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_PREVALENCE_CORRECTED


@question(serves=ALSO_PREVALENCE_CORRECTED)
def collinearity(model: Model) -> pd.DataFrame:
    """How much each term's variance is inflated by its correlation with the other terms, as R's `car::vif`.

    The index is `term`. `gvif` is the generalised variance inflation factor, 1 at best, and `df` the term's columns.
    `se_inflation`, which is gvif^(1/(2·df)), compares terms of any size: it is how many times wider the limits are.

    The model's own information is used, without a penalty or sandwich. Where that does not describe the columns
    (multinomial, one-vs-rest, ridge, separation, a boundary) they are weighted as the rows are. Aliased columns are
    left out, and a term that has no other is NaN.

    >>> import analysis
    >>> table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 1, 2], "y": [1.0, 3, 2, 5]})
    >>> collinearity(analysis.fit("y ~ a + b", table))["gvif"].round(2).to_dict()
    {'a': 2.0, 'b': 2.0}
    """
    rank, terms = model.problem.rank, model.design.coding.terms
    columns = rank.kept[int(() in terms) :]
    information = _slope_information(model)
    covariance = invert(information)
    if rank.orthogonalised_columns:  # back from those to the columns as coded
        change = np.array([rank.orthogonalised_columns.get(j, np.eye(1, len(rank.scale), j)[0]) for j in columns])[
            :, columns
        ]
        back = np.linalg.inv(change)
        covariance, information = change.T @ covariance @ change, back @ information @ back.T
    rows = {}
    for term, place in terms.items():
        own = np.flatnonzero((columns >= place.start) & (columns < place.stop))
        volume = sum(np.linalg.slogdet(each[np.ix_(own, own)])[1] for each in (covariance, information))
        volume = max(volume, 0.0) if len(own) else np.nan
        if term:
            rows[term_name(term)] = np.exp(volume), len(own), np.exp(volume / max(2 * len(own), 1))
    gvif, df, inflation = np.array(list(rows.values())).reshape(-1, 3).T
    index = pd.Index(list(rows), name="term")
    return pd.DataFrame({"gvif": gvif, "df": df.astype(int), "se_inflation": inflation}, index)


def _slope_information(model: Model) -> Array:
    """The information on the kept columns, with the intercept or the thresholds taken out."""
    problem, solution, first = model.problem, model.source.solution, int(() in model.design.coding.terms)
    kept = problem.rank.kept
    special = model.options.ridge or not solution.maximum.is_ordinary
    if not special and model.family.is_ordinal:
        return invert(solution.inverse[: len(kept) - 1, : len(kept) - 1])
    if not special and not model.outcome.is_multiclass:
        return invert(solution.inverse[first:, first:])
    used = problem.likelihood.columns[0]
    used = np.append(0, used) if model.family.is_ordinal else used
    used = used[kept] if model.options.ridge else used
    gram = problem.matrix.gram(lambda rows: rows.weight * 1)[np.ix_(used, used)]
    return gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0] if first else gram
