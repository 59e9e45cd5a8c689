"""A report's Table 1: the subjects' characteristics, overall and by group."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from analysis.messages import Level, Message, Name, Text
from analysis.presentation import formats
from analysis.presentation.formats import count, fixed, percent
from analysis.presentation.logged_outcome import as_geometric_mean, logged_column
from analysis.presentation.reading_order import rarer_levels, shown_levels
from analysis.presentation.wording.labels import Capitalised
from analysis.presentation.wording.level_order import in_reading_order
from analysis.presentation.wording.vocabulary import Words
from analysis.reporting.page import Bold, Italic, Page, TableRow
from analysis.reporting.results import MOST_GROUPS
from analysis.reporting.sections import shared_rows
from analysis.reporting.sections.estimates.estimate_tables import VARIABLE, with_number_of_levels
from analysis.study import Description

# The rows of `describe` for one variable, by their level and statistic. A number's level is "".
_Statistics = Mapping[tuple[Any, str], Mapping[str, float]]


@dataclass(frozen=True)
class TableOne:
    words: Words
    description: Description
    only_included: Sequence[str] = ()  # factors that get one line
    is_of_clusters: bool = False
    described_already: Collection[str] = ()  # in the table of the clusters

    @property
    def groups(self) -> dict[str, Any]:
        """The level of each group that gets a column, by the column's key."""
        groups = self.description.groups
        if len(groups) > MOST_GROUPS:
            return {}
        in_order = in_reading_order(list(groups.values()))
        return dict(sorted(groups.items(), key=lambda group: in_order.index(group[1])))

    @property
    def keys(self) -> list[str]:
        return ["overall", *self.groups]

    @property
    def has_missing(self) -> bool:
        return bool(self.description.cells["missing"].iloc[1:].any())

    def add_to(self, page: Page) -> None:
        words = self.words
        by = self.description.by
        cells = self.description.cells
        (_, sizes), *entries = zip(cells.index, cells.to_dict("records"))
        entries = [entry for entry in entries if entry[0][0] not in self.described_already]
        if not entries and self.described_already:
            return
        rows: list[TableRow] = []
        if not self.is_of_clusters and not self.described_already:
            rows += shared_rows.in_table_one(words, by, list(self.groups.values()))
        for name, own in itertools.groupby(entries, lambda entry: entry[0][0]):
            statistics = {(level, statistic): row for (_, level, statistic), row in own}
            rows += self._variable_rows(name, statistics)
        if by == words.model.outcome.name and not self.groups:
            rows += self._outcome_rows()
        page.table(self._caption(), self._header(sizes), rows)
        page.say(*self._notes())

    def _caption(self) -> Text:
        subjects = self.words.subjects
        by = self.description.by
        if self.is_of_clusters:
            return shared_rows.each_once(self.words)
        if by is None or not self.groups:
            return Message("The {subjects} analysed.", subjects=subjects)
        return Message("The {subjects} analysed, by {name}.", subjects=subjects, name=Name(by))

    def titles(self) -> list[Text]:
        """That of each of the `keys`."""
        return [Message("All"), *map(self._group_title, self.groups.values())]

    def _header(self, sizes: Mapping[str, float]) -> TableRow:
        titles = self.titles()
        header: TableRow = [VARIABLE]
        header += [
            Message("{group} (n = {n})", group=title, n=count(sizes[key])) for title, key in zip(titles, self.keys)
        ]
        if self.has_missing:
            header.append(Message("Missing"))
        if self.groups:
            header.append(Message("Standardised difference"))
        return header

    def _group_title(self, level: Any) -> Text:
        words = self.words
        outcome = words.model.outcome
        by = self.description.by
        assert by is not None
        if by == outcome.name and words.model.options.case_control:
            return Message("Cases") if level in (outcome.event, "success") else Message("Controls")
        if by == outcome.name and outcome.trials:
            return Message("Events") if level == "success" else Message("Others")
        if len(self.groups) > 2:  # The caption names the variable, but a bare number would still be a riddle.
            has_codes = any(
                isinstance(words.value_again(by, each), Level) and not words.value(by, each).isalpha()
                for each in self.groups.values()
            )
            return Level(by, level) if has_codes else words.value(by, level)
        return Capitalised(Level(by, level)) if by in words.labels else Level(by, level)

    def _last_cells(self, missing: float | None, difference: float) -> TableRow:
        cells: TableRow = []
        if self.has_missing:
            cells.append("" if missing is None else count(missing))
        if self.groups:
            cells.append(
                "" if math.isnan(difference) else formats.finite_phrase(difference, partial(fixed, decimals=2))
            )
        return cells

    def _variable_rows(self, name: str, statistics: _Statistics) -> list[TableRow]:
        if ("", "rate") in statistics:
            return self._event_rows(name, statistics)
        if ("", "median") not in statistics:
            return self._factor_rows(name, statistics)
        rows = [self._number_row(name, statistics)]
        if ("", "total") in statistics:  # of the time at risk
            rows.append([Message("total"), *(formats.number(statistics["", "total"][key]) for key in self.keys)])
        return rows

    def _event_rows(self, name: str, statistics: _Statistics) -> list[TableRow]:
        """The outcome of a model of rates."""
        words = self.words
        events = statistics["", "events"]
        rates = statistics["", "rate"]
        empty_cells = ["" for _ in self.keys]
        heading = words.heading(name) if words.event == words.outcome else words.event
        return [
            [Bold(heading), *empty_cells, *self._last_cells(events["missing"], math.nan)],
            [Message("events"), *(count(events[key]) for key in self.keys)],
            [
                Message("rate {per}", per=words.time.per),
                *(formats.number(rates[key] * words.mean.scale) for key in self.keys),
            ],
        ]

    def _number_row(self, name: str, statistics: _Statistics) -> TableRow:
        quartiles = [
            {
                "estimate": statistics["", "median"][key],
                "conf_low": statistics["", "q1"][key],
                "conf_high": statistics["", "q3"][key],
            }
            for key in self.keys
        ]
        model = self.words.model
        if name == model.outcome.name and (column := logged_column(model)):
            name = column
            quartiles = [dict(as_geometric_mean(model, each)) for each in quartiles]
        unit = self.words.unit(name)
        heading = Bold(self.words.heading(name), f"({unit})" if unit else None, separator=" ")
        last_cells = self._last_cells(
            statistics["", "median"]["missing"], statistics["", "mean"]["standardised_difference"]
        )
        return [heading, *_medians_with_quartiles(quartiles), *last_cells]

    def _factor_rows(self, name: str, statistics: _Statistics) -> list[TableRow]:
        model = self.words.model
        levels = [level for level, statistic in statistics if statistic == "n"]
        kept = shown_levels(model, name) if name in model.design.variables else levels

        def shares(among: list[Any]) -> TableRow:
            cells: TableRow = []
            for key in self.keys:
                size = sum(statistics[level, "n"][key] for level in among)
                share = sum(statistics[level, "percent"][key] for level in among) / 100
                fields = {"n": count(size), "share": formats.share_phrase(share)}
                if len(among) == 1 and (among[0], "std_error") in statistics and size:
                    error = percent(statistics[among[0], "std_error"][key] / 100)
                    cells.append(Message("{n} ({share}; {error})", error=error, **fields))
                else:
                    cells.append(Message("{n} ({share})", **fields))
            return cells

        missing = statistics[levels[0], "n"]["missing"]
        empty_cells = ["" for _ in self.keys]
        if name in self.only_included:
            return [[with_number_of_levels(self.words, name), *empty_cells, *self._last_cells(missing, math.nan)]]
        rows: list[TableRow] = [[Bold(self.words.heading(name)), *empty_cells, *self._last_cells(missing, math.nan)]]
        for level in kept:
            mirrors_the_other = len(levels) == 2 and level == kept[0]
            difference = math.nan if mirrors_the_other else statistics[level, "percent"]["standardised_difference"]
            rows.append([self.words.value(name, level), *shares([level]), *self._last_cells(None, difference)])
        rest = [level for level in levels if level not in kept]
        if rest:
            rows.append([Italic(rarer_levels(len(rest))), *shares(rest)])
        return rows

    def _outcome_rows(self) -> list[TableRow]:
        """An outcome with too many categories to make the columns."""
        model = self.words.model
        rows: list[TableRow] = [[Bold(self.words.heading(model.outcome.name))]]
        for level, size, share in zip(model.outcome.levels, model.totals.outcomes, model.totals.means):
            rows.append([self.words.value(model.outcome.name, level), f"{count(size)} ({percent(share)})"])
        return rows

    def _notes(self) -> list[Text]:
        statistics = set(self.description.cells.index.get_level_values("statistic"))
        notes: list[Text] = []
        if "percent" in statistics and "median" in statistics:
            notes.append(Message("Values are n (%) or median (quartiles)."))
        elif "percent" in statistics:
            notes.append(Message("Values are n (%)."))
        elif "median" in statistics:
            notes.append(Message("Values are median (quartiles)."))
        if "percent" in statistics and "std_error" in statistics:
            notes.append(Message("After each percentage stands its standard error, from the survey's design."))
        if self.words.model.options.weights and "rate" in statistics:
            notes.append(Message("Counts and totals are unweighted; percentages, quartiles and rates are weighted."))
        elif self.words.model.options.weights:
            notes.append(Message("Counts are unweighted; percentages and quartiles are weighted."))
        if self.description.approximate:
            notes.append(Message("Quartiles are approximate, from a random sample of the rows."))
        if self.words.model.design.imputed:
            notes.append(Message("Only observed values are described, and no imputed ones."))
            if self.groups and len(self.words.model.design.imputed_rows(str(self.description.by))):
                notes.append(Message("Rows that lacked {name} are in no group.", name=Name(str(self.description.by))))
        elif self.has_missing:
            notes.append(
                Message("Missing values are counted among the {subjects} left out.", subjects=self.words.subjects)
            )
        if len(self.groups) == 2 and list(self.groups) != list(self.description.groups):
            notes.append(
                Message("A standardised difference is the first group less the second, in standard deviations.")
            )
        elif len(self.groups) == 2:
            notes.append(
                Message("A standardised difference is the second group less the first, in standard deviations.")
            )
        elif self.groups:
            notes.append(
                Message("A standardised difference is the largest between two groups, in standard deviations.")
            )
        return notes


class BesideNewData(TableOne):
    @property
    def keys(self) -> list[str]:
        return list(self.groups)

    def _caption(self) -> Text:
        return Message(
            "The {subjects} that the model was fitted to, beside the new data.", subjects=self.words.subjects
        )

    def titles(self) -> list[Text]:
        return [Message("Fitted"), Message("New data")]


def _medians_with_quartiles(groups: list[dict[str, float]]) -> TableRow:
    """Each group's median and quartiles, given as an estimate and its limits, all at the precision of the first."""
    write = formats.writer(groups[0], "number")
    values = [value for group in groups for value in group.values() if not math.isnan(value)]
    if all((4 * value).is_integer() for value in values):  # These are the quartiles of whole numbers.
        write = partial(formats.value, digits=3)
    cells: TableRow = []
    for group in groups:
        if math.isnan(group["estimate"]):
            cells.append("")
            continue
        quartiles = Message("{low} to {high}", low=write(group["conf_low"]), high=write(group["conf_high"]))
        cells.append(Message("{median} ({quartiles})", median=write(group["estimate"]), quartiles=quartiles))
    return cells
