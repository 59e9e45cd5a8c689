"""The tables of data/, with levels in the words that a reader should see."""

from pathlib import Path

import pandas as pd

import analysis

DATA = Path(__file__).parents[2] / "data"


def trial(name, columns):
    """Columns of a trial. A level such as `3_No_change` becomes "no change", and keeps its place in the order."""
    table = analysis.read_table(DATA / f"{name}.csv", columns=list(columns))
    for column in table.select_dtypes(exclude=["number", "bool"]):
        levels = table[column].astype("category")
        table[column] = levels.cat.rename_categories(
            lambda level: level.lstrip("0123456789_").replace("_", " ").lower()
        )
    return table


def voters():
    table = analysis.read_table(DATA / "anes96.csv")
    return table.assign(
        party=pd.cut(table["PID"], [-1, 1, 4, 6], labels=["Democrat", "independent", "Republican"], ordered=False),
        education=pd.cut(table["educ"], [0, 3, 4, 7], labels=["high school or less", "some college", "degree"]),
    )
