"""The `random_intercept`: its standard deviation, each group's own intercept, and the degrees of freedom."""

from dataclasses import fields, replace

import numpy as np

from analysis.arrays import Array
from analysis.design.model_design import Grouping
from analysis.engines.groups.intercepts.integrated import LARGEST_SD
from analysis.engines.groups.intercepts.posterior import Posterior
from analysis.model.covariance.units import Clusters
from analysis.model.kinds.loaded import LoadedMixedModel, LoadedModel
from analysis.model.mixed.between_groups import BetweenGroups, GroupDegrees
from analysis.model.mixed.mixed_model import MixedModel
from analysis.model.model import Model
from analysis.saving.json_values import Field, Json, write_array, write_number, write_symmetric, write_value

_LEAST_SUBJECTS = 2  # The weighted total of a smaller group's columns is its one row.
_MOST_TOTALS = 20_000_000  # groups times coefficients
_MATRICES = ("variance", "variance_slope")
_NUMBERS = ("variance_of_sd_squared", "variance_of_log_scale", "neutral_slope")


def write_random_intercept(model: Model) -> dict[str, Json]:
    """Nothing, for a model without one."""
    if not isinstance(model, MixedModel | LoadedMixedModel):
        return {}
    posterior = model.posterior
    degrees = model.covariance.degrees
    assert model.design.grouping is not None
    stored_degrees = {name: write_symmetric(getattr(degrees, name)) for name in _MATRICES}
    stored_degrees |= {name: write_number(getattr(degrees, name)) for name in _NUMBERS}
    stored = {
        "sd": posterior.sd,
        "groups": list(map(write_value, model.design.grouping.levels)),
        "subjects": write_array(model.design.grouping.sizes),
        "intercepts": write_array(posterior.modes),
        "information": write_array(posterior.weights),
        "information_with_coefficients": [
            write_array(totals) if size >= _LEAST_SUBJECTS else None
            for totals, size in zip(posterior.totals, model.design.grouping.sizes)
        ],
        "degrees_of_freedom": stored_degrees,
    }
    return {"random_intercept": stored}


def _read_totals(stored: Field, groups: int, size: int) -> Array:
    stored.require(groups * size <= _MOST_TOTALS, f"at most {_MOST_TOTALS:,} numbers")
    return np.array([row.numbers(size) if row.is_given else np.full(size, np.nan) for row in stored.exactly(groups)])


def with_random_intercept(stored: Field, model: LoadedModel, column: str) -> LoadedMixedModel:
    levels = stored["groups"].levels(np.inf, least=2)
    count = len(levels)
    posterior = Posterior(
        sd=stored["sd"].number(least=0),
        modes=stored["intercepts"].numbers(count),
        weights=stored["information"].numbers(count),
        totals=_read_totals(stored["information_with_coefficients"], count, model.problem.likelihood.size),
        information=np.empty((0, 0)),  # Only the fit itself needed these two.
        pearson=np.nan,
    )
    stored["information"].require((posterior.weights >= 0).all(), "not negative")
    is_bounded = model.family.is_least_squares or posterior.sd <= LARGEST_SD
    stored["sd"].require(is_bounded, f"at most {LARGEST_SD:g}")
    own = stored["degrees_of_freedom"]
    matrices = {name: own[name].symmetric(model.problem.size) for name in _MATRICES}
    numbers = {name: own[name].any_number() for name in _NUMBERS}
    degrees = GroupDegrees(df=model.covariance.df, **matrices, **numbers)  # type: ignore[arg-type]
    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    parts["design"] = replace(
        model.design, grouping=Grouping(column, levels, stored["subjects"].positive_numbers(count))
    )
    parts["covariance"] = replace(model.covariance, estimator=BetweenGroups(Clusters(column)), degrees=degrees)
    return LoadedMixedModel(**parts, posterior=posterior)
