"""A smaller design as a subspace of a fit's coordinates θ.

The subspace is described by its restriction: independent rows L such that Lθ = 0 exactly where the linear predictor
can be formed from the smaller design's columns. A Wald test needs nothing else of that design.
"""

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.layout import Matrix
from analysis.design.model_design import Design
from analysis.engines.coordinates import rank_of
from analysis.model.model import Model
from analysis.model.refitting import kept_columns


def restriction(model: Model, design: Design) -> Array | None:
    """The rows L of a design on the model's rows, or None if it is not nested in the model."""
    problem = model.problem
    if design is model.design:
        return np.empty((0, problem.size))
    width = len(model.design.coding.names)
    columns = kept_columns(model, design)
    if columns is not None:
        dropped = np.flatnonzero(~np.isin(problem.basis.places % width, columns))
        return _unit_vectors(dropped, problem.size)

    combinations = _spanning_combinations(model, design)
    if combinations is None:
        return None
    if problem.target.ridge:  # Aliased columns keep their coefficients, so the null directions lie in every design.
        combinations = np.vstack([combinations, problem.rank.null])
    directions = model.family.parameters.directions(combinations)
    if model.family.is_ordinal:  # The intercept moves all thresholds together, and each is free besides.
        later_thresholds = width * np.arange(2, problem.family.n_predictors)
        directions = np.vstack([directions, _unit_vectors(later_thresholds, problem.basis.size)])
    # L is the orthogonal complement of those directions, taken among columns of unit size.
    axes = np.linalg.qr((problem.basis.contract(directions) * problem.scale).T, mode="complete").Q
    return axes[:, len(directions) :].T * problem.scale


def _unit_vectors(places: Array, size: int) -> Array:
    return (places[:, None] == np.arange(size)).astype(float)


def _spanning_combinations(model: Model, design: Design) -> Array | None:
    """Independent combinations of the model's columns that span the design's, or None if there are none that do."""
    model_width = len(model.design.coding.names)
    design_width = len(design.coding.names)
    if design_width == 0:
        return np.empty((0, model_width))
    layout = model.problem.target.lay_out(model.design.coding.subterms + design.coding.subterms)
    side_by_side = Matrix(design.distinct, layout, design.distinct_size)
    joint_rank = rank_of(side_by_side)
    if (joint_rank.kept >= model_width).any():
        return None
    # Each of the design's columns is aliased, and its null direction writes it in the model's columns.
    null = joint_rank.null[-design_width:]
    combinations = -null[:, :model_width] / null[:, model_width:].diagonal()[:, None]
    own_rank = rank_of(side_by_side, np.arange(model_width, model_width + design_width))
    independent = []
    for column in own_rank.kept:
        if column in own_rank.orthogonalised_columns:
            independent.append(own_rank.orthogonalised_columns[column] @ combinations)
        else:
            independent.append(combinations[column])
    return np.reshape(independent, (-1, model_width))
