"""The table of variances, rebuilt from statsmodels' scores, because its own sandwiches differ from R's.

With M the inverse information, a sandwich is M (Σ s sᵀ) M, where s is the score of a unit: a row, each of its copies
under `counts=`, or a cluster. In the last weighted least squares a unit has the columns X̃ = W^½ Z and the residuals
ẽ, so that s = X̃ᵀẽ. A leverage correction replaces ẽ by (I − H)^(−power) ẽ, where H = X̃ M X̃ᵀ. The power is ½ for HC2
and CR2, and 1 for HC3. Writing (I − H)^(−power) as I + H·g(H), the corrected score is

    s + X̃ᵀ g(H) X̃ M s,    with g(h) = ((1 − h)^(−power) − 1) / h,

which needs no residuals, and so serves the families with several linear predictors too. A large fit leaves a unit
as it is if its leverages add up to very little, and the specification then says how little. CR2 adds the information
along each eigenvector of H whose eigenvalue is 1, times a dispersion, since no residual shows that variance.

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

_FULL_LEVERAGE = 1 - 1e-7  # A residual with this leverage is zero whatever the outcome, and is left out.
_NO_LEVERAGE = 1e-12  # g has reached its limit at zero here
_MOSTLY_ZERO = 0.1  # share of entries that are not zero, below which sparse products are the faster
_TALL = 4  # rows for each column, from which a cluster's X̃ is shortened
GATHERED_VALUES = 30_000_000  # of X̃, held at one time while the leverages of clusters are computed


@dataclass(frozen=True, eq=False)
class AtMaximum:
    """What every variance starts from."""

    specification: Specification
    theta: Array
    root: Array  # of the inverse information, which is root·rootᵀ
    inverse: Array
    parameters: float  # spent, which a ridge makes fewer than the coordinates
    model_dispersion: float  # the factor that makes the inverse information the model's own covariance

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


def _full_leverage_information(hat: Array, x: Array) -> Array:
    """X̃ᵀΠX̃ for a batch of H and X̃, where Π projects on the eigenvectors of H that have full leverage."""
    information = np.zeros((len(x), x.shape[2], x.shape[2]))
    possible = np.einsum("bii->b", hat) > _FULL_LEVERAGE
    leverages, axes = np.linalg.eigh(hat[possible])
    along_axes = (axes.mT @ x[possible]) * (leverages > _FULL_LEVERAGE)[..., None]
    information[possible] = along_axes.mT @ along_axes
    return information


def _by_row(block: EvaluatedRows, entry: Callable[[int, int], Array | None]) -> Array:
    """A symmetric matrix for each row, (rows, K, K), from its entries for j ≤ k."""
    count = len(block.z)
    matrices = np.zeros((len(block.rows), count, count))
    for j, k in combinations_with_replacement(range(count), 2):
        values = entry(j, k)
        if values is not None:
            matrices[:, j, k] = matrices[:, k, j] = values
    return matrices


def _information_by_row(block: EvaluatedRows) -> Array:
    """W of one copy of each row: its information in its linear predictors."""
    weight = block.informative_weight / block.rows.count
    return np.nan_to_num(_by_row(block, block.terms.information)) * weight[:, None, None]


def _roots(information: Array) -> Array:
    """W^½ of each row: a matrix L for which LᵀL is W."""
    if information.shape[1] == 1:
        return np.sqrt(information)
    sizes, axes = np.linalg.eigh(information)
    return np.sqrt(np.maximum(sizes, 0))[:, :, None] * axes.transpose(0, 2, 1)


def _total_leverages(information: Array, covariances: Array) -> Array:
    """The trace of H for one copy of each row, given the covariances of its linear predictors."""
    return np.einsum("njk,njk->n", information, covariances)


# Rows as units.


def _row_meat(fit: AtMaximum, power: float = 0.0) -> Array:
    return _over_rows(fit, power)[0]


def _over_rows(fit: AtMaximum, power: float) -> tuple[Array, Array]:
    """The sum of the squared scores, and the information of full leverage that their correction met."""
    inverse = fit.inverse
    ignored_leverage = fit.specification.ignored_leverage

    def sums(block: EvaluatedRows) -> tuple[Array, Array]:
        rows = block.rows
        full = np.zeros_like(inverse)
        score = (block.terms.score * rows.weight / rows.count).T  # of one copy, in its linear predictors
        if power:
            information = _information_by_row(block)
            covariances = _by_row(block, partial(block.predictor_covariance, inverse))
            corrected = _total_leverages(information, covariances) > ignored_leverage
            roots = _roots(information[corrected])
            weighted = roots @ covariances[corrected]
            hat = weighted @ roots.transpose(0, 2, 1)
            correction = _g_times(hat, np.einsum("nij,nj->ni", weighted, score[corrected]), power)
            score[corrected] += np.einsum("nij,ni->nj", roots, correction)
            full_by_row = np.zeros_like(information)
            full_by_row[corrected] = _full_leverage_information(hat, roots)
            if full_by_row.any():
                full = block.gram(rows.count, lambda j, k: full_by_row[:, j, k])
        return block.gram(rows.count, lambda j, k: score[:, j] * score[:, k]), full

    return fit.total(sums)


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


def _squared(scores: Any) -> Array:
    """Σ s sᵀ over the rows of a sparse matrix."""
    if scores.nnz > _MOSTLY_ZERO * np.prod(scores.shape):
        scores = scores.toarray()
    return dense(scores.T @ scores)


def _cr1_meat(fit: AtMaximum) -> Array:
    """As R's `vcovCL`, which also allows for the parameters of a linear model."""
    sample = fit.specification.sample
    factor = sample.clusters / (sample.clusters - 1)
    if fit.specification.likelihood.of_rows.is_least_squares:
        factor *= np.divide(sample.units - 1, sample.units - fit.parameters)
    return factor * _squared(_cluster_scores(fit))


@dataclass(frozen=True, eq=False)
class _WeightedColumns:
    """A cluster's X̃, or any matrix with the same X̃ᵀX̃, which is all that the correction depends on.

    Adding two stacks their rows. A tall stack is replaced by the triangle of its QR decomposition, so a cluster needs
    little memory however many rows it has, and in however many partitions they lie.
    """

    x: Array

    def __add__(self, other: "_WeightedColumns") -> "_WeightedColumns":
        stacked = np.vstack([self.x, other.x])
        return _WeightedColumns(_shortened(stacked) if len(stacked) > _TALL * stacked.shape[1] else stacked)


def _shortened(x: Array) -> Array:
    return np.asarray(np.linalg.qr(x, mode="r")) if len(x) > x.shape[1] else x


def _over_clusters(fit: AtMaximum) -> tuple[Array, Array]:
    """The sum of the squares of the corrected scores, and the information of full leverage."""
    scores = _cluster_scores(fit)
    is_uncorrected = np.ones(scores.shape[0], bool)
    meat = np.zeros_like(fit.inverse)
    full = np.zeros_like(fit.inverse)
    for clusters in _batches_to_correct(fit):
        gathered = _gather_weighted_columns(fit, clusters)
        corrected = scores[clusters].toarray()
        for score, cluster in zip(corrected, clusters.tolist()):
            touched = gathered[cluster].x.any(axis=0)  # A cluster meets only some of the levels of a large factor.
            x = _shortened(gathered[cluster].x[:, touched])
            whitened = x @ fit.root[touched]
            moved = whitened @ (score[touched] @ fit.root[touched])  # X̃ M s
            hat = (whitened @ whitened.T)[None]
            score[touched] += _g_times(hat, moved[None], power=0.5)[0] @ x
            full[np.ix_(touched, touched)] += _full_leverage_information(hat, x[None])[0]
        meat += _squared(sparse.csr_array(corrected))
        is_uncorrected[clusters] = False
    return meat + _squared(scores[np.flatnonzero(is_uncorrected)]), full


def _batches_to_correct(fit: AtMaximum) -> list[Array]:
    """The clusters whose leverage counts, in batches whose X̃ fit into memory together."""
    specification = fit.specification
    count = specification.sample.clusters
    inverse = fit.inverse

    def sums(block: EvaluatedRows) -> tuple[Array, Array]:
        rows = block.rows
        assert rows.cluster is not None
        covariances = _by_row(block, partial(block.predictor_covariance, inverse))
        leverages = _total_leverages(_information_by_row(block), covariances) * rows.count
        return np.bincount(rows.cluster, leverages, count), np.bincount(rows.cluster, minlength=count)

    leverages, sizes = fit.total(sums)
    clusters = np.flatnonzero(leverages > specification.ignored_leverage)
    width = specification.columns.size
    values = np.minimum(sizes[clusters] * specification.columns.n_predictors, _TALL * width) * width
    batch_of_each = np.cumsum(values) // GATHERED_VALUES
    return [clusters[batch_of_each == batch] for batch in np.unique(batch_of_each)]


def _gather_weighted_columns(fit: AtMaximum, clusters: Array) -> dict[int, _WeightedColumns]:
    likelihood = fit.specification.likelihood
    theta = fit.theta

    def of_block(rows: Rows) -> dict[int, _WeightedColumns]:
        assert rows.cluster is not None
        wanted = np.flatnonzero(np.isin(rows.cluster, clusters))
        if not len(wanted):
            return {}
        wanted = wanted[np.argsort(rows.cluster[wanted], kind="stable")]
        block = EvaluatedRows(likelihood, rows[wanted], theta)
        roots = _roots(_information_by_row(block) * block.rows.count[:, None, None])
        x = np.concatenate([roots[:, :, k, None] * dense(z)[:, None, :] for k, z in enumerate(block.z)], axis=2)
        present, starts = np.unique(rows.cluster[wanted], return_index=True)
        parts = [_shortened(part.reshape(-1, len(theta))) for part in np.split(x, starts[1:])]
        return dict(zip(present.tolist(), map(_WeightedColumns, parts)))

    return fit.specification.total(of_block)


def _bell_mccaffrey_meat(fit: AtMaximum) -> Array:
    """The dispersion is the mean ratio of the meat to the information, or the model's own if that is more."""
    meat, full = _over_clusters(fit) if fit.specification.sample.clusters else _over_rows(fit, power=0.5)
    if not full.any():
        return meat
    with_residuals = max(fit.parameters - round((fit.inverse * full).sum()), 1)
    return meat + max((fit.inverse * meat).sum() / with_residuals, fit.model_dispersion) * full


# The units of a survey.


def _survey_meat(fit: AtMaximum) -> Array:
    """As R's `svyrecvar`: squares about the stratum's mean, times n/(n − 1). A lonely unit's are taken about 0."""
    sample = fit.specification.sample
    drawn = sample.units_drawn
    assert drawn is not None
    factors = np.where(drawn > 1, drawn / np.maximum(drawn - 1, 1), 1.0)

    def scores_of_one_copy(block: EvaluatedRows) -> Array:
        weight = block.rows.weight / block.rows.count
        return np.hstack([dense(scale_rows(z, score * weight)) for z, score in zip(block.z, block.terms.score)])

    def by_stratum(stratum: Any, copies: Array, scores: Array) -> tuple[Array, Array]:
        members = sparse.csr_array((np.array(copies), (stratum, np.arange(len(scores)))), (len(drawn), len(scores)))
        return members @ scores, members.sum(axis=1)

    def squares(stratum: Any, copies: Array, scores: Array) -> Array:
        deviations = scores - means[stratum]
        return (deviations.T * factors[stratum] * copies) @ deviations

    def total(function: Callable[[Any, Array, Array], Any]) -> Any:
        """The sum of a function of some units' strata, copies and scores."""
        if clusters is not None:
            return function(*clusters)
        return fit.total(lambda block: function(block.rows.stratum, block.rows.count, scores_of_one_copy(block)))

    clusters = None
    if sample.clusters:
        strata = fit.specification.total(lambda rows: [np.unique(np.c_[rows.cluster, rows.stratum], axis=0)])
        stratum_of_cluster = np.unique(np.vstack(strata), axis=0)[:, 1]
        clusters = (stratum_of_cluster, np.ones(sample.clusters), _cluster_scores(fit).toarray())
    sums, analysed = total(by_stratum)
    means = np.where(drawn[:, None] > 1, sums / drawn[:, None], 0.0)
    of_the_rest = squares(np.arange(len(drawn)), drawn - analysed, np.zeros_like(means))  # Their scores are zero.
    return total(squares) + of_the_rest


# The middle of each sandwich, with its correction for small samples. The model-based variance has none.
VARIANCES: dict[str, Callable[[AtMaximum], Array] | None] = {
    "model": None,
    "HC0": _row_meat,
    "HC1": _hc1_meat,
    "HC2": partial(_row_meat, power=0.5),
    "HC3": partial(_row_meat, power=1.0),
    "CR1": _cr1_meat,
    "CR2": _bell_mccaffrey_meat,
    "survey": _survey_meat,
}
