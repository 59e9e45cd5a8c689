"""The covariance of pooled coefficients. Its joint tests are D1.

D1 = QᵀW⁻¹Q / (k(1 + r)) for k functions with the pooled values Q and the mean covariance W within the imputations. The
covariance between them is too noisy to invert, so it enters only through r, the mean increase in variance.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.engines.separation.directions import Separation
from analysis.model.covariance.degrees import JointTest
from analysis.model.covariance.matrix import Covariance
from analysis.model.pooling.pooled_model import Imputations
from analysis.model.pooling.rubin import d1_df


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledCovariance(Covariance):
    """`matrix` is the total covariance: that `within` the imputations, and what the missing values add to it.

    `to_own` takes a Jacobian to each imputation's own coordinates, in which it may have one of the `separations`.
    Unless the imputations `share_columns`, some alias a column that others do not, and no joint test is possible.
    """

    within: Covariance  # with normal degrees of freedom, so that its joint test is Wald's chi-squared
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

    def _diverges(self, jacobian: Array) -> bool:
        return any(
            separation is not None and separation.components(jacobian @ change).any()
            for separation, change in zip(self.separations, self.to_own)
        )

    def _if_complete(self, wald: float, jacobian: Array) -> JointTest:
        """The test that complete data would make of the statistic. Degrees that follow the rows are averaged."""
        if not self.degrees.varies:
            return self.degrees.joint_test(wald, jacobian)
        tests = [
            fit.covariance.degrees.joint_test(wald, jacobian @ change)
            for fit, change in zip(self.imputations, self.to_own)
        ]
        statistic, _, df_resid = np.array(tests, dtype=float).mean(axis=0).tolist()
        return JointTest(statistic, len(jacobian), df_resid)
