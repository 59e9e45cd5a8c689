"""How often 95% limits cover the true effect, averaged over each sample's own covariates, under fixed ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import analysis

SAMPLES, ROWS, CLUSTERS = 2_000, 900, 60


def draw(rng, kind):
    unit = np.arange(ROWS) % CLUSTERS
    x = 0.6 * rng.normal(size=CLUSTERS)[unit] + 0.8 * rng.normal(size=ROWS)
    t = rng.binomial(1, special.expit(0.5 * x))
    w = rng.uniform(0.5, 1.5, ROWS) * (1 + (x > 0)) if kind == "weights" else np.ones(ROWS)

    def risk(t):
        return special.expit(-0.8 + 0.7 * t + 0.6 * x - 0.3 * t * x)

    # A share of the noise is common to a cluster, which leaves each row's own risk as it is.
    shared = 0.5 if kind == "clusters" else 0
    noise = shared * rng.normal(size=CLUSTERS)[unit] + np.sqrt(1 - shared**2) * rng.normal(size=ROWS)
    data = pd.DataFrame({"y": (special.ndtr(noise) < risk(t)).astype(int), "t": t, "x": x, "w": w, "unit": unit})
    high, low = np.average(risk(1), weights=w), np.average(risk(0), weights=w)
    return data, [high - low, high / low, np.average(risk(t) * (1 - risk(t)) * (0.6 - 0.3 * t), weights=w)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["plain", "weights", "clusters"])
def test_limits_cover_the_truth(kind):
    rng, covered = np.random.default_rng(4), []
    options = {"plain": {}, "weights": {"weights": "w"}, "clusters": {"cluster": "unit"}}[kind]
    for _ in range(SAMPLES):
        data, truth = draw(rng, kind)
        model = analysis.fit("y ~ t * x", data, engine="irls", covariates="fixed", **options)
        table = pd.concat([analysis.risk_effects(model, "t").iloc[:2], analysis.marginal_effects(model).iloc[1:]])
        covered.append((table["conf_low"] <= truth) & (table["conf_high"] >= truth))
    coverage = np.mean(covered, axis=0)
    print(kind, coverage)
    assert ((coverage >= 0.93) & (coverage <= 0.97)).all()
