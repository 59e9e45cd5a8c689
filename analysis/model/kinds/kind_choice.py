"""Which kind of fitted model a design and its options call for."""

from analysis.design.model_design import Design
from analysis.model.kinds.matched import MatchedModel
from analysis.model.mixed.mixed_model import MixedModel
from analysis.model.model import FittedModel


def kind_of(design: Design) -> type[FittedModel]:
    if design.special_columns.group is not None:
        return MixedModel
    return MatchedModel if design.special_columns.matched else FittedModel
