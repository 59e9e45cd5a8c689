"""Our models inside scikit-learn. This needs the extra `sklearn`, which is imported when `Classifier` is first used."""

from typing import TYPE_CHECKING, Any

from analysis.errors import import_extra

if TYPE_CHECKING:
    from analysis.sklearn.classifier import Classifier

__all__ = ["Classifier"]


def __getattr__(name: str) -> Any:
    if name != "Classifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("sklearn", "sklearn")
    from analysis.sklearn.classifier import Classifier

    return Classifier
