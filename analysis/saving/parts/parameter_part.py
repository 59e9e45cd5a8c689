"""What each parameter multiplies: the `linear_predictors`, and the `columns` of the design that repeat others."""

from dataclasses import replace

import numpy as np

from analysis import limits
from analysis.arrays import Array
from analysis.design.matrix.layout import Matrix, lay_out
from analysis.design.matrix.rank import Rank
from analysis.design.model_design import Design
from analysis.engines.coordinates import PredictorColumns, coordinates_of
from analysis.engines.problem import Problem, Target
from analysis.saving.json_values import Field, Json, write_array


def write_parameters(problem: Problem) -> dict[str, Json]:
    rank = problem.rank
    aliased = [
        {"column": int(column), "null_direction": write_array(row)} for column, row in zip(rank.aliased, rank.null)
    ]
    return {
        "columns": {"sizes": write_array(rank.scale), "aliased": aliased},
        "linear_predictors": [_write_predictor(problem, k) for k in range(problem.family.n_predictors)],
        "constant": None if problem.constant is None else write_array(problem.constant),
    }


def _write_predictor(problem: Problem, k: int) -> Json:
    layout = problem.matrix.layout
    slot = problem.likelihood.slots[k]
    columns = (problem.basis.places[slot] - k * layout.columns).tolist()
    replaced = []
    for column, in_block in zip(columns, problem.likelihood.columns[k]):
        if in_block >= layout.columns:
            assert layout.orthogonalised_columns is not None
            combination = layout.orthogonalised_columns[in_block - layout.columns]
            replaced.append({"column": column, "by": write_array(combination)})
    return {"columns": columns, "replaced": replaced, "sizes": write_array(problem.scale[slot])}


def read_problem(file: Field, design: Design, target: Target) -> Problem:
    """The coordinates θ of a fit, over a matrix without rows."""
    family = target.family
    width = len(design.coding.names)
    stored = file["linear_predictors"].exactly(family.n_predictors)
    file["terms"].require(width * family.parameters.equations <= limits.PARAMETERS, "within the limit of parameters")
    shared: dict[bytes, Array] = {}
    predictors = [_read_predictor(each, width, shared) for each in stored]
    size = sum(len(predictor.used) for predictor in predictors)
    file["linear_predictors"].require(0 < size <= limits.PARAMETERS + len(stored), "within the limit of parameters")
    for threshold, predictor in zip(stored[family.parameters.equations :], predictors[family.parameters.equations :]):
        threshold["columns"].require(predictor.used[:1].tolist() == [0], "led by the intercept")

    likelihood, basis, added_columns = coordinates_of(family, predictors, width)
    layout = lay_out(design.coding.subterms)
    if len(added_columns):
        layout = replace(layout, orthogonalised_columns=added_columns)
    sizes = [each["sizes"].positive_numbers(len(predictor.used)) for each, predictor in zip(stored, predictors)]
    return Problem(
        matrix=Matrix(design.rows, layout, size=0),
        likelihood=likelihood,
        target=target,
        rank=_read_rank(file["columns"], width),
        basis=basis,
        scale=np.concatenate(sizes),
        start=np.zeros(size),
        constant=file["constant"].numbers(len(predictors[0].used)) if file["constant"].is_given else None,
        ridge_matrix=None,
        pilot=None,
    )


def _read_predictor(stored: Field, width: int, shared: dict[bytes, Array]) -> PredictorColumns:
    """Equal combinations of columns are `shared` between the predictors, so that each is computed once."""
    replaced = {}
    for each in stored["replaced"].items(width):
        combination = each["by"].numbers(width)
        replaced[each["column"].whole(0, width - 1)] = shared.setdefault(combination.tobytes(), combination)
    return PredictorColumns(stored["columns"].positions(width), replaced)


def _read_rank(stored: Field, width: int) -> Rank:
    entries = stored["aliased"].items(width)
    aliased = np.array([each["column"].whole(0, width - 1) for each in entries], np.intp)
    return Rank(
        kept=np.setdiff1d(np.arange(width), aliased),
        aliased=aliased,
        null=np.array([each["null_direction"].numbers(width) for each in entries]).reshape(-1, width),
        orthogonalised_columns={},
        gram=np.empty((0, 0)),
        scale=stored["sizes"].positive_numbers(width),
    )
