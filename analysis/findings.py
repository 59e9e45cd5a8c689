"""What a fit noticed about its data."""

from dataclasses import dataclass
from typing import Literal

from analysis.terminal import printable


@dataclass(frozen=True)
class Finding:
    """One doubt about a fit.

    `message` says what was seen, what it does to the results and what to do. `terms` names the coefficients or
    variables that it touches. A finding whose `severity` is "warning" is also raised as an `AnalysisWarning`.
    """

    code: str
    severity: Literal["note", "warning"]
    message: str
    terms: tuple[str, ...] = ()

    def __str__(self) -> str:
        return printable(f"{self.severity.capitalize()} ({self.code}): {self.message}")
