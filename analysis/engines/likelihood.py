"""What one block of rows adds to the log-likelihood, the score and the information.

θ lists the coefficients of each linear predictor in turn. The kernel knows which of the block's columns each
predictor uses, and holds no data, so it is cheap to send to the workers of a cluster.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Layout
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.engines.separation.directions import Separation
from analysis.families.base import ZERO, Family, Sign
from analysis.rows.rows import Rows

Pairs = list[tuple[int, int]]


def difference(values: Array, up: int, down: int) -> Array:
    """values[up] − values[down], for predictors or ZERO."""
    return -values[down] if up == ZERO else values[up] if down == ZERO else values[up] - values[down]


def sign_along(push: Array) -> Sign:
    """The limit of the fitted rows themselves, which one direction inside the cone decides."""

    def sign(up: int, down: int) -> Array:
        change = difference(push, up, down)
        return np.sign(change) * (np.abs(change) > NEGLIGIBLE)

    return sign


@dataclass(frozen=True, eq=False)
class BlockLikelihood:
    """`thresholds` are predictors that use the intercept alone. With a `separation`, rows are taken at their limit."""

    family: Family
    columns: tuple[Array, ...]
    width: int
    thresholds: frozenset[int] = frozenset()
    separation: Separation | None = None

    @cached_property
    def slots(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.columns), initial=0))]

    @property
    def size(self) -> int:
        return self.slots[-1].stop

    @cached_property
    def _wide(self) -> list[int]:
        return [k for k in range(len(self.columns)) if k not in self.thresholds]

    @cached_property
    def _plain(self) -> bool:
        return len(self.columns) == 1 and np.array_equal(self.columns[0], np.arange(self.width))

    def linear(self, block: Block, theta: Array) -> Array:
        """Xθ for each predictor, (K, batch, rows)."""
        if self._plain:
            return block.dot(theta)[None]
        coefficients = np.zeros((len(self._wide), len(theta), self.width))
        for out, k in zip(coefficients, self._wide):
            out[:, self.columns[k]] = theta[:, self.slots[k]]
        wide = block.dot(coefficients.reshape(len(self._wide) * len(theta), self.width))
        wide = wide.reshape(len(self._wide), len(theta), -1)
        if not self.thresholds:
            return wide
        eta = np.empty((len(self.columns), *wide.shape[1:]))
        eta[self._wide] = wide
        for k in self.thresholds:
            eta[k] = theta[:, self.slots[k]]
        return eta

    def linear_predictors(self, block: Block, rows: Rows, theta: Array) -> Array:
        eta = self.linear(block, theta)
        if rows.offset is not None:
            eta[0] += rows.offset
        if self.separation is None:
            return eta
        return self.family.limit(eta, sign_along(self.linear(block, self.separation.direction[None])))

    def score(self, block: Block, values: Array) -> Array:
        """Xᵀv for each predictor: (K, batch, rows) to (batch, size)."""
        if self._plain:
            return block.tdot(values[0])
        wide = values[self._wide] if self.thresholds else values
        sums = block.tdot(wide.reshape(-1, wide.shape[2])).reshape(*wide.shape[:2], self.width)
        result = np.empty((values.shape[1], self.size))
        for k, each in zip(self._wide, sums):
            result[:, self.slots[k]] = each[:, self.columns[k]]
        for k in self.thresholds:
            result[:, self.slots[k].start] = values[k].sum(axis=1)
        return result

    def _by_kind(self, pairs: Pairs) -> list[list[int]]:
        """The places of the pairs with no threshold, with one, and with two."""
        kinds: list[list[int]] = [[], [], []]
        for place, (j, k) in enumerate(pairs):
            kinds[(j in self.thresholds) + (k in self.thresholds)].append(place)
        return kinds

    def information(self, block: Block, weights: Array, pairs: Pairs) -> Any:
        """The block's summand of XᵀWX for each pair of predictors; `weights` is (pairs, batch, rows)."""
        rows = weights.shape[2]
        if not self.thresholds:
            return block.gram(weights.reshape(-1, rows)), None, None
        both, one, none = (weights[places].reshape(-1, rows) for places in self._by_kind(pairs))
        return block.gram(both), block.tdot(one) if len(one) else None, none.sum(axis=1)

    def assemble(self, layout: Layout, total: Any, pairs: Pairs) -> Array:
        """The information, (batch, size, size), from the sum of the blocks' summands."""
        grams = layout.assemble(total[0])
        if self._plain:
            return grams
        kinds = self._by_kind(pairs)
        batch = len(grams) // len(kinds[0])
        result = np.zeros((batch, self.size, self.size))
        for kind, (places, sums) in enumerate(zip(kinds, (grams, *total[1:]))):
            for order, place in enumerate(places):
                j, k = sorted(pairs[place], key=lambda predictor: predictor in self.thresholds)
                part = sums[order * batch : (order + 1) * batch]
                if kind == 0:
                    part = part.take(self.columns[j], axis=1).take(self.columns[k], axis=2)
                else:
                    part = part[:, self.columns[j], None] if kind == 1 else part[:, None, None]
                result[:, self.slots[j], self.slots[k]] = part
                result[:, self.slots[k], self.slots[j]] = part.transpose(0, 2, 1)
        return result

    def evaluate(self, block: Block, rows: Rows, theta: Array, weight: Array | None, expected: bool) -> tuple[Any, ...]:
        """The one function that every fit sums over its blocks, in memory or on a cluster."""
        eta = self.linear_predictors(block, rows, theta)
        found = self.family.derivatives(eta, rows.y, rows.weight if weight is None else weight, expected=expected)
        return found.loglik, self.score(block, found.score), self.information(block, found.weights, self.family.pairs)
