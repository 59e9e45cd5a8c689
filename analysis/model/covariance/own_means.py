"""The covariance of averages over the rows, for the population that the rows were drawn from.

An average Σw·m(x, θ̂) / Σw errs for two reasons: θ̂ is not θ, and these rows are not the population. So a unit's
influence on it is the Jacobian times its influence on θ̂, plus its *own* total of w·(m − average) / Σw. The two parts
are correlated where the model is wrong, so their variances cannot simply be added.

`OwnMeans` takes the sums from which `Influence.products` gives the covariance of θ̂ and such own totals. The caller
gives each row's *contributions*, as (values, rows), and they are weighted here. All is linear, so they may be any
values of which m − average is a combination, such as m itself and a row of ones. That saves a pass for the averages.

Here the own totals are those of the outcome about its mean, so their variance is that of the mean:

>>> import pandas as pd
>>> from analysis import fit
>>> from analysis.model.question import model_of
>>> data = pd.DataFrame({"y": [1, 3, 2, 6, 5, 7]})
>>> model = model_of(fit("y ~ 1", data), "The example")
>>> own_means = OwnMeans.of(model)
>>> total = model.design.rows.total(lambda rows: own_means.sums(rows, (rows.y[None] - 4) / 6))
>>> model.covariance.influence.products(total).own_by_own.round(3).item(), float(round(data["y"].var() / 6, 3))
(0.933, 0.933)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Layout
from analysis.model.model import Model
from analysis.rows.rows import Rows
from analysis.rows.table import Table


@dataclass(frozen=True, eq=False)
class OwnMeans:
    """The sums over chunks that `Influence.products` needs. It holds no data, so it is cheap to send to workers."""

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
        keeps_units = not (
            columns.cluster or columns.strata or columns.weights or columns.trials or model.population_weights
        )
        return model.design.distinct if keeps_units or model.design.grouping is not None else model.design.rows

    def sums(self, rows: Rows, contributions: Array, block: Block | None = None) -> Any:
        """The part of some rows of the `table`, as the fit saw them. Parts add up by `rows.table.add`, in any order.

        Contributions must be finite: give zeros for an average that cannot be estimated.
        `block` is `layout.block(rows)`, for a caller that has it at hand.
        """
        return self.summand(self.layout.block(rows) if block is None else block, rows, contributions)
