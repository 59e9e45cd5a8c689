"""The refusal of gaps in columns that are tied to each other, such as a number and its square.

Imputed one by one, they would get values that cannot occur together.
"""

from collections.abc import Collection

from analysis.design.model_design import Design
from analysis.design.related.dummies import find_dummy_sets
from analysis.design.related.functions import find_relations
from analysis.errors import AnalysisError
from analysis.messages import Message, listing
from analysis.rows.table import sample

_SAMPLED_ROWS = 2_000  # in which relations are sought, before they are checked on all


def refuse_related_columns(complete_rows: Design, incomplete: Collection[str]) -> None:
    if len(complete_rows.columns) < 2:
        return
    sampled = sample(complete_rows.distinct, _SAMPLED_ROWS)
    for relation in find_relations(complete_rows, sampled):
        if relation.target is not None and {relation.target, *relation.sources} & set(incomplete):
            cause = Message(
                "{name!r} is computed from {sources}, and imputing them one by one would break that tie.",
                name=relation.target,
                sources=listing(relation.sources),
            )
            remedy = Message("Write {term} in the formula in its place.", term=relation.formula)
            raise AnalysisError(cause, remedy)
    for dummies in find_dummy_sets(complete_rows, sampled):
        names = [dummy.name for dummy in dummies]
        if len(names) > 1 and set(names) & set(incomplete):
            cause = Message(
                "No row has more than one of {names}, and imputing them one by one would give some rows several.",
                names=listing(names),
            )
            raise AnalysisError(cause, Message("Join them into one column of levels, and name that in the formula."))
