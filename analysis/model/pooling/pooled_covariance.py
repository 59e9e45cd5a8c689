"""The covariance of pooled coefficients. Its joint tests are D1.

D1 = QᵀW⁻¹Q / (k(1 + r)) for k functions with the pooled values Q and the mean covariance W within the imputations. The
covariance between them is too noisy to invert, so it enters only through r, the mean increase in variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines.likelihood import BlockLikelihood
from analysis.engines.separation.directions import Separation
from analysis.model.covariance.degrees import Degrees, JointTest
from analysis.model.covariance.matrix import Covariance, quadratic_forms
from analysis.model.covariance.satterthwaite.rough import forms_of_rows
from analysis.model.pooling.pooled_model import Imputations
from analysis.model.pooling.rubin import barnard_rubin_df, d1_df


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledDegrees(Degrees):
    """Barnard and Rubin's for any function of θ, from its variance `within` the imputations and its `total` one."""

    complete: Degrees  # those that complete data would give
    within: Array
    total: Array
    imputations: int

    @property
    def varies(self) -> bool:
        return True

    def of_each(self, jacobian: Array) -> Array:
        within, total = (quadratic_forms(jacobian, matrix) for matrix in (self.within, self.total))
        return self._pooled(within, total, self.complete.of_each(jacobian))

    def of_rows(self, likelihood: BlockLikelihood, block: Block, slopes: Array) -> Array:
        within, total = (forms_of_rows(likelihood, block, slopes, matrix) for matrix in (self.within, self.total))
        return self._pooled(within, total, self.complete.of_rows(likelihood, block, slopes))

    def _pooled(self, within: Array, total: Array, complete: Array | float) -> Array:
        share = np.where(total > 0, 1 - within / total, 0.0)
        return barnard_rubin_df(share, self.imputations - 1, complete)

    def without_rows(self) -> "PooledDegrees":
        return replace(self, complete=self.complete.without_rows())


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledCovariance(Covariance):
    """`matrix` is the total covariance: that `within` the imputations, and what the missing values add to it.

    `to_own` takes a Jacobian to each imputation's own coordinates, in which it may have one of the `separations`.
    Unless the imputations `share_columns`, some alias a column that others do not, and no joint test is possible.
    """

    within: Covariance  # with normal degrees of freedom, so that its joint test is Wald's chi-squared
    complete: Degrees
    imputations: Imputations
    to_own: tuple[Array, ...]
    separations: tuple[Separation | None, ...]
    share_columns: bool

    def joint_test(self, values: Array, jacobian: Array) -> JointTest:
        wald, tested, _ = self.within.joint_test(values, jacobian)
        if np.isnan(wald) or not self.share_columns or self._diverges(jacobian):
            return JointTest(np.nan, tested, np.nan)
        within = jacobian @ self.within.matrix @ jacobian.T
        added = jacobian @ self.matrix @ jacobian.T - within
        increase = max(float(np.trace(np.linalg.solve(within, added))) / tested, 0.0)
        complete = self._if_complete(wald, jacobian)
        f_statistic = complete.statistic / tested if complete.df_resid is None else complete.statistic
        complete_df = np.inf if complete.df_resid is None else complete.df_resid
        df_resid = d1_df(increase, tested, len(self.imputations), complete_df)
        if np.isinf(df_resid):  # The imputations agree, and the test is the chi-squared of each.
            return complete
        return JointTest(f_statistic / (1 + increase), tested, df_resid)

    def without_rows(self) -> Covariance:
        return replace(self.within, matrix=self.matrix, degrees=self.degrees).without_rows()

    def _diverges(self, jacobian: Array) -> bool:
        return any(
            separation is not None and separation.components(jacobian @ change).any()
            for separation, change in zip(self.separations, self.to_own)
        )

    def _if_complete(self, wald: float, jacobian: Array) -> JointTest:
        """The test that complete data would make of the statistic. Degrees that follow the rows are averaged."""
        if not self.complete.varies:
            return self.complete.joint_test(wald, jacobian)
        tests = [
            fit.covariance.degrees.joint_test(wald, jacobian @ change)
            for fit, change in zip(self.imputations, self.to_own)
        ]
        statistic, _, df_resid = np.array(tests, dtype=float).mean(axis=0).tolist()
        return JointTest(statistic, len(jacobian), df_resid)
