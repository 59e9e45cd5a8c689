"""The table of `describe` as a paper's Table 1: n (%) for a level, and the median and the mean for a number."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.messages import Level, Message, Text
from analysis.presentation import formats
from analysis.presentation.wording.labels import Capitalised, shown
from analysis.reporting.standalone.cells import title, value_cells
from analysis.reporting.standalone.reader_table import Cell, Number, Rank, ReaderRow, ReaderTable, TableWording

_MISSING = "missing"
_DIFFERENCE = "standardised_difference"
_SIZES = ("", "", "n")

Statistics = Mapping[str, Mapping[Any, float]]  # the rows of one level or number, by their statistic


def is_table_one(table: pd.DataFrame) -> bool:
    return table.index.names == ["variable", "level", "statistic"] and table.columns.is_unique


def lay_out_table_one(table: pd.DataFrame, words: TableWording) -> ReaderTable:
    return _TableOne(table, words).laid_out()


@dataclass(frozen=True)
class _TableOne:
    table: pd.DataFrame
    words: TableWording

    @property
    def groups(self) -> list[str]:
        return [name for name in self.table.columns if name not in (_MISSING, _DIFFERENCE)]

    def laid_out(self) -> ReaderTable:
        records = dict(zip(self.table.index, self.table.to_dict("records")))
        sizes = records.pop(_SIZES, {})
        has_missing = any(row.get(_MISSING) for row in records.values())
        has_difference = any(math.isfinite(row.get(_DIFFERENCE, math.nan)) for row in records.values())

        def last_cells(missing: float = math.nan, difference: float = math.nan) -> list[Cell]:
            cells = value_cells(_MISSING, [missing]) if has_missing else []
            if has_difference:
                cells.append(Number(formats.fixed(difference, 2), difference) if math.isfinite(difference) else "")
            return cells

        rows = []
        for variable, own in itertools.groupby(records.items(), lambda item: item[0][0]):
            by_level: dict[Any, dict[str, Any]] = {}
            for (_, level, statistic), row in own:
                by_level.setdefault(level, {})[statistic] = row
            blanks = ["" for _ in self.groups]
            missing = last_cells(missing=row.get(_MISSING, math.nan))
            rows.append(ReaderRow([self.words.heading(variable), *blanks, *missing], Rank.HEADING))
            for position, (level, statistics) in enumerate(by_level.items()):
                mirrors_the_other = len(by_level) == 2 and position == 0
                for cells, difference in self._lines(level, statistics):
                    shown_difference = math.nan if mirrors_the_other else difference
                    rows.append(ReaderRow([*cells, *last_cells(difference=shown_difference)], Rank.LEVEL))

        header = [title("variable"), *(self.words.text(self._group_title(name, sizes)) for name in self.groups)]
        header += [
            title(name) for name, is_shown in [(_MISSING, has_missing), (_DIFFERENCE, has_difference)] if is_shown
        ]
        notes = [self.words.text(note) for note in self._notes(sizes, has_missing, has_difference)]
        return ReaderTable(header, rows, notes=notes)

    def _group_title(self, column: str, sizes: Mapping[Any, float]) -> Text:
        by = self.table.attrs.get("by")
        levels = self.table.attrs.get("groups", {})
        name: Text = Message("All") if column == "overall" else str(column)
        if by is not None and column in levels:
            name = Level(by, levels[column])
            name = Capitalised(name) if by in self.words.labels else name
        return Message("{group} (n = {n})", group=name, n=formats.count(sizes[column])) if sizes else name

    def _lines(self, level: Any, statistics: Statistics) -> Iterator[tuple[list[Cell], float]]:
        """The label and the cells of each line, with its standardised difference."""
        remaining = dict(statistics)

        def line(label: str, names: Sequence[str], write: Callable[..., str]) -> tuple[list[Cell], float]:
            rows = [remaining.pop(name) for name in names]
            cells = [write(*(row[group] for row in rows)) for group in self.groups]
            differences = (row.get(_DIFFERENCE, math.nan) for row in rows)
            return [label, *cells], next(filter(math.isfinite, differences), math.nan)

        if {"n", "percent"} <= remaining.keys():
            names = [name for name in ("n", "percent", "std_error") if name in remaining]
            yield line(shown(level), names, _count_with_share)
        if {"median", "q1", "q3"} <= remaining.keys():
            yield line(self.words.text(Message("median (quartiles)")), ["median", "q1", "q3"], _median_with_quartiles)
        if {"mean", "sd"} <= remaining.keys():
            yield line(self.words.text(Message("mean (SD)")), ["mean", "sd"], _mean_with_sd)
        for name, row in remaining.items():
            label = Message("standard error of the mean") if name == "std_error" and level == "" else name
            cells = value_cells(name, [row[group] for group in self.groups])
            prefix = "" if level == "" else f"{shown(level)}, "
            yield [prefix + self.words.text(label), *cells], row.get(_DIFFERENCE, math.nan)

    def _notes(self, sizes: Mapping[Any, float], has_missing: bool, has_difference: bool) -> Iterator[Text]:
        statistics = set(self.table.index.get_level_values("statistic"))
        if "percent" in statistics and "std_error" in statistics:
            yield Message("A level has n (%; its standard error).")
        elif "percent" in statistics:
            yield Message("A level has n (%).")
        if has_missing:
            yield Message("Missing values count in no percentage, median or mean.")
        if sizes.get(_MISSING):
            yield Message(
                "Left out of every column for a missing value: {count}.", count=formats.count(sizes[_MISSING])
            )
        if self.table.attrs.get("approximate"):
            yield Message("Quartiles are approximate, from a random sample of the rows.")
        if has_difference and len(self.table.attrs.get("groups", ())) == 2:
            yield Message("A standardised difference is the second group less the first, in standard deviations.")
        elif has_difference:
            yield Message("A standardised difference is the largest between two groups, in standard deviations.")


def _count_with_share(count: float, *percentages: float) -> str:
    if math.isnan(percentages[0]):
        return formats.count(count)
    shares = "; ".join(formats.percent(each / 100) for each in percentages if not math.isnan(each))
    return f"{formats.count(count)} ({shares})"


def _median_with_quartiles(median: float, lower: float, upper: float) -> str:
    if math.isnan(median):
        return ""
    write = formats.writer({"estimate": median, "conf_low": lower, "conf_high": upper}, "number")
    if all((4 * value).is_integer() for value in (median, lower, upper)):  # These are the quartiles of whole numbers.
        write = formats.value
    return f"{write(median)} ({write(lower)} to {write(upper)})"


def _mean_with_sd(mean: float, sd: float) -> str:
    if math.isnan(mean):
        return ""
    write = formats.writer({"estimate": mean, "conf_low": mean - sd, "conf_high": mean + sd}, "number")
    return write(mean) if math.isnan(sd) else f"{write(mean)} ({write(sd)})"
