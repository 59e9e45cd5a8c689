"""patsy's stateful transforms, learnt once and then frozen into functions of one row.

The results are patsy's. Learning them here makes centres and knots respect `counts`, span all partitions, survive
pickling and avoid patsy's loop over rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy

from analysis.arrays import Array
from analysis.design.contrasts import check_size
from analysis.errors import AnalysisError
from analysis.rows.rows import Rows, is_ones
from analysis.rows.summaries import Getter, moments, quantiles
from analysis.rows.table import Table, all_rows

MOST_EXPANDED = 50_000_000  # rows that `counts` may be expanded to, for a transform that cannot take weights


@dataclass(frozen=True, eq=False)
class Rescale:
    centre: Any
    scale: Any = 1.0

    def __call__(self, x: Any) -> Any:
        return (x - self.centre) / self.scale

    def constants(self) -> dict[str, Any]:
        return {"centre": self.centre} | ({"scale": self.scale} if np.any(self.scale != 1) else {})


@dataclass(frozen=True, eq=False)
class BSpline:
    knots: Array
    bounds: tuple[float, float]
    degree: int
    intercept: bool

    def __call__(self, x: Any) -> Array:
        from scipy.interpolate import BSpline as Basis

        x = np.asarray(x, dtype=float).reshape(-1)
        outside = (x < self.bounds[0]) | (x > self.bounds[1])
        if outside.any():
            raise OutsideKnots(
                f"the value {x[outside][0]:g} lies outside the spline's range, {self.bounds[0]:g} to "
                f"{self.bounds[1]:g}. Stay inside it, widen it with lower_bound= and upper_bound=, or use "
                "cr(x, df=4, constraints='center'), which continues in a straight line"
            )
        knots = np.sort(np.concatenate([np.repeat(self.bounds, self.degree + 1), self.knots]))
        size = len(knots) - self.degree - 1
        # Inner knots that coincide with the upper bound leave empty intervals, and columns of zeros.
        extra = int((self.knots == self.bounds[1]).sum())
        columns = np.eye(size)[: size - extra, 0 if self.intercept else 1 :]
        return Basis(knots[: len(knots) - extra], columns, self.degree)(x)

    def constants(self) -> dict[str, Any]:
        return {"knots": self.knots, "bounds": self.bounds}


class OutsideKnots(ValueError):
    """A B-spline has no value beyond its outer knots."""


@dataclass(frozen=True, eq=False)
class CubicSpline:
    cyclic: bool
    knots: Array
    bounds: tuple[float, float]
    constraints: Array | None

    def __call__(self, x: Any) -> Array:
        x = np.asarray(x, dtype=float).reshape(-1)
        spline = (patsy.cc if self.cyclic else patsy.cr).__patsy_stateful_transform__()
        spline.memorize_chunk(x[:1], None, self.knots, *self.bounds, self.constraints)
        spline.memorize_finish()
        known = np.isfinite(x)
        return np.where(known[:, None], spline.transform(np.where(known, x, self.bounds[0])), np.nan)

    def constants(self) -> dict[str, Any]:
        return {"knots": self.knots, "bounds": self.bounds}


@dataclass(frozen=True, eq=False)
class Bends:
    """The columns that turn a line into a restricted cubic spline, which is straight beyond its outer knots."""

    knots: Array

    def __call__(self, values: Any) -> Array:
        knots = self.knots
        cubes = np.maximum((np.asarray(values, dtype=float) - knots[:, None]) / np.ptp(knots), 0) ** 3
        share = ((knots[-1] - knots[:-2]) / (knots[-1] - knots[-2]))[:, None]
        return (cubes[:-2] - share * cubes[-2] + (share - 1) * cubes[-1]).T


@dataclass(frozen=True, eq=False)
class Memorised:
    """Any other transform that follows patsy's protocol, held as plain state because patsy's refuse pickling."""

    kind: type
    state: dict[str, Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        transform: Any = object.__new__(self.kind)
        vars(transform).update(self.state)
        return transform.transform(*args, **kwargs)

    def constants(self) -> dict[str, Any]:
        return {}


def _centre(table: Table, x: Getter) -> Rescale:
    return Rescale(moments(table, x).mean)


def _standardize(table: Table, x: Getter, center: bool = True, rescale: bool = True, ddof: int = 0) -> Rescale:
    found = moments(table, x)
    scale = np.sqrt(found.variance * found.size / (found.size - ddof))
    if rescale and np.any(found.low == found.high):
        raise ValueError("the values are constant, so they have no scale. Remove the term")
    return Rescale(found.mean if center else 0.0, scale if rescale else 1.0)


def _check_columns(columns: int) -> None:
    check_size(columns, "They belong to one spline.", "A few degrees of freedom, such as df=4, usually suffice.")


def _bounds(table: Table, x: Getter, lower: float | None, upper: float | None) -> tuple[float, float]:
    found = moments(table, x)
    return float(found.low if lower is None else lower), float(found.high if upper is None else upper)


def _rows_for_knots(table: Table, df: int | None, inner: int) -> Rows:
    if df is None or inner < 0:
        raise ValueError("give knots=, or a larger df=" if df is not None else "give either df= or knots=")
    if table.partitioned:
        raise ValueError(
            "df= places knots at exact quantiles, which needs all the rows in one place. "
            "With a Dask DataFrame, name the knots instead, as in bs(age, knots=[30, 50])"
        )
    return all_rows(table, "A spline")


def _b_spline(
    table: Table,
    x: Getter,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> BSpline:
    _check_columns(df or degree + np.size(knots))
    inner = (df or 0) - degree - include_intercept
    if knots is None:
        rows = _rows_for_knots(table, df, inner)
        knots = quantiles(np.ravel(x(rows)), rows.subjects, np.linspace(0, 1, inner + 2)[1:-1])
    knots, bounds = np.array(knots, dtype=float).reshape(-1), _bounds(table, x, lower_bound, upper_bound)
    if df is not None and len(knots) != inner:
        raise ValueError(f"df={df} needs {inner} knots, not {len(knots)}. Give only one of df= and knots=")
    if bounds[0] >= bounds[1] or (knots < bounds[0]).any() or (knots > bounds[1]).any():
        raise ValueError(f"the knots must lie inside the range of the values, {bounds[0]:g} to {bounds[1]:g}")
    return BSpline(knots, bounds, int(degree), include_intercept)


def _cubic_spline(cyclic: bool) -> Callable[..., CubicSpline]:
    def learn(
        table: Table,
        x: Getter,
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
    ) -> CubicSpline:
        _check_columns(df or np.size(knots))
        centred = isinstance(constraints, str) and constraints == "center"
        bounds = _bounds(table, x, lower_bound, upper_bound)
        inner = (df or 0) - 2 + cyclic + (0 if constraints is None else len(np.atleast_2d(constraints)))
        if knots is None:
            values = np.unique(x(_rows_for_knots(table, df, inner)))
            values = values[(values >= bounds[0]) & (values <= bounds[1])]
            knots = np.quantile(values, np.linspace(0, 1, inner + 2)[1:-1])
        elif df is not None and len(knots) != inner:
            raise ValueError(f"df={df} needs {inner} knots, not {len(knots)}. Give only one of df= and knots=")
        knots = np.array(knots, dtype=float)
        if centred:
            free = CubicSpline(cyclic, knots, bounds, None)
            constraints = moments(table, lambda part: free(x(part))).mean[None, :]
        return CubicSpline(cyclic, knots, bounds, constraints)

    return learn


# Each takes the table, a function that gives the transform's first argument for a part, and its other arguments.
LEARNERS: dict[Any, Callable[..., Any]] = {
    patsy.center: _centre,
    patsy.standardize: _standardize,
    patsy.bs: _b_spline,
    patsy.cr: _cubic_spline(cyclic=False),
    patsy.cc: _cubic_spline(cyclic=True),
}


def needs_all_rows(code: str) -> AnalysisError:
    return AnalysisError(
        f"The term {code} needs all the rows in one place, and these are the partitions of a Dask DataFrame. "
        "Compute it as a column first, or write the value that it learns into the formula."
    )


def expanded(table: Table, code: str) -> Rows:
    """One row for each subject, for code that knows nothing of counts."""
    if table.partitioned:
        raise needs_all_rows(code)
    rows = all_rows(table, code)
    if is_ones(rows.subjects):
        return rows
    if rows.subjects.sum() > MOST_EXPANDED:
        raise AnalysisError(
            f"The term {code} must see each of the {rows.subjects.sum():,.0f} subjects, and the limit is "
            f"{MOST_EXPANDED:,}. Compute it as a column first."
        )
    return rows[np.repeat(np.arange(len(rows)), rows.subjects.astype(np.intp))]


def memorise(kind: type, args: Any, kwargs: dict[str, Any]) -> Memorised:
    if kind is patsy.te.__patsy_stateful_transform__:
        _check_columns(math.prod(np.shape(each)[1] for each in args if np.ndim(each) == 2))
    transform = kind()
    transform.memorize_chunk(*args, **kwargs)
    transform.memorize_finish()
    return Memorised(kind, vars(transform))
