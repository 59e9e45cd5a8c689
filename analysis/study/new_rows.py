"""Table 1 of the fitted rows beside new ones, which shows how unlike the first a test of the model is."""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.rows.rows import Rows
from analysis.rows.table import SAMPLE_ROWS, Local
from analysis.study.balance import standardised_difference
from analysis.study.table_one import Description, describe_rows


def describe_beside(model: Model, new: Rows) -> Description:
    """As `describe`, with the columns `fitted` and `new` for its groups. The difference is the new less the fitted."""
    fitted = model.design.rows
    samples = {"fitted": describe_rows(model, fitted), "new": describe_rows(model, Local([new]))}
    labels = list(samples["fitted"])
    values = {label: np.array([sample[label] for sample in samples.values()]) for label in labels}

    def difference(variable: str, level: object, statistic: str) -> float:
        own: Array = values[variable, level, statistic]
        if statistic == "mean":
            return float(standardised_difference(own, values[variable, level, "sd"] ** 2))
        if statistic == "percent":
            share = own / 100
            return float(standardised_difference(share, share * (1 - share)))
        return np.nan

    cells = pd.DataFrame(
        [[*values[label], 0.0, difference(*label)] for label in labels],
        labelled(labels, ["variable", "level", "statistic"]),
        [*samples, "missing", "standardised_difference"],
    )
    approximate = fitted.partitioned and model.design.size > SAMPLE_ROWS
    return Description(cells, None, {name: name for name in samples}, approximate)
