"""The one call of scipy's `linprog`, which reads its status. A failure must never pass for an answer."""

from typing import Any

from analysis.arrays import Array
from analysis.errors import AnalysisError
from analysis.messages import Message

_SOLVED = 0
_METHODS = ("highs", "highs-ipm")  # Where the simplex method meets numerical trouble, the interior one often does not.


def minimise(costs: Array, *, purpose: Message, **program: Any) -> Array:
    """The solution of a program that is known to be feasible and bounded. `purpose` says what it is to decide."""
    from scipy.optimize import linprog

    for method in _METHODS:
        result = linprog(costs, method=method, **program)
        if result.status == _SOLVED:
            return result.x
    raise AnalysisError(
        Message(
            "The linear program that decides {purpose} failed: {report}", purpose=purpose, report=str(result.message)
        ),
        Message("Centre and rescale the predictors, or merge rare levels."),
    )
