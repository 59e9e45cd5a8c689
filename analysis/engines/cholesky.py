"""Solving and inverting positive definite systems.

A row is at only one level of a factor, so that factor's indicators make a diagonal block of the information. A large
one is eliminated first: with the matrix scaled to [[I, B], [Bᵀ, C]], only the Schur complement C − BᵀB needs a
Cholesky factor. A thousand levels then cost next to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from analysis.arrays import Array

SINGULAR = 1e-13  # a pivot, in a matrix of unit diagonal, that rounding can explain
_DAMPINGS = (0, SINGULAR, 1e-10, 1e-7, 1e-3, 1)  # added to the diagonal in turn, until the factor exists
_LARGEST_BATCHED = 64  # size up to which numpy's loop over a batch beats one call for each member
_LEAST_BLOCK = 128  # size from which eliminating a diagonal block pays


@dataclass(frozen=True, eq=False)
class _Elimination:
    block: slice  # the coordinates of I
    rest: Array  # those of C
    coupling: Array  # B
    complement: Array  # C − BᵀB


def _eliminate_diagonal_block(matrix: Array) -> _Elimination | None:
    """For a matrix of unit diagonal. None where it has no large diagonal block."""
    size = len(matrix)
    if size <= _LEAST_BLOCK:
        return None
    places = np.arange(size, dtype=np.min_scalar_type(-size))
    is_entry_right_of_diagonal = (matrix != 0) & (places > places[:, None])
    first_entry = is_entry_right_of_diagonal.argmax(axis=1)
    first_entry[first_entry == 0] = size  # The row has none.
    # The block that begins at a row ends at the first column in which that row, or any after it, has an entry.
    stops = np.minimum.accumulate(first_entry[::-1])[::-1]
    start = 1 + int((stops - places)[1:].argmax())  # The first coordinate is left out, so that C is never empty.
    stop = stops[start]
    if stop - start < _LEAST_BLOCK:
        return None
    rest = np.r_[:start, stop:size]
    coupling = matrix[start:stop, rest]
    return _Elimination(slice(start, stop), rest, coupling, matrix[np.ix_(rest, rest)] - coupling.T @ coupling)


def solve(matrices: Array, right_sides: Array) -> Array:
    """Solve a batch of systems of unit diagonal. One that is singular to rounding is damped until it is not."""
    size = matrices.shape[1]
    if len(matrices) > 1 and size <= _LARGEST_BATCHED:
        return np.linalg.solve(matrices + SINGULAR * np.eye(size), right_sides)
    solutions = np.empty_like(right_sides)
    for solution, matrix, right in zip(solutions, matrices, right_sides):
        parts = _eliminate_diagonal_block(matrix)
        if parts is None:
            solution[:] = _solve_damped(matrix, right)
            continue
        reduced_right = right[parts.rest] - parts.coupling.T @ right[parts.block]
        solution[parts.rest] = _solve_damped(parts.complement, reduced_right)
        solution[parts.block] = right[parts.block] - parts.coupling @ solution[parts.rest]
    return solutions


def _solve_damped(matrix: Array, right: Array) -> Array | float:
    matrix = matrix.T  # It is symmetric, and its transpose is in the order that LAPACK wants.
    for damping in _DAMPINGS:
        damped = matrix + damping * np.eye(len(matrix)) if damping else matrix
        _, solution, failed = lapack.dposv(damped, right, lower=1)
        if not failed:
            return solution
    return np.nan


def invert(matrix: Array) -> Array:
    """The inverse of a positive definite matrix; all NaN where rounding leaves it in doubt."""
    if not len(matrix):
        return matrix
    scale = matrix.diagonal() ** -0.5
    scaled = matrix * scale
    scaled *= scale[:, None]
    parts = _eliminate_diagonal_block(scaled) if np.isfinite(scale).all() else None
    factor, failed = lapack.dpotrf((scaled if parts is None else parts.complement).T, lower=1, overwrite_a=1)
    if failed or not factor.diagonal().min() ** 2 > SINGULAR:
        return np.full_like(matrix, np.nan)
    if parts is None:
        lower_half = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        inverse = lower_half + lower_half.T
        np.fill_diagonal(inverse, lower_half.diagonal())
    else:  # With RRᵀ the inverse of the complement, the inverse is [−BR; R][−BR; R]ᵀ, plus I on the block.
        complement_root = lapack.dtrtri(factor, lower=1)[0].T
        root = np.empty((len(matrix), len(factor)))
        root[parts.rest] = complement_root
        root[parts.block] = -parts.coupling @ complement_root
        inverse = np.matmul(root, root.T, out=scaled)
        np.einsum("jj->j", inverse)[parts.block] += 1
    inverse *= scale
    inverse *= scale[:, None]
    return inverse
