"""`Fit`: a fitted model as an immutable value."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.design.model_design import Design
from analysis.engines.irls import Solution
from analysis.engines.problem import Problem
from analysis.findings import Finding
from analysis.model import display, row_predictions, statsmodels_results
from analysis.model.covariance.matrix import Covariance, residual_squares
from analysis.model.estimates import Estimates, labelled
from analysis.model.options import Options
from analysis.model.outcome import Outcome
from analysis.model.predictor import Predictor, predictor_of
from analysis.model.totals import Totals
from analysis.rows.columns import level_text
from analysis.rows.rows import Rows
from analysis.rows.threads import computing

# What users of statsmodels look for on a fit, and where it is.
_ELSEWHERE = {
    "summary": "print(model)",
    "fittedvalues": "model.predict()",
    "resid": "analysis.influence(model)",
    "get_margeff": "analysis.marginal_effects(model)",
    **dict.fromkeys(["pvalues", "tvalues", "conf_int"], "analysis.coefficients(model)"),
    **dict.fromkeys(["aic", "bic", "rsquared", "prsquared"], "analysis.fit_statistics(model)"),
}


@dataclass(frozen=True, eq=False)
class Correction:
    """How the `source` fit was changed: for a known `prevalence`, or by recalibration with this `slope`."""

    prevalence: float | None = None
    slope: float = 1.0
    source: "Fit | None" = None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. Ask questions of it with the package's functions, such as `coefficients(model)`.

    `findings` is a tuple of `Finding`, the doubts that it has about its data. It holds its own copy of the columns
    that it uses. A pickled `Fit` is for passing between processes that run the same version of the package, not for
    storage.
    """

    options: Options
    outcome: Outcome
    totals: Totals
    design: Design
    problem: Problem
    solution: Solution
    covariance: Covariance
    findings: tuple[Finding, ...] = ()
    correction: Correction | None = None

    @property
    def formula(self) -> str:
        """The formula as it was written."""
        return self.design.formula.text

    @property
    def family(self) -> str:
        """The family, whether it was named or chosen from the outcome."""
        return self.outcome.family.name

    @property
    def link(self) -> str:
        """The name of the link."""
        return self.outcome.family.link.name

    @property
    def event(self) -> Any:
        """The outcome value whose probability is modelled; None where there is no such value."""
        return self.outcome.event

    @property
    def engine(self) -> str:
        """Which engine gave the estimates: "statsmodels" or "irls"."""
        return self.solution.engine

    @property
    def nobs(self) -> int:
        """The subjects: rows, times their counts and trials."""
        return round(self.totals.subjects)

    @property
    def df_resid(self) -> int:
        """`nobs` less the coefficients that are not aliased."""
        return self.nobs - self.problem.likelihood.size

    @cached_property
    def llf(self) -> float:
        """The log-likelihood, without any penalty. NaN for a corrected fit, which maximises none."""
        if self.correction is not None:
            return np.nan
        with computing():
            if self.family == "gaussian":
                weight = self.totals.weight
                return float(-weight / 2 * (np.log(2 * np.pi * self.rss / weight) + 1))
            return self.solution.loglik + self.likelihood_constant

    @cached_property
    def rss(self) -> float:
        """The residual sum of squares of a gaussian fit."""
        return residual_squares(self.design, self.problem, self.solution)

    @cached_property
    def likelihood_constant(self) -> float:
        if self.family != "poisson" or self.outcome.is_binary:
            return 0.0
        return -float(self.design.rows.total(lambda rows: rows.weight @ special.gammaln(rows.y + 1)))

    @cached_property
    def places(self) -> Array:
        """Where each of `params` stands in the flattened β."""
        width, count = len(self.design.coding.names), self.problem.family.n_predictors
        if self.family == "ordinal":
            return np.append(np.arange(1, width), width * np.arange(1, count))
        return np.arange(count * width)

    @property
    def in_basis(self) -> Array:
        """Which of `params` were fitted, and not set aside as aliased."""
        return np.isin(self.places, self.problem.basis.places)

    @cached_property
    def labels(self) -> pd.Index:
        names, levels = self.design.coding.names, self.outcome.levels
        if self.family == "ordinal":
            names = (*names[1:], *(f"{level_text(low)}|{level_text(high)}" for low, high in pairwise(levels)))
        elif self.outcome.is_multiclass:
            return labelled([(each, name) for each in self.equations for name in names], ["outcome", "term"])
        return pd.Index(names, name="term")

    @property
    def equations(self) -> list[Any]:
        """The outcomes that have coefficients of their own, in a multinomial or one-vs-rest fit."""
        return [
            level for level in self.outcome.levels if self.family == "one-vs-rest" or level != self.outcome.baseline
        ]

    @property
    def aliased(self) -> list[str]:
        """The columns that repeat earlier ones, and so have no coefficient."""
        return [] if self.options.ridge else [self.design.coding.names[j] for j in self.problem.rank.aliased]

    @cached_property
    def coefficient_arrays(self) -> tuple[Array, Array]:
        """The values and standard errors of `params` and `bse`."""
        basis, covariance = self.problem.basis, self.covariance
        values, errors = np.full((2, basis.size), np.nan)
        if len(basis.blended) or self.solution.separation or not covariance.is_plain:
            with computing():
                found = self.linear(np.eye(basis.size)[basis.places], as_coded=True)
                values[basis.places], errors[basis.places] = found.values, found.errors
        else:
            values[basis.places] = self.solution.theta
            errors[basis.places] = np.sqrt(np.maximum(covariance.matrix.diagonal(), 0))
        return values[self.places], errors[self.places]

    @property
    def params(self) -> pd.Series:
        """The coefficients: NaN where aliased or of open sign, ±inf where they diverge."""
        return pd.Series(self.coefficient_arrays[0], self.labels.copy(), name="estimate", copy=True)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of the coefficients."""
        return pd.Series(self.coefficient_arrays[1], self.labels.copy(), name="std_error", copy=True)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients, NaN for those without a standard error."""
        basis, unknown = self.problem.basis, np.isnan(self.coefficient_arrays[1])
        matrix = basis.expand(basis.expand(self.covariance.matrix).T)[np.ix_(self.places, self.places)]
        matrix[unknown] = matrix[:, unknown] = np.nan
        return pd.DataFrame(matrix, self.labels.copy(), self.labels.copy())

    @cached_property
    def predictor(self) -> Predictor:
        return predictor_of(self.problem, self.solution, self.correction.slope if self.correction else 1.0)

    @property
    def population_weights(self) -> tuple[float, float] | None:
        """After a correction for prevalence, the factors by which a case and a control count as in the population."""
        if self.correction is None or (prevalence := self.correction.prevalence) is None:
            return None
        sampled = self.totals.means[0]
        return prevalence / sampled, (1 - prevalence) / (1 - sampled)

    def fitted_mean(self, block: Block, rows: Rows) -> Array:
        """The mean of a single outcome, for a block of the problem's own matrix."""
        likelihood = self.problem.likelihood
        return likelihood.family.mean(likelihood.linear_predictors(block, rows, self.solution.theta[None]))[0, 0]

    def is_estimable(self, functions: Array) -> Array:
        """Whether linear functions of β are the same for every solution that aliasing allows."""
        rank = self.problem.rank
        if not self.aliased:
            return np.ones(functions.shape[:-1], bool)
        rows = functions.reshape(*functions.shape[:-1], self.problem.family.n_predictors, -1).copy()
        if self.family == "ordinal":  # a constant in the slopes' predictor is taken up by the thresholds
            rows[..., 0, 0] = -rows[..., 1:, 0].sum(axis=-1)
            rows = rows[..., :1, :]
        allowed = NEGLIGIBLE * (np.abs(rows) @ (1 / rank.scale))[..., None]
        return (np.abs(rows @ rank.null.T) <= allowed).all(axis=(-2, -1))

    def linear(self, functions: Array, *, as_coded: bool = False) -> Estimates:
        """Linear functions of the flattened β. `as_coded` takes aliased coefficients for zero, as R's tables do."""
        jacobian, separation = self.problem.basis.pull(functions), self.solution.separation
        values = jacobian @ self.solution.theta
        if separation is not None:
            signs = separation.signs(separation.components(jacobian.reshape(values.size, -1))).reshape(values.shape)
            values = np.where(signs == 0, values, signs * np.inf)
        if not as_coded:
            values = np.where(self.is_estimable(functions), values, np.nan)
        return Estimates(values, np.where(np.isfinite(values)[..., None], jacobian, np.nan), self.covariance)

    def predict(self, data: Any = None, scale: str = "response") -> Any:
        """The predicted mean or probability for each row, or with `scale="link"` the linear predictor.

        The result has the index of `data`, or without it that of the rows used, and one column for each outcome
        where there are several. It is NaN for a row with a missing predictor, or about which the data say nothing.
        For a Dask DataFrame it is a lazy Dask collection.
        """
        return row_predictions.predict(self, data, scale)

    def to_statsmodels(self) -> Any:
        """The same model fitted by statsmodels, as its results object, without the aliased columns."""
        return statsmodels_results.to_statsmodels(self)

    if not TYPE_CHECKING:  # a type checker would take every attribute for valid

        def __getattr__(self, name: str) -> Any:
            if name in _ELSEWHERE:
                raise AttributeError(f"A Fit has no {name}. Use {_ELSEWHERE[name]}, or model.to_statsmodels().{name}.")
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
