"""The dummy trap: what the data leave undetermined when columns repeat each other, and what they still settle."""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.inference.constraints import of_coefficients, read_constraints
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.model.public import Fit
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, MATCHED, MIXED

_ROUNDING = NEGLIGIBLE / 10  # an entry of a null direction, times the size of its column, that is taken for zero


def _directions(model: Model) -> Array:
    """The null directions, a row each, in the order of `params`."""
    rank = model.rank
    null = np.where(np.abs(rank.null) * rank.scale > _ROUNDING, rank.null, 0)
    first_entries = null[np.arange(len(null)), (null != 0).argmax(axis=1)]
    directions = model.family.parameters.null_directions(null / first_entries[:, None])
    return directions[:, model.places] * model.signs + 0.0  # Adding zero turns −0 into 0.


@question(serves=ALSO_CORRECTED + MATCHED + MIXED)
def null_space(model: Model) -> pd.DataFrame:
    """The directions in which the coefficients can move without changing any fitted value.

    The index is that of `params`. There is a column for each aliased coefficient, named after it and scaled so that
    its first entry is 1, and none if nothing is aliased. A combination of coefficients is estimable exactly when it
    is orthogonal to every column; `is_estimable` checks that.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"a": [1, 1, 0, 0], "b": [0, 0, 1, 1], "y": [1, 3, 6, 8]})
    >>> null_space(fit("y ~ a + b", data))["b"].round(6).to_dict()
    {'Intercept': 1.0, 'a': -1.0, 'b': -1.0}
    """
    names = [model.design.coding.names[column] for column in model.rank.aliased]
    columns = pd.Index(names, name="aliased")
    if model.equations:
        columns = labelled([(outcome, name) for outcome in model.equations for name in names], ["outcome", "aliased"])
    elif model.family.parameters.own_columns:
        columns = model.labels[~model.in_basis].rename("aliased")
    return pd.DataFrame(_directions(model).T, model.labels.copy(), columns)


@question(serves=ALSO_CORRECTED + MATCHED + MIXED)
def minimum_norm(model: Model) -> pd.Series:
    """Of all the coefficients that give the fitted values, those with the least sum of squares.

    This is the solution that a pseudo-inverse gives, and that statsmodels prints for an aliased design. It is a
    convention: only the estimable combinations of these numbers mean anything. Without aliasing it is `params`.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"a": [1, 1, 0, 0], "b": [0, 0, 1, 1], "y": [1, 3, 6, 8]})
    >>> minimum_norm(fit("y ~ a + b", data)).round(6).to_dict()
    {'Intercept': 3.0, 'a': -1.0, 'b': 4.0}
    """
    directions = _directions(model)
    result = Fit(model).params
    tied = np.flatnonzero(directions.any(axis=0))
    if len(tied):
        # Project the tied coefficients on the orthogonal complement of the null directions.
        axes = np.linalg.qr(directions[:, tied].T).Q
        projection = np.zeros((len(tied), len(result)))
        projection[:, tied] = np.eye(len(tied)) - axes @ axes.T
        result.iloc[tied] = model.linear(of_coefficients(model, projection), as_coded=True).values
    return result


@question(serves=ALSO_CORRECTED + MATCHED + MIXED)
def is_estimable(model: Model, expressions: str | list[str] | None = None) -> pd.Series:
    """Whether the data give each combination of coefficients one finite value, despite aliasing and separation.

    `expressions` are as in `contrast`, whose index the result has. Left out, each coefficient is checked alone.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"a": [1, 1, 0, 0], "b": [0, 0, 1, 1], "y": [1, 3, 6, 8]})
    >>> is_estimable(fit("y ~ a + b", data), ["a", "Intercept + a", "b - a"]).to_dict()
    {'a': False, 'Intercept + a': True, 'b - a': True}
    """
    if expressions is None:
        functions = of_coefficients(model, np.eye(len(model.labels)))
        index = model.labels.copy()
    else:
        constraints = read_constraints(model, expressions)
        functions = constraints.functions
        index = constraints.index
    return pd.Series(np.isfinite(model.linear(functions).values), index, name="estimable")
