"""Simulated data sets that tests on several floors share."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import analysis


@pytest.fixture
def study():
    """400 subjects with an outcome of every kind, and a column for every option."""
    rng, size = np.random.default_rng(3), 400
    data = pd.DataFrame(
        {
            "x": rng.normal(size=size),
            "g": rng.choice(list("abc"), size),
            "many": rng.integers(0, 12, size),
            "year": rng.integers(1990, 2020, size),
            "copies": rng.integers(1, 4, size),
            "total": rng.integers(1, 7, size),
            "w": rng.lognormal(size=size),
            "shift": rng.normal(0, 0.2, size),
            "site": rng.integers(0, 40, size),
        }
    )
    eta = -1 + 0.8 * data["x"] + 0.7 * (data["g"] == "b")
    return data.assign(
        y=rng.binomial(1, special.expit(eta)),
        successes=rng.binomial(data["total"], special.expit(eta)),
        count=rng.poisson(np.exp(eta)),
        amount=eta + rng.normal(size=size),
        grade=np.digitize(eta + rng.logistic(size=size), [-1.5, 0, 1]),
    )


@pytest.fixture
def expand():
    """A function that gives one row for each subject, from the column `copies`."""
    return lambda data: data.loc[data.index.repeat(data["copies"])]


@pytest.fixture
def diabetes(dataset):
    """A model of MASS's Pima.tr, and the second sample Pima.te."""
    return analysis.fit("type ~ npreg + glu + bmi + ped + age", dataset("MASS", "Pima.tr")), dataset("MASS", "Pima.te")


def simulate(seed, size=400):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "g": rng.choice(["a", "b", "c"], size),
            "h": rng.choice(["u", "v"], size),
            "t": rng.integers(0, 2, size),
            "x": rng.normal(size=size),
            "z": rng.uniform(0.5, 4, size),
            "n": rng.integers(1, 4, size),
            "w": rng.uniform(0.3, 3, size),
            "off": rng.normal(0, 0.2, size),
            "unit": rng.integers(0, 40, size),
        }
    )
    eta = -0.6 + 0.5 * data["x"] + 0.6 * data["t"] + 0.5 * (data["g"] == "b") - 0.2 * data["z"]
    latent = eta + rng.logistic(size=size)
    return data.assign(
        y=(latent > 0).astype(int),
        amount=latent,
        falls=rng.poisson(np.exp(eta)),
        grade=pd.cut(latent, [-np.inf, -1.5, 0, np.inf], labels=["low", "mid", "high"]),
        hits=rng.binomial(data["n"], special.expit(eta)),
    )


@pytest.fixture(scope="session")
def simulated():
    return simulate


@pytest.fixture
def data():
    return simulate(0)


@pytest.fixture
def smokers():
    """Risks of 10/50 without smoking and 30/50 with it."""
    return pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
