"""The sums of a fit taken a second time: patsy's columns times statsmodels' derivatives, block by block.

The two sides must speak of the same coordinates θ, so the choice of columns is shared. That choice cannot
hide a fault: the columns left out are shown to repeat the others, and orthogonalising only changes the basis.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.crosscheck.reference import row_likelihood
from analysis.crosscheck.reference.patsy_matrix import PatsyDesign
from analysis.families.base import Family
from analysis.model.covariance.matrix import FULL_LEVERAGE
from analysis.model.model import FittedModel
from analysis.rows.rows import Rows
from analysis.rows.table import Table

_BLOCK_VALUES = 1_000_000
_ON_EDGE = 1e-7  # distance of η from its bound within which a constraint is active


class Sums(NamedTuple):
    """`squares` is each column's sum of squares, and `edge` holds the outward normals of the rows on a boundary.

    `meat` is the sum of squared scores, or under clustering each cluster's score. The rest are sums over rows of what
    should not happen: unresolved outcomes, clipped means, rows that lose by the separation, η out of bounds, and the
    squared remainder of the aliased columns.
    """

    loglik: float
    score: Array
    information: Array
    squares: Array
    edge: list[Array]
    meat: Any
    beyond: int
    clipped: int
    contrary: int
    overshoot: float
    remainder: float


@dataclass(frozen=True, eq=False)
class ReferenceSums:
    """Z = X·`change` are the columns of θ. An ordinal model's first one serves each threshold, the rest its slopes."""

    design: PatsyDesign
    family: Family
    change: Any
    aliased: Array
    direction: Array | None
    bounded: bool
    kind: str
    clusters: int

    @classmethod
    def of(cls, model: FittedModel) -> "ReferenceSums":
        design, rank, separation = model.design, model.problem.rank, model.maximum.separation
        width = len(design.coding.names)
        change = sparse.eye_array(width, format="lil")
        for column, direction in rank.orthogonalised_columns.items():
            change[column] = direction
        used = np.arange(width) if model.options.ridge else rank.kept
        return cls(
            PatsyDesign(tuple(design.coding.terms), design.factors),
            model.family,
            change.tocsr()[used].T.tocsr(),
            np.random.default_rng(0).uniform(1, 2, len(rank.null)) @ rank.null,
            None if separation is None else separation.direction,
            model.maximum.boundary is not None,
            model.covariance.kind,
            design.clusters,
        )

    @property
    def ordinal(self) -> bool:
        return self.family.name == "ordinal"

    @cached_property
    def slots(self) -> list[slice]:
        """Each predictor's part of θ."""
        width, count = self.change.shape[1], self.family.n_predictors
        sizes = [width - 1, *[1] * (count - 1)] if self.ordinal else [width] * count
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    @cached_property
    def to_params(self) -> Any:
        """The sparse matrix that turns θ into the fit's `params`."""
        if not self.ordinal:
            return sparse.block_diag([self.change] * self.family.n_predictors, format="csr")
        cuts = self.family.n_predictors - 1
        absorbed = -self.change[np.zeros(cuts, np.intp)][:, 1:]  # the thresholds take up a constant in the slopes
        return sparse.block_array([[self.change[1:, 1:], None], [absorbed, sparse.eye_array(cuts)]], format="csr")

    def total(self, table: Table, function: Callable[[Rows], Any]) -> Any:
        per_row = self.design.values_per_row() + 4 * self.family.n_predictors
        return table.total(function, max(1024, _BLOCK_VALUES // per_row))

    def columns(self, x: Any) -> Any:
        unchanged = self.change.nnz == self.change.shape[0] == self.change.shape[1]
        return x if unchanged else x @ self.change

    def _by_predictor(self, x: Any) -> list[Any]:
        z, count = self.columns(x), self.family.n_predictors
        return [z[:, 1:], *[z[:, :1]] * (count - 1)] if self.ordinal else [z] * count

    def _look(self, z: list[Any], rows: Rows, theta: Array) -> tuple[Array, row_likelihood.Evidence]:
        def linear(values: Array) -> Array:
            return np.array([each @ values[slot] for each, slot in zip(z, self.slots)])

        eta = linear(theta)
        if rows.offset is not None:
            eta[0] += rows.offset
        push = np.zeros_like(eta) if self.direction is None else linear(self.direction)
        return np.where(np.abs(push) > row_likelihood.MOVING, np.nan, eta), row_likelihood.evidence(
            self.family, eta, rows.y, push
        )

    def _pairs(self) -> Iterator[tuple[int, int]]:
        return ((j, k) for j in range(len(self.slots)) for k in range(j, len(self.slots)))

    def _gram(self, z: list[Any], weight: Array, factor: Callable[[int, int], Array | None]) -> Array:
        result = np.zeros((self.slots[-1].stop,) * 2)
        for j, k in self._pairs():
            if (values := factor(j, k)) is not None:
                part = _dense(z[j].T @ _scaled(z[k], values * weight))
                result[self.slots[j], self.slots[k]], result[self.slots[k], self.slots[j]] = part, part.T
        return result

    def sums(self, rows: Rows, theta: Array) -> Sums:
        x = self.design.lean(rows)
        z = self._by_predictor(x)
        eta, found = self._look(z, rows, theta)
        side, overshoot = self._sides(eta[0])
        outward = _dense(_scaled(z[0][np.flatnonzero(side)], side[side != 0]))
        return Sums(
            float(rows.weight @ found.loglik),
            np.concatenate([(score * rows.weight) @ each for score, each in zip(found.score, z)]),
            self._gram(z, rows.weight * (side == 0), found.information),
            np.concatenate([(each * each).sum(axis=0) for each in z]),
            [np.unique(outward, axis=0)] if len(outward) else [],
            None if self.kind in ("model", "HC2", "HC3") else self._meat(z, rows, found.score),
            int(found.beyond.sum()),
            int(found.clipped.sum()),
            int(found.contrary.sum()),
            overshoot,
            ((x @ self.aliased) ** 2).sum() if self.aliased.any() else 0.0,
        )

    def _sides(self, eta: Array) -> tuple[Array, float]:
        """+1 for a row on the upper edge of [0, 1] and −1 on the lower; and how far the rows pass those edges."""
        side = np.zeros(len(eta))
        if self.family.name != "binomial" or self.family.link.name not in ("log", "identity"):
            return side, 0.0
        above, below = (eta, np.full_like(eta, -np.inf)) if self.family.link.name == "log" else (eta - 1, -eta)
        if self.bounded:
            side += (above > -_ON_EDGE) * 1.0 - (below > -_ON_EDGE)
        past = np.maximum(above, below)
        return side, float(past[past > _ON_EDGE].sum())

    def _meat(self, z: list[Any], rows: Rows, score: Array) -> Any:
        if rows.cluster is None:
            return self._gram(z, rows.weight**2 / rows.count, lambda j, k: score[j] * score[k])
        members = sparse.csr_array((rows.weight * 1, (rows.cluster, np.arange(len(rows)))), (self.clusters, len(rows)))
        parts = [members @ sparse.csr_array(_scaled(each, values)) for each, values in zip(z, score)]
        return sparse.hstack(parts, format="csr")

    def sums_with_leverage(self, rows: Rows, theta: Array, inverse: Array, firth: bool) -> tuple[Any, Any]:
        """What needs the inverse information: the gradient of Firth's term, and the meat of HC2 and HC3."""
        z = self._by_predictor(self.design.lean(rows))
        eta, found = self._look(z, rows, theta)
        step = max(1, _BLOCK_VALUES // len(inverse))
        pieces = (z[0][start : start + step] for start in range(0, len(rows), step))
        spread = np.concatenate([(piece * (piece @ inverse)).sum(axis=1) for piece in pieces])
        gradient = meat = None
        if firth:
            gradient = (rows.weight * spread * row_likelihood.information_slope(self.family, eta[0], rows.y) / 2) @ z[0]
        if self.kind in ("HC2", "HC3"):
            leverage = spread * found.information(0, 0) * rows.weight / rows.count * (self._sides(eta[0])[0] == 0)
            inflated = found.score / (1 - leverage) ** (0.5 if self.kind == "HC2" else 1)
            meat = self._meat(z, rows, np.where(leverage > FULL_LEVERAGE, 0, inflated))
        return gradient, meat


def _scaled(matrix: Any, values: Array) -> Any:
    """Each row of a dense or CSR matrix times its value."""
    if not sparse.issparse(matrix):
        return matrix * values[:, None]
    data = matrix.data * np.repeat(values, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
