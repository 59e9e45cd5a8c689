"""The coefficients, and linear combinations of them: estimates, limits and Wald tests."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from analysis.arrays import Array
from analysis.design.matrix.rank import dense_rank
from analysis.errors import AnalysisError, check_choice
from analysis.inference.constraints import Constraints, of_coefficients, read_constraints
from analysis.inference.profile_likelihood import profile
from analysis.inference.wald import denominator_df, diverges, wald
from analysis.messages import listing
from analysis.model.estimates import COLUMNS, Estimates, critical_value, single_test, two_sided
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, PROFILE_INTERVALS


def choose_interval(model: Model, interval: str | None = None) -> str:
    """The kind of limits asked for, once it is known to apply; left out, the fit's default."""
    check_choice("interval", interval, (None, "wald", "profile"))
    if interval == "profile":
        PROFILE_INTERVALS.check(model)
    return interval or ("profile" if model.options.firth and PROFILE_INTERVALS.are_met(model) else "wald")


def linear_table(
    model: Model,
    functions: Array,
    index: pd.Index,
    level: float,
    *,
    ratio: bool = False,
    interval: str | None = None,
    constants: Array | float = 0.0,
    as_coded: bool = False,
) -> pd.DataFrame:
    """The standard table of `functions`·β − `constants`, for rows of functions of the flattened β.

    Profile limits come with likelihood-ratio p-values. `as_coded` takes aliased coefficients for zero.
    """
    interval, found = choose_interval(model, interval), model.linear(functions, as_coded=as_coded)
    values = found.values - constants
    errors = np.where(np.isnan(values), np.nan, found.errors)
    if interval == "wald" or model.family.is_least_squares:  # a gaussian profile gives exactly the limits of t
        table = Estimates(index=index, values=values, errors=errors, df=found.df, level=level, is_ratio=ratio).table()
    else:
        jacobian, nulls = model.problem.basis.pull(functions), constants + np.zeros(len(values))
        wanted = jacobian.any(axis=1) & (as_coded or model.is_estimable(functions))
        low, high, statistic = np.full((3, len(values)), np.nan)
        low[wanted], high[wanted], statistic[wanted] = profile(
            model, jacobian[wanted], found.values[wanted], nulls[wanted], critical_value(level)
        )
        values, low, high = (np.exp(each) if ratio else each for each in (values, low - nulls, high - nulls))
        columns = np.array([values, errors, statistic, two_sided(statistic), low, high])
        table = pd.DataFrame(columns.T, index, COLUMNS.copy(), copy=False)
    table.attrs["interval"] = interval
    return table


@question(serves=ALSO_CORRECTED)
def coefficients(
    model: Model, exponentiate: bool = False, interval: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The coefficients on the scale of the link, with standard errors, tests against zero and limits.

    - `exponentiate`: give the estimate and limits as ratios, such as odds ratios under the logit link. `std_error`
      and `statistic` stay those of the logarithm.
    - `interval`: "wald" or "profile". The default is Wald, and under Firth's penalty profile. A row's p-value and
      limits share one method: with profile limits, `statistic` is the signed root of the likelihood ratio, which
      under Firth's penalty keeps the full model's penalty, as R's logistf does.

    The index is `term`, or `(outcome, term)`; `attrs["interval"]` names the limits. An aliased coefficient is NaN
    throughout. One that diverges has no standard error, p-value or Wald limits, but it has a one-sided profile
    interval.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> ratios = coefficients(fit("ill ~ smoke", table, counts="n"), exponentiate=True)
    >>> ratios.loc["smoke", ["estimate", "conf_low", "conf_high"]].round(2).tolist()
    [6.0, 2.45, 14.68]
    """
    if not isinstance(exponentiate, bool | np.bool_):
        raise AnalysisError(f"exponentiate is True or False; got {exponentiate!r}. Name the others, as in level=0.9.")
    if choose_interval(model, interval) == "profile":
        absent = np.where(model.in_basis, 0, np.nan)
        functions = of_coefficients(model, np.diag(model.in_basis))
        options: Any = {"ratio": exponentiate, "interval": "profile", "constants": absent, "as_coded": True}
        return linear_table(model, functions, model.labels.copy(), level, **options)
    table = replace(model.coefficients, level=level, is_ratio=exponentiate).table()
    table.attrs["interval"] = "wald"
    return table


def _estimable_constraints(model: Model, text: str | list[str]) -> Constraints:
    constraints = read_constraints(model, text)
    if not (estimable := model.is_estimable(constraints.functions)).all():
        labels = dict.fromkeys(constraints.index.get_level_values("contrast")[~estimable])
        raise AnalysisError(
            f"{listing(labels)} is not estimable: it changes with how the aliased columns "
            f"({listing(model.aliased, quote=False)}) are resolved. null_space shows which coefficients are tied; "
            "use a combination in which they cancel, or remove the redundant term."
        )
    return constraints


@question(serves=ALSO_CORRECTED)
def contrast(
    model: Model,
    expression: str | list[str],
    level: float = 0.95,
    *,
    exponentiate: bool = False,
    interval: str | None = None,
) -> pd.DataFrame:
    """A linear combination of the coefficients, in patsy's constraint syntax, as a table of estimates.

    The index is `contrast`, with a row for each expression. For `"a - b = 1"` the estimate is a − b − 1.
    `exponentiate` and `interval` are as in `coefficients`. Where each outcome has its own coefficients, name one as
    `outcome:term`; plain names give a row for each outcome, under the index `(outcome, contrast)`.

    A combination that aliasing leaves undetermined is an error. Under separation one may be infinite.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "y": [1, 2, 4, 5, 9, 10]})
    >>> contrast(fit("y ~ city", data), "city[T.c] - city[T.b]")["estimate"].round(2).to_dict()
    {'city[T.c] - city[T.b]': 5.0}
    """
    constraints = _estimable_constraints(model, expression)
    functions, constants, index = constraints.functions, constraints.constants, constraints.index
    if np.isnan(model.linear(functions).values).all():
        raise AnalysisError(
            f"{expression!r} is not estimable: the data are separated, and leave even its sign open. "
            'Merge sparse levels, or refit with penalty="firth" or a ridge=.'
        )
    return linear_table(model, functions, index, level, ratio=exponentiate, interval=interval, constants=constants)


@question(serves=ALSO_CORRECTED)
def wald_test(model: Model, constraints: str | list[str]) -> pd.Series:
    """Test linear constraints on the coefficients jointly, with the fit's covariance.

    `constraints` is in patsy's syntax, as in `"a = 0, b = 0"`; one that follows from the others is not counted.
    Where each outcome has its own coefficients, name one as `outcome:term`; plain names constrain every outcome.

    The result holds `statistic, df, p_value`. It is chi-squared, or for a gaussian fit F, which adds `df_resid`.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "y": [1, 2, 4, 5, 9, 10]})
    >>> wald_test(fit("y ~ city", data), "city[T.b] = 0, city[T.c] = 0").round(3).to_dict()
    {'statistic': 65.333, 'df': 2.0, 'p_value': 0.003, 'df_resid': 3.0}
    """
    read = _estimable_constraints(model, constraints)
    kept = dense_rank(read.functions.T).kept
    redundant = len(kept) < len(read.constants)
    if redundant and len(dense_rank(np.vstack([read.functions.T, read.constants])).kept) > len(kept):
        raise AnalysisError(f"The constraints {constraints!r} contradict each other. Remove one.")
    jacobian, scale = model.problem.basis.pull(read.functions[kept]), model.problem.scale
    if diverges(model, jacobian):
        raise AnalysisError(
            f"{constraints!r} involves a coefficient that diverges, because the data are separated, so it has no Wald "
            'test. Use a likelihood-ratio test (anova, lr_test), or refit with penalty="firth" or a ridge=.'
        )
    # The same hypothesis by orthogonal functions, since those of a raw polynomial are nearly parallel.
    axes, mixing = np.linalg.qr((jacobian / scale).T)
    values = jacobian @ model.theta - read.constants[kept]
    values = linalg.solve_triangular(mixing, values, trans="T", check_finite=False)
    statistic, df = wald(model, values, axes.T * scale, each_outcome=read.each_outcome)
    if np.isnan(statistic):
        raise AnalysisError(
            f"The covariance of {constraints!r} is singular or unknown, so it has no Wald test. That happens with more "
            "constraints than clusters, a level of one row, or a fit on a boundary. Test fewer, or use anova."
        )
    return single_test(statistic, df, denominator_df(model))
