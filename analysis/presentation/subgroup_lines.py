"""The answer of `subgroups`, arranged as its table and its forest plot show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.messages import Level, Message, Text
from analysis.presentation.observed_figures import observed_figure
from analysis.presentation.reading_order import Estimate
from analysis.presentation.standardised import Compared, Means
from analysis.presentation.wording.measures import Measure
from analysis.presentation.wording.vocabulary import Words
from analysis.study.subgroup_effects import Subgrouping


class SubgroupLine(NamedTuple):
    label: str
    observed: list[Text]  # in the compared arm and in the reference; for a numeric exposure, in the whole subgroup
    estimates: list[Estimate]  # one for each measure


@dataclass(frozen=True, eq=False)
class SubgroupLines:
    """The subgroups of one variable. The `words` are those of its own model."""

    words: Words
    exposure: str
    part: Subgrouping

    @cached_property
    def compared(self) -> Compared:
        part = self.part
        return Compared(
            Means.arranged(part.model, self.exposure, part.variable, part.means.at, part.means), part.comparisons
        )

    @property
    def measures(self) -> list[Measure]:
        return [self.words.difference, self.words.ratio] if self.compared.has_ratios else [self.words.difference]

    @property
    def later_places(self) -> range:
        """The positions of the exposure's values that are compared with the first."""
        return range(1, len(self.part.means.at))

    def contrast(self, place: int) -> Text:
        """Such as "arm = new against old"."""
        values = self.part.means.at
        reference = self.words.value_again(self.exposure, values[0])
        return Message("{value} against {reference}", value=Level(self.exposure, values[place]), reference=reference)

    def lines(self, place: int, *, is_brief: bool = False) -> Iterator[SubgroupLine]:
        """Each subgroup's comparison of the value at this position with the first."""
        means = self.compared.means
        for group, _ in means.parts(self.part.model):
            estimates = self.compared.contrasts[group, 0, place - 1, : len(self.measures)].tolist()
            label = self.words.value(self.part.variable, means.groups[group])
            yield SubgroupLine(label, self._observed(group, place, is_brief), estimates)

    def _observed(self, group: int, place: int, is_brief: bool) -> list[Text]:
        part = self.part
        if part.by_arm is None:
            return [observed_figure(self.words, part.sizes, 0, 0, group, is_brief=is_brief)]
        arms = [self.words.levels(self.exposure).index(part.means.at[each]) for each in (place, 0)]
        return [observed_figure(self.words, part.by_arm, group, 0, arm, is_brief=is_brief) for arm in arms]
