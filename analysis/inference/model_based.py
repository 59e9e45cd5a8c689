"""Methods that rest on the likelihood, asked of a fit whose errors the package itself made robust.

The user chose no robust errors, so these methods still answer. But the data contradict the variance that they assume.
"""

from dataclasses import replace

import numpy as np

from analysis.errors import warn
from analysis.messages import Joined, Message
from analysis.model.covariance.degrees import Degrees
from analysis.model.covariance.matrix import Covariance
from analysis.model.model import Model


def before_switch(model: Model) -> Model:
    """The model with the model-based errors that the package gave up. Any other model is returned as it is."""
    robust = model.covariance
    if robust.switch is None:
        return model
    covariance = Covariance(
        matrix=robust.dispersion * model.source.solution.inverse,
        degrees=Degrees(model.df_resid if model.family.is_least_squares else np.inf),
        dispersion=robust.dispersion,
        boundary=robust.boundary,
    )
    return replace(model, covariance=covariance)


def warn_if_switched(model: Model, consequence: Message) -> None:
    """Say why the package gave up the model's variance, if it did, and what that means for a method that assumes it."""
    if model.covariance.switch is not None:
        warn(Joined([model.covariance.switch, consequence]))
