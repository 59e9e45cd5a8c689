"""Estimates with their Jacobian, and the one function that makes a table of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.errors import check_fraction
from analysis.model.covariance.matrix import Covariance

COLUMNS = pd.Index(["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])
_CANCELLED = 1e-12  # a difference of two Jacobians, against either, that rounding can explain
_NEARLY_NORMAL = 30_000  # degrees of freedom from which a short series gives the tail of t to nine digits


@dataclass(frozen=True, eq=False)
class Estimates:
    """Functions of θ: `values` of any shape, and a `jacobian` with one more axis, NaN where there is no error."""

    values: Array
    jacobian: Array
    covariance: Covariance

    def __getitem__(self, place: Any) -> "Estimates":
        return replace(self, values=self.values[place], jacobian=self.jacobian[place])

    def __sub__(self, other: "Estimates") -> "Estimates":
        """The difference. Where the two move in step, as when only limits tell them apart, it has no error."""
        jacobian, reach = self.jacobian - other.jacobian, np.sqrt(np.abs(self.covariance.matrix.diagonal()))
        jacobian[np.abs(jacobian) @ reach <= _CANCELLED * (np.abs(self.jacobian) @ reach)] = np.nan
        return replace(self, values=self.values - other.values, jacobian=jacobian)

    def __mul__(self, factor: Any) -> "Estimates":
        return self.mapped(self.values * factor, np.broadcast_to(factor, self.values.shape))

    def mapped(self, values: Array, slopes: Array) -> "Estimates":
        """A function of each value, by the delta method."""
        return replace(self, values=values, jacobian=self.jacobian * slopes[..., None])

    def log(self) -> "Estimates":
        return self.mapped(np.log(self.values), 1 / self.values)

    def logit(self) -> "Estimates":
        return self.mapped(special.logit(self.values), 1 / (self.values * (1 - self.values)))

    @property
    def errors(self) -> Array:
        flat = self.jacobian.reshape(self.values.size, self.jacobian.shape[-1])
        errors = np.sqrt(self.covariance.variances(flat)).reshape(self.values.shape)
        return np.where(np.isfinite(self.values), errors, np.nan)

    def table(self, index: pd.Index, level: float, **options: Any) -> pd.DataFrame:
        return estimate_table(self.values.ravel(), self.errors.ravel(), self.covariance.df, index, level, **options)


def join(parts: Sequence[Estimates], axis: int = 0, *, new_axis: bool = False) -> Estimates:
    combine: Any = np.stack if new_axis else np.concatenate
    values, jacobians = [each.values for each in parts], [each.jacobian for each in parts]
    return Estimates(combine(values, axis), combine(jacobians, axis), parts[0].covariance)


def critical_value(level: float, df: float = np.inf) -> float:
    check_fraction("level", level, 0.95)
    tail = (1 - level) / 2
    return float(-special.ndtri(tail) if np.isinf(df) else -special.stdtrit(df, tail))


def two_sided(statistic: Array, df: float = np.inf) -> Array:
    if not df >= _NEARLY_NORMAL:
        return 2 * special.stdtr(df, -np.abs(statistic))
    if np.isfinite(df):  # the normal deviate of the same tail, by Hill's series
        square = (df - 0.5) * np.log1p(statistic**2 / df)
        statistic = np.sqrt(square) * (1 + (square + 3) / (48 * (df - 0.5) ** 2))
    return 2 * special.ndtr(-np.abs(statistic))


def estimate_table(
    values: Array,
    errors: Array,
    df: float,
    index: pd.Index,
    level: float,
    *,
    ratio: Any = False,
    within: str | None = None,
) -> pd.DataFrame:
    """The standard table, with Wald limits.

    Rows marked `ratio` come in as logarithms, and their estimate and limits go out as ratios. `within` keeps limits
    in range by computing them on another scale: "logit" for a probability and "log" for a positive mean; "clip" cuts
    them at 0 and 1.
    """
    with np.errstate(all="ignore"):
        reach, statistic = critical_value(level, df) * errors, values / np.where(errors == 0, np.nan, errors)
        low, high = values - reach, values + reach
        if within == "logit":
            centre, reach = special.logit(values), reach / (values * (1 - values))
            low, high = special.expit(centre - reach), special.expit(centre + reach)
        elif within == "log":
            low, high = values * np.exp(-reach / values), values * np.exp(reach / values)
        elif within == "clip":
            low, high = np.clip(low, 0, 1), np.clip(high, 0, 1)
        if np.any(ratio):
            values, low, high = (np.where(ratio, np.exp(each), each) for each in (values, low, high))
        columns = np.array([values, errors, statistic, two_sided(statistic, df), low, high], dtype=float)
    return pd.DataFrame(columns.T, index=index, columns=COLUMNS.copy(), copy=False)


def labelled(labels: Sequence[tuple[Any, ...]], names: Sequence[str]) -> pd.Index:
    """An index from one tuple of labels for each row, which keeps their order and their types."""
    if len(names) == 1:
        return pd.Index([label for (label,) in labels], name=names[0], tupleize_cols=False)
    levels, codes = [], []
    for column in list(zip(*labels)) or [()] * len(names):
        places: dict[Any, int] = {}
        codes.append([places.setdefault(label, len(places)) for label in column])
        levels.append(pd.Index(list(places), dtype=object, tupleize_cols=False))
    return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)


def single_test(statistic: float, df: float, df_resid: float | None = None) -> pd.Series:
    """One test: chi-squared, or F where `df_resid` is given."""
    values = {"statistic": statistic, "df": df, "p_value": p_value(statistic, df, df_resid)}
    return pd.Series(values if df_resid is None else values | {"df_resid": df_resid}, dtype=float)


def p_value(statistic: float, df: float, df_resid: float | None = None) -> float:
    if not df:
        return np.nan
    return float(special.chdtrc(df, statistic) if df_resid is None else special.fdtrc(df, df_resid, statistic))
