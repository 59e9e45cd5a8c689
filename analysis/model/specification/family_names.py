"""Names that other programs give to families, each with the way to fit that model here."""

from analysis.errors import AnalysisError
from analysis.families.registry import FAMILIES
from analysis.messages import Message, Option

_NEGATIVE_BINOMIAL = Message('Write {family="negative-binomial"}.')
_ADVICE = {
    **dict.fromkeys(["negativebinomial", "negbinomial", "negbinom", "negbin", "negbin2"], _NEGATIVE_BINOMIAL),
    **dict.fromkeys(["nb", "nb2", "nbinom", "nbinom2", "nbinomial", "nbreg", "glmnb"], _NEGATIVE_BINOMIAL),
    "quasipoisson": Message(
        'Use {family="poisson"} with {cov="CR2"}: the estimates are the same, and the standard errors allow for any '
        'overdispersion. Or model the extra variation with {family="negative-binomial"}.'
    ),
    "quasibinomial": Message(
        'Use {family="binomial"}, whose estimates are the same. For a fraction, or under {weights=}, its standard '
        'errors are robust already. For overdispersed successes out of {trials=}, add {cov="CR2"}.'
    ),
}


def refuse_foreign_name(family: object) -> None:
    """Refuse a name that means a model which the package has under another one."""
    if not isinstance(family, str) or family in FAMILIES:
        return
    letters = "".join(filter(str.isalnum, family)).casefold()
    if letters in _ADVICE:
        raise AnalysisError(Message("There is no {given}.", given=Option("family", family)), _ADVICE[letters])
