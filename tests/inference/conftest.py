import numpy as np
import pandas as pd
import pytest


def _simulate(seed=0, size=240):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.choice(["east", "north", "west"], size),
            "b": rng.choice(["no", "yes"], size),
            "x": rng.normal(size=size),
            "step": rng.integers(1, 5, size),
            "copies": rng.integers(1, 4, size),
            "w": rng.uniform(0.5, 2, size),
            "shift": rng.normal(0, 0.2, size),
            "site": rng.integers(0, 30, size),
        }
    )
    eta = 0.5 * data["x"] + 0.6 * (data["a"] == "west") - 0.4 * (data["b"] == "yes")
    latent = eta + rng.logistic(size=size)
    return data.assign(
        ill=(latent > 0.5).astype(int),
        grade=np.digitize(latent, [-0.7, 0.7]),
        score=eta + rng.normal(size=size),
        visits=rng.poisson(np.exp(eta)),
        hits=rng.binomial(data["copies"], 1 / (1 + np.exp(-eta))),
    )


KINDS = {
    "gaussian": ("score", {}),
    "gaussian-offset": ("score", {"offset": "shift"}),
    "gaussian-cluster": ("score", {"cluster": "site"}),
    "linear-probability": ("ill", {"family": "gaussian"}),
    "logit": ("ill", {}),
    "probit": ("ill", {"link": "probit"}),
    "cloglog": ("ill", {"link": "cloglog"}),
    "log": ("ill", {"link": "log"}),
    "identity": ("ill", {"link": "identity"}),
    "HC3": ("ill", {"cov": "HC3"}),
    "weights": ("ill", {"weights": "w"}),
    "firth": ("ill", {"penalty": "firth"}),
    "firth-poisson": ("visits", {"penalty": "firth", "family": "poisson"}),
    "poisson": ("visits", {"family": "poisson", "offset": "shift"}),
    "multinomial": ("grade", {"family": "multinomial"}),
    "multinomial-cluster": ("grade", {"family": "multinomial", "cluster": "site"}),
    "ordinal": ("grade", {"family": "ordinal"}),
    "ordinal-robust": ("grade", {"family": "ordinal", "link": "probit", "cov": "HC1"}),
    "one-vs-rest": ("grade", {"family": "one-vs-rest"}),
}


@pytest.fixture(scope="session")
def simulate():
    """A function of a seed that gives a table with outcomes for every family."""
    return _simulate


@pytest.fixture
def row_block():
    return _simulate()


@pytest.fixture(scope="session", params=KINDS)
def kind(request):
    """The outcome and the options of each kind of fit."""
    return KINDS[request.param]
