"""The table of variances, rebuilt from statsmodels' scores, because its own sandwiches differ from R's.

With M the inverse information, a sandwich is M (Σ s sᵀ) M, where s is the score of a unit: a row, each of its copies
under `counts=`, or a cluster. In the last weighted least squares a unit has the columns X̃ = W^½ Z and the residuals
ẽ, so that s = X̃ᵀẽ. A leverage correction replaces ẽ by (I − H)^(−power) ẽ, where H = X̃ M X̃ᵀ. The power is ½ for HC2
and CR2, and 1 for HC3. Writing (I − H)^(−power) as I + H·g(H), the corrected score is

    s + X̃ᵀ g(H) X̃ M s,    with g(h) = ((1 − h)^(−power) − 1) / h,

which needs no residuals, and so serves the families with several linear predictors too.

A new covariance needs an entry in `VARIANCES`, under the name that `Fit.cov` gives it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.crosscheck.reference.specification import Specification
from analysis.crosscheck.reference.sums import EvaluatedRows, dense, scale_rows, total_at
from analysis.rows.rows import Rows

_FULL_LEVERAGE = 1 - 1e-9  # A residual with this leverage is zero whatever the outcome, and is left out.
_NO_LEVERAGE = 1e-12  # g has reached its limit at zero here
_MOSTLY_ZERO = 0.1  # share of entries that are not zero, below which sparse products are the faster
GATHERED_VALUES = 30_000_000  # of X̃, held at one time while the leverages of clusters are computed
_BATCH_VALUES = 2_000_000  # of X̃, in one batch of small decompositions


@dataclass(frozen=True, eq=False)
class AtMaximum:
    """What every variance starts from."""

    specification: Specification
    theta: Array
    root: Array  # of the inverse information, which is root·rootᵀ
    inverse: Array
    parameters: float  # spent, which a ridge makes fewer than the coordinates

    def total(self, function: Callable[[EvaluatedRows], Any]) -> Any:
        return total_at(self.specification, self.theta, function)


def _g(leverage: Array, power: float) -> Array:
    """The g of this module's formula. At full leverage the inverse is the generalised one, as in R."""
    h = np.clip(leverage, _NO_LEVERAGE, _FULL_LEVERAGE)
    return np.where(leverage > _FULL_LEVERAGE, -1.0, np.expm1(-power * np.log1p(-h)) / h)


def _g_times(hat: Array, vectors: Array, power: float) -> Array:
    """g(H)·v for a batch of symmetric matrices H and of vectors v."""
    if hat.shape[1] == 1:
        return _g(hat[:, 0], power) * vectors
    leverages, axes = np.linalg.eigh(np.nan_to_num(hat))
    along_axes = np.einsum("bij,bi->bj", axes, vectors)
    return np.einsum("bij,bj->bi", axes, _g(leverages, power) * along_axes)


def _by_row(block: EvaluatedRows, entry: Callable[[int, int], Array | None]) -> Array:
    """A symmetric matrix for each row, (rows, K, K), from its entries for j ≤ k."""
    count = len(block.z)
    matrices = np.zeros((len(block.rows), count, count))
    for j, k in combinations_with_replacement(range(count), 2):
        values = entry(j, k)
        if values is not None:
            matrices[:, j, k] = matrices[:, k, j] = values
    return matrices


def _information_roots(block: EvaluatedRows, weight: Array) -> Array:
    """W^½ of each row: a matrix L, for which LᵀL is the row's information in its linear predictors."""
    information = np.nan_to_num(_by_row(block, block.terms.information)) * weight[:, None, None]
    if information.shape[1] == 1:
        return np.sqrt(information)
    sizes, axes = np.linalg.eigh(information)
    return np.sqrt(np.maximum(sizes, 0))[:, :, None] * axes.transpose(0, 2, 1)


# Rows as units.


def _row_meat(fit: AtMaximum, power: float = 0.0) -> Array:
    inverse = fit.inverse

    def meat(block: EvaluatedRows) -> Array:
        rows = block.rows
        score = (block.terms.score * rows.weight / rows.count).T  # of one copy, in its linear predictors
        if power:
            roots = _information_roots(block, block.informative_weight / rows.count)
            weighted = roots @ _by_row(block, partial(block.predictor_covariance, inverse))
            hat = weighted @ roots.transpose(0, 2, 1)
            correction = _g_times(hat, np.einsum("nij,nj->ni", weighted, score), power)
            score = score + np.einsum("nij,ni->nj", roots, correction)
        return block.gram(rows.count, lambda j, k: score[:, j] * score[:, k])

    return fit.total(meat)


def _hc1_meat(fit: AtMaximum) -> Array:
    units = fit.specification.sample.units
    return _row_meat(fit) * np.divide(units, units - fit.parameters)


# Clusters as units.


def _cluster_scores(fit: AtMaximum) -> Any:
    """A sparse row for each cluster."""
    clusters = fit.specification.sample.clusters

    def scores(block: EvaluatedRows) -> Any:
        rows = block.rows
        members = sparse.csr_array((np.array(rows.weight), (rows.cluster, np.arange(len(rows)))), (clusters, len(rows)))
        parts = [members @ sparse.csr_array(scale_rows(z, score)) for z, score in zip(block.z, block.terms.score)]
        return sparse.hstack(parts, format="csr")

    return fit.total(scores)


def _cr1_meat(fit: AtMaximum) -> Array:
    """As R's `vcovCL`, which also allows for the parameters of a linear model."""
    sample = fit.specification.sample
    scores = _cluster_scores(fit)
    if scores.nnz > _MOSTLY_ZERO * np.prod(scores.shape):
        scores = scores.toarray()
    factor = sample.clusters / (sample.clusters - 1)
    if fit.specification.likelihood.of_rows.is_least_squares:
        factor *= np.divide(sample.units - 1, sample.units - fit.parameters)
    return factor * dense(scores.T @ scores)


def _cr2_meat(fit: AtMaximum) -> Array:
    """Each cluster's X̃ is gathered from wherever its rows lie, for as many clusters at a time as memory allows."""
    scores = _cluster_scores(fit)
    meat = np.zeros_like(fit.inverse)
    for first, stop in _cluster_ranges(fit):
        owners, weighted = _gather_weighted_columns(fit, first, stop)
        order = np.argsort(owners, kind="stable")
        lengths = np.bincount(owners - first, minlength=stop - first)
        starts = np.cumsum(lengths) - lengths
        for length in np.unique(lengths[lengths > 0]):  # Clusters of one size make one batch of small problems.
            alike = np.flatnonzero(lengths == length)
            per_batch = max(1, _BATCH_VALUES // (length * len(meat)))
            for batch in np.split(alike, range(per_batch, len(alike), per_batch)):
                x = weighted[order[starts[batch, None] + np.arange(length)]]
                corrected = _corrected_scores(x, scores[first + batch].toarray(), fit.root)
                meat += corrected.T @ corrected
    return meat


def _corrected_scores(x: Array, scores: Array, root: Array) -> Array:
    """s + X̃ᵀ g(H) X̃ M s, for a batch of clusters whose X̃ is (clusters, rows, columns)."""
    x = _shortened(x)
    whitened = x @ root
    hat = whitened @ whitened.transpose(0, 2, 1)
    correction = _g_times(hat, np.einsum("gij,gj->gi", whitened, scores @ root), power=0.5)
    return scores + np.einsum("gij,gi->gj", x, correction)


def _shortened(x: Array) -> Array:
    """A matrix with the same X̃ᵀX̃, which is all that the correction depends on, and no more rows than columns."""
    return np.asarray(np.linalg.qr(x, mode="r")) if x.shape[-2] > x.shape[-1] else x


def _cluster_ranges(fit: AtMaximum) -> list[tuple[int, int]]:
    """Consecutive clusters whose X̃ fit into memory together, as the first and the one after the last."""
    specification = fit.specification
    clusters = specification.sample.clusters
    values_per_row = specification.columns.n_predictors * specification.columns.size
    if specification.sample.size * values_per_row <= GATHERED_VALUES:
        return [(0, clusters)]
    sizes = sum(specification.sample.table.gather(lambda rows: np.bincount(_clusters_of(rows), minlength=clusters)))
    batch_of_cluster = np.cumsum(sizes) * values_per_row // GATHERED_VALUES
    firsts = np.unique(batch_of_cluster, return_index=True)[1].tolist()
    return list(zip(firsts, [*firsts[1:], clusters]))


def _clusters_of(rows: Rows) -> Array:
    return np.empty(0, np.intp) if rows.cluster is None else rows.cluster.astype(np.intp)


def _gather_weighted_columns(fit: AtMaximum, first: int, stop: int) -> tuple[Array, Array]:
    """The rows of X̃ of the clusters in this range, and the cluster that owns each."""
    likelihood = fit.specification.likelihood
    theta = fit.theta

    def of_block(rows: Rows) -> list[tuple[Array, Array]]:
        clusters = _clusters_of(rows)
        wanted = np.flatnonzero((first <= clusters) & (clusters < stop))
        if not len(wanted):
            return []
        block = EvaluatedRows(likelihood, rows[wanted], theta)
        roots = _information_roots(block, block.informative_weight)
        parts = [roots[:, :, k, None] * dense(z)[:, None, :] for k, z in enumerate(block.z)]
        weighted = np.concatenate(parts, axis=2).reshape(-1, len(theta))
        return _shorten_long_clusters(np.repeat(clusters[wanted], len(parts)), weighted)

    owners, weighted = zip(*fit.specification.total(of_block))
    return np.concatenate(owners), np.concatenate(weighted)


def _shorten_long_clusters(owners: Array, weighted: Array) -> list[tuple[Array, Array]]:
    """Shorten a block's part of each long cluster where it lies, so that few of its rows have to travel."""
    long_enough = max(4 * weighted.shape[1], len(owners) // 100)  # so at most a hundred are picked out, one by one
    clusters, lengths = np.unique(owners, return_counts=True)
    long_clusters = clusters[lengths > long_enough]
    is_short = ~np.isin(owners, long_clusters)
    pieces = [(owners[is_short], weighted[is_short])]
    for cluster in long_clusters:
        shortened = _shortened(weighted[owners == cluster])
        pieces.append((np.full(len(shortened), cluster), shortened))
    return pieces


def _bell_mccaffrey_meat(fit: AtMaximum) -> Array:
    return _cr2_meat(fit) if fit.specification.sample.clusters else _row_meat(fit, power=0.5)


# The middle of each sandwich, with its correction for small samples. The model-based variance has none.
VARIANCES: dict[str, Callable[[AtMaximum], Array] | None] = {
    "model": None,
    "HC0": _row_meat,
    "HC1": _hc1_meat,
    "HC2": partial(_row_meat, power=0.5),
    "HC3": partial(_row_meat, power=1.0),
    "CR1": _cr1_meat,
    "CR2": _bell_mccaffrey_meat,
}
