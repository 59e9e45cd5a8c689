"""How the columns of a model are laid out in a block, and a table of rows seen as a design matrix.

Each subterm is the indicators of some factors' cells, times a product of numbers, times a contrast matrix. Factors
that interact share a group, whose code is their combined cell. So do factors with few levels: the work of XᵀWX grows
with the square of the number of groups.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.design.contrasts import Subterm, subterm_width
from analysis.design.matrix.blocks import Band, Block, Compact, Dense, assemble
from analysis.rows.rows import Rows
from analysis.rows.table import CHUNK_ROWS, Local, Table, add_up
from analysis.rows.threads import in_parallel

Product = tuple[tuple[str, int], ...]  # numeric factors, and the column taken of each

_MERGED_CELLS = 64  # small factors share a group up to this many cells
_MANY_CELLS = 512  # or up to this many, if they interact with no number and their tables with other groups stay small
_SMALL_TABLES = 16_384
_DENSE_CODING = 40_000  # entries up to which a dense coding matrix beats the overhead of a sparse one
_CACHED_VALUES = 3_000_000  # blocks are kept between passes up to this size, and rebuilt on each beyond it
_CHUNK_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class Layout:
    """`orthogonalised_columns` are extra combinations of the columns. `expanded` asks for dense blocks."""

    products: list[Product]
    groups: list[dict[str, int]]  # the number of levels of each factor in the group
    bands: list[Band]
    coding: Any  # None where the products are the columns
    columns: int
    orthogonalised_columns: Array | None = None
    expanded: bool = False

    @property
    def width(self) -> int:
        return self.columns + (0 if self.orthogonalised_columns is None else len(self.orthogonalised_columns))

    @property
    def dense(self) -> bool:
        return self.expanded or self.coding is None

    @cached_property
    def _blended(self) -> tuple[list[Band], Any]:
        """The bands and coding once the blends stand after the other numbers."""
        if self.orthogonalised_columns is None:
            return self.bands, self.coding
        extra, count, coding = len(self.orthogonalised_columns), len(self.products), sparse.csr_array(self.coding)
        stacked = [[coding[:count], None], [None, sparse.eye_array(extra)], [coding[count:], None]]
        return [band._replace(start=band.start + extra) for band in self.bands], sparse.block_array(stacked).tocsc()

    def block(self, rows: Rows) -> Block:
        numbers = np.empty((len(self.products), len(rows)))
        for out, product in zip(numbers, self.products):
            columns = [rows.factors[code] if j < 0 else rows.factors[code][:, j] for code, j in product]
            out[:] = columns[0] if columns else 1.0
            for column in columns[1:]:
                out *= column
        block: Block = Dense(numbers)
        if self.coding is not None:
            codes = [_cells(group, rows) for group in self.groups]
            block = Compact(Dense(numbers), codes, self.bands, self.coding)
            if self.expanded:
                block = Dense(block.dot(np.eye(self.columns)))
        if self.orthogonalised_columns is None:
            return block
        if isinstance(block, Dense):
            return Dense(np.vstack([block.x, block.dot(self.orthogonalised_columns)]))
        return Compact(Dense(np.vstack([numbers, block.dot(self.orthogonalised_columns)])), block.codes, *self._blended)

    def assemble(self, total: Any) -> Array:
        """XᵀWX from the sum of what the blocks' `gram` returned."""
        return total if self.dense else assemble(total, *self._blended)


def _cells(group: dict[str, int], rows: Rows) -> Array:
    cells = None
    for code, size in group.items():
        cells = rows.factors[code].astype(np.intp) if cells is None else cells * size + rows.factors[code]
    assert cells is not None
    return cells


def _products(subterm: Subterm) -> list[tuple[Product, int]]:
    """Each product of numbers in a subterm, and how far it moves the column."""
    choices, stride = [], 1
    for piece in subterm:
        if piece.contrast is None:
            choices.append([((piece.factor, j if piece.width > 1 else -1), j * stride) for j in range(piece.width)])
        stride *= piece.width
    combined = (choice[::-1] for choice in itertools.product(*reversed(choices)))
    return [(tuple(part for part, _ in choice), sum(shift for _, shift in choice)) for choice in combined]


def _levels(subterm: Subterm) -> dict[str, int]:
    return {piece.factor: len(piece.contrast) for piece in subterm if piece.contrast is not None}


def _group(subterms: Sequence[Subterm]) -> list[dict[str, int]]:
    if all(len(_levels(subterm)) in (0, len(subterm)) for subterm in subterms):
        groups = _merge(subterms, _MANY_CELLS)
        sizes = [math.prod(group.values()) for group in groups]
        if sum(map(math.prod, itertools.combinations(sizes, 2))) <= _SMALL_TABLES:
            return groups
    return _merge(subterms, _MERGED_CELLS)


def _merge(subterms: Sequence[Subterm], most: int) -> list[dict[str, int]]:
    groups: list[dict[str, int]] = []
    for wanted in sorted(filter(None, map(_levels, subterms)), key=lambda each: -math.prod(each.values())):
        if any(wanted.keys() <= group.keys() for group in groups):
            continue
        for group in groups:
            if math.prod((group | wanted).values()) <= most:
                group |= wanted
                break
        else:
            groups.append(wanted)
    return groups


def _contrast_entries(subterm: Subterm, group: dict[str, int]) -> tuple[Array, Array, Array]:
    """The cell, column and value of each non-zero entry of the subterm's contrasts over the group's cells."""
    strides = itertools.accumulate((piece.width for piece in subterm), lambda a, b: a * b, initial=1)
    pieces = {piece.factor: (piece.contrast, stride) for piece, stride in zip(subterm, strides)}
    cell, column, value = np.zeros(1, np.intp), np.zeros(1, np.intp), np.ones(1)
    for code, size in group.items():
        contrast, stride = pieces.get(code, (np.ones((size, 1)), 0))
        assert contrast is not None
        level, place = np.divmod(np.flatnonzero(contrast != 0), contrast.shape[1])
        cell = (cell[:, None] * size + level).ravel()
        column = (column[:, None] + place * stride).ravel()
        value = (value[:, None] * contrast[level, place]).ravel()
    return cell, column, value


def lay_out(subterms: Sequence[Subterm]) -> Layout:
    products = [_products(subterm) for subterm in subterms]
    groups = _group(subterms)
    if not groups:
        columns = [product for each in products for product, _ in each]
        return Layout(columns, [], [], None, len(columns))
    distinct = dict.fromkeys([(), *(product for each in products for product, _ in each)])
    numbers: dict[Any, int] = {product: place for place, product in enumerate(distinct)}
    bands: dict[tuple[int, int], Band] = {}
    entries: list[tuple[Any, Any, Any]] = []
    first, size = 0, len(numbers)
    for subterm, each in zip(subterms, products):
        if wanted := _levels(subterm).keys():
            group = next(place for place, found in enumerate(groups) if wanted <= found.keys())
            cell, column, value = _contrast_entries(subterm, groups[group])
            for product, shift in each:
                key = group, numbers[product]
                if key not in bands:
                    bands[key] = Band(*key, size, math.prod(groups[group].values()))
                    size += bands[key].size
                entries.append((bands[key].start + cell, first + shift + column, value))
        else:
            entries += [([numbers[product]], [first + shift], [1.0]) for product, shift in each]
        first += subterm_width(subterm)
    row, column, value = map(np.concatenate, zip(*entries))
    if size * first <= max(_DENSE_CODING, 10 * len(value)):
        coding = np.zeros((size, first))
        coding[row, column] = value
    else:
        coding = sparse.csc_array((value, (row, column)), shape=(size, first))
    return Layout(list(numbers), groups, list(bands.values()), coding, first)


@dataclass(frozen=True, eq=False)
class Matrix:
    """A table of `size` rows under a layout. `depth` is how many working values the caller needs for each row."""

    table: Table
    layout: Layout
    size: int
    depth: int = 1
    _kept: list[tuple[Block, Rows]] = field(default_factory=list, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": []}

    @property
    def chunk(self) -> int:
        layout = self.layout
        # Sums by level are many short calls, and between any two the threads must pass the interpreter's lock.
        most = 2 * CHUNK_ROWS if not layout.dense and self.size > 4 * CHUNK_ROWS else CHUNK_ROWS
        rows = min(most, max(512, _CHUNK_VALUES // max(len(layout.products), self.depth)))
        sizes = sorted(band.size for band in layout.bands)
        # A chunk must be long enough to repay clearing and adding its table of level by level.
        return max(rows, sum(sizes[-1:]) * sum(sizes[:-1]) // self.depth, 4 * len(layout.products))

    def total(self, function: Callable[[Block, Rows], Any]) -> Any:
        """The sum over chunks of `function(block, rows)`."""
        layout = self.layout
        held = layout.width if layout.dense else 2 * len(layout.products) + len(layout.groups)
        if not isinstance(self.table, Local) or self.size * held > _CACHED_VALUES:
            return self.table.total(lambda rows: function(layout.block(rows), rows), self.chunk)
        if not self._kept:
            self._kept[:] = self.table.total(lambda rows: [(layout.block(rows), rows)], self.chunk)
        if len(self._kept) == 1:
            return function(*self._kept[0])
        return add_up(in_parallel(lambda pair: function(*pair), self._kept))

    def gram(self, weight: Callable[[Rows], Array]) -> Array:
        """XᵀWX for one vector of weights."""
        return self.layout.assemble(self.total(lambda block, rows: block.gram(weight(rows)[None])))[0]


def matrix_of(table: Table, layout: Layout, size: int, depth: int = 1) -> Matrix:
    """A matrix for many passes. A narrow one is expanded once, after which BLAS beats the arithmetic on codes."""
    columns = layout.columns
    narrow = (columns <= 16 and size * columns <= _CACHED_VALUES // 2) or size * columns**2 <= _CACHED_VALUES
    return Matrix(table, replace(layout, expanded=narrow and isinstance(table, Local)), size, depth)
