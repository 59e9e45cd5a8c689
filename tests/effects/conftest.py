import numpy as np
import pandas as pd
import pytest
from scipy import special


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
