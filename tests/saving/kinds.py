"""One fit of each kind that can be saved, and the rows on which they are compared."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import analysis

FOLDER = Path(__file__).with_name("version_1")


def table(seed, size=300):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "g": rng.choice(["a", "b", "c"], size),
            "h": rng.choice(["u", "v"], size),
            "k": rng.integers(1, 4, size),
            "x": rng.normal(size=size).clip(-2, 2).round(3),
            "z": rng.uniform(0.5, 4, size).clip(0.7, 3.8).round(3),
            "year": rng.integers(1990, 2020, size),
            "n": rng.integers(1, 5, size),
            "w": rng.uniform(0.3, 3, size).round(2),
            "off": rng.normal(0, 0.2, size).round(3),
            "site": [f"site {code}" for code in rng.integers(0, 25, size)],
        }
    )
    eta = 0.5 * data["x"] + 0.5 * (data["g"] == "b") - 0.2 * data["z"]
    latent = eta + rng.logistic(size=size)
    return data.assign(
        y=(latent > 0).astype(int),
        amount=latent,
        share=special.expit(latent),
        falls=rng.negative_binomial(2, 2 / (2 + 2 * np.exp(eta))),
        grade=np.digitize(latent, [-1, 0.5]),
        hits=rng.binomial(data["n"], special.expit(eta)),
        never_in_c=((latent > 0) & (data["g"] != "c")).astype(int),
        always_in_c=((latent > 0) | (data["g"] == "c")).astype(int),
        above=(data["x"] + 0.3 * data["z"] > 0.8).astype(int),
        twice=2 * data["x"],
    )


def _fit(formula, **options):
    return lambda data: analysis.fit(formula, data, **options)


def _corrected(data):
    return analysis.correct_for_prevalence(analysis.fit("y ~ g + x", data, design="case-control"), 0.05)


def _recalibrated(data):
    return analysis.recalibrate(analysis.fit("y ~ g + x", data, offset="off"), table(7, 2000))


def _imputed(data):
    gappy = data.assign(x=data["x"].mask(data.index % 4 == 0))
    return analysis.fit("y ~ g + x", gappy, missing="impute", imputations=5)


KINDS = {
    "logit": _fit("y ~ C(g, Sum) * center(x) + np.log(z) + I(k > 1)"),
    "splines": _fit("y ~ bs(x, df=4) + cr(z, df=3, constraints='center') + cc(year, df=3, constraints='center')"),
    "bins": _fit("y ~ pd.cut(z, [0, 2, 3, np.inf]) + np.where(g == 'a', x, 0).clip(-1, 1)", link="probit"),
    "trials": _fit("hits ~ g + x", trials="n", link="cloglog", offset="off"),
    "gaussian": _fit("amount ~ g + x", counts="n"),
    "fraction": _fit("share ~ g + x", family="binomial"),
    "rates": _fit("falls ~ g + x", time="z", cov="model"),
    "negative-binomial": _fit("falls ~ g + x", family="negative-binomial"),
    "multinomial": _fit("grade ~ g + x", family="multinomial", baseline=1),
    "one-vs-rest": _fit("grade ~ g + x", family="one-vs-rest"),
    "ordinal": _fit("grade ~ g + x", family="ordinal"),
    "nonproportional": _fit("grade ~ g + x", family="ordinal", nonproportional=["g"]),
    "firth": _fit("never_in_c ~ g + x", penalty="firth"),
    "ridge": _fit("y ~ g * h + x + twice", ridge=2.0),
    "separated": _fit("never_in_c ~ g + x"),
    "separated-by-numbers": _fit("above ~ x + z"),
    "boundary": _fit("always_in_c ~ g + h", link="log"),
    "aliased": _fit("y ~ g + x + twice"),
    "orthogonalised": _fit("y ~ g + year + I(year**2) + I(year**3)"),
    "clusters": _fit("y ~ g + x", cluster="site"),
    "weights": _fit("y ~ g + x", weights="w"),
    "survey": _fit("y ~ g + rcs(x, 4)", strata="h", cluster="site", weights="w"),
    "random-intercept": _fit("falls ~ g + x + (1 | site)", time="z"),
    "random-intercept-gaussian": _fit("amount ~ g + x + (1 | site)"),
    "random-intercept-ordinal": _fit("grade ~ g + x + (1 | site)", family="ordinal"),
    "random-intercept-separated": _fit("never_in_c ~ g + x + (1 | site)"),
    "prevalence-corrected": _corrected,
    "recalibrated": _recalibrated,
    "imputed": _imputed,
}


def predicted_by(model):
    predictions = analysis.predictions(model, pd.read_csv(FOLDER / "rows.csv"))
    return predictions[["estimate", "std_error", "conf_low", "conf_high"]]


if __name__ == "__main__":
    for kind, make in KINDS.items():
        if not (FOLDER / f"{kind}.json").exists():
            fit = make(table(1))
            analysis.save(fit, FOLDER / f"{kind}.json")
            predicted_by(fit).to_csv(FOLDER / f"{kind}.csv", index=False, float_format="%.12g")
