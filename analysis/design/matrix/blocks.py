"""A chunk of the design matrix X, and the products that models need of it.

`Dense` holds the columns. `Compact` never builds an indicator: it holds Z, whose columns are a few numbers and, for
each group of factors, one integer code a row, with X = Z·coding. Sums over rows are taken in Z's "level space" and
multiplied by the coding once.

Every method takes a batch: coefficients are (batch, columns), and values for rows are (batch, rows). Sums over rows use
`np.dot`, because `@` keeps the interpreter's lock when its result is small, and the threads would then take turns.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from analysis.arrays import Array

_MOST_PAIRS = 2_000_000  # values in the table of products of columns, which turns a batch of XᵀWX into one product
_SYMMETRIC_FROM = 12  # columns from which BLAS's symmetric product repays a square root


@lru_cache(maxsize=16)
def _triangle(size: int) -> tuple[Array, Array, Array]:
    """The pairs j ≤ k, and the position of any pair (j, k) among them."""
    first, second = np.triu_indices(size)
    position = np.empty((size, size), np.intp)
    position[first, second] = position[second, first] = np.arange(len(first))
    return first, second, position


@dataclass(frozen=True, eq=False)
class Dense:
    x: Array  # (columns, rows)

    def dot(self, coefficients: Array) -> Array:
        """Xβ."""
        return coefficients @ self.x

    def tdot(self, values: Array) -> Array:
        """Xᵀv."""
        return np.dot(values, self.x.T)

    @cached_property
    def _pairs(self) -> Array:
        """The product of each pair of columns, in the order of `_triangle`."""
        size, start = len(self.x), 0
        products = np.empty((size * (size + 1) // 2, self.x.shape[1]))
        for j, column in enumerate(self.x):
            np.multiply(column, self.x[j:], out=products[start : start + size - j])
            start += size - j
        return products

    def _pairs_pay(self, batch: int) -> bool:
        return batch > 2 and len(self.x) * self.x.size <= 2 * _MOST_PAIRS

    def gram(self, weights: Array) -> Array:
        """XᵀWX, or a summand of it that `Layout.assemble` completes."""
        if self._pairs_pay(len(weights)):
            return np.dot(weights, self._pairs.T)[:, _triangle(len(self.x))[2]]
        result = np.empty((len(weights), len(self.x), len(self.x)))
        for out, w in zip(result, weights):
            if len(self.x) >= _SYMMETRIC_FROM and w.min() >= 0:
                rooted = self.x * np.sqrt(w)
                np.dot(rooted, rooted.T, out=out)
            else:
                np.dot(self.x * w, self.x.T, out=out)
        return result

    def quadratic(self, matrices: Array) -> Array:
        """xᵀSx for each row x, and each symmetric S of the batch."""
        if self._pairs_pay(len(matrices)):
            first, second, _ = _triangle(len(self.x))
            return (matrices[:, first, second] * np.where(first == second, 1, 2)) @ self._pairs
        return np.array([np.einsum("jn,jn->n", matrix @ self.x, self.x) for matrix in matrices])

    def grouped(self, values: Array, codes: Array, size: int) -> Any:
        """Xᵀv within each group of rows, as (groups, columns), for one vector v. It may be sparse."""
        return _indicator(values, codes, size) @ self.x.T


def _indicator(values: Array, codes: Array, size: int) -> Any:
    """The sparse (levels, rows) matrix with each row's value at its code."""
    starts = np.arange(len(codes) + 1, dtype=np.intp)
    return sparse.csc_array((np.ascontiguousarray(values), codes, starts), shape=(size, len(codes)))


def _by_cell(values: Array, cells: Array, size: int) -> Array:
    """The sum of each vector within each cell. `bincount` is slower, since it first scans the cells for their range."""
    sums = np.zeros((len(values), size))
    for out, each in zip(sums, values):
        np.add.at(out, cells, each)
    return sums


class Band(NamedTuple):
    """Columns `start` to `start + size` of Z: the indicators of a `group`'s cells, times the row `number`."""

    group: int
    number: int
    start: int
    size: int

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + self.size)


@dataclass(frozen=True, eq=False)
class Compact:
    numbers: Dense  # the first is the constant 1
    codes: list[Array]  # the cell of each row, for each group
    bands: list[Band]
    coding: Any  # (level space, columns), dense or sparse

    def _times(self, band: Band, values: Array) -> Array:
        return values * self.numbers.x[band.number] if band.number else values

    def dot(self, coefficients: Array) -> Array:
        levels = np.ascontiguousarray((self.coding @ coefficients.T).T)
        result = self.numbers.dot(levels[:, : len(self.numbers.x)])
        for band in self.bands:
            result += self._times(band, levels[:, band.place].take(self.codes[band.group], axis=1))
        return result

    def tdot(self, values: Array) -> Array:
        sums = [self.numbers.tdot(values)]
        for band in self.bands:
            codes = self.codes[band.group]
            sums.append(_by_cell(self._times(band, values), codes, band.size))
        return (self.coding.T @ np.hstack(sums).T).T

    @cached_property
    def _by_row(self) -> Array:
        return np.ascontiguousarray(self.numbers.x.T)

    def gram(self, weights: Array) -> dict[Any, Array]:
        """The distinct blocks of ZᵀWZ: numbers by numbers, each band by numbers, and bands of different groups."""
        blocks: dict[Any, Array] = {None: self.numbers.gram(weights)}
        for place, band in enumerate(self.bands):
            codes, scaled = self.codes[band.group], self._times(band, weights)
            blocks[band] = np.array([_indicator(w, codes, band.size) @ self._by_row for w in scaled])
            for other in self.bands[:place]:
                if other.group != band.group:
                    cells = codes * other.size + self.codes[other.group]
                    sums = _by_cell(self._times(other, scaled), cells, band.size * other.size)
                    blocks[band, other] = sums.reshape(len(weights), band.size, other.size)
        return blocks

    def quadratic(self, matrices: Array) -> Array:
        return np.array([self._quadratic(self.coding @ (self.coding @ matrix).T) for matrix in matrices])

    def _quadratic(self, matrix: Array) -> Array:
        count = len(self.numbers.x)
        result = self.numbers.quadratic(matrix[None, :count, :count])[0]
        for place, band in enumerate(self.bands):
            codes = self.codes[band.group]
            across = np.einsum("nj,nj->n", matrix[band.place, :count].take(codes, axis=0), self._by_row)
            for other in self.bands[:place]:
                across += self._times(other, matrix[band.place, other.place][codes, self.codes[other.group]])
            own = self._times(band, matrix.diagonal()[band.place].take(codes))
            result += self._times(band, 2 * across + own)
        return result

    def grouped(self, values: Array, codes: Array, size: int) -> Any:
        sums = [_indicator(values, codes, size) @ self._by_row]
        small = size * self.coding.shape[0] <= _MOST_PAIRS
        for band in self.bands:
            weights, cells = self._times(band, values), self.codes[band.group]
            if small:
                sums.append(np.bincount(codes * band.size + cells, weights, size * band.size).reshape(size, -1))
            else:
                sums.append(sparse.coo_array((weights, (codes, cells)), shape=(size, band.size)))
        if small:
            return np.hstack(sums) @ self.coding
        return sparse.hstack([sparse.csr_array(each) for each in sums], format="csr") @ sparse.csr_array(self.coding)


def _assemble_narrow(blocks: dict[Any, Array], bands: list[Band], coding: Array) -> Array:
    """Block by block, since with few columns ZᵀWZ is far larger than the result, and nearly all zeros."""
    numbers = coding[: blocks[None].shape[1]]
    half = numbers.T @ blocks[None] @ numbers / 2
    for place, band in enumerate(bands):
        right = blocks[band] @ numbers
        for other in bands[: place + 1]:
            if other.group == band.group:  # a row is in one cell, so the block is diagonal
                right += blocks[band][:, :, other.number, None] * coding[other.place] / (1 + (other is band))
            else:
                right += blocks[band, other] @ coding[other.place]
        half += coding[band.place].T @ right
    return half + half.transpose(0, 2, 1)


def assemble(blocks: dict[Any, Array], bands: list[Band], coding: Any) -> Array:
    """XᵀWX from the summed blocks of `Compact.gram`."""
    batch, count, _ = blocks[None].shape
    if not sparse.issparse(coding):
        return _assemble_narrow(blocks, bands, coding)
    levels = np.zeros((batch, coding.shape[0], coding.shape[0]))
    levels[:, :count, :count] = blocks[None]
    for place, band in enumerate(bands):
        levels[:, band.place, :count] = blocks[band]
        levels[:, :count, band.place] = blocks[band].transpose(0, 2, 1)
        cells = np.arange(band.size)
        for other in bands[: place + 1]:
            if other.group == band.group:  # a row is in one cell, so the block is diagonal
                here, there = band.start + cells, other.start + cells
                levels[:, here, there] = levels[:, there, here] = blocks[band][:, :, other.number]
            else:
                levels[:, band.place, other.place] = blocks[band, other]
                levels[:, other.place, band.place] = blocks[band, other].transpose(0, 2, 1)
    if (np.diff(coding.indptr) == 1).all() and (coding.data == 1).all():  # Treatment coding just picks levels
        return levels.take(coding.indices, axis=1).take(coding.indices, axis=2)
    return np.array([coding.T @ (coding.T @ each).T for each in levels])


Block = Dense | Compact
