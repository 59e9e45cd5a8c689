"""statsmodels' counterpart of each of our families, fitted to explicit arrays.

This is the one module that imports statsmodels. It does so inside functions, because the import takes a second, and
under `silenced`, which also takes back the warning filters that the import installs. Nothing here uses the arithmetic
of our families: a counterpart is found by the names of the family and of its link.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from analysis.arrays import Array
from analysis.errors import silenced

if TYPE_CHECKING:
    from analysis.families.base import Family

_MOST_SCORING_STEPS = 100
_MOST_NEWTON_STEPS = 50
_NO_SCORE = 1e-6  # for columns whose entries are about 1
_SETTLED = 1e-10  # change in the coefficients at which scoring stops; the default rule leaves only six digits


@cache
def linear_models() -> ModuleType:
    with silenced():
        from statsmodels.regression import linear_model
    return linear_model


@cache
def glm_class() -> Any:
    with silenced():
        from statsmodels.genmod.generalized_linear_model import GLM
    return GLM


@cache
def glm_families() -> ModuleType:
    with silenced():
        from statsmodels.genmod import families
    return families


@cache
def discrete_models() -> ModuleType:
    with silenced():
        from statsmodels.discrete import discrete_model
    return discrete_model


@cache
def ordered_model_class() -> Any:
    with silenced():
        from statsmodels.miscmodels.ordinal_model import OrderedModel
    return OrderedModel


@cache
def link_class(name: str) -> Any:
    """statsmodels' class for the link of this name, or None. "log-log" finds `LogLog`, and "cauchy" `Cauchy`."""
    links = glm_families().links
    wanted = "".join(filter(str.isalnum, name)).casefold()
    for class_name, candidate in vars(links).items():
        is_link = isinstance(candidate, type) and issubclass(candidate, links.Link) and candidate is not links.Link
        is_deprecated = class_name.islower()
        if is_link and not is_deprecated and class_name.casefold() == wanted:
            return candidate
    return None


@dataclass(frozen=True, eq=False)
class Arrays:
    """The data as statsmodels wants them. `weight` is None for unit weights, and an ordinal `x` has no constant."""

    x: Any
    y: Any
    weight: Array | None = None
    offset: Array | None = None

    def one_row_per_subject(self) -> "Arrays":
        """Each row repeated as often as its weight says, for the models that take no weights."""
        if self.weight is None:
            return self
        copies = np.repeat(np.arange(len(self.y)), self.weight.astype(np.intp))
        offset = None if self.offset is None else self.offset[copies]
        return Arrays(self.x.take(copies, axis=0), self.y[copies], offset=offset)


@dataclass(frozen=True)
class Counterpart(ABC):
    """statsmodels' model of one family, under the link of this name. The other fields are the family's own."""

    takes_weights: ClassVar[bool] = True  # If not, a row must be repeated for each subject.
    weights_count_subjects: ClassVar[bool] = True  # whether a weight of 2 gives the standard errors of two rows
    takes_covariance: ClassVar[bool] = True  # whether its results are in our parameters, and so can hold our errors

    link: str
    n_predictors: int = 1
    equation_categories: tuple[int, ...] = ()
    extra_estimates: tuple[float, ...] = ()

    def has_link(self) -> bool:
        return link_class(self.link) is not None

    @abstractmethod
    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        """statsmodels' results, converged much further than by its defaults. A model may ignore the `start`."""

    def estimates(self, arrays: Arrays, start: Array | None = None) -> Array:
        """The estimates in our order, one linear predictor after another. They are NaN if statsmodels gave up."""
        return _params(self.fit(arrays, start)).ravel("F")


def _params(results: Any) -> Array:
    converged = getattr(results, "converged", getattr(results, "mle_retvals", {}).get("converged", True))
    return np.where(converged, results.params, np.nan)


def _by_newton(model: Any, start: Array | None = None) -> Any:
    return model.fit(start, method="newton", maxiter=_MOST_NEWTON_STEPS, disp=False)


class GLMCounterpart(Counterpart):
    family_class: ClassVar[str]  # in `statsmodels.genmod.families`

    def glm_family(self) -> Any:
        link = link_class(self.link)()
        family = getattr(glm_families(), self.family_class)(link, check_link=False)
        family.safe_links = [type(link)]  # We see to the range of the mean, so statsmodels need not warn of it.
        return family

    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        with silenced():
            family = self.glm_family()
            model = glm_class()(arrays.y, arrays.x, family=family, offset=arrays.offset, freq_weights=arrays.weight)
            return model.fit(start, maxiter=_MOST_SCORING_STEPS, tol=_SETTLED, tol_criterion="params")


class GaussianCounterpart(GLMCounterpart):
    family_class = "Gaussian"
    weights_count_subjects = False

    def has_link(self) -> bool:
        return self.link == "identity"

    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        y = arrays.y if arrays.offset is None else arrays.y - arrays.offset
        with silenced():
            if arrays.weight is None:
                return linear_models().OLS(y, arrays.x).fit()
            return linear_models().WLS(y, arrays.x, weights=arrays.weight).fit()


class PoissonCounterpart(GLMCounterpart):
    family_class = "Poisson"


class NegativeBinomialCounterpart(PoissonCounterpart):
    """A GLM at the θ that it is given, whose reciprocal is statsmodels' α. That cannot be 0, so Poisson stands in."""

    @property
    def alpha(self) -> float:
        (theta,) = self.extra_estimates
        return 1 / theta

    def glm_family(self) -> Any:
        return glm_families().NegativeBinomial(alpha=self.alpha) if self.alpha else super().glm_family()


class BinomialCounterpart(GLMCounterpart):
    family_class = "Binomial"

    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        if self.link != "logit" or arrays.weight is not None:
            return super().fit(arrays, start)
        with silenced():  # `Logit` is faster than `GLM`, but ignores weights.
            model = discrete_models().Logit(arrays.y, arrays.x, offset=arrays.offset, check_rank=False)
            return _by_newton(model, start)


class MultinomialCounterpart(Counterpart):
    takes_weights = False
    weights_count_subjects = False

    @property
    def baseline(self) -> int:
        """The one category without an equation."""
        (baseline,) = set(range(self.n_predictors + 1)).difference(self.equation_categories)
        return baseline

    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        arrays = arrays.one_row_per_subject()
        baseline_first = np.argsort([self.baseline, *self.equation_categories])[arrays.y.astype(np.intp)]
        with silenced():
            return _by_newton(discrete_models().MNLogit(baseline_first, arrays.x, check_rank=False))


class OrdinalCounterpart(Counterpart):
    takes_weights = False
    weights_count_subjects = False
    takes_covariance = False  # Its thresholds are the first one, and then the logarithms of the increments.

    def has_link(self) -> bool:
        return super().has_link() and self.distribution() is not None

    def distribution(self) -> Any:
        """The distribution whose function is the inverse link, as `OrderedModel` takes it."""
        return "logit" if self.link == "logit" else getattr(link_class(self.link)(), "dbn", None)

    def fit(self, arrays: Arrays, start: Array | None = None) -> Any:
        arrays = arrays.one_row_per_subject()
        x = arrays.x if arrays.x.shape[1] else None
        with silenced():
            return _by_newton(ordered_model_class()(arrays.y, x, offset=arrays.offset, distr=self.distribution()))

    def estimates(self, arrays: Arrays, start: Array | None = None) -> Array:
        results = self.fit(arrays)
        params = _params(results)
        thresholds = results.model.transform_threshold_params(params)[1:-1]
        return np.append(params[: arrays.x.shape[1]], thresholds)


class OneVsRestCounterpart(Counterpart):
    takes_covariance = False

    @property
    def binary(self) -> BinomialCounterpart:
        return BinomialCounterpart(self.link)

    def fit(self, arrays: Arrays, start: Array | None = None) -> list[Any]:
        """The results of each category against the rest."""
        outcomes = [(arrays.y == category).astype(float) for category in self.equation_categories]
        return [self.binary.fit(replace(arrays, y=y)) for y in outcomes]

    def estimates(self, arrays: Arrays, start: Array | None = None) -> Array:
        return np.concatenate([_params(results) for results in self.fit(arrays)])


COUNTERPARTS: dict[str, type[Counterpart]] = {
    "gaussian": GaussianCounterpart,
    "binomial": BinomialCounterpart,
    "poisson": PoissonCounterpart,
    "negative-binomial": NegativeBinomialCounterpart,
    "multinomial": MultinomialCounterpart,
    "ordinal": OrdinalCounterpart,
    "one-vs-rest": OneVsRestCounterpart,
}
# What statsmodels raises on data that it cannot fit. numpy's `LinAlgError` is a `ValueError`.
FAILURES = (ValueError, ArithmeticError, IndexError)


def counterpart_of(family: "Family") -> Counterpart | None:
    """statsmodels' model of this family under its link, if it has one."""
    if family.name not in COUNTERPARTS:
        return None
    counterpart = COUNTERPARTS[family.name](
        family.link.name, family.n_predictors, family.equation_categories, tuple(family.extra_estimates.values())
    )
    return counterpart if counterpart.has_link() else None


def replace_covariance(results: Any, matrix: Array, name: str, df: float) -> None:
    """Make statsmodels' results show other standard errors, with t on `df` degrees of freedom if those are finite.

    It has no public way to do so. This is the only use of its private names, `_results` and `_cache`.
    """
    unwrapped = results._results
    unwrapped.cov_params_default = matrix
    unwrapped.cov_type = name
    unwrapped.cov_kwds = {"description": "Robust standard errors."}
    unwrapped.use_t = bool(np.isfinite(df))
    if unwrapped.use_t:
        unwrapped.df_resid_inference = df
    for stale in ("bse", "tvalues", "pvalues"):
        unwrapped._cache.pop(stale, None)


def conditional_logit_estimates(x: Array, y: Array, sets: Array, offset: Array | None) -> Array:
    """The coefficients of conditional logistic regression, or NaN where statsmodels' own score is not zero there."""
    with silenced():
        from statsmodels.discrete.conditional_models import ConditionalLogit

        # It fails if it is given None for the offset.
        model = ConditionalLogit(y, x, groups=sets, offset=np.zeros(len(y)) if offset is None else offset)
        estimates = model.fit(method="newton", maxiter=_MOST_NEWTON_STEPS, skip_hessian=True).params
        has_converged = np.abs(model.score(estimates)).max() < _NO_SCORE
    return estimates if has_converged else np.full(len(estimates), np.nan)
