"""Rates in a simulated cohort: attacks of asthma during follow-up, with or without a preventer inhaler.

The inhaler multiplies the rate by 0.7. It is given more often in severe disease, so the crude ratio hides that.
"""

import numpy as np
import pandas as pd

import analysis
from reports.common.writing import publish

PATIENTS = 1_500
THETA = 1.5  # Some patients are more prone to attacks than others.
LABELS = {
    "attacks": "asthma attacks",
    "inhaler": "inhaler use",
    "severity": "severity",
    "age": "age (years)",
    "years": "follow-up (person-years)",
}


def cohort():
    rng = np.random.default_rng(0)
    severity = rng.choice(3, PATIENTS, p=[0.5, 0.3, 0.2])
    inhaler = rng.binomial(1, 0.3 + 0.2 * severity)
    age = rng.integers(18, 76, PATIENTS)
    years = rng.uniform(0.25, 4, PATIENTS).round(2)
    rate = 0.25 * 0.7**inhaler * 1.8**severity * 1.01 ** (age - 45)
    return pd.DataFrame(
        {
            "attacks": rng.poisson(rate * years * rng.gamma(THETA, 1 / THETA, PATIENTS)),
            "inhaler": inhaler,
            "severity": pd.Categorical.from_codes(severity, ["mild", "moderate", "severe"]),
            "age": age,
            "years": years,
        }
    )


def write(path):
    model = analysis.fit("attacks ~ inhaler + severity + age", cohort(), time="years", family="negative-binomial")
    analysis.report(model, path, exposure="inhaler", labels=LABELS, unit="patients")


if __name__ == "__main__":
    publish(write, __file__)
