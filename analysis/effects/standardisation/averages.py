"""The one `standardise`: set variables, predict, and average, with the Jacobian in the coefficients.

For rows x with weights w that sum to 1, a scenario's mean is Σ w μ(xβ) and its Jacobian Σ w μ′ x. With d the
derivative of x in a variable, the average slope is Σ w μ′ dβ and its Jacobian Σ w (μ″ dβ x + μ′ d). All are sums over
chunks of rows. Axes are named G (groups), J (outcomes), K (linear predictors), S (scenarios) and n (rows).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.effects.standardisation.counterfactuals import Counterfactual, all_columns
from analysis.effects.standardisation.interpolation import find_shortcut
from analysis.effects.standardisation.population import Population, RowBlock
from analysis.families.links import FAR, EffectScale
from analysis.model.linearised import Linearised
from analysis.model.model import Model
from analysis.model.predictor import Predictor
from analysis.rows.rows import is_ones
from analysis.rows.table import CHUNK_ROWS

_WORKING_VALUES = 100_000  # J × K × S × n for which the working arrays stay in cache
_MOST_SEARCHED = 2e8  # margins × dimensions × scenarios
_AT_THE_LIMIT = 1e-11  # distance from 0 or 1 that only the rounding of weights explains


def standardise(population: Population, changes: Sequence[Counterfactual]) -> list[Linearised]:
    """For each change, the mean prediction in each scenario or the average slope, as (G, J, S)."""
    model, predictor = population.model, population.model.predictor
    whole, depth = all_columns(model.design), len(predictor.beta) * len(model.totals.means)
    shortcuts = [find_shortcut(predictor, change) if model.maximum.boundary is None else None for change in changes]
    computed = [
        change if shortcut is None else replace(change, constant=shortcut.columns)
        for change, shortcut in zip(changes, shortcuts)
    ]

    def sums(row_block: RowBlock) -> tuple[Array, ...]:
        block, batch = row_block.block(whole), max(1, _WORKING_VALUES // (depth * len(row_block.rows)))
        slopes = _slopes(predictor, row_block, block, [change for change in computed if change.slope])
        found = (next(slopes) if each.slope else _means(predictor, row_block, block, each, batch) for each in computed)
        return tuple(array for arrays in found for array in arrays)

    averages = population.average(sums, max(256, min(CHUNK_ROWS // 2, 4 * _WORKING_VALUES // depth)))
    results = []
    for place, (change, shortcut) in enumerate(zip(changes, shortcuts)):
        found = averages[3 * place : 3 * place + 3]
        results.append(_estimates(model, change, *(found if shortcut is None else map(shortcut.restore, found))))
    return results


def _estimates(model: Model, change: Counterfactual, values: Array, jacobian: Array, own: Array) -> Linearised:
    """`jacobian` is (G, J, S, K, columns), and `own` is its part in the columns that change."""
    if change.constant is not None:
        own = own * change.constant[:, None, :]
    if not change.slope:
        jacobian[..., change.part.places] = 0
    _add_columns(jacobian, change, own)
    jacobian = model.problem.basis.in_theta(jacobian.reshape(*values.shape, -1))
    errorless = ~jacobian.any(axis=-1)
    if change.slope:  # flat at every row, as under a step or complete separation: there is no slope to report
        values = np.where(errorless, np.nan, values)
    elif not model.maximum.is_interior:
        extreme = (np.abs(values) < _AT_THE_LIMIT) | (np.abs(values - 1) < _AT_THE_LIMIT)
        errorless |= extreme & (model.maximum.boundary is not None)
        values = np.where(errorless & extreme, np.abs(values.round()), values)
    elif (
        model.link.effect_scale is EffectScale.MEAN and model.outcome.is_binary
    ):  # or a ratio would be divided by rounding
        values = np.where(np.abs(values - values.round()) < _AT_THE_LIMIT, values.round() + 0.0, values)
    if model.covariance.model_based is not None:  # so that no contrast takes such a mean as known
        errorless |= model.covariance.is_degenerate(jacobian.reshape(values.size, -1)).reshape(values.shape)
    jacobian[errorless | ~np.isfinite(values)] = np.nan
    return Linearised(values, jacobian, model.covariance)


def _add_columns(total: Array, change: Counterfactual, own: Array) -> None:
    if change.slope:  # the product rule may give one column several summands
        np.add.at(total.T, change.part.places, own.T)
    else:
        total[..., change.part.places] += own


def _tdot(block: Block, values: Array) -> Array:
    return block.tdot(values.reshape(-1, values.shape[-1])).reshape(*values.shape[:-1], -1)


def _total(values: Array, weight: Array) -> Array:
    return values.sum(axis=-1) if is_ones(weight) else np.dot(values, weight)


def _is_hopeless(predictor: Predictor, scenarios: int) -> bool:
    """Whether separation ties up so many rows that an open one is all but certain, and the search for it too long."""
    inequalities, size = (0, 0) if predictor.separation is None else predictor.separation.inequalities.shape
    return inequalities > 2 * size and inequalities * size * scenarios > _MOST_SEARCHED


def _means(
    predictor: Predictor, row_block: RowBlock, block: Block, change: Counterfactual, batch: int
) -> tuple[Array, ...]:
    rows, places = row_block.rows, change.part.places

    def unchanged(beta: Array) -> Array:
        beta = beta.copy()
        beta[:, places] = 0
        return block.dot(beta)[:, None]

    rest, found = unchanged(predictor.beta), []
    count, loose = len(change.alters if change.constant is None else change.constant), predictor.is_loose(places)
    if loose and _is_hopeless(predictor, count):
        predictor = replace(predictor, separation=None, beta=np.nan * predictor.beta)
    for start in range(0, count, batch):
        blocks = [row_block.block(change.part, alter) for alter in change.alters[start : start + batch]]

        def dot(beta: Array, blocks: list[Block] = blocks, start: int = start) -> Array:
            if change.constant is None:
                changed = np.stack([each.dot(beta[:, places]) for each in blocks], axis=1)
            else:
                changed = (beta[:, places] @ change.constant[start : start + batch].T)[..., None]
            return changed + (rest if beta is predictor.beta else unchanged(beta))

        mean, slope = predictor.family.mean_and_slope(
            predictor.linear_predictors(dot, rows.offset, fitted=row_block.fitted and not loose)
        )
        total = _total(mean, rows.weight)
        slope = (slope * rows.weight).swapaxes(1, 2)
        own = [_tdot(each, slope[:, s]) for s, each in enumerate(blocks)]
        found.append((total, _tdot(block, slope), np.stack(own, axis=1) if own else slope.sum(axis=-1)[..., None]))
    return tuple(np.concatenate(each, axis=1) for each in zip(*found))


def _slopes(
    predictor: Predictor, row_block: RowBlock, block: Block, changes: Sequence[Counterfactual]
) -> Iterator[tuple[Array, ...]]:
    rows, family = row_block.rows, predictor.family
    eta = predictor.linear_predictors(lambda beta: block.dot(beta)[:, None], rows.offset, fitted=row_block.fitted)
    slope = family.mean_and_slope(eta)[1] * rows.weight
    summed = slope.sum(axis=-1)[..., 0]
    # With one predictor the curvature is the same for every variable, up to its own rate.
    bend = family.mean_second_derivative(eta, np.ones((1, 1, 1))) * rows.weight if len(eta) == 1 else None
    shared = None if bend is None else _tdot(block, bend)[:, :, 0]
    for change in changes:
        derivative = None if change.constant is not None else row_block.block(change.part, change.alters[0])
        rate = _rate(predictor, change, derivative, slope)
        if shared is not None and rate.size == 1:
            value, jacobian = summed[:, 0] * rate.item(), shared * rate.item()
        else:
            value = np.einsum("jksn,ksn->j", slope, np.broadcast_to(rate, eta.shape))
            curvature = (family.mean_second_derivative(eta, rate) * rows.weight) if bend is None else bend * rate
            jacobian = _tdot(block, curvature)[:, :, 0]
        own = summed[..., None] if derivative is None else _tdot(derivative, slope[:, :, 0])
        yield value[:, None], jacobian[:, None], own[:, None]


def _rate(predictor: Predictor, change: Counterfactual, derivative: Block | None, slope: Array) -> Array:
    """The derivative of η in a variable, (K, 1, n or 1); NaN where it matters and the data do not settle it."""

    def dot(beta: Array) -> Array:
        own = beta[:, change.part.places] * change.unit  # what counts as no movement at all depends on the scale
        return own.sum(axis=1)[:, None, None] if derivative is None else derivative.dot(own)[:, None]

    if predictor.separation is None:
        return predictor.linear_predictors(dot, None) / change.unit
    rate = predictor.linear_predictors(dot, None, separately=True)
    idle = np.isnan(rate) & ~slope.any(axis=0)  # a risk that stays at its limit, whatever the open coefficient is
    return np.where(np.abs(rate) == FAR, np.nan, np.where(idle, 0.0, rate / change.unit))
