"""The estimators of the covariance, by the names that `cov=` takes.

An estimator says which units the data are a sample of, and makes a `Sandwich` from them: the meat, each unit's
influence, and the degrees of freedom. A new one is a subclass and a call of `register_estimator`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from analysis.design.matrix.blocks import Block
from analysis.design.model_frame import SpecialColumns
from analysis.errors import AnalysisError
from analysis.families.base import Family
from analysis.families.glm import GLM
from analysis.messages import Message, Option
from analysis.model.covariance.degrees import Degrees, HotellingDegrees
from analysis.model.covariance.full_leverage import SMALL_SHARE
from analysis.model.covariance.sandwiches import Sandwich, over_clusters, over_rows
from analysis.model.covariance.scores import Solved, all_pairs
from analysis.model.covariance.stratified import StratifiedRowInfluence, influence_of_clusters
from analysis.model.covariance.units import ClusterInfluence, Clusters, IndependentRows, Units
from analysis.rows.rows import Rows


@dataclass(frozen=True)
class Estimator(ABC):
    """A way to estimate the covariance, for data that are a sample of these `units`."""

    name: ClassVar[str]
    is_robust: ClassVar[bool] = True  # whether the errors come from the residuals, and not the model's own variance
    corrects_leverage: ClassVar[bool] = False  # whether other statistics of the same units are corrected, as by CR2
    allows_for_few_units: ClassVar[bool] = False  # whether its tests are meant to hold in small samples

    units: Units = field(default_factory=IndependentRows)

    @classmethod
    def for_columns(cls, columns: SpecialColumns) -> Self:
        """The estimator for a fit with these clusters and weights, or an error if it cannot honour them."""
        if columns.cluster:
            raise AnalysisError(
                Message(
                    "{cov} takes the rows to be independent, so it ignores {cluster=}.", cov=Option("cov", cls.name)
                ),
                Message("Keep one of them."),
            )
        return cls()

    @classmethod
    def check_family(cls, family: type[Family]) -> None:
        """Refuse a family for which the estimator is not defined."""
        return

    @property
    def label(self) -> Message:
        """The words that follow "standard errors are"."""
        if isinstance(self.units, Clusters):
            return Message("clustered by {column} ({name})", column=self.units.name, name=self.name)
        return Message("robust ({name})", name=self.name)

    def dispersion(self, solved: Solved) -> float:
        """What turns the inverse information into the model's own covariance."""
        return solved.dispersion

    @abstractmethod
    def sandwich(self, solved: Solved) -> Sandwich:
        """What the estimator learns from a fit."""


def _textbook_degrees(solved: Solved) -> Degrees:
    """t and F for least squares, and otherwise the normal and chi-squared."""
    return Degrees(solved.residual_df if solved.problem.family.is_least_squares else np.inf)


class ModelBased(Estimator):
    """The inverse information, times the residual variance of a least-squares fit."""

    name = "model"
    is_robust = False

    @classmethod
    def for_columns(cls, columns: SpecialColumns) -> Self:
        if columns.weights:
            raise AnalysisError(
                Message("Model-based standard errors are wrong under sampling weights."),
                Message('Leave out {cov="model"}, or pass numbers of identical rows as {counts=}.'),
            )
        return super().for_columns(columns)

    @property
    def label(self) -> Message:
        return Message("model-based")

    def sandwich(self, solved: Solved) -> Sandwich:
        meat = None if solved.problem.family.has_joint_likelihood else self._covariance_of_scores(solved)
        return Sandwich(meat, IndependentRows().influence(solved), _textbook_degrees(solved))

    def _covariance_of_scores(self, solved: Solved) -> Any:
        """Separate logits share their rows, so their scores are correlated although their information is not."""
        problem = solved.problem
        likelihood = problem.likelihood
        theta = solved.solution.theta[None]
        pairs = all_pairs(likelihood)

        def sums(block: Block, rows: Rows) -> Any:
            eta = likelihood.linear_predictors(block, rows, theta)
            between = likelihood.family.score_covariance(eta, rows.weight)
            return likelihood.information(block, np.nan_to_num(between[np.triu_indices(len(eta))]), pairs)

        meat = likelihood.assemble(problem.matrix.layout, problem.matrix.total(sums), pairs)[0]
        return meat if problem.ridge_matrix is None else meat + problem.ridge_matrix


class HC0(Estimator):
    """White's sandwich, from the scores as they are."""

    name = "HC0"

    def factor(self, solved: Solved) -> float:
        return 1.0

    def sandwich(self, solved: Solved) -> Sandwich:
        influence = IndependentRows().influence(solved, self.factor(solved))
        return Sandwich(influence.meat(solved), influence, _textbook_degrees(solved))


class HC1(HC0):
    """HC0 times n/(n − p)."""

    name = "HC1"

    def factor(self, solved: Solved) -> float:
        return np.divide(solved.observations, solved.residual_df)


class HC2(Estimator):
    """Each score is divided by √(1 − h), where h is the row's leverage."""

    name = "HC2"
    power: ClassVar[float] = 0.5

    @classmethod
    def check_family(cls, family: type[Family]) -> None:
        if not issubclass(family, GLM):
            cause = Message(
                "{cov} needs leverages, which the {family} family lacks.",
                cov=Option("cov", cls.name),
                family=family.name,
            )
            raise AnalysisError(cause, Message('Use {cov="CR2"}, which corrects for leverage in every family.'))

    def sandwich(self, solved: Solved) -> Sandwich:
        return over_rows(solved, self.power, _textbook_degrees(solved))


class HC3(HC2):
    """Each score is divided by 1 − h."""

    name = "HC3"
    power = 1.0


@dataclass(frozen=True)
class CR1(Estimator):
    """The scores of G clusters as they are, times G/(G − 1), with t on G − 1. It is `vcovCL` of R's sandwich."""

    name = "CR1"

    units: Clusters = field()  # It has no default.

    @classmethod
    def for_columns(cls, columns: SpecialColumns) -> Self:
        if not columns.cluster:
            raise AnalysisError(
                Message('{cov="CR1"} is for clustered rows, and no column names the clusters.'),
                Message('Name one with {cluster=}, or use {cov="CR2"} for independent rows.'),
            )
        return cls(Clusters(columns.cluster))

    def sandwich(self, solved: Solved) -> Sandwich:
        count = self.units.count(solved)
        factor = self.units.small_sample_factor(count)
        if solved.problem.family.is_least_squares:
            factor *= np.divide(solved.observations - 1, solved.residual_df)
        influence = ClusterInfluence(self.units, self.units.scores(solved), factor)
        return Sandwich(influence.meat(), influence, HotellingDegrees(count - 1))


class CR2(Estimator):
    """The scores of clusters or rows, corrected for leverage, with Bell and McCaffrey's degrees of freedom."""

    name = "CR2"
    corrects_leverage = True
    allows_for_few_units = True

    @classmethod
    def for_columns(cls, columns: SpecialColumns) -> Self:
        return cls(Clusters(columns.cluster)) if columns.cluster else cls()

    def sandwich(self, solved: Solved) -> Sandwich:
        has_failed = not np.isfinite(solved.solution.inverse).all()
        if has_failed or solved.problem.size == 0:  # Such a fit has no leverages, and no errors.
            return (CR1(self.units) if isinstance(self.units, Clusters) else HC0()).sandwich(solved)
        sandwich = over_clusters(solved, self.units) if isinstance(self.units, Clusters) else over_rows(solved)
        full = sandwich.full_leverage
        if full is None:
            return sandwich
        assert sandwich.meat is not None
        meat = sandwich.meat + full.assumed_meat(solved, sandwich.meat)
        return sandwich._replace(meat=meat, full_leverage=full._replace(most_share=SMALL_SHARE))


class DesignBased(Estimator):
    """The linearised variance of a survey, as R's `svyglm`, with t on its units less its strata."""

    name = "survey"
    allows_for_few_units = True

    @classmethod
    def for_columns(cls, columns: SpecialColumns) -> Self:
        if not columns.strata:
            raise AnalysisError(
                Message('{cov="survey"} is for a stratified sample, and no column names the strata.'),
                Message("Name one with {strata=}. If there is only one stratum, give every row the same value."),
            )
        return cls(Clusters(columns.cluster)) if columns.cluster else cls()

    @property
    def label(self) -> Message:
        return Message("design-based (linearised)")

    def sandwich(self, solved: Solved) -> Sandwich:
        survey = solved.design.survey
        assert survey is not None
        degrees = HotellingDegrees(survey.df)
        if isinstance(self.units, Clusters):
            of_clusters = influence_of_clusters(solved, survey, self.units.column)
            return Sandwich(of_clusters.meat(), of_clusters, degrees)
        of_rows = StratifiedRowInfluence.of(solved, survey)
        return Sandwich(of_rows.meat(solved), of_rows, degrees)


ESTIMATORS: dict[str, type[Estimator]] = {
    kind.name: kind for kind in (ModelBased, HC0, HC1, HC2, HC3, CR1, CR2, DesignBased)
}


def register_estimator(estimator: type[Estimator]) -> None:
    """Make an estimator that is defined outside the package a choice of `cov=`."""
    ESTIMATORS[estimator.name] = estimator
