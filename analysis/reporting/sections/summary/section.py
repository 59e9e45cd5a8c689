"""The Summary: the answer in bold and what it rests on, in at most 120 words."""

from analysis.families.base import MeanKind
from analysis.messages import counted
from analysis.presentation.formats import count, percent
from analysis.presentation.labels import Words, series
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.results import Results
from analysis.reporting.sections import cautions
from analysis.reporting.sections.performance import Performance
from analysis.reporting.sections.summary.answers import Answer
from analysis.reporting.sections.summary.exposure import about_exposure, inestimable
from analysis.reporting.sections.summary.overview import about_each_variable

MOST_WORDS = 120
_MOST_VARIABLES = 5
_STATUS = {
    "agrees": "Two independent computations agree.",
    "not checkable": "A second computation could not check the fit; see the appendix.",
}


def withheld(document: Document, words: Words, status: str) -> None:
    document.heading("Summary")
    if status == "disagrees":
        document.add(strong("The cross-check disagrees, so this report withholds its answer."))
        document.say(
            "Two computations of the same model gave different results, so at least one is wrong; the appendix shows "
            "where. Centre and rescale extreme predictors and try again. If they still disagree, report it as a fault."
        )
    else:
        document.add(strong("The fit did not converge, so this report withholds its answer."))
    document.say(*_facts(words, status))


def summary(document: Document, results: Results, performance: Performance, status: str, doubts: str) -> None:
    for room in range(_MOST_VARIABLES, -1, -1):  # the less room, the fewer names and details
        facts = escape(" ".join(filter(None, [*_facts(results.words, status), doubts if room else ""])))
        paragraphs = [*_answer(results, performance, room).markdown(), facts]
        if len(" ".join(paragraphs).split()) < MOST_WORDS:
            break
    document.heading("Summary")
    for paragraph in paragraphs:
        document.add(paragraph)


def _answer(results: Results, performance: Performance, room: int) -> Answer:
    exposure = results.request.exposure
    if exposure is not None and (refused := inestimable(results, exposure)):
        return refused
    if results.request.predicts:
        return _prediction(results, performance, room)
    return about_each_variable(results, room) if exposure is None else about_exposure(results, exposure, room)


def _facts(words: Words, status: str) -> list[str]:
    model = words.model
    totals, read = model.totals, model.design.dropped_rows.read
    rows = f"All {counted(model.nobs, words.unit)} were analysed"
    if round(read) != model.nobs:
        rows = f"Of {counted(read, words.unit)}, {count(model.nobs)} were analysed"
    events = totals.outcomes[0]
    if model.options.case_control:
        rows += f": {counted(events, 'case')} and {counted(model.nobs - events, 'control')}"
    elif model.outcome.is_binary:
        share = f"{percent(totals.means[0])}%{', weighted' * bool(model.options.weights)}"
        rows += f"; {count(events)} ({share}) {'were events' if model.outcome.trials else f'had {words.event}'}"
    elif model.family.mean_kind is MeanKind.COUNT and float(events).is_integer():
        rows += f", with a total count of {count(events)}"
    corrected = f"Risks assume a prevalence of {words.prevalence}." * bool(words.prevalence)
    titles = [cautions.title(each).lower() for each in cautions.of_severity(words, "warning")]
    pointer = f"See the caution{'s' * (len(titles) > 1)} below ({series(dict.fromkeys(titles), 3)})." * bool(titles)
    return [f"{rows}.", corrected, _STATUS.get(status, ""), pointer]


def _prediction(results: Results, performance: Performance, room: int) -> Answer:
    words, (lead, *details) = results.words, performance.lead()
    size = len(words.variables)
    named = words.names(words.variables) if size <= 2 * room else counted(size, "variable")
    return Answer(lead, [*details, f"The model uses {named or 'no predictors'}."])
