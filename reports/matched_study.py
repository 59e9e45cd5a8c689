"""A simulated case-control study: each case has two controls of its own age and sex."""

import numpy as np
import pandas as pd

import analysis
from reports.common.writing import publish

SETS = 300
LABELS = {"case": "myocardial infarction", "bmi": "body mass index (kg/m²)", "set_id": "the case's number"}


def simulated():
    """The true odds ratios are 2.5 for smoking, 1.05 for each unit of body mass index, and 0.7 for regular exercise."""
    rng = np.random.default_rng(15)
    rows = 3 * SETS
    sets = np.arange(rows) // 3
    age = rng.integers(30, 80, SETS)[sets]
    smokes = rng.random(rows) < (85 - age) / 60
    exercises = rng.random(rows) < np.where(smokes, 0.25, 0.5)
    bmi = rng.normal(26, 4, rows).round(1)
    # The row with the greatest log odds plus Gumbel noise is the case, with just the conditional logit's chance.
    liability = pd.Series(np.log(2.5) * smokes + np.log(1.05) * bmi + np.log(0.7) * exercises + rng.gumbel(size=rows))
    return pd.DataFrame(
        {
            "set_id": sets,
            "case": (liability == liability.groupby(sets).transform("max")).astype(int),
            "smoking": np.where(smokes, "yes", "no"),
            "exercise": np.where(exercises, "regular", "little"),
            "bmi": np.where(rng.random(rows) < 0.02, np.nan, bmi),
        }
    )


def write(path):
    model = analysis.fit("case ~ smoking + exercise + bmi", simulated(), matched="set_id")
    analysis.report(model, path, exposure="smoking", labels=LABELS)


if __name__ == "__main__":
    publish(write, __file__)
