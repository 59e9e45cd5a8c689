"""From columns and a family to a `Problem`: the rank, the coordinates, the ridge and a start."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Layout, Matrix, matrix_of
from analysis.design.matrix.rank import Rank, find_rank, is_sound
from analysis.engines.likelihood import BlockLikelihood
from analysis.engines.newton import direction
from analysis.engines.problem import Basis, Problem, Target
from analysis.families.base import Family
from analysis.families.links import EffectScale
from analysis.rows.rows import Rows
from analysis.rows.table import Local, Table

LARGEST_SQUARE = 1e150  # a sum of squares beyond this, or below its reciprocal, leaves no room for further products
_PILOT_ROWS = 16_384
_PILOT_ROWS_PER_COLUMN = 100


def _measure(matrix: Matrix, among: Array | None = None) -> Callable[[Array], tuple[Array, Array]]:
    def measure(directions: Array) -> tuple[Array, Array]:
        full = directions if among is None else directions @ np.eye(matrix.layout.width)[among]

        def sums(block: Block, rows: Rows) -> tuple[Array, Array]:
            values = block.dot(full)
            return block.tdot(values), values @ values.T

        cross, inner = matrix.total(sums)
        return (cross if among is None else cross[:, among]), inner

    return measure


class OutOfScale(ArithmeticError):
    """The column at position `args[0]` is too large or too small to be squared."""


def _check_magnitudes(matrix: Matrix, squares: Array) -> None:
    if not (squares < LARGEST_SQUARE).all():  # an overflow spreads NaN among the columns, so measure each alone
        raise OutOfScale(int(_sizes(matrix, np.arange(len(squares))).argmax()))
    small = np.flatnonzero(squares < 1 / LARGEST_SQUARE)
    if len(small) and matrix.total(lambda block, rows: block.dot((squares < 1 / LARGEST_SQUARE)[None] * 1.0).any()):
        raise OutOfScale(int(small[_sizes(matrix, small).argmax()]))


def _sizes(matrix: Matrix, columns: Array) -> Array:
    """The sum of the absolute values in each of these columns."""
    units = [np.eye(1, matrix.layout.width, j) for j in columns.tolist()]
    return matrix.total(lambda block, rows: np.array([np.abs(block.dot(unit)).sum() for unit in units]))


def rank_of(matrix: Matrix, among: Array | None = None) -> Rank:
    """The rank of all the columns, or of those `among`."""
    gram = matrix.gram(lambda rows: np.ones(len(rows)))
    _check_magnitudes(matrix, gram.diagonal())
    return find_rank(gram if among is None else gram[np.ix_(among, among)], matrix.size, _measure(matrix, among))


def _pilot(matrix: Matrix) -> tuple[Matrix, Rank] | None:
    """Every k-th row of a large table, if that alone shows the columns to be sound."""
    step = matrix.size // max(_PILOT_ROWS, _PILOT_ROWS_PER_COLUMN * matrix.layout.columns) | 1
    if step < 5 or not isinstance(matrix.table, Local):
        return None
    table = matrix.table.map(lambda part: part[::step])
    pilot = Matrix(table, matrix.layout, sum(table.gather(len)), matrix.depth)
    gram = pilot.gram(lambda rows: np.ones(len(rows)))
    return (pilot, find_rank(gram, pilot.size, None)) if is_sound(gram) else None


def build_problem(
    table: Table,
    size: int,
    layout: Layout,
    target: Target,
    *,
    intercept: bool,
    rank: Rank | None = None,
    varying: Array | None = None,
) -> Problem:
    """Find the coordinates and a start. The intercept, if any, is the first column.

    `rank` spares the search where it is known. `varying` are columns whose ordinal slopes may differ by threshold.
    """
    family, width = target.family, layout.columns
    matrix = matrix_of(table, layout, size, 2 * len(family.pairs))
    pilot = None
    if rank is None:
        pilot, rank = _pilot(matrix) or (None, rank_of(matrix))
    used = np.arange(width) if target.ridge else rank.kept
    uses = [(used, rank.orthogonalised_columns)] * family.n_predictors
    if family.is_ordinal:
        later = used[:1], {}  # type: ignore[var-annotated]
        if varying is not None:
            among = np.union1d([0], varying)
            own = rank_of(matrix, among)
            later = (
                among[own.kept],
                {
                    int(among[j]): direction @ np.eye(width)[among]
                    for j, direction in own.orthogonalised_columns.items()
                },
            )
        uses = [(used[1:], rank.orthogonalised_columns), (used[:1], {}), *[later] * (family.parameters.thresholds - 1)]
    likelihood, basis, orthogonalised_columns = _coordinates(family, uses, width)
    sizes = rank.scale
    if len(orthogonalised_columns):
        sizes = np.append(sizes, np.sqrt(_measure(matrix)(orthogonalised_columns)[1].diagonal() / size))
        matrix = replace(matrix, layout=replace(matrix.layout, orthogonalised_columns=orthogonalised_columns))
    penalty = None
    if target.ridge:
        rows = basis.expand(np.eye(likelihood.size)) * np.tile(np.arange(width) >= intercept, family.n_predictors)
        penalty = target.ridge * rows @ rows.T
    problem = Problem(
        matrix, likelihood, target, rank, basis, sizes[np.concatenate(likelihood.columns)], used, None, penalty, pilot
    )
    return _with_start(problem, intercept)


def _coordinates(
    family: Family, uses: list[tuple[Array, dict[int, Array]]], width: int
) -> tuple[BlockLikelihood, Basis, Array]:
    """The likelihood and basis for each predictor's columns, and the orthogonalised ones that blocks must carry."""
    extra: dict[int, tuple[int, Array]] = {}
    columns: list[Array] = []
    orthogonalised, rows = [], []
    for k, (used, orthogonalised_columns) in enumerate(uses):
        own = used.copy()
        for j in np.flatnonzero(np.isin(used, list(orthogonalised_columns))) if orthogonalised_columns else ():
            direction = orthogonalised_columns[used[j]]
            own[j] = extra.setdefault(id(direction), (width + len(extra), direction))[0]
            row = np.zeros((len(uses), width))
            row[k] = direction
            if family.is_ordinal and k == 0:  # the slopes have no intercept: the thresholds absorb it
                row[:, 0] -= direction[0]
            orthogonalised.append(sum(len(each) for each in columns) + j)
            rows.append(row.ravel())
        columns.append(own)
    thresholds = frozenset(k for k in range(1, len(uses)) if family.is_ordinal and len(columns[k]) == 1)
    places = np.concatenate([k * width + used for k, (used, _) in enumerate(uses)])
    basis = Basis(len(uses) * width, places, np.array(orthogonalised, np.intp), np.array(rows))
    likelihood = BlockLikelihood(family, tuple(columns), width + len(extra), thresholds)
    return likelihood, basis, np.array([direction for _, direction in extra.values()])


def _with_start(problem: Problem, intercept: bool) -> Problem:
    """Start as near as the columns allow to the model that predicts the mean for everyone."""
    likelihood, matrix, family = problem.likelihood, problem.matrix, problem.family
    level = np.array(family.null_predictors(problem.target.means), dtype=float)
    if any(matrix.table.gather(lambda part: part.offset is not None)):
        logged = family.link.effect_scale is EffectScale.LOG_MEAN
        top = max(matrix.table.gather(lambda part: part.offset.max(initial=-np.inf))) if logged else 0.0

        def offsets(rows: Rows) -> tuple[Array, float]:
            assert rows.offset is not None
            return rows.weight @ (np.exp(rows.offset - top) if logged else rows.offset), rows.weight.sum()

        total, weight = matrix.table.total(offsets)
        level[0] -= top + np.log(total / weight) if logged else total / weight
    ones: Array = np.eye(1, likelihood.width)[0] * intercept
    spanned = intercept
    if not intercept:
        used = likelihood.columns[0]
        gram = matrix.gram(lambda rows: np.ones(len(rows)))[np.ix_(used, used)]
        sums = matrix.total(lambda block, rows: block.tdot(np.ones((1, len(rows)))))
        ones[used] = direction(sums[:, used], gram[None])[0][0]
        spanned = matrix.total(lambda block, rows: ((block.dot(ones[None]) - 1) ** 2).sum()) < 1e-16 * matrix.size
    start = np.concatenate([each * ones[used] for each, used in zip(level, likelihood.columns)])
    return replace(problem, start=start, constant=ones[likelihood.columns[0]] if spanned else None)
