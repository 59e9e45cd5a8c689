"""Which columns repeat earlier ones, decided as accurately as by QR but at the cost of a Cholesky factor.

A Cholesky factor of XᵀX loses twice the digits that QR does, so it can only name suspects. The residual of each
suspect on the columns before it is then computed from the rows themselves. If it vanishes, the column is aliased. If
not, the column is *orthogonalised*: the residual replaces it, and the factor is taken again (the CholeskyQR2 idea). A
timestamp or a raw cubic in the calendar year thus becomes a well-conditioned column before any model is fitted.

A residual is a combination of the columns, Xu, and is held as its *direction* u.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from analysis.arrays import Array

SUSPECT = 1e-6  # share of a column's sum of squares left by earlier ones; above it, results keep ten digits
ALIASED = 1e-12  # size of a residual, against that of the terms which cancel in it, that rounding can explain
NEGLIGIBLE = 1e-9  # component along a null direction of unit size that rounding can explain
_EMPTY_SCALE = 1e-6  # stands for the size of a column of zeros
_PANEL_COLUMNS = 64  # handled at a time: enough for BLAS to be fast, and few enough to need little memory
_MOST_ROUNDS = 8  # of orthogonalising; a further one is needed only where residuals nearly repeat each other

# A pass over the rows. For directions U (a row each) it gives U·XᵀX and U·XᵀX·Uᵀ, both from XUᵀ and not from XᵀX.
CrossProducts = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Rank:
    """The `kept` columns span X. `null` has a direction u for each `aliased` column: Xu = 0, and u ends at that column.

    `orthogonalised_columns` maps a kept column to the direction that replaces it. `gram` is XᵀX of the kept columns
    after that replacement, and `scale` is the root mean square of each original column.
    """

    kept: Array
    aliased: Array
    null: Array
    orthogonalised_columns: dict[int, Array]
    gram: Array
    scale: Array


class _Regression(NamedTuple):
    """The `suspects` regressed on the `sound` columns before them, whose XᵀX has this `cholesky` factor."""

    sound: Array
    suspects: Array
    cholesky: Array
    residuals: Array  # a direction for each suspect, in terms of the original columns


def find_rank(gram: Array, size: float, cross_products: CrossProducts | None) -> Rank:
    """Analyse a matrix of `size` rows from its XᵀX. Without `cross_products`, the caller knows it to be sound."""
    n_columns = len(gram)
    norms = np.sqrt(gram.diagonal())
    null = {j: np.eye(1, n_columns, j)[0] for j in np.flatnonzero(norms == 0).tolist()}
    orthogonalised: dict[int, Array] = {}
    current_gram = gram
    for _ in range(_MOST_ROUNDS):
        if cross_products is None:
            break
        regression = _regress_suspects(current_gram, _all_but(null, n_columns), orthogonalised)
        if regression is None:
            break
        vanishes = _which_vanish(regression, norms, orthogonalised, cross_products)
        for j, residual, is_zero in zip(regression.suspects.tolist(), regression.residuals, vanishes):
            orthogonalised.pop(j, None)
            if is_zero:
                null[j] = residual
            else:
                orthogonalised[j] = residual
        if vanishes.all():
            break
        current_gram = _orthogonalised_gram(gram, orthogonalised, cross_products)
    kept = _all_but(null, n_columns)
    scale = np.where(norms > 0, norms / np.sqrt(size or 1), _EMPTY_SCALE)
    return Rank(
        kept=kept,
        aliased=np.array(sorted(null), np.intp),
        null=_unit_directions([null[j] for j in sorted(null)], scale),
        orthogonalised_columns=orthogonalised,
        gram=_submatrix(current_gram, kept),
        scale=scale,
    )


def dense_rank(x: Array) -> Rank:
    """The rank of a small explicit matrix, (rows, columns)."""

    def cross_products(directions: Array) -> tuple[Array, Array]:
        combinations = directions @ x.T
        return combinations @ x, combinations @ combinations.T

    return find_rank(x.T @ x, len(x), cross_products)


def is_sound(gram: Array) -> bool:
    """Whether no column is close to repeating earlier ones."""
    norms = np.sqrt(gram.diagonal())
    if not (norms > 0).all():
        return False
    _, is_sound_column = _cholesky_without_suspects(gram / norms / norms[:, None])
    return bool(is_sound_column.all())


def _all_but(excluded: dict[int, Array], n_columns: int) -> Array:
    return np.array([j for j in range(n_columns) if j not in excluded], np.intp)


def _submatrix(gram: Array, columns: Array) -> Array:
    return gram if len(columns) == len(gram) else gram[np.ix_(columns, columns)]


def _cholesky_without_suspects(cosines: Array) -> tuple[Array, Array]:
    """The lower factor of a matrix of unit diagonal, and which columns are sound. Suspects get a column of zeros."""
    size = len(cosines)
    factor, failed = lapack.dpotrf(cosines, lower=1)
    if not failed and (factor.diagonal() ** 2 > SUSPECT).all():
        return factor, np.ones(size, bool)
    factor = np.zeros_like(cosines)
    is_sound_column = np.zeros(size, bool)
    for start in range(0, size, _PANEL_COLUMNS):
        stop = min(start + _PANEL_COLUMNS, size)
        # Take out the earlier panels in one product, and then this panel's own columns one by one.
        panel = cosines[start:, start:stop] - factor[start:, :start] @ factor[start:stop, :start].T
        for j in range(start, stop):
            remainder = panel[j - start :, j - start] - factor[j:, start:j] @ factor[j, start:j]
            unexplained_share = remainder[0]
            if unexplained_share > SUSPECT:
                factor[j:, j] = remainder / np.sqrt(unexplained_share)
                is_sound_column[j] = True
    return factor, is_sound_column


def _regress_suspects(gram: Array, columns: Array, orthogonalised: dict[int, Array]) -> _Regression | None:
    """Find the suspects among these columns, and their residuals. None if there is no suspect."""
    if len(columns) == 0:
        return None
    among_columns = _submatrix(gram, columns)
    norms = np.sqrt(among_columns.diagonal())
    factor, sound = _cholesky_without_suspects(among_columns / norms / norms[:, None])
    if sound.all():
        return None
    suspect = ~sound
    cholesky = factor[np.ix_(sound, sound)]
    scaled_slopes = solve_triangular(cholesky, factor[np.ix_(suspect, sound)].T, lower=True, trans="T").T
    residuals = np.zeros((len(scaled_slopes), len(gram)))
    residuals[:, columns[sound]] = -scaled_slopes / norms[sound] * norms[suspect, None]
    residuals[np.arange(len(residuals)), columns[suspect]] = 1
    return _Regression(
        sound=columns[sound],
        suspects=columns[suspect],
        cholesky=cholesky * norms[sound, None],
        residuals=_in_original_columns(residuals, orthogonalised),
    )


def _in_original_columns(directions: Array, orthogonalised: dict[int, Array]) -> Array:
    """Replace the part of each direction that lies along an orthogonalised column by that column's own direction."""
    if not orthogonalised:
        return directions
    replaced = list(orthogonalised)
    others = directions.copy()
    others[:, replaced] = 0
    return others + directions[:, replaced] @ np.array(list(orthogonalised.values()))


def _which_vanish(
    regression: _Regression, norms: Array, orthogonalised: dict[int, Array], cross_products: CrossProducts
) -> Array:
    """Which residuals are zero but for rounding, judged from the rows."""

    def vanish(directions: Array) -> Array:
        with_columns, with_each_other = cross_products(directions)
        if orthogonalised:
            with_columns[:, list(orthogonalised)] = with_columns @ np.array(list(orthogonalised.values())).T
        sums_of_squares = with_each_other.diagonal()
        # The slopes carry the Cholesky factor's error, which lies among the sound columns and is taken out here.
        projection = solve_triangular(regression.cholesky, with_columns[:, regression.sound].T, lower=True)
        explained = (projection**2).sum(axis=0)
        return (sums_of_squares < NEGLIGIBLE**2) & (sums_of_squares - explained < ALIASED**2)

    cancelling_terms = np.abs(regression.residuals) @ norms
    directions = regression.residuals / cancelling_terms[:, None]
    count = len(directions)
    if count > 1:  # usually all vanish, and one random mixture of them shows it in a single pass
        mixture = np.random.default_rng(0).uniform(0.5, 1, (1, count)) @ directions
        if vanish(mixture)[0]:
            return np.ones(count, bool)
    panels = [directions[start : start + _PANEL_COLUMNS] for start in range(0, count, _PANEL_COLUMNS)]
    return np.concatenate([vanish(panel) for panel in panels])


def _orthogonalised_gram(gram: Array, orthogonalised: dict[int, Array], cross_products: CrossProducts) -> Array:
    """XᵀX once the orthogonalised columns have replaced their originals."""
    replaced = list(orthogonalised)
    with_columns, with_each_other = cross_products(np.array(list(orthogonalised.values())))
    result = gram.copy()
    result[replaced] = with_columns
    result[:, replaced] = with_columns.T
    result[np.ix_(replaced, replaced)] = with_each_other
    return result


def _unit_directions(directions: list[Array], scale: Array) -> Array:
    """The directions scaled so that the sizes of their terms add up to 1, without the terms that are mere rounding."""
    units = np.array(directions).reshape(len(directions), len(scale))
    units /= np.abs(units) @ scale[:, None]
    units[np.abs(units) * scale < ALIASED] = 0
    return units
