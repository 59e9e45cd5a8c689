"""Which columns repeat earlier ones, decided as accurately as by QR but at the cost of a Cholesky factor.

A Cholesky factor of XᵀX loses twice the digits that QR does, so it can only name suspects. The residual of each
suspect on the columns before it is then computed from the rows themselves. If it vanishes, the column is aliased. If
not, the residual replaces the column as a "blend" and the factor is taken again (the CholeskyQR2 idea). A timestamp
or a raw cubic in the calendar year thus becomes a well-conditioned column before any model is fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from analysis.arrays import Array

SUSPECT = 1e-6  # share of a column's sum of squares left by earlier ones; above it, results keep ten digits
ALIASED = 1e-12  # size of a residual, against that of the terms which cancel in it, that rounding can explain
NEGLIGIBLE = 1e-9  # component along a null direction of unit size that rounding can explain
_EMPTY_SCALE = 1e-6  # stands for the size of a column of zeros
_PANEL = 64
_ROUNDS = 8

# For directions U (a row each): U·XᵀX and (XUᵀ)ᵀ(XUᵀ), both computed from XUᵀ and not from XᵀX.
Measure = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Rank:
    """`kept` columns span X. `null` has a row for each of the `aliased`: X·null = 0, and it ends at that column.

    `orthogonalised_columns` maps a kept column to the combination that replaces it. `gram` belongs to the kept
    columns after that replacement, and `scale` is the root mean square of each original column.
    """

    kept: Array
    aliased: Array
    null: Array
    orthogonalised_columns: dict[int, Array]
    gram: Array
    scale: Array


def _ordered_cholesky(unit: Array) -> tuple[Array, Array]:
    """Factor a matrix of unit diagonal in order, passing over suspects: their columns of the factor are zero."""
    factor, failed = lapack.dpotrf(unit, lower=1)
    if not failed and (factor.diagonal() ** 2 > SUSPECT).all():
        return factor, np.ones(len(unit), bool)
    factor, sound = np.zeros_like(unit), np.zeros(len(unit), bool)
    for start in range(0, len(unit), _PANEL):
        stop = min(start + _PANEL, len(unit))
        panel = unit[start:, start:stop] - factor[start:, :start] @ factor[start:stop, :start].T
        for j in range(start, stop):
            column = panel[j - start :, j - start] - factor[j:, start:j] @ factor[j, start:j]
            if column[0] > SUSPECT:
                factor[j:, j], sound[j] = column / np.sqrt(column[0]), True
    return factor, sound


def is_sound(gram: Array) -> bool:
    """Whether no column is close to repeating earlier ones."""
    norm = np.sqrt(gram.diagonal())
    return bool((norm > 0).all() and _ordered_cholesky(gram / norm / norm[:, None])[1].all())


def find_rank(gram: Array, size: float, measure: Measure | None) -> Rank:
    """Analyse the columns of a matrix of `size` rows. Without `measure`, the caller knows the columns to be sound."""
    columns, norms = len(gram), np.sqrt(gram.diagonal())
    scale = np.where(norms > 0, norms / np.sqrt(size or 1), _EMPTY_SCALE)
    orthogonalised_columns: dict[int, Array] = {}
    null: dict[int, Array] = {j: np.eye(1, columns, j)[0] for j in np.flatnonzero(norms == 0).tolist()}
    current = gram
    for _ in range(_ROUNDS if measure and columns else 0):
        assert measure is not None
        live = np.array([j for j in range(columns) if j not in null], np.intp)
        inner = current[np.ix_(live, live)] if null else current
        norm = np.sqrt(inner.diagonal())
        factor, sound = _ordered_cholesky(inner / norm / norm[:, None]) if len(live) else (inner, live == 0)
        if sound.all():
            break
        lower = factor[np.ix_(sound, sound)]
        slopes = solve_triangular(lower, factor[np.ix_(~sound, sound)].T, lower=True, trans="T").T
        residuals = np.zeros((len(slopes), columns))
        residuals[:, live[sound]] = -slopes / norm[sound] * norm[~sound, None]
        residuals[np.arange(len(slopes)), live[~sound]] = 1
        residuals = _in_original_columns(residuals, orthogonalised_columns)
        vanish = _vanishing(residuals, norms, measure, live[sound], lower * norm[sound, None], orthogonalised_columns)
        for j, residual, zero in zip(live[~sound].tolist(), residuals, vanish):
            orthogonalised_columns.pop(j, None)
            (null if zero else orthogonalised_columns)[j] = residual
        if vanish.all():
            break
        current = _blended_gram(gram, orthogonalised_columns, measure)
    aliased = np.array(sorted(null), np.intp)
    kept = np.array([j for j in range(columns) if j not in null], np.intp)
    directions = np.array([null[j] for j in aliased]).reshape(len(aliased), columns)
    directions /= np.abs(directions) @ scale[:, None]
    directions[np.abs(directions) * scale < ALIASED] = 0
    return Rank(
        kept, aliased, directions, orthogonalised_columns, current[np.ix_(kept, kept)] if null else current, scale
    )


def _in_original_columns(directions: Array, orthogonalised_columns: dict[int, Array]) -> Array:
    if not orthogonalised_columns:
        return directions
    shares = directions[:, list(orthogonalised_columns)]
    directions[:, list(orthogonalised_columns)] = 0
    return directions + shares @ np.array(list(orthogonalised_columns.values()))


def _vanishing(
    residuals: Array,
    norms: Array,
    measure: Measure,
    sound: Array,
    lower: Array,
    orthogonalised_columns: dict[int, Array],
) -> Array:
    """Which residuals are zero. One random mixture of them usually shows that all are."""
    units = residuals / (np.abs(residuals) @ norms)[:, None]

    def vanish(directions: Array) -> Array:
        cross, inner = measure(directions)
        if orthogonalised_columns:
            cross[:, list(orthogonalised_columns)] = cross @ np.array(list(orthogonalised_columns.values())).T
        # The slopes carry the Cholesky factor's error, which lies among the sound columns and is taken out here.
        error = (solve_triangular(lower, cross[:, sound].T, lower=True) ** 2).sum(axis=0)
        return (inner.diagonal() < NEGLIGIBLE**2) & (inner.diagonal() - error < ALIASED**2)

    if len(units) > 1 and vanish(np.random.default_rng(0).uniform(0.5, 1, (1, len(units))) @ units)[0]:
        return np.ones(len(units), bool)
    return np.concatenate([vanish(units[start : start + _PANEL]) for start in range(0, len(units), _PANEL)])


def _blended_gram(gram: Array, orthogonalised_columns: dict[int, Array], measure: Measure) -> Array:
    places, result = list(orthogonalised_columns), gram.copy()
    cross, inner = measure(np.array(list(orthogonalised_columns.values())))
    result[places], result[:, places] = cross, cross.T
    result[np.ix_(places, places)] = inner
    return result


def dense_rank(x: Array) -> Rank:
    """The rank of a small explicit matrix, (rows, columns)."""

    def measure(directions: Array) -> tuple[Array, Array]:
        values = directions @ x.T
        return values @ x, values @ values.T

    return find_rank(x.T @ x, len(x), measure)
