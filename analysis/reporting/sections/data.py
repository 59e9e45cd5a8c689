"""The section Data: the rows read, dropped and analysed, and a paper's Table 1."""

import itertools
import math
from functools import partial
from typing import Any

from analysis import study
from analysis.messages import counted
from analysis.presentation import formats
from analysis.presentation.formats import count, fixed, percent
from analysis.presentation.labels import Words, capital, series
from analysis.presentation.reading_order import shown_levels
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.request import Request

_MOST_GROUPS = 5  # more columns would not fit a page


def data(document: Document, request: Request) -> None:
    document.heading("Data")
    document.say(*_flow(request.words))
    if request.words.variables:
        _table_one(document, request)


def _flow(words: Words) -> list[str]:
    model = words.model
    dropped_rows, options = model.design.dropped_rows, model.options
    read = "of positive weight" if options.weights else "read"
    flow = f"All {counted(model.nobs, words.unit)} {read} were complete and were analysed."
    if dropped_rows.dropped:
        lacking = series((f"{words.name(name)} ({count(size)})" for name, size in dropped_rows.missing.items()), 12)
        lacking = words.names(dropped_rows.missing) if len(dropped_rows.missing) == 1 else lacking
        overlap = "; some lacked more than one" if sum(dropped_rows.missing.values()) > dropped_rows.dropped else ""
        share = f"{count(dropped_rows.dropped)} ({percent(dropped_rows.dropped / dropped_rows.read)}%)"
        flow = (
            f"Of {counted(dropped_rows.read, words.unit)} {read}, {count(model.nobs)} were analysed and {share} "
            "left out "
            f"for a missing value of {lacking}{overlap}."
        )
    sentences, they = [flow], "Those analysed" if dropped_rows.dropped else "They"
    if options.counts or options.trials:
        sentences.append(f"{they} come in {counted(model.design.size, 'row')}.")
    if options.cluster:
        sentences.append(f"{they} form {counted(model.design.clusters, 'cluster')} by {words.name(options.cluster)}.")
    return sentences


def _grouping(request: Request) -> str | None:
    """The exposure where it has a few levels, unless the rows were sampled by outcome."""
    exposure = request.exposure
    if exposure is None or request.model.options.case_control:
        return None
    return exposure if 0 < len(request.words.levels(exposure)) <= _MOST_GROUPS else None


def _group_name(words: Words, by: str, level: Any, groups: int) -> str:
    outcome = words.model.outcome
    if by == outcome.name and words.model.options.case_control:
        return "Cases" if level in (outcome.event, "success") else "Controls"
    if by == outcome.name and outcome.trials:
        return "Events" if level == "success" else "Others"
    if groups > 2:  # the caption names the variable, but a number alone would still be a riddle
        return words.level(by, level) if words.level(by, level).isalpha() else words.again(by, level)
    return capital(words.setting(by, level)) if by in words.labels else words.setting(by, level)


def _table_one(document: Document, request: Request) -> None:
    model, words = request.model, request.words
    table = study.describe(model, _grouping(request))
    by, groups = table.attrs["by"], table.attrs["groups"]
    groups = groups if len(groups) <= _MOST_GROUPS else {}
    columns, missing = ["overall", *groups], bool(table["missing"].iloc[1:].any())
    found = list(zip(table.index, table.to_dict("records")))
    names = ["All", *(_group_name(words, by, level, len(groups)) for level in groups.values())]
    header = ["Variable", *(escape(f"{name} (n = {count(found[0][1][key])})") for name, key in zip(names, columns))]
    header += ["Missing"] * missing + ["Standardised difference"] * bool(groups)

    def tail(lacking: float | None, gap: float) -> list[str]:
        cells = ["" if lacking is None else count(lacking)] * missing
        return cells + ["" if math.isnan(gap) else fixed(gap, 2)] * bool(groups)

    rows = []
    for name, entries in itertools.groupby(found[1:], lambda entry: entry[0][0]):
        own = {key[1:]: row for key, row in entries}
        lacking, heading = next(iter(own.values()))["missing"], strong(words.heading(name))
        if ("", "median") in own:
            spans = _quartiles([[own["", each][key] for each in ("median", "q1", "q3")] for key in columns])
            heading += f" {escape(words.bracketed(name))}".rstrip()
            rows.append([heading, *spans, *tail(lacking, own["", "mean"]["standardised_difference"])])
            continue
        rows.append([heading, *[""] * len(columns), *tail(lacking, math.nan)])
        levels = [level for level, statistic in own if statistic == "n"]
        kept = shown_levels(model, name) if name in model.design.variables else levels
        for level in kept:
            size, share = own[level, "n"], own[level, "percent"]
            cells = [f"{count(size[key])} ({percent(share[key] / 100)})" for key in columns]
            mirrored = len(levels) == 2 and level == levels[0]
            gap = math.nan if mirrored else share["standardised_difference"]
            rows.append([escape(words.level(name, level)), *cells, *tail(None, gap)])
        if rest := [level for level in levels if level not in kept]:
            sums = [[sum(own[level, each][key] for level in rest) for each in ("n", "percent")] for key in columns]
            rows.append([f"*{count(len(rest))} rarer levels*", *(f"{count(n)} ({percent(p / 100)})" for n, p in sums)])
    if by == model.outcome.name and not groups:
        rows += _outcome_rows(words)
    document.table(escape(f"The {words.unit}s analysed{f', by {words.name(by)}' if groups else ''}."), header, rows)
    document.say(*_notes(words, table, len(groups), missing))


def _outcome_rows(words: Words) -> list[list[str]]:
    """An outcome with too many categories to make the columns."""
    model = words.model
    shares = zip(model.outcome.levels, model.totals.outcomes, model.totals.means)
    cells = ([escape(words.level(model.outcome.name, each)), f"{count(n)} ({percent(p)})"] for each, n, p in shares)
    return [[strong(words.heading(model.outcome.name))], *cells]


def _quartiles(groups: list[list[float]]) -> list[str]:
    """Each group's median and quartiles, all at the precision of the first."""
    write = formats.writer(dict(zip(("estimate", "conf_low", "conf_high"), groups[0])), "number")
    if all(math.isnan(each) or (4 * each).is_integer() for group in groups for each in group):  # of whole numbers
        write = partial(formats.value, digits=3)
    return ["" if math.isnan(mid) else f"{write(mid)} ({write(low)} to {write(high)})" for mid, low, high in groups]


def _notes(words: Words, table: Any, groups: int, missing: bool) -> list[str]:
    statistics = set(table.index.get_level_values("statistic"))
    kinds = ["n (%)"] * ("percent" in statistics) + ["median (quartiles)"] * ("median" in statistics)
    gap = "the second group less the first" if groups == 2 else "the largest between two groups"
    return [
        f"Values are {' or '.join(kinds)}.",
        "Counts are unweighted; percentages and quartiles are weighted." * bool(words.model.options.weights),
        "Quartiles are approximate, from a random sample of the rows." * table.attrs["approximate"],
        f"Missing values are counted among the {words.unit}s left out." * missing,
        f"A standardised difference is {gap}, in standard deviations." * bool(groups),
    ]
