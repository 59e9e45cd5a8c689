"""statsmodels' models on explicit arrays. It is imported when first needed, because that takes a second."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import silenced
from analysis.families.base import Family
from analysis.families.binomial import Binomial
from analysis.families.gaussian import Gaussian
from analysis.families.multinomial import Multinomial
from analysis.families.one_vs_rest import OneVsRest
from analysis.families.ordinal import Ordinal
from analysis.families.poisson import Poisson

_LINKS = {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog", "log": "Log", "identity": "Identity"}
_MOST_ITERATIONS = 100


def has_model(family: Family) -> bool:
    """Whether statsmodels has this family under this link."""
    return type(family) in (Gaussian, Binomial, Poisson, Multinomial, Ordinal, OneVsRest) and family.link.name in _LINKS


def needs_repeated_rows(family: Family) -> bool:
    """Whether statsmodels' model takes no weights, so that a row must be repeated for each subject."""
    return isinstance(family, Multinomial | Ordinal)


def load(module: str) -> Any:
    with silenced():  # importing statsmodels also installs warning filters, which this undoes
        return importlib.import_module(f"statsmodels.{module}")


def glm_family(family: Family) -> Any:
    families = load("genmod.families")
    if isinstance(family, Binomial):
        return families.Binomial(getattr(families.links, _LINKS[family.link.name])(), check_link=False)
    return families.Poisson() if isinstance(family, Poisson) else families.Gaussian()


@dataclass(frozen=True, eq=False)
class Arrays:
    """A problem as statsmodels wants it. `weight` is None for unit weights; an ordinal `x` has no constant."""

    family: Family
    x: Any
    y: Any
    weight: Array | None = None
    offset: Array | None = None

    def model(self) -> Any:
        """The statsmodels model. Only `GLM` and `WLS` honour weights, so rows are repeated for the others."""
        family, x, y, weight, offset = self.family, self.x, self.y, self.weight, self.offset
        if isinstance(family, Gaussian):
            linear, y = load("regression.linear_model"), y if offset is None else y - offset
            return linear.OLS(y, x) if weight is None else linear.WLS(y, x, weights=weight)
        if isinstance(family, Multinomial | Ordinal):
            if weight is not None:
                copies = np.repeat(np.arange(len(y)), weight.astype(np.intp))
                x, y, offset = x.take(copies, axis=0), y[copies], None if offset is None else offset[copies]
            if isinstance(family, Ordinal):
                ordered = load("miscmodels.ordinal_model").OrderedModel
                return ordered(y, x if x.shape[1] else None, offset=offset, distr=family.link.name)
            first = np.where(y == family.baseline, 0, y + (y < family.baseline))
            return load("discrete.discrete_model").MNLogit(first, x, check_rank=False)
        if family.link.name == "logit" and weight is None:
            return load("discrete.discrete_model").Logit(y, x, offset=offset, check_rank=False)
        glm = load("genmod.generalized_linear_model").GLM
        return glm(y, x, family=glm_family(family), offset=offset, freq_weights=weight)

    def binary(self, outcome: int) -> "Arrays":
        return Arrays(Binomial(), self.x, (self.y == outcome) * 1.0, self.weight)

    def fit(self, start: Array | None = None, **options: Any) -> Any:
        """statsmodels' results, converged much further than by its defaults."""
        with silenced():
            model = self.model()
            if isinstance(self.family, Gaussian):
                return model.fit(**options)
            if type(model).__name__ == "GLM":
                return model.fit(start, maxiter=_MOST_ITERATIONS, tol=1e-10, tol_criterion="params", **options)
            return model.fit(start, method="newton", maxiter=_MOST_ITERATIONS // 2, disp=False, **options)

    def coefficients(self, start: Array | None = None) -> Array:
        """Model, and give the estimates in our order: by predictor, and ordinal thresholds as they are."""
        if isinstance(self.family, OneVsRest):
            return np.concatenate([self.binary(k).coefficients() for k in range(self.family.outcomes)])
        results = self.fit(start)
        params = np.asarray(results.params)
        if isinstance(self.family, Ordinal):
            return np.append(params[: self.x.shape[1]], results.model.transform_threshold_params(params)[1:-1])
        return params.ravel("F")
