"""XᵀWX = Cᵀ(ZᵀWZ)C from the sums by cell. This is done once for all the rows, and not for each block."""

from typing import Any

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.design.matrix.blocks import Band, CellSums


def assemble(sums: CellSums, bands: list[Band], coding: Any) -> Array:
    """XᵀWX, as (batch, columns, columns)."""
    if not sparse.issparse(coding):
        return _assemble_part_by_part(sums, bands, coding)
    z_grams = _gram_of_z(sums, bands, coding.shape[0])
    if _only_picks_columns(coding):
        return z_grams.take(coding.indices, axis=1).take(coding.indices, axis=2)
    return np.array([coding.T @ (coding.T @ z_gram).T for z_gram in z_grams])


def _only_picks_columns(coding: Any) -> bool:
    """Whether each column of X is a column of Z, as under treatment coding."""
    entries_by_column = np.diff(coding.indptr)
    return bool((entries_by_column == 1).all() and (coding.data == 1).all())


def _gram_of_z(sums: CellSums, bands: list[Band], size: int) -> Array:
    """The whole of ZᵀWZ, for a Z of `size` columns."""
    batch, count, _ = sums.numbers_by_numbers.shape
    numbers = slice(count)
    grams = np.zeros((batch, size, size))
    grams[:, numbers, numbers] = sums.numbers_by_numbers
    for position, band in enumerate(bands):
        with_numbers = sums.band_by_numbers[band]
        grams[:, band.place, numbers] = with_numbers
        grams[:, numbers, band.place] = with_numbers.mT
        cells = np.arange(band.size)
        for other in bands[: position + 1]:
            if other.group == band.group:
                diagonal = with_numbers[:, :, other.multiplier]
                grams[:, band.start + cells, other.start + cells] = diagonal
                grams[:, other.start + cells, band.start + cells] = diagonal
            else:
                grams[:, band.place, other.place] = sums.band_by_band[band, other]
                grams[:, other.place, band.place] = sums.band_by_band[band, other].mT
    return grams


def _assemble_part_by_part(sums: CellSums, bands: list[Band], coding: Array) -> Array:
    """For an X of few columns, where ZᵀWZ would be far larger than the result, and nearly all zeros.

    Let L hold the parts of ZᵀWZ below the diagonal, and half of each part on it. Then ZᵀWZ = L + Lᵀ, and the result is
    CᵀLC plus its transpose.
    """
    coding_of_numbers = coding[: sums.numbers_by_numbers.shape[1]]
    half = coding_of_numbers.T @ sums.numbers_by_numbers @ coding_of_numbers / 2
    for position, band in enumerate(bands):
        with_numbers = sums.band_by_numbers[band]
        rows_of_lc = with_numbers @ coding_of_numbers
        for earlier in bands[:position]:
            if earlier.group == band.group:
                rows_of_lc += with_numbers[:, :, earlier.multiplier, None] * coding[earlier.place]
            else:
                rows_of_lc += sums.band_by_band[band, earlier] @ coding[earlier.place]
        rows_of_lc += with_numbers[:, :, band.multiplier, None] * coding[band.place] / 2
        half += coding[band.place].T @ rows_of_lc
    return half + half.mT
