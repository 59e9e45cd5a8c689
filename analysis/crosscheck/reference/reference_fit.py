"""statsmodels' account of a model: estimates, variances and log-likelihood, and the conditions of a maximum.

Where statsmodels can fit the model, the estimates are its own. Otherwise they are ours plus one Newton step under
its likelihood. The objective is concave, so that step is zero exactly when our estimate is the maximum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from analysis.arrays import Array
from analysis.crosscheck.reference import row_likelihood
from analysis.crosscheck.reference.reference_sums import ReferenceSums, Sums
from analysis.engines.separation.directions import nonnegative_shares
from analysis.model.model import FittedModel
from analysis.rows.rows import is_ones
from analysis.rows.table import all_rows

REFIT_CELLS = 400_000  # rows × parameters up to which statsmodels' own fit takes a fraction of a second
_REFIT_PARAMETERS = 300
_ORDINAL_WORK = 1_500_000  # parameters² × (rows + overhead), since its ordinal model differentiates numerically
_ORDINAL_OVERHEAD = 3_000
_EXACT_FIT = 1e-8  # residuals this small against the fitted values are mostly rounding
_STRIDE = 1e-3  # a Newton step in η that no finite maximum leaves
_CLIPPING = 5.0  # the least mean that statsmodels is given, in units of the machine's precision
_DEPENDENT = 1e-9  # singular value, against the largest, below which the rows on an edge repeat each other
_LOWER = 1e-13  # share of a log-likelihood by which one is lower than another beyond rounding
_EPSILON = float(np.finfo(float).eps)


class Unresolved(ArithmeticError):
    """statsmodels' arithmetic cannot follow the fit. The message says why."""


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """`params` and `variances` are in the order of the fit's. Differences are measured against the `yardsticks`,
    which are model-based standard errors. `rounding` is how many of those the arithmetic alone may be out by.

    `conditions` are quantities that are zero at a true maximum, each with the size that rounding allows.
    """

    params: Array
    variances: Array
    yardsticks: Array
    loglik: float
    rounding: float
    conditions: dict[str, tuple[float, float]]
    refitted: bool


def fit_reference(model: FittedModel, reference_sums: ReferenceSums) -> ReferenceFit:
    theta = _own_estimate(model, reference_sums)
    if theta is not None:
        sums = _sum(model, reference_sums, theta)
        # statsmodels also reports convergence outside [0, 1], and far out where its clipped means stop changing.
        if (
            not (sums.clipped or sums.overshoot)
            and np.isfinite(sums.loglik)
            and not _stalled(model, reference_sums, sums)
        ):
            return _conclude(model, reference_sums, theta, sums, refitted=True)
    theta = model.theta
    return _conclude(model, reference_sums, theta, _sum(model, reference_sums, theta), refitted=False)


def _stalled(model: FittedModel, reference_sums: ReferenceSums, sums: Sums) -> bool:
    """Whether, by its own likelihood, statsmodels stopped below our estimate. Its scoring sticks near a risk of 1."""
    if not model.family.is_bounded:
        return False
    return _sum(model, reference_sums, model.theta).loglik > sums.loglik + _LOWER * abs(sums.loglik)


def _sum(model: FittedModel, reference_sums: ReferenceSums, theta: Array) -> Sums:
    return Sums(*reference_sums.total(model.design.rows, lambda rows: tuple(reference_sums.sums(rows, theta))))


def _own_estimate(model: FittedModel, reference_sums: ReferenceSums) -> Array | None:
    """statsmodels' fit, where it has this model and is quick."""
    solution, options, size = model.solution, model.options, len(model.theta)
    special = options.firth or options.ridge or not solution.maximum.is_interior
    repeats = model.family.name in ("multinomial", "ordinal")  # these take counts only as repeated rows
    length = model.nobs if repeats else model.design.size
    slow = length * size > REFIT_CELLS or size > _REFIT_PARAMETERS
    slow |= reference_sums.ordinal and size**2 * (length + _ORDINAL_OVERHEAD) > _ORDINAL_WORK
    if special or slow or not size or model.design.rows.partitioned or (repeats and options.weights):
        return None
    rows = all_rows(model.design.rows, "A refit")
    weight = None if is_ones(rows.weight) else rows.weight if repeats else rows.weight / rows.weight.mean()
    return row_likelihood.refit(
        reference_sums.family, reference_sums.columns(reference_sums.design.dense(rows)), rows.y, weight, rows.offset
    )


def _ridge(model: FittedModel, reference_sums: ReferenceSums) -> Array:
    """The second derivative of the penalty in θ."""
    columns = model.places % len(model.design.coding.names)
    shrunk = reference_sums.to_params[np.flatnonzero(columns >= (() in model.design.coding.terms))]
    return model.options.ridge * (shrunk.T @ shrunk).toarray()


def _inverses(model: FittedModel, information: Array, edge: Array) -> tuple[Array, Array]:
    """The inverse information along the directions in which θ is free; and a root of it with the edge let go."""
    separation = model.maximum.separation
    free = np.arange(len(information)) if separation is None else separation.free
    matrix = (information + model.problem.target.loglik_scale * edge.T @ edge)[np.ix_(free, free)]
    scale, root = matrix.diagonal() ** -0.5, np.zeros((len(information), len(free)))
    try:
        upper = linalg.cholesky(matrix * scale * scale[:, None])
    except ValueError as error:
        raise Unresolved("its information matrix is singular to rounding") from error
    root[free] = linalg.solve_triangular(upper, np.eye(len(free))) * scale[:, None]
    along = root @ linalg.null_space(np.linalg.qr(edge @ root, mode="r"), rcond=_DEPENDENT) if len(edge) else root
    return along @ along.T, root


def _conclude(
    model: FittedModel, reference_sums: ReferenceSums, theta: Array, sums: Sums, *, refitted: bool
) -> ReferenceFit:
    if sums.beyond:
        raise Unresolved(
            f"it rounds to zero the fitted probability of what was observed in {sums.beyond:,} of the rows"
        )
    totals, firth = model.totals, bool(model.options.firth)
    scale = np.sqrt(np.where(sums.squares > 0, sums.squares / model.design.size, 1))
    edge = np.concatenate([np.empty((0, len(theta))), *sums.edge])
    score, information, meat, spent = sums.score, sums.information, sums.meat, float(len(theta))
    if model.options.ridge:
        penalty = _ridge(model, reference_sums)
        score, information = score - penalty @ theta, information + penalty
    inverse, root = _inverses(model, information, edge)
    if model.options.ridge:
        spent -= (inverse * penalty).sum()
    if firth or reference_sums.kind in ("HC2", "HC3"):
        pull, levered = reference_sums.total(
            model.design.rows, lambda rows: reference_sums.sums_with_leverage(rows, theta, inverse, firth)
        )
        score, meat = score + pull if firth else score, meat if levered is None else levered
    step = inverse @ score

    loglik, dispersion, unit = sums.loglik, 1.0, totals.weight / totals.subjects
    if model.family.name == "gaussian":
        dispersion = np.divide(-2 * loglik, totals.subjects - spent)
        least = unit * (_EXACT_FIT * max(_gross(model, reference_sums) @ np.abs(theta), abs(totals.means[0]))) ** 2
        loglik = -totals.weight / 2 * (np.log(-4 * np.pi * loglik / totals.weight) + 1)
        loglik, unit = (loglik, dispersion) if least < dispersion < np.inf else (np.nan, least)

    conditions = _conditions(
        model, sums, np.abs(step * scale).max(initial=0), (abs(step @ information @ step) / unit) ** 0.5
    )
    if len(edge):
        conditions["gain from leaving the boundary"] = _unexplained(score @ root, edge @ root) / unit**0.5, 1e-4
    yardsticks = np.linalg.norm(reference_sums.to_params @ root, axis=1) * unit**0.5

    # Each of these multiplies the machine's precision. First the terms that cancel in η, and in orthogonalising.
    gross, sharpness = (
        _gross(model, reference_sums),
        np.sqrt((sums.information.diagonal() / scale**2).max(initial=0) / unit),
    )
    losses = [gross @ np.abs(theta) * sharpness, (gross / scale).max(initial=1)]
    # Then the inversion of the information, to which a mean rounded near an end of its range adds noise.
    noise = information.diagonal() + bool(sums.clipped) * _CLIPPING * totals.weight * scale**2
    losses.append((noise * (root**2).sum(axis=1)).max(initial=1))
    if meat is None:
        variances = _variances(reference_sums.to_params, inverse * dispersion)
    else:
        meat = _full_meat(model, meat, spent)
        variances = _variances(reference_sums.to_params, inverse @ meat @ inverse)
        cancelling = np.abs(reference_sums.to_params @ inverse) @ np.sqrt(meat.diagonal())
        losses.append(np.nan_to_num(cancelling**2 / np.maximum(variances, yardsticks**2)).max(initial=0))
    params = reference_sums.to_params @ (theta if refitted else theta + step)
    return ReferenceFit(params, variances, yardsticks, loglik, _EPSILON * sum(losses), conditions, refitted)


def _gross(model: FittedModel, reference_sums: ReferenceSums) -> Array:
    """The size of each coordinate's column if the columns combined in it did not cancel."""
    return np.tile(model.problem.rank.scale, reference_sums.family.n_predictors)[model.places] @ abs(
        reference_sums.to_params
    )


def _conditions(model: FittedModel, sums: Sums, stride: float, distance: float) -> dict[str, tuple[float, float]]:
    """`stride` is the next Newton step in units of η, and `distance` the same in standard errors."""
    conditions = {}
    if model.aliased:
        conditions["remainder of the aliased columns"] = np.sqrt(sums.remainder / model.design.size), 1e-6
    if model.family.name == "binomial" and model.link.name in ("log", "identity"):
        conditions["fitted probability outside 0 to 1"] = sums.overshoot, 1e-7
    if model.maximum.separation is not None:
        conditions["rows that contradict the separation"] = sums.contrary, 0.1
    if model.link.name != "identity" and not model.options.firth and not model.options.ridge:
        # A coefficient on its way to infinity has a vast standard error, but each step moves η by 0.03 or more.
        conditions["next step of the linear predictor"] = stride, _STRIDE
        if stride > _STRIDE and sums.clipped and distance < _STRIDE:
            raise Unresolved("a coefficient rests on fitted values that it rounds to an end of their range")
    return conditions


def _unexplained(score: Array, edge: Array) -> float:
    """Karush, Kuhn and Tucker's condition: the part of the score that is no push against the edge."""
    size = np.linalg.norm(score) or 1.0  # the solver's own check is for vectors of unit length
    normals = edge / np.maximum(np.linalg.norm(edge, axis=1, keepdims=True), 1e-300)
    return float(np.linalg.norm(score - size * nonnegative_shares(normals, score / size) @ normals))


def _full_meat(model: FittedModel, meat: Any, spent: float) -> Array:
    """The middle of the sandwich, with its correction for small samples."""
    kind, units, clusters = model.covariance.kind, model.totals.units, model.design.clusters
    factor = np.divide(units, units - spent) if kind == "HC1" else 1.0
    if sparse.issparse(meat):
        meat = (meat.T @ meat).toarray() if meat.nnz < 0.1 * np.prod(meat.shape) else meat.T @ meat.toarray()
        factor = (
            clusters / (clusters - 1) * (np.divide(units - 1, units - spent) if model.family.name == "gaussian" else 1)
        )
    return factor * meat


def _variances(functions: Any, covariance: Array) -> Array:
    return np.maximum((functions * (functions @ covariance)).sum(axis=1), 0)
