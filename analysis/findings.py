"""What a fit noticed about its data."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from analysis.messages import Joined, Text, Wording
from analysis.terminal import printable


class Topic(NamedTuple):
    """A kind of finding: its stable `code`, and the `title` under which a report lists it."""

    code: str
    title: Text

    def found(
        self, statement: Text, remedy: Text | None = None, *, terms: tuple[str, ...] = (), serious: object = True
    ) -> "Finding":
        """A finding of this kind. The `statement` says what was seen and what it does to the results."""
        severity: Literal["note", "warning"] = "warning" if serious else "note"
        message = str(Joined([statement, remedy]))
        return Finding(self.code, severity, message, terms, title=self.title, statement=statement, remedy=remedy)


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
    # The message as data, which the command line and the report put into their own words.
    title: Text = field(default="", kw_only=True, repr=False, compare=False)
    statement: Text = field(default="", kw_only=True, repr=False, compare=False)
    remedy: Text | None = field(default=None, kw_only=True, repr=False, compare=False)

    @property
    def text(self) -> Text:
        """The whole message, not yet in words."""
        return Joined([self.statement, self.remedy])

    def labelled(self, wording: Wording) -> str:
        """The message after its severity and code, as a printed fit shows it."""
        return printable(f"{self.severity.capitalize()} ({self.code}): {wording.text(self.text)}")

    def __str__(self) -> str:
        return self.labelled(Wording())
