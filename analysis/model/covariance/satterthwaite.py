"""Bell and McCaffrey's degrees of freedom for CR2, and Pustejovsky and Tipton's for a joint test.

If the model's own variance were right, the CR2 variance of cᵀθ would be a quadratic form with a matrix G that has a
row and a column for each unit. Satterthwaite's approximation gives it (tr G)² / tr G² degrees of freedom. In the terms
of `leverage_correction`, and with c̃ = Rᵀc:

    G[g, g] = c̃ᵀP_g c̃        G[g, h] = −b_gᵀb_h        b_g = P_g (I − P_g)^(−1/2) c̃

G itself is never needed, since the sum of all (b_gᵀb_h)² is the squared norm of Σb_g b_gᵀ.

A small fit gets that exactly. A large one gets a lower bound, which needs only the diagonal and the odds
o = λ/(1 − λ) of each unit's largest leverage. The squares off the diagonal add up to at most ΣG[g, g]²o, and also to
at most (ΣG[g, g]o)² − Σ(G[g, g]o)². Both are exact for the mean of a level with equal units. A rougher bound,
tr G / ΣG[g, g]o, is a ratio of two quadratic forms in c and so needs no pass over the rows. It is used where it exceeds
`PLENTY`, and for the predictions of a large fit's single rows.

For q functions at once each entry of G is a q × q matrix Γ. With the functions scaled so that ΣΓ[g, g] = I, the joint
test has q(q + 1) / Σ((tr Γ)² + tr Γ²) degrees of freedom, which for q = 1 are the same as above.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block, Dense
from analysis.design.matrix.layout import Matrix
from analysis.engines.likelihood import BlockLikelihood
from analysis.model.covariance.cluster_information import predictor_rows, products_by_cluster, rows_at_once
from analysis.model.covariance.degrees import Degrees, HotellingDegrees
from analysis.model.covariance.leverage_correction import MOST_HELD_VALUES, RowCorrection
from analysis.model.covariance.scores import AtEstimate, predictor_covariances, times_count
from analysis.model.covariance.units import ClusterTotals
from analysis.rows.rows import Rows, ones

PLENTY = 200  # With more degrees of freedom, a 95% interval is within 0.6% of the normal one.
_WORKING_VALUES = 2_000_000  # in an array for one batch of functions
_MOST_FOR_QUARTIC = 24  # parameters; the work for each row grows with their fourth power
_UNNOTICED = 1e-8  # an error in 1/df, which moves an interval by about as much
_HARMLESS = 0.004  # an error in 1/df that moves no interval by 1%
_SINGULAR = 1e-12  # an eigenvalue of a correlation matrix that is only rounding


def _batches(functions: Array, values_each: float) -> list[Array]:
    size = max(1, int(_WORKING_VALUES // values_each))
    return [functions[start : start + size] for start in range(0, len(functions), size)]


def _whitening(covariance: Array) -> Array | None:
    """The combinations of some functions that make their covariance the identity, or None if it is singular."""
    errors = np.sqrt(covariance.diagonal())
    if not (errors > 0).all():
        return None
    variances, axes = np.linalg.eigh(covariance / errors / errors[:, None])
    return (axes / np.sqrt(variances)).T / errors if variances[0] > _SINGULAR else None


@dataclass(frozen=True, eq=False, kw_only=True)
class RoughDegrees(HotellingDegrees):
    """The rough bound, cᵀMc / cᵀNc. `inverse` is M, and `by_odds` is N = M(ΣBo)M. No estimate has more than `df`."""

    inverse: Array
    by_odds: Array

    @property
    def varies(self) -> bool:
        return True

    def _within_range(self, df: Array) -> Array:
        """A function that θ does not move has 0/0 degrees of freedom, and no error for them to matter to."""
        return np.where(np.isnan(df), self.df, np.clip(df, 1, self.df))

    def of_each(self, jacobian: Array) -> Array:
        variances, by_odds = (((jacobian @ matrix) * jacobian).sum(axis=1) for matrix in (self.inverse, self.by_odds))
        return self._within_range(variances / by_odds)

    def of_rows(self, likelihood: BlockLikelihood, block: Block, slopes: Array) -> Array:
        variances, by_odds = (
            np.einsum("fjn,jkn,fkn->fn", slopes, predictor_covariances(likelihood, block, matrix), slopes)
            for matrix in (self.inverse, self.by_odds)
        )
        df = self._within_range(variances / by_odds)
        # Each distinct value costs a slow quantile of t, so those that hardly matter are rounded down to a few.
        return np.where(df < PLENTY, df, PLENTY * np.exp2(np.floor(np.log2(df / PLENTY))))

    def of_averages(self, of_theta: Array, own_share: Array, effective_units: float) -> Array:
        """Both parts of the variance are learnt from the same units, so their degrees of freedom do not add up."""
        return 1 / ((1 - own_share) / of_theta + own_share / max(effective_units - 1, 1))

    def without_rows(self) -> Degrees:
        return RoughDegrees(self.df, inverse=self.inverse, by_odds=self.by_odds)

    def wishart_df(self, jacobian: Array) -> float:
        return float(self.of_each(jacobian)[0]) if len(jacobian) == 1 else min(self._of_several(jacobian), self.df)

    def _of_several(self, jacobian: Array) -> float:
        raise NotImplementedError("A joint test needs the units, which were left behind.")


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactDegrees(RoughDegrees):
    """For a small fit. A unit stands for so many `copies`, and its P is Σddᵀ over its `components` d."""

    root: Array
    components: Array  # (units, components, θ)
    leverages: Array  # (units, components)
    copies: Array

    @classmethod
    def of(cls, df: float, root: Array, components: Array, leverages: Array, copies: Array) -> "ExactDegrees":
        """From components of the information in θ itself."""
        whitened = components.reshape(-1, len(root)) @ root
        weights = (copies[:, None] * leverages / (1 - leverages)).ravel()
        return cls(
            df,
            inverse=root @ root.T,
            by_odds=root @ ((whitened.T * weights) @ whitened) @ root.T,
            root=root,
            components=whitened.reshape(components.shape),
            leverages=leverages,
            copies=copies,
        )

    def without_rows(self) -> Degrees:
        return self

    def of_each(self, jacobian: Array, tolerance: float = _UNNOTICED) -> Array:
        df = [self._of_batch(batch, tolerance) for batch in _batches(jacobian, self.leverages.size)]
        return self._within_range(np.concatenate([np.empty(0), *df]))

    def of_rows(self, likelihood: BlockLikelihood, block: Block, slopes: Array) -> Array:
        if len(self.root) <= _MOST_FOR_QUARTIC:
            jacobian = np.einsum("fkn,nkp->fnp", slopes, predictor_rows(likelihood, block))
            return self._by_quartic_form(jacobian.reshape(-1, len(self.root))).reshape(jacobian.shape[:2])
        df = super().of_rows(likelihood, block, slopes)
        functions, rows = np.nonzero(df < PLENTY)
        if len(rows):
            jacobian = np.einsum("nk,nkp->np", slopes[functions, :, rows], predictor_rows(likelihood, block)[rows])
            df[functions, rows] = self.of_each(jacobian, _HARMLESS)
        return df

    def _by_quartic_form(self, jacobian: Array) -> Array:
        """The same as `of_each`, at a cost that does not grow with the units."""
        first, second = np.triu_indices(len(self.root))
        df = []
        for batch in _batches(jacobian @ self.root, len(first)):
            products = batch[:, first] * batch[:, second]
            trace, squares = self._forms
            df.append((products @ trace) ** 2 / np.einsum("nj,nj->n", products @ squares, products))
        return self._within_range(np.concatenate(df))

    @cached_property
    def _forms(self) -> tuple[Array, Array]:
        """tr G and tr G², as a linear and a quadratic form in the products c̃ⱼc̃ₖ with j ≤ k."""
        size = len(self.root)
        first, second = np.triu_indices(size)
        pairs = np.arange(len(first))
        places = np.zeros((size, size, len(pairs)))
        places[first, second, pairs] = places[second, first, pairs] = 1
        merge = places.reshape(size * size, -1)  # It adds up the two places of each pair.

        def of_each_unit(factors: Array) -> Array:
            """Σ factor·ddᵀ over a unit's components, flattened."""
            return ((self.components.mT * factors[:, None]) @ self.components).reshape(len(self.copies), -1)

        def squares(table: Array) -> Array:
            return (table.T * self.copies) @ table

        diagonal = of_each_unit(np.ones_like(self.leverages)) @ merge
        length_of_b = of_each_unit(self.leverages / (1 - self.leverages)) @ merge
        moments_of_b = squares(of_each_unit((1 - self.leverages) ** -0.5))
        moments_of_b = moments_of_b.reshape((size,) * 4).swapaxes(1, 2).reshape(size * size, -1) @ merge
        return self.copies @ diagonal, squares(diagonal) + moments_of_b.T @ moments_of_b - squares(length_of_b)

    def _along_components(self, jacobian: Array) -> Array:
        """dᵀc̃ for each function and component, as (functions, units, components)."""
        along = jacobian @ self.root @ self.components.reshape(-1, len(self.root)).T
        return along.reshape(len(jacobian), *self.leverages.shape)

    def _vectors_b(self, along: Array) -> Array:
        """b for each unit and function, as (units, functions, θ)."""
        return (along / np.sqrt(1 - self.leverages)).swapaxes(0, 1) @ self.components

    def _of_batch(self, jacobian: Array, tolerance: float) -> Array:
        along = self._along_components(jacobian)
        squares = along**2
        diagonal = squares.sum(axis=2)
        squared_trace = (diagonal @ self.copies) ** 2
        # First a bound on the squares off the diagonal, which is often too small for their exact sum to matter.
        inflated = np.einsum("fuc,uc->fu", squares, 1 / (1 - self.leverages))
        off_diagonal = (inflated * np.einsum("fuc,uc->fu", squares, self.leverages)) @ self.copies
        doubtful = np.flatnonzero(off_diagonal > tolerance * squared_trace)
        for batch in _batches(doubtful, len(self.copies) * len(self.root)):
            b = np.ascontiguousarray(self._vectors_b(along[batch]).swapaxes(0, 1))
            with_itself = np.einsum("fup,fup->fu", b, b) ** 2 @ self.copies
            b *= np.sqrt(self.copies)[:, None]
            products = b @ b.mT if len(self.copies) < len(self.root) else b.mT @ b  # Either has the same norm.
            off_diagonal[batch] = np.einsum("fjk,fjk->f", products, products) - with_itself
        return squared_trace / (diagonal**2 @ self.copies + off_diagonal)

    def _of_several(self, jacobian: Array) -> float:
        count = len(jacobian)
        along = self._along_components(jacobian)
        weighted = (along * np.sqrt(self.copies)[:, None]).reshape(count, -1)
        whitening = _whitening(weighted @ weighted.T)
        if whitening is None:
            return np.nan
        along = np.tensordot(whitening, along, 1)
        by_unit = along.swapaxes(0, 1)
        b = self._vectors_b(along)
        on_diagonal = (_variance_terms(by_unit @ by_unit.mT) - _variance_terms(b @ b.mT)) @ self.copies
        return count * (count + 1) / (on_diagonal + _over_all_pairs(b * np.sqrt(self.copies)[:, None, None]))


def _variance_terms(matrices: Array) -> Array:
    """(tr Γ)² + tr Γ² for each matrix Γ."""
    return np.einsum("...ss->...", matrices) ** 2 + np.einsum("...st,...ts->...", matrices, matrices)


def _over_all_pairs(b: Array) -> float:
    """The sum of the variance terms of b_g b_hᵀ over all units g and h, by whichever way round is less work."""
    units, count, size = b.shape
    if size * size < units * max(size / count, 1) and (count * size) ** 2 <= MOST_HELD_VALUES:
        flat = b.reshape(units, -1)
        moments = (flat.T @ flat).reshape(count, size, count, size)
        return float((moments**2).sum() + np.einsum("satb,tasb->", moments, moments))
    flat = b.reshape(-1, size)
    total = 0.0
    for batch in _batches(b, units * count**2):
        products = (batch.reshape(-1, size) @ flat.T).reshape(len(batch), count, units, count)
        total += _variance_terms(products.swapaxes(1, 2)).sum()
    return total


class _DiagonalSums(NamedTuple):
    """Sums over the units of their diagonal entries G and odds o, for each function."""

    trace: Array  # ΣG
    squares: Array  # ΣG²
    squares_by_odds: Array  # ΣG²o
    by_odds: Array  # ΣGo
    squares_of_by_odds: Array  # Σ(Go)²

    @classmethod
    def of(cls, diagonal: Array, leverage: Array, copies: Array) -> "_DiagonalSums":
        odds = leverage / (1 - leverage)
        by_odds = copies * odds
        trace, trace_by_odds = np.dot([copies, by_odds], diagonal.T)
        squares, squares_by_odds, squares_of_by_odds = np.dot([copies, by_odds, by_odds * odds], diagonal.T**2)
        return cls(trace, squares, squares_by_odds, trace_by_odds, squares_of_by_odds)

    @property
    def off_diagonal(self) -> Array:
        """The lesser of the two bounds on the sum of the squares off the diagonal."""
        return np.minimum(self.squares_by_odds, self.by_odds**2 - self.squares_of_by_odds)


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundedDegrees(RoughDegrees):
    """For a large fit, whose `matrix` is passed over again. With clusters, each has its `largest_leverages`."""

    matrix: Matrix
    at_estimate: AtEstimate
    largest_leverages: Array | None = None

    def of_each(self, jacobian: Array) -> Array:
        df = super().of_each(jacobian)
        at_estimate = self.at_estimate
        clusters = 0 if self.largest_leverages is None else len(self.largest_leverages)
        values_each = max(clusters, min(self.matrix.chunk, self.matrix.size) * len(at_estimate.likelihood.columns))
        for batch in _batches(np.flatnonzero(df < min(PLENTY, self.df)), values_each):
            sums = self._sums(partial(at_estimate.information_along, directions=jacobian[batch] @ self.inverse))
            df[batch] = self._within_range(sums.trace**2 / (sums.squares + sums.off_diagonal))
        return df

    def _sums(self, diagonal_of: Callable[[Block, Array], Array]) -> _DiagonalSums:
        """`diagonal_of` takes a block and its rows' information, and gives each row's part in G, (functions, rows)."""
        at_estimate = self.at_estimate
        if self.largest_leverages is None:
            correction = RowCorrection(at_estimate, is_exact=False)

            def of_rows(block: Block, rows: Rows) -> _DiagonalSums:
                corrected = correction.corrected(block, rows)
                return _DiagonalSums.of(
                    diagonal_of(block, corrected.information), corrected.largest_leverage, rows.count
                )

            return _DiagonalSums(*self.matrix.total(of_rows))
        count = len(self.largest_leverages)

        def of_clusters(block: Block, rows: Rows) -> ClusterTotals:
            diagonal = Dense(diagonal_of(block, at_estimate.terms(block, rows).information))
            return ClusterTotals.of(rows, count, lambda codes, size: diagonal.grouped(rows.count, codes, size))

        return _DiagonalSums.of(self.matrix.total(of_clusters).table().T, self.largest_leverages, ones(count))

    def _of_several(self, jacobian: Array) -> float:
        """tr Γ² is at most (tr Γ)², and equals it for a row of a GLM. So the bounds for one function serve."""
        count = len(jacobian)
        whitening = _whitening(jacobian @ self.inverse @ jacobian.T)
        if whitening is None:
            return np.nan
        at_estimate = self.at_estimate
        directions = whitening @ jacobian @ self.inverse
        projection = directions.T @ directions
        sums = self._sums(lambda block, information: at_estimate.trace(block, information, projection)[None])
        squared_traces = sums.squares[0]
        on_diagonal = 2 * squared_traces
        if count * (count + 1) / on_diagonal < PLENTY * count:
            on_diagonal = squared_traces + self._traces_of_squares(directions, at_most=squared_traces)
        return count * (count + 1) / (on_diagonal * (1 + sums.off_diagonal[0] / squared_traces))

    def _traces_of_squares(self, directions: Array, at_most: float) -> float:
        """Σ tr Γ[g, g]² over the clusters, if there is room for their matrices."""
        if self.largest_leverages is None or len(self.largest_leverages) * len(directions) ** 2 > MOST_HELD_VALUES:
            return at_most
        at_estimate = self.at_estimate
        layout = self.matrix.layout
        count = len(self.largest_leverages)

        def sums(rows: Rows) -> Array:
            assert rows.cluster is not None
            block = layout.block(rows)
            information = at_estimate.as_matrices(times_count(at_estimate.terms(block, rows).information, rows))
            moves = at_estimate.likelihood.linear(block, directions).transpose(2, 0, 1)
            return products_by_cluster(moves, information, rows.cluster, count)

        return float((self.matrix.table.total(sums, rows_at_once(at_estimate.likelihood, len(directions))) ** 2).sum())
