"""What the sections say where several rows share a subject or a cluster, so that each is counted once."""

from collections.abc import Sequence
from typing import Any

from analysis.messages import Message, Name, Text
from analysis.presentation.formats import count
from analysis.presentation.wording.labels import Capitalised
from analysis.presentation.wording.vocabulary import Words
from analysis.reporting.page import Bold, TableRow
from analysis.study.shared_subjects import clusters_by_level, count_clusters


def in_summary(words: Words) -> Text | None:
    column = words.shared_column
    if column is None:
        return None
    clusters = count_clusters(words.model)
    if words.names_what_rows_share:
        return Message("They come from {count:,} {subjects}.", count=clusters, subjects=words.row_name)
    if words.model.options.cluster:
        return Message("They form {count:,} clusters by {name}.", count=clusters, name=Name(column))
    return Message("They form {count:,} groups by {name}.", count=clusters, name=Name(column))


def each_once(words: Words) -> Text:
    """The caption of the table that counts each subject or cluster once."""
    if words.names_what_rows_share:
        return Message("The {subjects} analysed, each counted once.", subjects=words.row_name)
    return Message(
        "What is constant within each group by {name}, with each group counted once.",
        name=Name(str(words.shared_column)),
    )


def in_table_one(words: Words, by: str | None, levels: Sequence[Any]) -> list[TableRow]:
    """A row that counts the subjects or clusters in each column, if none of them lies in two columns."""
    column = words.shared_column
    if column is None or by not in words.variables or not levels:
        return []
    sizes = clusters_by_level(words.model, by)
    clusters = count_clusters(words.model)
    if sum(sizes.values()) != clusters:
        return []
    title: Text = Message("Groups by {name}", name=Name(column))
    if words.names_what_rows_share:
        title = Capitalised(str(words.row_name))
    return [[Bold(title), count(clusters), *(count(sizes[level]) for level in levels)]]
