"""Which kind of fitted model a design and its options call for."""

from analysis.design.model_design import Design
from analysis.model.matched import MatchedModel
from analysis.model.model import FittedModel


def kind_of(design: Design) -> type[FittedModel]:
    return MatchedModel if design.special_columns.matched else FittedModel
