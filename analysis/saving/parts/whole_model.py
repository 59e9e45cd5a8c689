"""A model as the parts of its file, and the parts as a `LoadedModel`."""

from dataclasses import replace

from analysis.engines.groups.intercepts.solution import mixed_target
from analysis.engines.problem import Target
from analysis.model.kinds.loaded import LoadedModel
from analysis.model.model import Model
from analysis.saving.json_values import Field, Json, write_array
from analysis.saving.parts.coefficient_part import with_coefficients, write_coefficients
from analysis.saving.parts.covariance_part import read_covariance, write_covariance
from analysis.saving.parts.design_part import read_design, write_design
from analysis.saving.parts.groups_part import with_random_intercept, write_random_intercept
from analysis.saving.parts.maximum_part import read_groups, read_maximum, write_maximum
from analysis.saving.parts.outcome_part import (
    read_correction,
    read_options,
    read_outcome,
    read_sample,
    write_method,
    write_outcome,
    write_sample,
)
from analysis.saving.parts.parameter_part import read_problem, write_parameters


def write_model(model: Model) -> dict[str, Json]:
    """What a reader looks for comes first, and the large matrices last."""
    design = write_design(model.design, model.totals.ranges)
    has_own_covariance = model.for_predictions is not model
    return {
        "formula": design.pop("formula"),
        "outcome": write_outcome(model.outcome),
        "method": write_method(model),
        "sample": write_sample(model.totals),
        "coefficients": write_coefficients(model),
        **design,
        **write_parameters(model.problem),
        "estimates": write_array(model.theta),
        "intercept_shift": float(model.intercept_shift),
        **write_maximum(model),
        **write_random_intercept(model),
        "covariance": write_covariance(model.covariance),
        "covariance_after_shift": write_covariance(model.for_predictions.covariance) if has_own_covariance else None,
    }


def read_model(file: Field) -> LoadedModel:
    design, ranges = read_design(file)
    outcome = read_outcome(file["outcome"], design)
    totals = read_sample(file["sample"], outcome, ranges)
    options = read_options(file["method"], design, outcome.family)
    problem = read_problem(file, design, Target(outcome.family, totals.means, firth=options.firth, ridge=options.ridge))
    group = design.special_columns.group
    if group is not None:
        file["roles"].require(outcome.family.takes_random_intercept, "without a group under this family")
        file["method"].require(not options.firth, "without a penalty under a random intercept")
        problem = mixed_target(problem.target).complete(problem)
    maximum = read_maximum(file, problem)
    covariances = {
        name: read_covariance(file[name], problem.size, design.special_columns, maximum.boundary)
        for name in ("covariance", "covariance_after_shift")
        if name == "covariance" or file[name].is_given
    }
    model = LoadedModel(
        options=options,
        outcome=outcome,
        totals=totals,
        design=design,
        problem=problem,
        covariance=covariances["covariance"],
        covariance_after_shift=covariances.get("covariance_after_shift"),
        estimates=file["estimates"].numbers(problem.size),
        reached=maximum,
        fitted_by=file["method"]["engine"].text(),
        applied=read_correction(file["method"]["correction"]),
        diverging_groups=read_groups(file, problem.size),
    )
    if group is not None:
        model = with_random_intercept(file["random_intercept"], model, group)
    shift = file["intercept_shift"].number()
    has_one_intercept = problem.constant is not None and len(problem.constant) == problem.size
    file["intercept_shift"].require(has_one_intercept or not shift, "0 unless the model has one intercept")
    return with_coefficients(file["coefficients"], replace(model, intercept_shift=shift))
