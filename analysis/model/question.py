"""`@question`: from a function of a `Model` to a public function of a `Fit`.

The public function refuses a fit that does not meet the declared needs, computes in the package's usual setting, and
makes the table last. Code inside the package calls `.answer(model)` to get the typed value instead, and
`.applies_to(model)` or `.refusal(model)` to learn beforehand whether it will.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import pandas as pd

from analysis.errors import AnalysisError
from analysis.model.captions.meaning import with_meaning
from analysis.model.captions.of_questions import Asked, meaning_of_answer
from analysis.model.estimates import Answer
from analysis.model.model import Model
from analysis.model.public import Fit
from analysis.model.requirements import AS_FITTED, Kinds, Need, Refusal, Requirements
from analysis.rows.threads import computing

Arguments = ParamSpec("Arguments")
AnyModel = TypeVar("AnyModel", bound=Model)
AnyAnswer = TypeVar("AnyAnswer", bound=Answer[Any])
NewModel = TypeVar("NewModel", bound=Model)
Plain = TypeVar("Plain")
Inner = TypeVar("Inner", covariant=True)
Public = TypeVar("Public", covariant=True)


class Question(Protocol[Arguments, Inner, Public]):
    """What `@question` returns: a function with three more functions as attributes."""

    __name__: str

    def __call__(self, model: Fit | Model, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Public: ...

    def answer(self, model: Model, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Inner: ...

    def refusal(self, model: Model) -> Refusal | None: ...

    def applies_to(self, model: Model) -> bool: ...


def model_of(fit: object, asker: str) -> Model:
    """The model inside a `Fit`. This is the one door through which the package reaches it."""
    if isinstance(fit, Fit):
        return fit._model
    if isinstance(fit, Model):
        return fit
    raise AnalysisError(f"{asker} takes the result of analysis.fit first, not a {type(fit).__name__}.")


def _published(result: Any) -> Any:
    if isinstance(result, Answer):
        return result.table()
    return Fit(result) if isinstance(result, Model) else result


class question:
    """Declare what a question needs, and which kinds of model it `serves`.

    The function may count on being given only those kinds, so one that serves fitted models alone takes a
    `FittedModel`. Of a pooled model it is given each imputation in turn, and its answers are pooled, unless it is a
    question `of_the_whole`.
    """

    def __init__(self, *needs: Need, serves: Kinds = AS_FITTED, of_the_whole: bool = False) -> None:
        self.needs = needs
        self.serves = serves
        self.of_the_whole = of_the_whole

    @overload
    def __call__(
        self, function: Callable[Concatenate[AnyModel, Arguments], AnyAnswer]
    ) -> Question[Arguments, AnyAnswer, Any]: ...

    @overload
    def __call__(
        self, function: Callable[Concatenate[AnyModel, Arguments], NewModel]
    ) -> Question[Arguments, NewModel, Fit]: ...

    @overload
    def __call__(
        self, function: Callable[Concatenate[AnyModel, Arguments], Plain]
    ) -> Question[Arguments, Plain, Plain]: ...

    def __call__(self, function: Any) -> Any:
        requirements = Requirements(function.__name__, self.needs, self.serves)
        signature = inspect.signature(function)

        def answer(model: Model, *args: Any, **kwargs: Any) -> Any:
            requirements.check(model)
            with computing():
                if self.of_the_whole:
                    return function(model, *args, **kwargs)
                return model.answer(lambda each: function(each, *args, **kwargs))

        @functools.wraps(function)
        def ask(model: Fit | Model, *args: Any, **kwargs: Any) -> Any:
            inner = model_of(model, function.__name__)
            with computing():
                result = answer(inner, *args, **kwargs)
                published = _published(result)
            if not isinstance(published, pd.DataFrame | pd.Series):
                return published
            call = signature.bind(inner, *args, **kwargs)
            call.apply_defaults()
            return with_meaning(published, meaning_of_answer(function.__name__, Asked(inner, call.arguments, result)))

        vars(ask).update(answer=answer, refusal=requirements.refusal, applies_to=requirements.are_met)
        return ask
