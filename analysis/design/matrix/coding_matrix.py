"""The columns of Z and the coding matrix C of X = ZC, from the subterms of a formula.

A subterm is a product of pieces: categorical factors, each with a contrast matrix, and numeric ones, each with one or
more columns. Its columns in X are all the combinations of its pieces' columns, and as in patsy the leftmost piece
varies fastest. So each piece has a *stride*: the distance in X between two of its consecutive columns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.design.contrasts import Subterm, subterm_width
from analysis.design.matrix.blocks import Band
from analysis.design.matrix.factor_groups import Group, categorical_factors, count_cells

# C is dense if it is small, where a sparse matrix's overhead would dominate, or if few of its entries are zero.
_MOST_DENSE_ENTRIES = 40_000
_MOST_ENTRIES_PER_NONZERO = 10


class NumericColumn(NamedTuple):
    """A column of a numeric factor, such as one of a spline's. `which` is None where the factor has only one."""

    factor: str
    which: int | None


Product = tuple[NumericColumn, ...]  # the empty product is the constant 1


class Factorisation(NamedTuple):
    """X = ZC. The columns of Z are the `products`, and then the `bands`."""

    products: list[Product]
    bands: list[Band]
    coding: Any


class _Entries(NamedTuple):
    """Some entries of a matrix that are not zero."""

    rows: Any
    columns: Any
    values: Any


def numeric_products(subterm: Subterm) -> dict[Product, int]:
    """Each product of numeric columns in a subterm, with the position of the subterm's first column that has it."""
    products: dict[Product, int] = {(): 0}
    for piece, stride in zip(subterm, _strides(subterm)):
        if piece.contrast is None:
            products = {
                (*product, NumericColumn(piece.factor, index if piece.width > 1 else None)): position + index * stride
                for index in range(piece.width)
                for product, position in products.items()
            }
    return products


def factorise(subterms: Sequence[Subterm], groups: list[Group]) -> Factorisation:
    """Give Z each number and band that some subterm needs, once, and fill in C subterm by subterm."""
    products_by_subterm = [numeric_products(subterm) for subterm in subterms]
    distinct_products = dict.fromkeys([(), *(product for products in products_by_subterm for product in products)])
    place_in_z: dict[Product, int] = {product: place for place, product in enumerate(distinct_products)}
    bands: dict[tuple[int, Product], Band] = {}
    entries: list[_Entries] = []
    z_columns = len(place_in_z)
    x_columns = 0
    for subterm, products in zip(subterms, products_by_subterm):
        factors = categorical_factors(subterm).keys()
        if factors:
            group = next(place for place, each in enumerate(groups) if factors <= each.keys())
            contrasts = _contrasts_by_cell(subterm, groups[group])
            for product, position in products.items():
                if (group, product) not in bands:
                    bands[group, product] = Band(group, place_in_z[product], z_columns, count_cells(groups[group]))
                    z_columns += bands[group, product].size
                rows = bands[group, product].start + contrasts.rows
                entries.append(_Entries(rows, x_columns + position + contrasts.columns, contrasts.values))
        else:
            for product, position in products.items():
                entries.append(_Entries([place_in_z[product]], [x_columns + position], [1.0]))
        x_columns += subterm_width(subterm)
    return Factorisation(list(place_in_z), list(bands.values()), _as_matrix(entries, z_columns, x_columns))


def _strides(subterm: Subterm) -> list[int]:
    strides = [1]
    for piece in subterm[:-1]:
        strides.append(strides[-1] * piece.width)
    return strides


def _contrasts_by_cell(subterm: Subterm, group: Group) -> _Entries:
    """The Kronecker product of the subterm's contrast matrices, with a row for each of the group's cells."""
    contrast_of = {piece.factor: piece.contrast for piece in subterm if piece.contrast is not None}
    stride_of = {piece.factor: stride for piece, stride in zip(subterm, _strides(subterm))}
    cells: Array = np.zeros(1, np.intp)
    columns: Array = np.zeros(1, np.intp)
    values: Array = np.ones(1)
    for factor, n_levels in group.items():
        # The subterm is the same at every level of a factor that it does not have.
        contrast = contrast_of.get(factor, np.ones((n_levels, 1)))
        level, contrast_column = np.divmod(np.flatnonzero(contrast != 0), contrast.shape[1])
        cells = (cells[:, None] * n_levels + level).ravel()
        columns = (columns[:, None] + contrast_column * stride_of.get(factor, 0)).ravel()
        values = (values[:, None] * contrast[level, contrast_column]).ravel()
    return _Entries(cells, columns, values)


def _as_matrix(entries: list[_Entries], n_rows: int, n_columns: int) -> Any:
    rows, columns, values = map(np.concatenate, zip(*entries))
    if n_rows * n_columns > max(_MOST_DENSE_ENTRIES, _MOST_ENTRIES_PER_NONZERO * len(values)):
        return sparse.csc_array((values, (rows, columns)), shape=(n_rows, n_columns))
    matrix = np.zeros((n_rows, n_columns))
    matrix[rows, columns] = values
    return matrix
