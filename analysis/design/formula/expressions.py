"""The Python code of one factor, as a function of a row's variables."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import AnalysisError, silenced
from analysis.rows.columns import Coded, Values, as_series, read_column


@dataclass(frozen=True, eq=False)
class Expression:
    """`source` is `code` with an alias in place of each column (`columns`) and other value (`constants`).

    The outer `C(…)` is taken off: `categorical`, `contrast` and `levels` record it. `learnt` lists the frozen centres
    and knots. `by_row` is False where the value in one row depends on the others, as in `pd.qcut(x, 4)`.
    """

    code: str
    source: str
    columns: dict[str, str]
    constants: dict[str, Any] = field(default_factory=dict)
    categorical: bool = False
    contrast: Any = None
    levels: tuple[Any, ...] | None = None
    learnt: tuple[tuple[str, Any], ...] = ()
    by_row: bool = True

    @classmethod
    def of_column(cls, code: str, name: str, *, categorical: bool = False) -> "Expression":
        return cls(code, "_column0", {"_column0": name}, categorical=categorical)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    @property
    def column(self) -> str | None:
        """The column, where the expression is just that, or `C` of it."""
        return self.columns.get(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # the caller's values may be modules and lambdas, which pickle refuses

        return _unpickle, (cloudpickle.dumps(vars(self)),)

    def run(self, source: str, variables: Mapping[str, Values], integers: Any = float) -> Any:
        """Evaluate some of the expression's code. Integers are widened first, so that powers cannot overflow."""
        names = dict(self.constants)
        for alias, name in self.columns.items():
            values = variables[name]
            whole = not isinstance(values, Coded) and values.dtype.kind in "iu"
            names[alias] = as_series(values.astype(integers) if whole else values)  # type: ignore[union-attr]
        try:
            with silenced():
                return eval(_compiled(source), names)
        except Exception:
            if integers is not float:
                raise
        return self.run(source, variables, np.int64)  # such as bit operations and indexing

    def evaluate(self, variables: Mapping[str, Values]) -> Values:
        """The value in each row: `Coded`, or an array of shape (rows,) or (rows, columns)."""
        if self.column is not None:
            return variables[self.column]
        with explained(self.code):
            result = self.run(self.source, variables)
            values = self._as_values(result, len(variables[self.variables[0]]))
            if isinstance(values, Coded) or (self.categorical and values.dtype.kind == "f"):
                return self._as_values(self.run(self.source, variables, np.int64), len(values))  # levels 2, not 2.0
            return values

    def _as_values(self, result: Any, size: int) -> Values:
        if np.ndim(result) not in (1, 2) or len(result) != size:
            raise ValueError("it does not give one value for each row")
        if isinstance(result, pd.Series | pd.DataFrame) and result.index.sort_values().equals(pd.RangeIndex(size)):
            result = result.sort_index()
        if np.ndim(result) == 1:
            values, missing = read_column(pd.Series(result), self.code)
            nullable = missing is not None and not isinstance(values, Coded) and values.dtype.kind in "iub"
            return np.where(missing, np.nan, values) if nullable else values  # type: ignore[arg-type]
        matrix = np.asarray(result, dtype=float)
        return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _unpickle(state: bytes) -> Expression:
    import cloudpickle

    return Expression(**cloudpickle.loads(state))


@lru_cache(maxsize=1024)
def _compiled(source: str) -> CodeType:
    return compile(source, "<formula>", "eval")


@contextlib.contextmanager
def explained(code: str) -> Any:
    """Turn a failure in the user's code into an error that names the term."""
    try:
        yield
    except AnalysisError:
        raise
    except Exception as error:
        reason = str(error).strip().rstrip(".") or type(error).__name__
        if reason.startswith("The truth value of"):
            reason = (
                "and, or, not, in, if, min and max work on single values. For columns write (a > 1) & (b > 2), |, ~, "
                "a.isin([…]), np.where, np.minimum and np.maximum"
            )
        remedy = "" if ". " in reason else " Check the term, and the types of its columns."
        raise AnalysisError(f"The term {code} cannot be computed: {reason}.{remedy}") from error
