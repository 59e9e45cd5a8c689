"""The simulated data of the studies. The order of the draws is part of the data, so do not change it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

CITIES = ["서울", "부산", "대구"]  # Seoul, Busan, Daegu


def cities():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 3, 900)
    y = np.array([10, 16, 12])[code] + rng.normal(0, 2, 900)
    return pd.DataFrame({"city": pd.Categorical.from_codes(code, CITIES), "code": code, "y": y})


def uneven_levels():
    rng = np.random.default_rng(1)
    level = rng.integers(0, 5, 6000)
    return pd.DataFrame({"level": level, "y": np.array([0, 0.2, 0.5, 3, 3.4])[level] + rng.normal(0, 1, 6000)})


def noise_by_levels():
    """For each number of levels, a factor and an outcome that have nothing to do with each other."""
    rng = np.random.default_rng(3)
    return {k: pd.DataFrame({"g": rng.integers(0, k, 2000), "y": rng.normal(0, 3, 2000)}) for k in (2, 5, 20, 100, 400)}


def bernoulli(rng, log_odds):
    return (rng.random(np.shape(log_odds)) < expit(log_odds)).astype(int)


@dataclass(frozen=True)
class LogisticStudy:
    """The data of parts A to G. `rare` is by base rate, and `replicates` by base rate and sample size."""

    curve: pd.DataFrame
    confounded: pd.DataFrame
    randomised: pd.DataFrame
    nested: pd.DataFrame
    rare: dict[float, pd.DataFrame]
    separated: pd.DataFrame
    replicates: dict[tuple[float, int], list[pd.DataFrame]]


def logistic_study():
    rng = np.random.default_rng(20260927)

    def one_predictor(rate, size):
        x = rng.normal(0, 1, size)
        return pd.DataFrame({"x": x, "y": bernoulli(rng, logit(rate) + x)})

    x = rng.uniform(-3, 3, 2000)
    curve = pd.DataFrame({"x": x, "y": bernoulli(rng, 0.5 + 1.2 * x)})

    z = rng.integers(0, 2, 4000)
    t = bernoulli(rng, -0.5 + 1.5 * z)
    confounded = pd.DataFrame({"z": z, "t": t, "y": bernoulli(rng, -1 + 0.8 * t + 1.5 * z)})

    u, t = rng.normal(0, 1, 200_000), rng.integers(0, 2, 200_000)
    randomised = pd.DataFrame({"u": u, "t": t, "y": bernoulli(rng, -0.5 + t + 2 * u)})

    nested = pd.DataFrame(rng.normal(0, 1, (3000, 3)), columns=["x1", "x2", "x3"])
    nested["y"] = bernoulli(rng, -0.3 + nested["x1"] + 0.7 * nested["x2"])

    rare = {rate: one_predictor(rate, 6000) for rate in (0.5, 0.2, 0.05, 0.01)}
    separated = pd.DataFrame({"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]})
    settings = [(0.5, 200), (0.1, 200), (0.03, 200), (0.03, 2000)]
    replicates = {setting: [one_predictor(*setting) for _ in range(600)] for setting in settings}
    return LogisticStudy(curve, confounded, randomised, nested, rare, separated, replicates)


def cohort(size, seed):
    """For part H: people of whom the older more often take a drug, and also more often fall ill.

    The drug multiplies the odds of illness by exp(−0.5) and the odds of worse pain by exp(−0.8). The columns
    `noise_1` to `noise_20` are related to nothing.
    """
    rng = np.random.default_rng(seed)
    age, smoker = rng.uniform(30, 80, size).round(), rng.integers(0, 2, size)
    decades = (age - 55) / 10
    drug = bernoulli(rng, -0.3 + 0.7 * decades + 0.5 * smoker)
    ill = bernoulli(rng, -2 + 0.6 * decades + 0.8 * smoker - 0.5 * drug)
    pain = np.digitize(0.5 * decades - 0.8 * drug + rng.logistic(size=size), [-0.8, 0.8])
    people = pd.DataFrame({"age": age, "smoker": smoker, "drug": drug, "ill": ill})
    people["pain"] = pd.Categorical.from_codes(pain, ["none", "mild", "severe"])
    return people.join(pd.DataFrame(rng.normal(size=(size, 20)), columns=[f"noise_{j}" for j in range(1, 21)]))
