"""The delta method: smooth functions of θ, carried with their Jacobian until their standard errors are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.model.covariance.matrix import Covariance
from analysis.model.estimates import Estimates

_CANCELLED = 1e-12  # A difference of two Jacobians this small, against either, is only rounding.

AnyEstimates = TypeVar("AnyEstimates", bound=Estimates)


@dataclass(frozen=True, eq=False)
class Linearised:
    """`values` of any shape, and a `jacobian` with one more axis, which is NaN where a value has no error."""

    values: Array
    jacobian: Array
    covariance: Covariance

    def __getitem__(self, place: Any) -> "Linearised":
        return replace(self, values=self.values[place], jacobian=self.jacobian[place])

    def __sub__(self, other: "Linearised") -> "Linearised":
        """The difference. Where the two move in step, as when only limits tell them apart, it has no error."""
        jacobian = self.jacobian - other.jacobian
        errors = np.sqrt(np.abs(self.covariance.matrix.diagonal()))
        cancelled = np.abs(jacobian) @ errors <= _CANCELLED * (np.abs(self.jacobian) @ errors)
        jacobian[cancelled] = np.nan
        return replace(self, values=self.values - other.values, jacobian=jacobian)

    def __mul__(self, factor: Any) -> "Linearised":
        return self.mapped(self.values * factor, np.broadcast_to(factor, self.values.shape))

    def mapped(self, values: Array, slopes: Array) -> "Linearised":
        """A function of each value, given by its `values` and its `slopes` there."""
        return replace(self, values=values, jacobian=self.jacobian * slopes[..., None])

    @property
    def _flat_jacobian(self) -> Array:
        return self.jacobian.reshape(self.values.size, self.jacobian.shape[-1])

    @property
    def errors(self) -> Array:
        """The standard error of each value."""
        errors = np.sqrt(self.covariance.variances(self._flat_jacobian)).reshape(self.values.shape)
        return np.where(np.isfinite(self.values), errors, np.nan)

    @property
    def df(self) -> Array:
        """The degrees of freedom of each value's t statistic, which are infinite where it is normal."""
        return self.covariance.degrees_of_freedom(self._flat_jacobian).reshape(self.values.shape)

    def estimates(self, index: pd.Index, level: float, **fields: Any) -> Estimates:
        """The values in one column, with a label for each. `fields` are the others of `Estimates`."""
        return self.estimates_as(Estimates, index, level, **fields)

    def estimates_as(self, kind: type[AnyEstimates], index: pd.Index, level: float, **fields: Any) -> AnyEstimates:
        """The same as a subclass of `Estimates` that carries side results."""
        values = self.values.ravel()
        return kind(index=index, values=values, errors=self.errors.ravel(), df=self.df.ravel(), level=level, **fields)


def join(parts: Sequence[Linearised], axis: int = 0, *, new_axis: bool = False) -> Linearised:
    """Functions under one covariance, side by side along an axis of their values or along a new one."""
    combine: Any = np.stack if new_axis else np.concatenate
    values = combine([part.values for part in parts], axis)
    jacobian = combine([part.jacobian for part in parts], axis)
    return Linearised(values, jacobian, parts[0].covariance)
