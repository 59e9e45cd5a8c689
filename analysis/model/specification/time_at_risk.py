"""`time=`: each row's time at risk, whose logarithm is the offset of a model of rates.

A row without time at risk can have no event, so it carries no information. One that has an event is an error.
"""

from analysis.design.model_design import Design
from analysis.design.model_frame import row_label
from analysis.errors import AnalysisError
from analysis.messages import Message
from analysis.model.outcome import Outcome
from analysis.rows.rows import Rows


def check_time(design: Design, outcome: Outcome) -> bool:
    """Refuse a time that cannot be one, and say whether there are rows without any, which must be left out."""
    name = design.special_columns.time
    if name is None:
        return False
    if name in design.columns or name in design.outcome.variables:
        raise AnalysisError(
            Message("{name!r} is given as {time=} and is also in the formula, which would count it twice.", name=name),
            Message(
                "Take it out of the formula, and leave the outcome as the number of events. To let the rate itself "
                "depend on the time, use a copy of the column under another name as the predictor."
            ),
        )

    def has_rows_without_time(part: Rows) -> bool:
        if not len(part):
            return False
        without_time = outcome.attach(part[(part.time == 0).nonzero()[0]])
        if without_time.y.any():
            row = row_label(without_time.index, without_time.y.argmax())
            raise AnalysisError(
                Message("The time at risk {name!r} is 0 in {row}, which has an event.", name=name, row=row),
                Message("An event needs some time. Correct the row, for example to half of the unit of time."),
            )
        return len(without_time) > 0

    return any(design.rows.gather(has_rows_without_time))
