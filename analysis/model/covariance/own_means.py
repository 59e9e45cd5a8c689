"""The covariance of averages over the rows, for the population that the rows were drawn from.

An average Σw·m(x, θ̂) / Σw errs for two reasons: θ̂ is not θ, and these rows are not the population. So a unit's
influence on it is the Jacobian times its influence on θ̂, plus its *own* total of w·(m − average) / Σw. The two parts
are correlated where the model is wrong, so their variances cannot simply be added.

`OwnMeans` gives the covariance of θ̂ and S such own totals together. An average is then a function of (θ, own totals),
whose Jacobian is the usual one followed by a 1 for its own total, and the delta method goes on as before.

The caller gives each row's *contributions*, (m − average) / Σw as (S, rows), and they are weighted here. For an average
over a group, the other rows contribute zero. All is linear, so the contributions may also be any values of which the
true ones are combinations, such as m itself and a row of ones. That saves a first pass for the averages.

Here is the mean prediction of a linear model, whose error is then that of the mean outcome:

>>> import pandas as pd
>>> from analysis import fit
>>> from analysis.model.linearised import Linearised
>>> from analysis.model.question import model_of
>>> data = pd.DataFrame({"x": [0, 1, 2, 3, 4, 5], "y": [1, 3, 2, 6, 5, 7]})
>>> model = model_of(fit("y ~ x", data, family="gaussian", cov="HC0"), "example")
>>> own_means = OwnMeans.of(model)
>>> def contributions(rows):
...     return (model.theta[0] + model.theta[1] * rows.variables["x"][None] - 4) / 6
>>> total = own_means.table(model).total(lambda rows: own_means.sums(rows, contributions(rows)))
>>> mean = Linearised(np.array([4.0]), np.array([[1, 2.5, 1]]), enlarged_covariance(model, total))
>>> float(mean.errors[0].round(2)), float(data["y"].sem().round(2))
(0.95, 0.97)

Any other `Linearised` of the model joins these by `Linearised.under(covariance)`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Layout
from analysis.model.covariance.degrees import JointTest
from analysis.model.covariance.matrix import Covariance, quadratic_forms
from analysis.model.model import Model
from analysis.rows.rows import Rows
from analysis.rows.table import Table


@dataclass(frozen=True, eq=False)
class OwnMeans:
    """The sums over chunks that `enlarged_covariance` needs. It holds no data, so it is cheap to send to workers."""

    layout: Layout
    summand: Callable[[Block, Rows, Array], Any]

    @classmethod
    def of(cls, model: Model) -> "OwnMeans":
        assert model.covariance.influence is not None
        return cls(replace(model.problem.matrix.layout, expanded=False), model.covariance.influence.summand())

    @staticmethod
    def table(model: Model) -> Table:
        """The rows to pass over. Merged ones serve where each subject is a unit, since scores are linear in y."""
        columns = model.design.special_columns
        keeps_units = not (columns.cluster or columns.weights or columns.trials or model.population_weights)
        return model.design.distinct if keeps_units else model.design.rows

    def sums(self, rows: Rows, contributions: Array, block: Block | None = None) -> Any:
        """The part of some rows of the `table`, as the fit saw them. Parts add up by `rows.table.add`, in any order.

        Contributions must be finite: give zeros for an average that cannot be estimated.
        `block` is `layout.block(rows)`, for a caller that has it at hand.
        """
        return self.summand(self.layout.block(rows) if block is None else block, rows, contributions)


@dataclass(frozen=True, eq=False, kw_only=True)
class EnlargedCovariance(Covariance):
    """The covariance of θ̂ and then some own totals. What has no error under that `of_theta` has none here."""

    of_theta: Covariance
    effective_units: float

    def _in_theta(self, jacobian: Array) -> Array:
        return jacobian[:, : len(self.of_theta.matrix)]

    def is_degenerate(self, jacobian: Array) -> Array:
        return self.of_theta.is_degenerate(self._in_theta(jacobian))

    def is_unknown(self, jacobian: Array, variances: Array) -> Array:
        in_theta = self._in_theta(jacobian)
        return self.of_theta.is_unknown(in_theta, quadratic_forms(in_theta, self.of_theta.matrix))

    def degrees_of_freedom(self, jacobian: Array) -> Array:
        in_theta = self._in_theta(jacobian)
        df = self.of_theta.degrees_of_freedom(in_theta)
        if not self.degrees.varies:
            return df
        size = in_theta.shape[1]
        own = np.maximum(quadratic_forms(jacobian[:, size:], self.matrix[size:, size:]), 0)
        own_share = np.nan_to_num(own / (own + quadratic_forms(in_theta, self.of_theta.matrix)))
        return self.degrees.of_averages(df, own_share, self.effective_units)

    def joint_test(self, values: Array, jacobian: Array) -> JointTest:
        return self.degrees.joint_test(self._wald_statistic(values, jacobian), self._in_theta(jacobian))


def enlarged_covariance(model: Model, total: Any) -> EnlargedCovariance:
    """The covariance of (θ̂, own totals), from the sum of `OwnMeans.sums` over all the rows.

    Its first block is the model's own covariance, so an average to which all rows contribute alike keeps its error.
    """
    covariance = model.covariance
    assert covariance.influence is not None
    products = covariance.influence.products(total)
    theta_by_own = model.source.solution.inverse @ products.score_by_own
    own_by_own = products.own_by_own
    if not covariance.is_robust:
        explained = products.score_by_own.T @ theta_by_own / covariance.dispersion
        own_by_own = own_by_own + _shortfall(own_by_own - explained)
    return EnlargedCovariance(
        matrix=np.block([[covariance.matrix, theta_by_own], [theta_by_own.T, own_by_own]]),
        estimator=covariance.estimator,
        degrees=covariance.degrees,
        dispersion=covariance.dispersion,
        of_theta=covariance,
        effective_units=products.effective_units,
    )


def _shortfall(unexplained: Array) -> Array:
    """What keeps the enlarged matrix a covariance where the model's variance is far smaller than the residuals show.

    `unexplained` is the covariance of the own totals given θ̂, and this is its negative part. Ordinarily there is none.
    """
    unexplained = np.nan_to_num(unexplained)
    sizes = np.sqrt(np.abs(unexplained.diagonal()))
    sizes[sizes == 0] = 1  # Scaling keeps the rounding of a large total out of a small one.
    variances, axes = np.linalg.eigh(unexplained / sizes / sizes[:, None])
    axes *= sizes[:, None]
    return (axes * np.maximum(-variances, 0)) @ axes.T
