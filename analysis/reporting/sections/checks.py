"""The section Checks: a row for each assumption, then the notes and the figures of residuals and influence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from analysis import diagnostics, inference
from analysis.design.formula.parser import term_name
from analysis.errors import AnalysisError
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.messages import counted
from analysis.model.findings.sample_size import EVENTS_PER_PARAMETER, events_per_parameter
from analysis.model.findings.variance import dispersion
from analysis.model.requirements import Refusal
from analysis.plot import diagnostic_charts as charts
from analysis.plot.canvas import SERIES
from analysis.presentation.formats import count, fixed, number, p_equals
from analysis.presentation.labels import Words, series, shown
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape
from analysis.reporting.request import Request
from analysis.reporting.sections import cautions
from analysis.rows.threads import computing

_DOUBT = 0.05  # the p-value below which a check speaks against an assumption
_MOST_LINEARITY_TESTS = 10  # each is a refit
_INFLATED = 5**0.5  # a standard error's inflation at the customary variance inflation of 5
_INFLUENTIAL = 0.5  # Cook's distance at which a row moves the estimates by about their own uncertainty


class _Row(NamedTuple):
    """`doubt` names the assumption, where its failure touches the report's answer."""

    check: str
    result: str
    meaning: str
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class Checks:
    """The rows of the table, and the residuals of the data where the fit has them."""

    words: Words
    rows: list[_Row]
    by_row: pd.DataFrame | None

    @classmethod
    def of(cls, request: Request) -> "Checks":
        model, words = request.model, request.words
        by_row = None if diagnostics.residuals.refusal(model) else diagnostics.residuals(model)
        with computing():
            rows = [*_events(words), *_linearity(words, request.exposure), *_collinearity(words)]
            rows += [_influence(words, by_row), *_overdispersion(words), *_proportional_odds(words)]
        return cls(words, rows, by_row)

    @property
    def doubts(self) -> str:
        """For the summary."""
        doubts = [row.doubt for row in self.rows if row.doubt]
        return f"The checks below cast doubt on {series(doubts)}." if doubts else ""

    def section(self, document: Document) -> None:
        document.heading("Checks")
        cells = [list(map(escape, row[:3])) for row in self.rows]
        document.table("Checks of the model's assumptions.", ["Check", "Result", "Meaning"], cells, left=3)
        document.add(cautions.listed(self.words, cautions.of_severity(self.words, "note")))
        _figures(document, self.words, self.by_row)


def _unchecked(check: str, why: AnalysisError | Refusal | str) -> _Row:
    reason = cautions.reason(why)
    return _Row(check, "not checked", f"{reason[:1].upper()}{reason[1:]}.")


def _events(words: Words) -> Iterator[_Row]:
    model = words.model
    if model.family.is_least_squares or words.mean.style != "percent":
        return
    events, slopes = events_per_parameter(model)
    if slopes:
        each = events / slopes
        which = "the rarest outcome" if model.outcome.is_multiclass else "the rarer outcome"
        which = "on the smaller side of the most even split" if model.family.is_ordinal else f"with {which}"
        verdict = f"That meets the usual minimum of {EVENTS_PER_PARAMETER} each."
        if each < EVENTS_PER_PARAMETER:
            verdict = f"With under {EVENTS_PER_PARAMETER} each, estimates are imprecise and may be exaggerated."
        yield _Row(
            "Events per parameter",
            fixed(math.floor(10 * each + 1e-9) / 10, 1 if each < 100 else 0),
            f"{counted(events, words.unit)} {which}, for {counted(slopes, 'parameter')}. {verdict}",
        )


def _linearity(words: Words, exposure: str | None) -> Iterator[_Row]:
    model = words.model
    numbers = [name for name in words.variables if model.design.variables[name].kind == "number"]
    if numbers and (refused := inference.linearity_test.refusal(model)):
        yield _unchecked("Linearity", refused)
        return
    scales = {
        EffectScale.LOG_ODDS: "log odds",
        EffectScale.LOG_MEAN: f"log {words.mean.name}",
        EffectScale.MEAN: words.mean.name,
    }
    scale = scales.get(model.link.effect_scale, model.link.name)
    for name in numbers[:_MOST_LINEARITY_TESTS]:
        check = f"Linearity of {words.name(name)}"
        try:
            test = inference.linearity_test(model, name)
        except AnalysisError as error:
            yield _unchecked(check, error)
            continue
        p, against = test["p_value"], test.attrs["against"]
        if math.isnan(p):
            yield _unchecked(check, "The test is not estimable on these data.")
        elif against == "fitted curve":
            meaning = "fits better than a straight line" if p < _DOUBT else "is no clear gain over a straight line"
            yield _Row(check, p_equals(p), f"The model's curve {meaning}.")
        else:
            other = "A spline" if against == "spline" else "A separate estimate for each value"
            gain = "fits better than" if p < _DOUBT else "is no clear gain over"
            plain = all(model.design.factors[code].expression.column for code in model.design.variables[name].factors)
            line = f"a straight line in the {scale}" if plain else "the form that the model gives it"
            advice = f"; read the model's {'slope' if plain else 'curve'} as an approximation" if p < _DOUBT else ""
            doubt = f"the shape assumed for {words.name(name)}" if p < _DOUBT and name == exposure else ""
            yield _Row(check, p_equals(p), f"{other} {gain} {line}{advice}.", doubt)
    if rest := numbers[_MOST_LINEARITY_TESTS:]:
        meaning = f"Only the first {_MOST_LINEARITY_TESTS} are tested here; linearity_test gives the others."
        yield _unchecked(f"Linearity of {words.names(rest, 3)}", meaning)


def _collinearity(words: Words) -> Iterator[_Row]:
    model = words.model
    if len(words.variables) < 2:
        return
    if refused := diagnostics.collinearity.refusal(model):
        yield _unchecked("Collinearity", refused)
        return
    terms = {term_name(term): term for term in model.design.coding.terms}
    inflation = diagnostics.collinearity(model)["se_inflation"].dropna().round(8)
    if inflation.empty:
        yield _unchecked("Collinearity", "No term has a finite standard error.")
        return
    worst, size = terms[inflation.idxmax()], inflation.max()
    meaning = "The predictors overlap little."
    if size > _INFLATED:
        built = sum(words.term(worst) in words.term(term) for term in terms.values()) > 1 or len(worst) > 1
        meaning = (
            "This is usual among powers and interactions of one variable, and does no harm to the comparisons."
            if built
            else "It overlaps with other predictors, so its own association is imprecise."
        )
    yield _Row(
        "Collinearity",
        f"at most {fixed(size, 2)}",
        f"The factor by which overlap widens a standard error, largest for {words.term(worst)}. {meaning}",
    )


def _influence(words: Words, table: pd.DataFrame | None) -> _Row:
    if table is None:
        return _unchecked("Influence", diagnostics.residuals.refusal(words.model) or "")
    if (top := charts.most_influential(table)) is None:
        return _unchecked("Influence", "The model fits each row exactly, so Cook's distance is not defined.")
    distances = table["cooks_distance"]
    meaning = "No single row moves the estimates much."
    if large := int((distances > _INFLUENTIAL).sum()):
        rows = "This row moves" if large == 1 else f"{count(large)} rows are above {_INFLUENTIAL}, and each moves"
        meaning = f"{rows} the estimates noticeably; check the values."
    elif alone := int(distances.isna().sum()):
        meaning = f"It is not defined for {count(alone)} of the rows; no other row moves the estimates much."
    numbering = " (by the table's index, usually counted from 0)" if table.index.dtype.kind in "iu" else ""
    where = f"Cook's distance, largest in row {shown(table.index[top])}{numbering}{_sampled(table)}."
    return _Row("Influence", f"at most {number(distances.iloc[top], 2)}", f"{where} {meaning}")


def _overdispersion(words: Words) -> Iterator[_Row]:
    model = words.model
    if not model.outcome.trials and (model.family.mean_kind is not MeanKind.COUNT or model.outcome.is_binary):
        return
    if model.correction or (found := dispersion(model)) is None:
        yield _unchecked("Overdispersion", "It needs unweighted counts, and more rows than parameters.")
        return
    ratio = found.ratio
    p = found.p_value
    meaning, doubt = "The outcome varies no more than the model allows.", ""
    if p < _DOUBT:
        robust = model.covariance.is_robust
        effect = "and the robust standard errors account for that" if robust else "so the limits are too narrow"
        meaning = f"The outcome varies more than the model allows, {effect}."
        if not robust:
            meaning += " Robust standard errors would account for that."
            cautioned = any(each.code == "overdispersion" for each in cautions.of_severity(words, "warning"))
            doubt = "" if cautioned else "the width of the limits (overdispersion)"
    yield _Row(
        "Overdispersion", f"{number(ratio)} ({p_equals(p)})", f"Pearson's χ² per degree of freedom. {meaning}", doubt
    )


def _proportional_odds(words: Words) -> Iterator[_Row]:
    model = words.model
    if not model.family.is_ordinal or not words.variables:
        return
    check = "Proportional odds" if model.link.effect_scale is EffectScale.LOG_ODDS else "Equal slopes"
    try:
        p_values = inference.proportional_odds_test(model)["p_value"]
    except AnalysisError as error:
        yield _unchecked(check, error)
        return
    terms = {term_name(term): words.term(term) for term in model.design.coding.terms}
    doubted = dict.fromkeys(terms[name] for name, p in p_values.iloc[:-1].items() if p < _DOUBT)
    if math.isnan(overall := p_values.iloc[-1]):
        yield _unchecked(check, "A model with separate slopes for each threshold is not estimable on these data.")
    elif overall < _DOUBT:
        which = f", above all for {series(doubted, 4)}" if doubted else ""
        meaning = f"The slopes differ between thresholds{which}; read each as an average."
        yield _Row(check, p_equals(overall), meaning, check.lower())
    else:
        yield _Row(check, p_equals(overall), "The data fit one slope across all thresholds.")


def _sampled(table: pd.DataFrame) -> str:
    drawn = table.attrs.get("sample")
    return f", in a random sample of {count(drawn)} rows" if drawn else ""


def _figures(document: Document, words: Words, by_row: pd.DataFrame | None) -> None:
    model = words.model
    if not words.variables:
        return
    if charts.uses_bins(words) and diagnostics.binned_residuals.applies_to(model):
        bins = diagnostics.binned_residuals(model)
        some = f" The first {len(SERIES)} categories are shown." * (len(model.outcome.levels) > len(SERIES))
        caption = (
            f"Mean residuals of the model of {words.outcome}, in groups of rows with similar fitted values"
            f"{_sampled(bins)}. If the model fits, about 95% of the points lie within the grey range.{some}"
        )
        alt = "Binned residuals against fitted probabilities"
        document.figure("residuals", charts.binned_chart(words, bins).detached, escape(caption), alt)
    elif by_row is not None:
        caption = (
            f"Residuals of the model of {words.outcome} against its fitted values{_sampled(by_row)}. If the model "
            f"fits, they scatter evenly around zero, with no curve or funnel.{charts.thinning(by_row)}"
        )
        alt = "Residuals against fitted values"
        document.figure("residuals", charts.residual_chart(words, by_row).detached, escape(caption), alt)
    if by_row is not None and charts.most_influential(by_row) is not None:
        caption = (
            f"Influence on the model of {words.outcome}{_sampled(by_row)}: how far each row moves the estimates "
            f"(Cook's distance) against how unusual its predictors are (leverage).{charts.thinning(by_row)}"
        )
        alt = "Cook's distance against leverage for each row"
        document.figure("influence", charts.influence_chart(by_row).detached, escape(caption), alt)
