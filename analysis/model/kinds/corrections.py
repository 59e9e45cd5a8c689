"""Models that are made from a fitted one afterwards. They predict, but they maximise no likelihood and hold none."""

from dataclasses import dataclass, replace
from typing import Self

from analysis.arrays import Array
from analysis.messages import Message
from analysis.model.covariance.matrix import Covariance
from analysis.model.model import Correction, FittedModel, Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrectedModel(Model):
    fitted: FittedModel
    corrected_theta: Array
    applied: Correction

    @classmethod
    def of(cls, model: Model, theta: Array, covariance: Covariance, correction: Correction) -> Self:
        """The model with other coefficients. A prevalence shows that the rows were a case-control sample."""
        options = model.options if correction.prevalence is None else replace(model.options, design="case-control")
        return cls(
            options=options,
            outcome=model.outcome,
            totals=model.totals,
            design=model.design,
            problem=model.problem,
            covariance=covariance,
            findings=model.findings,
            fitted=model.source,
            corrected_theta=theta,
            applied=correction,
        )

    @property
    def theta(self) -> Array:
        return self.corrected_theta

    @property
    def source(self) -> FittedModel:
        return self.fitted

    @property
    def correction(self) -> Correction:
        return self.applied

    @property
    def has_absolute_risks(self) -> bool:
        return True


class PrevalenceCorrected(CorrectedModel):
    """A case-control fit whose intercept was moved to that of the population."""

    unserved_reason = Message("A corrected fit no longer maximises a likelihood.")
    unserved_remedy = Message("Ask the fit from before the correction.")

    @property
    def population_weights(self) -> tuple[float, float]:
        prevalence = self.applied.prevalence
        assert prevalence is not None
        sampled = self.totals.means[0]
        return prevalence / sampled, (1 - prevalence) / (1 - sampled)


class Recalibrated(CorrectedModel):
    """A fit whose linear predictor was shifted and scaled to suit other data."""

    unserved_reason = Message("A fit that was corrected by recalibration only predicts, and maximises no likelihood.")
    unserved_remedy = Message("Ask the fit from before the correction.")
