"""`report`: the sections in their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import crosscheck
from analysis.model.public import Fit
from analysis.model.question import model_of
from analysis.presentation.labels import series
from analysis.reporting.output.document import Document
from analysis.reporting.output.file_formats import check_path
from analysis.reporting.request import Request
from analysis.reporting.results import Results
from analysis.reporting.sections import appendix, cautions
from analysis.reporting.sections.associations import associations
from analysis.reporting.sections.checks import Checks
from analysis.reporting.sections.comparison import main_comparison
from analysis.reporting.sections.data import data
from analysis.reporting.sections.methods import methods
from analysis.reporting.sections.performance import SEED, Performance
from analysis.reporting.sections.reproduction import reproduction
from analysis.reporting.sections.summary import section as summary
from analysis.writing import PathLike

_MOST_IN_TITLE = 3


@dataclass(frozen=True, eq=False)
class Report:
    """A report that has been composed and not yet written. `status` is that of its cross-check."""

    status: str
    document: Document

    @property
    def markdown(self) -> str:
        """The text alone, without figures."""
        return self.document.text()

    def write(self, path: PathLike) -> str:
        """Write the file and its figures, and return the markdown."""
        return self.document.write(path)


def report(
    model: Fit,
    path: PathLike | None = None,
    *,
    exposure: str | None = None,
    purpose: str = "explain",
    labels: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    by: str | None = None,
    values: Sequence[Any] | None = None,
    threshold: float = 0.5,
    test_data: pd.DataFrame | None = None,
) -> str:
    """A cross-checked report of a fit, as markdown. With a `path`, the file and its figures are written too.

    - `path`: `NAME.md`, with figures in `NAME-figures/`, or `NAME.html`, which holds its own. A failure leaves an
      earlier report as it was.
    - `exposure`: the variable that the report is about. `values` names the values to compare, the reference first;
      by default all levels, or a number's quartiles. `by` gives the comparison within each group of another variable.
    - `purpose`: "explain", or "predict" to lead with performance, corrected by the bootstrap.
    - `labels`: the words that a reader sees for each column, as in mid-sentence: `{"age": "age (years)"}`.
    - `per`: the step in which a number's effect is given; by default a round one.
    - `threshold`, `test_data`: the risk from which an event is predicted; new data on which to judge predictions.

    The same input gives the same bytes. If the cross-check disagrees or the fit did not converge, the report says so
    and gives no estimates.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> model = fit("ill ~ smoke", table, counts="n")
    >>> text = report(model, exposure="smoke", labels={"smoke": "smoking", "ill": "illness"})
    >>> text.splitlines()[4].partition(":")[0]
    '**The risk of illness was 60.0% with smoking and 20.0% without'
    """
    if path is not None:
        check_path(path)
    composed = _compose(
        Request(model_of(model, "report"), None, exposure, purpose, labels, per, by, values, threshold, test_data)
    )
    return composed.markdown if path is None else composed.write(path)


def compose(model: Fit, *, command: Sequence[str] | None = None, **options: Any) -> Report:
    """`report` without the writing. `command` is the command line that the appendix shows in place of the calls."""
    return _compose(Request(model_of(model, "report"), command, **options))


def _compose(request: Request) -> Report:
    request = request.checked()
    model, words, results = request.model, request.words, Results(request)
    check = crosscheck.cross_check(model)
    document, performance = Document(_title(request)), None
    if check.status == "disagrees" or not model.maximum.converged:
        summary.withheld(document, words, check.status)
        cautions.cautions(document, words)
        data(document, request)
    else:
        performance, checks = Performance.of(request), Checks.of(request)
        summary.summary(document, results, performance, check.status, checks.doubts)
        cautions.cautions(document, words)
        main_comparison(document, results)
        data(document, request)
        if request.predicts:
            performance.section(document)
        associations(document, results)
        if not request.predicts:
            performance.section(document)
        checks.section(document)
    methods(document, results, performance)
    document.heading("Appendix")
    if performance is not None:
        appendix.coefficients(document, model)
        appendix.statistics(document, model)
    appendix.cross_check(document, model, check)
    reproduction(document, request, SEED if performance and performance.corrected is not None else None)
    return Report(check.status, document)


def _title(request: Request) -> str:
    words = request.words
    outcome, names = words.heading(request.model.outcome.name), [words.name(each) for each in words.variables]
    if request.predicts:
        return f"Predicting {words.outcome}"
    if request.exposure is not None:
        return f"{outcome} and {words.name(request.exposure)}"
    if len(names) > _MOST_IN_TITLE:
        names = [*names[: _MOST_IN_TITLE - 1], f"{len(names) - _MOST_IN_TITLE + 1} other variables"]
    return f"{outcome} by {series(names)}" if names else outcome
