"""Solving and inverting positive definite systems.

A row is at only one level of a factor, so that factor's indicators make a diagonal block of the information. A large
one is eliminated first: with the matrix scaled to [[I, B], [Bᵀ, C]], only C − BᵀB needs a Cholesky factor. A thousand
levels then cost next to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from analysis.arrays import Array

SINGULAR = 1e-13  # a pivot, in a matrix of unit diagonal, that rounding can explain
_DAMPINGS = (0, SINGULAR, 1e-10, 1e-7, 1e-3, 1)
_BATCHED = 64  # size up to which numpy's loop over a batch beats one call for each member
_LEAST_BLOCK = 128


@dataclass(frozen=True, eq=False)
class _Split:
    """The identity `block`, the `rest` of the coordinates, B as `across`, and C − BᵀB as `reduced`."""

    block: slice
    rest: Array
    across: Array
    reduced: Array


def _split(unit: Array) -> _Split | None:
    if len(unit) <= _LEAST_BLOCK:
        return None
    places = np.arange(len(unit), dtype=np.min_scalar_type(-len(unit)))
    later = (unit != 0) & (places > places[:, None])
    first = later.argmax(axis=1)
    # The block that begins at a row ends at the first column which that row, or any after it, reaches.
    stops = np.minimum.accumulate(np.where(first > 0, first, len(unit))[::-1])[::-1]
    start = 1 + int((stops - places)[1:].argmax())
    if (stop := stops[start]) - start < _LEAST_BLOCK:
        return None
    rest = np.r_[:start, stop : len(unit)]
    across = unit[start:stop, rest]
    return _Split(slice(start, stop), rest, across, unit[np.ix_(rest, rest)] - across.T @ across)


def solve(unit: Array, right: Array) -> Array:
    """Solve a batch of systems of unit diagonal. One that is singular to rounding is damped until it is not."""
    size = unit.shape[1]
    if len(unit) > 1 and size <= _BATCHED:
        return np.linalg.solve(unit + SINGULAR * np.eye(size), right)
    solutions = np.empty_like(right)
    for out, matrix, each in zip(solutions, unit, right):
        if (split := _split(matrix)) is None:
            out[:] = _damped(matrix, each)
        else:
            out[split.rest] = _damped(split.reduced, each[split.rest] - split.across.T @ each[split.block])
            out[split.block] = each[split.block] - split.across @ out[split.rest]
    return solutions


def _damped(matrix: Array, right: Array) -> Array | float:
    for damping in _DAMPINGS:
        damped = matrix.T + damping * np.eye(len(matrix)) if damping else matrix.T
        _, solution, failed = lapack.dposv(damped, right, lower=1)
        if not failed:
            return solution
    return np.nan


def invert(matrix: Array) -> Array:
    """The inverse of a positive definite matrix; all NaN where rounding leaves it in doubt."""
    if not len(matrix):
        return matrix
    scale = matrix.diagonal() ** -0.5
    unit = matrix * scale
    unit *= scale[:, None]
    split = _split(unit) if np.isfinite(scale).all() else None
    factor, failed = lapack.dpotrf((unit if split is None else split.reduced).T, lower=1, overwrite_a=1)
    if failed or not factor.diagonal().min() ** 2 > SINGULAR:
        return np.full_like(matrix, np.nan)
    if split is None:
        lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        inverse = lower + lower.T
        np.einsum("jj->j", inverse)[:] = lower.diagonal()
    else:
        root, whitening = np.empty((len(matrix), len(factor))), lapack.dtrtri(factor, lower=1)[0].T
        root[split.rest], root[split.block] = whitening, -split.across @ whitening
        inverse = np.matmul(root, root.T, out=unit)
        np.einsum("jj->j", inverse)[split.block] += 1
    inverse *= scale
    inverse *= scale[:, None]
    return inverse
